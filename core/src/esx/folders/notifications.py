"""Receive the system's events about files. This runs in a process of its own.

There it can be stopped at any moment, and placing watches, which holds the interpreter, delays
no search or crawl.
"""

import itertools
import os
import queue
import sys
import threading
import time
from collections.abc import Container, Iterable, Iterator, Sequence
from contextlib import suppress
from typing import NamedTuple

from msgspec import Struct

from esx.folders.filters import Filters, Selection
from esx.folders.storage import as_folder
from esx.paths import resolved, to_path, to_uri
from esx.workers import Clock, Handler

# Linux watches one folder at a time. watchfiles can descend there too, but it follows every link,
# and gives up at the first folder that it may not read.
_BY_FOLDER = sys.platform == "linux"
_STEP_MS, _BATCH_MS = 50, 100
# A folder's time may be coarse, so one this recent is read again once it is watched.
_RECENT_SECONDS = 3


class Places(Struct, frozen=True):
    """`trees` are watched with all that is wanted below them, and `flat` folders alone."""

    trees: Sequence[str]
    flat: Sequence[str]
    selection: Selection
    own_paths: Sequence[str]


class Event(NamedTuple):
    uri: str
    #: "added", "modified" or "deleted". The events of one batch are in no order.
    kind: str


class Batch(NamedTuple):
    events: list[Event]
    #: Folders that cannot be watched, since watchfiles fails on a name that is not Unicode.
    unwatched: list[str]


def listen(places: Places, clock: Clock) -> Handler:
    """For a Worker, whose items are the seconds to wait for a Batch."""
    listener = _Listener(places)
    return lambda waits: map(listener.receive, waits)


def holder_of(uri: str, trees: Container[str]) -> str | None:
    """The innermost of these folders, each with its final slash, that is or holds a URI."""
    folder = as_folder(uri)
    while folder and folder not in trees:
        folder = folder[: folder.rfind("/", 0, -1) + 1]
    return folder or None


class _Watch:
    """A fixed set of folders, whose events a thread puts into a queue."""

    def __init__(self, folders: set[str], received: "_Received", *, recursive: bool) -> None:
        self.folders = folders
        self._closed = False
        try:
            batches = _batches(folders, recursive=recursive, lenient=False)
            received.put(next(batches))
        except (FileNotFoundError, PermissionError):
            # A folder changed just now. Being lenient from the start would hide a want of watches.
            batches = _batches(folders, recursive=recursive, lenient=True)
            received.put(next(batches))
        threading.Thread(target=self._forward, args=(batches, received), daemon=True).start()

    def close(self) -> None:
        self._closed = True

    def _forward(self, batches: Iterator[list[Event]], received: "_Received") -> None:
        last = False
        try:
            for batch in batches:
                if batch:
                    received.put(batch)
                if last:
                    return
                # One more batch has all that happened before it was closed.
                last = self._closed
        except Exception as error:
            received.put(error)


_Received = queue.SimpleQueue[list[Event] | Exception]


class _Listener:
    def __init__(self, places: Places) -> None:
        self._received: _Received = queue.SimpleQueue()
        self._trees = {as_folder(tree): Filters(places.selection, tree) for tree in places.trees}
        self._own = {as_folder(path) for path in places.own_paths}
        self._follow_links = places.selection.follow_symlinks
        self._linked: dict[str, str] = {}
        self._unwatched: list[str] = []
        self._watches: list[_Watch] = []
        if places.flat:
            _Watch(set(places.flat), self._received, recursive=False)
        if _BY_FOLDER:
            self._add(self._trees)
        elif self._trees:
            _Watch(set(self._trees), self._received, recursive=True)

    def receive(self, seconds: float) -> Batch:
        events: list[Event] = []
        with suppress(queue.Empty):
            for turn in itertools.count():
                received = self._received.get(timeout=0 if turn else seconds)
                if isinstance(received, Exception):
                    raise received
                events += received
        if _BY_FOLDER:
            # Before the events go out: a folder is then watched by the time that it is listed.
            uris = {uri for uri, kind in events if kind != "deleted" and os.path.isdir(uri)}
            self._add(as_folder(uri) for uri in uris if self._is_wanted(uri))
        unwatched, self._unwatched = self._unwatched, []
        return Batch(events, unwatched)

    def _add(self, tops: Iterable[str]) -> None:
        """Watch these folders and those below them, with any that are made meanwhile."""
        known: set[str] = set()
        waiting = list(tops)
        while waiting:
            since, found = time.time() - _RECENT_SECONDS, set(self._descend(waiting, known))
            self._watch(found)
            recent = (folder for folder in found if _changed_since(folder, since))
            waiting = [each for f in recent for each in self._read(f)[0] if each not in known]

    def _descend(self, waiting: list[str], known: set[str]) -> Iterator[str]:
        while waiting:
            if (folder := waiting.pop()) not in known:
                known.add(folder)
                inner, can_watch = self._read(folder)
                waiting += inner
                if can_watch:
                    yield folder

    def _read(self, folder: str) -> tuple[list[str], bool]:
        """The wanted folders in a folder, and whether it can be watched itself."""
        try:
            with os.scandir(folder) as scan:
                entries = [(each.name, each.is_dir(follow_symlinks=False)) for each in scan]
                if self._follow_links:
                    entries = [(name, os.path.isdir(folder + name)) for name, _ in entries]
        except OSError:
            return [], False
        inner = [folder + name for name, is_folder in entries if is_folder and _is_unicode(name)]
        if not (can_watch := _is_unicode(folder + "".join(name for name, _ in entries))):
            self._unwatched.append(folder)
        return [f"{uri}/" for uri in inner if self._is_wanted(uri)], can_watch

    def _is_wanted(self, uri: str) -> bool:
        tree = holder_of(uri, self._trees)
        if tree is None or f"{uri}/" in self._own:
            return False
        if f"{uri}/" != tree and not self._trees[tree].reaches(uri[len(tree) :]):
            return False
        if not os.path.islink(uri):
            return True
        real = as_folder(resolved(uri))
        leads_back = any(real.startswith(each) or each.startswith(real) for each in self._trees)
        return self._follow_links and not leads_back and self._linked.setdefault(real, uri) == uri

    def _watch(self, folders: set[str]) -> None:
        """A watch cannot grow, and a user may have only 128. So small ones are merged."""
        replaced = []
        while folders and self._watches and len(self._watches[-1].folders) <= 4 * len(folders):
            replaced.append(self._watches.pop())
            folders = folders | set(filter(os.path.isdir, replaced[-1].folders))
        if folders:
            self._watches.append(_Watch(folders, self._received, recursive=False))
        for watch in replaced:
            watch.close()


def _batches(folders: set[str], *, recursive: bool, lenient: bool) -> Iterator[list[Event]]:
    """The watches are in place once the first batch has come, which may be empty."""
    import watchfiles

    for changes in watchfiles.watch(
        *map(to_path, folders),
        watch_filter=None,
        debounce=_BATCH_MS,
        step=_STEP_MS,
        rust_timeout=_BATCH_MS,
        yield_on_timeout=True,
        debug=False,
        force_polling=False,
        recursive=recursive,
        ignore_permission_denied=lenient,
    ):
        yield [Event(to_uri(path).removesuffix("/") or "/", kind.name) for kind, path in changes]


def _changed_since(folder: str, moment: float) -> bool:
    try:
        return os.stat(folder).st_ctime >= moment
    except OSError:
        return False


def _is_unicode(text: str) -> bool:
    try:
        os.fsencode(text).decode()
    except UnicodeError:
        return False
    return True
