"""The indices that a copy or a dump reads."""

from collections.abc import Callable
from contextlib import closing, suppress
from dataclasses import replace

from esx import UsageError
from esx.cluster import Cluster, Index, Refusal, find_indices, path, refresh_index
from esx_reindex.failures import Failures
from esx_reindex.naming import grouped
from esx_reindex.report import PREVIEWED, CopyReport
from esx_reindex.request import Copy
from esx_reindex.script.actions import Destination
from esx_reindex.script.calling import Transformer
from esx_reindex.sharding import read_sharding
from esx_reindex.source import SourceIndex
from esx_reindex.stored import report_loss
from esx_reindex.templates import Templates, templates_for


class Origin:
    """Making one checks the script and the source, and changes nothing."""

    def __init__(self, copy: Copy, cluster: Cluster, expression: str) -> None:
        self.cluster, self.expression, self._copy = cluster, expression, copy
        self.script = copy.read_script()
        cluster.info()
        self.indices = find_indices(cluster, expression)
        if not self.indices:
            raise UsageError(f"{cluster.connection.address} has no index {expression}.")
        self._check_closed()
        if copy.fields:
            copy.fields.warn_of_unmapped(self.indices)
        self.sharding = read_sharding(self.script.sharded, self.indices)

    def _check_closed(self) -> None:
        """A pattern passes over closed indices without a word."""
        if "*" not in self.expression:
            return
        found = {}
        with suppress(Refusal):
            found = self.cluster.request(
                "GET",
                path(self.expression, "_settings", "index.uuid"),
                params={"expand_wildcards": "closed"},
            )
        if closed := sorted(found.keys() - {index.name for index in self.indices}):
            report_loss(
                f"{self.expression} also matches the closed {', '.join(closed)}, which cannot be"
                f" read; {self.expression},-{closed[0]} would not.",
                accepted=self._copy.accept_loss,
            )

    def sources(self) -> list[SourceIndex]:
        # An alias's filter and routing apply only if it is read under the name that was typed.
        narrowed = any(
            {"filter", "search_routing"} & {*alias}
            for index in self.indices
            for alias in index.aliases.values()
        )
        as_typed = narrowed or len(self.indices) == 1
        sources = [
            SourceIndex(
                self.cluster,
                index,
                self.expression if as_typed else index.name,
                self.script.request,
                accept_loss=self._copy.accept_loss,
                keep_alive=self._copy.options.keep_alive,
            )
            for index in self.indices
        ]
        self.refresh()
        for source in sources:
            source.check_vectors()
        return sources

    def refresh(self) -> None:
        refresh_index(self.cluster, self.expression, if_allowed=True)

    def originals(self, *, aliases: bool) -> list[Index]:
        """With `aliases`, a data stream's indices show the stream's."""
        of_streams = {}
        for stream in {index.data_stream for index in self.indices if aliases} - {None}:
            with suppress(Refusal):  # OpenSearch has none.
                reply = self.cluster.request("GET", path(str(stream), "_alias"))
                of_streams[stream] = reply.get(stream, {}).get("aliases", {})
        return [
            replace(index, aliases=of_streams.get(index.data_stream, index.aliases))
            for index in self.indices
        ]

    def templates(self) -> Templates:
        return templates_for(self.cluster, grouped(self.indices)) if self._copy.templates else {}

    def count(self, report: CopyReport, sources: list[SourceIndex]) -> None:
        """Put in the report how many documents should be read."""
        total = sum(source.count(self.sharding.cover) for source in sources)
        if self.script.sharded is not None:
            outside = {"bool": {"must_not": self.sharding.cover}}
            report.outside_shards = sum(source.count(outside) for source in sources)
        report.expected = total if self._copy.limit is None else min(total, self._copy.limit)

    def preview(
        self,
        report: CopyReport,
        failures: Failures,
        for_script: Cluster,
        destination: Callable[[Index], Destination],
    ) -> None:
        sources = self.sources()
        self.count(report, sources)
        with closing(Transformer(self.script, for_script.connection)) as transform:
            for source in sources:
                left = min(PREVIEWED, report.expected) - report.read
                if left and (hits := source.sample(left, self.sharding.cover)):
                    report.add_preview(hits, transform(hits, destination(source.index)), failures)
