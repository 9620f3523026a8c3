"""A file's own rights, in the shape of FSCrawler's `attributes.acl`."""

from typing import Any

from esx.folders import Access, with_acl
from esx_fs.attributes import FileAttributes, group_name, user_name

_READ = 4
_RIGHTS = {_READ: "READ_DATA", 2: "WRITE_DATA", 1: "EXECUTE"}


def readers_of(attributes: FileAttributes, path: str | None) -> list[dict[str, Any]]:
    """Without a local `path`, only the mode is known.

    All of the entries allow. Where a user or group is denied, the wider entries that would seem to
    let them in are left out.
    """
    if attributes.mode is None:
        return []
    access = Access(attributes.mode, attributes.owner, attributes.group)
    if path:
        access = with_acl(access, path, user_name, group_name)
    listed = [*access.entries(), ("everyone", "Everyone", access.mode & 7)]
    readers = []
    for wanted in ("user", "group", "everyone"):
        entries = [(name, rights) for kind, name, rights in listed if kind == wanted]
        readers += [
            {
                "principal": name,
                "kind": wanted,
                "type": "ALLOW",
                "permissions": [right for bit, right in _RIGHTS.items() if rights & bit],
            }
            for name, rights in entries
            if name and rights & _READ
        ]
        if not all(rights & _READ for _, rights in entries):
            break
    return readers
