"""Formats whose pieces can be joined, so that threads compress their pages side by side."""

import bz2
import gzip
import lzma
import zlib
from collections.abc import Callable
from functools import partial
from io import BufferedIOBase, BufferedReader
from typing import Any

from esx import UsageError

#: What reading raises for data that is cut or damaged.
DAMAGE = (EOFError, OSError, zlib.error, lzma.LZMAError)
_COMPRESSORS: dict[str, Callable[[bytes], bytes]] = {
    "": bytes,
    ".gz": partial(gzip.compress, compresslevel=3, mtime=0),
    ".bz2": bz2.compress,
    ".xz": partial(lzma.compress, preset=1),
}
_OPENERS: dict[bytes, Any] = {b"\x1f\x8b": gzip.open, b"BZh": bz2.open, b"\xfd7zXZ": lzma.open}


def compressor(suffix: str) -> Callable[[bytes], bytes]:
    if suffix not in _COMPRESSORS:
        raise UsageError(
            f"A dump may be compressed as .gz, .bz2 or .xz. For {suffix}, use - and a pipe."
        )
    return _COMPRESSORS[suffix]


def decompressed(file: "BufferedReader[Any]") -> BufferedIOBase:
    """By its content, since a pipe has no name and elasticdump compresses under any."""
    start = file.peek()
    return next((open_(file) for magic, open_ in _OPENERS.items() if start.startswith(magic)), file)
