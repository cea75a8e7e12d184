"""Builders, CLI runners, report accessors and the control plane that the tests and benchmarks share."""
