"""Threads, processes and Dask. They report through typed events, and know no ledger."""
