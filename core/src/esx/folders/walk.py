"""List a tree of any back end, saying what was left out and what could not be seen."""

import errno
import math
import time
from array import array
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from itertools import chain
from stat import S_ISDIR, S_ISLNK, S_ISREG
from typing import NamedTuple

from msgspec.structs import astuple

from esx.errors import CursorExpired, ItemError, Unavailable, UsageError, describe
from esx.folders.changes import AHEAD_NS, COARSE_NS, RECENT_NS, FolderChanges
from esx.folders.filters import Filters, Selection
from esx.folders.findings import Inaccessible, Marked, Replaced
from esx.folders.local import LocalEntries, LocalStorage
from esx.folders.local_permissions import system_permissions
from esx.folders.names import Names
from esx.folders.permissions import Permissions
from esx.folders.storage import FileStatus, Storage, as_folder
from esx.job import Job
from esx.model import Incomplete, Resource, Skipped, Volume
from esx.paths import drive_of, native_path

Listed = Resource | Skipped | Incomplete | Volume
Entries = Iterable[tuple[str, FileStatus | OSError]]
Amend = Callable[[Resource], None]
OnFolder = Callable[[str, Names | None], Amend | None]

_FOLDERS_AHEAD = 16
# Each level makes every path below it longer, so the work grows with the square of the depth.
_DEEPEST = 1000
# A folder that is always being written to must not keep a pass from ending.
_SECOND_LOOKS = 4
IGNORE_FILE = ".fscrawlerignore"
_OWN = "written by esx itself"


class Folder(NamedTuple):
    """Each path ends with a slash. `virtual` starts at the root, and `real` has links resolved."""

    uri: str
    virtual: str
    real: str
    included: bool


class Link(NamedTuple):
    folder: Folder
    name: str


class Reached:
    """The real places that a pass has listed, in all of its sources, when links are followed."""

    def __init__(self, job: Job) -> None:
        self.sources = frozenset(job.sources)
        self.folders: dict[str, tuple[Folder, Filters]] = {}
        self.files: dict[str, str] = {}

    def name_of(self, real: str) -> str | None:
        """The URI under which a file was listed. Only those behind links are kept one by one."""
        parent, _, name = real.rpartition("/")
        if holder := self.folders.get(f"{parent}/"):
            folder, filters = holder
            wanted = folder.included or filters.included_file(folder.virtual, name)
            if wanted and not filters.excluded_file(folder.virtual, name):
                return folder.uri + name
        return self.files.get(real)


class Walk:
    """One listing of one source.

    Real folders are listed first, with a few scans started ahead so that a remote server's delays
    overlap. Symbolic links are put aside and followed last, so that a file which can be reached
    in two ways is listed once, under its real name. Folders that changed meanwhile are then listed
    again, for the names that are new and the files that were replaced.

    Every entry gives something: a Resource, a Skipped with its reason, or an Incomplete if it could
    not be examined. The engine deletes what a listing lacks, so silence would lose documents.
    """

    def __init__(
        self,
        source: str,
        storage: Storage,
        selection: Selection,
        job: Job,
        on_folder: OnFolder | None,
    ) -> None:
        self._source = source
        self._storage = storage
        self._job = job
        self._selection = selection
        self._own = frozenset(job.own_paths)
        self._reached = job.shared(Reached)
        self._on_folder = on_folder
        self._changes = FolderChanges(storage)
        self._permissions: Permissions | None = getattr(storage, "permissions", None)
        if isinstance(storage, LocalStorage):
            self._permissions = system_permissions(job)
        #: With the time that each had before it was listed.
        self._waiting: list[tuple[Folder, int]] = []
        self._listed: dict[str, Folder] = {}
        #: By folder, a hash of the name and version of each file.
        self._listed_files: dict[str, array[int]] = {}
        self._volumes: list[str] = []
        self._amends: dict[str, Amend] = {}
        self._marked: dict[str, bool] = {}
        self._links: list[Link] = []
        #: In a pass over changes: for each folder on the way to one, the names that lead there.
        self._only = _ways_to(job.changed(source) or (), as_folder(source))

    def __iter__(self) -> Iterator[Listed]:
        source = self._source
        try:
            status = self._storage.stat(source)
            real = self._storage.resolve(source) if self._selection.follow_symlinks else source
        except (FileNotFoundError, NotADirectoryError):
            raise UsageError(f"There is no folder or file {native_path(source)}.") from None
        except OSError as error:
            raise Unavailable(f"{native_path(source)} cannot be read: {_cause(error)}") from None
        is_folder = S_ISDIR(status.st_mode)
        self._filters = filters = Filters(
            self._selection, self._storage.path(source), named=not is_folder
        )
        if reason := self._source_marked():
            yield Skipped(reason, as_folder(source) if is_folder else source, warning=True)
            return
        if not is_folder:
            parent, _, name = source.rpartition("/")
            folder = Folder(f"{parent}/", "/", f"{parent}/", filters.includes_all)
            yield from self._visit_one(folder, name, status, self._prepare(folder, None))
            return
        self._root = Folder(as_folder(source), "/", as_folder(real), filters.includes_all)
        yield from self._queue(self._root, status)
        for looks in range(_SECOND_LOOKS + 1):
            if looks:
                self._waiting = [(self._listed[uri], at) for uri, at in self._changes.changed()]
            if not self._waiting:
                break
            yield from self._descend()
            yield from self._follow_links()
        for volume in self._volumes:
            if not self._storage.is_volume(volume.removesuffix("/")):
                yield Incomplete(volume, "was unmounted while the crawl ran")

    def _queue(self, folder: Folder, status: FileStatus) -> Iterator[Volume]:
        if self._storage.is_volume(folder.uri.removesuffix("/")):
            self._volumes.append(folder.uri)
            yield Volume(folder.uri)
        self._waiting.append((folder, status.st_mtime_ns))
        if self._selection.follow_symlinks:
            self._reached.folders[folder.real] = folder, self._filters

    def _descend(self) -> Iterator[Listed]:
        ahead: deque[tuple[Folder, int, Entries]] = deque()
        while self._waiting or ahead:
            while self._waiting and len(ahead) < _FOLDERS_AHEAD:
                folder, modified = self._waiting.pop()
                ahead.append((folder, modified, self._storage.scan(folder.uri)))
            folder, modified, entries = ahead.popleft()
            try:
                yield from self._list(folder, modified, entries)
            except OSError as error:
                if folder is self._root:
                    raise Unavailable(f"{self._source} cannot be listed: {_cause(error)}") from None
                yield _unseen(folder.uri, error)

    def _list(self, folder: Folder, modified: int, entries: Entries) -> Iterable[Listed]:
        names, entries = _with_names(entries, self._only.get(folder.uri))
        if self._only and folder is self._root and not any(names.all()):
            raise CursorExpired  # Only a full pass can judge a source that lists nothing.
        if marker := names.find(IGNORE_FILE):
            self._marked[folder.real] = True
            reason, is_root = f"{folder.uri}{marker} leaves it out", folder is self._root
            return [Marked(reason, folder.uri, warning=is_root)]
        self._marked[folder.real] = False
        self._listed[folder.uri] = folder
        replaced: Entries = ()
        if earlier := self._changes.record(folder.uri, names, modified):
            entries, replaced = self._changed_entries(folder, earlier, entries)
            if not (entries or replaced):
                return []
        try:
            amend = self._prepare(folder, names)
        except ItemError as error:
            folders = (
                e for e in entries if not isinstance(e[1], OSError) and S_ISDIR(e[1].st_mode)
            )
            return [Inaccessible(folder.uri, str(error)), *self._visit(folder, folders, None)]
        found = self._visit(folder, entries, amend)
        return chain(found, _relisted(self._visit(folder, replaced, amend))) if replaced else found

    def _changed_entries(
        self, folder: Folder, earlier: Names, entries: Entries
    ) -> tuple[Entries, Entries]:
        """Those with new names, and the files that are no longer what was listed under theirs."""
        names, listed = set(earlier.all()), set(self._listed_files.get(folder.uri, ()))
        new, replaced = [], []
        for entry in entries:
            name, status = entry
            if name not in names:
                new.append(entry)
            elif not isinstance(status, OSError) and S_ISREG(status.st_mode):
                version = self._storage.resource(folder.uri + name, status).version
                if hash((name, version)) not in listed:
                    replaced.append(entry)
        return new, replaced

    def _prepare(self, folder: Folder, names: Names | None) -> Amend | None:
        amend = self._on_folder(folder.uri, names) if self._on_folder else None
        if amend and self._selection.follow_symlinks:
            self._amends[folder.uri] = amend
        return amend

    def _visit(self, folder: Folder, entries: Entries, amend: Amend | None) -> Iterator[Listed]:
        """This loop runs for every file of every pass, so it looks up all that it can first."""
        prefix, virtual, real, all_included = folder
        excluded, included = self._filters.excluded_file, self._filters.included_file
        hidden = self._filters.hidden_by_attribute if self._filters.heeds_attributes else None
        resource_for = self._storage.resource
        own = {path[len(real) :] for path in self._own if path.startswith(real)}
        largest = math.inf if self._selection.ignore_above is None else self._selection.ignore_above
        readers_of = self._permissions.in_folder(prefix) if self._permissions else None
        note = self._listed_files.setdefault(prefix, array("q")).append
        now = time.time_ns()
        since, until = now - RECENT_NS, now + AHEAD_NS
        for name, status in entries:
            uri = prefix + name
            if isinstance(status, OSError) or not S_ISREG(status.st_mode):
                yield from self._other(folder, name, status)
            elif name in own:
                yield Skipped(_OWN, uri)
            elif reason := excluded(virtual, name) or (hidden and hidden(status)):
                yield Skipped(reason, uri)
            elif not (all_included or included(virtual, name)):
                yield Skipped(self._filters.not_included, uri)
            elif status.st_size > largest:
                yield Skipped(f"larger than {largest!s}{self._selection.hint('ignore_above')}", uri)
            else:
                resource, modified = resource_for(uri, status), status.st_mtime_ns
                note(hash((name, resource.version)))
                if since < modified < until and modified % COARSE_NS == 0:
                    # A version that never recurs, so that the next pass reads the file again.
                    resource.version = f"{resource.version}-{now}"
                if readers_of:
                    resource.readers = readers_of(status)
                if amend:
                    amend(resource)
                yield resource

    def _visit_one(
        self, folder: Folder, name: str, status: FileStatus, amend: Amend | None
    ) -> Iterator[Listed]:
        """A file that may be behind a link, so that other folders than its own lie on the way."""
        for item in self._visit(folder, [(name, status)], None):
            if isinstance(item, Resource):
                if self._permissions:
                    item.readers = self._permissions.of_listed(item.uri, status)
                if amend:
                    amend(item)
            yield item

    def _other(self, folder: Folder, name: str, status: FileStatus | OSError) -> Iterator[Listed]:
        uri, hidden = folder.uri + name, self._filters.hidden_by_attribute(status)
        if not isinstance(status, OSError) and S_ISDIR(status.st_mode):
            if not hidden:
                yield from self._enter(folder, name, folder.real + name, status)
                return
            uri += "/"
        if reason := self._filters.excluded_folder(folder.virtual, name) or hidden:
            yield Skipped(reason, uri)
        elif isinstance(status, OSError):
            yield _unseen(uri, status)
        elif not S_ISLNK(status.st_mode):
            yield Skipped("not a regular file", uri)
        elif self._selection.follow_symlinks:
            self._links.append(Link(folder, name))
        else:
            hint = self._selection.hint("follow_symlinks follows it")
            yield Skipped(f"a symbolic link{hint}", uri)

    def _enter(self, parent: Folder, name: str, real: str, status: FileStatus) -> Iterator[Listed]:
        uri, filters = f"{parent.uri}{name}/", self._filters
        if real in self._own:
            yield Skipped(_OWN, uri)
        elif reason := filters.excluded_folder(parent.virtual, name):
            yield Skipped(reason, uri)
        elif real in self._reached.sources:
            yield Skipped(f"part of {real}", uri)
        elif known := self._reached.folders.get(f"{real}/"):
            yield Skipped(f"the same folder as {known[0].uri}", uri)
        elif parent.virtual.count("/") > _DEEPEST:
            advice = "move it up, or leave it out" + self._selection.hint("excludes")
            yield Incomplete(uri, f"lies more than {_DEEPEST:,} folders deep; {advice}")
        else:
            included = parent.included or bool(filters.included_folder(parent.virtual, name))
            yield from self._queue(
                Folder(uri, f"{parent.virtual}{name}/", f"{real}/", included), status
            )

    def _follow_links(self) -> Iterator[Listed]:
        """Real names come first, then links to folders, then to files: each in a stable order."""
        if self._links and self._only:
            raise CursorExpired  # Which of its names a file is listed under depends on all links.
        to_files: list[tuple[Link, str, FileStatus]] = []
        while self._links:
            links, self._links = sorted(self._links), []
            for link in links:
                uri, real = link.folder.uri + link.name, None
                try:
                    real = self._storage.resolve(uri)
                    status = self._storage.stat(uri)
                    reason = self._out_of_bounds(real) or self._marked_above(real)
                except OSError as error:
                    yield self._dangling(uri, real, error)
                    continue
                if reason:
                    yield Skipped(reason, as_folder(uri) if S_ISDIR(status.st_mode) else uri)
                elif S_ISDIR(status.st_mode):
                    yield from self._enter(link.folder, link.name, real, status)
                    yield from self._descend()
                else:
                    to_files.append((link, real, status))
        for link, real, status in to_files:
            uri = link.folder.uri + link.name
            if known := self._reached.name_of(real):
                yield Skipped(f"the same file as {known}", uri)
                continue
            amend = self._amends.get(link.folder.uri)
            for item in self._visit_one(link.folder, link.name, status, amend):
                if isinstance(item, Resource):
                    self._reached.files[real] = uri
                yield item

    def _out_of_bounds(self, real: str) -> str | None:
        place = as_folder(real)
        if self._root.real.startswith(place):
            return "a link back to a folder that holds it"
        if any(place.startswith(as_folder(path)) for path in self._own):
            return _OWN
        for source in self._job.sources:
            if source != self._source and place.startswith(as_folder(source)):
                return (
                    None if self._root.real.startswith(as_folder(source)) else f"part of {source}"
                )
        return None

    def _source_marked(self) -> str | None:
        """A source may lie in a folder that is left out, as when a shell expands `hr/*`."""
        folder = self._source.removesuffix("/")
        while "/" in self._storage.path(folder) and folder != drive_of(folder):
            folder = folder.rpartition("/")[0]
            try:
                self._storage.stat(marker := f"{folder}/{IGNORE_FILE}")
            except (ConnectionError, TimeoutError) as error:
                raise Unavailable(f"{self._source} cannot be read: {_cause(error)}") from None
            except OSError:
                continue  # A server need not show what lies above the source.
            return f"{marker} leaves it out"
        return None

    def _marked_above(self, real: str) -> str | None:
        """A link must not lead into a folder that is left out, inside the root or elsewhere."""
        folder = real
        while folder != drive_of(folder):
            folder = folder.rpartition("/")[0]
            if not folder or self._root.real.startswith(f"{folder}/"):
                break
            if (place := f"{folder}/") not in self._marked:
                try:
                    self._marked[place] = bool(self._storage.stat(place + IGNORE_FILE))
                except FileNotFoundError:
                    self._marked[place] = False
            if self._marked[place]:
                return f"{place}{IGNORE_FILE} leaves it out"
        return None

    def _dangling(self, uri: str, real: str | None, error: OSError) -> Skipped | Incomplete:
        if error.errno == errno.ELOOP:
            return Skipped("a link that leads to itself", uri)
        if isinstance(error, FileNotFoundError) and real and real.startswith(self._root.real):
            return Skipped("a link to something that is gone", uri)
        advice = "if its target is gone for good, remove or exclude the link"
        reason = f"cannot be followed: {_cause(error)}; {advice}"
        return _kind_of_gap(error)(
            uri, reason, if_known=True, denied=isinstance(error, PermissionError)
        )


def _relisted(items: Iterable[Listed]) -> Iterator[Replaced]:
    return (Replaced(*astuple(i)) for i in items if isinstance(i, Resource))


def _ways_to(uris: Iterable[str], root: str) -> dict[str, set[str]]:
    """None of the URIs lies below another."""
    ways: dict[str, set[str]] = {}
    for uri in uris:
        way = uri
        while len(way) > len(root):
            way, _, name = way.rpartition("/")
            ways.setdefault(f"{way}/", set()).add(name)
    return ways


def _with_names(entries: Entries, only: set[str] | None) -> tuple[Names, Entries]:
    if isinstance(entries, LocalEntries):
        names, statuses = entries.open(only)
        return Names(names), statuses
    listed = list(entries)
    chosen = listed if only is None else [entry for entry in listed if entry[0] in only]
    return Names([name for name, _ in listed]), chosen


def _unseen(uri: str, error: OSError) -> Incomplete:
    if isinstance(error, FileNotFoundError):
        # Ordinary in a folder that is in use, but a disk that was just pulled looks the same.
        return Inaccessible(uri, "removed while the crawl ran", expected=True)
    denied = isinstance(error, PermissionError)
    return _kind_of_gap(error)(uri, f"cannot be listed: {_cause(error)}", denied=denied)


def _kind_of_gap(error: OSError) -> type[Incomplete]:
    return Incomplete if isinstance(error, ConnectionError | TimeoutError) else Inaccessible


def _cause(error: OSError) -> str:
    return error.strerror or str(error) or describe(error)
