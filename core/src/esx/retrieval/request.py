"""What a search asks for."""

from datetime import date
from typing import Literal

from msgspec import Struct

from esx.errors import UsageError
from esx.readers import Reader

LONGEST_QUERY = 10_000
#: The deepest that paging goes, as on a cluster.
MOST_HITS = 10_000
MOST_FOLDERS = 1000


class SearchFilter(Struct, frozen=True, kw_only=True):
    """Which documents a search may see. It holds for hits, total, facets and corrections alike.

    `types` are extensions or media types, and `under` are folders or URLs: one of each must fit.
    `since` and `until` take in the whole of the year, month or day that they name, in UTC.
    With a `reader`, it is as if the index held only what that person may read.
    """

    types: tuple[str, ...] = ()
    under: tuple[str, ...] = ()
    since: date | str | None = None
    until: date | str | None = None
    reader: Reader | None = None


class SearchRequest(Struct, frozen=True):
    """`all` requires every word as it was typed. Without `facets`, none are counted.

    Where an index has no vectors, any `mode` goes by words. `folders` is the most that their facet
    names.
    """

    query: str
    filter: SearchFilter = SearchFilter()
    all: bool = False
    sort: Literal["relevance", "date"] = "relevance"
    limit: int = 10
    offset: int = 0
    facets: bool = True
    mode: Literal["words", "meaning", "both"] = "both"
    folders: int = 20

    def __post_init__(self) -> None:
        _check_length(self.query)
        if self.sort not in ("relevance", "date"):
            raise UsageError(f"Hits are sorted by relevance or date, not by {self.sort!r}.")
        if self.mode not in ("words", "meaning", "both"):
            raise UsageError(f"A search goes by words, meaning or both, not by {self.mode!r}.")
        if self.mode == "meaning" and self.sort == "date":
            raise UsageError("Hits that are found by meaning are sorted by how near they are.")
        if self.limit < 0 or self.offset < 0:
            raise UsageError("The limit and the offset cannot be negative.")
        if not 1 <= self.folders <= MOST_FOLDERS:
            raise UsageError(f"The facet by folder can name from 1 to {MOST_FOLDERS:,} of them.")
        if self.offset + self.limit > MOST_HITS:
            raise UsageError(f"Only the first {MOST_HITS:,} hits can be shown. Narrow the search.")


class ReadRequest(Struct, frozen=True):
    """At most `length` characters of one document, if `filter` lets it be seen.

    They lie within the first and last of the `pages`, and begin at `start`. Without either, they
    are those around a `passage` or, if the text lacks it, around the best one for `query`. Without
    a passage, they are around the first match of `query`.
    `index` tells apart documents that have the same id.
    """

    id: str
    filter: SearchFilter = SearchFilter()
    index: str | None = None
    query: str = ""
    passage: str = ""
    pages: tuple[int, int] | None = None
    start: int | None = None
    length: int = 100_000

    def __post_init__(self) -> None:
        _check_length(self.query)
        if self.length < 0 or (self.start or 0) < 0:
            raise UsageError("The start and the length cannot be negative.")
        if self.pages and not 1 <= self.pages[0] <= self.pages[1]:
            raise UsageError("Pages count from 1, and the first cannot come after the last.")


def _check_length(query: str) -> None:
    if len(query) > LONGEST_QUERY:
        raise UsageError(f"A query may have {LONGEST_QUERY:,} characters. Shorten it.")
