"""A pass over the places where a watcher has seen changes, at a cost in proportion to them."""

import dataclasses
import time
from collections.abc import Collection, Mapping
from contextlib import ExitStack, closing
from typing import Any

from msgspec.structs import replace

from esx.engine import stored_readers
from esx.engine.context import Context, Source
from esx.engine.counts import Counts
from esx.engine.pipeline import Pipeline
from esx.engine.report import Report
from esx.engine.run import Pass
from esx.engine.session import Session
from esx.engine.sweep import Sweep
from esx.errors import EsxError
from esx.job import SourceMemos
from esx.runtime.bulk_buffer import BulkBuffer
from esx.runtime.changed_listing import ChangedListing
from esx.runtime.events import Events

Changed = Mapping[str, Collection[str]]

_PROBLEMS_KEPT = 100


class ChangesPass(Pass):
    """Works with the ledger and target that a full pass has opened.

    That pass may have ended, or may be paused within its listing. Then this one has a worker of
    its own, so that no slow file holds it up, and leaves alone what the other has in hand.
    """

    def __init__(self, full: Pass, session: Session) -> None:
        vars(self).update(vars(full))
        assert full.context
        self._full, self._kept, self._paused = full.context, session, full.pipeline
        self.job = full.job.unshared()
        self._config = replace(self._config, job=self.job)
        self.options = dataclasses.replace(
            full.options,
            workers=1 if self._paused else full.options.workers,
            restart=False,
            allow_mass_delete=False,
            only_due=False,
            revisit=False,
            early=True,
        )
        earlier = full.report
        self.report = Report(earlier.job, earlier.connector, earlier.target, only_changes=True)
        self.counts = Counts(self.report, self.job)
        self.meanwhile, self.complete = None, False
        self._sweeps = True
        #: Something was left for a full pass to do.
        self.wants_full_pass = False

    def blocked(self, changes: Changed) -> dict[str, set[str]]:
        """Those that must wait, since the paused pass is at work on them."""
        if not self._paused:
            return {}
        if self._paused.frontier.follows_links():
            # Until it ends, the ledger does not know all that links lead to.
            return {label: set(uris) for label, uris in changes.items()}
        busy, resources = self._paused.rows_in_progress(), self._full.ledger.resources
        held: dict[str, set[str]] = {}
        for label, uris in changes.items():
            source = self._full.sources[label].id
            rows = resources.rows(source, uris)
            held[label] = {
                uri
                for uri in uris
                if rows.get(uri) in busy
                or not busy.isdisjoint(resources.listed_under(source, f"{uri}/"))
            }
        return held

    def visit(self, changes: Changed) -> Report:
        """Raises an EsxError if the target or the ledger is lost, which ends a paused pass too."""
        self.report.started = time.time()
        with ExitStack() as stack:
            stack.callback(self.job.close)
            if not self._paused:
                stack.callback(self._keep_target_if_complete)
                stack.callback(self._vectors.close)
            ledger = stack.enter_context(self._kept.take_ledger())
            if not (self._paused or self._is_as_left()):
                self.wants_full_pass = True
                return self.report
            events, context = Events(), self._new_context()
            dispatcher = stack.enter_context(closing(self._new_dispatcher(events, first=False)))
            self._listing = ChangedListing(self.job, self._hooks, events, changes)
            stack.callback(self._listing.close)
            self._work(stack, context, events, self._listing, dispatcher)
            if self._paused and not (self.complete or self.report.interrupted):
                raise self._fault
            if self.complete and not self._paused:
                self._kept.keep_ledger(ledger)
        return self.report

    def _is_as_left(self) -> bool:
        """Only a full pass can make up for a ledger or an index that was deleted."""
        known = self._full.ledger.indices.identities().get("")
        return self.workspace.has_ledger() and self._target.identity(self._target.index) == known

    def _new_context(self) -> Context:
        ledger = self._full.ledger
        sources = {label: Source(each.id, label) for label, each in self._full.sources.items()}
        memos = ledger.sources.memos()
        by_label = {label: memos.get(each.id, {}) for label, each in sources.items()}
        self.job.shared(SourceMemos).provide(by_label, {})
        if self._paused:
            # What the paused pass has released is for its own brake to judge.
            self._sweeps = not ledger.documents.any_unclaimed()
        else:
            ledger.meta.set("unfinished", self.report.started)
        return dataclasses.replace(
            self._full,
            job=self.job,
            options=self.options,
            counts=self.counts,
            sources=sources,
            started=self.report.started,
            resumes=None,
            deletes_owed=False,
            only_changes=True,
        )

    def _sync(self, context: Context, pipeline: Pipeline) -> None:
        seen = pipeline.frontier.seen
        if self._paused:
            seen.skip_rows_of(self._paused.frontier.seen)
        try:
            pipeline.drain()
            self.wants_full_pass = self._listing.expired
            if self._sweeps and not self._listing.expired:
                Sweep(context, pipeline).run()
            stored_readers.update(context, self._target, self.stop)
        finally:
            if self._paused:
                self._paused.frontier.seen.merge(seen)

    def _end(self, context: Context, buffer: BulkBuffer, complete: bool) -> None:
        ledger, report = context.ledger, self.report
        ledger.commit()
        try:
            if not complete:
                self._finish_target(context, buffer, complete)
            elif report.indexed or report.deleted or report.readers_changed:
                self._target.publish()
        except EsxError as error:
            self.counts.problem(str(error))
        if context.deletes_owed and not report.problems:
            # It leaves no failed resource for `esx status` to show.
            self.counts.problem("Some documents could not be deleted yet.")
        report.seconds = round(time.time() - report.started, 3)
        if complete and not self._paused:
            ledger.meta.set("unfinished", None)
        gaps = dict(ledger.meta.get("gaps") or ()) | dict(context.gaps())
        ledger.meta.set("gaps", list(gaps.items()))
        ledger.meta.set("changes", _added_to(ledger.meta.get("changes") or {}, report))
        ledger.commit()


def _added_to(totals: dict[str, Any], report: Report) -> dict[str, Any]:
    """For `esx status`: what such passes have done since the last full one began."""
    problems = dict.fromkeys([*totals.get("problems", ()), *report.problems])
    return {
        "time": report.started,
        "indexed": totals.get("indexed", 0) + report.indexed,
        "deleted": totals.get("deleted", 0) + report.deleted,
        "problems": list(problems)[-_PROBLEMS_KEPT:],
    }
