"""Listen on Linux, where each folder needs a watch of its own."""

import os
from collections import defaultdict
from collections.abc import Iterable

from esx.folders import inotify
from esx.folders.filters import Filters
from esx.folders.notifications import Batch, Event, Places, holder_of, parent_of
from esx.folders.storage import as_folder
from esx.paths import resolved
from esx.workers import Clock, Handler

_GATHER_SECONDS = 0.05
_KINDS = {
    inotify.ADDED: "added",
    inotify.DELETED: "deleted",
    inotify.MODIFY | inotify.ATTRIB | inotify.CLOSE_WRITE: "modified",
}


def listen(places: Places, clock: Clock) -> Handler:
    listener = _Listener(places)
    return lambda waits: map(listener.receive, waits)


class _Listener:
    """Each folder is named with its final slash."""

    def __init__(self, places: Places) -> None:
        self._inotify = inotify.Inotify()
        self._trees = {as_folder(tree): Filters(places.selection, tree) for tree in places.trees}
        self._tops = {*self._trees, *places.flat}
        self._own = {as_folder(path) for path in places.own_paths}
        self._follow_links = places.selection.follow_symlinks
        self._linked: dict[str, str] = {}
        #: A link or a bind mount gives a folder, and so its watch, several names.
        self._names: defaultdict[int, set[str]] = defaultdict(set)
        #: By their parent, the watched folders and their watches.
        self._watches: defaultdict[str, dict[str, int]] = defaultdict(dict)
        for folder in places.flat:
            self._watch(folder)
        self._watch_all(self._trees)

    def receive(self, seconds: float) -> Batch:
        met: dict[tuple[int, bytes], int] = {}
        every = 0
        for watch, flags, name in self._inotify.events(seconds, _GATHER_SECONDS):
            # MODIFY is left set only if it came last.
            met[watch, name] = met.get((watch, name), 0) & ~inotify.MODIFY | flags
            every |= flags
        outdated = bool(every & inotify.UNMOUNT)
        changed: defaultdict[str, int] = defaultdict(int)
        for (watch, name), flags in met.items():
            for folder in self._names.get(watch, ()):
                changed[folder + os.fsdecode(name) if name else folder[:-1] or "/"] |= flags
                outdated |= bool(flags & inotify.LEFT) and folder in self._tops
        # Before the events go out: a folder is then watched by the time that it is listed.
        self._follow(changed)
        events = [Event(uri, kind) for uri, flags in changed.items() for kind in _kinds(flags)]
        return Batch(events, overflowed=bool(every & inotify.OVERFLOW), outdated=outdated)

    def _follow(self, changed: dict[str, int]) -> None:
        """A watch moves with its folder, and would go on reporting under the former name."""
        folders = []
        for uri, flags in changed.items():
            if flags & (inotify.ADDED | inotify.DELETED | inotify.LEFT):
                self._forget(as_folder(uri))
            if flags & (inotify.IS_FOLDER | inotify.LEFT) or self._follow_links:
                folders.append(uri)
        self._watch_all(map(as_folder, filter(self._is_wanted, folders)))

    def _watch_all(self, tops: Iterable[str]) -> None:
        """Each is watched before it is read, so that no folder is made in it unnoticed."""
        waiting, done = list(tops), set()
        while waiting:
            if (folder := waiting.pop()) not in done and self._watch(folder):
                waiting += self._folders_in(folder)
            done.add(folder)

    def _watch(self, folder: str) -> bool:
        if (watch := self._inotify.add(folder)) is None:
            return False
        if self._watches[parent_of(folder)].get(folder, watch) != watch:
            self._forget(folder)
        self._watches[parent_of(folder)][folder] = watch
        self._names[watch].add(folder)
        return True

    def _forget(self, top: str) -> None:
        watch = self._watches.get(parent_of(top), {}).pop(top, None)
        waiting = [] if watch is None else [(top, watch)]
        while waiting:
            folder, watch = waiting.pop()
            waiting += self._watches.pop(folder, {}).items()
            self._names[watch].discard(folder)
            if not self._names[watch]:
                del self._names[watch]
                self._inotify.remove(watch)

    def _folders_in(self, folder: str) -> list[str]:
        try:
            with os.scandir(folder) as scan:
                uris = [
                    each.path
                    for each in scan
                    if each.is_dir(follow_symlinks=False)
                    or (self._follow_links and each.is_symlink() and os.path.isdir(each.path))
                ]
        except OSError:
            return []
        return [f"{uri}/" for uri in uris if self._is_wanted(uri)]

    def _is_wanted(self, uri: str) -> bool:
        tree = holder_of(uri, self._trees)
        if tree is None or f"{uri}/" in self._own:
            return False
        if as_folder(uri) != tree and not self._trees[tree].reaches(uri[len(tree) :]):
            return False
        if not os.path.islink(uri):
            return True
        real = as_folder(resolved(uri))
        if any(real.startswith(each) or each.startswith(real) for each in self._trees):
            return False
        # Only one link to a folder is followed, so that a loop ends.
        if (first := self._linked.get(real)) is None or as_folder(resolved(first)) != real:
            self._linked[real] = first = uri
        return self._follow_links and first == uri


def _kinds(flags: int) -> list[str]:
    kinds = [kind for mask, kind in _KINDS.items() if flags & mask]
    is_open = flags & inotify.MODIFY and not flags & inotify.IS_FOLDER
    return [*kinds, "writing"] if is_open else kinds
