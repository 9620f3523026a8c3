"""Send the searches of one view to a cluster."""

from collections.abc import Sequence
from functools import partial
from itertools import islice

from esx.cluster import Cluster, Json, check_shards, path
from esx.errors import UsageError
from esx.retrieval.cluster_query import any_of
from esx.targets.cluster_owners import values_starting_with

# The most values that a server takes in one `terms` query, by default.
_MOST_LISTED = 65_536


class ClusterRequests:
    """All but `post` see only the documents that pass `filters`."""

    def __init__(self, cluster: Cluster, name: str) -> None:
        self._cluster, self._name = cluster, name
        self.filters: list[Json] = []

    def post(self, body: Json, params: Json | None = None) -> Json:
        # The same copy of each shard every time, or pages would order equal scores differently.
        params = {"preference": "esx"} | (params or {})
        reply: Json = self._cluster.request(
            "POST", path(self._name, "_search"), body, params=params, retry=False
        )
        check_shards(self._name, reply["_shards"], reply["timed_out"])
        return reply

    def search(self, query: Json, options: Json, params: Json | None = None) -> Json:
        body = options | {"query": {"bool": {"must": query, "filter": self.filters}}}
        return self.post(body, params)

    def count(self, query: Json, aggregations: Json) -> Json:
        return self.search(query, {"size": 0, "track_total_hits": True, "aggs": aggregations})

    def buckets(self, queries: Sequence[Json], aggregations: Json) -> list[Json]:
        """Each query's `doc_count`, and the aggregations of its documents."""
        each = {"filters": {"filters": list(queries)}, "aggs": aggregations}
        return list(self.count(any_of(queries), {"each": each})["aggregations"]["each"]["buckets"])

    def values_from(self, field: str, start: str) -> list[str]:
        """In place of a `prefix` query, where the server forbids that."""
        values = values_starting_with(partial(self.search, {"match_all": {}}), field, start)
        found = list(islice(values, _MOST_LISTED))
        if len(found) == _MOST_LISTED:
            raise UsageError(
                f"{self._name} forbids expensive queries, and {start} holds too many documents"
                " to name them all. Choose a place further down."
            )
        return found
