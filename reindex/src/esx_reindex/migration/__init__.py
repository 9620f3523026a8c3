"""Move an alias to a new index while it is being read and written."""
