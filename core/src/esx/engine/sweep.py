"""The end of a pass: delete what is provably gone, and nothing else."""

import time

from esx.engine import brake
from esx.engine.context import Context
from esx.engine.pipeline import Pipeline
from esx.engine.report import Change
from esx.job import is_http
from esx.ledger.database import STALE, prefix_range, unpack_ids
from esx.model import Operation, Outcome
from esx.runtime.messages import uri_bytes, uri_text

# How many deletions `esx why` can recall.
_REMOVALS_KEPT = 100_000
_HAS_LINKS = "SELECT 1 FROM resources WHERE source = ? AND (linked OR links IS NOT NULL)"


class Sweep:
    """Works on the temporary table `absent`: resources that the source provably lacks."""

    def __init__(self, context: Context, pipeline: Pipeline, index: str) -> None:
        self._context = context
        self._ledger = context.ledger
        self._pipeline = pipeline
        self._frontier = pipeline.frontier
        self._index = index
        self._ledger.execute("CREATE TEMP TABLE absent (id INTEGER PRIMARY KEY)")

    def run(self) -> None:
        context = self._context
        if self._pipeline.lookalikes.used:
            self._frontier.sightings.forget_unreachable()
        self._find_absent()
        sweeping = not context.plan.append_only
        if sweeping:
            self._ask_again()
        spared = brake.apply(context) if sweeping else []
        self._find_successors()
        self._report_conflicts()
        if sweeping:
            self._delete(spared)
        self._forget(sweeping)

    def _find_absent(self) -> None:
        execute, seen = self._ledger.execute, self._frontier.seen
        execute("DELETE FROM absent")
        if seen.count(1) == self._ledger.one("SELECT count(*) FROM resources"):
            return
        unseen = ((row,) for row in range(len(seen)) if not seen[row])
        self._ledger.executemany("INSERT INTO absent SELECT id FROM resources WHERE id = ?", unseen)
        sources = self._context.sources.values()
        for source in sources:
            for scope in source.gaps:
                execute(
                    "DELETE FROM absent WHERE id IN"
                    " (SELECT id FROM resources WHERE source = ? AND uri BETWEEN ? AND ?)",
                    (source.id, *prefix_range(uri_bytes(scope))),
                )
        if any("" in source.gaps for source in sources):
            # A mistyped source must not cost a named job the documents of its former one.
            current = ",".join(str(source.id) for source in sources)
            execute(
                "DELETE FROM absent WHERE id IN"
                f" (SELECT id FROM resources WHERE source NOT IN ({current}))"
            )
        self._spare_what_the_spared_link_to()

    def _spare_what_the_spared_link_to(self) -> None:
        seen = self._frontier.seen
        query = "SELECT id FROM resources WHERE links IS NOT NULL AND id NOT IN absent"
        stack = [row for (row,) in self._ledger.execute(query) if not seen[row]]
        while stack:
            links = self._ledger.one("SELECT links FROM resources WHERE id = ?", stack.pop())
            for row in unpack_ids(links):
                if self._ledger.execute("DELETE FROM absent WHERE id = ?", (row,)).rowcount:
                    stack.append(row)

    def _ask_again(self) -> None:
        """Fetch the absent where absence is no proof: paging or a failure may hide them."""
        doubtful: list[int] = []
        everything = self._context.plan.confirm_gone
        for source in self._context.sources.values():
            if everything or source.had_failures:
                rows = self._ledger.execute(
                    "SELECT id, uri, linked FROM absent CROSS JOIN resources r USING (id)"
                    " WHERE source = ? AND EXISTS"
                    " (SELECT 1 FROM documents WHERE resource = r.id AND claimed = 1)",
                    (source.id,),
                )
                # Pages that a sitemap listed are not linked, yet a faulty site hides them too.
                site = self._ledger.one(_HAS_LINKS, source.id)
                doubtful += [
                    row
                    for row, uri, linked in rows
                    if everything or linked or (site and is_http(uri_text(uri)))
                ]
        if doubtful:
            self._frontier.revisit(doubtful, in_full=False)
            self._pipeline.drain()
            self._find_absent()

    def _find_successors(self) -> None:
        """Read again each rival whose place has fallen vacant, or is held by a longer URI."""
        ledger, seen = self._ledger, self._frontier.seen
        tried: set[int] = set()
        while ledger.one("SELECT 1 FROM rivals"):
            entitled = ledger.execute(
                "SELECT coalesce(v.twin, v.idx || '/' || v.id), r.id, r.documents"
                " FROM rivals v JOIN resources r ON r.id = v.resource WHERE r.error IS NULL"
                " AND NOT EXISTS (SELECT 1 FROM documents d JOIN resources h ON h.id = d.resource"
                "     WHERE d.twin = v.twin AND d.claimed AND d.resource NOT IN absent"
                "     AND (length(h.uri), h.uri) <= (length(r.uri), r.uri))"
                " AND NOT EXISTS (SELECT 1 FROM documents d WHERE d.idx = v.idx AND d.id = v.id"
                "     AND d.claimed AND d.resource NOT IN absent)"
                " ORDER BY length(r.uri), r.uri"
            )
            places: dict[str, tuple[int, int]] = {}
            for place, row, documents in entitled:
                if seen[row] and row not in tried:
                    places.setdefault(place, (row, documents))
            if not (heirs := dict(places.values())):
                return
            self._release_absent()
            tried.update(heirs)
            self._pipeline.claims.recount(heirs)
            self._frontier.revisit(sorted(heirs), in_full=True)
            self._pipeline.drain()
            # An heir may have changed meanwhile, and link to what seemed absent.
            met = [(row,) for (row,) in ledger.execute("SELECT id FROM absent") if seen[row]]
            ledger.executemany("DELETE FROM absent WHERE id = ?", met)

    def _report_conflicts(self) -> None:
        conflicts = self._ledger.execute(
            "SELECT r.id, r.uri, r.documents, v.id, holder.uri FROM rivals v"
            " JOIN documents d ON d.idx = v.idx AND d.id = v.id AND d.digest IS NOT v.digest"
            " JOIN resources r ON r.id = v.resource JOIN resources holder ON holder.id = d.resource"
            " WHERE r.error IS NULL AND d.twin IS NULL GROUP BY r.id"
        ).fetchall()
        for row, uri, documents, key, holder in conflicts:
            if self._frontier.seen[row]:
                reason = self._context.clean(
                    f"has the same id, {key}, as {uri_text(holder)}, whose document was kept"
                )
                self._ledger.execute("UPDATE resources SET error = ? WHERE id = ?", (reason, row))
                self._context.report.skipped -= not documents
                self._context.fail(uri_text(uri), reason)

    def _release_absent(self) -> None:
        execute = self._ledger.execute
        execute(f"UPDATE resources SET {STALE}, links = NULL WHERE id IN absent")
        execute("UPDATE documents SET claimed = 0 WHERE resource IN absent AND claimed = 1")
        execute("DELETE FROM rivals WHERE resource IN absent")

    def _delete(self, spared: list[int]) -> None:
        self._release_absent()
        execute = self._ledger.execute
        execute(
            "CREATE TEMP TABLE doomed AS SELECT d.idx, d.id, r.uri, r.source"
            " FROM documents d CROSS JOIN resources r ON r.id = d.resource"
            f" WHERE NOT d.claimed AND r.source NOT IN ({','.join(map(str, spared))})"
            # New documents first: where the resource's were refused, the old ones stay.
            " AND (r.error IS NULL OR r.id IN absent)"
            # So does content that lives on elsewhere, until that copy is safely in the index.
            " AND (NOT EXISTS (SELECT 1 FROM rivals v WHERE v.twin = d.twin)"
            "   OR EXISTS (SELECT 1 FROM documents t"
            "     WHERE t.twin = d.twin AND t.claimed AND t.digest IS NOT NULL))"
            # And a document whose heir could not be read.
            " AND (d.idx, d.id) NOT IN (SELECT idx, id FROM rivals WHERE id IS NOT NULL)"
        )
        for source in self._context.sources.values():
            self._ledger.executemany(
                "DELETE FROM doomed WHERE source = ? AND uri BETWEEN ? AND ?",
                [(source.id, *prefix_range(uri_bytes(scope))) for scope in source.faulty],
            )
        execute(
            "UPDATE documents SET digest = NULL WHERE (idx, id) IN (SELECT idx, id FROM doomed)"
        )
        last, page = 0, "SELECT rowid, idx, id, uri FROM doomed WHERE rowid > ? LIMIT 1000"
        while doomed := execute(page, (last,)).fetchall():
            for _, index, key, uri in doomed:
                self._queue_delete(index, key, uri)
            last = doomed[-1][0]
            self._pipeline.wait_for_room()
        self._pipeline.drain()

    def _queue_delete(self, index: str, key: str, uri: bytes) -> None:
        context, execute = self._context, self._ledger.execute

        def receive(_: Operation, outcome: Outcome) -> None:
            if outcome.error is not None:
                return context.fail(uri_text(uri), context.clean(f"not deleted: {outcome.error}"))
            execute("DELETE FROM documents WHERE idx = ? AND id = ?", (index, key))
            report = context.report
            shown = context.clean(uri_text(uri)) if report.dry_run else ""
            if key in self._pipeline.claims.outranked and not outcome.missing:
                # Whether a copy is written before its original is met depends only on timing.
                report.indexed -= 1
                if Change("add", shown) in report.changes:
                    report.changes.remove(Change("add", shown))
                return
            execute("INSERT OR REPLACE INTO removed VALUES (?, ?)", (uri, time.time()))
            report.deleted += not outcome.missing
            if report.dry_run:
                report.changes.append(Change("delete", shown))

        self._pipeline.outbox.add(Operation(index or self._index, key, guarded=True), receive)

    def _forget(self, sweeping: bool) -> None:
        execute = self._ledger.execute
        if not sweeping and self._ledger.one("SELECT 1 FROM resources WHERE links IS NOT NULL"):
            # An absent resource that keeps its documents keeps its links too.
            return
        execute(
            "DELETE FROM resources WHERE id IN absent"
            " AND NOT EXISTS (SELECT 1 FROM documents WHERE resource = resources.id)"
        )
        execute("DELETE FROM rivals WHERE resource IN absent")
        execute(
            "DELETE FROM removed WHERE rowid <= (SELECT max(rowid) FROM removed) - ?",
            (_REMOVALS_KEPT,),
        )
