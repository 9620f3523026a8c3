"""Turn readings into writes, and keep the ledger one step ahead of the index.

A document's id is on record before it is sent, and its resource's version only after every
document is acknowledged. So a run killed at any instant leaves neither an orphan nor a gap.
"""

import json
import logging
import time

from msgspec import Struct

from esx.engine.context import Context, Source
from esx.engine.fingerprints import Fingerprints
from esx.engine.report import Change
from esx.ledger.database import STALE
from esx.model import Operation, Outcome
from esx.plan import Visit
from esx.runtime.bulk_buffer import BulkBuffer
from esx.runtime.messages import Entry, Status, Task, TaskResult, pack_seed, uri_bytes, uri_text

log = logging.getLogger("esx")


class PendingWrite(Struct):
    """A reading whose documents are on their way."""

    task: Task
    reading: TaskResult
    links: bytes | None
    documents: int = 0
    unanswered: int = 0
    written: bool = False
    error: str | None = None


def _rank(uri: bytes) -> tuple[int, bytes]:
    """Of resources with the same content, the lowest holds the document."""
    return len(uri), uri


class Claims:
    def __init__(self, context: Context, outbox: BulkBuffer, index: str) -> None:
        self._context = context
        self._ledger = context.ledger
        self._report = context.report
        self._outbox = outbox
        self._index = index
        self._indices = {""}
        self._recipes = Fingerprints(context.ledger, context.job)
        self._counted: set[int] = set()
        self._new_with_twin: set[int] = set()
        #: The ids of documents that this pass added, and then found a shorter URI for.
        self.outranked: set[str] = set()
        #: Resources whose documents are not all acknowledged.
        self.unsettled: dict[int, PendingWrite] = {}

    def accept(self, task: Task, reading: TaskResult, links: bytes | None) -> None:
        """Claim a resource's documents, release those that it no longer gives, and send."""
        execute, row = self._ledger.execute, task.row
        execute(f"UPDATE resources SET {STALE}, pending = 1 WHERE id = ?", (row,))
        # A resource that was only partly seen proves nothing about its other documents.
        if not reading.gaps:
            execute("UPDATE documents SET claimed = 0 WHERE resource = ? AND claimed = 1", (row,))
        execute("DELETE FROM rivals WHERE resource = ?", (row,))
        delivery = PendingWrite(task, reading, links)
        source = self._context.sources[task.resource.source]
        # Every claim is made before the first write, which may commit the ledger.
        claimed = [self._claim(delivery, entry, source) for entry in reading.entries]
        operations = [operation for operation in claimed if operation]
        reading.entries = []
        delivery.unanswered = len(operations)
        if not operations:
            return self._settle(delivery)
        self.unsettled[row] = delivery
        for operation in operations:
            self._outbox.add(
                operation, lambda sent, outcome: self._receive(delivery, sent, outcome)
            )

    def recount(self, documents: dict[int, int]) -> None:
        """Let resources, each with so many documents, be read twice and counted once."""
        self._counted.update(documents)
        self._report.skipped -= sum(not count for count in documents.values())

    def confirm(self, task: Task, version: str | None) -> None:
        """Record that a resource was found unchanged."""
        self._ledger.execute(
            "UPDATE resources SET checked = ?, version = coalesce(?, version) WHERE id = ?",
            (time.time(), version, task.row),
        )
        self.schedule(task)

    def fail(self, task: Task, reason: str, *, strike: bool = False) -> None:
        self._ledger.execute(
            "UPDATE resources SET error = ?, failures = failures + 1, strikes = (strikes + 1) * ?,"
            " seed = iif(linked, seed, ?) WHERE id = ?",
            (reason, strike, pack_seed(task.resource, linked=False), task.row),
        )
        self._context.fail(task.resource.uri, reason)
        self.schedule(task)

    def schedule(self, task: Task) -> None:
        if next_visit := self._context.plan.next_visit:
            memo, failures = self._ledger.execute(
                "SELECT memo, failures FROM resources WHERE id = ?", (task.row,)
            ).fetchone()
            due = next_visit(Visit(task.resource, json.loads(memo or "{}"), failures, time.time()))
            self._ledger.execute("UPDATE resources SET due = ? WHERE id = ?", (due, task.row))

    def _claim(self, delivery: PendingWrite, entry: Entry, source: Source) -> Operation | None:
        execute, row = self._ledger.execute, delivery.task.row
        if entry.twin is not None and not self._outranks_twins(delivery, entry):
            return None
        held = execute(
            "SELECT resource, claimed, digest FROM documents WHERE idx = ? AND id = ?",
            (entry.index, entry.id),
        ).fetchone()
        if held and held[0] != row and held[1]:
            # The holder may yet prove to be gone; the end of the pass decides.
            rival = (row, entry.index, entry.id, entry.digest)
            execute("INSERT INTO rivals VALUES (?, ?, ?, ?, NULL)", rival)
            delivery.reading.reason = f"same id as {self._uri(held[0])}"
            return None
        if entry.index not in self._indices:
            self._indices.add(entry.index)
            execute("INSERT OR IGNORE INTO indices VALUES (?, NULL)", (entry.index,))
        execute(
            "INSERT OR REPLACE INTO documents VALUES (?, ?, ?, 1, ?, ?)",
            (entry.index, entry.id, row, entry.digest, entry.twin),
        )
        delivery.documents += 1
        source.added += not held
        if not held and entry.twin is not None:
            self._new_with_twin.add(row)
        if held and held[0] == row and held[2] == entry.digest:
            self._report.unchanged += row not in self._counted
            return None
        if self._report.dry_run:
            uri = self._context.clean(delivery.task.resource.uri)
            self._report.changes.append(Change("change" if held else "add", uri))
        index = entry.index or self._index
        return Operation(index, entry.id, entry.source, bool(held), entry.verbatim)

    def _outranks_twins(self, delivery: PendingWrite, entry: Entry) -> bool:
        execute, row = self._ledger.execute, delivery.task.row
        twin = execute(
            "SELECT r.id, r.uri, d.id FROM documents d JOIN resources r ON r.id = d.resource"
            " WHERE d.twin = ? AND d.claimed AND d.resource != ?",
            (entry.twin, row),
        ).fetchone()
        if not twin:
            return True
        uri = delivery.task.resource.uri
        wins = _rank(uri_bytes(uri)) < _rank(twin[1])
        loser = twin[0] if wins else row
        execute("INSERT INTO rivals (resource, twin) VALUES (?, ?)", (loser, entry.twin))
        reason = f"same content as {self._context.clean(uri if wins else uri_text(twin[1]))}"
        if not wins:
            delivery.reading.reason = reason
            # A rebuilt ledger has no twins, and the sweep needs them to spare the last copy.
            execute(
                "UPDATE documents SET twin = ? WHERE idx = ? AND id = ? AND digest = ?",
                (entry.twin, entry.index, entry.id, entry.digest),
            )
            return False
        if loser in self._new_with_twin:
            self.outranked.add(twin[2])
            self._report.skipped += loser not in self.unsettled
        released = execute(
            "UPDATE documents SET claimed = 0 WHERE resource = ? AND twin = ?", (loser, entry.twin)
        ).rowcount
        execute(
            "UPDATE resources SET documents = max(documents - ?1, 0), reason = ?2,"
            " outcome = iif(documents > ?1, outcome, 'skipped') WHERE id = ?3",
            (released, reason, loser),
        )
        if other := self.unsettled.get(loser):
            other.documents -= released
            other.reading.reason = reason
        return True

    def _receive(self, delivery: PendingWrite, operation: Operation, outcome: Outcome) -> None:
        if outcome.error is None:
            self._report.indexed += 1
            delivery.written = True
        else:
            index = "" if operation.index == self._index else operation.index
            self._ledger.execute(
                "UPDATE documents SET digest = NULL WHERE idx = ? AND id = ?", (index, operation.id)
            )
            delivery.error = delivery.error or self._context.clean(outcome.error)
        delivery.unanswered -= 1
        if not delivery.unanswered:
            del self.unsettled[delivery.task.row]
            self._settle(delivery)

    def _settle(self, delivery: PendingWrite) -> None:
        task, reading, now = delivery.task, delivery.reading, time.time()
        if delivery.error:
            self._ledger.execute(
                "UPDATE resources SET pending = 0, links = ? WHERE id = ?",
                (delivery.links, task.row),
            )
            return self.fail(task, delivery.error)
        empty = "gone" if reading.status is Status.GONE else "skipped"
        resource, linked = task.resource, task.resource.depth > 0
        self._ledger.execute(
            "UPDATE resources SET pending = 0, error = NULL, failures = 0, version = ?,"
            " outcome = ?, reason = ?, documents = ?, warning = ?, truncated = ?, kind = ?,"
            " strikes = iif(?, strikes, 0), links = ?, memo = coalesce(?, memo), checked = ?,"
            " written = iif(?, ?, written), linked = ?, seed = iif(?, seed, ?) WHERE id = ?",
            (
                None if reading.gaps else reading.version,
                "indexed" if delivery.documents else empty,
                reading.reason,
                delivery.documents,
                reading.warning,
                reading.truncated,
                self._recipes.use(reading.kind),
                task.last_resort is not None,
                delivery.links,
                None if reading.memo is None else json.dumps(reading.memo),
                None if reading.gaps else now,
                delivery.written,
                now,
                linked,
                linked,
                None if linked else pack_seed(resource, linked=False),
                task.row,
            ),
        )
        self._report.skipped += not delivery.documents and "uncounted" not in resource.meta
        self._report.truncated += reading.truncated and delivery.documents > 0
        if reading.warning:
            self._report.warn(self._context.clean(resource.uri), reading.warning)
        log.debug("read %s: %d documents", resource.uri, delivery.documents)
        self.schedule(task)

    def _uri(self, row: int) -> str:
        uri = self._ledger.one("SELECT uri FROM resources WHERE id = ?", row)
        return self._context.clean(uri_text(uri))
