"""Keep a login page or a maintenance notice from overwriting a site's documents."""

from collections.abc import Iterator, Sequence

from msgspec import Struct

from esx.ledger import Ledger
from esx.runtime.messages import Task, TaskResult

MASS_CHANGE = (
    "many pages turned identical at once, as with an expired login or a maintenance notice;"
    " if that is right, run again with --allow-mass-delete"
)

#: What cannot be read for a cause of its own is given up on the last of this many runs in a row.
ATTEMPTS = 3

_MANY = 5
# How many later results a changed page waits for, and how many bytes may wait.
_RESULTS_AWAITED = 200
_HELD_BYTES = 32 * 2**20


class HeldResult(Struct):
    task: Task
    result: TaskResult
    links: Sequence[int]
    size: int
    #: How many results had come when it was held; zero for a page with no document to lose.
    since: int


class MassChangeGuard:
    """Holds changed pages back for a while, grouped by their `likeness`.

    When a login expires, every page answers with the same form. If five known pages, or most of a
    smaller site, end up in one group, the group is suspect, and its pages fail. Any other group is
    let through once 200 later results have come, or the pass has nothing else to do.
    """

    def __init__(self, ledger: Ledger, *, enabled: bool) -> None:
        self._documents = ledger.documents
        self._known = self._documents.count(at_most=2 * _MANY) if enabled else 0
        self._many = min(_MANY, max(2, self._known // 2 + 1))
        self._groups: dict[str, list[HeldResult]] = {}
        self._suspect: set[str] = set()
        self._results = self._bytes = 0
        #: Whether any page was held, and so had its former links followed too.
        self.used = False

    def hold(self, task: Task, result: TaskResult, links: Sequence[int]) -> bool:
        """Keep a result, if it would give a known page other content."""
        self._results += 1
        likeness = result.likeness
        if likeness is None or not self._known:
            return False
        new = result.entries[0] if result.entries else None
        changed = self._documents.would_change(
            task.row, new.digest if new else None, new.duplicate_key if new else None
        )
        if not changed and likeness not in self._groups and likeness not in self._suspect:
            return False
        size = sum(len(entry.source) for entry in result.entries)
        group = self._groups.setdefault(likeness, [])
        group.append(HeldResult(task, result, links, size, self._results if changed else 0))
        task.content = None
        self._bytes += size
        self.used = True
        if sum(1 for held in group if held.since) >= self._many:
            self._suspect.add(likeness)
        return True

    def held(self) -> Iterator[Task]:
        return (held.task for group in self._groups.values() for held in group)

    def release(self, *, everything: bool) -> Iterator[tuple[HeldResult, bool]]:
        """The results that have waited long enough, each with whether it is suspect."""
        ready = [likeness for likeness in self._suspect if likeness in self._groups]
        freed = 0
        for likeness, group in self._groups.items():
            recent = self._results - group[0].since < _RESULTS_AWAITED
            if not everything and recent and self._bytes - freed < _HELD_BYTES:
                break
            ready.append(likeness)
            freed += sum(held.size for held in group)
        for likeness in ready:
            for held in self._groups.pop(likeness, ()):
                self._bytes -= held.size
                yield held, likeness in self._suspect
