"""One pass of a job: set its parts up, run them, and put the result on record."""

import dataclasses
import functools
import logging
import time
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, ExitStack, closing, suppress
from types import ModuleType

from msgspec.structs import replace

from esx import defaults, formats
from esx.engine import (
    cursors,
    export,
    fingerprints,
    leaks,
    rebuild,
    resumption,
    retention,
    stored_readers,
)
from esx.engine.context import Context, Options
from esx.engine.counts import Counts
from esx.engine.owners import stamps_of
from esx.engine.pipeline import Pipeline
from esx.engine.registration import Registration
from esx.engine.report import Report
from esx.engine.sweep import Sweep
from esx.engine.vectors import Vectors
from esx.errors import EsxError, Unavailable, UsageError
from esx.escapes import printable
from esx.formats.cache import forget_unused
from esx.job import Job, SourceMemos
from esx.ledger import Ledger
from esx.model import Resource
from esx.plan import Plan
from esx.plugins import Hooks
from esx.runtime import document_readers, writing
from esx.runtime.bulk_buffer import BulkBuffer
from esx.runtime.dispatcher import Dispatcher
from esx.runtime.events import Events
from esx.runtime.listing import Listing
from esx.runtime.signals import Interrupted, StopRequest, stopping_on_signals
from esx.runtime.task_runner import WorkerConfig
from esx.state import home
from esx.targets import Target, make_target

log = logging.getLogger("esx")

# A first run waits this long for its source, so that a mistyped one leaves nothing behind.
_FIRST_CONTACT = 20


class Pass:
    """`report` is kept up to date while `run` works, for a display to read."""

    def __init__(self, job: Job, connector: ModuleType, plan: Plan, options: Options) -> None:
        formats.check(job)
        self.options = options
        self._registration = Registration()
        job, plan = self._registration.recall_name(job, plan)
        self._hooks = Hooks(defaults, connector, job)
        self._target = target = self._new_target(job, plan)
        self.exports = target.from_scratch
        # An export holds what its source has now.
        self.plan = replace(plan, append_only=False) if self.exports else plan
        own_paths = {*job.own_paths, str(home()), *target.files}
        self.workspace = self._registration.find_workspace(
            job, plan, target, dry_run=options.dry_run
        )
        cache = None if options.dry_run else str(self.workspace.folder / "cache")
        self.job = job = dataclasses.replace(job, own_paths=tuple(own_paths), cache_folder=cache)
        self.report = Report(
            printable(job.name),
            job.connector,
            printable(self._target.address),
            dry_run=options.dry_run,
        )
        self.counts = Counts(self.report, job)
        #: Any thread may set it, to make the pass wind down.
        self.stop = StopRequest()
        #: Called once the job is on record, and its index can be searched.
        self.on_begin: Callable[[], None] = lambda: None

    def run(self, *, locked: bool = False) -> Report:
        """Make the pass. An EsxError means that it could not begin; later faults are reported.

        A caller that holds the job's lock across passes says that it is `locked`.
        """
        self.report.started = time.time()
        first = not self.workspace.has_ledger()
        lock = None if locked or self.options.dry_run else self.workspace.locked(self.job.name)
        with ExitStack() as locks:
            locks.callback(self.job.close)
            if lock and not first:
                locks.enter_context(lock)
                self.workspace.forget_service()
            try:
                with ExitStack() as stack:
                    self._run(stack, first, lock if first else None)
            except EsxError as error:
                error.args = (self.job.redact(str(error)),)
                if not (first or self.options.dry_run):
                    self._record_failure(str(error))
                raise
        return self.report

    def _run(
        self, stack: ExitStack, first: bool, lock: AbstractContextManager[None] | None
    ) -> None:
        """A first run takes its `lock` only once the source has answered."""
        self._settle_owners()
        job, target, dry_run = self.job, self._target, self.options.dry_run
        events, stop = Events(), self.stop
        if not first:
            job.shared(SourceMemos).expect()
        # Workers and the listing start now, to overlap with opening the target and the ledger.
        dispatcher = stack.enter_context(closing(self._new_dispatcher(events, first)))
        listing = stack.enter_context(closing(Listing(job, self._hooks, events)))
        if first:
            self._await_first_contact(listing)
            if lock:
                stack.enter_context(lock)
        stack.callback(target.close)
        self._vectors = Vectors(job, self._hooks, self.workspace, self.options)
        stack.callback(self._vectors.close)
        self._vectors.settle(target, first=first)
        target.open(read_only=dry_run)
        open_ledger = self.workspace.trial_copy if dry_run else self.workspace.writing
        context = self._begin(stack.enter_context(open_ledger()))
        self.on_begin()
        buffer = stack.enter_context(closing(self._new_buffer(context, dispatcher, events)))
        pipeline = Pipeline(context, events, listing, dispatcher, buffer, stop)
        complete = False
        try:
            with stopping_on_signals(stop):
                pipeline.claims.retention = retention.begin(context, target)
                pipeline.drain()
                Sweep(context, pipeline).run()
                stored_readers.update(context, target, stop)
                leaks.mask(context, target)
                self._vectors.mend_the_rest(context, pipeline)
            cursors.advance(context)
            complete = True
        except Interrupted:
            self.report.interrupted = True
        except EsxError as error:
            pipeline.claims.fail_pending(job.redact(str(error)))
            self.counts.problem(f"The run stopped early: {error}")
        dispatcher.pool.close()
        buffer.give_up_waiting()
        self.report.embedding = None
        self._end(context, buffer, complete)

    def _new_target(self, job: Job, plan: Plan) -> Target:
        return make_target(job, plan, plugin_indexes=self._hooks.overridden("index"))

    def _settle_owners(self) -> None:
        self.job = job = self._registration.settle_owners(self.job, self.plan, self._hooks)
        self._target = self._new_target(job, self.plan)
        self._fingerprint = fingerprints.of_job(job, self.plan, self._hooks)
        self._config = WorkerConfig(
            job,
            self._target.index,
            fingerprints.for_stamps(job, self._fingerprint),
            self.plan.fetch_threads if self.plan.fetch_in_workers else 1,
            log.isEnabledFor(logging.DEBUG),
            layout=self.plan.layout,
            mapped=frozenset(self.plan.index.mappings.get("properties", ())),
            site=self.plan.site,
            anonymous=document_readers.is_anonymous(job, self.plan, self._hooks),
        )

    def _record_failure(self, message: str) -> None:
        """A pass that could not begin must not leave the job looking well."""
        with suppress(EsxError), self.workspace.writing() as ledger:
            ledger.meta.set("last_run", replace(self.report, problems=[message]).as_dict())
            ledger.commit()

    def _new_dispatcher(self, events: Events, first: bool) -> Dispatcher:
        options = self.options
        # A first run has no folder yet, and a dry run must leave it alone.
        scratch = None if first or options.dry_run else self.workspace.scratch_folder()
        dispatcher = Dispatcher(
            self._config,
            self.plan,
            self._hooks,
            events,
            workers=options.workers,
            dask=options.dask,
            scratch=scratch,
        )
        if first or self.exports:
            dispatcher.pool.warm_up()
        return dispatcher

    def _await_first_contact(self, listing: Listing) -> None:
        if fault := listing.startup_error(_FIRST_CONTACT):
            error, reason = fault
            # Under a schedule, even a folder that is missing may be mounted later.
            mistake = isinstance(error, UsageError) and not self.options.revisit
            raise (UsageError if mistake else Unavailable)(reason) from error

    def _new_buffer(self, context: Context, dispatcher: Dispatcher, events: Events) -> BulkBuffer:
        job, target = self.job, self._target
        write = functools.partial(writing.write, job=job, hooks=self._hooks, target=target)
        return self._vectors.buffer_type(context, dispatcher)(
            writing.dry_run_write if self.options.dry_run else write,
            target.writers,
            job.elasticsearch,
            context.ledger.commit,
            events,
        )

    def _begin(self, ledger: Ledger) -> Context:
        job, target, now = self.job, self._target, self.report.started
        sources = self._registration.register_sources(ledger, job)
        resumes = resumption.begin(ledger, now, self.counts, resumable=not self.exports)
        context = Context(
            job,
            self.plan,
            self.options,
            ledger,
            self.counts,
            sources,
            target.index,
            now,
            resumes,
            self.exports,
            functools.partial(stamps_of, job.family, job, self.plan, self._hooks),
            self._hooks.takes_cursors,
        )
        fingerprints.invalidate(ledger, job, self._fingerprint)
        revisions = ledger.meta.get("revisions")
        rebuild.check_indices(context, target, self._config.settings)
        self._vectors.begin(context, index_changed=revisions != ledger.meta.get("revisions"))
        stored_readers.begin(context, target, plugin_indexes=self._hooks.overridden("index"))
        if self.options.restart:
            fingerprints.restart(ledger)
        if self.exports:
            export.begin(ledger)
        usable = cursors.usable(context)
        self._registration.begin(context)
        memos = ledger.sources.memos()
        by_label = {source.label: memos.get(source.id, {}) for source in sources.values()}
        job.shared(SourceMemos).provide(by_label, usable)
        return context

    def _end(self, context: Context, buffer: BulkBuffer, complete: bool) -> None:
        ledger, report = context.ledger, self.report
        if not report.dry_run:
            ledger.commit()
            try:
                self._finish_target(context, buffer, complete)
                if complete:
                    self._vectors.tidy(context, deleted=bool(report.deleted))
            except EsxError as error:
                if complete:
                    self.counts.problem(str(error))
            self._registration.end(context, added=bool(report.indexed))
            if complete and (report.indexed or report.deleted):
                forget_unused(self.job, functools.partial(_versions, context))
        if self.plan.next_visit:
            report.next_due = ledger.resources.first_due_after(report.started)
        report.seconds = round(time.time() - report.started, 3)
        resumption.end(ledger, time.time(), complete=complete)
        gaps = [
            (scope or source.label, reason)
            for source in context.sources.values()
            for scope, reason in source.gaps.items()
        ]
        ledger.meta.set("gaps", gaps)
        ledger.meta.set("last_run", report.as_dict())
        ledger.commit()

    def _finish_target(self, context: Context, buffer: BulkBuffer, complete: bool) -> None:
        target, report = self._target, self.report
        if not complete:
            target.abort()
            buffer.close()
            target.finish(complete=False)
        elif not self.exports:
            target.finish(complete=True)
            changed = bool(report.indexed or report.deleted or report.readers_changed)
            rebuild.note_indices(context, target, changed=changed or self._vectors.mended)
        elif export.finish(context, report, target):
            rebuild.note_indices(context, target, changed=True)


def _versions(context: Context, uris: list[str]) -> Iterator[tuple[str, str | None]]:
    for source in context.sources.values():
        known, _ = context.ledger.resources.match(source.id, map(Resource, uris))
        yield from ((resource.uri, version) for resource, _, version, *_ in known)
