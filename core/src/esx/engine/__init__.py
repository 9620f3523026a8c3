"""The rules of sync. SQL is left to `ledger`, and threads and processes to `runtime`."""
