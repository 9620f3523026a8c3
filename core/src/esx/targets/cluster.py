"""Elasticsearch or OpenSearch as a target."""

import threading
import time
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from functools import partial
from typing import Any

import msgspec

from esx.cluster import (
    BulkWriter,
    Cluster,
    Connection,
    RawHit,
    Refusal,
    Result,
    count_documents,
    path,
    refresh_index,
    search_index,
)
from esx.embedding.model import Model
from esx.errors import Unavailable, UsageError
from esx.job import Job
from esx.model import Operation, Outcome, Stamp
from esx.plan import Clash, Plan
from esx.targets import cluster_vectors
from esx.targets.address import index_name_fault
from esx.targets.cluster_alias import Indices, find_behind
from esx.targets.cluster_index import complete_mapping, create_behind_alias
from esx.targets.cluster_owners import (
    OWNER_FIELDS,
    list_owners,
    owned_by,
    owner_field,
    tolerating_text,
    values_starting_with,
    without_prefix_queries,
)
from esx.targets.cluster_readers import stored_apart, updates
from esx.targets.cluster_writes import NO_INDEX, Write, plan_writes
from esx.targets.contract import ReadersChange
from esx.targets.ownership import Stamped
from esx.targets.stored_vectors import Embedded, vectors_in
from esx.targets.vector_contract import check_not_mixed

_DONE = Outcome()
_REFRESH_SECONDS_AFTER_FAILURE = 1
_UNOWNED = {"bool": {"must_not": {"exists": {"field": "esx.owner"}}}}


class ClusterTarget:
    """Writes one job's documents to a cluster, and reads their stamps back.

    An index is checked, created or given its missing fields once, before the first write to it.
    The job's documents are those whose `esx.owner` starts with one of its prefixes.
    """

    from_scratch = False
    writers = 3
    files: tuple[str, ...] = ()

    def __init__(self, connection: Connection, index: str, job: Job, plan: Plan) -> None:
        self.address = f"{connection.address}/{index}"
        self.index = index
        self._job = job
        self._plan = plan
        self._prefixes = job.owner_prefixes
        self._cluster = Cluster(connection)
        settings = job.elasticsearch
        self._writer = BulkWriter(
            self._cluster,
            max_bytes=settings.byte_size,
            params={"pipeline": settings.pipeline} if settings.pipeline else None,
        )
        self._lock = threading.Lock()
        self._prepared: dict[str, Indices] = {}
        self._written: set[str] = set()
        self._model: Model | None = None

    def open(self, *, read_only: bool) -> None:
        self._prepared.clear()
        self._cluster.info()
        self._check_pipeline()
        if read_only:
            self._inspect(self.index)
        else:
            self._prepare(self.index)

    def identity(self, index: str) -> str | None:
        found = self._find(index)
        return found.identity if found else None

    def continues(self, index: str, identity: str) -> bool:
        found = self._find(index)
        return found is not None and found.continues(identity)

    def count(self, index: str) -> int | None:
        found = self._find(index)
        if found is None:
            return 0
        self._refresh(found)
        if self._hides_stamps(found):
            return sum(1 for _ in self.stamps(index))
        return self._count(found, self._owned(found))

    def revision(self, index: str) -> str | None:
        # Each write takes the next sequence number of its shard, so any write changes the sum.
        total = {"total": {"sum": {"field": "_seq_no"}}}
        try:
            if (found := self._find(index)) is None:
                return None
            reply = self._search(found, {"size": 0, "query": self._owned(found), "aggs": total})
        except Refusal:
            return None
        return str(reply.get("aggregations"))

    def stamps(self, index: str) -> Iterator[tuple[str, Stamp]]:
        found = self._find(index)
        if found is None:
            return
        self._refresh(found)
        hidden = self._hides_stamps(found)
        owned = self._owned(found)
        query = {"bool": {"should": [owned, _UNOWNED]}} if hidden else owned
        search = {
            "query": query,
            "_source": {"includes": ["esx"], "excludes": ["esx.sections", "esx.passages"]},
        }
        decode = msgspec.json.Decoder(Stamped).decode
        seen: set[str] = set()
        for hit in found.hits(self._cluster, search):
            try:
                stamp = decode(hit.source).esx
            except msgspec.DecodeError:
                if hidden:
                    continue
                raise UsageError(
                    f"{index} does not keep the field `esx` in _source, so esx cannot tell"
                    " what it holds. Use an index that does."
                ) from None
            if not stamp.owner.startswith(self._prefixes):
                continue
            if hit.id in seen:
                # It is in two of an alias's indices. Writing it again leaves one.
                stamp.digest = stamp.version = None
            elif found.older:
                seen.add(hit.id)
            yield hit.id, stamp

    def read(self, index: str, ids: Sequence[str]) -> dict[str, bytes]:
        if (found := self._find(index)) is None:
            return {}
        self._refresh(found)
        search = {"query": {"ids": {"values": list(ids)}}}
        return {hit.id: bytes(hit.source) for hit in found.hits(self._cluster, search, len(ids))}

    def routed_indices(self) -> list[str]:
        def search(body: dict[str, Any]) -> dict[str, Any]:
            # An unrelated index that is red or forbidden must not stop this job.
            params = {"ignore_unavailable": True, "allow_partial_search_results": True}
            try:
                return dict(self._cluster.request("POST", "/*/_search", body, params=params))
            except Refusal as refusal:
                if refusal.status != 403:
                    raise
                return {}

        lister = tolerating_text(search)
        owners = [o for field in OWNER_FIELDS for o in list_owners(lister, field, self._prefixes)]
        sample = {"sample": {"top_hits": {"size": 1, "_source": ["esx.index"]}}}
        by_index = {"terms": {"field": "_index", "size": 10_000}, "aggs": sample}
        routed = {"bool": {"filter": [{"exists": {"field": "esx.index"}}, owned_by(owners)]}}
        reply = search({"size": 0, "query": routed, "aggs": {"indices": by_index}})
        buckets = reply.get("aggregations", {}).get("indices", {}).get("buckets", ())
        hits = (hit for bucket in buckets for hit in bucket["sample"]["hits"]["hits"])
        return sorted({hit["_source"]["esx"]["index"] for hit in hits} - {self.index})

    def write(self, operations: Sequence[Operation]) -> list[Outcome]:
        planned: dict[int, Write] = {}
        for name in dict.fromkeys(operation.index for operation in operations):
            group = {n: each for n, each in enumerate(operations) if each.index == name}
            planned.update(zip(group, self._plan_writes(name, list(group.values())), strict=True))
        return self._send(operations, [planned[position] for position in range(len(operations))])

    def set_readers(self, index: str, changes: Sequence[ReadersChange]) -> list[Outcome]:
        if not changes or self._find(index) is None:
            return [Outcome(missing=True)] * len(changes)
        found, outcomes = self._look_again(self._prepare(index)), []
        self._written.add(index)
        if found.older or stored_apart(found):
            self._refresh(found)
        for operations in updates(found, changes, partial(self._search, found)):
            writes = plan_writes(self._cluster, found, operations, self._prefixes, "update")
            outcomes += self._send(operations, list(writes))
        return outcomes

    def keeps_fields(self, index: str) -> bool:
        found = self._prepared.get(index) or self._find(index)
        return found is None or stored_apart(found) is not None

    def model(self, index: str) -> Model | None:
        self._cluster.info()
        found = self._find(index)
        models = (Model.in_meta(each.meta) for each in reversed(found.all)) if found else ()
        return next(filter(None, models), None)

    def owners_using(self, index: str, model: Model) -> list[str]:
        if (found := self._find(index)) is None:
            return []
        self._refresh(found)
        using = {"query": {"term": {"esx.model": model.key}}}
        field = owner_field(found.index.mappings)
        return list(values_starting_with(lambda body: self._search(found, body | using), field, ""))

    def check_for_vectors(self) -> None:
        cluster_vectors.check_server(self._cluster)

    def use_model(self, model: Model) -> Model:
        self._plan = cluster_vectors.plan_for_vectors(self._cluster, self._plan)
        found = self._find(self.index)
        self._model = cluster_vectors.with_free_field(model, found.index) if found else model
        return self._model

    def outdated(self, index: str, model: Model | None) -> list[str]:
        has = {"term": {"esx.model": model.key}} if model else {"exists": {"field": "esx.model"}}
        wanted = {"bool": {"must_not": has}} if model else has
        ids = [hit.id for hit in self._own_hits(index, wanted, False, 1000)]
        if ids and (found := self._find(index)) and stored_apart(found) != []:
            raise UsageError(
                f"{index} leaves fields out of _source, so the vectors of {len(ids):,} documents"
                " that the source no longer gives cannot be changed. Delete those documents."
            )
        return ids

    def embedded(self, index: str, model: Model) -> Iterator[Embedded]:
        source = cluster_vectors.source_with_vectors(self._cluster)
        for hit in self._own_hits(index, {"term": {"esx.model": model.key}}, source, 20):
            yield Embedded(hit.id, bytes(hit.source), vectors_in(bytes(hit.source), model))

    def abort(self) -> None:
        self._cluster.abort()

    def publish(self) -> None:
        self._refresh_written(complete=True)

    def finish(self, *, complete: bool) -> None:
        self._refresh_written(complete=complete)
        self._written.clear()

    def _refresh_written(self, *, complete: bool) -> None:
        for name in sorted(self._written):
            # The writes are durable already, and the server's own refresh will show them. So a
            # run that has failed does not wait for it a second time.
            ignored = (Refusal,) if complete else (Refusal, Unavailable)
            with suppress(*ignored):
                timeout = None if complete else _REFRESH_SECONDS_AFTER_FAILURE
                refresh = path(name, "_refresh")
                self._cluster.request("POST", refresh, retry=complete, timeout=timeout)

    def close(self) -> None:
        self._prepared.clear()
        self._cluster.close()

    def _send(self, operations: Sequence[Operation], writes: list[Write]) -> list[Outcome]:
        results = iter(self._writer.write([item for write in writes for item in write.items]))
        outcomes = []
        for operation, write in zip(operations, writes, strict=True):
            outcome = _outcome(operation, [next(results) for _ in write.items])
            outcomes.append(write.outcome or outcome)
        return outcomes

    def _plan_writes(self, name: str, group: list[Operation]) -> Iterable[Write]:
        try:
            writes = any(operation.source is not None for operation in group)
            found = self._prepare(name) if writes else self._prepared.get(name) or self._find(name)
        except UsageError as error:
            if name == self.index or (isinstance(error, Refusal) and error.status == 401):
                raise
            return [Write(outcome=Outcome(str(error)))] * len(group)
        if found is None:
            return [Write(outcome=Outcome(missing=True))] * len(group)
        # A write to a deleted index would recreate it without its mapping. `require_alias` prevents
        # that for an alias; for a plain index, all that can be done is to look first.
        if not found.is_alias and not self._cluster.request("HEAD", path(name)):
            raise _dropped(name)
        if found.is_alias and any(each.replaces or each.source is None for each in group):
            found = self._look_again(found)
        self._written.add(name)
        return plan_writes(self._cluster, found, group, self._prefixes)

    def _own_hits(self, index: str, query: Any, source: Any, size: int) -> Iterator[RawHit]:
        if found := self._find(index):
            self._refresh(found)
            search = {"query": {"bool": {"filter": [query, self._owned(found)]}}, "_source": source}
            yield from found.hits(self._cluster, search, size)

    def _look_again(self, found: Indices) -> Indices:
        """An alias may roll over at any moment, and leave a document in another index."""
        now = self._find(found.name)
        if now is None:
            raise _dropped(found.name)
        if now.older and now.identity != found.identity:
            with self._lock:
                self._prepared.pop(found.name, None)
            return self._prepare(found.name)
        return now

    def _find(self, name: str) -> Indices | None:
        return None if index_name_fault(name) else find_behind(self._cluster, name)

    def _inspect(self, name: str) -> Indices | None:
        """Find an index, and raise if the plan forbids writing to it."""
        if fault := index_name_fault(name):
            raise UsageError(fault)
        found, plan = self._find(name), self._plan.index
        if found is None:
            if not plan.create:
                raise UsageError(
                    f"There is no index {name} in {self._cluster.connection.address}, and this job"
                    " is set not to create one. Create it first, or set index.create to true."
                )
            return None
        if plan.check:
            plan.check(found.index.meta)
        if plan.clash:
            self._check_clash(found, plan.clash)
        return found

    def _check_clash(self, found: Indices, clash: Clash) -> None:
        self._refresh(found)
        if not self._count(found, _UNOWNED):
            return
        theirs, exact = {"bool": {"filter": [clash.query, _UNOWNED]}}, True
        try:
            doubled = self._count(found, theirs)
        except Refusal as refusal:
            if "allow_expensive_queries" not in refusal.reason:
                raise
            search = tolerating_text(lambda body: self._search(found, body | {"query": _UNOWNED}))
            theirs, exact = without_prefix_queries(theirs, search), False
            doubled = self._count(found, theirs)
        if doubled and not all(self._stamped(found, theirs)):
            raise UsageError(
                f"{found.name} holds {'' if exact else 'at least '}{doubled:,} of another tool's"
                f" documents, which this job would double. {clash.advice}"
            )

    def _prepare(self, name: str) -> Indices:
        with self._lock:
            if name not in self._prepared:
                found = self._inspect(name) or create_behind_alias(self._cluster, name, self._plan)
                complete_mapping(self._cluster, found.index, self._plan)
                if self._model:
                    check_not_mixed(self, name, self._model, self._prefixes)
                    # Read again, since the mapping has just been changed.
                    for index in (self._find(name) or found).all:
                        if not index.blocked:
                            cluster_vectors.map_vectors(self._cluster, index, self._model)
                if found.older:
                    # Their documents are found by a search, before each write.
                    self._refresh(found)
                self._prepared[name] = found
            return self._prepared[name]

    def _check_pipeline(self) -> None:
        pipeline = self._job.elasticsearch.pipeline
        if pipeline and pipeline != "_none":
            try:
                self._cluster.request("GET", path("_ingest", "pipeline", pipeline))
            except Refusal as refusal:
                # A user may be allowed to use a pipeline and not to read it.
                if refusal.status == 404:
                    raise UsageError(
                        f"There is no ingest pipeline {pipeline!r}. Create it, or change"
                        " elasticsearch.pipeline."
                    ) from None

    def _owned(self, found: Indices) -> dict[str, Any]:
        mapped = {owner_field(index.mappings) for index in found.all}
        # One request serves all the indices, unless they map the owner in different ways.
        each = [found] if len(mapped) == 1 else [Indices(i.name, i) for i in found.all]
        return owned_by(
            owner
            for some in each
            for owner in list_owners(
                partial(self._search, some), owner_field(some.index.mappings), self._prefixes
            )
        )

    def _search(self, found: Indices, body: dict[str, Any]) -> dict[str, Any]:
        return search_index(self._cluster, found.readable, body, found.params)

    def _count(self, found: Indices, query: dict[str, Any]) -> int:
        return count_documents(self._cluster, found.readable, {"query": query}, found.params)

    def _hides_stamps(self, found: Indices) -> bool:
        """Documents copied under a mapping that ignores unknown fields have unsearchable stamps."""
        ignores = any(str(each.mappings.get("dynamic")).lower() == "false" for each in found.all)
        return ignores and any(self._stamped(found, _UNOWNED))

    def _stamped(self, found: Indices, query: dict[str, Any]) -> list[bool]:
        """For a sample of a query's hits, whether each has a stamp in its source."""
        search = {"query": query, "_source": ["esx.owner"], "size": 100, "track_total_hits": False}
        return [bool(hit.get("_source")) for hit in self._search(found, search)["hits"]["hits"]]

    def _refresh(self, found: Indices) -> None:
        """Make every acknowledged write visible to searches."""
        try:
            refresh_index(self._cluster, found.readable)
        except Refusal as refusal:
            interval = found.index.settings.get("index.refresh_interval", "1s")
            if refusal.status != 403 or interval != "1s":
                raise
            # This user may not refresh, but the server does so every second.
            time.sleep(1.5)


def _outcome(operation: Operation, results: list[Result]) -> Outcome:
    for result in results:
        if result.too_large:
            return Outcome(result.reason, too_large=True)
        if result.type == NO_INDEX and operation.source is not None:
            raise _dropped(operation.index)
        if result.type == "document_missing_exception":
            return Outcome(missing=True)
        if result.type not in (None, NO_INDEX):
            return Outcome(f"{result.reason} ({result.type})")
    absent = (r.type == NO_INDEX or (r.status == 404 and not r.resent) for r in results)
    return Outcome(missing=True) if operation.source is None and all(absent) else _DONE


def _dropped(name: str) -> Unavailable:
    return Unavailable(f"The index {name} was deleted during the run. Run again to rebuild it.")
