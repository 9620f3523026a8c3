"""Who may read a file by POSIX rights: its own, and those of every folder on the way to it."""

import errno
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable
from stat import S_ISDIR, S_ISLNK
from typing import Any, Literal, NamedTuple

from esx.readers import ANYONE, EVERYBODY, NOBODY, Readers

READ, ENTER = 4, 1
_MOST_LINKS = 40


class AclEntry(NamedTuple):
    """A name is None if it is not known. `rights` are the three bits of a mode."""

    kind: Literal["user", "group"]
    name: str | None
    rights: int


class Access(NamedTuple):
    """What a file or a folder allows. Its `acl` has the named users and all of the groups."""

    mode: int
    owner: str | None
    group: str | None
    acl: tuple[AclEntry, ...] = ()

    def entries(self) -> list[AclEntry]:
        """The users, then the groups, each with the rights that the mask leaves them."""
        mask = self.mode >> 3 & 7
        # Linux ignores a list whose mask is empty.
        listed = self.acl if self.acl and mask else (AclEntry("group", self.group, mask),)
        masked = (entry._replace(rights=entry.rights & mask) for entry in listed)
        return [AclEntry("user", self.owner, self.mode >> 6 & 7), *masked]


class Permissions(ABC):
    """The readers of one machine's files, for one pass: it remembers the folders that it has seen.

    Whatever cannot be looked at has no readers, but a lost connection is raised.
    """

    #: May read everything.
    superuser = "root"

    def __init__(self) -> None:
        self._folders: dict[str, Access] = {}
        #: By path, the real folder and who may enter it by that path.
        self._entered: dict[str, tuple[str, Readers]] = {}
        self._rules: dict[tuple[Access, int], Readers] = {}

    @abstractmethod
    def look_up(self, path: str) -> Access:
        """Without following a link."""

    @abstractmethod
    def read_link(self, path: str) -> str: ...

    @abstractmethod
    def access(self, status: Any) -> Access:
        """From what the storage's `scan` gave for a file."""

    def path(self, uri: str) -> str:
        """The absolute path that the other methods take."""
        return uri

    def of_file(self, uri: str) -> Readers:
        """Following links."""
        try:
            real, way = self._follow(self.path(uri))
            return way & self.allowed(self._look_up(real))
        except (ConnectionError, TimeoutError):
            raise
        except (OSError, ValueError):
            return NOBODY

    def of_listed(self, uri: str, status: Any) -> Readers:
        """Like `of_file`, for the file that the storage's `stat` gave this status of."""
        return self.of_file(uri)

    def behind_link(self, uri: str, descriptor: int | None = None) -> Readers | None:
        """The readers of the file that a symbolic link leads to. None if it is no link.

        With a local file's `descriptor`, what counts is where the name led when it was opened.
        """
        return self.of_file(uri) if S_ISLNK(self.look_up(self.path(uri)).mode) else None

    def in_folder(self, uri: str) -> Callable[[Any], Readers]:
        """A function from the status of a file in this folder to its readers."""
        way = self.way_into(uri)
        return lambda status: way & self.allowed(self.access(status))

    def way_into(self, uri: str) -> Readers:
        """Who may enter a folder."""
        path = self.path(uri).rstrip("/")
        if path not in self._entered:
            try:
                real, way = self._follow(path)
                self._entered[path] = real, way & self.allowed(self._look_up(real), ENTER)
            except (ConnectionError, TimeoutError):
                raise
            except OSError:
                return NOBODY
        return self._entered[path][1]

    def allowed(self, access: Access, right: int = READ) -> Readers:
        """Who has a right to one file or folder, wherever it lies."""
        if (access, right) not in self._rules:
            self._rules[access, right] = Readers.of(*self._rule(access, right))
        return self._rules[access, right]

    def _rule(self, access: Access, right: int) -> Iterable[str]:
        yield f"user:{self.superuser}"
        entries = access.entries()
        users = [each for each in entries if each.kind == "user"]
        # The owner's rights count even if the list names the owner too.
        users[1:] = [each for each in users[1:] if each.name != access.owner]
        # One group that has the right is enough, whatever the person's other groups lack.
        for each in (users, [each for each in entries if each.kind == "group"]):
            for kind, name, rights in sorted(each, key=lambda entry: not entry.rights & right):
                if name:
                    yield f"{'' if rights & right else '-'}{kind}:{name}"
                elif not rights & right:
                    return  # Anybody else could be the one who is kept out.
        if access.mode & right:
            yield ANYONE

    def _follow(self, path: str) -> tuple[str, Readers]:
        """Walk a path as the kernel does. Return where it leads, and who can get there."""
        parent, _, last = path.rpartition("/")
        if parent in self._entered:
            (real, way), names = self._entered[parent], [last]
        else:
            real, way, names = "", EVERYBODY, path.split("/")[::-1]
        links = 0
        while names:
            if not (name := names.pop()):
                continue
            way &= self.allowed(self._look_up(real), ENTER)
            if name in (".", ".."):
                real = real if name == "." else real.rpartition("/")[0]
            elif not S_ISLNK(self._look_up(inner := f"{real}/{name}").mode):
                real = inner
            elif (links := links + 1) > _MOST_LINKS:
                raise OSError(errno.ELOOP, "too many links")
            else:
                target = self.read_link(inner)
                real = "" if target.startswith("/") else real
                names += target.split("/")[::-1]
        return real, way

    def _look_up(self, real: str) -> Access:
        access = self._folders.get(real) or self.look_up(real or "/")
        if S_ISDIR(access.mode):
            self._folders[real] = access
        return access
