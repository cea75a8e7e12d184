"""Build a scenario, and evaluate whether it fits its quotas."""
