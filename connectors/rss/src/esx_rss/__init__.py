"""Index RSS and Atom feeds."""
