"""Kubernetes objects with only the fields in use, and the types derived from them."""
