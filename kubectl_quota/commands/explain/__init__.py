"""`explain`: why an object was rejected."""
