"""Count the documents that a copy put in a target, apart from those that were there before.

Every write gets a higher sequence number than any that its shard has given out. So what lies
above a shard's highest number at the start came from the copy, whether it is new or replaced.
"""

from esx.cluster import (
    Cluster,
    Index,
    Refusal,
    count_documents,
    find_indices,
    read_preference,
    refresh_index,
    search_index,
)
from esx_reindex.source import sequence_range

#: By index, each shard's highest sequence number; None for an index that takes no writes.
Baseline = dict[str, list[int] | None]


def take_baseline(cluster: Cluster, name: str, writer: Index) -> Baseline:
    """Empty if every document is to be counted, as where the user or the server cannot tell."""
    if writer.data_stream or not writer.shards or writer.has("disable_sequence_numbers"):
        return {}
    try:
        baseline: Baseline = {index.name: None for index in find_indices(cluster, name)}
        refresh_index(cluster, name)
        if count_documents(cluster, writer.name, params=read_preference([writer])):
            baseline[writer.name] = [_highest(cluster, writer, n) for n in range(writer.shards)]
        else:
            baseline.pop(writer.name, None)
    except Refusal as refusal:
        if refusal.status not in (400, 403):
            raise
        return {}
    return baseline


def count_arrivals(cluster: Cluster, name: str, baseline: Baseline) -> int | None:
    """Counts past any filter of an alias. None if the user may not refresh and search there."""
    try:
        indices = find_indices(cluster, name)
        refresh_index(cluster, name)
        total = 0
        if whole := ",".join(index.name for index in indices if index.name not in baseline):
            total += count_documents(cluster, whole, params=read_preference(indices))
        for index in indices:
            for shard, highest in enumerate(baseline.get(index.name) or ()):
                newer = {"query": sequence_range(highest)}
                total += count_documents(
                    cluster, index.name, newer, read_preference([index], shard)
                )
    except Refusal as refusal:
        if refusal.status != 403:
            raise
        return None
    return total


def _highest(cluster: Cluster, index: Index, shard: int) -> int:
    body = {"size": 0, "aggs": {"it": {"max": {"field": "_seq_no"}}}}
    reply = search_index(cluster, index.name, body, read_preference([index], shard))
    value = reply["aggregations"]["it"]["value"]
    return -1 if value is None else int(value)
