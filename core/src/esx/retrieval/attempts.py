"""The ways to read a query, from the strictest on. The first that finds anything is used."""

import re
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from itertools import islice, pairwise

from esx.retrieval.query import Group, Query, Term
from esx.retrieval.scope import Scope
from esx.retrieval.spelling import correction
from esx.retrieval.stems import stem
from esx.retrieval.stop_words import stop_words
from esx.retrieval.view import IndexView, Match, Ranking, idf
from esx.targets.analysis import is_unspaced, word_spans

# A pasted page is ranked by its rarest words.
_MOST_RANKED, _MOST_PHRASES, _MOST_CORRECTIONS = 64, 24, 4
# Those are sought among its first, since a cluster counts only a few words in each request.
_MOST_COUNTED = 256
# As shares of a word's weight: two words in a row, and one letter of a script without spaces.
_PHRASE_IN_SHORT, _PHRASE_IN_LONG, _LETTER = 0.6, 0.25, 0.5
# A text that has the query word for word gains this share of all its words' weight.
_VERBATIM, _MOST_VERBATIM = 1.0, 24


@dataclass(frozen=True)
class Attempt:
    """Its hits are exact if they are all `exact`, or else those that are also in `complete`."""

    match: Match
    ranking: Ranking
    exact: bool = False
    complete: Match | None = None
    corrections: tuple[tuple[Term, Term], ...] = ()
    nearest: bool = False

    def corrected(self, typed: str) -> str | None:
        for wrong, right in self.corrections:
            word = rf"(?<![^\W_]){re.escape(wrong.typed)}(?![^\W_])"
            typed = re.sub(word, right.typed.replace("\\", ""), typed)
        return typed if self.corrections else None


class Attempts:
    def __init__(self, query: Query, scope: Scope, views: Sequence[IndexView]) -> None:
        self._query, self._scope, self._views = query, scope, views
        self._size = sum(view.size for view in views)
        self._frequencies: dict[Term, int] = {}
        self._excluded = tuple(map(self._narrowed, query.excluded))

    def exact(self) -> Iterator[Attempt]:
        """Those that require every word: the parts of `foo-bar` side by side, then anywhere."""
        for groups in dict.fromkeys([self._query.groups, _taken_apart(self._query.groups)]):
            yield Attempt(self._match(groups), self._ranking(groups, narrow=True), exact=True)

    def __iter__(self) -> Iterator[Attempt]:
        query = self._query
        if query.is_short:
            yield from self.exact()
        required = tuple(filter(query.is_required, query.groups))
        typed = _taken_apart(query.groups)
        corrections = self._corrections(_terms(typed))
        groups = tuple(tuple(corrections.get(term, term) for term in group) for group in typed)
        changes = tuple(corrections.items())
        if query.is_short and corrections:
            ranking = self._ranking(groups, narrow=True)
            yield Attempt(self._match(groups), ranking, corrections=changes)
        if not groups or (query.is_short and len(groups) == 1):
            return
        ranking = self._ranking(groups, narrow=False)
        possible = all(any(self._frequencies.get(term, 1) for term in group) for group in typed)
        complete = Match(typed) if possible and not query.is_short else None
        some = tuple(term for term in _terms(groups) if term in ranking.weights)
        match = self._match(required or (some,))
        yield Attempt(match, ranking, False, complete, changes, nearest=query.is_short)
        # In a question, quotation marks often hold a title that is remembered only roughly.
        if required and len(query.groups) - len(required) > len(required):
            words = _taken_apart(tuple(tuple(Term.of(t.typed) for t in g) for g in groups))
            ranking = self._ranking(words, narrow=False)
            some = tuple(term for term in _terms(words) if term in ranking.weights)
            yield Attempt(self._match((some,)), ranking, corrections=changes, nearest=True)

    def unbending(self) -> Match:
        """What a document must have however it is found: the phrases, and all that AND joins."""
        return self._match(tuple(filter(self._query.is_required, self._query.groups)))

    def subject_words(self) -> int:
        return len(self._without_stop_words(_terms(self._query.groups)))

    def _match(self, groups: tuple[Group, ...]) -> Match:
        return Match(groups, self._excluded, self._scope)

    def _narrowed(self, excluded: Term) -> Term:
        """In `universe -university` the two have one stem, so only the typed form is excluded."""
        wanted = [term.words[0] for term in _terms(self._query.groups) if term.is_word]
        word = excluded.words[0]
        stemmers = {each for view in self._views for each in view.stemming.stemmers(word)}
        clashes = any(
            stem(word, each) == stem(other, each) for each in stemmers for other in wanted
        )
        return Term.of(excluded.typed, quoted=True) if excluded.is_word and clashes else excluded

    def _corrections(self, terms: list[Term]) -> dict[Term, Term]:
        meant = self._without_stop_words(terms)[:_MOST_COUNTED]
        self._count(meant)
        unknown = [term for term in meant if term.is_word and not self._frequencies[term]]
        # A question often has a sound word that no document has: "night" is no slip for "eight".
        correct = partial(correction, keep_initial=not self._query.is_short)
        found = {t: correct(t, self._views, self._scope) for t in unknown[:_MOST_CORRECTIONS]}
        return {wrong: right for wrong, right in found.items() if right}

    def _ranking(self, groups: tuple[Group, ...], *, narrow: bool) -> Ranking:
        terms = _terms(groups)
        meant = (terms if narrow else self._without_stop_words(terms))[:_MOST_COUNTED]
        self._count(meant)
        present = [term for term in meant if self._frequencies[term] or len(term.words) > 1]
        rarest = sorted(present, key=lambda term: self._frequencies[term] or self._size)
        weights = {term: self._weight(term) for term in rarest[:_MOST_RANKED]}
        share = _PHRASE_IN_SHORT if narrow else _PHRASE_IN_LONG
        singles = [group[0] for group in groups if len(group) == 1]
        phrases = {
            Term.of(f"{one.typed} {other.typed}", quoted=True): share * weight / 2
            for one, other in pairwise(singles)
            if one.is_word
            and other.is_word
            and (weight := weights.get(one, 0) + weights.get(other, 0))
        }
        strongest = sorted(phrases, key=phrases.__getitem__, reverse=True)[:_MOST_PHRASES]
        phrases = {each: phrases[each] for each in strongest}
        if weights and not self._query.is_short:
            phrases[self._verbatim()] = _VERBATIM * sum(weights.values())
        if not narrow:
            words = (word for term in meant for word in term.words if is_unspaced(word))
            letters = list(dict.fromkeys(map(Term.of, words)))[:_MOST_RANKED]
            self._count(letters)
            weights = {each: _LETTER * self._weight(each) for each in letters} | weights
        # Few words name what is wanted, as a title does. A question only describes it.
        title, other_form = (2.5, 0.5) if narrow else (0.6, 0.97)
        return Ranking(weights, phrases, title, other_form, narrow)

    def _verbatim(self) -> Term:
        """Of a pasted page, only the start."""
        *_, (_, end, _) = islice(word_spans(self._query.text), _MOST_VERBATIM)
        return Term.of(self._query.text[:end], quoted=True)

    def _without_stop_words(self, terms: list[Term]) -> list[Term]:
        languages: Counter[str] = Counter()
        for view in self._views:
            languages.update(view.stemming.languages)
        # In capitals it is more likely a name, as WHO and IT are.
        plain = [t for t in terms if t.is_word and not (t.typed.isupper() and len(t.typed) > 1)]
        stop = stop_words([term.words[0] for term in plain], languages)
        dropped = {term for term in plain if term.words[0] in stop}
        return [term for term in terms if term not in dropped] or terms

    def _count(self, terms: Iterable[Term]) -> None:
        if new := [term for term in terms if term not in self._frequencies]:
            counts = zip(*(view.frequencies(new) for view in self._views), strict=True)
            self._frequencies.update(zip(new, map(sum, counts), strict=True))

    def _weight(self, term: Term) -> float:
        return idf(self._frequencies[term], self._size)


def _terms(groups: tuple[Group, ...]) -> list[Term]:
    return list(dict.fromkeys(term for group in groups for term in group))


def _taken_apart(groups: tuple[Group, ...]) -> tuple[Group, ...]:
    """Each piece of a term as a group of its own. Phrases and alternatives stay whole."""
    apart: list[Group] = []
    for group in groups:
        whole = len(group) > 1 or group[0].quoted
        apart += [group] if whole else [(piece,) for piece in group[0].pieces()] or [group]
    return tuple(dict.fromkeys(apart))
