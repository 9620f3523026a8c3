"""Some indices of a cluster that have one mapping."""

import logging
from collections.abc import Callable, Hashable, Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from functools import cache, partial
from math import inf
from typing import Any, TypeVar

from esx.cluster import Cluster, Json, Refusal, chunks
from esx.cluster.faults import TOO_MANY_CLAUSES
from esx.errors import Unavailable
from esx.readers import Reader
from esx.retrieval.cluster_excerpts import long_excerpt
from esx.retrieval.cluster_facets import bucket_counts, facet_aggregations, read_facets
from esx.retrieval.cluster_fields import ClusterFields
from esx.retrieval.cluster_query import ClusterQueries, any_of, by_length, partitions
from esx.retrieval.cluster_readers import readable_by
from esx.retrieval.cluster_requests import ClusterRequests
from esx.retrieval.cluster_vector_view import RANKED_SOURCE, ClusterVectorView, Words
from esx.retrieval.passages import Marker
from esx.retrieval.query import Term
from esx.retrieval.scope import Scope
from esx.retrieval.stems import UNKNOWN, Stemming
from esx.retrieval.view import Candidate, Found, Match, Ranking, Shown, Stored, idf
from esx.targets.analysis import fold, index_terms, words_of
from esx.targets.cluster_owners import (
    OWNER_FIELDS,
    list_owners,
    owned_by,
    tolerating_text,
)
from esx.targets.cluster_vectors import PASSAGES
from esx.targets.excerpts import Excerpt
from esx.targets.fields import first_text

log = logging.getLogger("esx")
T = TypeVar("T")

# Up to this many characters, a hit's text is loaded whole.
_LONGEST_LOADED = 100_000
_PAGE, _HIGHLIGHTED_AT_ONCE = 200, 4
_NEVER_SHOWN = ["attachment", PASSAGES]
# An index without esx's analysis cannot tell C++ from C, so this many documents are looked through.
_MOST_SIGNED = 2000
# Seeking the words near one reads much of an index's dictionary.
_MOST_LOOKED_UP = 20


class ClusterView:
    """Requests go to `name`, so that an alias keeps its filter, and see only `indices` of it."""

    def __init__(
        self,
        cluster: Cluster,
        name: str,
        indices: list[str] | None,
        fields: ClusterFields,
        owners: Sequence[str],
        reader: Reader | None,
    ) -> None:
        self._cluster, self._name, self._fields = cluster, name, fields
        self._requests = ClusterRequests(cluster, name)
        self._search, own = self._requests.search, self._requests.filters
        if indices:
            own.append({"terms": {"_index": indices}})
        # Where the mapping has no owner, the jobs' documents cannot be told from others.
        if owners and (fields.owner or not fields.texts):
            listing = tolerating_text(partial(self._search, {"match_all": {}}))
            own.append(owned_by(list_owners(listing, fields.owner or OWNER_FIELDS[0], owners)))
        if reader:
            own.append(readable_by(reader, fields, self._search))
        self._by_language = {
            "languages": {"terms": {"field": fields.language, "size": 200, "missing": UNKNOWN}}
        }
        reply = self._requests.count(
            {"match_all": {}}, self._by_language if fields.language else {}
        )
        self.size = int(reply["hits"]["total"]["value"])
        languages = bucket_counts(reply.get("aggregations", {}).get("languages", {}))
        self.stemming = Stemming(languages or {UNKNOWN: self.size})
        self._queries = ClusterQueries(fields, self.stemming, cache(self._requests.values_from))
        self._prepared: set[str] = set()
        self._near: dict[str, list[str]] = {}
        self._frequencies: dict[Term, int] = {}

    def vectors(self) -> ClusterVectorView | None:
        model, field = self._fields.model, self._fields.vector
        # The model stays on record when the last of its vectors has gone.
        if not (model and field and self._counted(lambda: [{"term": {"esx.model": model.key}}])[0]):
            return None
        words = Words(
            self._fields,
            self._requests.filters,
            self._documents,
            self._search,
            self._requests.post,
            _these,
            self._sources,
        )
        return ClusterVectorView(model, field, words)

    def identity(self, key: Any) -> Hashable:
        return _identity(key)

    def frequencies(self, terms: Sequence[Term]) -> list[int]:
        self._prepare(terms)
        self._count_terms(terms)
        self._count_terms(self._with_missed_forms([t for t in terms if not self._frequencies[t]]))
        return [self._frequencies[term] for term in terms]

    def counts(self, matches: Sequence[Match]) -> list[int]:
        return self._counted(lambda: list(map(self._queries.documents, matches)))

    def near(self, word: str, edits: int) -> Iterable[str]:
        return self._near[word] if word in self._near else self._suggested([word], edits)[word]

    def find(
        self, match: Match, ranking: Ranking, wanted: int, *, by_date: bool, facets: int
    ) -> Found:
        terms = _terms_of(match)
        self._prepare(terms)
        if (
            any(each.key == "under" for each in match.scope.conditions)
            and not self._fields.locations
        ):
            log.warning(
                "%s does not index its documents' locations, so none counts as under a place."
                " If esx wrote it, run esx migrate --upgrade on it.",
                self._name,
            )
        # OpenSearch 3 has dropped a constant factor from BM25.
        server = self._cluster.info()
        scale = 2.2 if server.opensearch and server.version >= (3,) else 1
        boosts = {
            term: scale * weight / idf(self._frequencies[term], self.size)
            for term, weight in ranking.weights.items()
            if term in self._frequencies
        }

        def attempt() -> Found:
            query = by_length(self._queries.ranked(match, ranking, boosts))
            body = {
                "size": 0 if by_date else wanted,
                "_source": RANKED_SOURCE,
                "track_total_hits": True,
                "aggs": facet_aggregations(self._fields, facets) if facets else {},
            }
            # A term's frequency is that in all the shards, not in each.
            reply = self._search(query, body, {"search_type": "dfs_query_then_fetch"})
            total = int(reply["hits"]["total"]["value"])
            candidates = [Candidate(hit["_score"], 0, hit) for hit in reply["hits"]["hits"]]
            if by_date and total:
                candidates = self._newest(query, wanted)
            return Found(
                total, candidates, read_facets(self._fields, reply.get("aggregations", {}))
            )

        found = self._forgiving(attempt)
        if ranking.narrow and (left := self._queries.fields_left_out(len(terms))):
            log.warning("%s has too many fields for one query: %s were left out.", self._name, left)
        if not self._queries.patterns and any(term.prefix for term in terms):
            log.warning(
                "%s refused a search for patterns, so * stands for only 50 words.", self._name
            )
        return found

    def show(
        self, keys: Sequence[Any], ranking: Ranking, complete: Match | None
    ) -> list[Shown | None]:
        inside = set()
        if complete:
            # A query too large for the server has more words than any document is likely to.
            with suppress(Refusal):
                query = {"bool": {"filter": [_these(keys), self._queries.documents(complete)]}}
                reply = self._search(query, {"size": len(keys), "_source": False})
                inside = set(map(_identity, reply["hits"]["hits"]))
        # A server may take a second to highlight one book.
        with ThreadPoolExecutor(_HIGHLIGHTED_AT_ONCE) as threads:
            found = threads.map(partial(self._fragments, ranking=ranking), keys)
            excerpts = dict(zip(map(_identity, keys), found, strict=True))
        unread = [hit for hit in keys if not excerpts[_identity(hit)]]
        for page in chunks(unread, _PAGE):
            excerpts.update(self._whole(_these(page), {"size": len(page)}))
        return [
            Shown(key[0], excerpt, key in inside) if (excerpt := excerpts[key]) else None
            for key in map(_identity, keys)
        ]

    def read(self, id: str, index: str | None, scope: Scope) -> Stored | None:
        named = [{"term": {"_index": index}}] if index else []

        def attempt() -> Json:
            inside = self._queries.documents(Match((), scope=scope))
            query = {"bool": {"filter": [{"ids": {"values": [id]}}, *named, inside]}}
            return self._search(query, {"size": 1, "_source": {"excludes": _NEVER_SHOWN}})

        for hit in self._forgiving(attempt)["hits"]["hits"]:
            source = hit.get("_source", {})
            return Stored.of(hit["_index"], id, source, self._fields.layout_of(source))
        return None

    def _documents(self, match: Match) -> Json:
        self._prepare(_terms_of(match))
        return self._queries.documents(match)

    def _sources(self, hits: Sequence[Json]) -> list[Json | None]:
        found = {}
        for page in chunks(hits, _PAGE):
            options = {"size": len(page), "_source": {"excludes": _NEVER_SHOWN}}
            for hit in self._search(_these(page), options)["hits"]["hits"]:
                found[_identity(hit)] = hit.get("_source", {})
        return [found.get(_identity(hit)) for hit in hits]

    def _fragments(self, hit: Json, ranking: Ranking) -> Excerpt | None:
        def fetch(options: Json) -> Json | None:
            hits = self._search(_these([hit]), options)["hits"]["hits"]
            return hits[0] if hits else None

        length = first_text(hit.get("_source", {}), "esx.length") or ""
        if not length.isdecimal() or int(length) <= _LONGEST_LOADED:
            return None
        texts = [name for layout in self._fields.layouts for name in layout.text]
        language = first_text(hit["_source"], "esx.language")
        highlighted = partial(self._queries.highlighted, language=language)
        marker = Marker(ranking, self.stemming, language)
        # A server may lack scripts or forbid them, and an old mapping may refuse to highlight.
        with suppress(Refusal, Unavailable):
            # The server loads the whole text for each request, so this one is spared if it can be.
            without_text = {"_source": {"excludes": [*texts, "attachment", "esx"]}}
            rest = (len(self._fields.layouts) > 1 and fetch(without_text)) or {}
            layout = self._fields.layout_of(rest.get("_source", {}))
            return long_excerpt(layout, ranking, marker, fetch, highlighted)
        return None

    def _whole(self, query: Json, options: Json) -> Iterator[tuple[tuple[str, str], Excerpt]]:
        reply = self._search(query, options | {"_source": {"excludes": _NEVER_SHOWN}})
        for hit in reply["hits"]["hits"]:
            source = hit.get("_source", {})
            yield _identity(hit), Excerpt.of(hit["_id"], source, self._fields.layout_of(source))

    def _newest(self, query: Json, wanted: int) -> list[Candidate]:
        """A document's date is in the first of several fields, so each is sorted on its own."""
        options = {"size": wanted, "_source": RANKED_SOURCE, "track_scores": True}
        found = []
        for field, own in partitions(self._fields.dates):
            order = {field: {"order": "desc", "numeric_type": "date", "unmapped_type": "date"}}
            reply = self._search(
                {"bool": {"must": query, "filter": own}}, options | {"sort": order}
            )
            hits = reply["hits"]["hits"]
            found += [Candidate(hit["_score"], hit["sort"][0] / 1000, hit) for hit in hits]
        if len(found) < wanted:
            dated = [{"exists": {"field": field}} for field in self._fields.dates]
            hits = self._search({"bool": {"must": query, "must_not": dated}}, options)["hits"][
                "hits"
            ]
            found += [Candidate(hit["_score"], -inf, hit) for hit in hits]
        return found

    def _count_terms(self, terms: Sequence[Term]) -> None:
        found = self._counted(lambda: self._queries.terms(terms))
        self._frequencies.update(zip(terms, found, strict=True))

    def _with_missed_forms(self, absent: list[Term]) -> list[Term]:
        """Those that the index has in a form that was not guessed, and so are not misspelt."""
        forms, main = self._queries.forms, self._fields.texts[:1]
        guessed = [
            term
            for term in absent
            if term.is_word and any(forms.are_guessed(term.words[0], field) for field in main)
        ]
        self._look_near(term.words[0] for term in guessed)
        return [t for t in guessed if forms.learn(t.words[0], self._near.get(t.words[0], ()))]

    def _prepare(self, terms: Sequence[Term]) -> None:
        """Learn which guesses are worth a clause, and make up for a lack of esx's analysis."""
        queries = self._queries
        new = sorted({term.words[0] for term in terms if term.is_word} - self._prepared)
        self._forgiving(partial(self._confirm_forms, new))
        self._prepared.update(new)
        if self._fields.knows_signs:
            return
        self._look_near(word for term in terms for word in term.words)
        for word, near in self._near.items():
            if same := [each for each in near if fold(words_of(each)[0]) == fold(word)]:
                queries.spellings[word] = same
        for term in terms:
            if term.has_sign and term not in queries.signed:
                queries.signed[term] = self._forgiving(partial(self._with_sign, term))

    def _confirm_forms(self, words: list[str]) -> None:
        for some in chunks(words, self._queries.at_once):
            if doubtful := self._queries.doubtful(some):
                buckets = self._requests.buckets(list(doubtful.values()), self._by_language)
                for (word, field), bucket in zip(doubtful, buckets, strict=True):
                    self._queries.forms.confirm(word, field, bucket_counts(bucket["languages"]))

    def _look_near(self, words: Iterable[str]) -> None:
        new = [
            w for w in dict.fromkeys(words) if w.isalpha() and len(w) > 2 and w not in self._near
        ]
        self._near |= self._suggested(new[:_MOST_LOOKED_UP], 2)

    def _with_sign(self, term: Term) -> list[str]:
        wanted, found = f" {' '.join(index_terms(term.typed).split())} ", []
        for start in range(0, _MOST_SIGNED, _PAGE):
            page = list(self._whole(self._queries.terms([term])[0], {"from": start, "size": _PAGE}))
            for _, document in page:
                terms = index_terms(" ".join([*document.titles, document.text])).split()
                found += [document.id] if wanted in f" {' '.join(terms)} " else []
            if len(page) < _PAGE:
                return found
        log.warning(
            "%s indexes %s without its sign, which was looked for in only the best %s documents.",
            *(self._name, term.typed, f"{_MOST_SIGNED:,}"),
        )
        return found

    def _suggested(self, words: list[str], edits: int) -> dict[str, list[str]]:
        texts = [field for field in self._fields.texts if field.is_split][:4]
        options: Json = {"max_edits": edits, "prefix_length": 0, "min_word_length": 3, "size": 20}
        # By default, nothing is suggested for a word that the index has.
        options |= {"suggest_mode": "always", "max_term_freq": 2**30}
        suggest = {
            f"{number} {field.name}": {
                "text": word,
                "term": options | {"field": field.unstemmed},
            }
            for number, word in enumerate(words)
            for field in texts
        }
        found: dict[str, list[str]] = {word: [] for word in words}
        if suggest:
            # An alias over several mappings may lack a field in some.
            with suppress(Refusal, Unavailable):
                reply = self._search({"match_none": {}}, {"size": 0, "suggest": suggest})
                for label, entries in reply.get("suggest", {}).items():
                    near = (option["text"] for entry in entries for option in entry["options"])
                    found[words[int(label.split()[0])]] += (
                        w for w in near if len(words_of(w)) == 1
                    )
        return {word: list(dict.fromkeys(near)) for word, near in found.items()}

    def _counted(self, queries: Callable[[], list[Json]]) -> list[int]:
        def attempt() -> list[int]:
            batches = chunks(queries(), self._queries.at_once)
            buckets = (each for some in batches for each in self._requests.buckets(some, {}))
            return [bucket["doc_count"] for bucket in buckets]

        return self._forgiving(attempt)

    def _forgiving(self, attempt: Callable[[], T]) -> T:
        """A server may forbid patterns. Any other fault shows again at the second try."""
        try:
            return self._fitting(attempt)
        except (Refusal, Unavailable):
            if not self._queries.patterns:
                raise
        self._queries.patterns = False
        found = self._fitting(attempt)
        if not self._fields.knows_signs:
            log.warning(
                "%s refused a search for patterns, so a word inside a file's name or a longer term"
                " is not found, and one with other accents than were typed may be missed."
                " If esx wrote it, run esx migrate --upgrade on it.",
                self._name,
            )
        return found

    def _fitting(self, attempt: Callable[[], T]) -> T:
        while True:
            try:
                return attempt()
            except Refusal as error:
                if TOO_MANY_CLAUSES not in error.reason or not self._queries.shrink():
                    raise


def _terms_of(match: Match) -> list[Term]:
    return [*match.excluded, *(term for group in match.groups for term in group)]


def _identity(hit: Json) -> tuple[str, str]:
    return hit["_index"], hit["_id"]


def _these(hits: Sequence[Json]) -> Json:
    ids: dict[str, list[str]] = {}
    for index, id in map(_identity, hits):
        ids.setdefault(index, []).append(id)
    return any_of(
        {"bool": {"filter": [{"term": {"_index": index}}, {"ids": {"values": values}}]}}
        for index, values in ids.items()
    )
