"""Open, examine and list files. Paths are as `esx.paths.to_path` gives them.

Python's own `stat` lacks the change time here, and its `open` keeps others from renaming a file.
"""

import ctypes
import errno
import os
import stat
import struct
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import IO, NamedTuple, TypeVar

assert sys.platform == "win32"

import msvcrt  # noqa: E402
from ctypes.wintypes import BOOL, BOOLEAN, DWORD, HANDLE, INT, LPCWSTR, LPVOID, ULONG  # noqa: E402

from esx.windows.calls import close_handle, declare  # noqa: E402

T = TypeVar("T")

_GENERIC_READ, _LIST_DIRECTORY, _READ_ATTRIBUTES, _SYNCHRONIZE = 0x80000000, 1, 0x80, 0x100000
_SHARE_ALL, _OPEN_EXISTING = 7, 3
_BACKUP_SEMANTICS, _OPEN_REPARSE_POINT = 0x02000000, 0x00200000
_ACCESS_DENIED, _SHARING_VIOLATION, _LOCK_VIOLATION, _LINK_LOOP = 5, 32, 33, 1921
# Python reports a server or share that is away as a missing file, which would pass for a delete.
_SHARE_AWAY = (53, 67)
# Set in the tag of a junction or symbolic link, but not in that of a file that OneDrive manages.
_NAME_SURROGATE = 0x20000000
_ACCESS_LIST, _LONGEST_DESCRIPTOR = 4, 2**17
_TICKS_UNTIL_1970 = 116_444_736_000_000_000

# FILE_BOTH_DIR_INFORMATION, up to the name: the offset of the next entry, the times of creation,
# writing and change, the size, the attributes, the name's length and the reparse tag.
_ENTRY = struct.Struct("<I4xq8xqqq8xIII26x")
_BOTH_DIRECTORY_INFORMATION = 3
_NO_MORE_FILES, _NO_SUCH_FILE = 0x80000006, 0xC000000F
# The most that a file server is sure to send at once.
_LISTING_BYTES = 2**16
# FILE_BASIC_INFO, FILE_STANDARD_INFO and FILE_ATTRIBUTE_TAG_INFO, each with its class.
_TIMES = 0, struct.Struct("<q8xqqI4x")
_SIZE = 1, struct.Struct("<8xq8x")
_TAG = 9, struct.Struct("<4xI")

_create_file = declare("CreateFileW", HANDLE, LPCWSTR, DWORD, DWORD, LPVOID, DWORD, DWORD, HANDLE)
_get_information = declare("GetFileInformationByHandleEx", BOOL, HANDLE, INT, LPVOID, DWORD)
_get_security = declare(
    "GetFileSecurityW", BOOL, LPCWSTR, DWORD, LPVOID, DWORD, LPVOID, library="advapi32"
)
_set_security = declare("SetFileSecurityW", BOOL, LPCWSTR, DWORD, LPVOID, library="advapi32")
_ntdll = ctypes.WinDLL("ntdll")
# What FindNextFile calls, so that every kind of disk and share answers it.
_query_directory = _ntdll.NtQueryDirectoryFile
_query_directory.argtypes = (HANDLE, *[LPVOID] * 5, ULONG, INT, BOOLEAN, LPVOID, BOOLEAN)
_query_directory.restype = ULONG


class Status(NamedTuple):
    """As `os.stat_result` on POSIX: `st_ctime_ns` is the last change, and a junction is a link."""

    st_mode: int
    st_size: int
    st_mtime_ns: int
    st_ctime_ns: int
    st_file_attributes: int


def status_of(path: str, *, follow: bool = True) -> Status:
    flags = _BACKUP_SEMANTICS | (0 if follow else _OPEN_REPARSE_POINT)
    with _opened(path, _READ_ATTRIBUTES, flags) as handle:
        created, written, changed, attributes = _information(handle, *_TIMES)
        (size,) = _information(handle, *_SIZE)
        if follow:
            attributes &= ~stat.FILE_ATTRIBUTE_REPARSE_POINT
        has_tag = attributes & stat.FILE_ATTRIBUTE_REPARSE_POINT
        (tag,) = _information(handle, *_TAG) if has_tag else (0,)
    return _status(created, written, changed, size, attributes, tag)


def entries_of(folder: str) -> Iterator[tuple[str, Status]]:
    """Names come with their statuses, hundreds at a time, which spares a share a trip for each."""
    buffer, outcome = ctypes.create_string_buffer(_LISTING_BYTES), (ctypes.c_size_t * 2)()
    request = (outcome, buffer, _LISTING_BYTES, _BOTH_DIRECTORY_INFORMATION, False, None, False)
    with _opened(folder, _LIST_DIRECTORY | _SYNCHRONIZE, _BACKUP_SEMANTICS) as handle:
        while not (code := _query_directory(handle, None, None, None, *request)):
            yield from _unpacked(buffer.raw)
        if code not in (_NO_MORE_FILES, _NO_SUCH_FILE):
            raise ctypes.WinError(_ntdll.RtlNtStatusToDosError(ULONG(code)))


def open_shared(path: str) -> IO[bytes]:
    """Open a file for reading, while other programs may still save, rename or delete it."""
    handle = _when_free(lambda: _open(path, _GENERIC_READ, 0), path, seconds=1)
    return open(msvcrt.open_osfhandle(handle, os.O_RDONLY | os.O_NOINHERIT), "rb")


def replace(source: str, target: str) -> None:
    """As `os.replace`, but wait for a program that has either file open, such as a scanner."""
    # Windows says of an open target only that access is denied.
    _when_free(lambda: os.replace(source, target), target, seconds=5, also=_ACCESS_DENIED)


def copy_access_list(source: str, target: str) -> None:
    descriptor = ctypes.create_string_buffer(_LONGEST_DESCRIPTOR)
    _get_security(source, _ACCESS_LIST, descriptor, len(descriptor), ctypes.byref(DWORD()))
    _set_security(target, _ACCESS_LIST, descriptor)


def _when_free(action: Callable[[], T], path: str, *, seconds: float, also: int = 0) -> T:
    deadline = time.monotonic() + seconds
    while True:
        try:
            return action()
        except PermissionError as error:
            if error.winerror not in (_SHARING_VIOLATION, _LOCK_VIOLATION, also):
                raise
            if time.monotonic() > deadline:
                doubt = ", or it is protected" if error.winerror == also else ""
                raise OSError(errno.EBUSY, f"another program has it open{doubt}", path) from None
        time.sleep(0.05)


def _open(path: str, access: int, flags: int) -> int:
    try:
        return int(_create_file(path, access, _SHARE_ALL, None, _OPEN_EXISTING, flags, None))
    except OSError as error:
        if error.winerror == _LINK_LOOP:
            raise OSError(errno.ELOOP, error.strerror, path) from None
        if error.winerror in _SHARE_AWAY:
            raise OSError(errno.EHOSTUNREACH, error.strerror, path) from None
        error.filename = path
        raise


@contextmanager
def _opened(path: str, access: int, flags: int) -> Iterator[int]:
    handle = _open(path, access, flags)
    try:
        yield handle
    finally:
        close_handle(handle)


def _information(handle: int, kind: int, layout: struct.Struct) -> tuple[int, ...]:
    buffer = ctypes.create_string_buffer(layout.size)
    _get_information(handle, kind, buffer, layout.size)
    return layout.unpack(buffer.raw)


def _unpacked(listing: bytes) -> Iterator[tuple[str, Status]]:
    start, step = 0, None
    while step != 0:
        step, *times_and_size, attributes, length, tag = _ENTRY.unpack_from(listing, start)
        at = start + _ENTRY.size
        name = listing[at : at + length].decode("utf-16-le", "surrogatepass")
        if name not in (".", ".."):
            yield name, _status(*times_and_size, attributes, tag)  # type: ignore[call-arg]
        start += step


def _status(
    created: int, written: int, changed: int, size: int, attributes: int, tag: int
) -> Status:
    # Without a tag to say otherwise, it may lead anywhere.
    if attributes & stat.FILE_ATTRIBUTE_REPARSE_POINT and (tag & _NAME_SURROGATE or not tag):
        mode = stat.S_IFLNK
    else:
        mode = stat.S_IFDIR if attributes & stat.FILE_ATTRIBUTE_DIRECTORY else stat.S_IFREG
    # FAT keeps no change time.
    changed = max(changed or created, _TICKS_UNTIL_1970)
    modified_ns, changed_ns = ((ticks - _TICKS_UNTIL_1970) * 100 for ticks in (written, changed))
    return Status(mode, size, modified_ns, changed_ns, attributes)
