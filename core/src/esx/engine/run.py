"""One pass of a job: set its parts up, run them, and put the result on record."""

import functools
import logging
import queue
import threading
import time
from collections.abc import Callable
from contextlib import ExitStack, closing
from types import ModuleType
from typing import Any

from esx import defaults, formats
from esx.engine import brake, destination, fingerprints, rebuild
from esx.engine.context import Context, Options, Source
from esx.engine.pipeline import Pipeline
from esx.engine.report import Report
from esx.engine.sweep import Sweep
from esx.errors import EsxError, Unavailable, UsageError
from esx.job import Job, is_http
from esx.ledger import workspace
from esx.ledger.database import Ledger
from esx.plan import Plan
from esx.plugins import Hooks
from esx.runtime.bulk_buffer import BulkBuffer
from esx.runtime.listing import Listing
from esx.runtime.messages import Task, printable
from esx.runtime.pool import Executor, Fetchers, Pool
from esx.runtime.signals import Interrupted, stopping_on_signals
from esx.runtime.task_runner import TaskRunner, WorkerConfig, start_runner
from esx.state import home
from esx.workers import Worker, usable_cores

log = logging.getLogger("esx")

# Pages read by an unfinished pass are trusted for this long, so that a rerun resumes it.
_RESUME_WITHIN = 24 * 3600
# A first run waits this long for its source, so that a mistyped one leaves nothing behind.
_FIRST_CONTACT = 20


class Pass:
    """`report` is kept up to date while `run` works, for a display to read."""

    def __init__(self, job: Job, connector: ModuleType, plan: Plan, options: Options) -> None:
        formats.check(job)
        self.job = job
        self.plan = plan
        self._options = options
        self._hooks = Hooks(defaults, connector, job.plugins)
        self._target = destination.choose_target(job, plan, self._hooks)
        job.own_paths = tuple({*job.own_paths, str(home()), *self._target.files})
        self._fingerprint = fingerprints.fingerprint(job, plan, self._hooks)
        self._brief = WorkerConfig(
            job,
            connector.__name__,
            self._target.index,
            fingerprints.stamp_settings(job, self._fingerprint),
            plan.fetch_threads if plan.fetch_in_workers else 1,
            log.isEnabledFor(logging.DEBUG),
        )
        self.exports = self._target.from_scratch
        self.folder = workspace.job_folder(job, self._target.address)
        self._events: queue.SimpleQueue[Any] = queue.SimpleQueue()
        self._stop = threading.Event()
        self.report = Report(
            printable(job.name),
            job.connector,
            printable(self._target.address),
            dry_run=options.dry_run,
        )

    def run(self, *, locked: bool = False) -> Report:
        """Make the pass. An EsxError means that it could not begin; later faults are reported.

        A caller that holds the job's lock across passes says that it is `locked`.
        """
        self.report.started = time.time()
        try:
            with ExitStack() as stack:
                self._run(stack, locked)
        except EsxError as error:
            error.args = (printable(self.job.secrets.redact(str(error))),)
            raise
        return self.report

    def _run(self, stack: ExitStack, locked: bool) -> None:
        job, target, dry_run = self.job, self._target, self._options.dry_run
        stack.callback(job.close)
        first = not workspace.has_ledger(self.folder)
        lock = None if locked or dry_run else workspace.locked(self.folder, job.name)
        if lock and not first:
            stack.enter_context(lock)
        pool = stack.enter_context(closing(self._new_pool(stack, first)))
        if first or target.from_scratch:
            pool.warm_up()
        wake = functools.partial(self._events.put, None)
        listing = stack.enter_context(closing(Listing(job, self._hooks, wake)))
        if first and (fault := listing.hopeless(_FIRST_CONTACT)):
            error, reason = fault
            # Under a schedule, even a folder that is missing may be mounted later.
            mistake = isinstance(error, UsageError) and not self._options.revisit
            raise (UsageError if mistake else Unavailable)(reason) from error
        if lock and first:
            stack.enter_context(lock)
        stack.callback(target.close)
        target.open(read_only=dry_run)
        ledger = stack.enter_context(
            workspace.open_ledger(self.folder, dry_run=dry_run, from_scratch=target.from_scratch)
        )
        context = self._begin(ledger)
        pipeline = self._new_pipeline(stack, context, listing, pool)
        complete = False
        try:
            with stopping_on_signals(self._stop):
                pipeline.drain()
                Sweep(context, pipeline, target.index).run()
            complete = True
        except Interrupted:
            self.report.interrupted = True
        except EsxError as error:
            pipeline.abandon(context.clean(str(error)))
            self.report.remark(context.clean(f"The run stopped early: {error}"), problem=True)
        pool.close()
        self._end(context, pipeline, complete)

    def _new_pool(self, stack: ExitStack, first: bool) -> Pool:
        new_lane: Callable[[], Executor]
        if self._options.dask:
            from esx.runtime.dask import DaskExecutors

            lanes = DaskExecutors(self._options.dask, self._brief, self._hooks)
            stack.callback(lanes.close)
            new_lane, size, stride = lanes.new_lane, lanes.size, lanes.stride
        else:
            # A first run has no folder yet, and a dry run must leave it alone.
            unowned = first or self._options.dry_run
            scratch = None if unowned else workspace.scratch_folder(self.folder)
            limits = self.job.limits
            new_lane = functools.partial(Worker, start_runner, self._brief, limits, scratch)
            size, stride = usable_cores(), 1
        threads = self._brief.fetch_threads
        smallest_batch = 8 * threads if threads > 1 else 1
        size = self._options.workers or size
        return Pool(new_lane, size, self._events.put, smallest_batch, stride)

    def _new_pipeline(
        self, stack: ExitStack, context: Context, listing: Listing, pool: Pool
    ) -> Pipeline:
        hooks, target, deliver = self._hooks, self._target, self._events.put
        fetchers = Fetchers(
            TaskRunner(self._brief, hooks).fetch, self.plan.fetch_threads, pool, deliver
        )
        stack.callback(fetchers.close)
        custom_fetch = hooks.overridden("fetch")

        def fetched_here(task: Task) -> bool:
            remote = task.resource.data is None and is_http(task.resource.uri)
            return not self.plan.fetch_in_workers and not task.content and (custom_fetch or remote)

        def dispatch(tasks: list[Task]) -> None:
            direct = []
            for task in tasks:
                if fetched_here(task):
                    fetchers.submit(task)
                else:
                    direct.append(task)
            pool.submit(direct)

        write = functools.partial(destination.write, job=self.job, hooks=hooks, target=target)
        outbox = BulkBuffer(
            destination.pretend if self._options.dry_run else write,
            target.writers,
            self.job.elasticsearch,
            context.ledger.commit,
            deliver,
        )
        stack.callback(outbox.close)
        return Pipeline(
            context, self._events, listing, pool, dispatch, outbox, target.index, self._stop
        )

    def _begin(self, ledger: Ledger) -> Context:
        job, now = self.job, self.report.started
        sources = {
            label: Source(ledger.source_id(job.owner(label), printable(label)), label)
            for label in job.sources
        }
        unfinished = ledger.fact("unfinished")
        if unfinished:
            rebuild.recover_pending(ledger)
        fingerprints.invalidate(ledger, job, self._fingerprint)
        if not self._target.from_scratch:
            rebuild.check_indices(ledger, self._target, job, self._brief.settings)
        if self._options.restart:
            fingerprints.restart(ledger)
        resumes = unfinished if unfinished and now - unfinished < _RESUME_WITHIN else None
        ledger.note("unfinished", resumes or now)
        ledger.note(
            "job",
            {
                "name": job.name,
                "connector": job.connector,
                "sources": job.sources,
                "target": self._target.address,
                "to": job.to,
                "index": self._target.index,
            },
        )
        ledger.commit()
        return Context(job, self.plan, self._options, ledger, self.report, sources, resumes)

    def _end(self, context: Context, pipeline: Pipeline, complete: bool) -> None:
        ledger, report, target = context.ledger, self.report, self._target
        if not report.dry_run:
            ledger.commit()
            try:
                self._finish_target(context, pipeline, complete)
            except EsxError as error:
                if complete:
                    report.remark(context.clean(str(error)), problem=True)
        if self.plan.next_visit:
            report.next_due = ledger.one(
                "SELECT min(due) FROM resources WHERE due > ?", report.started
            )
        report.seconds = round(time.time() - report.started, 3)
        if complete or target.from_scratch:
            ledger.note("unfinished", None)
        gaps = [
            (scope or source.label, reason)
            for source in context.sources.values()
            for scope, reason in source.gaps.items()
        ]
        ledger.note("gaps", gaps)
        ledger.note("last_run", report.as_dict())
        ledger.commit()

    def _finish_target(self, context: Context, pipeline: Pipeline, complete: bool) -> None:
        target = self._target
        if not complete:
            target.abort()
            pipeline.outbox.close()
            target.finish(complete=False)
        elif target.from_scratch:
            target.finish(complete=brake.may_replace_export(context, target.files[0]))
        else:
            target.finish(complete=True)
            rebuild.note_indices(context.ledger, target, self.report)
