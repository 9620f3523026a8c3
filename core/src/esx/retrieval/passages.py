"""Find a query's words in a text, and the passage that holds the most of them."""

import re
from bisect import bisect_right
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import cache, cached_property
from heapq import nlargest
from itertools import accumulate, dropwhile, groupby, islice
from typing import NamedTuple

from esx.model import Section
from esx.retrieval.endings import guessed_forms
from esx.retrieval.query import Term
from esx.retrieval.stems import UNKNOWN, Stemming, beginnings
from esx.retrieval.view import Ranking
from esx.safe_text import safe
from esx.targets.analysis import (
    fold,
    index_terms,
    is_unspaced,
    spans_starting_with,
    word_of_term,
    word_spans,
)
from esx.targets.excerpts import Excerpt

_LENGTH, _LEAD = 240, 60
# Of a long text, only the parts that have the most of the words are looked at closely.
_PARTS_COMPARED = 12
# About as many as one passage can show.
_WORDS_SHOWN = 30
# More terms than this seldom fit in one passage.
_MOST_MEETING = 5
# On each side of a cut. No part is shorter.
_SEAM = 1000


class Passage(NamedTuple):
    text: str
    matches: list[tuple[int, int]]
    section: Section | None = None


class _Occurrence(NamedTuple):
    start: int
    end: int
    term: Term


class _Choice(NamedTuple):
    """A section's score, its bounds, its occurrences, and where the best run of those starts.

    With `meet`, that run has all of a query's few terms, which counts for more than any score.
    """

    meet: bool
    score: float
    start: int
    end: int
    occurrences: list[_Occurrence]
    focus: int
    section: Section | None


class Marker:
    """Finds the terms of one ranking in texts of one language."""

    def __init__(self, ranking: Ranking, stemming: Stemming, language: str | None) -> None:
        self._weights = {**ranking.phrases, **ranking.weights}
        self._marked = ranking.weights
        are_few = ranking.narrow and 1 < len(ranking.weights) <= _MOST_MEETING
        #: The terms that a passage should show together.
        self.meeting = set(ranking.weights if are_few else ())
        self._other_form = ranking.other_form
        self._stemming, self._language = stemming, language
        self._by_key: dict[object, list[Term]] = defaultdict(list)
        self._prefixes = [t for t in self._weights if t.prefix and len(t.words) == 1]
        self._starting: dict[str, list[Term]] = {}
        words = [term.words[0] for term in self._weights]
        starts = [b for word in words for s in stemming.stemmers(word) for b in beginnings(word, s)]
        self._beginnings = (*map(fold, words), *starts)
        for term in self._weights:
            first = term.words[0]
            for key in stemming.keys(first, language) if term.is_word else [fold(first)]:
                self._by_key[key].append(term)

    def best_passage(
        self, document: Excerpt, closer: Callable[[], Sequence[Excerpt]] = tuple
    ) -> Passage:
        """`closer` gives other pieces of the text, and is asked if this one leaves terms out."""
        parts = list(document.parts())
        if len(parts) > _PARTS_COMPARED:
            parts = nlargest(_PARTS_COMPARED, parts, key=self._rough_score)
        choices = [(choice, part) for part in parts for choice in self._choices(part)]
        is_part = document.text_before or document.text_after
        others = cache(closer if is_part else tuple)
        if self.meeting and not any(choice.meet for choice, _ in choices):
            new = (part for part in others() if part != document)
            choices += islice(((c, part) for part in new for c in self._choices(part) if c.meet), 1)
        has_phrase = any(len(term.words) > 1 for term in self._marked)
        if has_phrase and not any(choice.occurrences for choice, _ in choices):
            seams = (seam for text in (document, *others()) for seam in _seams(text))
            choices += [
                (c, seam) for seam in seams if self.marks(seam.text) for c in self._choices(seam)
            ]
        choice, part = max(choices, key=lambda row: (row[0].meet, row[0].score))
        return self._cut(part.text, choice, part.text_before, part.text_after)

    def whole_passage(self, excerpt: Excerpt) -> Passage:
        """All of a passage that was found by its meaning, since any part of it may be why."""
        section = next((each for each in excerpt.sections if not each.offset), None)
        choice = _Choice(
            False, 0, 0, len(excerpt.text), self._occurrences(excerpt.text), 0, section
        )
        return self._cut(excerpt.text, choice, False, False, len(excerpt.text))

    def passage_of(self, text: str) -> Passage:
        return self.best_passage(Excerpt("", [], "", None, None, None, None, text, []))

    def usual_forms(self, term: Term) -> list[str]:
        """Those that a plain word is likely to have in this language, the shortest first."""
        word, language = term.words[0], self._language or UNKNOWN
        stemmers = self._stemming.stemmers(word) if term.is_word else {}
        own = (each for each, languages in stemmers.items() if language in languages)
        forms = {form for each in own for form in guessed_forms(word, each)}
        return sorted(sorted(forms), key=len)

    def marks(self, text: str) -> list[tuple[int, int]]:
        """The start and end of every match."""
        if not self._possible_match.search(f" {index_terms(text)}"):
            return []
        return self._joined(self._occurrences(text), 0, len(text))

    @cached_property
    def _possible_match(self) -> re.Pattern[str]:
        """Among a text's index terms. It rules out most of a long text, and quickly."""
        patterns = {r"\S* +".join(re.escape(fold(w)) for w in t.words) for t in self._marked}
        for word in (term.words[0] for term in self._marked if term.is_word):
            stemmers = self._stemming.stemmers(word)
            patterns |= {re.escape(start) for each in stemmers for start in beginnings(word, each)}
        return re.compile(f" (?:{'|'.join(patterns)})")

    def _rough_score(self, part: Excerpt) -> tuple[bool, float]:
        words = [word_of_term(term) for term in index_terms(part.text).split()]
        begun = {term for word in set(words) for term in self.terms_starting_with(word)}
        joined = f" {' '.join(map(fold, words))} " if any(len(t.words) > 1 for t in begun) else ""
        present = {
            term
            for term in begun
            if len(term.words) == 1 or f" {' '.join(map(fold, term.words))}" in joined
        }
        meet = bool(self.meeting) and present >= self.meeting and self._meet_among(words)
        return meet, sum(self._weights[term] for term in present)

    def _meet_among(self, words: list[str]) -> bool:
        """A phrase is taken to stand wherever its first word does."""
        latest = dict.fromkeys(self.meeting, -_WORDS_SHOWN)
        for at, word in enumerate(words):
            for term in self.terms_starting_with(word):
                if term in latest:
                    latest[term] = at
                    if at - min(latest.values()) < _WORDS_SHOWN:
                        return True
        return False

    def _choices(self, part: Excerpt) -> Iterable[_Choice]:
        """One for each section that has a term. Without any, the start of the text."""
        offsets = [section.offset for section in part.sections]
        bounds = [0, *offsets, len(part.text)]
        sections = [None, *part.sections]
        found = self._occurrences(part.text)
        for at, group in groupby(found, key=lambda each: bisect_right(offsets, each.start)):
            inside = list(group)
            meet, near, focus = self._best_run(part.text, inside)
            counts = Counter(each.term for each in inside)
            anywhere = sum(self._weights[term] * 1.5 * n / (n + 0.5) for term, n in counts.items())
            yield _Choice(
                meet, near + anywhere, bounds[at], bounds[at + 1], inside, focus, sections[at]
            )
        if not found:
            at = bisect_right(offsets, 0)
            yield _Choice(False, 0, 0, bounds[at + 1], [], 0, sections[at])

    def _best_run(self, text: str, found: list[_Occurrence]) -> tuple[bool, float, int]:
        """Whether the terms meet in the best passage, their weight, and where they start."""
        worth = [
            self._weights[term]
            * (self._other_form if term.is_word and text[a:b].lower() != term.words[0] else 1)
            for a, b, term in found
        ]
        # A term counts once in a passage, by the first of its occurrences there.
        following: list[int] = [len(found)] * len(found)
        repeats = [-1] * len(found)
        last_seen: dict[Term, int] = {}
        for at, occurrence in enumerate(found):
            if (before := last_seen.get(occurrence.term)) is not None:
                following[before], repeats[at] = at, before
            last_seen[occurrence.term] = at
        best, focus, weight, end = (False, 0.0), found[0].start, 0.0, 0
        lacking = set(self.meeting)
        for first, opening in enumerate(found):
            while end < len(found) and found[end].start < opening.start + _LENGTH - _LEAD:
                if repeats[end] < first:
                    weight += worth[end]
                    lacking.discard(found[end].term)
                end += 1
            meet = bool(self.meeting) and not lacking
            if (meet, weight - 1e-6) > best:
                best, focus = (meet, weight), opening.start
            weight += (worth[following[first]] if following[first] < end else 0) - worth[first]
            if following[first] >= end and opening.term in self.meeting:
                lacking.add(opening.term)
        return *best, focus

    def _occurrences(self, text: str) -> list[_Occurrence]:
        found = []
        for start, end, word in spans_starting_with(text, self._beginnings):
            for term in self.terms_starting_with(word):
                if len(term.words) == 1:
                    found.append(_Occurrence(start, end, term))
                elif last := _end_of_phrase(term, text, start, word):
                    found.append(_Occurrence(start, last, term))
        return found

    def terms_starting_with(self, word: str) -> list[Term]:
        if (terms := self._starting.get(word)) is None:
            # Most words need no stemming: they do not even begin as any of the terms.
            if not fold(word).startswith(self._beginnings):
                return self._starting.setdefault(word, [])
            keys = self._stemming.keys(word, self._language)
            terms = [term for key in keys if key in self._by_key for term in self._by_key[key]]
            terms += [term for term in self._prefixes if fold(word).startswith(fold(term.words[0]))]
            terms = self._starting[word] = list(dict.fromkeys(terms)) if terms else terms
        return terms

    def _joined(self, found: list[_Occurrence], start: int, end: int) -> list[tuple[int, int]]:
        marks: list[tuple[int, int]] = []
        for first, last, term in found:
            if term in self._marked and start <= first < end:
                if marks and first < marks[-1][1] + is_unspaced(term.words[0]):
                    marks[-1] = marks[-1][0], max(marks[-1][1], min(last, end))
                else:
                    marks.append((first, min(last, end)))
        return marks

    def _cut(
        self, text: str, choice: _Choice, before: bool, after: bool, length: int = _LENGTH
    ) -> Passage:
        start = max(choice.focus - _LEAD, choice.start)
        if start > choice.start:
            start = _after_space(text, start, choice.focus)
        end = min(start + length, choice.end)
        if end < choice.end and (space := text.rfind(" ", end - _LEAD, end)) > choice.focus:
            end = space
        marks = self._joined(choice.occurrences, start, end)
        cut_before = start > choice.start or (before and not choice.section and not start)
        cut_after = bool(text[end : choice.end].strip()) or (after and end == len(text))
        lead = "…" if cut_before else ""

        def shown_at(offset: int) -> int:
            # The letter that is added keeps a space at the end of the slice.
            return len(lead) + len(one_line(f"{text[start:offset]}x")) - 1

        passage = lead + one_line(text[start:end]) + ("…" if cut_after else "")
        matches = [(shown_at(a), len(lead) + len(one_line(text[start:b]))) for a, b in marks]
        return Passage(passage, matches, choice.section)


def one_line(text: str) -> str:
    return " ".join(safe(text, " ").split())


def _seams(document: Excerpt) -> Iterator[Excerpt]:
    """The text around each cut between two parts, which a phrase may lie across."""
    text = document.text
    for cut in list(accumulate(len(part.text) for part in document.parts()))[:-1]:
        yield document.slice(_after_space(text, cut - _SEAM, cut - _SEAM // 2), cut + _SEAM)


def _end_of_phrase(term: Term, text: str, start: int, first: str) -> int | None:
    """Where the term ends, if it starts at this word. One sign, such as ½, may be several words."""
    spans = dropwhile(lambda span: span[2] != first, word_spans(text, start))
    for at, (wanted, (_, end, word)) in enumerate(zip(term.words, spans, strict=False), 1):
        is_last = at == len(term.words)
        if fold(word)[: len(fold(wanted)) if is_last and term.prefix else None] != fold(wanted):
            break
        if is_last:
            return end
    return None


def _after_space(text: str, start: int, limit: int) -> int:
    return next((at + 1 for at in range(start, limit) if text[at].isspace()), start)
