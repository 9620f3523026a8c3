"""Turn the system's events into the paths that a pass must visit."""

import itertools
import os
import sys
import time
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from contextlib import closing, suppress
from pathlib import PurePosixPath
from stat import S_ISREG

from esx.errors import EsxError, Unavailable
from esx.folders.debouncing import Debouncer
from esx.folders.filters import Filters, Patterns, Selection
from esx.folders.local import mount_points
from esx.folders.notifications import Batch, Event, Places, holder_of, parent_of
from esx.folders.storage import as_folder
from esx.folders.walk import IGNORE_FILE
from esx.job import Job
from esx.model import Incomplete
from esx.paths import is_local, to_path
from esx.plan import Changes
from esx.workers import Worker

if sys.platform == "linux":
    from esx.folders.folder_listener import listen
else:
    from esx.folders.tree_listener import listen

_IDLE_SECONDS, _BUSY_SECONDS = 0.5, 0.1
_CHECK_SECONDS = 1
# Watching is given up after so many faults, each within a minute of the last.
_MOST_FAULTS, _FAULT_SECONDS = 3, 60


def watch(job: Job, selection: Selection) -> Iterator[Changes | Incomplete]:
    sources = list(filter(is_local, job.sources))
    starts, faults, last_fault = itertools.count(), 0, 0.0
    while True:
        watched = _Watched(sources, selection, job.own_paths)
        try:
            with closing(Worker(listen, watched.places)) as worker:
                worker.start()
                yield from watched.follow(worker, anew=next(starts) > 0)
        except EsxError as error:
            faults = faults + 1 if time.monotonic() - last_fault < _FAULT_SECONDS else 1
            last_fault = time.monotonic()
            if faults >= _MOST_FAULTS or isinstance(error, Unavailable):
                raise


class _Watched:
    """The sources as they are now. A watch stays with its folder, whatever takes its place."""

    def __init__(self, sources: Sequence[str], selection: Selection, own: Sequence[str]) -> None:
        self._sources = {as_folder(source): source for source in sources}
        self._above = {str(each) for source in sources for each in PurePosixPath(source).parents}
        self._state = self._surroundings()
        trees = [source for source in sources if os.path.isdir(to_path(source))]
        self._trees = {as_folder(tree): Filters(selection, tree) for tree in trees}
        self._files: defaultdict[str, set[str]] = defaultdict(set)
        for source in set(sources).difference(trees):
            self._files[parent_of(source)].add(source)
        self._own = dict.fromkeys(map(as_folder, own))
        self._sidecar = Patterns({**selection.sidecars, IGNORE_FILE: "a marker"}).label
        self._logs = list(_output_files())
        #: A file's other hard links change with it, but have no events. Only a listing finds them.
        self._links_changed = False
        flat = [folder for folder in self._files if os.path.isdir(to_path(folder))]
        self.places = Places(trees, flat, selection, own)

    def follow(self, worker: Worker, *, anew: bool) -> Iterator[Changes | Incomplete]:
        """Ends when the watches no longer fit the sources."""
        debouncer, checked, overflow = Debouncer(), time.monotonic(), None
        # Whatever happened between two starts is unknown.
        due, wait = list(self._sources.values()) if anew else [], 0.0
        while True:
            batch: Batch = worker.run([wait])[0]
            now = time.monotonic()
            if batch.outdated:
                return
            debouncer.add(filter(self._matters, batch.events), now)
            if batch.overflowed:
                overflow = now
            if now - checked >= _CHECK_SECONDS:
                checked = now
                if self._surroundings() != self._state:
                    return
            yield {source: [source] for source in due} or self._by_source(debouncer.take(now))
            due, wait = [], _BUSY_SECONDS if debouncer else _IDLE_SECONDS
            if self._links_changed and not debouncer.in_run_of_deletes(now):
                due, wait, self._links_changed = list(self._sources.values()), 0.0, False
            if (
                overflow
                and now - overflow > _CHECK_SECONDS
                and not debouncer.in_run_of_deletes(now)
            ):
                reason = "changes came so fast that some may have been missed, so all is compared"
                yield Incomplete("", reason, expected=True)
                # Folders that need a watch may be among them. The new start asks for that pass.
                return

    def _matters(self, event: Event) -> bool:
        uri, parent = event.uri, parent_of(event.uri)
        if holder_of(uri, self._own):
            return False
        if sys.platform == "win32" and event.kind == "modified" and os.path.isdir(to_path(uri)):
            return False  # This says only that something in it changed, which has its own event.
        if tree := holder_of(uri, self._trees):
            return len(parent) <= len(tree) or self._trees[tree].reaches(parent[len(tree) : -1])
        return parent in self._files

    def _by_source(self, uris: Iterable[str]) -> Changes:
        changes = defaultdict(list)
        for uri in uris:
            parent = parent_of(uri)
            # Such a file says something about the others in its folder, and below it.
            concerns_folder = self._sidecar(parent, uri[len(parent) :])
            files = self._files.get(parent, ())
            tree = None if self._is_log(uri) else holder_of(uri, self._trees)
            if (tree or uri in files) and _has_other_names(uri):
                self._links_changed = True
            for file in files:
                if uri == file or concerns_folder:
                    changes[file].append(file)
            if tree:
                place = parent if concerns_folder else as_folder(uri)
                source = self._sources[tree]
                changes[source].append(source if len(place) <= len(tree) else place[:-1])
        return changes

    def _is_log(self, uri: str) -> bool:
        """Or each pass would write a line about the line that the one before it wrote."""
        with suppress(OSError):
            return any(os.path.samestat(log, os.stat(to_path(uri))) for log in self._logs)
        return False

    def _surroundings(self) -> object:
        """What no event reports: disks, the folders above a source, and which folder it is."""
        mounts = {mount for mount in mount_points() if holder_of(mount, self._sources)}
        places = self._above.union(self._sources)
        return mounts, {place: _identity(as_folder(place)) for place in places}


def _has_other_names(uri: str) -> bool:
    try:
        status = os.lstat(to_path(uri))
    except OSError:
        return False
    return S_ISREG(status.st_mode) and status.st_nlink > 1


def _identity(folder: str) -> object:
    try:
        status = os.stat(path := to_path(folder))
    except OSError:
        return None
    acl = None
    if sys.platform == "linux":
        with suppress(OSError):
            acl = os.getxattr(path, "system.posix_acl_access")
    marked = os.path.lexists(to_path(folder + IGNORE_FILE))
    return status.st_dev, status.st_ino, status.st_mode, status.st_uid, status.st_gid, acl, marked


def _output_files() -> Iterator[os.stat_result]:
    for descriptor in (1, 2):
        with suppress(OSError):
            if S_ISREG((status := os.fstat(descriptor)).st_mode):
                yield status
