"""Evaluate a chart, and express each fix as the Helm values that make it."""
