"""`usage`: quota usage by consumer."""
