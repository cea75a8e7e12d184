"""What mutating admission adds to a pod."""
