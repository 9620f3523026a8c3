"""Copy indices, on one cluster or between two."""

from esx.cluster import Cluster
from esx_reindex.address import IndexUrl
from esx_reindex.copier import Counts
from esx_reindex.delivery import Delivery
from esx_reindex.failures import Failures
from esx_reindex.journal import Journal, cluster_key, open_journal, state_key
from esx_reindex.naming import TargetNames, own_name
from esx_reindex.origin import Origin
from esx_reindex.parts import Part, first_documents, interleaved, part_size, plan_parts
from esx_reindex.pool import CopyPool, default_concurrency
from esx_reindex.progress import Progress
from esx_reindex.report import CopyReport
from esx_reindex.request import Copy
from esx_reindex.script.calling import Transformer
from esx_reindex.source import SourceIndex


class ClusterCopy:
    """Plans its parts or takes them from the journal, copies them, and checks the counts."""

    def __init__(
        self,
        copy: Copy,
        source_cluster: Cluster,
        source: IndexUrl,
        cluster: Cluster,
        target: IndexUrl,
        progress: Progress,
    ) -> None:
        self.report = CopyReport()
        self._copy, self._cluster, self._progress = copy, cluster, progress
        expression = source.index or ""
        self._origin = Origin(copy, source_cluster, expression)
        self._named, self._kind = target.index, target.type or source.type
        self._names = TargetNames(expression, target.index)
        self._key = state_key(
            [[cluster_key(c)] for c in (source_cluster, cluster)],
            [source.index, target.index, target.type, copy.limit, copy.pipeline],
            self._origin.script.identity(),
        )
        self.failures = Failures(copy.log, self._key, cluster.connection)

    def preview(self) -> None:
        delivery = self._delivery(None)
        self._origin.preview(
            self.report, self.failures, self._cluster, lambda i: delivery.destination(own_name(i))
        )
        self.report.created = delivery.missing(self.report.targets)

    def perform(self) -> None:
        with open_journal(self._key, "The same copy") as journal:
            self._progress.resumable = True
            self._perform(journal)

    def _perform(self, journal: Journal) -> None:
        origin, report = self._origin, self.report
        # The source's pattern may match what an earlier run created.
        earlier = journal.indices("target").values()
        origin.indices = [i for i in origin.indices if i.uuid not in earlier] or origin.indices
        sources = origin.sources()
        delivery = self._delivery(journal)
        uuids = {index.name: index.uuid for index in origin.indices}
        intact = journal.indices("source") == uuids and journal.targets_stand(self._cluster)
        delivery.resuming = intact and not self._copy.restart
        if not delivery.resuming:
            journal.begin(uuids, self._plan(sources))
        delivery.prepare(origin.templates())
        parts = journal.parts()
        self._progress.expect(list(parts), origin.sharding)
        report.add_resumed([counts for counts in parts.values() if counts])
        for part, counts in parts.items():
            if counts:
                self._progress.advance(part.label(origin.sharding), counts.read)
        self._copy_parts([part for part in parts if not parts[part]], sources, delivery, journal)
        if self._named and "*" not in self._named and not journal.indices("target"):
            delivery.targets.prepare(self._named)
        origin.count(report, sources)
        report.check_read()
        delivery.check(report)
        merged = len(report.targets) == 1 and self._copy.limit is None and not report.created
        if merged and report.ok and delivery.one_for_one:
            report.check_ids(sources, origin.sharding.cover)
        delivery.add_aliases(report)

    def _delivery(self, journal: Journal | None) -> Delivery:
        origin, copy = self._origin, self._copy
        originals = origin.originals(aliases=copy.aliases)
        return Delivery(
            copy, self._cluster, originals, self._names, self._kind, origin.script, journal
        )

    def _plan(self, sources: list[SourceIndex]) -> list[Part]:
        limit, sharding = self._copy.limit, self._origin.sharding
        total = sum(source.count(sharding.cover) for source in sources)
        size = part_size(min(total, limit or total), scripted=bool(self._origin.script.file))
        parts = interleaved(
            [
                part
                for source in sources
                for part in plan_parts(source, sharding, size, sliced=limit is None)
            ]
        )
        return parts if limit is None else first_documents(parts, limit)

    def _copy_parts(
        self, parts: list[Part], sources: list[SourceIndex], delivery: Delivery, journal: Journal
    ) -> None:
        origin = self._origin
        by_name = {source.index.name: source for source in sources}
        ranges = [part for part in parts if not part.is_tail]
        width = self._copy.options.concurrency or default_concurrency(origin.script)

        def copy_part(part: Part, transform: Transformer) -> Counts:
            source, counts = by_name[part.index], Counts()
            to = delivery.destination(own_name(source.index))
            for hits in copier.pages(source, part):
                batch = transform(hits, to)
                delivery.targets.prepare_for(batch)
                counts.add(copier.deliver(hits, batch))
            if not counts.failed and not part.is_tail:
                journal.finish(part, counts)
            return counts

        width = min(width, max(len(ranges), 1))
        with CopyPool(width, origin.script, origin.cluster, self._cluster) as pool:
            copier = delivery.copier(pool, origin.sharding, self.failures, self._progress)
            part_counts = pool.map(copy_part, ranges)
            origin.refresh()
            part_counts += pool.map(copy_part, [part for part in parts if part.is_tail])
        for counts in part_counts:
            self.report.add(counts)
