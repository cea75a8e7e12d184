"""What each Kubernetes controller will create, and the quota that requires."""
