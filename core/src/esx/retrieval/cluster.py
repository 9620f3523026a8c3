"""Search a cluster's indices, whoever wrote them."""

from collections.abc import Iterator
from typing import Literal

import msgspec

from esx.cluster import Cluster, Json, Refusal, check_shards, chunks, mapped_fields, path
from esx.errors import EsxError, UsageError
from esx.retrieval.highlight import make_hit
from esx.retrieval.lucene_regex import token_pattern, tokens_of
from esx.retrieval.query import Query, Term
from esx.retrieval.searcher import Hit
from esx.targets.fields import SearchFields, texts_at

#: For documents that esx did not write.
_USUAL = SearchFields(
    title=("title", "meta.title", "name", "subject", "headline", "file.filename"),
    text=("content", "body", "text", "description", "abstract", "message"),
    link="url",
)
_TEXT_TYPES = ("text", "match_only_text", "search_as_you_type")
_EXACT_TYPES = ("keyword", "wildcard", "long", "integer")
# A server allows 1,024 clauses and 1,000 characters of regular expression by default.
_MOST_CLAUSES, _MOST_PATTERNS, _LONGEST_PATTERN = 600, 60, 1000
_NAMES_PER_REQUEST = 12
_TITLE_BOOST = 4
# A cluster cannot tell C++ from C, so this many hits are looked through here.
_PAGE, _MOST_CANDIDATES = 200, 2000


class ClusterSearcher:
    """Searches one index or, if none is named, all that esx wrote to the cluster.

    The mapping may be anyone's, so each term is looked for both through the index's own analyzer
    and by regular expressions that ignore accents. Those first match only at the start of a
    token, which is quick, and inside a token only if that finds nothing.
    """

    def __init__(self, cluster: Cluster, index: str | None) -> None:
        self._cluster = cluster
        cluster.info()
        self._names = [index] if index else self._indices_of_esx()
        self._layouts: dict[str, list[SearchFields]] = {}
        #: The type of each field that is searched, and the ones among them that are titles.
        self._types: dict[str, str] = {}
        self._titles: set[str] = set()
        for names in self._name_lists():
            self._read_mappings(names)

    def find(self, query: Query, limit: int) -> list[Hit]:
        try:
            found = self._best(query, self._body(query, "starts"), limit)
            found = found or self._best(query, self._body(query, "inside"), limit)
        except EsxError:
            # A server may forbid regular expressions. Any other fault shows again here.
            found = self._best(query, self._body(query, None), limit)
        return [
            make_hit(
                hit["_index"], hit["_id"], hit["_score"], *self._document(hit), terms=query.terms
            )
            for hit in found
        ]

    def _best(self, query: Query, body: Json, limit: int) -> list[Json]:
        if not any(term.has_sign for term in query.terms):
            found = [
                hit for names in self._name_lists() for hit in self._page(names, body, 0, limit)
            ]
            return sorted(found, key=lambda hit: -hit["_score"])[:limit]
        exact: list[Json] = []
        others: list[Json] = []
        for names in self._name_lists():
            for start in range(0, _MOST_CANDIDATES, _PAGE):
                page = self._page(names, body, start, _PAGE)
                for hit in page:
                    source, fields = self._document(hit)
                    text = "\n".join(fields.titles(source) + fields.texts(source))
                    (exact if query.signs_match(text) else others).append(hit)
                del others[limit:]
                if len(page) < _PAGE or len(exact) >= limit:
                    break
            else:
                # Hits that were not looked at may be the right ones: show the near misses too.
                return (exact + others)[:limit]
        return sorted(exact, key=lambda hit: -hit["_score"])[:limit]

    def _page(self, names: str, body: Json, start: int, size: int) -> list[Json]:
        search = {
            "query": body,
            "from": start,
            "size": min(size, 10_000),
            "track_total_hits": False,
            "_source": {"excludes": ["attachment"]},
        }
        reply = self._cluster.request("POST", path(names, "_search"), search, retry=False)
        check_shards(names, reply["_shards"], reply["timed_out"])
        return list(reply["hits"]["hits"])

    def _body(self, query: Query, patterns: Literal["starts", "inside"] | None) -> Json:
        terms = [*query.terms, *query.excluded]
        words = sum(len(term.words) for term in terms)
        ranked = sorted(
            self._types, key=lambda f: (f not in self._titles, self._types[f] not in _TEXT_TYPES)
        )
        fields = ranked[: max(_MOST_CLAUSES // len(terms), 2)]
        patterned = ranked[: _MOST_PATTERNS // words] if patterns else []

        def clauses(term: Term) -> Iterator[Json]:
            boosted = [f"{f}^{_TITLE_BOOST}" if f in self._titles else f for f in fields]
            phrase = {"query": term.typed, "type": "phrase", "lenient": True, "tie_breaker": 0.3}
            yield {"multi_match": phrase | {"fields": boosted or ["*"]}}
            for field in patterned:
                inside = patterns == "inside" or field in self._titles
                for clause in _pattern_clauses(term, field, self._types[field], inside):
                    boost = _TITLE_BOOST if field in self._titles else 1
                    yield {"constant_score": {"filter": clause, "boost": boost}}

        def any_of(group: tuple[Term, ...]) -> Json:
            return {"bool": {"should": [clause for term in group for clause in clauses(term)]}}

        excluded = [any_of((term,)) for term in query.excluded if not term.has_sign]
        return {"bool": {"must": list(map(any_of, query.groups)), "must_not": excluded}}

    def _document(self, hit: Json) -> tuple[Json, SearchFields]:
        """A hit's source, and that layout of its index which fits it best."""
        source = hit.get("_source", {})

        def fit(fields: SearchFields) -> int:
            paths = (*fields.title, *fields.text, fields.link)
            return len([field for field in paths if texts_at(source, field)])

        return source, max(self._layouts.get(hit["_index"], [_USUAL]), key=fit)

    def _name_lists(self) -> Iterator[str]:
        return map(",".join, chunks(self._names, _NAMES_PER_REQUEST))

    def _indices_of_esx(self) -> list[str]:
        wanted = "*.aliases,*.mappings.properties.esx.properties.owner,*.settings.index.blocks"
        indices = self._cluster.request("GET", "/*", params={"filter_path": wanted}, retry=False)
        # A migration leaves the old index blocked and without its alias.
        names = [
            name
            for name, about in indices.items()
            if "mappings" in about
            and (about.get("aliases") or "true" not in texts_at(about, "settings.index.blocks"))
        ]
        if not names:
            address = self._cluster.connection.address
            raise UsageError(f"esx has written no index to {address}. Name one, as in URL/INDEX.")
        return sorted(names)

    def _read_mappings(self, names: str) -> None:
        try:
            indices = self._cluster.request("GET", path(names, "_mapping"), retry=False)
        except Refusal as refusal:
            if refusal.status == 404:
                address = self._cluster.connection.address
                raise UsageError(f"There is no index {names} in {address}.") from None
            if refusal.status != 403:
                raise
            return
        for index, about in indices.items():
            mappings = about.get("mappings", {})
            stored = mappings.get("_meta", {}).get("esx", {}).get("layouts", {})
            layouts = msgspec.convert(list(stored.values()), list[SearchFields]) or [_USUAL]
            self._layouts[index] = layouts
            for field, kind in _searchable_fields(mappings):
                for layout in layouts:
                    if _is_under(field, layout.title):
                        self._titles.add(field)
                    elif not (
                        _is_under(field, layout.text) or layout.is_extra(field.split(".")[0])
                    ):
                        continue
                    self._types[field] = kind


def _pattern_clauses(term: Term, field: str, kind: str, inside: bool) -> Iterator[Json]:
    tokens = tokens_of(term.typed)
    if not tokens or kind not in (*_TEXT_TYPES, "keyword"):
        return
    joined = token_pattern(tokens, prefix=term.prefix, inside=inside, any_case=kind == "keyword")
    if len(joined) <= _LONGEST_PATTERN:
        yield {"regexp": {field: {"value": joined, "flags": "NONE"}}}
    if len(tokens) > 1 and kind == "text":
        patterns = [
            token_pattern(
                [token],
                prefix=term.prefix and number == len(tokens),
                inside=inside and number == 1,
                any_case=False,
            )
            for number, token in enumerate(tokens, 1)
        ]
        options = {"flags": "NONE", "rewrite": "top_terms_64"}
        spans = [
            {"span_multi": {"match": {"regexp": {field: {"value": pattern, **options}}}}}
            for pattern in patterns
        ]
        if max(map(len, patterns)) <= _LONGEST_PATTERN:
            yield {"span_near": {"clauses": spans, "slop": 0, "in_order": True}}


def _searchable_fields(mapping: Json) -> Iterator[tuple[str, str]]:
    for name, field in mapped_fields(mapping, objects_only=True):
        if field.get("type") in _TEXT_TYPES + _EXACT_TYPES and field.get("index", True):
            yield name, field["type"]


def _is_under(field: str, paths: tuple[str, ...]) -> bool:
    return any(field == path or field.startswith(f"{path}.") for path in paths)
