"""Write a dump so that nobody can take a part of it for the whole."""

import sys
import threading

import msgspec

from esx_reindex.dumps.compression import compressor
from esx_reindex.dumps.location import PIPE, Draft, DumpFile, Place
from esx_reindex.dumps.manifest import FORMAT, Checksum, Definition, Manifest
from esx_reindex.templates import Templates


class _Pipe:
    """Keeps back the end of the last line, so that a reader can tell if the writer stopped."""

    def __init__(self, place: Place) -> None:
        self._place = place
        self._held = b""

    def write(self, data: bytes) -> None:
        if data:
            self._send(self._held + data[:-2])
            self._held = data[-2:]

    def finish(self) -> None:
        """Nothing is buffered."""

    def publish(self) -> None:
        self._send(self._held)

    def close(self) -> None:
        """What was sent cannot be taken back."""

    def _send(self, data: bytes) -> None:
        with self._place.reporting("write to"):
            sys.stdout.buffer.write(data)
            sys.stdout.buffer.flush()


class DumpWriter:
    """Threads may share one. Until it is published, an earlier dump stays as it was."""

    def __init__(self, dump: DumpFile) -> None:
        self._compress = compressor(dump.compression)
        self._documents = 0
        self._checksum = Checksum()
        self._lines = Checksum() if dump.compression else self._checksum
        self._lock = threading.Lock()
        self._data = _Pipe(dump.data) if dump.data.path == PIPE else Draft(dump.data)
        try:
            self._manifest = Draft(dump.manifest) if dump.manifest else None
        except BaseException:
            self._data.close()
            raise

    def write(self, lines: bytes, documents: int) -> None:
        data = self._compress(lines)
        with self._lock:
            self._data.write(data)
            self._checksum.add(data)
            if self._lines is not self._checksum:
                self._lines.add(lines)
            self._documents += documents

    def publish(self, indices: dict[str, Definition], templates: Templates) -> None:
        if not self._checksum.size:
            self.write(b"", 0)  # No bytes at all are not a valid compressed file.
        self._data.finish()
        # The manifest goes first: without it, a dump could not be checked.
        if self._manifest:
            size, sha256 = self._checksum.size, self._checksum.sha256
            manifest = Manifest(
                FORMAT, self._documents, size, sha256, self._lines.sha256, indices, templates
            )
            self._manifest.write(msgspec.json.format(msgspec.json.encode(manifest)) + b"\n")
            self._manifest.finish()
            self._manifest.publish()
        self._data.publish()

    def close(self) -> None:
        self._data.close()
        if self._manifest:
            self._manifest.close()
