"""Whole processes, timed side by side against a real control plane."""
