"""What a copy did, and whether that adds up."""

from collections import Counter

from esx.cluster import Cluster, Refusal
from esx_reindex.copier import Tally
from esx_reindex.failures import Failure
from esx_reindex.indices import count, find_indices, refresh


class Report(Tally):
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

    def check_tallies(self) -> None:
        if self.read < self.expected:
            self.problems.append(
                f"Read {self.read:,} documents, but the source now counts {self.expected:,}."
                " If it is being written to, copy again, or use esx migrate."
            )
        if self.acknowledged < self.emitted:
            self.problems.append(
                f"The target acknowledged {self.acknowledged:,} of {self.emitted:,} actions."
            )

    def check_target(self, target: Cluster, bound: Counter[str]) -> None:
        """`bound` counts the documents that went to each name."""
        held = sum(_held(target, name, otherwise) for name, otherwise in bound.items())
        if held < self.expected:
            self.problems.append(
                f"The target holds only {held:,} documents of {self.expected:,}. Some share an"
                " id, and replaced each other: give them ids of their own with a script."
            )


def _held(target: Cluster, name: str, otherwise: int) -> int:
    """Count past any filter of an alias, if the user may refresh and search there."""
    try:
        names = ",".join(index.name for index in find_indices(target, name))
        refresh(target, name)
        return count(target, names or name)
    except Refusal as refusal:
        if refusal.status != 403:
            raise
        return otherwise
