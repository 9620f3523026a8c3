"""What a file system says about a file, apart from its bytes."""

import os
from collections.abc import Callable
from functools import cache

from msgspec import Struct, convert

from esx import Content
from esx_fs.sources import is_remote


class FileAttributes(Struct, omit_defaults=True):
    """For a remote file, these are in its resource's `meta`. An owner is a name or a number."""

    size: int | None = None
    modified: float | None = None
    mode: int | None = None
    owner: str | None = None
    group: str | None = None


def attributes_of(content: Content, *, with_owner: bool) -> FileAttributes:
    resource = content.resource
    if is_remote(resource.uri) or resource.data is not None:
        return convert(resource.meta, FileAttributes)
    status = os.stat(resource.uri)
    attributes = FileAttributes(status.st_size, status.st_mtime, status.st_mode)
    if with_owner:
        import grp
        import pwd

        attributes.owner = _name(pwd.getpwuid, status.st_uid)
        attributes.group = _name(grp.getgrgid, status.st_gid)
    return attributes


@cache
def _name(look_up: Callable[[int], tuple[object, ...]], number: int) -> str:
    try:
        return str(look_up(number)[0])
    except KeyError:
        return str(number)
