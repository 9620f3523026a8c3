"""Terms, matches and rankings as queries of a word index."""

from collections import defaultdict
from collections.abc import Collection, Iterable, Sequence
from functools import cache, partial
from itertools import accumulate
from math import prod
from string import ascii_lowercase
from typing import NamedTuple

from tantivy import FieldType, Occur, Query, Searcher

from esx.readers import Reader, Readers
from esx.retrieval.query import Term
from esx.retrieval.scope import Condition, Scope
from esx.retrieval.stems import Stemming, beginnings, stem, stems
from esx.retrieval.view import Match, Ranking, idf
from esx.targets.analysis import SPELT, fold, word_of_term
from esx.targets.word_entries import MARK, NO_DATE, PART, SHORT, WHOLE, schema

_RANKED, _MATCHED = ("text", "title"), ("text", "title", "whole")
# The commonest terms with one beginning that are tried as forms of a word, or as its correction.
_MOST_TRIED, _MOST_FORMS = 2000, 40
# With this, several forms in a text score about as BM25 scores one form that is repeated.
_FURTHER_FORMS = 0.35
# The worth of a word that differs from the typed one in an accent that was typed.
_OTHER_ACCENTS = 0.3
# A misspelling is looked for among the terms that start with as many letters as this, and among
# the edits of those letters.
_HEAD = 3
# The number of texts from which on a term's list is long.
_COMMON = 4000
# A set of terms takes a millisecond to prepare, which a union of a few does not.
_MOST_IN_UNION = 200
# In bytes. tantivy refuses a pattern of over 1,000 states.
_LONGEST_PATTERN = 600
# Words meet if so few others are between them: side by side in either order, or in one passage.
_SLOPS = (3, 24)


class _Form(NamedTuple):
    """A term of the index that stands for a word, in documents of these `languages` or in all."""

    term: str
    typed: bool
    other_accents: bool
    languages: frozenset[str] | None


def any_of(queries: Iterable[Query]) -> Query:
    found = [(Occur.Should, query) for query in queries]
    return found[0][1] if len(found) == 1 else Query.boolean_query(found)


def only(query: Query, *conditions: Query, without: Iterable[Query] = ()) -> Query:
    """The query, with its own scores, where the conditions hold."""
    return Query.boolean_query(
        [
            (Occur.Must, query),
            *((Occur.Must, Query.const_score_query(each, 0)) for each in conditions),
            *((Occur.MustNot, each) for each in without),
        ]
    )


def one_of(field: str, values: Collection[object]) -> Query:
    if len(values) > _MOST_IN_UNION:
        return Query.term_set_query(schema(), field, list(values))
    return any_of(Query.term_query(schema(), field, each, "basic") for each in values)


def kinds(*names: str) -> Query:
    return one_of("kind", names)


class LocalQueries:
    """Builds the queries of one search, and remembers what it has looked up for them."""

    def __init__(
        self, searcher: Searcher, stemming: Stemming, owners: tuple[str, ...], reader: Reader | None
    ) -> None:
        self._searcher, self._stemming = searcher, stemming
        # tantivy's own BM25 counts every entry, even a deleted one that is not yet merged away.
        self._entries = sum(searcher.doc_freq("kind", kind) for kind in (SHORT, PART, WHOLE, MARK))
        # A cache of a bound method would make a cycle, which keeps an old commit's files open.
        self._known_forms: dict[Term, list[_Form]] = {}
        self._starting = cache(partial(_terms_starting, searcher))
        self._frequency = cache(searcher.doc_freq)
        present = [name for name, _ in searcher.terms_with_prefix("owner", "")] if owners else []
        own = [name for name in present if name.startswith(owners)]
        #: The filter for every entry that the reader may read. An index without others needs none.
        self.readable = self._readable_by(reader) if reader else []
        #: That, and the filter for the owners' documents.
        self.owned = self.readable + ([one_of("owner", own)] if own != present else [])

    def texts_with(self, term: Term) -> Query:
        has = self._any_form(self._counted_forms(term), _RANKED) if term.is_word else None
        return only(has or self._has([term], _RANKED), *self.readable, without=[kinds(WHOLE)])

    def estimated_frequency(self, term: Term, size: int) -> int | None:
        """For a common word, which would be slow to count, and whose weight is small anyway."""
        forms = self._counted_forms(term) if term.is_word and not self.readable else ()
        counts = [self._frequency("text", form.term) for form in forms]
        if max(counts, default=0) < _COMMON:
            return None
        return round(size * (1 - prod(1 - count / self._entries for count in counts)))

    def documents(self, match: Match) -> Query:
        """The one entry of each document that matches."""
        groups = [self._has(group, _MATCHED) for group in match.groups]
        first, *others = [*groups, *self._within(match.scope), *self.owned] or [kinds(SHORT, WHOLE)]
        excluded = [self._has(match.excluded, _MATCHED)] if match.excluded else []
        # Only a part has words and is no document.
        parts = [kinds(PART, MARK)] if not groups or self._frequency("kind", PART) else []
        return only(first, *others, without=[*excluded, *parts])

    def rough(self, ranking: Ranking) -> Query:
        """A flat sum of terms, for which tantivy can skip the texts that cannot come first."""
        queries = []
        for term, weight in ranking.weights.items():
            for field, boost in (("text", weight), ("title", weight * ranking.title)):
                if term.is_word:
                    forms = self._scored_forms(term, field, boost, ranking)
                    queries += [query for _, query in forms]
                else:
                    queries.append(self._scored_phrase(term, field, boost))
        return any_of(queries)

    def fine(self, ranking: Ranking, among: Query | None = None) -> Query:
        """`among` are the only entries whose scores matter."""

        # Where few texts have titles, BM25 takes any title for a long one. So most of a title's
        # score is the same whatever its length.
        queries = [
            Query.const_score_query(self._has([term], ("title",)), weight * ranking.title * 0.9)
            for term, weight in ranking.weights.items()
        ]
        for field, boost in (("text", 1.0), ("title", ranking.title * 0.3)):
            for term, weight in [*ranking.weights.items(), *ranking.phrases.items()]:
                if not term.is_word:
                    phrase = self._scored_phrase(term, field, weight * boost)
                    # A union would check the positions in far more texts than are wanted.
                    is_slow = min(self._frequency(field, fold(w)) for w in term.words) >= _COMMON
                    queries.append(only(phrase, among) if among and is_slow else phrase)
                elif forms := self._scored_forms(term, field, weight * boost, ranking):
                    each = [self._in_languages(query, form.languages) for form, query in forms]
                    queries.append(Query.disjunction_max_query(each, _FURTHER_FORMS))
        return any_of(queries)

    def each(self, terms: Sequence[Term], field: str) -> list[Query]:
        """For each term, the entries that have it in this field."""
        return [self._has([term], (field,)) for term in terms]

    def together(self, terms: Sequence[Term]) -> Query:
        """The texts in which two or more terms stand close, in any order and form."""
        patterns: list[str | tuple[int, str]] = []
        for term in terms:
            spellings = [self._spellings(word) for word in term.words]
            if term.is_word:
                spellings = [[form.term for form in self._forms(term)]]
            elif term.prefix:
                spellings[-1] = self._starting(fold(term.words[-1]))
            patterns += map(_any_term, spellings)
        if not all(patterns):
            return Query.empty_query()
        return any_of(Query.regex_phrase_query(schema(), "text", patterns, slop) for slop in _SLOPS)

    def near(self, word: str) -> Iterable[str]:
        head, tail = word[:_HEAD], word[_HEAD:]
        yield from map(word_of_term, self._starting(head))
        letters = ascii_lowercase if word.isascii() else _alphabet(word)
        edited = set()
        for at in range(_HEAD):
            left, right = head[:at], head[at:] + tail
            edited |= {left + right[1:], left + right[1::-1] + right[2:]}
            edited |= {left + letter + rest for letter in letters for rest in (right, right[1:])}
        # The end is left open, for the accents that follow it or for a second mistake.
        for start in sorted({each[: max(len(each) - 2, _HEAD + 1)] for each in edited}):
            yield from map(word_of_term, self._starting(start))

    def _has(self, terms: Sequence[Term], fields: tuple[str, ...]) -> Query:
        forms = [form for term in terms if term.is_word for form in self._forms(term)]
        phrases = [self._phrase(t, field) for t in terms if not t.is_word for field in fields]
        return any_of([self._any_form(forms, fields), *phrases] if forms else phrases)

    def _any_form(self, forms: list[_Form], fields: tuple[str, ...]) -> Query:
        by_languages: dict[frozenset[str] | None, list[Query]] = defaultdict(list)
        for form in forms:
            by_languages[form.languages] += [
                Query.term_query(schema(), field, form.term, "basic")
                for field in fields
                if self._frequency(field, form.term)
            ]
        return any_of(
            self._in_languages(any_of(queries), languages)
            for languages, queries in by_languages.items()
            if queries
        )

    def _in_languages(self, query: Query, languages: frozenset[str] | None) -> Query:
        """By the shorter list of documents: those in the languages, or the others."""
        if languages is None:
            return query
        counts = self._stemming.languages
        if 2 * sum(counts[each] for each in languages) > sum(counts.values()):
            return only(query, without=[one_of("language", counts.keys() - languages)])
        return only(query, one_of("language", languages))

    def _counted_forms(self, term: Term) -> list[_Form]:
        """Accents that were typed count, if any text has them so."""
        forms = self._forms(term)
        return [form for form in forms if not form.other_accents] or forms

    def _scored_forms(
        self, term: Term, field: str, weight: float, ranking: Ranking
    ) -> list[tuple[_Form, Query]]:
        scored = []
        for form in self._forms(term):
            if self._frequency(field, form.term):
                share = 1 if form.typed else ranking.other_form
                share *= _OTHER_ACCENTS if form.other_accents else 1
                query = Query.term_query(schema(), field, form.term, "freq")
                boost = weight * share / self._own_idf(field, form.term)
                scored.append((form, Query.boost_query(query, boost)))
        return scored

    def _scored_phrase(self, term: Term, field: str, weight: float) -> Query:
        query = self._phrase(term, field)
        spellings = [self._spellings(word) for word in term.words]
        if term.prefix or any(len(each) != 1 for each in spellings):
            return Query.const_score_query(query, weight)
        own = sum(self._own_idf(field, each[0]) for each in spellings)
        return Query.boost_query(query, weight / own)

    def _own_idf(self, field: str, term: str) -> float:
        return idf(self._frequency(field, term), self._entries)

    def _phrase(self, term: Term, field: str) -> Query:
        whole = term.words[:-1] if term.prefix else term.words
        spellings = [[t for t in self._spellings(w) if self._frequency(field, t)] for w in whole]
        if not all(spellings):
            return Query.empty_query()
        if term.prefix and not whole:
            return self._starts_with(field, fold(term.words[0]))
        if len(term.words) == 1:
            return any_of(Query.term_query(schema(), field, each, "freq") for each in spellings[0])
        if term.prefix:
            spellings.append(self._starting(fold(term.words[-1])) or [term.words[-1]])
        too_long = any(len(each[0].encode()) > _LONGEST_PATTERN // 4 for each in spellings)
        if too_long or all(len(each) == 1 for each in spellings):
            return Query.phrase_query(schema(), field, [each[0] for each in spellings])
        patterns = ["|".join(map(_escaped, each[:_MOST_FORMS])) for each in spellings]
        if term.prefix:
            patterns[-1] = f"{_escaped(fold(term.words[-1]))}.*"
        return Query.regex_phrase_query(schema(), field, list(patterns))

    def _spellings(self, word: str) -> list[str]:
        """The terms that are this word, with any accents."""
        plain = fold(word)
        bare = [plain] if any(self._frequency(field, plain) for field in _RANKED) else []
        return bare + self._starting(plain + SPELT)

    def _forms(self, term: Term) -> list[_Form]:
        if term not in self._known_forms:
            self._known_forms[term] = self._find_forms(term)
        return self._known_forms[term]

    def _find_forms(self, term: Term) -> list[_Form]:
        word = term.words[0]
        accented = word != fold(word)
        forms = {
            each: _Form(each, True, accented and word_of_term(each) != word, None)
            for each in self._spellings(word)
        }
        related: dict[str, tuple[bool, frozenset[str]]] = {}
        for stemmer, languages in self._stemming.stemmers(word).items():
            # An accent that was left out may be just what the stemmer goes by.
            roots = {stem(each, stemmer) for each in [word, *map(word_of_term, forms)]}
            folded = set(map(fold, roots))
            for start in beginnings(word, stemmer):
                terms = self._starting(start)
                for each, root in zip(terms, stems(map(word_of_term, terms), stemmer), strict=True):
                    if fold(root) in folded and each not in forms:
                        known = related.get(each, (False, frozenset()))[1]
                        related[each] = accented and root not in roots, known | languages
        everywhere = self._stemming.languages.keys()
        for each, (other_accents, languages) in list(related.items())[: _MOST_FORMS * 5]:
            limited = None if languages >= everywhere else languages
            forms[each] = _Form(each, False, other_accents, limited)
        return list(forms.values())

    def _readable_by(self, reader: Reader) -> list[Query]:
        stored = self._searcher.terms_with_prefix("readers", "")
        passed = [rules for rules, _ in stored if reader.may_read(Readers(rules))]
        return [one_of("readers", passed)] if len(passed) < len(stored) else []

    def _within(self, scope: Scope) -> list[Query]:
        queries = list(map(self._condition, scope.conditions))
        if scope.has_dates:
            first = NO_DATE + 1 if scope.since is None else scope.since
            last = -NO_DATE if scope.until is None else scope.until
            queries.append(Query.range_query(schema(), "date", FieldType.Integer, first, last))
        return queries

    def _condition(self, condition: Condition) -> Query:
        if condition.key == "type":
            query = one_of("type", condition.values)
        else:
            query = any_of(self._starts_with("place", f"{place}/") for place in condition.values)
        return only(Query.all_query(), without=[query]) if condition.negated else query

    def _starts_with(self, field: str, start: str) -> Query:
        if len(start.encode()) > _LONGEST_PATTERN:
            return one_of(field, dict(self._searcher.terms_with_prefix(field, start)))
        return Query.regex_query(schema(), field, f"{_escaped(start)}(?s:.*)")


def _terms_starting(searcher: Searcher, start: str) -> list[str]:
    found = (
        term
        for field in _RANKED
        for term, _ in searcher.terms_with_prefix(field, start, limit=_MOST_TRIED)
    )
    return list(dict.fromkeys(found))


def _any_term(terms: list[str]) -> str:
    """A pattern for as many of the first as fit."""
    sizes = accumulate(len(term.encode()) + 1 for term in terms)
    fitting = (term for term, size in zip(terms, sizes, strict=True) if size <= _LONGEST_PATTERN)
    return "|".join(map(_escaped, fitting))


def _escaped(term: str) -> str:
    return "".join(char if char.isalnum() else f"\\x{{{ord(char):x}}}" for char in term)


def _alphabet(word: str) -> list[str]:
    """The small letters that stand near a word's own in Unicode, as those of one script do."""
    codes = {code for char in word for code in range(ord(char) - 32, ord(char) + 33)}
    letters = (chr(code) for code in sorted(codes) if 96 < code < 0x110000)
    return [letter for letter in letters if letter.isalpha() and letter == fold(letter.lower())][
        :80
    ]
