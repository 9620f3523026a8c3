"""Repeat a job at its update rate, through any outage of its source or target."""

import dataclasses
import itertools
import logging
import queue
import threading
import time
from collections.abc import Callable, Generator
from contextlib import AbstractContextManager, ExitStack, nullcontext, suppress
from types import ModuleType

from esx.api.status_files import StatusFiles
from esx.engine.context import Options
from esx.engine.report import Report
from esx.engine.run import Pass
from esx.errors import EsxError, UsageError
from esx.job import Job
from esx.paths import leads_to
from esx.plan import Plan

log = logging.getLogger("esx")

Display = Callable[[Report], AbstractContextManager[object]]

# After a pass that could not begin, the next comes no later than this.
_RETRY_SECONDS = 60


class Schedule:
    """One thread runs `repeat`. Others may read the attributes, and call `stop` and `reload`."""

    def __init__(
        self,
        assemble: Callable[[], tuple[Job, ModuleType, Plan]],
        options: Options,
        files: StatusFiles | None = None,
    ) -> None:
        self._assemble = assemble
        self._options = options
        self._files = files
        self._parts = assemble()
        # Unlike an Event, it may be used in a signal handler.
        self._wake: queue.SimpleQueue[None] = queue.SimpleQueue()
        self._stopped = self._reload_wanted = False
        self.current = Pass(*self._parts, options)
        self.under_way: Report | None = None
        self.next_pass: float | None = None
        self.watching = False
        #: Set once the first pass has put the job on record, or has failed to.
        self.begun = threading.Event()

    def stop(self) -> None:
        self._stopped = True
        self.current.stop.set()
        self._wake.put(None)

    def reload(self) -> None:
        self._reload_wanted = True
        self._wake.put(None)

    def repeat(
        self, passes: int | None, display: Display | None = None
    ) -> Generator[Report, None, None]:
        """Yield the report of each pass."""
        passes = 1 if self._options.dry_run else passes
        self.current.options = self._options = dataclasses.replace(
            self._options, revisit=passes != 1
        )
        with ExitStack() as self._held:
            self._held.enter_context(self._hold(self.current))
            for number in itertools.count(1):
                if number > 1:
                    self.current = self._next()
                if self._stopped:
                    return
                report, wait = self._run(display, first=number == 1)
                last = report.interrupted or number == passes
                self.next_pass = None if last else time.time() + wait
                yield report
                self.begun.set()
                if last:
                    return
                self._sleep(wait)
                if self._stopped:
                    return

    def _hold(self, current: Pass) -> ExitStack:
        """The job's lock, and its mark as a service."""
        with ExitStack() as stack:
            if not self._options.dry_run:
                stack.enter_context(current.workspace.locked(current.job.name))
                current.workspace.forget_service()
                if self._options.revisit:
                    stack.enter_context(current.workspace.serving())
            return stack.pop_all()

    def _next(self) -> Pass:
        links = self._parts[0].links.items()
        if self._reload_wanted or not all(leads_to(link, to) for to, link in links):
            self._reload_wanted = False
            try:
                return self._read_again()
            except EsxError as error:
                log.warning("The job goes on as it was. %s", self.current.job.redact(str(error)))
        return Pass(*self._parts, self._options)

    def _read_again(self) -> Pass:
        parts, options = self._assemble(), dataclasses.replace(self._options, only_due=False)
        following = Pass(*parts, options)
        if following.workspace.folder != self.current.workspace.folder:
            held = self._hold(following)
            self._held.close()
            self._held.enter_context(held)
        self._parts = parts
        return following

    def _run(self, display: Display | None, *, first: bool) -> tuple[Report, float]:
        """Make a full pass. Return its report, and the seconds until the next."""
        current, files = self.current, self._files
        if files and not current.options.restart and files.removed(current):
            current.options = dataclasses.replace(current.options, restart=True)
        current.on_begin = self.begun.set
        report, wait = current.report, float(current.plan.update_rate)
        self.under_way = report
        try:
            with display(report) if display else nullcontext():
                current.run(locked=True)
        except EsxError as error:
            if files:
                files.failed(current, error)
            # Wrong settings stay wrong, but what worked once may work again.
            if isinstance(error, UsageError) and first:
                raise
            wait = min(wait, _RETRY_SECONDS)
            current.counts.problem(str(error))
        else:
            if files:
                files.write(current)
            # Consent to a mass delete is for the state that the user saw, not for all time.
            self._options = dataclasses.replace(
                self._options, restart=False, allow_mass_delete=False, only_due=True
            )
        finally:
            self.under_way = None
        if report.next_due is not None:
            wait = max(0, min(wait, report.next_due - time.time()))
        return report, wait

    def _sleep(self, seconds: float) -> None:
        deadline = time.monotonic() + seconds
        while not (self._stopped or self._reload_wanted) and time.monotonic() < deadline:
            with suppress(queue.Empty):
                self._wake.get(timeout=max(0, min(deadline - time.monotonic(), 1)))
