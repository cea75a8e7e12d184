"""Generate fixes, and verify them by evaluating the changed scenario."""
