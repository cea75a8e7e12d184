"""Render a chart with the user's `helm`, and read its files and values."""
