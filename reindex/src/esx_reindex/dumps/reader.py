"""Read a dump in blocks of whole lines, and notice if it is cut or damaged."""

import codecs
import io
import threading
from typing import IO, Any, NamedTuple

from esx import UsageError, describe
from esx_reindex.dumps.compression import DAMAGE, compressor, decompressed
from esx_reindex.dumps.lines import count_line_ends
from esx_reindex.dumps.location import DumpFile, Place
from esx_reindex.dumps.manifest import Checksum, Manifest

_LARGEST_BLOCK, _SMALLEST_BLOCK, _BLOCKS = 2**20, 2**13, 32
# No server takes a request of more than 100 MB unless it is told to.
_LONGEST_LINE = 256 * 2**20


class Block(NamedTuple):
    first_line: int
    lines: int
    data: bytes


class _Measured(io.RawIOBase):
    def __init__(self, file: Any, place: Place, checksum: Checksum | None) -> None:
        self._file, self._place, self._checksum = file, place, checksum

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        with self._place.reporting("read"):
            size: int = self._file.readinto(buffer)
        if self._checksum:
            self._checksum.add(memoryview(buffer)[:size])
        return size


def _unpacked_checksum(file: IO[bytes], place: Place) -> Checksum | None:
    checksum, stream = Checksum(), decompressed(io.BufferedReader(_Measured(file, place, None)))
    try:
        while data := stream.read(_LARGEST_BLOCK):
            checksum.add(data)
    except DAMAGE:
        return None
    return checksum


class DumpReader:
    """Threads may share one. The same file always gives the same blocks.

    A file that can be read twice has its `checksum` at once, and a pipe only at its end.
    `lines_checksum` is of what it holds uncompressed, where that was needed for the `manifest`.
    """

    def __init__(self, dump: DumpFile, file: IO[bytes], manifest: Manifest | None) -> None:
        compressor(dump.compression)
        self.checksum = Checksum()
        self.lines_checksum: Checksum | None = None
        self.damage: str | None = None
        self._lines = 0
        self._lock = threading.Lock()
        self._block_size = _LARGEST_BLOCK
        with dump.data.reporting("read"):
            self.measured = file.seekable()
            if self.measured:
                start = file.tell()
                while data := file.read(_LARGEST_BLOCK):
                    self.checksum.add(data)
                file.seek(start)
                if manifest and manifest.sha256 != self.checksum.sha256:
                    self.lines_checksum = _unpacked_checksum(file, dump.data)
                    file.seek(start)
                # A slow script needs every core even for a small file.
                share = max(self.checksum.size // _BLOCKS, _SMALLEST_BLOCK)
                self._block_size = min(share, _LARGEST_BLOCK)
            elif manifest:
                self.lines_checksum = Checksum()
        stored = io.BufferedReader(
            _Measured(file, dump.data, None if self.measured else self.checksum)
        )
        if stored.peek().startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)):
            raise UsageError(f"{dump.data.label} is in UTF-16. Save it as UTF-8.")
        self._stream = decompressed(stored)

    def next_block(self) -> Block | None:
        with self._lock:
            if self.damage:
                return None
            data, fault = self._read()
            if self.lines_checksum and not self.measured:
                self.lines_checksum.add(data)
            if not self._lines:
                data = data.removeprefix(codecs.BOM_UTF8)
            if fault:
                data = data[: data.rfind(b"\n") + 1]
            lines = count_line_ends(data) + (data[-1:] not in (b"\n", b""))
            block = Block(self._lines + 1, lines, data)
            self._lines += lines
            if fault:
                self.damage = f"after line {self._lines:,}, {fault}"
            return block if data else None

    def _read(self) -> tuple[bytes, str | None]:
        pieces, left, fault = [], self._block_size, None
        try:
            # Piece by piece, so that what comes before any damage is kept.
            while left and (piece := self._stream.read1(left)):
                pieces.append(piece)
                left -= len(piece)
            pieces.append(self._stream.readline(_LONGEST_LINE))
            if len(pieces[-1]) == _LONGEST_LINE:
                pieces.pop()
                fault = f"a line is longer than {_LONGEST_LINE >> 20} MB"
        except DAMAGE as error:
            fault = describe(error).rstrip(".")
        return b"".join(pieces), fault
