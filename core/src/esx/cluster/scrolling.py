"""Read every document that matches a search, or raise."""

from collections.abc import Generator, Mapping
from contextlib import suppress
from typing import Any

import msgspec
from msgspec import Struct, field

from esx.cluster.client import Cluster, path
from esx.cluster.faults import Refusal, type_and_reason
from esx.errors import EsxError, Unavailable


class RawHit(Struct, gc=False):
    """`source` is the JSON as it was stored, and empty if there is none.

    It is a view of the reply, so holding one hit keeps its whole page in memory.
    """

    index: str = field(name="_index")
    id: str = field(name="_id")
    source: msgspec.Raw = field(name="_source", default=msgspec.Raw())
    routing: str | None = field(name="_routing", default=None)
    type: str | None = field(name="_type", default=None)
    version: int | None = field(name="_version", default=None)
    seq_no: int | None = field(name="_seq_no", default=None)
    primary_term: int | None = field(name="_primary_term", default=None)
    fields: dict[str, Any] | None = None


class Page(Struct):
    """Some hits, and the `total` of the whole scroll or slice."""

    hits: list[RawHit]
    total: int


class _Total(Struct):
    value: int


class _Hits(Struct):
    total: _Total | int
    hits: list[RawHit] = []


class _ScrollReply(Struct):
    hits: _Hits
    scroll_id: str | None = field(name="_scroll_id", default=None)
    shards: dict[str, Any] = field(name="_shards", default_factory=dict)
    timed_out: bool = False


def check_shards(index: str, shards: Mapping[str, Any], timed_out: bool = False) -> None:
    """Raise Unavailable if the `_shards` or `timed_out` of a search or count show a gap."""
    if timed_out:
        raise Unavailable(f"A search of {index} timed out on the server.")
    absent = shards.get("total", 0) - shards.get("successful", 0)
    if failed := shards.get("failed") or max(absent, 0):
        first: dict[str, Any] = next(iter(shards.get("failures") or ()), {})
        reason = type_and_reason(first.get("reason"))[1] or "not available"
        raise Unavailable(f"{failed} of the shards of {index} failed: {reason}.")


def scroll(
    cluster: Cluster,
    index: str,
    body: Mapping[str, Any] | None = None,
    *,
    size: int = 1000,
    keep_alive: str = "5m",
    slice: tuple[int, int] | None = None,
    params: Mapping[str, Any] | None = None,
) -> Generator[Page, None, None]:
    """Yield the pages of a search. `slice` is a number, from 0, and how many slices there are.

    Asking twice for a page would skip one, so any fault after the first page raises Unavailable:
    start the scroll again. Ending without an exception means that every hit was yielded.
    """
    search = {"sort": ["_doc"], **(body or {}), "size": size}
    if slice and slice[1] > 1:
        search["slice"] = {"id": slice[0], "max": slice[1]}
    # No filter_path: the server would parse each source and write its numbers anew, as doubles.
    opening = {"scroll": keep_alive, "allow_partial_search_results": False}
    scroll_id = None

    def fetch(path: str, body: dict[str, Any], params: dict[str, Any]) -> _Hits:
        nonlocal scroll_id
        reply: _ScrollReply = cluster.request(
            "POST", path, body, params=params, type=_ScrollReply, retry=False
        )
        scroll_id = reply.scroll_id or scroll_id
        check_shards(index, reply.shards, reply.timed_out)
        return reply.hits

    def release() -> None:
        if scroll_id:
            with suppress(EsxError):
                body = {"scroll_id": [scroll_id]}
                cluster.request("DELETE", "/_search/scroll", body, retry=False, timeout=5)

    def start() -> _Hits:
        release()
        return fetch(path(index, "_search"), search, {**opening, **(params or {})})

    try:
        page = cluster.retrying(start)
        total = page.total if isinstance(page.total, int) else page.total.value
        read = 0
        while page.hits:
            read += len(page.hits)
            yield Page(page.hits, total)
            if read >= total:
                break
            following = {"scroll": keep_alive, "scroll_id": scroll_id}
            try:
                page = fetch("/_search/scroll", following, {})
            except Refusal as refusal:
                if refusal.status != 404:
                    raise
                raise Unavailable(f"The server dropped the scroll through {index}.") from None
        if read != total:
            raise Unavailable(f"Reading {index} gave {read:,} of its {total:,} documents.")
    finally:
        release()
