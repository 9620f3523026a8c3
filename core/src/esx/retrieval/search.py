"""Answer a request from any number of indices."""

from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from functools import partial
from typing import TypeVar

from esx.errors import Unavailable, UsageError
from esx.readers import Reader
from esx.retrieval.attempts import Attempt, Attempts
from esx.retrieval.file_types import type_name
from esx.retrieval.fusion import DEPTH, Ranked, by_view, fuse, nearest
from esx.retrieval.meaning import Meaning, QueryModels
from esx.retrieval.page import show_page
from esx.retrieval.query import read_query
from esx.retrieval.reading import read_document
from esx.retrieval.request import ReadRequest, SearchRequest
from esx.retrieval.scope import scope_of
from esx.retrieval.searcher import DocumentText, Results
from esx.retrieval.view import FACET_SIZE, Found, IndexView, Indices, Match

T = TypeVar("T")


class MergingSearcher:
    """The Searcher: it ranks the documents of all its targets as if they were in one index."""

    def __init__(self, targets: Sequence[Indices], models: QueryModels) -> None:
        self._targets, self._models = targets, models

    def search(self, request: SearchRequest) -> Results:
        return self._recovering(partial(_answer, request, self._models), request.filter.reader)

    def read(self, request: ReadRequest) -> DocumentText | None:
        return self._recovering(partial(read_document, request), request.filter.reader)

    def close(self) -> None:
        self._models.close()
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
        try:
            return [view for target in self._targets for view in target.views(reader)]
        except UsageError as error:
            if reader is None:
                raise
            # It is not their request that is at fault, and the message names indices and servers.
            raise Unavailable(str(error)) from None


def _answer(request: SearchRequest, models: QueryModels, views: Sequence[IndexView]) -> Results:
    query = read_query(request.query)
    scope = scope_of(request.filter, query.restrictions)
    # Without words, a filter lists its documents. A query of mere signs finds nothing.
    lists = query.excluded or query.restrictions or (scope and not request.query.strip())
    if not (views and (query.groups or lists)):
        return Results(facets=_facets([], request))
    by_date = request.sort == "date" or not query.groups
    alone, lacks_model = request.mode == "meaning", False
    meanings: dict[IndexView, Meaning] = {}
    if request.mode != "words" and not by_date:
        meanings, lacks_model = models.meanings(query.text, views, insist=alone)
    without_meaning = lacks_model or (alone and not (meanings or by_date))
    alone &= bool(meanings)
    wanted, attempts = request.offset + request.limit, Attempts(query, scope, views)
    if alone and not request.all:
        attempt = next(iter(attempts))  # Its words are only marked.
    else:
        depth = max(wanted, DEPTH) if meanings else wanted
        attempt, found, ranked = _by_words(request, attempts, views, depth, by_date=by_date)
    if alone:
        found, ranked = [], []
    has_words, left_out = any(each.total for each in found), False
    if meanings:
        match = attempt.match if request.all else attempts.unbending()
        near = nearest(meanings, match, max(wanted, DEPTH) if alone else DEPTH)
        left_out = alone and any(_lacks_vectors(view, meanings, match) for view in views)
        ranked = near if alone else fuse(ranked, near, meanings)
        found += _tallies(ranked, meanings, attempt.match if has_words else None, _folders(request))
    page, words = ranked[request.offset : wanted], attempts.subject_words() if meanings else 0
    if request.filter.reader:
        # A score would tell how many hidden documents have a word.
        for place, each in enumerate(page, request.offset + 1):
            each.score = 1 / place
    return Results(
        show_page(page, attempt, meanings, words, all_exact=request.all),
        sum(each.total for each in found),
        _facets(found, request),
        attempt.corrected(request.query) if has_words else None,
        attempt.nearest if has_words else bool(ranked) and not alone and query.is_short,
        left_out,
        without_meaning,
    )


def _lacks_vectors(view: IndexView, meanings: Mapping[IndexView, Meaning], match: Match) -> bool:
    if view in meanings:
        return meanings[view].vectors.lacks_any(match)
    return bool(view.counts([match])[0])


def _by_words(
    request: SearchRequest,
    attempts: Attempts,
    views: Sequence[IndexView],
    wanted: int,
    *,
    by_date: bool,
) -> tuple[Attempt, list[Found], list[Ranked]]:
    """The first attempt that finds anything, or else the last."""
    for attempt in attempts.exact() if request.all else attempts:
        match, ranking = attempt.match, attempt.ranking
        found = [
            view.find(match, ranking, wanted, by_date=by_date, facets=_folders(request))
            for view in views
        ]
        if any(each.total for each in found):
            break
    rows = [(view, one) for view, each in zip(views, found, strict=True) for one in each.candidates]
    rows.sort(key=lambda row: row[1].date if by_date else row[1].score, reverse=True)
    return attempt, found, [Ranked(view, one.score, one) for view, one in rows]


def _tallies(
    ranked: list[Ranked], meanings: Mapping[IndexView, Meaning], counted: Match | None, facets: int
) -> Iterator[Found]:
    """Count the documents that were found by meaning alone."""
    for view, own in by_view(ranked).items():
        if keys := [each.neighbour.key for each in own if each.neighbour and not each.candidate]:
            yield meanings[view].vectors.tally(keys, counted, facets=facets)


def _folders(request: SearchRequest) -> int:
    return request.folders if request.facets else 0


def _facets(found: list[Found], request: SearchRequest) -> dict[str, dict[str, int]]:
    if not request.facets:
        return {}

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
        "folder": dict(summed(counted("folder"))[: request.folders]),
        "year": dict(sorted(summed(counted("year")), reverse=True)),
    }
