"""The readers of this machine's files, by their modes and Linux's access control lists."""

import errno
import os
import struct
import sys
from collections import defaultdict
from collections.abc import Callable
from functools import cache
from stat import S_IRWXG, S_ISDIR, S_ISLNK

from esx.folders.permissions import ENTER, READ, Access, AclEntry, Permissions
from esx.job import Job
from esx.readers import NOBODY, Readers, group_name, user_name

# Linux keeps a list as a version number and then entries of tag, rights and id.
_ATTRIBUTE = "system.posix_acl_access"
_NAMED_USER, _OWN_GROUP, _NAMED_GROUP = 0x02, 0x04, 0x08
# On these a server decides, by rules that the modes only hint at.
_SERVERS = ("nfs4", "cifs", "smb3", "smbfs", "afs")
_DESCRIPTORS = "/proc/self/fd"


class ByMode(Readers, frozen=True):
    """A file's readers if it has no access control list. `way` are those of its folder.

    Asking every file for its list would slow a rescan by half. Since setting one changes a file's
    version, the engine asks only those that have changed, and those that had a list.
    """

    way: Readers = NOBODY
    access: Access = Access(0, None, None)

    def __and__(self, other: Readers) -> Readers:
        """Narrowed, they still depend on the list."""
        return ByMode(super().__and__(other).rules, self.way & Readers(other.rules), self.access)

    __rand__ = __and__


class LocalPermissions(Permissions):
    def __init__(self, job: Job | None = None) -> None:
        super().__init__()
        self._user, self._group = cache(user_name), cache(group_name)
        self.superuser = self._user(0)
        self._opaque = _opaque_mounts()
        self._by_mode: defaultdict[Readers, dict[tuple[int, ...], ByMode]] = defaultdict(dict)

    def look_up(self, path: str) -> Access:
        if path in self._opaque:
            raise OSError(errno.ENOTSUP, "its modes do not say who may read")
        access = self.access(os.lstat(path))
        return access if S_ISLNK(access.mode) else with_acl(access, path, self._user, self._group)

    def read_link(self, path: str) -> str:
        return os.readlink(path)

    def access(self, status: os.stat_result) -> Access:
        return Access(status.st_mode, self._user(status.st_uid), self._group(status.st_gid))

    def in_folder(self, uri: str) -> Callable[[os.stat_result], Readers]:
        way = self.way_into(uri)
        known = self._by_mode[way]

        def readers(status: os.stat_result) -> Readers:
            try:
                return known[status.st_mode, status.st_uid, status.st_gid]
            except KeyError:
                access = self.access(status)
                found = ByMode((way & self.allowed(access)).rules, way, access)
                return known.setdefault((status.st_mode, status.st_uid, status.st_gid), found)

        return readers

    def by_acl(self, path: str, listed: ByMode) -> Readers | None:
        """The readers of a file that has a list. None if its mode says it all."""
        try:
            access = with_acl(listed.access, path, self._user, self._group)
        except (OSError, ValueError):
            return NOBODY
        return listed.way & self.allowed(access) if access.acl else None

    def of_opened(self, descriptor: int) -> Readers:
        """Who may read an open file, or enter an open folder, whatever has its name by now."""
        real = _place_of(descriptor)
        try:
            access = self.access(os.fstat(descriptor))
            # A descriptor that only points at a file gives its list by this name alone.
            handle = f"{_DESCRIPTORS}/{descriptor}" if real else descriptor
            access = with_acl(access, handle, self._user, self._group)
        except OSError:
            return NOBODY
        readers = self.allowed(access, ENTER if S_ISDIR(access.mode) else READ)
        return readers & self.way_into(real.rpartition("/")[0]) if real else readers

    def of_listed(self, uri: str, status: os.stat_result) -> Readers:
        """A link may lead elsewhere at each look, so one descriptor ties status to readers."""
        readers = self.of_file(uri)
        try:
            descriptor = os.open(uri, getattr(os, "O_PATH", os.O_RDONLY))
        except OSError:
            return NOBODY
        try:
            if not os.path.samestat(status, os.fstat(descriptor)):
                return NOBODY
            return readers & self.of_opened(descriptor) if _place_of(descriptor) else readers
        finally:
            os.close(descriptor)

    def behind_link(self, uri: str, descriptor: int | None = None) -> Readers | None:
        readers = super().behind_link(uri)
        if descriptor is None or self._lies_at(uri, descriptor):
            return readers
        opened = self.of_opened(descriptor)
        return opened if readers is None else readers & opened

    def _lies_at(self, uri: str, descriptor: int) -> bool:
        """Whether an open file has this name, in the very folder whose readers this pass uses."""
        if not (real := _place_of(descriptor)):
            return os.path.samestat(os.lstat(uri), os.fstat(descriptor))
        folder, _, name = uri.rpartition("/")
        self.way_into(folder)
        return folder in self._entered and real == f"{self._entered[folder][0]}/{name}"

    def note_opened(self, uri: str, descriptor: int) -> None:
        """A folder is about to be listed. Its name may have been a link's just as it was opened."""
        way = self.way_into(uri) & self.of_opened(descriptor)
        if entered := self._entered.get(path := uri.rstrip("/")):
            self._entered[path] = entered[0], way


def with_acl(
    access: Access, path: str | int, user: Callable[[int], str], group: Callable[[int], str]
) -> Access:
    """Add a local file's access control list, if it has one. The functions name its ids."""
    if sys.platform != "linux" or not access.mode & S_IRWXG:
        return access
    try:
        stored = os.getxattr(path, _ATTRIBUTE)
    except OSError as error:
        if error.errno in (errno.ENODATA, errno.ENOTSUP):
            return access
        raise
    entries = []
    for tag, rights, number in struct.iter_unpack("<HHI", stored[4:]):
        if tag == _NAMED_USER:
            entries.append(AclEntry("user", user(number), rights))
        elif tag in (_OWN_GROUP, _NAMED_GROUP):
            name = access.group if tag == _OWN_GROUP else group(number)
            entries.append(AclEntry("group", name, rights))
    return access._replace(acl=tuple(entries))


def system_permissions(job: Job | None = None) -> LocalPermissions | None:
    """None on other systems than Linux, whose lists may take away what a mode seems to give."""
    if sys.platform != "linux":
        return None
    return job.shared(LocalPermissions) if job else LocalPermissions()


def _place_of(descriptor: int) -> str | None:
    """The real path of an open file. Without /proc, nothing says where it lies."""
    try:
        return os.readlink(f"{_DESCRIPTORS}/{descriptor}")
    except OSError:
        return None


def _opaque_mounts() -> frozenset[str]:
    """The mount points below which the kernel does not go by modes and lists alone."""
    import psutil

    def is_opaque(kind: str, options: str) -> bool:
        is_open = {"allow_other", "default_permissions"} <= set(options.split(","))
        return kind in _SERVERS or (kind.startswith("fuse") and not is_open)

    try:
        mounts = {mount.mountpoint: mount for mount in psutil.disk_partitions(all=True)}
    except OSError:
        return frozenset()
    return frozenset(path for path, each in mounts.items() if is_opaque(each.fstype, each.opts))
