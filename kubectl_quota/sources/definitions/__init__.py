"""The shipped definitions, one file for each kind, and the loader of all definitions."""
