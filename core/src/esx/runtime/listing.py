"""Run `discover` on a thread, so that a slow source never holds up finished work."""

import logging
import threading
import time
from collections import deque
from collections.abc import Callable

from esx.errors import UsageError
from esx.job import Job, SourceMemos
from esx.model import Incomplete, Memo, Resource, Skipped, Volume
from esx.plugins import Hooks
from esx.runtime.events import Events, ListingReady
from esx.runtime.stored_json import checked

log = logging.getLogger("esx")

Listed = Resource | Skipped | Incomplete | Volume | Memo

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
                self._items.append((source, Incomplete("", reason)))
        self._ended = True
        self._begun.set()
        self._events.put(ListingReady())

    def _list_source(self, source: str) -> None:
        items, size = self._items, 0
        for item in self._hooks.discover(source=source, job=self._job):
            if type(item) is Resource:
                if type(item.uri) is not str or not isinstance(item.version, str | None):
                    item.uri = str(item.uri)
                    item.version = None if item.version is None else str(item.version)
                size += len(item.data) if item.data else 0
            elif isinstance(item, Memo):
                checked(item.values, "A Memo")
            elif not isinstance(item, Skipped | Incomplete | Volume | Resource):
                raise TypeError(f"discover gave {type(item).__name__}, which is no Resource")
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
