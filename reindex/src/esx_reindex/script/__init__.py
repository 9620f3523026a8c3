"""A user's `indexer.py`. It runs only in workers, so what it prints never reaches stdout."""
