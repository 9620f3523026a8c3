"""The vectors of a cluster's indices: nested passages, and each server's query for the nearest."""

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

from esx.cluster import Json
from esx.embedding.model import Model
from esx.retrieval.cluster_facets import facet_aggregations, read_facets
from esx.retrieval.cluster_fields import ClusterFields
from esx.retrieval.stems import UNKNOWN
from esx.retrieval.view import Found, Match, Neighbour, Shown
from esx.targets.cluster_vectors import PASSAGES, VectorField
from esx.targets.excerpts import Excerpt

#: What is loaded of each document that is ranked.
RANKED_SOURCE = ["esx.length", "esx.language", "esx.model", "esx.passage_count"]
_OFFSETS = [f"{PASSAGES}.start", f"{PASSAGES}.end"]
_BEST_PASSAGE = {"size": 1, "_source": False, "docvalue_fields": _OFFSETS}
# A walk through the graph that keeps more candidates than are wanted misses fewer.
_CANDIDATES_FOR_EACH, _MOST_CANDIDATES = 3, 10_000


class Words(NamedTuple):
    """What the view of the same indices' words lends to this one.

    `search` adds the view's filter, `own`, to a query. `post` sends a body as it is.
    """

    fields: ClusterFields
    own: list[Json]
    documents: Callable[[Match], Json]
    search: Callable[[Json, Json], Json]
    post: Callable[[Json], Json]
    these: Callable[[Sequence[Json]], Json]
    sources: Callable[[Sequence[Json]], list[Json | None]]


class ClusterVectorView:
    def __init__(self, model: Model, field: VectorField, words: Words) -> None:
        self.model, self._field, self._words = model, field, words
        self._name = f"{PASSAGES}.{model.field}"

    def nearest(self, query: Any, match: Match, wanted: int) -> list[Neighbour]:
        own = [*self._words.own, {"term": {"esx.model": self.model.key}}]
        allowed = {"bool": {"filter": [*own, self._words.documents(match)]}}
        body = self._body(query.tolist(), allowed, wanted)
        reply = self._words.post(body | {"size": wanted, "_source": RANKED_SOURCE})
        return [
            Neighbour(self._cosine(hit["_score"]), hit, _span(hit)) for hit in reply["hits"]["hits"]
        ]

    def lacks_any(self, match: Match) -> bool:
        embedded = {"term": {"esx.model": self.model.key}}
        query = {"bool": {"filter": self._words.documents(match), "must_not": embedded}}
        reply = self._words.search(query, {"size": 0, "track_total_hits": 1})
        return bool(reply["hits"]["total"]["value"])

    def languages(self, keys: Sequence[Any]) -> list[str | None]:
        return [
            stamp.get("language", UNKNOWN)
            if stamp.get("model") == self.model.key and stamp.get("passage_count")
            else None
            for stamp in (hit.get("_source", {}).get("esx", {}) for hit in keys)
        ]

    def tally(self, keys: Sequence[Any], outside: Match | None, *, facets: int) -> Found:
        fields, counted = self._words.fields, [self._words.documents(outside)] if outside else []
        query = {"bool": {"filter": self._words.these(keys), "must_not": counted}}
        aggregations = facet_aggregations(fields, facets) if facets else {}
        reply = self._words.search(
            query, {"size": 0, "track_total_hits": True, "aggs": aggregations}
        )
        counts = read_facets(fields, reply.get("aggregations", {}))
        return Found(int(reply["hits"]["total"]["value"]), [], counts)

    def show(self, neighbours: Sequence[Neighbour]) -> list[Shown | None]:
        sources = self._words.sources([each.key for each in neighbours])
        return [
            None if source is None else self._shown(each, source)
            for each, source in zip(neighbours, sources, strict=True)
        ]

    def _shown(self, neighbour: Neighbour, source: Json) -> Shown:
        hit, layout = neighbour.key, self._words.fields.layout_of(source)
        document = Excerpt.of(hit["_id"], source, layout)
        # An ingest pipeline may have changed the text, or a crawl since the passage was found.
        length = next((len(text) for text in layout.texts(source) if text), 0)
        fits = hit["_source"]["esx"].get("length") == length
        return Shown(hit["_index"], document.slice(*neighbour.span) if fits else document, False)

    def _body(self, vector: list[float], allowed: Json, wanted: int) -> Json:
        candidates = min(wanted * _CANDIDATES_FOR_EACH, _MOST_CANDIDATES)
        if self._field.search == "elasticsearch":
            knn = {"field": self._name, "query_vector": vector, "k": wanted, "filter": allowed}
            return {"knn": knn | {"num_candidates": candidates, "inner_hits": _BEST_PASSAGE}}
        inner: Json = {"knn": {self._name: {"vector": vector, "k": candidates, "filter": allowed}}}
        if self._field.search == "script":
            params = {"field": self._name, "query_value": vector, "space_type": "l2"}
            script = {"lang": "knn", "source": "knn_score", "params": params}
            inner = {"script_score": {"query": {"match_all": {}}, "script": script}}
        nested = {"path": PASSAGES, "score_mode": "max", "query": inner}
        best = {"nested": nested | {"inner_hits": _BEST_PASSAGE}}
        return {"query": {"bool": {"must": best, "filter": allowed}}}

    def _cosine(self, score: float) -> float:
        """Between vectors of length 1, the square of the distance is 2 - 2 * cosine."""
        return 1.5 - 0.5 / max(score, 0.2) if self._field.by_distance else 2 * score - 1


def _span(hit: Json) -> tuple[int, int]:
    inner = hit["inner_hits"][PASSAGES]["hits"]["hits"]
    start, end = (inner[0]["fields"][name][0] if inner else 0 for name in _OFFSETS)
    return start, end
