"""The two ways to page through a search: a scroll, and a point in time."""

from abc import ABC, abstractmethod
from collections.abc import Mapping
from contextlib import suppress
from typing import Any, Generic, TypeVar

from msgspec import Struct, field

from esx.cluster.client import Cluster, path
from esx.cluster.hits import Page, RawHit, check_shards
from esx.cluster.mappings import Json
from esx.errors import EsxError

H = TypeVar("H", bound=RawHit)
_STRICT = {"allow_partial_search_results": False}


class _SortedHit(RawHit, gc=False):
    sort: list[Any] = []


class _Total(Struct):
    value: int


class _Hits(Struct, Generic[H]):
    total: _Total | int = 0
    hits: list[H] = []


class _Reply(Struct, Generic[H]):
    hits: _Hits[H]
    scroll_id: str | None = field(name="_scroll_id", default=None)
    pit_id: str | None = None
    shards: Json = field(name="_shards", default_factory=dict)
    timed_out: bool = False


_ScrollReply, _SortedReply = _Reply[RawHit], _Reply[_SortedHit]


class Cursor(ABC):
    """`first` may be called again after a fault; `following` may not."""

    def __init__(
        self, cluster: Cluster, index: str, search: Json, keep_alive: str, params: Mapping[str, Any]
    ) -> None:
        self._cluster, self._index, self._search = cluster, index, search
        self._keep_alive, self._params = keep_alive, params
        self._id: str | None = None

    @abstractmethod
    def first(self) -> Page: ...

    @abstractmethod
    def following(self) -> list[RawHit]: ...

    @property
    def opened(self) -> bool:
        return self._id is not None

    def release(self) -> None:
        if self._id:
            with suppress(EsxError):
                self._cluster.request("DELETE", *self._release_request(), retry=False, timeout=5)

    @abstractmethod
    def _release_request(self) -> tuple[str, Json]: ...

    def _fetch(self, path: str, body: Json, params: Json, type: Any) -> Page:
        # No filter_path: the server would parse each source and write its numbers anew, as doubles.
        reply = self._cluster.request("POST", path, body, params=params, type=type, retry=False)
        self._id = reply.scroll_id or reply.pit_id or self._id
        check_shards(self._index, reply.shards, reply.timed_out)
        total = reply.hits.total
        return Page(reply.hits.hits, total if isinstance(total, int) else total.value)


class Scroll(Cursor):
    def first(self) -> Page:
        self.release()
        params = {"scroll": self._keep_alive, **_STRICT, **self._params}
        return self._fetch(path(self._index, "_search"), self._search, params, _ScrollReply)

    def following(self) -> list[RawHit]:
        body = {"scroll": self._keep_alive, "scroll_id": self._id}
        return self._fetch("/_search/scroll", body, {}, _ScrollReply).hits

    def _release_request(self) -> tuple[str, Json]:
        return "/_search/scroll", {"scroll_id": [self._id]}


class PointInTime(Cursor):
    """OpenSearch 2 has no sort that is unique across shards, and `search_after` skips ties.

    So there, a page starts just before the last hit's place, and drops the hits already given.
    """

    def first(self) -> Page:
        self.release()
        self._place: list[Any] = []
        self._given: set[tuple[str, str, str | None]] = set()
        opening = ["_search", "point_in_time"] if self._opensearch else ["_pit"]
        params = {"keep_alive": self._keep_alive, **self._params}
        opened = self._cluster.request(
            "POST", path(self._index, *opening), params=params, retry=False
        )
        self._id = opened.get("pit_id") or opened["id"]
        check_shards(self._index, opened.get("_shards", {}))
        return self._page({"track_total_hits": True})

    def following(self) -> list[RawHit]:
        if not self._opensearch:
            return self._page({"search_after": self._place}).hits
        *values, document = self._place
        size = max(self._search["size"], len(self._given) + 1)
        return self._page({"search_after": [*values, document - 1], "size": size}).hits

    @property
    def _opensearch(self) -> bool:
        return self._cluster.info().opensearch

    def _page(self, options: Json) -> Page:
        order = [key for key in self._search["sort"] if key != "_doc"]
        body = self._search | options
        # Slices of different points in time may overlap, so the first slice takes everything.
        if body.pop("slice", {}).get("id"):
            return Page([], 0)
        body["sort"] = [*order, "_doc" if self._opensearch else "_shard_doc"]
        body["pit"] = {"id": self._id, "keep_alive": self._keep_alive}
        page = self._fetch("/_search", body, _STRICT, _SortedReply)
        new: list[RawHit] = []
        for hit in page.hits:
            assert isinstance(hit, _SortedHit)
            if hit.sort != self._place:
                self._place, self._given = hit.sort, set()
            if (key := (hit.index, hit.id, hit.routing)) not in self._given:
                self._given.add(key)
                new.append(hit)
        return Page(new, page.total)

    def _release_request(self) -> tuple[str, Json]:
        if self._opensearch:
            return "/_search/point_in_time", {"pit_id": [self._id]}
        return "/_pit", {"id": self._id}
