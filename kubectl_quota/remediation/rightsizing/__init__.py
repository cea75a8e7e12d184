"""Requests and limits from measured use, and the order in which to apply them."""
