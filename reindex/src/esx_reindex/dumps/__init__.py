"""Dumps: a file with one document a line, and a manifest beside it."""
