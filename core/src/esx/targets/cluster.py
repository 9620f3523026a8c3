"""Elasticsearch or OpenSearch as a target."""

import threading
import time
from collections.abc import Iterator, Sequence
from contextlib import suppress
from functools import partial
from typing import Any

import msgspec

from esx.cluster import (
    BulkWriter,
    Cluster,
    Connection,
    Refusal,
    Result,
    action,
    check_shards,
    count_documents,
    path,
    refresh_index,
    scroll,
)
from esx.errors import Unavailable, UsageError
from esx.job import Job
from esx.model import Operation, Outcome, Stamp
from esx.plan import Plan
from esx.targets.address import index_name_fault
from esx.targets.cluster_index import WriteIndex, complete_mapping, create_index, find_write_index
from esx.targets.cluster_owners import OWNER_FIELDS, list_owners, owned_by, owner_field
from esx.targets.ownership import Stamped, check_owner

_DONE = Outcome()
_REFRESH_SECONDS_AFTER_FAILURE = 1
_NO_INDEX = "index_not_found_exception"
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
        self._prepared: dict[str, WriteIndex] = {}
        self._written: set[str] = set()

    def open(self, *, read_only: bool) -> None:
        self._cluster.info()
        self._check_pipeline()
        if read_only:
            self._inspect(self.index)
        else:
            self._prepare(self.index)

    def identity(self, index: str) -> str | None:
        found = self._find(index)
        return found.index.uuid if found else None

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
            if (found := self._prepared.get(index) or self._find(index)) is None:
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
        search = {"query": query, "_source": {"includes": ["esx"], "excludes": ["esx.sections"]}}
        size = min(5000, int(found.index.settings.get("index.max_result_window", 5000)))
        decode = msgspec.json.Decoder(Stamped).decode
        for page in scroll(self._cluster, found.readable, search, size=size):
            for hit in page.hits:
                try:
                    stamp = decode(hit.source).esx
                except msgspec.DecodeError:
                    if hidden:
                        continue
                    raise UsageError(
                        f"{index} does not keep the field `esx` in _source, so esx cannot tell"
                        " what it holds. Use an index that does."
                    ) from None
                if stamp.owner.startswith(self._prefixes):
                    yield hit.id, stamp

    def routed_indices(self) -> list[str]:
        def search(body: dict[str, Any]) -> dict[str, Any]:
            # An unrelated index that is red or forbidden must not stop this job.
            params = {"ignore_unavailable": True, "allow_partial_search_results": True}
            try:
                return dict(self._cluster.request("POST", "/*/_search", body, params=params))
            except Refusal as refusal:
                # An index that maps the owner as text answers only for the keyword sub-field.
                if refusal.status != 403 and "fielddata" not in str(refusal).lower():
                    raise
                return {}

        owners = [o for field in OWNER_FIELDS for o in list_owners(search, field, self._prefixes)]
        sample = {"sample": {"top_hits": {"size": 1, "_source": ["esx.index"]}}}
        by_index = {"terms": {"field": "_index", "size": 10_000}, "aggs": sample}
        routed = {"bool": {"filter": [{"exists": {"field": "esx.index"}}, owned_by(owners)]}}
        reply = search({"size": 0, "query": routed, "aggs": {"indices": by_index}})
        buckets = reply.get("aggregations", {}).get("indices", {}).get("buckets", ())
        hits = (hit for bucket in buckets for hit in bucket["sample"]["hits"]["hits"])
        return sorted({hit["_source"]["esx"]["index"] for hit in hits} - {self.index})

    def write(self, operations: Sequence[Operation]) -> list[Outcome]:
        outcomes: dict[int, Outcome] = {}
        items: dict[int, tuple[bytes, bytes | None]] = {}
        for name in dict.fromkeys(operation.index for operation in operations):
            group = {n: each for n, each in enumerate(operations) if each.index == name}
            self._encode(name, group, items, outcomes)
        results = self._writer.write(list(items.values()))
        for position, result in zip(items, results, strict=True):
            outcomes[position] = _outcome(operations[position], result)
        return [outcomes[position] for position in range(len(operations))]

    def abort(self) -> None:
        self._cluster.abort()

    def finish(self, *, complete: bool) -> None:
        for name in sorted(self._written):
            # The writes are durable already, and the server's own refresh will show them. So a
            # run that has failed does not wait for it a second time.
            ignored = (Refusal,) if complete else (Refusal, Unavailable)
            with suppress(*ignored):
                timeout = None if complete else _REFRESH_SECONDS_AFTER_FAILURE
                refresh = path(name, "_refresh")
                self._cluster.request("POST", refresh, retry=complete, timeout=timeout)
        self._written.clear()

    def close(self) -> None:
        self._prepared.clear()
        self._cluster.close()

    def _encode(
        self,
        name: str,
        group: dict[int, Operation],
        items: dict[int, tuple[bytes, bytes | None]],
        outcomes: dict[int, Outcome],
    ) -> None:
        """Give each operation on one index either its bulk item or its outcome."""
        try:
            writes = any(operation.source is not None for operation in group.values())
            found = self._prepare(name) if writes else self._prepared.get(name) or self._find(name)
        except UsageError as error:
            if name == self.index or (isinstance(error, Refusal) and error.status == 401):
                raise
            outcomes.update(dict.fromkeys(group, Outcome(str(error))))
            return
        if found is None:
            outcomes.update(dict.fromkeys(group, Outcome(missing=True)))
            return
        # A write to a deleted index would recreate it without its mapping. `require_alias` prevents
        # that for an alias; for a plain index, all that can be done is to look first.
        if not found.is_alias and not self._cluster.request("HEAD", path(name)):
            raise _dropped(name)
        self._written.add(name)
        options = {"require_alias": True} if found.is_alias else {}
        for position, operation in group.items():
            try:
                if operation.source is None:
                    items[position] = action("delete", name, operation.id), None
                else:
                    line = action("index", name, operation.id, **options)
                    items[position] = line, operation.source
            except UnicodeEncodeError:
                outcomes[position] = Outcome("The id is not valid Unicode.")
        guarded = {n: each for n, each in group.items() if each.guarded and n in items}
        owners = self._owners(found, [operation.id for operation in guarded.values()])
        for (position, operation), owner in zip(guarded.items(), owners, strict=True):
            if refusal := check_owner(operation, owner, self._prefixes):
                outcomes[position] = refusal
                del items[position]

    def _owners(self, found: WriteIndex, ids: list[str]) -> list[object]:
        def look_up() -> list[object]:
            documents = self._cluster.request(
                "POST",
                path(found.readable, "_mget"),
                {"ids": ids},
                params={"_source": "esx.owner", "filter_path": "docs._id,docs._source,docs.error"},
                retry=False,
            )["docs"]
            for error in filter(None, (document.get("error") for document in documents)):
                if error.get("type") != _NO_INDEX:
                    raise Unavailable(f"Cannot read from {found.readable}: {error.get('reason')}.")
            return [each.get("_source", {}).get("esx", {}).get("owner") for each in documents]

        return self._cluster.retrying(look_up) if ids else []

    def _find(self, name: str) -> WriteIndex | None:
        return None if index_name_fault(name) else find_write_index(self._cluster, name)

    def _inspect(self, name: str) -> WriteIndex | None:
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
            self._refresh(found)
            theirs = {"bool": {"filter": [plan.clash.query, _UNOWNED]}}
            if (doubled := self._count(found, theirs)) and not all(self._stamped(found, theirs)):
                raise UsageError(
                    f"{name} holds {doubled:,} of another tool's documents, which this job would"
                    f" double. {plan.clash.advice}"
                )
        return found

    def _prepare(self, name: str) -> WriteIndex:
        with self._lock:
            if name not in self._prepared:
                found = self._inspect(name) or create_index(self._cluster, name, self._plan)
                complete_mapping(self._cluster, found.index, self._plan)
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

    def _owned(self, found: WriteIndex) -> dict[str, Any]:
        field = owner_field(found.index.mappings)
        return owned_by(list_owners(partial(self._search, found), field, self._prefixes))

    def _search(self, found: WriteIndex, body: dict[str, Any]) -> dict[str, Any]:
        reply: dict[str, Any] = self._cluster.request("POST", path(found.readable, "_search"), body)
        check_shards(found.readable, reply["_shards"], reply["timed_out"])
        return reply

    def _count(self, found: WriteIndex, query: dict[str, Any]) -> int:
        return count_documents(self._cluster, found.readable, {"query": query})

    def _hides_stamps(self, found: WriteIndex) -> bool:
        """Documents copied under a mapping that ignores unknown fields have unsearchable stamps."""
        ignores = str(found.index.mappings.get("dynamic")).lower() == "false"
        return ignores and any(self._stamped(found, _UNOWNED))

    def _stamped(self, found: WriteIndex, query: dict[str, Any]) -> list[bool]:
        """For a sample of a query's hits, whether each has a stamp in its source."""
        search = {"query": query, "_source": ["esx.owner"], "size": 100, "track_total_hits": False}
        return [bool(hit.get("_source")) for hit in self._search(found, search)["hits"]["hits"]]

    def _refresh(self, found: WriteIndex) -> None:
        """Make every acknowledged write visible to searches."""
        try:
            refresh_index(self._cluster, found.readable)
        except Refusal as refusal:
            interval = found.index.settings.get("index.refresh_interval", "1s")
            if refusal.status != 403 or interval != "1s":
                raise
            # This user may not refresh, but the server does so every second.
            time.sleep(1.5)


def _outcome(operation: Operation, result: Result) -> Outcome:
    if result.ok:
        return Outcome(missing=not result.resent) if result.status == 404 else _DONE
    if result.too_large:
        return Outcome(result.reason, too_large=True)
    if result.type != _NO_INDEX:
        return Outcome(f"{result.reason} ({result.type})")
    if operation.source is None:
        return Outcome(missing=True)
    raise _dropped(operation.index)


def _dropped(name: str) -> Unavailable:
    return Unavailable(f"The index {name} was deleted during the run. Run again to rebuild it.")
