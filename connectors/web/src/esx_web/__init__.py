"""Index a web site and its documents."""
