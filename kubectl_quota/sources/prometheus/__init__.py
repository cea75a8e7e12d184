"""Read measured use from Prometheus."""
