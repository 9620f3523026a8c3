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
from esx.engine.session import Session
from esx.engine.sweep import Sweep
from esx.engine.vectors import Vectors
from esx.errors import EsxError, Unavailable, UsageError
from esx.escapes import printable
from esx.formats.cache import forget_unused
from esx.job import Job, SourceMemos
from esx.ledger import Ledger
from esx.model import Resource
from esx.paths import as_listed, as_on_disk, to_uri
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
        written = [as_on_disk(to_uri(p)) for p in (*job.own_paths, str(home()), *target.files)]
        own_paths = {each for uri in written for each in (uri, *as_listed(uri, job.sources))}
        self.workspace = self._registration.find_workspace(
            job, plan, target, dry_run=options.dry_run
        )
        cache = str(self.workspace.folder / "cache")
        self.job = job = dataclasses.replace(
            job, own_paths=tuple(own_paths), cache_folder=cache, dry_run=options.dry_run
        )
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
        #: Called again and again while it lists and reads. It may make a `ChangesPass`.
        self.meanwhile: Callable[[], None] | None = None
        #: Whether a part of its source can be visited alone.
        self.can_visit_changes = not (
            self.exports or self._hooks.takes_cursors or plan.site or plan.first_seen
        )
        #: Set once it has begun; the pipeline only while `meanwhile` may be called.
        self.context: Context | None = None
        self.pipeline: Pipeline | None = None
        #: Whether it got to its end, whatever failed on the way.
        self.complete = False
        self._session: Session | None = None

    def run(self, *, session: Session | None = None) -> Report:
        """Make the pass. An EsxError means that it could not begin; later faults are reported.

        A caller that gives a `session` holds the job's lock across passes.
        """
        self.report.started, self._session = time.time(), session
        first = not self.workspace.has_ledger()
        if session:
            session.begin_full_pass(state_was_lost=first)
        lock = None if session or self.options.dry_run else self.workspace.locked(self.job.name)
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
        self._assign_owners()
        if session := self._session:
            self._target = session.target_for(self._config, self._target)
            stack.callback(self._keep_target_if_complete)
        job, target, dry_run = self.job, self._target, self.options.dry_run
        events = Events()
        if not first:
            job.shared(SourceMemos).expect()
        # Workers and the listing start now, to overlap with opening the target and the ledger.
        dispatcher = stack.enter_context(closing(self._new_dispatcher(events, first)))
        listing = stack.enter_context(closing(Listing(job, self._hooks, events)))
        if first:
            self._await_first_contact(listing)
            if lock:
                stack.enter_context(lock)
        if not session:
            stack.callback(target.close)
        self._vectors = Vectors(job, self._hooks, self.workspace, self.options)
        stack.callback(self._vectors.close)
        self._vectors.choose_model(target, first=first)
        target.open(read_only=dry_run)
        open_ledger = self.workspace.trial_copy if dry_run else self.workspace.writing
        ledger = stack.enter_context(ExitStack())
        self.context = self._begin(ledger.enter_context(open_ledger()))
        self.on_begin()
        self._work(stack, self.context, events, listing, dispatcher)
        if session and session.watching and self.complete:
            session.keep_ledger(ledger)

    def _work(
        self,
        stack: ExitStack,
        context: Context,
        events: Events,
        listing: Listing,
        dispatcher: Dispatcher,
    ) -> None:
        buffer = stack.enter_context(closing(self._new_buffer(context, dispatcher, events)))
        pipeline = Pipeline(context, events, listing, dispatcher, buffer, self.stop)
        try:
            with stopping_on_signals(self.stop):
                self._sync(context, pipeline)
            self.complete = True
        except Interrupted:
            self.report.interrupted = True
        except EsxError as error:
            pipeline.claims.fail_pending(self.job.redact(str(error)))
            self.counts.problem(f"The run stopped early: {error}")
            self._fault = error
        buffer.give_up_waiting()
        dispatcher.release_workers(reusable=self.complete)
        self.report.embedding = self.report.remaining = None
        self._end(context, buffer, self.complete)

    def _sync(self, context: Context, pipeline: Pipeline) -> None:
        pipeline.claims.retention = retention.begin(context, self._target)
        self.pipeline = pipeline
        try:
            pipeline.drain(self.meanwhile)
        finally:
            self.pipeline = None
        Sweep(context, pipeline).run()
        stored_readers.update(context, self._target, self.stop)
        leaks.mask(context, self._target)
        self._vectors.update_stored(context, pipeline)
        cursors.advance(context)

    def _keep_target_if_complete(self) -> None:
        if self._session and not self.complete:
            self._session.drop_target()

    def _new_target(self, job: Job, plan: Plan) -> Target:
        return make_target(job, plan, plugin_indexes=self._hooks.overridden("index"))

    def _assign_owners(self) -> None:
        self.job = job = self._registration.assign_owners(self.job, self.plan, self._hooks)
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
        options, session, scratch = self.options, self._session, None
        # A first run has no folder yet, and a dry run must leave it alone.
        if session and not options.dry_run:
            scratch = session.scratch_folder(self.workspace)
        elif not (first or options.dry_run):
            scratch = self.workspace.scratch_folder()
        dispatcher = Dispatcher(
            self._config,
            self.plan,
            self._hooks,
            events,
            workers=options.workers,
            dask=options.dask,
            scratch=scratch,
            kept=session.workers if session else None,
        )
        if first or self.exports or self.meanwhile:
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
        self._follows_changes = bool(ledger.meta.get("changes"))
        ledger.meta.set("changes", None)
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
            # Passes over changes leave the caches to be tidied here.
            visited = self._follows_changes or bool(ledger.meta.get("changes"))
            try:
                self._finish_target(context, buffer, complete)
                if complete:
                    self._vectors.tidy(context, deleted=visited or bool(report.deleted))
            except EsxError as error:
                if complete:
                    self.counts.problem(str(error))
            self._registration.end(context, added=bool(report.indexed))
            if complete and (visited or report.indexed or report.deleted):
                forget_unused(self.job, functools.partial(_versions, context))
        if self.plan.next_visit:
            report.next_due = ledger.resources.first_due_after(report.started)
        report.seconds = round(time.time() - report.started, 3)
        resumption.end(ledger, time.time(), complete=complete)
        ledger.meta.set("gaps", context.gaps())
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
            rebuild.note_indices(
                context,
                target,
                changed=changed or self._vectors.mended or bool(context.ledger.meta.get("changes")),
            )
        elif export.finish(context, report, target):
            rebuild.note_indices(context, target, changed=True)


def _versions(context: Context, uris: list[str]) -> Iterator[tuple[str, str | None]]:
    for source in context.sources.values():
        known, _ = context.ledger.resources.match(source.id, map(Resource, uris))
        yield from ((resource.uri, version) for resource, _, version, *_ in known)
