"""Decide which resource has a document that several of them want.

Of documents with one duplicate key, the one with the shortest URI is indexed. Of documents with one
id, the first to claim it keeps it. The others are on record as conflicts, so that one of them can
take the place when its holder goes.
"""

from collections.abc import Collection
from typing import NamedTuple

from esx.engine.context import Context
from esx.engine.seen import SeenSet
from esx.ledger.documents import Holder
from esx.runtime.messages import Entry, Task


class Displaced(NamedTuple):
    """A resource that does not get its document, and why. It had `released` such documents."""

    row: int
    reason: str
    released: int = 0


class Duplicates:
    def __init__(self, context: Context) -> None:
        self._ledger = context.ledger
        self._counts = context.counts
        self._redact = context.job.redact
        self._append_only = context.plan.append_only
        self._added: set[int] = set()
        #: The ids of documents that this pass added, and then found a shorter URI for.
        self.superseded: set[str] = set()

    def note_added(self, row: int) -> None:
        """A resource has claimed a new document that has a duplicate key."""
        self._added.add(row)

    def contest_key(self, task: Task, entry: Entry, duplicate_key: str) -> Displaced | None:
        """If another resource holds this key, return whichever of the two loses it."""
        ledger, uri = self._ledger, task.resource.uri
        other = ledger.documents.duplicate(duplicate_key, task.row)
        if other is None:
            return None
        if _rank(uri) >= _rank(other.uri):
            ledger.conflicts.add_by_duplicate_key(task.row, duplicate_key)
            # A rebuilt ledger has no duplicate keys. The sweep needs them to keep the last copy.
            ledger.documents.set_duplicate_key(entry.index, entry.id, entry.digest, duplicate_key)
            return Displaced(task.row, f"same content as {self._redact(other.uri)}")
        ledger.conflicts.add_by_duplicate_key(other.row, duplicate_key)
        if other.row in self._added:
            self.superseded.add(other.document_id)
            self._counts.resource_skipped(other.row)
        reason = f"same content as {self._redact(uri)}"
        released = ledger.documents.supersede(other.row, duplicate_key, reason)
        if self._append_only:
            # Such a job deletes only what is marked so.
            ledger.documents.mark_dropped(other.row, [other.document_id])
        return Displaced(other.row, reason, released)

    def wait_for_id(self, task: Task, entry: Entry, holder: Holder) -> str:
        """Another resource claims this id, but may yet prove to be gone. Return the reason."""
        self._ledger.conflicts.add_by_id(task.row, entry.index, entry.id, entry.digest)
        [stored] = self._ledger.resources.stored([holder.row])
        return f"same id as {self._redact(stored.uri)}"

    def successors(self, seen: SeenSet, tried: Collection[int]) -> list[int]:
        """For each place that is vacant, or held by a longer URI, the resource that is next."""
        if not self._ledger.conflicts.any():
            return []
        places: dict[str, int] = {}
        for candidate in sorted(self._ledger.conflicts.candidates(), key=lambda c: _rank(c.uri)):
            vacant = candidate.holder is None or _rank(candidate.uri) < _rank(candidate.holder)
            if vacant and candidate.row in seen and candidate.row not in tried:
                places.setdefault(candidate.place, candidate.row)
        return sorted(set(places.values()))

    def fail_id_conflicts(self, seen: SeenSet) -> None:
        """At the end of a pass, a resource that still waits for its id has failed."""
        for row, uri, key, holder in self._ledger.conflicts.by_id():
            if row in seen:
                reason = self._redact(
                    f"has the same id, {key}, as {holder}, whose document was kept"
                )
                self._ledger.resources.set_error(row, reason)
                self._counts.resource_failed(row, uri, reason)


def _rank(uri: str) -> tuple[int, bytes]:
    encoded = uri.encode("utf-8", "surrogatepass")
    return len(encoded), encoded
