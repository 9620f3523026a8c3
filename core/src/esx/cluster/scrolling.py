"""Read every document that matches a search, or raise."""

from collections.abc import Generator, Mapping
from typing import Any

from esx.cluster.client import Cluster
from esx.cluster.cursors import Cursor, PointInTime, Scroll
from esx.cluster.faults import Refusal
from esx.cluster.hits import Page
from esx.errors import Unavailable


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

    Where the server has no scroll, a point in time is read. Asking twice for a page would skip
    one, so any fault after the first page raises Unavailable: start the scroll again. Ending
    without an exception means that every hit was yielded.
    """
    search = {"sort": ["_doc"], **(body or {}), "size": size}
    if slice and slice[1] > 1:
        search["slice"] = {"id": slice[0], "max": slice[1]}
    kind = PointInTime if cluster.has_scroll is False else Scroll
    cursor: Cursor = kind(cluster, index, search, keep_alive, params or {})
    try:
        try:
            page = cluster.retrying(cursor.first)
        except Refusal as refusal:
            if cluster.has_scroll or kind is PointInTime or not _may_lack_scroll(refusal):
                raise
            cursor = PointInTime(cluster, index, search, keep_alive, params or {})
            try:
                page = cluster.retrying(cursor.first)
            except Refusal as second:
                raise (second if cursor.opened else refusal) from None
        # The two ways slice differently, so one must serve throughout.
        cluster.has_scroll = isinstance(cursor, Scroll)
        hits, total, read = page.hits, page.total, 0
        while hits:
            read += len(hits)
            yield Page(hits, total)
            if read >= total:
                break
            try:
                hits = cursor.following()
            except Refusal as refusal:
                if refusal.status != 404:
                    raise
                raise Unavailable(f"The server dropped the scroll through {index}.") from None
        if read != total:
            raise Unavailable(f"Reading {index} gave {read:,} of its {total:,} documents.")
    finally:
        cursor.release()


def _may_lack_scroll(refusal: Refusal) -> bool:
    if refusal.status == 400:
        return "scroll" in refusal.reason.lower()
    return refusal.status in (403, 404, 405, 410, 501) and "index_not_found" not in refusal.type
