"""Read manifests as kubectl does."""
