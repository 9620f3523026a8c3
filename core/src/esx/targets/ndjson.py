"""A full export to a file, one document a line."""

import os
from collections.abc import Collection, Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from typing import BinaryIO

from msgspec import DecodeError, Raw, Struct, field
from msgspec.json import Decoder, decode, encode

from esx.embedding.model import Model
from esx.errors import Unavailable, UsageError
from esx.model import Operation, Outcome, Stamp
from esx.opening import copy_permissions, replace_file
from esx.targets.ownership import Stamped
from esx.targets.stored_vectors import Embedded, vectors_in

# JSON escapes the quotes in an index or id, so a line's first match is the real key.
_SOURCE = b',"_source":'
_DONE = Outcome()


class _Line(Struct, rename=lambda name: f"_{name}"):
    index: str
    id: str
    source: Stamped


class _RawLine(Struct):
    source: Raw = field(name="_source")


class NdjsonTarget:
    """Appends to a hidden file, which takes the export's name when the run finishes.

    A document that is replaced or deleted during the run already has a line there. Such lines are
    dropped at the end, by copying the others to a second hidden file.
    """

    from_scratch = True
    writers = 1

    def __init__(self, path: str, index: str, owner_prefixes: tuple[str, ...] = ()) -> None:
        self._prefixes = owner_prefixes
        self.address = path
        self.index = index
        folder, name = os.path.split(path)
        self._partial, self._compacted, self._lock = (
            os.path.join(folder, f".{name}.{suffix}") for suffix in ("partial", "new", "lock")
        )
        self.files: tuple[str, ...] = (path, self._partial, self._compacted, self._lock)
        self._held = ExitStack()
        self._file: BinaryIO | None = None
        self._lines = 0
        # For each id that was replaced or deleted, the number of the first line that still counts.
        self._valid_from: dict[bytes, int] = {}

    def open(self, *, read_only: bool) -> None:
        folder = os.path.dirname(self.address)
        if not os.path.isdir(folder):
            raise UsageError(f"Cannot write {self.address}: there is no folder {folder}.")
        if os.path.exists(self.address) and not os.path.isfile(self.address):
            raise UsageError(f"Cannot write {self.address}: it is not a regular file.")
        if read_only:
            return
        from filelock import FileLock, Timeout

        try:
            self._held.enter_context(FileLock(self._lock, timeout=0, thread_local=False))
            self._held.callback(self._remove_leftovers)
            self._file = self._held.enter_context(self._create(self._partial))
        except Timeout:
            raise UsageError(f"Another run is writing {self.address}. Wait for it.") from None
        except OSError as error:
            raise UsageError(f"Cannot write {self.address}: {error.strerror}.") from None
        self._lines, self._valid_from = 0, {}

    def identity(self, index: str) -> str | None:
        try:
            status = os.stat(self.address)
        except OSError:
            return None
        return f"{status.st_ino}-{status.st_ctime_ns}-{status.st_size}"

    def has_changed(self, identity: str) -> bool:
        """Judged by size alone, since a file that was merely copied back has another identity."""
        present = self.identity(self.index)
        return present is not None and present.rpartition("-")[2] != identity.rpartition("-")[2]

    def count(self, index: str) -> int | None:
        return None

    def revision(self, index: str) -> str | None:
        return None

    def stamps(self, index: str) -> Iterator[tuple[str, Stamp]]:
        return ((line.id, line.source.esx) for line, _ in self._earlier() if line.index == index)

    def routed_indices(self) -> list[str]:
        return sorted({line.index for line, _ in self._earlier()} - {self.index})

    def embedded(self, index: str, model: Model) -> Iterator[Embedded]:
        for line, text in self._earlier():
            if line.index == index:
                source = bytes(decode(text, type=_RawLine).source)
                yield Embedded(line.id, source, vectors_in(source, model))

    def carry_over(self, documents: Collection[tuple[str, str]]) -> None:
        wanted = set(documents)
        for line, text in self._earlier() if wanted else ():
            if (line.index, line.id) in wanted:
                source = bytes(decode(text, type=_RawLine).source)
                self.write([Operation(line.index, line.id, source)])

    def write(self, operations: Sequence[Operation]) -> list[Outcome]:
        assert self._file, "the target is not open for writing"
        if self._file.closed:
            raise Unavailable(f"Cannot write {self.address} after an earlier failure.")
        lines: list[bytes] = []
        outcomes = []
        for operation in operations:
            try:
                key = b'{"_index":%b,"_id":%b' % (encode(operation.index), encode(operation.id))
            except UnicodeEncodeError:
                outcomes.append(Outcome("The id or index is not valid Unicode."))
                continue
            if operation.replaces or operation.source is None:
                self._valid_from[key] = self._lines + len(lines)
            if operation.source is not None:
                source = operation.source.replace(b"\n", b" ").replace(b"\r", b" ")
                lines.append(b"%b%b%b}\n" % (key, _SOURCE, source))
            outcomes.append(_DONE)
        with self._reporting():
            try:
                self._file.write(b"".join(lines))
                self._file.flush()
            except OSError:
                # Nothing may follow what could be half a line.
                self._file.close()
                raise
        self._lines += len(lines)
        return outcomes

    def publish(self) -> None:
        """An export is visible only once it is whole."""

    def abort(self) -> None:
        """An export never waits."""

    def finish(self, *, complete: bool) -> None:
        file, self._file = self._file, None
        if file is None or not (complete or (self._lines and not os.path.exists(self.address))):
            return
        with self._reporting():
            # A write that failed may have left part of a line, which compacting drops.
            if self._valid_from or not complete:
                file.close()
                file = self._held.enter_context(self._create(self._compacted))
                file.writelines(self._live_lines())
            file.flush()
            os.fsync(file.fileno())
            file.close()
            replace_file(file.name, self.address)

    def close(self) -> None:
        self._file = None
        with suppress(OSError):
            self._held.close()

    def _earlier(self) -> Iterator[tuple[_Line, bytes]]:
        """This job's lines in the file as it stands."""
        decoder = Decoder(_Line)
        with self._reporting(), suppress(FileNotFoundError), open(self.address, "rb") as file:
            for text in file:
                try:
                    line = decoder.decode(text)
                except (DecodeError, UnicodeError, RecursionError):
                    continue
                if line.source.esx.owner.startswith(self._prefixes):
                    yield line, text

    def _create(self, path: str) -> BinaryIO:
        file = open(path, "wb")  # noqa: SIM115
        # An export that was made private stays private.
        with suppress(OSError):
            copy_permissions(self.address, path)
        return file

    def _live_lines(self) -> Iterator[bytes]:
        with open(self._partial, "rb") as file:
            for number, line in zip(range(self._lines), file, strict=False):
                if number >= self._valid_from.get(line[: line.find(_SOURCE)], 0):
                    yield line

    def _remove_leftovers(self) -> None:
        for path in self.files[1:]:
            with suppress(OSError):
                os.unlink(path)

    @contextmanager
    def _reporting(self) -> Iterator[None]:
        try:
            yield
        except OSError as error:
            raise Unavailable(f"Cannot write {self.address}: {error.strerror}.") from None
