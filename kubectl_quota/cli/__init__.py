"""The commands: parse flags, call `api`, print the result and choose an exit code."""
