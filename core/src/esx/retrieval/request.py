"""What a search asks for."""

from datetime import date
from typing import Literal

from msgspec import Struct

from esx.errors import UsageError

LONGEST_QUERY = 10_000
#: The deepest that paging goes, as on a cluster.
MOST_HITS = 10_000


class SearchFilter(Struct, frozen=True, kw_only=True):
    """Which documents a search may see. It holds for hits, total, facets and corrections alike.

    `types` are extensions or media types, and `under` are folders or URLs: one of each must fit.
    `since` and `until` take in the whole of the year, month or day that they name, in UTC.
    """

    types: tuple[str, ...] = ()
    under: tuple[str, ...] = ()
    since: date | str | None = None
    until: date | str | None = None


class SearchRequest(Struct, frozen=True):
    """`all` requires every word as it was typed. Without `facets`, none are counted."""

    query: str
    filter: SearchFilter = SearchFilter()
    all: bool = False
    sort: Literal["relevance", "date"] = "relevance"
    limit: int = 10
    offset: int = 0
    facets: bool = True

    def __post_init__(self) -> None:
        if len(self.query) > LONGEST_QUERY:
            raise UsageError(f"A query may have {LONGEST_QUERY:,} characters. Shorten it.")
        if self.sort not in ("relevance", "date"):
            raise UsageError(f"Hits are sorted by relevance or date, not by {self.sort!r}.")
        if self.limit < 0 or self.offset < 0:
            raise UsageError("The limit and the offset cannot be negative.")
        if self.offset + self.limit > MOST_HITS:
            raise UsageError(f"Only the first {MOST_HITS:,} hits can be shown. Narrow the search.")
