"""Index OGC CSW catalogues."""
