"""Turn the results of tasks into writes, and keep the ledger one step ahead of the index."""

import functools
import logging
import time
from collections.abc import Sequence
from typing import Literal

from msgspec import Struct
from msgspec.structs import replace

from esx.engine.context import Context
from esx.engine.duplicates import Duplicates
from esx.engine.fingerprints import KindFingerprints
from esx.engine.retention import Retention
from esx.engine.retries import RetryList
from esx.engine.seen import SeenSet
from esx.engine.takeover import Takeovers
from esx.ledger.documents import Holder
from esx.ledger.resources import ReadRecord
from esx.model import Operation, Outcome
from esx.plan import Visit
from esx.runtime import shortening
from esx.runtime.bulk_buffer import BulkBuffer
from esx.runtime.messages import Entry, Status, Task, TaskResult, pack_seed

log = logging.getLogger("esx")


class PendingWrite(Struct):
    """A resource whose documents are on their way to the target."""

    task: Task
    result: TaskResult
    links: Sequence[int]
    documents: int = 0
    unanswered: int = 0
    written: bool = False
    #: Another resource holds the id or the duplicate key of one of its documents.
    waits: bool = False
    error: str | None = None
    #: The `duplicate_key` of each document that has one, by id.
    keys: dict[str, str] = {}


class Claims:
    """Records what becomes of each resource, in an order that survives a kill at any instant.

    1. The resource loses its version, and claims the id of each of its documents.
    2. The ledger is committed, and only then are the documents sent. So none is ever an orphan.
    3. When the target has acknowledged them all, the resource gets its new version. So a resource
       whose documents may not have arrived is read again.

    A document that the resource gave before and does not claim again is left for the sweep.
    """

    def __init__(
        self, context: Context, buffer: BulkBuffer, duplicates: Duplicates, seen: SeenSet
    ) -> None:
        self._context = context
        self._resources = context.ledger.resources
        self._documents = context.ledger.documents
        self._expired = context.ledger.expired
        self._counts = context.counts
        self._buffer = buffer
        self._duplicates = duplicates
        self._takeovers = Takeovers(context, seen)
        self._indices = {""}
        self._kinds = KindFingerprints(context.ledger, context.job)
        self._pending: dict[int, PendingWrite] = {}
        self.retries = RetryList(context)
        self.retention: Retention | None = None

    def accept(self, task: Task, result: TaskResult, links: Sequence[int]) -> None:
        """Claim a resource's documents, release those that it no longer gives, and send."""
        if self._context.plan.append_only:
            self._expired.note_arrivals(task.row)
        # A resource that was only partly seen proves nothing about its other documents.
        self._resources.begin_write(task.row, keep_claims=bool(result.gaps))
        pending = PendingWrite(task, result, links)
        # Every claim is made before the first write, which may commit the ledger.
        claimed = [self._claim(pending, entry) for entry in result.entries]
        operations = [operation for operation in claimed if operation]
        if self._context.plan.append_only:
            # An id that is now claimed in another index leaves its earlier document behind.
            given = [entry.id for entry in result.entries]
            dropped = map(self._takeovers.stored_id, result.dropped)
            self._documents.mark_dropped(task.row, [*dropped, *given])
            self._takeovers.save()
        result.entries = []
        pending.unanswered = len(operations)
        if not operations:
            return self._finish(pending)
        self._pending[task.row] = pending
        on_ack = functools.partial(self._acknowledge, pending)
        for operation in operations:
            self._buffer.add(operation, on_ack)

    def confirm(self, task: Task, version: str | None) -> None:
        """Record that a resource was found unchanged."""
        self._resources.confirm(task.row, version, time.time())
        self._schedule(task)

    def defer(self, task: Task, reason: str | None) -> None:
        """Record that a resource was not looked at."""
        self._resources.defer(task.row, reason)
        self.retries.add(task)
        self._counts.resource_skipped(task.row)
        self._schedule(task)

    def fail(self, task: Task, reason: str, *, parse_failure: bool = False) -> None:
        seed = pack_seed(task.resource, linked=False)
        self._resources.fail(task.row, reason, seed, parse_failure=parse_failure)
        self.retries.add(task)
        self._counts.resource_failed(task.row, task.resource.uri, reason)
        self._schedule(task)

    def pending_rows(self) -> list[int]:
        return list(self._pending)

    def fail_pending(self, reason: str) -> None:
        """The target is lost: account for what was sent and never acknowledged."""
        for pending in self._pending.values():
            self.fail(pending.task, reason)

    def _claim(self, pending: PendingWrite, entry: Entry) -> Operation | None:
        """Claim one document, and return its write unless none is needed or allowed."""
        task, key, own_id = pending.task, entry.duplicate_key, entry.id
        if may_take_over := entry.content_key and self._context.plan.append_only:
            entry.id = self._takeovers.stored_id(own_id)
        if self._context.plan.append_only and self._expired.has(entry.index, entry.id):
            pending.result.reason = "deleted from the index, and so not sent again"
            return None
        if key is not None and (loser := self._duplicates.contest_key(task, entry, key)):
            if loser.row == task.row:
                pending.result.reason, pending.waits = loser.reason, True
                return None
            if other := self._pending.get(loser.row):
                other.documents -= loser.released
                other.result.reason = loser.reason
        if may_take_over:
            entry.id = self._takeovers.choose_id(task, entry, own_id)
        retention = self.retention
        if retention and (reason := retention.admit(entry, is_taken_over=entry.id != own_id)):
            pending.result.reason = reason
            return None
        holder = self._documents.holder(entry.index, entry.id)
        if holder and holder.row != task.row and holder.claimed:
            pending.result.reason = self._duplicates.wait_for_id(task, entry, holder)
            pending.waits = True
            return None
        if entry.index not in self._indices:
            self._indices.add(entry.index)
            self._context.ledger.indices.add(entry.index)
        readers = self._context.ledger.readers.number(entry.readers), entry.readers_from
        self._documents.claim(entry.index, entry.id, task.row, entry.digest, key, readers)
        pending.documents += 1
        if key is not None:
            pending.keys[entry.id] = key
        if holder is None:
            self._context.source_of(task).added += 1
            if key is not None:
                self._duplicates.note_added(task.row)
        elif holder == Holder(task.row, holder.claimed, entry.digest, *readers):
            self._counts.document_unchanged(task.row)
            return None
        # An export starts empty, so a document is in it only once this pass has sent it.
        replaces = holder is not None and not (self._context.exports and holder.digest is None)
        self._counts.document_sent(task.resource.uri, replaces=replaces)
        index = entry.index or self._context.index
        return Operation(index, entry.id, entry.source, replaces, entry.verbatim)

    def _acknowledge(self, pending: PendingWrite, operation: Operation, outcome: Outcome) -> None:
        if outcome.too_large and self._send_shorter(pending, operation):
            return
        if outcome.error is None:
            self._counts.document_written()
            pending.written = True
        else:
            index = "" if operation.index == self._context.index else operation.index
            self._documents.mark_uncertain(index, operation.id)
            pending.error = pending.error or self._context.job.redact(outcome.error)
        pending.unanswered -= 1
        if not pending.unanswered:
            del self._pending[pending.task.row]
            self._finish(pending)

    def _send_shorter(self, pending: PendingWrite, operation: Operation) -> bool:
        """Try a document again with less text, if it has enough for that to help."""
        index = "" if operation.index == self._context.index else operation.index
        holder, row = self._documents.holder(index, operation.id), pending.task.row
        if not (operation.source and holder and holder.row == row and holder.claimed):
            return False
        if not (shorter := shortening.shortened(operation.source, self._context.plan.layout.text)):
            return False
        source, digest = shorter
        key, readers = pending.keys.get(operation.id), (holder.readers, holder.readers_from)
        self._documents.claim(index, operation.id, row, digest, key, readers)
        pending.result.truncated = True
        pending.result.warning = shortening.with_warning(pending.result.warning)
        on_ack = functools.partial(self._acknowledge, pending)
        self._buffer.add(replace(operation, source=source), on_ack)
        self._buffer.flush()
        return True

    def _finish(self, pending: PendingWrite) -> None:
        task, result, now = pending.task, pending.result, time.time()
        if pending.error:
            self._resources.abort_write(task.row, pending.links)
            return self.fail(task, pending.error)
        resource, linked = task.resource, task.resource.depth > 0
        self._kinds.record(result.kind)
        if result.gaps or task.metadata_only or (pending.waits and self._context.takes_cursors):
            self.retries.add(task)
        self._resources.finish_write(
            ReadRecord(
                row=task.row,
                # An unlinked page is read again, so that a new link takes the mark off it.
                version=None if result.gaps or task.unlinked else result.version,
                outcome=_outcome(pending),
                reason=result.reason,
                documents=pending.documents,
                warning=result.warning,
                truncated=result.truncated,
                kind=result.kind,
                metadata_only=task.metadata_only is not None,
                links=pending.links,
                memo=result.memo,
                checked=None if result.gaps or result.link_keys else now,
                written=now if pending.written else None,
                linked=linked,
                seed=None if linked else pack_seed(resource, linked=False),
            )
        )
        self._counts.resource_read(task, pending.documents, result.truncated)
        if result.warning:
            self._counts.resource_warned(resource.uri, result.warning)
        log.debug("read %s: %d documents", resource.uri, pending.documents)
        self._schedule(task)

    def _schedule(self, task: Task) -> None:
        if next_visit := self._context.plan.next_visit:
            memo = self._resources.memo(task.row) or {}
            failures = self._resources.last_visit(task.row).failures
            due = next_visit(Visit(task.resource, memo, failures, time.time()))
            self._resources.set_due(task.row, due)


def _outcome(pending: PendingWrite) -> Literal["indexed", "skipped", "gone"]:
    if pending.documents:
        return "indexed"
    return "gone" if pending.result.status is Status.GONE else "skipped"
