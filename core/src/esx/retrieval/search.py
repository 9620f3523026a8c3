"""Answer a request from any number of indices."""

from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from functools import cache, partial
from typing import TypeVar

from esx.readers import Reader
from esx.retrieval.attempts import Attempt, Attempts
from esx.retrieval.file_types import type_name
from esx.retrieval.hits import make_hit
from esx.retrieval.passages import Marker
from esx.retrieval.query import read_query
from esx.retrieval.reading import read_document
from esx.retrieval.request import ReadRequest, SearchRequest
from esx.retrieval.scope import scope_of
from esx.retrieval.searcher import DocumentText, Hit, Results
from esx.retrieval.view import FACET_SIZE, Candidate, Found, IndexView, Indices

T = TypeVar("T")


class MergingSearcher:
    """The Searcher: it ranks the documents of all its targets as if they were in one index."""

    def __init__(self, targets: Sequence[Indices]) -> None:
        self._targets = targets

    def search(self, request: SearchRequest) -> Results:
        return self._recovering(partial(_answer, request), request.filter.reader)

    def read(self, request: ReadRequest) -> DocumentText | None:
        return self._recovering(partial(read_document, request), request.filter.reader)

    def close(self) -> None:
        for target in self._targets:
            target.close()

    def _recovering(self, ask: Callable[[Sequence[IndexView]], T], reader: Reader | None) -> T:
        try:
            return ask(self._views(reader))
        except BaseException as fault:
            if not sum(target.recover(fault) for target in self._targets):
                raise
        return ask(self._views(reader))

    def _views(self, reader: Reader | None) -> list[IndexView]:
        return [view for target in self._targets for view in target.views(reader)]


def _answer(request: SearchRequest, views: Sequence[IndexView]) -> Results:
    query = read_query(request.query)
    scope = scope_of(request.filter, query.restrictions)
    # Without words, a filter lists its documents. A query of mere signs finds nothing.
    lists = query.excluded or query.restrictions or (scope and not request.query.strip())
    if views and (query.groups or lists):
        by_date = request.sort == "date" or not query.groups
        wanted = request.offset + request.limit
        attempts = Attempts(query, scope, views)
        for attempt in attempts.exact() if request.all else attempts:
            match, ranking = attempt.match, attempt.ranking
            found = [
                view.find(match, ranking, wanted, by_date=by_date, facets=request.facets)
                for view in views
            ]
            if total := sum(each.total for each in found):
                ranked = [
                    (view, candidate)
                    for view, each in zip(views, found, strict=True)
                    for candidate in each.candidates
                ]
                ranked.sort(key=lambda row: row[1].date if by_date else row[1].score, reverse=True)
                return Results(
                    _hits(ranked[request.offset : wanted], attempt),
                    total,
                    _facets(found) if request.facets else {},
                    attempt.corrected(request.query),
                    attempt.nearest,
                )
    return Results(facets=_facets([]) if request.facets else {})


def _hits(page: list[tuple[IndexView, Candidate]], attempt: Attempt) -> tuple[Hit, ...]:
    hits: dict[int, Hit] = {}
    for view in dict.fromkeys(view for view, _ in page):
        own = {place: candidate for place, (each, candidate) in enumerate(page) if each is view}
        keys = [candidate.key for candidate in own.values()]
        shown = view.show(keys, attempt.ranking, attempt.complete)
        marker = cache(partial(Marker, attempt.ranking, view.stemming))
        for (place, candidate), each in zip(own.items(), shown, strict=True):
            if each:
                exact = attempt.exact or each.is_complete
                hits[place] = make_hit(each, candidate.score, exact, marker(each.excerpt.language))
    return tuple(hits[place] for place in sorted(hits))


def _facets(found: list[Found]) -> dict[str, dict[str, int]]:
    def counted(facet: str) -> Iterable[tuple[str, int]]:
        return (row for each in found for row in each.facets.get(facet, {}).items())

    def summed(rows: Iterable[tuple[str | None, int]]) -> list[tuple[str, int]]:
        sums: Counter[str] = Counter()
        for value, count in rows:
            if value:
                sums[value] += count
        return sorted(sums.items(), key=lambda row: (-row[1], row[0]))

    return {
        "type": dict(summed((type_name(value), n) for value, n in counted("type"))[:FACET_SIZE]),
        "folder": dict(summed(counted("folder"))[:FACET_SIZE]),
        "year": dict(sorted(summed(counted("year")), reverse=True)),
    }
