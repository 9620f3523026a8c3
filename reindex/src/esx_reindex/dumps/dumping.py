"""Dump indices to a file."""

from contextlib import closing, suppress
from math import ceil

from esx import UsageError
from esx.cluster import Cluster
from esx_reindex.copier import Counts, Pager
from esx_reindex.definition import definition_for
from esx_reindex.dumps.lines import encode_actions, encode_hits
from esx_reindex.dumps.location import PIPE, DumpFile
from esx_reindex.dumps.manifest import Definition
from esx_reindex.dumps.writer import DumpWriter
from esx_reindex.failures import Failures
from esx_reindex.journal import exclusive, state_key
from esx_reindex.naming import grouped, own_name
from esx_reindex.origin import Origin
from esx_reindex.parts import Part, first_documents, plan_slices
from esx_reindex.pool import CopyPool, default_concurrency
from esx_reindex.progress import Progress
from esx_reindex.report import CopyReport
from esx_reindex.request import Copy
from esx_reindex.script.actions import Destination
from esx_reindex.script.calling import Transformer
from esx_reindex.source import SourceIndex


class Dump:
    """Each part is one scroll, which sees its documents as they were at one moment.

    So a dump of an index in use holds each document once. A copy's ranges would give one that is
    updated twice, and a restore could not tell which line is newer.
    """

    def __init__(
        self, copy: Copy, cluster: Cluster, expression: str, file: DumpFile, progress: Progress
    ) -> None:
        if "*" in file.data.label:
            raise UsageError("A dump is one file, which may hold many indices. Leave out the *.")
        if copy.pipeline:
            raise UsageError("A pipeline runs on a cluster. Name it when you restore the dump.")
        self.report = CopyReport()
        self._copy, self._file, self._progress = copy, file, progress
        self._origin = Origin(copy, cluster, expression)
        self._key = state_key("dump", file.data.path)
        self.failures = Failures(copy.log, self._key, cluster.connection)
        self._written: set[str] = set()

    def preview(self) -> None:
        self._origin.preview(
            self.report, self.failures, self._origin.cluster, lambda i: Destination(own_name(i))
        )

    def perform(self) -> None:
        if self._file.data.path == PIPE:
            return self._write()
        with exclusive(self._key, f"A dump to {self._file.data.label}"):
            return self._write()

    def _write(self) -> None:
        origin, report = self._origin, self.report
        sources = origin.sources()
        templates = origin.templates()
        originals = origin.originals(aliases=True)
        origin.count(report, sources)
        with closing(DumpWriter(self._file)) as writer:
            self._write_parts(sources, writer)
            # Each scroll has checked its own count, which is newer than the one above.
            report.expected = report.read
            if report.failed:
                report.acknowledged = 0
                report.problems.append(f"{self._file.data.label} was not finished.")
                return
            groups = grouped(originals)
            indices = {}
            for name in self._written if origin.script.file else groups:
                # A script's index has no definition if those that it may come from disagree.
                with suppress(UsageError):
                    own = groups.get(name, [])
                    indices[name] = Definition(
                        **definition_for(own or originals),
                        aliases=own[-1].aliases if own else {},
                        data_stream=bool(own and own[-1].data_stream),
                    )
            writer.publish(indices, templates)
        report.targets = [self._file.data.label]

    def _plan(self, sources: list[SourceIndex]) -> list[Part]:
        origin, limit, parts = self._origin, self._copy.limit, []
        for source in sources:
            # One slice for each shard costs the server nothing. More are for a script's processes.
            slices = max(source.index.shards, self._width if origin.script.file else 1)
            size = ceil(source.count(origin.sharding.cover) / slices)
            parts += plan_slices(source, origin.sharding, size if limit is None else None)
        return parts if limit is None else first_documents(parts, limit)

    @property
    def _width(self) -> int:
        return self._copy.options.concurrency or default_concurrency(self._origin.script)

    def _write_parts(self, sources: list[SourceIndex], writer: DumpWriter) -> None:
        origin, parts = self._origin, self._plan(sources)
        by_name = {source.index.name: source for source in sources}
        self._progress.expect(parts, origin.sharding)

        def write_part(part: Part, transform: Transformer) -> Counts:
            source, counts = by_name[part.index], Counts()
            name = own_name(source.index)
            for hits in pager.pages(source, part):
                if origin.script.file:
                    batch = transform(hits, Destination(name))
                    lines, written = encode_actions(batch)
                    self._written.update(batch.indices)
                    self.failures.add([(hits[n], why, None) for n, why in batch.faults.items()])
                    counts.add(Counts(dropped=batch.dropped, failed=len(batch.faults)))
                else:
                    lines, written = encode_hits(transform.selected(hits), name), len(hits)
                writer.write(lines, written)
                counts.add(Counts(len(hits), emitted=written, acknowledged=written))
            return counts

        with CopyPool(min(self._width, len(parts)), origin.script, origin.cluster) as pool:
            pager = Pager(pool, origin.sharding, self._copy.options, self._progress)
            for counts in pool.map(write_part, parts):
                self.report.add(counts)
