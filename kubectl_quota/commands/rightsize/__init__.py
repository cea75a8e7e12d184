"""The report of `rightsize`."""
