"""The end of a pass: delete what is provably gone, and nothing else."""

import functools
import time

from esx.engine import brake
from esx.engine.context import Context
from esx.engine.pipeline import Pipeline
from esx.ledger.absent import Deletion
from esx.model import Operation, Outcome


class Sweep:
    """Starts from the resources that the pass did not meet, and keeps each that may still exist.

    1. What lies in a gap is kept, with all that it links to. So is what a listing of changes did
       not call gone, and of that, what failed in an earlier pass is tried again.
    2. Where being unlisted is no proof, the resource is fetched once more.
    3. The brake withholds what looks like an accident.
    4. Resources that waited for an id or a duplicate key take the places that fall vacant.
    5. Every document that no resource claims is deleted. An append-only job deletes only those
       that a plugin dropped or moved.
    """

    def __init__(self, context: Context, pipeline: Pipeline) -> None:
        self._context = context
        self._ledger = context.ledger
        self._absent = context.ledger.absent
        self._pipeline = pipeline
        self._seen = pipeline.frontier.seen

    def run(self) -> None:
        if self._pipeline.frontier.visit_relisted():
            self._pipeline.drain()
        for row in self._seen.drop_gone():
            self._context.counts.resource_read_again(row)
        if self._pipeline.results.guard.used:
            self._seen.forget_unreachable()
        self._withdraw_locked_out()
        self._find_absent()
        if self._pipeline.frontier.list_retries():
            self._pipeline.drain()
            self._withdraw_locked_out()
            self._find_absent()
        deleting = not self._context.plan.append_only
        withheld: list[int] = []
        if deleting:
            self._ask_again()
            self._withdraw_locked_out()
        self._pipeline.frontier.readers.withdraw_unverified(self._seen)
        if deleting:
            withheld = brake.apply(self._context, self._pipeline.frontier.marked)
        self._read_successors()
        self._pipeline.duplicates.fail_id_conflicts(self._seen)
        self._delete(withheld, only_dropped=not deleting)
        # In an append-only job, absent resources keep their links, whose rows must then stay too.
        if deleting or not self._ledger.resources.any_links():
            self._absent.forget()
            self._ledger.documents.trim_removals()
        self._pipeline.claims.retries.settle(self._seen)
        self._count_unlisted()

    def _count_unlisted(self) -> None:
        """What a listing of changes did not name is unchanged."""
        context = self._context
        if not context.only_changes and any(each.partial for each in context.sources.values()):
            documents = self._ledger.documents
            met = documents.count_of([*self._seen.met(), *self._absent.rows()])
            self._context.counts.documents_unchanged(documents.count() - met)

    def _withdraw_locked_out(self) -> None:
        pipeline = self._pipeline
        tasks, pipeline.results.locked_out = pipeline.results.locked_out, []
        if not tasks:
            return
        if brake.may_withdraw(self._context, len(tasks)):
            pipeline.frontier.try_again(tasks)
            return pipeline.drain()
        for task in tasks:
            pipeline.claims.fail(task, task.metadata_only or "failed", parse_failure=True)

    def _find_absent(self) -> None:
        self._absent.reset(self._seen.absent(self._context.sources.values()))
        if not self._absent.any():
            return
        sources = self._context.sources_by_id
        for source in sources.values():
            for scope in source.gaps:
                self._absent.keep_scope(source.id, scope)
        if any("" in source.gaps for source in sources.values()):
            # A mistyped source must not cost a named job the documents of its former one.
            self._absent.keep_other_sources(sources)
        kept = [row for row in self._absent.kept_with_links() if row not in self._seen]
        while kept:
            kept += filter(self._absent.keep, self._ledger.resources.links(kept.pop()))

    def _ask_again(self) -> None:
        """Fetch the absent where absence is no proof: paging or a failure may hide them.

        So may a page that answered with an error text in place of its links. Therefore a site's
        page that still answers goes only when a second pass in a row finds no link to it.
        """
        plan, meta = self._context.plan, self._ledger.meta
        earlier = set(meta.get("unlinked") or ())
        doubtful: list[int] = []
        unlinked: list[int] = []
        for source in self._context.sources.values():
            if not (plan.confirm_gone or plan.site or source.had_failures):
                continue
            for row, linked in self._absent.with_documents(source.id):
                if plan.confirm_gone or (source.had_failures and (plan.site or linked)):
                    doubtful.append(row)
                elif plan.site:
                    unlinked.append(row)
        spared = [row for row in unlinked if row not in earlier]
        if doubtful or spared:
            self._pipeline.frontier.revisit(self._seen.restore(doubtful), in_full=False)
            self._pipeline.frontier.revisit(
                self._seen.restore(spared), in_full=False, unlinked=True
            )
            self._pipeline.drain()
            self._find_absent()
        if plan.site:
            meta.set("unlinked", unlinked)
        if answering := sum(map(self._ledger.documents.any_claimed, spared)):
            self._context.counts.notice(
                f"No link leads any more to {answering:,} of the pages that still answer."
                " They are deleted if the next run finds none either."
            )

    def _read_successors(self) -> None:
        tried: set[int] = set()
        while successors := self._pipeline.duplicates.successors(self._seen, tried):
            tried.update(successors)
            self._absent.release()
            for row in successors:
                self._context.counts.resource_read_again(row)
            self._pipeline.frontier.revisit(successors, in_full=True)
            self._pipeline.drain()
            # A successor may have changed meanwhile, and link to what seemed absent.
            for row in self._absent.rows():
                if row in self._seen:
                    self._absent.keep(row)

    def _delete(self, withheld: list[int], *, only_dropped: bool) -> None:
        context = self._context
        if not only_dropped:
            self._absent.release()
        kept = [(source, "") for source in withheld]
        kept += [(each.id, scope) for each in context.sources.values() for scope in each.faulty]
        for page in self._absent.begin_deletes(kept, only_dropped=only_dropped):
            for deletion in page:
                index = deletion.index_name or context.index
                self._pipeline.buffer.add(
                    Operation(index, deletion.document_id, guarded=True),
                    functools.partial(self._acknowledge, deletion),
                )
            self._pipeline.wait_for_room()
        self._pipeline.drain()

    def _acknowledge(self, deletion: Deletion, _: Operation, outcome: Outcome) -> None:
        counts, documents = self._context.counts, self._ledger.documents
        if outcome.error is not None:
            self._context.deletes_owed = True
            reason = self._context.job.redact(f"not deleted: {outcome.error}")
            return counts.resource_failed(None, deletion.uri, reason)
        documents.remove(deletion.index_name, deletion.document_id)
        if deletion.document_id in self._pipeline.duplicates.superseded and not outcome.missing:
            counts.document_superseded(deletion.uri)
        else:
            documents.log_removal(self._context.job.secrets.redact(deletion.uri), time.time())
            counts.document_deleted(deletion.uri, existed=not outcome.missing)
