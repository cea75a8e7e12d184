"""One use case in each package. No command imports another."""
