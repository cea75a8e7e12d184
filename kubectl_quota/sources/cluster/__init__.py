"""Read from an API server."""
