"""What a search gives, and what gives it."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Protocol, overload

from msgspec import Struct

from esx.model import Section
from esx.retrieval.request import ReadRequest, SearchRequest


class Hit(Struct, frozen=True):
    """A document that was found, and the passage of it that answers best.

    `matches` are the start and end of each matched word in `passage`. `page` and `section` say
    where the passage is, and `link` opens there. `date` is ISO 8601 in UTC. A hit is not `exact`
    if it lacks a word of the query, or was found by a corrected spelling or by meaning alone.
    """

    index: str
    id: str
    score: float
    title: str
    location: str
    passage: str
    matches: list[tuple[int, int]] = []
    page: int | None = None
    section: str | None = None
    link: str | None = None
    date: str | None = None
    type: str | None = None
    exact: bool = True


@dataclass(frozen=True)
class Results(Sequence[Hit]):
    """One page of hits, best or newest first.

    `total` and `facets` count all the documents found: `facets` by "type", "folder" and "year".
    `corrected` is the query that was searched, if a spelling was changed. `nearest` says that no
    document has all that the query requires, and that these have some of it. `left_out` says
    that a search by meaning alone passed over documents, since they have no vectors.
    `without_meaning` says that a model could not be had, or that a search by meaning alone had to
    go by words.
    """

    hits: tuple[Hit, ...] = ()
    total: int = 0
    facets: Mapping[str, Mapping[str, int]] = field(default_factory=dict)
    corrected: str | None = None
    nearest: bool = False
    left_out: bool = False
    without_meaning: bool = False

    @overload
    def __getitem__(self, index: int) -> Hit: ...
    @overload
    def __getitem__(self, index: slice) -> Sequence[Hit]: ...
    def __getitem__(self, index: int | slice) -> Hit | Sequence[Hit]:
        return self.hits[index]

    def __len__(self) -> int:
        return len(self.hits)

    def __iter__(self) -> Iterator[Hit]:
        return iter(self.hits)


class DocumentText(Struct, frozen=True, kw_only=True):
    """A document, described as in a hit, and its text from `start` to `end`.

    Every offset counts code points from the start of the whole text, which has `length` of them
    and, if it has pages, ends on page `pages`. `more` says that the range was cut short.
    `sections` are those that the range touches, and `matches` the query's words in it. `focus` is
    the passage or match that it was chosen for, and `has_passage` says that it is the very passage
    that was asked for. `previous_match` and `next_match` are the nearest outside the range. `owner`
    and `resource` say which job read it, and from what.
    """

    index: str
    id: str
    title: str
    location: str
    link: str | None
    date: str | None
    type: str | None
    length: int
    pages: int | None
    start: int
    end: int
    more: bool
    text: str
    sections: list[Section]
    matches: list[tuple[int, int]]
    focus: int | None
    has_passage: bool
    previous_match: int | None
    next_match: int | None
    owner: str | None
    resource: str | None


class Searcher(Protocol):
    """Searches some indices. It may stay open while crawls write, and threads may share it."""

    def search(self, request: SearchRequest) -> Results:
        """Raises UsageError for a faulty request or a missing index, and else Unavailable."""

    def read(self, request: ReadRequest) -> DocumentText | None:
        """None if there is no such document, or the filter hides it. Raises as `search` does."""

    def close(self) -> None:
        """Release its files and connections."""
