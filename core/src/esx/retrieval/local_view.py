"""One embedded index, as of one commit of its words."""

from collections import Counter
from collections.abc import Callable, Hashable, Iterable, Sequence
from functools import partial
from math import log
from typing import TYPE_CHECKING, Any, NamedTuple

from msgspec import msgpack
from tantivy import DocAddress, Occur, Query, Searcher

from esx.readers import Reader
from esx.retrieval.local_query import LocalQueries, any_of, kinds, one_of, only
from esx.retrieval.local_vector_view import LocalVectorView, Words
from esx.retrieval.query import Term
from esx.retrieval.scope import Scope
from esx.retrieval.stems import Stemming
from esx.retrieval.view import Candidate, Found, Match, Ranking, Shown, Stored
from esx.targets.excerpts import Excerpt
from esx.targets.local_index import LocalIndex
from esx.targets.local_vectors import LocalVectors
from esx.targets.word_entries import PART, WHOLE

if TYPE_CHECKING:
    from esx.retrieval.vector_table import VectorTable

#: The best documents by the rough ranking are put in order by the fine one.
_RERANKED = 50
#: So few matching documents are asked for by their numbers.
_FEW = 1000
#: Of a text's parts in which the words meet, so many are looked at closely.
_CLOSEST = 3
_decode = msgpack.Decoder(Excerpt | str).decode


class _Best(NamedTuple):
    """A document's best entry."""

    score: float
    number: int
    address: DocAddress


class LocalView:
    def __init__(
        self,
        record: LocalIndex,
        searcher: Searcher,
        owners: tuple[str, ...],
        reader: Reader | None,
        table: Callable[[LocalIndex], "VectorTable"],
    ) -> None:
        self._table = table
        self._record, self._searcher, self._owners = record, searcher, owners
        self.size = max(searcher.num_docs - searcher.doc_freq("kind", WHOLE) - 1, 1)
        self._has_parts = bool(searcher.doc_freq("kind", PART))
        self.stemming = Stemming(dict(searcher.terms_with_prefix("language", "")))
        self._queries = LocalQueries(searcher, self.stemming, owners, reader)
        self._reader = reader
        if readable := self._queries.readable:
            self.size = max(self._count(only(*readable, without=[kinds(WHOLE)])), 1)

    def vectors(self) -> LocalVectorView | None:
        stored = LocalVectors(self._record)
        if not ((model := stored.model()) and stored.has_any(model, self._owners)):
            return None
        languages = list(self.stemming.languages)
        words = Words(self._queries, languages, self._among, self._tally, self._may_show)
        return LocalVectorView(model, self._record, partial(self._table, self._record), words)

    def identity(self, key: Any) -> Hashable:
        return int(key.number)

    def frequencies(self, terms: Sequence[Term]) -> list[int]:
        return [
            self._queries.estimated_frequency(term, self.size)
            or self._count(self._queries.texts_with(term))
            for term in terms
        ]

    def counts(self, matches: Sequence[Match]) -> list[int]:
        return [self._count(self._queries.documents(match)) for match in matches]

    def near(self, word: str, edits: int) -> Iterable[str]:
        return self._queries.near(word)

    def find(
        self, match: Match, ranking: Ranking, wanted: int, *, by_date: bool, facets: int
    ) -> Found:
        documents = self._queries.documents(match)
        total, counts = self._tally(documents, facets)
        wanted = min(wanted, total)
        if not wanted:
            candidates = []
        elif by_date:
            candidates = self._newest(documents, ranking, wanted)
        else:
            best = self._ranked(
                match, documents, ranking, total, min(max(wanted, _RERANKED), total)
            )
            candidates = [Candidate(each.score, 0, each) for each in best[:wanted]]
        return Found(total, candidates, counts)

    def show(
        self, keys: Sequence[Any], ranking: Ranking, complete: Match | None
    ) -> list[Shown | None]:
        numbers = [key.number for key in keys]
        inside = self._complete(complete, ranking, numbers) if complete else set()
        stored = [_decode(self._searcher.doc(key.address)["stored"][0]) for key in keys]
        by_id = self._record.excerpts([each for each in stored if isinstance(each, str)])
        excerpts = (by_id.get(each) if isinstance(each, str) else each for each in stored)
        closer = partial(self._closer, list(ranking.weights))
        return [
            Shown(self._record.name, excerpt, number in inside, partial(closer, number))
            if excerpt and self._may_show(excerpt)
            else None
            for excerpt, number in zip(excerpts, numbers, strict=True)
        ]

    def read(self, id: str, index: str | None, scope: Scope) -> Stored | None:
        found = self._record.document(id) if index in (None, self._record.name) else None
        if not found:
            return None
        number, source, fields = found
        stored = Stored.of(self._record.name, id, source, fields)
        if self._owners and not (stored.owner or "").startswith(self._owners):
            return None
        if not self._may_show(stored.excerpt):
            return None
        # The words may be a moment behind, so they are asked only if the scope could hide it.
        if scope and not self._among(self._queries.documents(Match((), scope=scope)), [number]):
            return None
        return stored

    def _closer(self, terms: Sequence[Term], number: int) -> list[Excerpt]:
        """The parts in which the terms may meet, or the whole text if a phrase lies across two."""
        entries, queries = one_of("number", [number]), self._queries
        own = only(entries, kinds(PART))
        hits = self._searcher.search(only(own, *queries.each(terms, "text")), _CLOSEST + 1).hits
        # Positions are slow to compare, so only if many parts have all the terms.
        if len(hits) > _CLOSEST and len(terms) > 1:
            hits = self._searcher.search(only(queries.together(terms), own), _CLOSEST).hits
        elif not hits and self._is_cut(entries, [term for term in terms if len(term.words) > 1]):
            wholes = (document for *_, document in self._record.added(number - 1, number))
            return list(filter(self._may_show, wholes))
        stored = (_decode(self._searcher.doc(address)["stored"][0]) for _, address in hits)
        return [part for part in stored if isinstance(part, Excerpt)]

    def _is_cut(self, entries: Query, phrases: list[Term]) -> bool:
        """Whether a document has one of these, and none of its parts has any."""

        def has(field: str) -> bool:
            query = only(entries, any_of(self._queries.each(phrases, field)))
            return bool(self._searcher.search(query, 1).hits)

        return bool(phrases) and has("whole") and not has("text")

    def _may_show(self, document: Excerpt) -> bool:
        """Its text comes from the record, which may have newer readers than the words have."""
        return self._reader is None or self._reader.may_read(document.readers)

    def _complete(self, complete: Match, ranking: Ranking, numbers: list[int]) -> set[int]:
        """Few hits have all the ranked words, and only then need the stop words be looked up."""
        ranked = tuple(group for group in complete.groups if group[0] in ranking.weights)
        likely = self._among(self._queries.documents(Match(ranked)), numbers)
        return self._among(self._queries.documents(complete), list(likely)) if likely else likely

    def _newest(self, documents: Query, ranking: Ranking, wanted: int) -> list[Candidate]:
        hits = self._searcher.search(documents, wanted, count=False, order_by_field="date").hits
        numbers = self._values("number", hits)
        best = {each.number: each for each in self._best_of(numbers, ranking)}
        return [
            Candidate(best[number].score, date, best[number])
            for number, (date, _) in zip(numbers, hits, strict=True)
        ]

    def _ranked(
        self, match: Match, documents: Query, ranking: Ranking, total: int, wanted: int
    ) -> list[_Best]:
        if total <= _FEW and (ranking.narrow or total <= _RERANKED):
            hits = self._searcher.search(documents, total, count=False).hits
            return self._by_length(self._best_of(self._values("number", hits), ranking))
        is_open = [set(group) for group in match.groups] == [set(ranking.weights)]
        is_open &= not (ranking.narrow or match.scope or match.excluded or self._queries.owned)
        query = self._queries.fine(ranking) if ranking.narrow else self._queries.rough(ranking)
        if is_open and wanted <= _RERANKED:
            # Any text with a term matches, unless it is a form in another language: that scores 0.
            head = self._best_of([each.number for each in self._best(query, wanted, None)], ranking)
            if len(head) == wanted and head[-1].score:
                return self._by_length(head)
        if not is_open:
            # Whether a part's document matches, only its entry for the whole can tell.
            query = only(query, any_of([documents, kinds(PART)]), without=[kinds(WHOLE)])
        found = self._best(query, wanted, documents)
        head, tail = found[:_RERANKED], found[_RERANKED:]
        if not ranking.narrow:
            head = self._best_of([each.number for each in head], ranking)
        head = self._by_length(head)
        scale = min(head[-1].score / tail[0].score, 1) if tail and tail[0].score else 1
        return head + [each._replace(score=each.score * scale) for each in tail]

    def _best_of(self, numbers: list[int], ranking: Ranking) -> list[_Best]:
        """The best entry of each of these documents, even if it has none of the terms."""
        among = one_of("number", numbers)
        chosen = Query.const_score_query(only(among, without=[kinds(WHOLE)]), 0)
        query = Query.boolean_query(
            [
                (Occur.Must, chosen),
                (Occur.Should, self._queries.fine(ranking, among)),
            ]
        )
        return self._best(query, len(numbers), None)

    def _best(self, query: Query, wanted: int, documents: Query | None) -> list[_Best]:
        """The best entry of each of the best documents. One book may fill a whole round."""
        found: list[_Best] = []
        seen: set[int] = set()
        size = wanted * 2 if self._has_parts else wanted
        while len(found) < wanted:
            unseen = only(query, without=[one_of("number", seen)]) if seen else query
            hits = self._searcher.search(unseen, size, count=False).hits
            new = []
            values = zip(
                hits, self._values("number", hits), self._values("parts", hits), strict=True
            )
            for (score, address), number, parts in values:
                if parts and number not in seen:
                    seen.add(number)
                    new.append(_Best(score, number, address))
            if documents:
                matching = self._among(documents, [each.number for each in new])
                new = [each for each in new if each.number in matching]
            found += new
            if len(hits) < size:
                break
            size *= 4
        return found[:wanted]

    def _by_length(self, best: list[_Best]) -> list[_Best]:
        """Among many parts, one will match well by mere chance. So a long text counts for less."""
        parts = self._searcher.fast_field_values("parts", [each.address for each in best])
        scaled = (
            each._replace(score=each.score / (1 + log(count or 1) / 25))
            for each, count in zip(best, parts, strict=True)
        )
        return sorted(scaled, key=lambda each: (-each.score, each.number))

    def _tally(self, documents: Query, facets: int) -> tuple[int, dict[str, Counter[str]]]:
        """The facets give the total too, which saves a second pass over the documents."""
        if not facets:
            return self._count(documents), {}
        aggregations = {
            name: {"terms": {"field": name, "size": size, "segment_size": 20_000}}
            for name, size in (("type", 500), ("folder", facets), ("year", 10_000))
        }
        counted = self._searcher.aggregate(documents, aggregations)
        counts = {
            name: Counter({str(row["key"]): row["doc_count"] for row in each["buckets"]})
            for name, each in counted.items()
        }
        return counts["type"].total() + counted["type"]["sum_other_doc_count"], counts

    def _among(self, documents: Query, numbers: list[int]) -> set[int]:
        query = only(one_of("number", numbers), documents)
        hits = self._searcher.search(query, len(numbers), count=False).hits if numbers else []
        return set(self._values("number", hits))

    def _values(self, field: str, hits: list[tuple[Any, DocAddress]]) -> list[int]:
        values = self._searcher.fast_field_values(field, [address for _, address in hits])
        return [int(value or 0) for value in values]

    def _count(self, query: Query) -> int:
        counted = self._searcher.aggregate(query, {"all": {"value_count": {"field": "number"}}})
        return int(counted["all"]["value"])
