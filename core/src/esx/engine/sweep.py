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

    1. What lies in a gap is kept, with all that it links to.
    2. Where being unlisted is no proof, the resource is fetched once more.
    3. The brake withholds what looks like an accident.
    4. Resources that waited for an id or a duplicate key take the places that fall vacant.
    5. Every document that no resource claims is deleted.
    """

    def __init__(self, context: Context, pipeline: Pipeline) -> None:
        self._context = context
        self._ledger = context.ledger
        self._absent = context.ledger.absent
        self._pipeline = pipeline
        self._seen = pipeline.frontier.seen

    def run(self) -> None:
        if self._pipeline.results.guard.used:
            self._seen.forget_unreachable()
        self._find_absent()
        deleting = not self._context.plan.append_only
        withheld: list[int] = []
        if deleting:
            self._ask_again()
            withheld = brake.apply(self._context)
        self._read_successors()
        self._pipeline.duplicates.fail_id_conflicts(self._seen)
        if deleting:
            self._delete(withheld)
        # In an append-only job, absent resources keep their links, whose rows must then stay too.
        if deleting or not self._ledger.resources.any_links():
            self._absent.forget()
            self._ledger.documents.trim_removals()

    def _find_absent(self) -> None:
        self._absent.reset(self._seen.unseen())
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
        """Fetch the absent where absence is no proof: paging or a failure may hide them."""
        plan, doubtful = self._context.plan, []
        for source in self._context.sources.values():
            if plan.confirm_gone or source.had_failures:
                doubtful += [
                    resource.row
                    for resource in self._absent.with_documents(source.id)
                    if plan.confirm_gone or plan.site or resource.linked
                ]
        if doubtful:
            self._pipeline.frontier.revisit(doubtful, in_full=False)
            self._pipeline.drain()
            self._find_absent()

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

    def _delete(self, withheld: list[int]) -> None:
        context = self._context
        self._absent.release()
        kept = [(source, "") for source in withheld]
        kept += [(each.id, scope) for each in context.sources.values() for scope in each.faulty]
        for page in self._absent.begin_deletes(kept):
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
            reason = self._context.job.redact(f"not deleted: {outcome.error}")
            return counts.resource_failed(None, deletion.uri, reason)
        documents.remove(deletion.index_name, deletion.document_id)
        if deletion.document_id in self._pipeline.duplicates.superseded and not outcome.missing:
            counts.document_superseded(deletion.uri)
        else:
            documents.log_removal(deletion.uri, time.time())
            counts.document_deleted(deletion.uri, existed=not outcome.missing)
