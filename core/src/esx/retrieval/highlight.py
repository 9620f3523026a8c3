"""Show a document as a hit: its title, its location, and the passage that matches best."""

import re
from typing import Any

from esx.retrieval.query import Term
from esx.retrieval.searcher import Hit
from esx.safe_text import safe
from esx.targets.analysis import UNSPACED, fold, words_of
from esx.targets.fields import SearchFields, texts_at

_LENGTH, _LEAD = 240, 60
_BLOCK = 2000
_MARKS = "\u00ad\u0300-\u036f\u0591-\u05c2\u064b-\u0652\u0900-\u0963\u0966-\u0dff\uff9e\uff9f"
_WORD = rf"[{UNSPACED}][\u3099\u309a]?|(?:[^\W_{UNSPACED}]|[{_MARKS}])+(?:\+\+|#(?!\w))?"

Span = tuple[int, int]


def make_hit(
    index: str,
    id: str,
    score: float,
    source: dict[str, Any],
    fields: SearchFields,
    terms: list[Term],
) -> Hit:
    titles = [title for title in fields.titles(source) if title.strip()]
    location = next(iter(texts_at(source, fields.link) + texts_at(source, "esx.resource")), "")
    passage, matches = best_passage(" ".join(fields.texts(source)), terms)
    if not matches:
        in_title = best_passage(" ".join(titles), terms)
        passage, matches = in_title if in_title[1] else (passage, matches)
    title = titles[0] if titles else location.rstrip("/").rpartition("/")[2] or id
    return Hit(index, id, score, _one_line(title), safe(location or id, " "), passage, matches)


def best_passage(text: str, terms: list[Term]) -> tuple[str, list[Span]]:
    """The stretch of text that holds the most terms, and where they stand in it."""
    offset = _best_block(text, terms)
    block = _one_line(text[offset : offset + _BLOCK + 2 * _LENGTH])
    found = _find(block, terms)

    def distinct_terms(first: int) -> int:
        return len({term for start, end, term in found if first <= start < first + _LENGTH - _LEAD})

    focus = max((start for start, _, _ in found), key=distinct_terms, default=0)
    start = max(focus - _LEAD, 0)
    if start or offset:
        start = max(block.find(" ", start, focus) + 1, start)
    end = start + _LENGTH
    if end < len(block) and (space := block.rfind(" ", end - _LEAD, end)) > 0:
        end = space
    before = "…" if start or offset else ""
    after = "…" if end < len(block) or offset + _BLOCK + 2 * _LENGTH < len(text) else ""
    shift = len(before) - start
    matches: list[Span] = []
    for first, last, _ in found:
        if start <= first < end and (not matches or first + shift >= matches[-1][1]):
            matches.append((first + shift, min(last, end) + shift))
    return before + block[start:end] + after, matches


def _best_block(text: str, terms: list[Term]) -> int:
    """Folding shifts offsets, so a long text is searched in blocks and only one is taken apart."""
    best, most = 0, 0
    for offset in range(0, len(text), _BLOCK):
        start = max(text.rfind(" ", max(offset - _LENGTH, 0), max(offset - _LEAD, 0)), 0)
        start = start or max(offset - _LEAD, 0)
        folded = fold(text[start : offset + _BLOCK + _LEAD])
        count = len([term for term in terms if term.pattern.search(folded)])
        if count > most:
            best, most = start, count
        if most == len(terms):
            break
    return best


def _find(text: str, terms: list[Term]) -> list[tuple[int, int, Term]]:
    units = [(word, unit) for unit in re.finditer(_WORD, text) for word in words_of(unit[0])]
    words = tuple(word for word, _ in units)
    found = []
    for term in terms:
        *leading, last = term.words
        for end in range(len(leading), len(words)):
            start = end - len(leading)
            ends_well = words[end] == last or (term.prefix and words[end].startswith(last))
            if ends_well and words[start:end] == term.words[:-1]:
                found.append((units[start][1].start(), units[end][1].end(), term))
    return sorted(found, key=lambda match: (match[0], -match[1]))


def _one_line(text: str) -> str:
    return " ".join(safe(text, " ").split())
