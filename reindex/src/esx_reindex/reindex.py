"""Copy indices, on one cluster or between two."""

import logging
import time
from collections import Counter
from contextlib import ExitStack, closing
from dataclasses import dataclass, field
from pathlib import Path

from esx import UsageError
from esx.cluster import BulkWriter, Cluster, Index, Result, find_indices, refresh_index, write_index
from esx_reindex.address import IndexUrl, is_pattern
from esx_reindex.copier import Copier, CopyOptions, Counts, Progress, preview
from esx_reindex.failures import Failures
from esx_reindex.journal import Journal, exclusive, state_key
from esx_reindex.parts import Part, first_documents, interleaved, part_size, plan_parts
from esx_reindex.pool import CopyPool, default_concurrency
from esx_reindex.report import CopyReport
from esx_reindex.sample import SentSample
from esx_reindex.script.actions import Destination, Item
from esx_reindex.script.calling import Transformer, read_script
from esx_reindex.sharding import read_sharding
from esx_reindex.source import SourceIndex
from esx_reindex.targets import Targets

_PREVIEWED = 5
_STOP_SECONDS = 2


@dataclass(frozen=True)
class Copy:
    """What to copy, and how."""

    source: IndexUrl
    target: IndexUrl
    script: str | None = None
    options: CopyOptions = field(default_factory=CopyOptions)
    limit: int | None = None
    log: str | None = None
    pipeline: str | None = None
    accept_loss: bool = False
    restart: bool = False
    dry_run: bool = False


def reindex(copy: Copy, progress: Progress) -> CopyReport:
    began = time.monotonic()
    with ExitStack() as stack:
        origin = stack.enter_context(Cluster(copy.source.connection))
        target = stack.enter_context(Cluster(copy.target.connection))
        run = _Run(copy, origin, target, progress)
        if copy.dry_run:
            run.preview()
        else:
            file = stack.enter_context(exclusive(run.key, "The same copy"))
            journal = stack.enter_context(closing(Journal(file)))
            run.perform(journal)
            journal.discard()
    report = run.report
    report.failures, report.log = run.failures.first, run.failures.log
    report.failed = run.failures.count
    report.seconds = round(time.monotonic() - began, 3)
    return report


class _Run:
    """One copy: plan its parts or take them from the journal, copy them, and check the counts.

    Making one checks the script and the source, and changes nothing.
    """

    def __init__(self, copy: Copy, origin: Cluster, target: Cluster, progress: Progress) -> None:
        if not copy.source.index:
            raise UsageError("Name the index to copy: -f HOST[:PORT]/INDEX.")
        self.report = CopyReport()
        self._copy, self._origin, self._target, self._progress = copy, origin, target, progress
        self._expression = copy.source.index
        self._script = script = read_script(copy.script)
        self.key = state_key(
            [[end.info().cluster_uuid or end.connection.address] for end in (origin, target)],
            [copy.source.index, copy.target.index, copy.target.type, copy.limit, copy.pipeline],
            [script.file and Path(script.file).read_bytes(), script.request, script.sharded],
        )
        self.failures = Failures(copy.log, self.key, target.connection)
        self._indices = find_indices(origin, self._expression)
        if not self._indices:
            raise UsageError(f"{origin.connection.address} has no index {self._expression}.")
        self._sharding = read_sharding(script.sharded, self._indices)
        self._resuming = False
        self._sample = SentSample()

    def preview(self) -> None:
        sources = self._sources()
        targets = self._targets(None)
        self._count(sources)
        left = min(_PREVIEWED, self.report.expected)
        names: set[str] = set()
        with closing(Transformer(self._script, self._target.connection)) as transform:
            for source in sources:
                if left and (hits := source.sample(left, self._sharding.cover)):
                    left -= len(hits)
                    batch = transform(hits, self._destination(source.index))
                    names |= batch.indices
                    self.failures.add([(hits[n], why, None) for n, why in batch.faults.items()])
                    self.report.sample += preview(hits, batch)
                    self.report.add(Counts(len(hits), batch.dropped, len(batch.items)))
        self.report.targets = sorted(names)
        self.report.created = [name for name in sorted(names) if not targets.existing(name)]

    def perform(self, journal: Journal) -> None:
        intact = self._leave_out_own_targets(journal)
        sources = self._sources()
        targets = self._targets(journal)
        uuids = {index.name: index.uuid for index in self._indices}
        if self._copy.restart or not intact or journal.indices("source") != uuids:
            journal.begin(uuids, self._plan(sources))
        else:
            self._resuming = True
        if not self._script.file:
            for index in self._indices:
                targets.prepare(self._destination(index).index)
        parts = journal.parts()
        self._progress.expect(list(parts), self._sharding)
        for part, counts in parts.items():
            if counts:
                self.report.add(counts)
                self.report.resumed += counts.read
                self._progress.advance(part.label(self._sharding), counts.read)
        if self.report.resumed:
            logging.getLogger("esx").info(
                "Resuming after %s documents; --restart would copy them again.",
                f"{self.report.resumed:,}",
            )
        self._copy_parts([part for part in parts if not parts[part]], sources, targets, journal)
        if self._script.file and self._copy.target.index and not journal.indices("target"):
            targets.prepare(self._copy.target.index)
        self.report.targets, self.report.created = (
            sorted(journal.indices("target")),
            targets.created,
        )
        self.report.shards = [
            {"name": name, "read": bar.done} for name, bar in self._progress.bars.items()
        ]
        self._verify(sources)

    def _leave_out_own_targets(self, journal: Journal) -> bool:
        """Drop from the sources what an earlier run wrote to.

        Returns whether all of those targets still exist, with the same uuids.
        """
        earlier = journal.indices("target")
        # The source's pattern may match what that run created.
        others = [index for index in self._indices if index.uuid not in earlier.values()]
        self._indices = others or self._indices
        for name, uuid in earlier.items():
            index = write_index(find_indices(self._target, name), name)
            if not index or index.uuid != uuid:
                return False
        return True

    def _sources(self) -> list[SourceIndex]:
        # An alias's filter and routing apply only if it is read under the name that was typed.
        narrowed = any(
            {"filter", "search_routing"} & {*alias}
            for index in self._indices
            for alias in index.aliases.values()
        )
        as_typed = narrowed or len(self._indices) == 1
        sources = [
            SourceIndex(
                self._origin,
                index,
                self._expression if as_typed else index.name,
                self._script.request,
                accept_loss=self._copy.accept_loss,
                keep_alive=self._copy.options.keep_alive,
            )
            for index in self._indices
        ]
        refresh_index(self._origin, self._expression, if_allowed=True)
        for source in sources:
            source.check_vectors()
        return sources

    def _targets(self, journal: Journal | None) -> Targets:
        def remember(name: str, index: Index) -> None:
            if journal:
                journal.add_index("target", name, index.uuid)

        targets = Targets(self._target, self._indices, remember)
        # A script that is given no target may well send everything elsewhere.
        if self._copy.target.index or not self._script.file:
            for name in {self._destination(index).index for index in self._indices}:
                targets.existing(name)
        return targets

    def _destination(self, index: Index, targets: Targets | None = None) -> Destination:
        own = index.data_stream or index.name
        name = self._copy.target.index or (
            own if is_pattern(self._expression) else self._expression
        )
        streams = targets and name in targets.ready and targets.ready[name].data_stream == name
        kind = self._copy.target.type or self._copy.source.type
        return Destination(name, kind, verb="create" if streams else "index")

    def _plan(self, sources: list[SourceIndex]) -> list[Part]:
        limit = self._copy.limit
        total = sum(source.count(self._sharding.cover) for source in sources)
        size = part_size(min(total, limit or total), scripted=bool(self._script.file))
        parts = interleaved(
            [
                part
                for source in sources
                for part in plan_parts(source, self._sharding, size, sliced=limit is None)
            ]
        )
        return parts if limit is None else first_documents(parts, limit)

    def _copy_parts(
        self, parts: list[Part], sources: list[SourceIndex], targets: Targets, journal: Journal
    ) -> None:
        by_name = {source.index.name: source for source in sources}
        options = self._copy.options
        ranges = [part for part in parts if not part.is_tail]
        width = min(options.concurrency or default_concurrency(self._script), max(len(ranges), 1))
        pool = CopyPool(width, self._script, self._origin, self._target)
        copier = Copier(
            # The documents have been through their pipeline, so no default one may run again.
            BulkWriter(self._target, params={"pipeline": self._copy.pipeline or "_none"}),
            pool,
            self._sharding,
            options,
            self.failures,
            self._progress,
            self._accept_own_create,
            scripted=bool(self._script.file),
            sample=self._sample,
        )

        def copy_part(part: Part, transform: Transformer) -> Counts:
            source, counts = by_name[part.index], Counts()
            to = self._destination(source.index, targets)
            for hits in copier.pages(source, part):
                batch = transform(hits, to)
                targets.prepare_for(batch)
                counts.add(copier.deliver(hits, batch))
            if not counts.failed and not part.is_tail:
                journal.finish(part, counts)
            return counts

        try:
            part_counts = pool.map(copy_part, ranges)
            refresh_index(self._origin, self._expression, if_allowed=True)
            part_counts += pool.map(copy_part, [part for part in parts if part.is_tail])
        except BaseException:
            pool.abandon(_STOP_SECONDS)
            raise
        pool.close()
        for counts in part_counts:
            self.report.add(counts)

    def _accept_own_create(self, item: Item, result: Result) -> Result:
        """A create that conflicts is no failure if an earlier try or run may have made it."""
        created_before = result.status == 409 and item[0].startswith(b'{"create"')
        return Result(200) if created_before and (result.resent or self._resuming) else result

    def _count(self, sources: list[SourceIndex]) -> Counter[str]:
        """Count what should be read, by where it goes."""
        by_target: Counter[str] = Counter()
        for source in sources:
            by_target[self._destination(source.index).index] += source.count(self._sharding.cover)
        if self._script.sharded is not None:
            outside = {"bool": {"must_not": self._sharding.cover}}
            self.report.outside_shards = sum(source.count(outside) for source in sources)
        limit = self._copy.limit
        self.report.expected = by_target.total() if limit is None else min(by_target.total(), limit)
        return by_target

    def _verify(self, sources: list[SourceIndex]) -> None:
        by_target = self._count(sources)
        self.report.check_counts()
        if self._copy.pipeline:
            for name in self.report.targets:
                refresh_index(self._target, name, if_allowed=True)
        else:
            self.report.check_sample(self._target, self._sample)
        if not (self.report.problems or self._script.file or self._copy.pipeline):
            self.report.check_target(self._target, by_target)
            merged = len(by_target) == 1 and self._copy.limit is None
            if merged and not (self.report.problems or self.report.created):
                self.report.check_ids(sources, self._sharding.cover)
