"""The checks that produce findings."""
