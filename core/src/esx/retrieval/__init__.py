"""Find documents: one request, one way to rank and show them, and a view of each kind of index."""
