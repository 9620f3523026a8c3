"""Rank by words and by meaning together.

Each ranking's best documents are scaled from 0 to 1, and a document gets the weighted sum of its
two scores. Unlike a sum of reciprocal ranks, this keeps a lead where one ranking is sure.
"""

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass

from esx.embedding.model import Model
from esx.retrieval.meaning import Meaning
from esx.retrieval.stems import UNKNOWN
from esx.retrieval.view import Candidate, IndexView, Match, Neighbour

#: So many of each ranking are fused. It is fixed, so that every page is of the same order.
DEPTH = 100
# The weight of meaning. In a language that the model does not know, it only settles close calls.
_EQUAL, _FOREIGN = 0.5, 0.1
# Any query has nearest passages. To be a hit without a word, one must be this much nearer than
# unrelated text is, on a scale that ends at 1.
_RELATED = 0.15


@dataclass(eq=False)
class Ranked:
    """A document, with what each ranking has of it."""

    view: IndexView
    score: float
    candidate: Candidate | None = None
    neighbour: Neighbour | None = None


def by_view(ranked: Iterable[Ranked]) -> dict[IndexView, list[Ranked]]:
    groups = defaultdict(list)
    for each in ranked:
        groups[each.view].append(each)
    return groups


def nearest(meanings: Mapping[IndexView, Meaning], match: Match, wanted: int) -> list[Ranked]:
    """By meaning alone. A score is 0 for unrelated text and 1 for the same, whatever the model."""
    found = [
        Ranked(view, (each.cosine - unrelated) / (1 - unrelated), neighbour=each)
        for view, (vectors, query) in meanings.items()
        for unrelated in [vectors.model.unrelated]
        # A model may make nothing of a query.
        for each in (vectors.nearest(query, match, wanted) if query.any() else ())
    ]
    return sorted(found, key=lambda each: -each.score)[:wanted]


def fuse(
    by_words: Sequence[Ranked], by_meaning: Sequence[Ranked], meanings: Mapping[IndexView, Meaning]
) -> list[Ranked]:
    """Both are best first. Those `by_words` beyond DEPTH follow the fused ones, in their order."""
    head = by_words[:DEPTH]
    fused: dict[object, Ranked] = {}
    for each, score, weight in zip(head, _scaled(head), _weights(head, meanings), strict=True):
        fused[_identity(each)] = Ranked(each.view, (1 - weight) * score, each.candidate)
    weights = _weights(by_meaning, meanings)
    for each, score, weight in zip(by_meaning, _scaled(by_meaning), weights, strict=True):
        if each.score >= _RELATED and (weight == _EQUAL or not head):
            fused.setdefault(_identity(each), Ranked(each.view, 0))
        if both := fused.get(_identity(each)):
            both.score += weight * score
            both.neighbour = each.neighbour if weight == _EQUAL or not both.candidate else None
    tail = (each for each in by_words[DEPTH:] if _identity(each) not in fused)
    return [
        *sorted(fused.values(), key=lambda each: -each.score),
        *(Ranked(each.view, 0, each.candidate) for each in tail),
    ]


def _identity(ranked: Ranked) -> object:
    found = ranked.candidate or ranked.neighbour
    assert found
    return id(ranked.view), ranked.view.identity(found.key)


def _scaled(ranking: Sequence[Ranked]) -> list[float]:
    """What a full ranking lacks is at best as good as its last. What a short one lacks scores 0."""
    least = max(ranking[-1].score, 0) if len(ranking) >= DEPTH else 0
    spread = ranking[0].score - least if ranking else 0
    return [max(each.score - least, 0) / spread if spread > 0 else 1 for each in ranking]


def _weights(ranking: Sequence[Ranked], meanings: Mapping[IndexView, Meaning]) -> list[float]:
    """The weight of meaning for each document. One without vectors goes by its words alone."""
    weights = [0.0] * len(ranking)
    for view, (vectors, _) in meanings.items():
        found = {
            at: each.candidate or each.neighbour
            for at, each in enumerate(ranking)
            if each.view is view
        }
        keys = [each.key for each in found.values() if each]
        for at, language in zip(found, vectors.languages(keys), strict=True):
            if language is not None:
                weights[at] = _EQUAL if _knows(vectors.model, language, view) else _FOREIGN
    return weights


def _knows(model: Model, language: str, view: IndexView) -> bool:
    """A text too short to tell is taken to be in the commonest language of its index."""
    counts = {each: n for each, n in view.stemming.languages.items() if each != UNKNOWN}
    language = max(counts, key=counts.__getitem__) if language == UNKNOWN and counts else language
    return not model.languages or language in (*model.languages, UNKNOWN)
