"""Passages, the model that turns them into vectors, and the cache of those."""
