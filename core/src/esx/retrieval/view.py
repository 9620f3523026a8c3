"""What a search asks of one index. How to match, rank and show is decided for all of them."""

from collections import Counter
from collections.abc import Callable, Hashable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from math import log
from typing import Any, NamedTuple, Protocol

from esx.embedding.model import Model
from esx.embedding.passages import Span
from esx.readers import Reader
from esx.retrieval.query import Group, Term
from esx.retrieval.scope import Scope
from esx.retrieval.stems import Stemming
from esx.targets.excerpts import Excerpt
from esx.targets.fields import SearchFields, first_text

#: The most values in the facet by type.
FACET_SIZE = 20


@dataclass(frozen=True)
class Match:
    """The documents in `scope` that have a term of each group, and none of the `excluded`."""

    groups: tuple[Group, ...]
    excluded: tuple[Term, ...] = ()
    scope: Scope = field(default_factory=Scope)


@dataclass(frozen=True)
class Ranking:
    """BM25 of the terms, with `weights` in place of the inverse document frequency in one index.

    So scores from several indices can be compared. `phrases` are bonuses for words in a row.
    `title` multiplies a match there, and `other_form` a match of another form than the typed one.
    """

    weights: Mapping[Term, float]
    phrases: Mapping[Term, float]
    title: float
    other_form: float
    #: Whether few documents are likely to match, so that all of them can be ranked with care.
    narrow: bool


class Candidate(NamedTuple):
    """`date` is in seconds since 1970, and known only when sorting by it. `key` is the view's."""

    score: float
    date: float
    key: Any


@dataclass(frozen=True)
class Found:
    """`facets` count by "type", "folder" and "year", with each type as it is stored."""

    total: int
    candidates: list[Candidate]
    facets: dict[str, Counter[str]]


@dataclass(frozen=True)
class Shown:
    """Where `excerpt` is one part of a text, `closer` gives others that may show more terms."""

    index: str
    excerpt: Excerpt
    is_complete: bool
    closer: Callable[[], Sequence[Excerpt]] = tuple


@dataclass(frozen=True)
class Stored:
    """A whole document, with the `owner` and `resource` of its `esx` object."""

    index: str
    excerpt: Excerpt
    owner: str | None
    resource: str | None

    @classmethod
    def of(cls, index: str, id: str, source: dict[str, Any], fields: SearchFields) -> "Stored":
        owner, resource = first_text(source, "esx.owner"), first_text(source, "esx.resource")
        return cls(index, Excerpt.of(id, source, fields), owner, resource)


class Neighbour(NamedTuple):
    """A document by its nearest passage. `key` is the view's, as a Candidate's is."""

    cosine: float
    key: Any
    span: Span


class VectorView(Protocol):
    """The vectors of an IndexView. It sees no document that the IndexView does not."""

    model: Model

    def nearest(self, query: Any, match: Match, wanted: int) -> list[Neighbour]:
        """Among the documents of `match`, nearest first."""

    def lacks_any(self, match: Match) -> bool:
        """Whether a document of `match` was stored without vectors."""

    def languages(self, keys: Sequence[Any]) -> list[str | None]:
        """That of each candidate or neighbour, or None if it has no vectors."""

    def tally(self, keys: Sequence[Any], outside: Match | None, *, facets: int) -> Found:
        """Count those of these documents that are not in `outside`."""

    def show(self, neighbours: Sequence[Neighbour]) -> list[Shown | None]:
        """Each one's passage. None for a document that has gone since it was found."""


class IndexView(Protocol):
    """An index, or several of one mapping, for the length of one search."""

    #: The number of texts among which `frequencies` counts.
    size: int
    stemming: Stemming

    def vectors(self) -> VectorView | None:
        """None if it has none."""

    def identity(self, key: Any) -> Hashable:
        """The same for a candidate and a neighbour that are one document."""

    def frequencies(self, terms: Sequence[Term]) -> list[int]:
        """How many texts have each term."""

    def counts(self, matches: Sequence[Match]) -> list[int]:
        """How many documents each match has."""

    def near(self, word: str, edits: int) -> Iterable[str]:
        """Words of the index that may be within so many edits of this one."""

    def find(
        self, match: Match, ranking: Ranking, wanted: int, *, by_date: bool, facets: int
    ) -> Found:
        """The best or the newest documents. A larger `wanted` only adds to the end.

        `facets` is the most folders to count by. With 0, no facet is counted.
        """

    def show(
        self, keys: Sequence[Any], ranking: Ranking, complete: Match | None
    ) -> list[Shown | None]:
        """Text around each candidate's best passage, and whether it is also in `complete`.

        None for a document that has gone since it was found.
        """

    def read(self, id: str, index: str | None, scope: Scope) -> Stored | None:
        """The document with this id, if it is in the scope and, where one is named, the index."""


class Indices(Protocol):
    """The indices of one target that are searched. Threads may share it."""

    def views(self, reader: Reader | None) -> list[IndexView]:
        """Each as it is now, less what the reader may not read. Raises UsageError if it is gone."""

    def recover(self, fault: BaseException) -> bool:
        """Mend what may have made a view fail. True if it is worth searching again."""

    def close(self) -> None:
        """Release files and connections."""


def idf(frequency: int, size: int) -> float:
    """The inverse document frequency, as Lucene and tantivy work it out."""
    return log(1 + (max(size - frequency, 0) + 0.5) / (frequency + 0.5))
