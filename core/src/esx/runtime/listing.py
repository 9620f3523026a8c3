"""Run `discover` on a thread, so that a slow source never holds up finished work."""

import json
import logging
import threading
import time
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from typing import Any

from esx.errors import CursorExpired, UsageError
from esx.folders.findings import Inaccessible
from esx.job import Job, SourceMemos
from esx.model import Cursor, Gone, Incomplete, Memo, Resource, Skipped, Volume
from esx.plugins import Hooks
from esx.runtime.events import Events, ListingReady
from esx.runtime.stored_json import checked

log = logging.getLogger("esx")


class OnlyChanges:
    """Starts a listing that names only what has changed. What it does not name is kept."""


class CountRequest:
    """Asks the engine how many resources a source has, after all that was listed before this."""

    def __init__(self) -> None:
        self.count: int | None = None
        self.answered = threading.Event()

    def answer(self, count: int | None) -> None:
        self.count = count
        self.answered.set()


Listed = (
    Resource | Skipped | Incomplete | Volume | Memo | Gone | Cursor | OnlyChanges | CountRequest
)

# Unlike a server that is away, these say that a source itself has moved or been closed.
_REFUSALS = PermissionError | FileNotFoundError | NotADirectoryError
_BATCH_ITEMS = 2000
_BATCH_BYTES = 8 * 2**20
_BATCH_SECONDS = 0.03


class Listing:
    """Lists the job's sources one after another, and pauses whenever a batch is full.

    A source that raises is handed over as an Incomplete for its whole scope, so that nothing of it
    is deleted, and the other sources go on.
    """

    def __init__(self, job: Job, hooks: Hooks, events: Events) -> None:
        self._job = job
        self._hooks = hooks
        self._events = events
        self._items: deque[tuple[str, Listed]] = deque()
        self._errors: list[tuple[Exception, str]] = []
        self._begun = threading.Event()
        self._room = threading.Event()
        self._room.set()
        self._taken_at = 0.0
        self._ended = False
        self._closed = False
        job.shared(SourceMemos).on_request = self._begun.set
        threading.Thread(target=self._list, daemon=True).start()

    @property
    def exhausted(self) -> bool:
        return self._closed or (self._ended and not self._items)

    def startup_error(self, timeout: float) -> tuple[Exception, str] | None:
        """The first fault, if every source raised before it listed anything."""
        self._begun.wait(timeout)
        failed = self._ended and len(self._items) == len(self._errors) == len(self._job.sources)
        return self._errors[0] if failed else None

    def hand_over(self, receive: Callable[[list[tuple[str, Listed]]], None]) -> None:
        """Pass on a batch that is full or has waited long enough.

        A full batch keeps the thread paused meanwhile: taking turns is faster than fighting over
        the interpreter lock.
        """
        paused = not self._room.is_set()
        overdue = time.monotonic() - self._taken_at > _BATCH_SECONDS
        if not self._closed and (paused or (self._items and (self._ended or overdue))):
            receive([self._items.popleft() for _ in range(len(self._items))])
            self._taken_at = time.monotonic()
            if paused:
                self._room.set()

    def close(self) -> None:
        self._closed = True
        self._room.set()

    def _list(self) -> None:
        for source in self._job.sources:
            if self._closed:
                return
            try:
                self._list_source(source)
            except BaseException as error:
                log.debug("Listing %s failed", source, exc_info=True)
                reason = self._hooks.fault(error)
                fault = error if isinstance(error, Exception) else UsageError(reason)
                self._errors.append((fault, reason))
                gap = Inaccessible if isinstance(error.__context__, _REFUSALS) else Incomplete
                self._items.append((source, gap("", reason)))
        self._ended = True
        self._begun.set()
        self._events.put(ListingReady())

    def _discover(self, source: str) -> Iterable[Any]:
        job, hooks = self._job, self._hooks
        cursor = job.shared(SourceMemos).cursor(source) if hooks.takes_cursors else None
        if cursor is not None:
            return self._changes(source, cursor)
        items: Iterable[Any] = hooks.discover(source=source, job=job, cursor=None)
        return items

    def _changes(self, source: str, cursor: Any) -> Iterator[Any]:
        begun, total = False, None
        try:
            for item in self._hooks.discover(source=source, job=self._job, cursor=cursor):
                if not begun:
                    begun = True
                    yield OnlyChanges()
                total = item.total if isinstance(item, Cursor) else total
                yield item
            if not begun:
                yield OnlyChanges()
            if total is not None:
                yield from self._check_total(total)
        except CursorExpired as error:
            log.info("All of %s is listed: %s.", source, str(error) or "its cursor has expired")
            yield Cursor(None)
            if begun:
                # What was named so far may have gone since.
                yield Gone(prefix=True)
            yield from self._hooks.discover(source=source, job=self._job, cursor=None)
        except Exception:
            yield OnlyChanges()  # This spares the sweep a look at every resource.
            raise

    def _check_total(self, total: int) -> Iterator[CountRequest]:
        yield (request := CountRequest())
        self._events.put(ListingReady())
        while not (request.answered.wait(_BATCH_SECONDS) or self._closed):
            pass
        if request.count not in (None, total):
            raise CursorExpired(f"it has {total:,} items, and its changes leave {request.count:,}")

    def _checked(self, item: Any) -> Listed:
        match item:
            case Memo(values):
                checked(values, "A Memo")
            case Cursor(value):
                if not self._hooks.takes_cursors:
                    raise UsageError("discover gave a Cursor, but has no argument named cursor")
                # A copy, since the connector may go on to change it.
                return Cursor(
                    json.loads(json.dumps(checked({"value": value}, "A Cursor")))["value"]
                )
            case Gone(reason, uri, prefix):
                if uri == "" and not prefix:
                    raise UsageError("discover gave Gone without a URI. Write Gone(uri=...)")
                return Gone(reason, str(uri), prefix)
        if not isinstance(item, Listed):
            raise TypeError(f"discover gave {type(item).__name__}, which is no Resource")
        return item

    def _list_source(self, source: str) -> None:
        items, size = self._items, 0
        for item in self._discover(source):
            if type(item) is Resource:
                if type(item.uri) is not str or not isinstance(item.version, str | None):
                    item.uri = str(item.uri)
                    item.version = None if item.version is None else str(item.version)
                size += len(item.data) if item.data else 0
            else:
                item = self._checked(item)
            items.append((source, item))
            if len(items) >= _BATCH_ITEMS or size > _BATCH_BYTES:
                size = 0
                self._begun.set()
                self._room.clear()
                self._events.put(ListingReady())
                if not self._closed:
                    self._room.wait()
            elif not self._begun.is_set():
                self._begun.set()
            if self._closed:
                return
