"""Run a connector's `watch` on a thread, and gather what it reports."""

import logging
import threading
import time
from collections import defaultdict
from collections.abc import Callable, Iterable
from contextlib import ExitStack, closing

from esx.errors import describe
from esx.job import Job
from esx.model import Incomplete
from esx.plan import Changes

log = logging.getLogger("esx")

# The first pass waits this long for the watches. If they come later, another pass follows.
_START_SECONDS = 30
_CLOSE_SECONDS = 2


class Watcher:
    """`wake` is called, in the watching thread, whenever there is something to take."""

    def __init__(
        self,
        watch: Callable[[Job], Iterable[Changes | Incomplete]],
        job: Job,
        wake: Callable[[], None],
    ) -> None:
        self._job = job
        self._wake = wake
        self._lock = threading.Lock()
        self._changes: defaultdict[str, set[str]] = defaultdict(set)
        self._notices: list[str] = []
        self._begun = threading.Event()
        self._closed = self._late = False
        #: Whether changes are reported as they happen.
        self.active = False
        #: Whether something has changed that only a full pass can find.
        self.wants_full_pass = False
        self._thread = threading.Thread(target=self._run, args=(watch,), daemon=True)
        self._thread.start()

    def await_start(self, stopped: Callable[[], bool]) -> None:
        deadline = time.monotonic() + _START_SECONDS
        while not (self._begun.wait(0.2) or stopped()) and time.monotonic() < deadline:
            pass
        self._late = True

    def has_ended(self) -> bool:
        return not self._thread.is_alive()

    def take(self) -> dict[str, set[str]]:
        with self._lock:
            changes, self._changes = self._changes, defaultdict(set)
        return changes

    def add(self, changes: Changes) -> None:
        with self._lock:
            for source, uris in changes.items():
                if source not in self._job.sources:
                    raise ValueError(f"{source} is none of the job's sources")
                if isinstance(uris, str):
                    raise TypeError(f"the changes of {source} must be a list of URIs")
                for uri in uris:
                    if uri == source:
                        self.wants_full_pass = True
                    else:
                        self._changes[source].add(uri)

    def begin_full_pass(self) -> list[str]:
        """It will find all that has changed so far. Return the notices that are due."""
        with self._lock:
            self._changes.clear()
            self.wants_full_pass = False
            notices, self._notices = self._notices, []
        return notices

    def close(self) -> None:
        self._closed = True
        self._thread.join(_CLOSE_SECONDS)

    def _run(self, watch: Callable[[Job], Iterable[Changes | Incomplete]]) -> None:
        try:
            with ExitStack() as stack:
                items = iter(watch(stack.enter_context(closing(self._job.unshared()))))
                stack.callback(getattr(items, "close", lambda: None))
                for item in items:
                    if self._closed:
                        return
                    self._receive(item)
        except Exception as error:
            log.debug("Watching failed", exc_info=True)
            cause = describe(error).rstrip(".")
            notice = f"Changes are found only at the update rate, since watching failed: {cause}."
            self._notify(notice, full_pass=self.active)
        finally:
            self.active = False
            self._begun.set()

    def _receive(self, item: Changes | Incomplete) -> None:
        if isinstance(item, Incomplete):
            notice = f"{item.scope or 'Watching'}: {item.reason.rstrip('.')}."
            return self._notify(notice, full_pass=not item.expected)
        if not self.active:
            self.active = True
            self.wants_full_pass |= self._late
            self._begun.set()
        if item:
            self.add(item)
            self._wake()

    def _notify(self, notice: str, *, full_pass: bool) -> None:
        with self._lock:
            if notice not in self._notices:
                self._notices.append(notice)
            self.wants_full_pass |= full_pass
        self._wake()
