"""Users and groups that have numbers but no names, and the rights that tests give them."""

import os
import struct

from esx import Reader

ALICE, BOB, CAROL = 61001, 61002, 61003
STAFF, INTERNS = 62001, 62002
_NO_ID = 2**32 - 1


def person(uid, *gids):
    return Reader(groups=tuple(f"#{gid}" for gid in gids), uid=uid)


alice, bob, carol = person(ALICE, STAFF), person(BOB, STAFF, INTERNS), person(CAROL)
anybody = Reader()


def give(path, mode, uid=0, gid=0):
    os.chown(path, uid, gid)
    os.chmod(path, mode)


def set_acl(path, mode, *, group, users=(), groups=()):
    """As setfacl does. The group bits of `mode` are the mask, and the others are rights by id."""
    entries = [
        (0x01, mode >> 6 & 7, _NO_ID),
        *((0x02, rights, uid) for uid, rights in sorted(dict(users).items())),
        (0x04, group, _NO_ID),
        *((0x08, rights, gid) for gid, rights in sorted(dict(groups).items())),
        (0x10, mode >> 3 & 7, _NO_ID),
        (0x20, mode & 7, _NO_ID),
    ]
    packed = b"".join(struct.pack("<HHI", *entry) for entry in entries)
    os.setxattr(path, "system.posix_acl_access", struct.pack("<I", 2) + packed)
