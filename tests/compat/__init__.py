"""Tests against what release 0.1.0 stored and offered. `record.py` makes their fixtures."""

from pathlib import Path

STORED = Path(__file__).with_name("0.1.0")
