"""The pipeline, the ledger and the rules of sync."""
