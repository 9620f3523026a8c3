"""Hold changed pages back for a moment, in case they are all turning into the same one.

That is what an expired login or a maintenance notice looks like, and it must overwrite nothing.
"""

from collections.abc import Iterator

from msgspec import Struct

from esx.ledger.database import Ledger
from esx.runtime.messages import Task, TaskResult

_MANY = 5
# How many later readings a changed page waits for, and how many bytes may wait.
_PATIENCE = 200
_HELD_BYTES = 32 * 2**20


class Held(Struct):
    task: Task
    reading: TaskResult
    links: bytes | None
    size: int
    #: The number of its reading; zero for a page that had no document to lose.
    since: int


class MassChangeGuard:
    def __init__(self, ledger: Ledger, *, enabled: bool) -> None:
        self._ledger = ledger
        self._known = ledger.one("SELECT count(*) FROM documents") if enabled else 0
        self._many = min(_MANY, max(2, self._known // 2 + 1))
        self._groups: dict[str, list[Held]] = {}
        self._suspect: set[str] = set()
        self._readings = self._bytes = 0
        #: Whether any page was held, and so had its former links followed too.
        self.used = False

    def __bool__(self) -> bool:
        return bool(self._groups)

    def hold(self, task: Task, reading: TaskResult, links: bytes | None) -> bool:
        """Keep a reading, if it would give a known page other content."""
        self._readings += 1
        likeness = reading.likeness
        if likeness is None or not self._known:
            return False
        # After a rebuild the ledger has digests, but no twins.
        new = reading.entries[0] if reading.entries else None
        changed = self._ledger.one(
            "SELECT 1 FROM documents WHERE resource = ?1 AND claimed = 1"
            " AND (?2 IS NULL OR digest IS NOT ?2 AND (twin IS NULL OR twin IS NOT ?3))",
            task.row,
            new and new.digest,
            new and new.twin,
        )
        if not changed and likeness not in self._groups and likeness not in self._suspect:
            return False
        size = sum(len(entry.source) for entry in reading.entries)
        group = self._groups.setdefault(likeness, [])
        group.append(Held(task, reading, links, size, self._readings if changed else 0))
        task.content = None
        self._bytes += size
        self.used = True
        if sum(1 for held in group if held.since) >= self._many:
            self._suspect.add(likeness)
        return True

    def release(self, *, everything: bool) -> Iterator[tuple[Held, bool]]:
        """The readings that have waited long enough, each with whether it is suspect."""
        ripe = [likeness for likeness in self._suspect if likeness in self._groups]
        freed = 0
        for likeness, group in self._groups.items():
            young = self._readings - group[0].since < _PATIENCE
            if not everything and young and self._bytes - freed < _HELD_BYTES:
                break
            ripe.append(likeness)
            freed += sum(held.size for held in group)
        for likeness in ripe:
            for held in self._groups.pop(likeness, ()):
                self._bytes -= held.size
                yield held, likeness in self._suspect
