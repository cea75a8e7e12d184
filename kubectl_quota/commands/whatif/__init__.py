"""`whatif`: whether manifests fit."""
