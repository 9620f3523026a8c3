"""Hold changed paths back until they are quiet."""

import os
from collections import Counter, deque
from collections.abc import Iterable, Iterator
from contextlib import suppress

from esx.folders.notifications import Event
from esx.paths import to_path

#: A path is due once it has had no event for this long.
QUIET_SECONDS = 0.7
#: Or for this long if its writer still has it open, since a download may stall.
STALLED_SECONDS = 5
# More deletes than this, with no pause between them, wait for their end or for the longest wait.
_FEW_DELETES = 20
_PAUSE_SECONDS = 1
_LONGEST_WAIT = 60


class Debouncer:
    """A file that is being written waits. So does a run of deletes, for the brake to see whole."""

    def __init__(self) -> None:
        #: When each path will have been quiet for long enough.
        self._quiet_at: dict[str, float] = {}
        self._added: set[str] = set()
        self._opened: set[str] = set()
        self._deleted: set[str] = set()
        self._run_length = 0
        self._run_began = self._run_ended = 0.0

    def __bool__(self) -> bool:
        return bool(self._quiet_at or self._deleted)

    def add(self, events: Iterable[Event], now: float) -> None:
        events = sorted(events, key=lambda event: event.kind)
        kinds = Counter(event.kind for event in events)
        # The two ends of a move must reach the brake together, and a steady turnover is no run.
        shrinks = kinds["deleted"] > kinds["added"]
        if kinds["added"] and self._run_length <= _FEW_DELETES:
            self._run_length = 0
        for uri, kind in events:
            if kind == "added":
                self._added.add(uri)
                self._deleted.discard(uri)
            elif kind == "deleted" and shrinks and uri not in self._added:
                # What came and went, such as an editor's draft, is no part of a run.
                self._note_delete(uri, now)
            self._quiet_at[uri] = now + (STALLED_SECONDS if kind == "writing" else QUIET_SECONDS)

    def in_run_of_deletes(self, now: float) -> bool:
        return self._run_length > _FEW_DELETES and now - self._run_ended < _PAUSE_SECONDS

    def take(self, now: float) -> list[str]:
        """The paths that are due. Each stands for all that is below it, too."""
        quiet = deque(uri for uri, moment in self._quiet_at.items() if now >= moment)
        for uri in quiet:
            del self._quiet_at[uri]
        busy = (
            {folder for uri in self._quiet_at for folder in _folders_above(uri)} if quiet else set()
        )
        due = []
        while quiet:
            uri = quiet.popleft()
            if uri in busy and os.path.isdir(to_path(uri)):
                # A folder waits for what is being written in it, and the rest goes ahead.
                self._quiet_at[uri] = now
                quiet += (each for each in self._open(uri) if each not in self._quiet_at)
            elif uri not in self._deleted:
                due.append(uri)
        if now - self._run_began > _LONGEST_WAIT:
            self._run_length = 0
        if not self.in_run_of_deletes(now):
            due += self._deleted - self._quiet_at.keys()
            self._deleted &= self._quiet_at.keys()
            self._run_began = now
        self._added.difference_update(due)
        self._opened.difference_update(due)
        return due

    def _note_delete(self, uri: str, now: float) -> None:
        if now - self._run_ended >= _PAUSE_SECONDS:
            self._run_length, self._run_began = 0, now
        self._run_length += 1
        self._run_ended = now
        self._deleted.add(uri)

    def _open(self, folder: str) -> list[str]:
        """What a folder holds, the first time that it has to wait."""
        if folder not in self._opened:
            self._opened.add(folder)
            with suppress(OSError):
                return [f"{folder}/{name}" for name in os.listdir(to_path(folder))]
        return []


def _folders_above(uri: str) -> Iterator[str]:
    while uri := uri.rpartition("/")[0]:
        yield uri
