"""Remember what must be tried again, since a source that lists only changes will not repeat it."""

from msgspec.structs import replace

from esx.engine.context import Context
from esx.engine.seen import SeenSet
from esx.runtime.messages import Task, pack_seed


class RetryList:
    def __init__(self, context: Context) -> None:
        self._context = context
        self._added: set[int] = set()

    def add(self, task: Task) -> None:
        """A task has failed, was put off, was read only in part, or waits for an id or a key."""
        context, resource = self._context, task.resource
        self._added.add(task.row)
        if task.restored and not resource.depth:
            # The ledger lacks the bytes and version that a listing gave, which may be the cause.
            source = context.source_of(task)
            source.needs_full_listing = True
            context.ledger.cursors.save(source.id, None)
            if task.known_version is None:
                context.ledger.resources.mark_stale(task.row)
            return
        if not context.takes_cursors:
            resource = replace(resource, data=None)
        context.ledger.retries.add(task.row, pack_seed(resource, linked=True) or "{}")

    def settle(self, seen: SeenSet) -> None:
        """At the end of a pass: drop what it has put right."""
        retries = self._context.ledger.retries
        retries.settle(row for row in retries.rows() if row in seen and row not in self._added)
