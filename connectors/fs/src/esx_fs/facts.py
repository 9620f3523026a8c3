"""What a file system says about a file, apart from its bytes."""

import os
from collections.abc import Callable
from functools import cache

from msgspec import Struct, convert

from esx import Content
from esx_fs.sources import is_remote


class Facts(Struct, omit_defaults=True):
    """A remote file's travel in its resource's `meta`. An owner or group is a name or a number."""

    size: int | None = None
    modified: float | None = None
    mode: int | None = None
    owner: str | None = None
    group: str | None = None


def facts_of(content: Content, *, with_owner: bool) -> Facts:
    resource = content.resource
    if is_remote(resource.uri) or resource.data is not None:
        return convert(resource.meta, Facts)
    status = os.stat(resource.uri)
    facts = Facts(status.st_size, status.st_mtime, status.st_mode)
    if with_owner:
        import grp
        import pwd

        facts.owner = _name(pwd.getpwuid, status.st_uid)
        facts.group = _name(grp.getgrgid, status.st_gid)
    return facts


@cache
def _name(look_up: Callable[[int], tuple[object, ...]], number: int) -> str:
    try:
        return str(look_up(number)[0])
    except KeyError:
        return str(number)
