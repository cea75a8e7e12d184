"""The objects that were read, and the queries that read them."""
