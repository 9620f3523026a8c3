"""Show a page of ranked documents, each with the passage that answers best."""

from collections.abc import Mapping
from functools import cache, partial

from esx.retrieval.attempts import Attempt
from esx.retrieval.fusion import Ranked, by_view
from esx.retrieval.hits import make_hit, passage_by_meaning, passage_by_words
from esx.retrieval.meaning import Meaning
from esx.retrieval.passages import Marker, Passage
from esx.retrieval.searcher import Hit
from esx.retrieval.view import IndexView


def show_page(
    page: list[Ranked],
    attempt: Attempt,
    meanings: Mapping[IndexView, Meaning],
    words: int,
    *,
    all_exact: bool,
) -> tuple[Hit, ...]:
    """`words` is how many the query has, but for stop words."""
    hits: dict[Ranked, Hit] = {}
    for view, own in by_view(page).items():
        marker = cache(partial(Marker, attempt.ranking, view.stemming))
        by_words: dict[Ranked, Passage] = {}
        if keys := {each: each.candidate.key for each in own if each.candidate}:
            texts = view.show(list(keys.values()), attempt.ranking, attempt.complete)
            for each, text in zip(keys, texts, strict=True):
                if text:
                    by_words[each] = passage_by_words(text, marker(text.excerpt.language))
                    exact = attempt.exact or text.is_complete
                    hits[each] = make_hit(text, by_words[each], each.score, exact)
        # Where a query's few words all stand together, that is the passage to show.
        done = {each for each, one in by_words.items() if attempt.exact and _marked(one) >= words}
        if near := {each: each.neighbour for each in own if each.neighbour and each not in done}:
            texts = meanings[view].vectors.show(list(near.values()))
            for each, text in zip(near, texts, strict=True):
                if text:
                    passage = passage_by_meaning(text.excerpt, marker(text.excerpt.language))
                    if each not in by_words or not _is_better(by_words[each], passage, words):
                        exact = all_exact or (each in hits and hits[each].exact)
                        hits[each] = make_hit(text, passage, each.score, exact)
    return tuple(hits[each] for each in page if each in hits)


def _marked(passage: Passage) -> int:
    return len({passage.text[start:end].lower() for start, end in passage.matches})


def _is_better(by_words: Passage, by_meaning: Passage, words: int) -> bool:
    """Only if it has more of the query's words, and at least half of them."""
    return _marked(by_meaning) < _marked(by_words) >= words / 2
