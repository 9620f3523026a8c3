"""The vectors of one embedded index. Its words say which documents a search may see."""

from collections import Counter
from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, Any, NamedTuple

from tantivy import Query

from esx.embedding.model import Model
from esx.retrieval.local_query import LocalQueries, one_of, only
from esx.retrieval.stems import UNKNOWN
from esx.retrieval.view import Found, Match, Neighbour, Shown
from esx.targets.excerpts import Excerpt
from esx.targets.local_index import LocalIndex
from esx.targets.local_vectors import LocalVectors

if TYPE_CHECKING:
    from esx.retrieval.vector_table import VectorTable


class Words(NamedTuple):
    """What the view of the same index's words lends to this one."""

    queries: LocalQueries
    languages: Sequence[str]
    among: Callable[[Query, list[int]], set[int]]
    tally: Callable[[Query, int], tuple[int, dict[str, Counter[str]]]]
    may_show: Callable[[Excerpt], bool]


class _Key(NamedTuple):
    number: int


class LocalVectorView:
    def __init__(
        self, model: Model, record: LocalIndex, table: Callable[[], "VectorTable"], words: Words
    ) -> None:
        self.model, self._record, self._table, self._words = model, record, table, words

    def nearest(self, query: Any, match: Match, wanted: int) -> list[Neighbour]:
        """Every passage is compared, and the documents are then tried from the nearest on."""
        scan = self._table().scan(self.model, query)
        documents = self._words.queries.documents(match)
        found: list[tuple[int, float]] = []
        for numbers, cosines in scan.from_the_nearest(wanted + wanted // 4):
            allowed = self._words.among(documents, numbers)
            found += (row for row in zip(numbers, cosines, strict=True) if row[0] in allowed)
            if len(found) >= wanted or len(found) == self._words.tally(documents, False)[0]:
                break
        return [
            Neighbour(cosine, _Key(number), scan.best_span(number))
            for number, cosine in found[:wanted]
        ]

    def lacks_any(self, match: Match) -> bool:
        documents = self._words.queries.documents(match)
        lacking = LocalVectors(self._record).lacking(self.model)
        return any(self._words.among(documents, numbers) for numbers in lacking)

    def languages(self, keys: Sequence[Any]) -> list[str | None]:
        numbers = [key.number for key in keys]
        left, found = LocalVectors(self._record).with_vectors(numbers, self.model), dict[int, str]()
        for language in self._words.languages:
            inside = self._words.among(one_of("language", [language]), list(left))
            found |= dict.fromkeys(inside, language)
            left -= inside
        return list(map((found | dict.fromkeys(left, UNKNOWN)).get, numbers))

    def tally(self, keys: Sequence[Any], outside: Match | None, *, facets: int) -> Found:
        queries, these = self._words.queries, one_of("number", [key.number for key in keys])
        counted = [queries.documents(outside)] if outside else []
        documents = only(these, queries.documents(Match(())), without=counted)
        total, counts = self._words.tally(documents, facets)
        return Found(total, [], counts)

    def show(self, neighbours: Sequence[Neighbour]) -> list[Shown | None]:
        return list(map(self._shown, neighbours))

    def _shown(self, neighbour: Neighbour) -> Shown | None:
        number = neighbour.key.number
        for _, _, _, document in self._record.added(number - 1, number):
            if self._words.may_show(document):
                return Shown(self._record.name, document.slice(*neighbour.span), False)
        return None
