"""`whatif node/NAME`: whether the quotas admit the replacements of the pods that a drain evicts."""
