"""Who may read a file, by its mode and its POSIX access control list."""

import os
import struct
from typing import Any, NamedTuple

from esx_fs.attributes import FileAttributes, group_name, user_name

# Linux keeps a list as a version number and then entries of tag, rights and id.
_ATTRIBUTE = "system.posix_acl_access"
_NAMED_USER, _OWN_GROUP, _NAMED_GROUP = 0x02, 0x04, 0x08
_READ = 4
_RIGHTS = {_READ: "READ_DATA", 2: "WRITE_DATA", 1: "EXECUTE"}


class _Entry(NamedTuple):
    kind: str
    principal: str | None
    rights: int


def readers_of(attributes: FileAttributes, path: str | None) -> list[dict[str, Any]]:
    """Entries in FSCrawler's shape. Without a local `path`, only the mode is known.

    All of them allow, so that a filter on `principal` is safe. Where a user or group is denied,
    the wider entries that would seem to let them in are left out.
    """
    if attributes.mode is None:
        return []
    owner, mask, others = (attributes.mode >> shift & 7 for shift in (6, 3, 0))
    # With a list, the mode's group bits are a mask over its entries.
    listed = _listed(path) if path else []
    users = [_Entry("user", attributes.owner, owner)]
    groups = [] if listed else [_Entry("group", attributes.group, mask)]
    for tag, rights, number in listed:
        if tag == _NAMED_USER:
            users.append(_Entry("user", user_name(number), rights & mask))
        elif tag in (_OWN_GROUP, _NAMED_GROUP):
            name = attributes.group if tag == _OWN_GROUP else group_name(number)
            groups.append(_Entry("group", name, rights & mask))
    readers = []
    for entries in (users, groups, [_Entry("everyone", "Everyone", others)]):
        readers += [entry for entry in entries if entry.rights & _READ and entry.principal]
        if not all(entry.rights & _READ for entry in entries):
            break
    return [
        {
            "principal": entry.principal,
            "kind": entry.kind,
            "type": "ALLOW",
            "permissions": [name for bit, name in _RIGHTS.items() if entry.rights & bit],
        }
        for entry in readers
    ]


def _listed(path: str) -> list[tuple[int, int, int]]:
    try:
        return list(struct.iter_unpack("<HHI", os.getxattr(path, _ATTRIBUTE)[4:]))
    except (OSError, AttributeError):
        return []  # The file, its disk or this system has no lists.
