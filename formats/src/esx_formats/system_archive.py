"""7z and RAR archives, and zips encrypted with AES, through the system's libarchive."""

import ctypes
import io
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from typing import IO, Any

from esx import Parsed, hookimpl
from esx.formats import File, Unreadable, optional_library, read_member, types

_INSTALL = (
    "install libarchive: on Debian, apt install libarchive13; on macOS, with brew;"
    " on Windows, put archive.dll on PATH"
)
_NO_CIPHER = "it is encrypted, and passwords open no 7z or RAR archive"
_BLOCK = 2**16
_FATAL = -30


@hookimpl(trylast=True)
def parse(content: File) -> Parsed:
    read_archive(content)
    return Parsed()


def read_archive(file: File) -> None:
    out = file.collector
    if not (libarchive := optional_library(out, "libarchive", _INSTALL)):
        return
    with _entries(libarchive, file) as entries:
        for entry in entries:
            if not entry.isfile:
                continue
            name = entry.pathname or ""
            name = name if isinstance(name, str) else name.decode(errors="replace")
            out.write(name)
            # In a solid archive, even skipping a member means unpacking it.
            out.limits.count_bytes(size := entry.size or 0)
            member = _Member(entry.get_blocks(_BLOCK), libarchive.ArchiveError)
            # Only a member that states no size can be larger than it said.
            read_member(out, name, partial(out.limits.metered, member, counted=not size))


@contextmanager
def _entries(libarchive: Any, file: File) -> Iterator[Any]:
    ffi = libarchive.ffi
    # It decrypts nothing but zips.
    passwords = file.collector.passwords if file.media_type == types.ZIP else ()
    source = _Source(file.rewound())
    read, seek = ffi.READ_CALLBACK(source.read), ffi.SEEK_CALLBACK(source.seek)
    # libarchive could also run other programs to unpack, which "none" rules out.
    with libarchive.read.new_archive_read("all", "none") as archive:
        for password in filter(None, passwords):
            ffi.read_add_passphrase(archive, password.encode())
        try:
            ffi.read_set_seek_callback(archive, seek)
            ffi.read_open(archive, None, ffi.NO_OPEN_CB, read, ffi.NO_CLOSE_CB)
            yield libarchive.read.ArchiveRead(archive)
        except libarchive.ArchiveError as error:
            raise _explained(error) from None
        finally:
            if source.fault:
                raise source.fault


class _Source:
    """Gives libarchive the file that is already open, since its path may lead elsewhere by now.

    An exception cannot pass through C, so it is kept in `fault`.
    """

    def __init__(self, stream: IO[bytes]) -> None:
        self._stream = stream
        self._block = ctypes.create_string_buffer(_BLOCK)
        self.fault: BaseException | None = None

    def read(self, archive: int, context: int, start: Any) -> int:
        try:
            self._block.raw = data = self._stream.read(_BLOCK)
            start[0] = ctypes.addressof(self._block)
        except BaseException as error:
            self.fault = error
            return _FATAL
        return len(data)

    def seek(self, archive: int, context: int, offset: int, whence: int) -> int:
        try:
            return self._stream.seek(offset, whence)
        except (OSError, ValueError, OverflowError):
            return _FATAL  # A damaged archive may name any offset.
        except BaseException as error:
            self.fault = error
            return _FATAL


class _Member(io.BytesIO):
    def __init__(self, blocks: Iterator[bytes], fault: type[Exception]) -> None:
        self._blocks, self._fault = blocks, fault

    def read(self, size: int | None = -1) -> bytes:
        if data := super().read(size):
            return data
        try:
            super().__init__(next(self._blocks, b""))
        except self._fault as error:
            raise _explained(error) from None
        return super().read(size)


def _explained(error: Any) -> Unreadable:
    # Its own text holds an address in memory, which would make each warning differ.
    reason = str(error.msg or "")
    locked_reason = "it is encrypted" if "passphrase" in reason.lower() else _NO_CIPHER
    locked = "crypt" in reason.lower() or "passphrase" in reason.lower()
    return Unreadable(locked_reason if locked else f"it is damaged or of an unusual kind, {reason}")
