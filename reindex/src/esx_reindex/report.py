"""What a copy did, and whether that adds up."""

import logging

from esx.cluster import (
    Cluster,
    Json,
    RawHit,
    Refusal,
    find_indices,
    refresh_index,
    write_index,
)
from esx_reindex.arrivals import Baseline, count_arrivals
from esx_reindex.copier import Counts, preview
from esx_reindex.failures import Failure, Failures
from esx_reindex.sample import SentSample
from esx_reindex.script.actions import PageActions
from esx_reindex.source import UNROUTED, SourceIndex

PREVIEWED = 5
_SHARED_IDS = "Some share an id, and replaced each other: give them ids of their own with a script."


class CopyReport(Counts):
    """The counts include `resumed`, the documents that an earlier run had finished."""

    expected: int = 0
    resumed: int = 0
    outside_shards: int = 0
    shards: list[dict[str, object]] = []
    targets: list[str] = []
    created: list[str] = []
    problems: list[str] = []
    failures: list[Failure] = []
    log: str | None = None
    sample: list[dict[str, object]] = []
    seconds: float = 0

    @property
    def ok(self) -> bool:
        return not (self.failed or self.problems)

    def add_preview(self, hits: list[RawHit], batch: PageActions, failures: Failures) -> None:
        failures.add([(hits[n], why, None) for n, why in batch.faults.items()])
        self.targets = sorted({*self.targets, *batch.indices})
        self.sample += preview(hits, batch)
        self.add(Counts(len(hits), batch.dropped, len(batch.items)))

    def add_resumed(self, finished: list[Counts]) -> None:
        for counts in finished:
            self.add(counts)
            self.resumed += counts.read
        if self.resumed:
            logging.getLogger("esx").info(
                "Resuming after %s documents; --restart would copy them again.", f"{self.resumed:,}"
            )

    def check_read(self) -> None:
        if self.read < self.expected:
            self.problems.append(
                f"Read {self.read:,} documents, but the source now counts {self.expected:,}."
                " If it is being written to, copy again, or use esx migrate."
            )

    def check_acknowledged(self) -> None:
        if self.acknowledged < self.emitted:
            self.problems.append(
                f"The target acknowledged {self.acknowledged:,} of {self.emitted:,} actions."
            )

    def check_target(self, target: Cluster, baselines: dict[str, Baseline]) -> None:
        counts = [count_arrivals(target, name, baselines.get(name, {})) for name in self.targets]
        if None not in counts and (held := sum(filter(None, counts))) < self.expected:
            self.problems.append(
                f"The target holds only {held:,} of these {self.expected:,}. {_SHARED_IDS}"
            )

    def check_ids(self, sources: list[SourceIndex], cover: Json) -> None:
        """For sources with one target, which may have had no baseline for its count."""
        for position, source in enumerate(sources[:-1], 1):
            for ids in source.unrouted_ids(cover):
                for other in sources[position:]:
                    if other.count(cover, UNROUTED, {"ids": {"values": ids}}):
                        names = f"{source.index.name} and {other.index.name}"
                        self.problems.append(f"Not all of {names} arrived. {_SHARED_IDS}")
                        return

    def check_sample(self, target: Cluster, sample: SentSample) -> None:
        for name in self.targets:
            try:
                refresh_index(target, name)
                index = write_index(find_indices(target, name), name)
                if index and (difference := sample.difference(target, name, index)):
                    self.problems.append(difference)
            except Refusal as refusal:
                if refusal.status != 403:
                    raise
                logging.getLogger("esx").warning(
                    "The copy in %s was not checked: this user may not refresh or read it.", name
                )
