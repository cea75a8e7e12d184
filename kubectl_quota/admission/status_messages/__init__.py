"""Parse the API server's error messages."""
