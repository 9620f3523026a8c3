"""Find documents: one query model, and a Searcher for each target that can be searched."""
