"""Repeat a job at its update rate, and visit its changes in between, through any outage."""

import dataclasses
import itertools
import logging
import queue
import threading
import time
from collections import defaultdict
from collections.abc import Callable
from contextlib import AbstractContextManager, ExitStack, closing, nullcontext, suppress
from types import ModuleType

from esx.api.status_files import StatusFiles
from esx.api.timetable import Timetable
from esx.api.watcher import Watcher
from esx.engine.changes import ChangesPass
from esx.engine.context import Options
from esx.engine.report import Report
from esx.engine.run import Pass
from esx.engine.session import Session
from esx.errors import EsxError, UsageError
from esx.job import Job
from esx.paths import resolved
from esx.plan import Plan

log = logging.getLogger("esx")

Display = Callable[[Report], AbstractContextManager[object]]

# On Windows, a longer wait would hold Ctrl-C back.
_STEP_SECONDS = 0.5
# Between two looks at the changes, a full pass gets at least this long.
_TURN_SECONDS = 0.2


class Schedule:
    """One thread runs `repeat`. Others may read the attributes, and call `stop` and `reload`."""

    def __init__(
        self,
        assemble: Callable[[], tuple[Job, ModuleType, Plan]],
        options: Options,
        files: StatusFiles | None,
        on_report: Callable[[Report], None],
    ) -> None:
        self._assemble = assemble
        self._options = options
        self._files = files
        self._on_report = on_report
        self._parts = assemble()
        # Unlike an Event, it may be used in a signal handler.
        self._wake: queue.SimpleQueue[None] = queue.SimpleQueue()
        self._stopped = self._reload_wanted = False
        self._session = Session()
        self._timetable = Timetable()
        self._watcher: Watcher | None = None
        self._noticed: set[str] = set()
        self._visited_meanwhile: defaultdict[str, set[str]] = defaultdict(set)
        self._next_turn = 0.0
        self._links = self._link_targets()
        self.current = Pass(*self._parts, options)
        self.under_way: Report | None = None
        self.next_pass: float | None = None
        #: Set once the first pass has put the job on record, or has failed to.
        self.begun = threading.Event()

    @property
    def watching(self) -> bool:
        watcher = self._watcher
        return bool(watcher and watcher.active)

    def stop(self) -> None:
        self._stopped = True
        self.current.stop.set()
        self._session.abort()
        self._wake.put(None)

    def reload(self) -> None:
        self._reload_wanted = True
        self._wake.put(None)

    def repeat(self, passes: int | None, display: Display | None) -> None:
        passes = 1 if self._options.dry_run else passes
        self.current.options = self._options = dataclasses.replace(
            self._options, revisit=passes != 1
        )
        with ExitStack() as self._held, closing(self._session), ExitStack() as stack:
            self._held.enter_context(self._hold(self.current))
            stack.callback(self._stop_watching)
            for number in itertools.count(1):
                if number > 1:
                    self.current = self._next()
                    self._hold_again()
                self._watch()
                if self._stopped:
                    return
                report = self._full_pass(display, first=number == 1)
                last = report.interrupted or number == passes
                self.next_pass = None if last else time.time() + self._timetable.wait()
                if not last:
                    self.current.workspace.mark_idle(True)
                self._on_report(report)
                self.begun.set()
                if last or not self._await_full_pass():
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

    def _hold_again(self) -> None:
        """A lock whose file was deleted keeps nobody out."""
        if not self.current.workspace.folder.exists():
            self._held.close()
            self._held.enter_context(self._hold(self.current))

    def _link_targets(self) -> list[str]:
        return list(map(resolved, self._parts[0].links.values()))

    def _next(self) -> Pass:
        early = not (self._reload_wanted or self._timetable.is_regular_due())
        options = dataclasses.replace(self._options, early=early)
        if self._reload_wanted or self._links != self._link_targets():
            self._reload_wanted = False
            try:
                return self._read_again(dataclasses.replace(options, only_due=False))
            except EsxError as error:
                log.warning("The job goes on as it was. %s", self.current.job.redact(str(error)))
            finally:
                self._links = self._link_targets()
        return Pass(*self._parts, options)

    def _read_again(self, options: Options) -> Pass:
        parts = self._assemble()
        following = Pass(*parts, options)
        moves = following.workspace.folder != self.current.workspace.folder
        held = self._hold(following) if moves else ExitStack()
        self._stop_watching()
        self._session.close()
        if moves:
            self._held.close()
            self._held.enter_context(held)
        self._parts = parts
        return following

    def _watch(self) -> None:
        """Before a pass lists anything, so that no change falls between the two."""
        watch, watcher = self.current.plan.watch, self._watcher
        if not (watch and self._options.revisit):
            return
        if not watcher or (watcher.has_ended() and not self.current.options.early):
            self._watcher = Watcher(watch, self.current.job, lambda: self._wake.put(None))
            self._watcher.await_start(lambda: self._stopped)

    def _stop_watching(self) -> None:
        watcher, self._watcher = self._watcher, None
        if watcher:
            watcher.close()

    def _full_pass(self, display: Display | None, *, first: bool) -> Report:
        current, files, report = self.current, self._files, self.current.report
        if files and not current.options.restart and files.removed(current):
            current.options = dataclasses.replace(current.options, restart=True)
        for notice in self._watcher.begin_full_pass() if self._watcher else ():
            if notice not in self._noticed:
                self._noticed.add(notice)
                current.counts.notice(notice)
        current.on_begin = self.begun.set
        self._session.watching = self.watching and current.can_visit_changes
        # A change waits for the files that were counted ahead, which matters once they are indexed.
        if not (self._session.watching and current.workspace.has_ledger()):
            current.options = dataclasses.replace(current.options, count_ahead=True)
        current.meanwhile = self._visit_meanwhile if self._session.watching else None
        self.under_way = report
        current.workspace.mark_idle(False)
        try:
            with display(report) if display else nullcontext():
                current.run(session=self._session)
        except EsxError as error:
            if files:
                files.failed(current, error)
            # Wrong settings stay wrong, but what worked once may work again.
            if isinstance(error, UsageError) and first:
                raise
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
        self._timetable.full_pass_ended(current, watching=self.watching)
        # The full pass may have gone on with what it had listed before these changed.
        again, self._visited_meanwhile = self._visited_meanwhile, defaultdict(set)
        if self._watcher:
            self._watcher.add(again)
        return report

    def _await_full_pass(self) -> bool:
        """Visit changes until one is due. Return False if the service is to stop."""
        timetable, watcher = self._timetable, self._watcher
        while not (self._stopped or self._reload_wanted):
            if watcher and (watcher.wants_full_pass or self._links != self._link_targets()):
                timetable.ask_for_full_pass()
            if timetable.wait() <= 0:
                break
            if watcher and (changes := watcher.take()):
                self._visit(changes)
            else:
                with suppress(queue.Empty):
                    self._wake.get(timeout=min(timetable.wait(), _STEP_SECONDS))
        return not self._stopped

    def _visit(self, changes: dict[str, set[str]]) -> None:
        if not self._session.has_ledger:
            return self._timetable.ask_for_full_pass()
        visit = ChangesPass(self.current, self._session)
        self.current.workspace.mark_idle(False)
        try:
            visit.visit(changes)
        except EsxError as error:
            # This is not on record, so the job must not look settled before a later pass.
            visit.counts.problem(str(error))
        else:
            self.current.workspace.mark_idle(not visit.wants_full_pass)
        if visit.wants_full_pass or not self._session.has_ledger:
            self._timetable.ask_for_full_pass()
        elif not visit.report.ok or self.current.report.problems:
            self._timetable.check_soon()
        self._stopped |= visit.report.interrupted
        self._on_report(visit.report)

    def _visit_meanwhile(self) -> None:
        """Called again and again by a full pass, which waits while this runs."""
        watcher = self._watcher
        if not watcher or time.monotonic() < self._next_turn or not (changes := watcher.take()):
            return
        visit = ChangesPass(self.current, self._session)
        watcher.add(held := visit.blocked(changes))
        free = {source: uris - held[source] for source, uris in changes.items()}
        if any(free.values()):
            for source, uris in free.items():
                self._visited_meanwhile[source] |= uris
            self._on_report(visit.visit(free))
            watcher.wants_full_pass |= visit.wants_full_pass
        self._next_turn = time.monotonic() + _TURN_SECONDS
