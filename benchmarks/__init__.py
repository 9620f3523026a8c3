"""Benchmarks that run esx beside its peers: `python -m benchmarks [NAME...]`."""

import sys
from pathlib import Path

# The benchmarks start the same servers as the tests, from the package `support`.
sys.path.insert(0, str(Path(__file__).resolve().parents[1] / "tests"))
