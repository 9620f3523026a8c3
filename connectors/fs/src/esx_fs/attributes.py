"""What a file system says about a file, apart from its bytes."""

import os
import struct
import sys
from collections.abc import Callable
from functools import cache
from typing import Any

from msgspec import Struct, convert

from esx import Content
from esx.paths import to_path
from esx_fs.sources import is_remote

# From Linux's `struct statx`: its size, the flag for a birth time, and the flags with that time.
_STATX_SIZE, _STATX_BTIME = 256, 0x800
_BIRTH = struct.Struct("I76xqI")


class FileAttributes(Struct, omit_defaults=True):
    """For a remote file, these are in its resource's `meta`. An owner is a name or a number."""

    size: int | None = None
    modified: float | None = None
    mode: int | None = None
    owner: str | None = None
    group: str | None = None
    created: float | None = None


def attributes_of(content: Content, *, with_owner: bool) -> FileAttributes:
    resource = content.resource
    if is_remote(resource.uri) or resource.data is not None:
        return convert(resource.meta, FileAttributes)
    status = os.stat(to_path(resource.uri))
    if sys.platform == "win32":
        # The mode and the owner that Python gives there are made up.
        created = getattr(status, "st_birthtime", status.st_ctime)
        return FileAttributes(status.st_size, status.st_mtime, created=created)
    attributes = FileAttributes(status.st_size, status.st_mtime, status.st_mode)
    attributes.created = getattr(status, "st_birthtime", None) or _birth_time(resource.uri)
    if with_owner:
        attributes.owner, attributes.group = user_name(status.st_uid), group_name(status.st_gid)
    return attributes


def user_name(number: int) -> str:
    import pwd

    return _name(pwd.getpwuid, number)


def group_name(number: int) -> str:
    import grp

    return _name(grp.getgrgid, number)


def _birth_time(path: str) -> float | None:
    """Linux has it, but Python's `stat` does not ask for it there."""
    statx, new_reply = _statx()
    if not statx or statx(0, os.fsencode(path), 0, _STATX_BTIME, reply := new_reply()):
        return None
    given, seconds, nanoseconds = _BIRTH.unpack_from(reply)
    return seconds + nanoseconds / 1e9 if given & _STATX_BTIME and seconds else None


@cache
def _statx() -> tuple[Any, Any]:
    """The function if there is one, and the type of its reply."""
    import ctypes

    statx = getattr(ctypes.CDLL(None), "statx", None) if sys.platform == "linux" else None
    return statx, ctypes.c_char * _STATX_SIZE


@cache
def _name(look_up: Callable[[int], tuple[object, ...]], number: int) -> str:
    try:
        return str(look_up(number)[0])
    except KeyError:
        return str(number)
