"""Read the documents of one index, whole and each once, through whatever faults may pass."""

import logging
from collections.abc import Generator
from contextlib import closing, suppress
from functools import cached_property
from operator import attrgetter
from tempfile import SpooledTemporaryFile
from typing import IO, Any

import msgspec

from esx import Unavailable
from esx.cluster import (
    Cluster,
    Index,
    Json,
    RawHit,
    Refusal,
    count_documents,
    path,
    read_preference,
    refresh_index,
    scroll,
    search_index,
)
from esx_reindex.sample import field_values
from esx_reindex.stored import is_kept, report_loss, restore, stored_outside_source
from esx_reindex.vectors import queries_for_vectors, source_option

_PAGE_BYTES = 4 * 2**20
_PAGE_DOCUMENTS = 5000
_SAMPLE = 10
_IDS_IN_MEMORY = 2**20
_TRIES_WITHOUT_PROGRESS = 5
UNROUTED: Json = {"bool": {"must_not": {"exists": {"field": "_routing"}}}}
_identity = attrgetter("id", "routing")


class SourceIndex:
    """An index, read through `name` so that an alias's filter applies, and through `request`."""

    def __init__(
        self,
        cluster: Cluster,
        index: Index,
        name: str,
        request: Json,
        *,
        accept_loss: bool,
        keep_alive: float = 300,
    ) -> None:
        self.cluster = cluster
        self.index = index
        self.name = name
        self._keep_alive = f"{round(keep_alive * 1000)}ms"
        self._filters = [request["query"]] if "query" in request else []
        if name != index.name:
            self._filters.append({"term": {"_index": index.name}})
        # OpenSearch 2 forgets an alias's filter in a point in time.
        if narrowing := index.aliases.get(name, {}).get("filter"):
            self._filters.append(narrowing)
        self._runtime = {key: request[key] for key in {"runtime_mappings"} & {*request}}
        self._stored = stored_outside_source(index, accept_loss=accept_loss)
        self._fetch = {key: value for key, value in request.items() if key != "query"}
        if self._stored:
            self._fetch["stored_fields"] = self._stored
        self._whole = request.get("_source", True) is True
        self._accept_loss = accept_loss
        self._fetch["_source"] = source_option(cluster, index, name, request.get("_source", True))

    def check_vectors(self) -> None:
        """Refuse an index that finds documents by a vector, and then gives them without it."""
        rules = self.index.mappings.get("_source", {})
        queries = {n: query for n, query in queries_for_vectors(self.index) if is_kept(n, rules)}
        if not (queries and self._whole):
            return
        refresh_index(self.cluster, self.name, if_allowed=True)
        lost = []
        for name, query in queries.items():
            try:
                hits = self.sample(_SAMPLE, query)
            except Refusal as refusal:
                # A cluster may forbid nested queries, and some types cannot be asked about.
                if refusal.status != 400:
                    raise
                continue
            if any(name not in field_values(hit.source, [name]) for hit in hits):
                lost.append(name)
        if lost:
            problem = (
                f"{self.index.name} gives its documents without the vectors {', '.join(lost)}."
            )
            report_loss(problem, accepted=self._accept_loss)

    def count(self, *clauses: Json) -> int:
        return count_documents(
            self.cluster, self.name, self._matching(*clauses), self._preference(None)
        )

    def unrouted_ids(self, *clauses: Json) -> Generator[list[str], None, None]:
        body = self._matching(*clauses, UNROUTED) | {"_source": False}
        size, params = self.page_size(_PAGE_DOCUMENTS), self._preference(None)
        with closing(scroll(self.cluster, self.name, body, size=size, params=params)) as pages:
            yield from ([hit.id for hit in page.hits] for page in pages)

    def aggregate(self, aggregation: Json, *clauses: Json, shard: int | None = None) -> Json:
        body = self._matching(*clauses) | {"size": 0, "aggs": {"it": aggregation}}
        reply = search_index(self.cluster, self.name, body, self._preference(shard))
        # There is no aggregation in the reply if an alias's routing excludes the shard.
        return dict(reply.get("aggregations", {}).get("it", {}))

    def seq_no_histogram(self, width: int, *clauses: Json, shard: int | None) -> dict[int, int]:
        """How many documents each range of sequence numbers has, by its first number."""
        histogram = {"histogram": {"field": "_seq_no", "interval": width, "min_doc_count": 1}}
        buckets = self.aggregate(histogram, *clauses, shard=shard)["buckets"]
        return {int(bucket["key"]): bucket["doc_count"] for bucket in buckets}

    def page_size(self, wanted: int | None) -> int:
        most = int(self.index.settings.get("index.max_result_window", 10_000))
        return min(most, wanted or self._fitting_page)

    def sample(self, size: int, *clauses: Json, random: bool = False) -> list[RawHit]:
        body = self._fetch | self._matching(*clauses)
        if random:
            shuffle = {"query": body["query"], "random_score": {}, "boost_mode": "replace"}
            body |= {"query": {"function_score": shuffle}, "sort": ["_score"]}
        size, params = self.page_size(size), self._preference(None)
        with closing(scroll(self.cluster, self.name, body, size=size, params=params)) as pages:
            return next((self._completed(page.hits) for page in pages), [])

    def read(
        self,
        *clauses: Json,
        size: int,
        shard: int | None = None,
        slice: tuple[int, int] | None = None,
    ) -> Generator[list[RawHit], None, None]:
        """Yield pages. A scroll that breaks is opened again, and skips what it has yielded."""
        with SpooledTemporaryFile(_IDS_IN_MEMORY) as seen:
            yield from self._read(clauses, size, shard, slice, seen)

    def _read(
        self,
        clauses: tuple[Json, ...],
        size: int,
        shard: int | None,
        slice: tuple[int, int] | None,
        seen: IO[bytes],
    ) -> Generator[list[RawHit], None, None]:
        """`seen` gets the ids of each page that is yielded, as a line of JSON."""
        body = self._fetch | self._matching(*clauses)
        backoff, stalled, broken = self.cluster.backoff(), 0, False
        onward: list[Json] = []
        skipped: set[Any] = set()
        while True:
            pages = scroll(
                self.cluster,
                self.name,
                body,
                size=size,
                keep_alive=self._keep_alive,
                slice=slice,
                params=self._preference(shard),
            )
            opened = False
            try:
                with closing(pages):
                    for page in pages:
                        opened, hits = True, page.hits
                        if broken:
                            hits = [hit for hit in hits if _identity(hit) not in skipped]
                        if broken and shard is not None:
                            onward = [sequence_range(page.hits[-1].seq_no or 0)]
                        if hits or onward:
                            backoff.renew()
                            stalled = 0
                        seen.write(msgspec.json.encode(list(map(_identity, hits))) + b"\n")
                        if hits:
                            yield self._completed(hits)
                return
            except Unavailable as fault:
                stalled += 1
                # Opening a scroll has had its own retries.
                if not opened or stalled > _TRIES_WITHOUT_PROGRESS:
                    raise
                logging.getLogger("esx").debug("%s Reading that part again.", fault)
                backoff.wait(fault)
            broken = True
            seen.seek(0)
            skipped = {tuple(pair) for ids in seen for pair in msgspec.json.decode(ids)}
            if shard is not None:
                # Read by sequence number from now on. That is slower, but each new scroll can start
                # where the last one broke, so even one that keeps breaking gets to the end.
                body |= self._matching(*clauses, *onward)
                body |= {"sort": ["_seq_no"], "seq_no_primary_term": True}

    @cached_property
    def _fitting_page(self) -> int:
        hits = self.sample(_SAMPLE)
        size = sum(len(hit.source) for hit in hits) / max(len(hits), 1)
        # Both estimates may be too low: the sample may not be typical, and the size on disk is
        # compressed. So take the larger.
        with suppress(Refusal, KeyError, ZeroDivisionError):
            reply = self.cluster.request("GET", path(self.index.name, "_stats", "docs,store"))
            totals = reply["_all"]["primaries"]
            size = max(size, totals["store"]["size_in_bytes"] / totals["docs"]["count"])
        return max(1, min(_PAGE_DOCUMENTS, int(_PAGE_BYTES / max(size, 1))))

    def _matching(self, *clauses: Json) -> Json:
        return self._runtime | {"query": {"bool": {"filter": [*self._filters, *clauses]}}}

    def _preference(self, shard: int | None) -> Json:
        return read_preference([self.index], shard)

    def _completed(self, hits: list[RawHit]) -> list[RawHit]:
        if self._stored or not hits[0].source:
            for hit in hits:
                hit.source = hit.source or msgspec.Raw(b"{}")
                restore(hit, self._stored)
        return hits


def sequence_range(after: int, upto: int | None = None) -> Json:
    """Matches what a shard wrote last with a sequence number in this range."""
    return {"range": {"_seq_no": {"gt": after} | ({} if upto is None else {"lte": upto})}}
