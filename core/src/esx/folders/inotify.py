"""Linux's own events about folders.

watchfiles has them too. But it hides an overflow and the closing of a file, cannot add a watch to
those it has, and fails on a name that is not UTF-8.
"""

import ctypes
import errno
import os
import queue
import struct
import threading
import time
from collections.abc import Iterator
from contextlib import suppress

from esx.errors import Unavailable

MODIFY, ATTRIB, CLOSE_WRITE = 0x2, 0x4, 0x8
MOVED_FROM, MOVED_TO, CREATE, DELETE = 0x40, 0x80, 0x100, 0x200
DELETE_SELF, MOVE_SELF, UNMOUNT, OVERFLOW = 0x400, 0x800, 0x2000, 0x4000
IS_FOLDER = 0x40000000
ADDED, DELETED, LEFT = CREATE | MOVED_TO, DELETE | MOVED_FROM, DELETE_SELF | MOVE_SELF
_ONLY_FOLDER, _NOT_UNLINKED = 0x1000000, 0x4000000
_WANTED = MODIFY | ATTRIB | CLOSE_WRITE | ADDED | DELETED | LEFT | _ONLY_FOLDER | _NOT_UNLINKED

_HEADER = struct.Struct("iIII")
_READ_BYTES = 2**20
# Past this, the system's queue fills and reports an overflow.
_MOST_READS = 100
# The system merges a file's writes for as long as they are unread.
_REST_SECONDS = 0.01


class Inotify:
    """It lasts as long as its process."""

    def __init__(self) -> None:
        self._libc = ctypes.CDLL(None, use_errno=True)
        self._descriptor: int = self._libc.inotify_init()
        if self._descriptor < 0:
            raise _too_few("max_user_instances")
        self._reads: queue.Queue[bytes] = queue.Queue(_MOST_READS)
        threading.Thread(target=self._read, daemon=True).start()

    def add(self, folder: str) -> int | None:
        """The number of its watch, the same under any name. None if it is gone or closed to us."""
        watch: int = self._libc.inotify_add_watch(self._descriptor, os.fsencode(folder), _WANTED)
        if watch < 0 and ctypes.get_errno() in (errno.ENOSPC, errno.ENOMEM):
            raise _too_few("max_user_watches")
        return None if watch < 0 else watch

    def remove(self, watch: int) -> None:
        self._libc.inotify_rm_watch(self._descriptor, watch)

    def events(self, seconds: float, gather: float) -> Iterator[tuple[int, int, bytes]]:
        """Each one's watch, flags and name. Waits for a first, and then `gather` seconds more."""
        reads = []
        with suppress(queue.Empty):
            reads.append(self._reads.get(timeout=seconds))
            time.sleep(gather)
            reads += [self._reads.get() for _ in range(self._reads.qsize())]
        for data in reads:
            end = 0
            while end < len(data):
                watch, flags, _, length = _HEADER.unpack_from(data, end)
                end += _HEADER.size + length
                yield watch, flags, data[end - length : end].rstrip(b"\0")

    def _read(self) -> None:
        while True:
            self._reads.put(os.read(self._descriptor, _READ_BYTES))
            time.sleep(_REST_SECONDS)


def _too_few(limit: str) -> Unavailable:
    return Unavailable(f"the system has too few watches (raise fs.inotify.{limit} with sysctl)")
