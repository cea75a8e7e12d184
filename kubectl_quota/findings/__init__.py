"""Typed findings, their text, and the report schema."""
