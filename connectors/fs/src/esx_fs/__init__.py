"""Index local and remote files."""
