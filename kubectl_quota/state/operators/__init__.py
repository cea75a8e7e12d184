"""Custom resources as workloads: what an operator creates for each, by its definition and its live pods."""
