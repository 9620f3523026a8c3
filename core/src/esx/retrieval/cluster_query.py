"""Terms, matches and rankings as queries of a cluster."""

import re
import sys
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence

from esx.cluster import Json
from esx.paths import drive_of
from esx.retrieval.cluster_fields import ClusterFields, TextField
from esx.retrieval.cluster_forms import ClusterForms, Forms
from esx.retrieval.cluster_patterns import LONGEST_PATTERN, inside_term, whole_terms
from esx.retrieval.query import Term
from esx.retrieval.scope import Condition, Scope
from esx.retrieval.stems import UNKNOWN, Stemming
from esx.retrieval.view import Match, Ranking
from esx.targets.analysis import HANGUL, SOUTHEAST_ASIAN, fold

# A server allows 1,024 clauses. In each main field a word takes three, and two for each language.
_MOST_CLAUSES, _FEWEST_CLAUSES, _MOST_IN_TITLES = 850, 100, 16
_CLAUSES_A_FIELD, _CLAUSES_A_LANGUAGE = 5, 2
_MOST_AT_ONCE = 8
#: With this a pattern is slower than `terms`, but scores, with one frequency for all its words.
_BY_BM25 = "top_terms_blended_freqs_32"
# A pattern that may start anywhere reads all of a field's terms, so only a few words get one.
_MOST_INSIDE = 3
# A server tries only the first 50 words with a beginning, unless it is told otherwise.
_MOST_EXPANSIONS = 100_000
_SHARE_BY_LENGTH = {100_000: 0.65, 30_000: 0.8, 10_000: 0.9}
#: Katakana, Hangul and Thai: the standard tokenizer leaves a run of these as one term.
_RUN = f"[\u30a1-\u30ff{HANGUL}{SOUTHEAST_ASIAN}]+"
_PLAIN = Ranking({}, {}, 1, 1, narrow=True)


def any_of(queries: Iterable[Json]) -> Json:
    found = list(queries)
    if len(found) < 2:
        return found[0] if found else {"match_none": {}}
    return {"bool": {"should": found, "minimum_should_match": 1}}


def partitions(fields: Sequence[str]) -> list[tuple[str, Json]]:
    """Each field, and the documents in which it is the first of them that has a value."""
    exists = [{"exists": {"field": field}} for field in fields]
    return [
        (field, {"bool": {"filter": exists[at], "must_not": exists[:at]}})
        for at, field in enumerate(fields)
    ]


def by_length(query: Json) -> Json:
    """A book repeats every common word, which BM25 alone would put above a note about just that."""
    functions = [
        {"filter": {"range": {"esx.length": {"gt": length}}}, "weight": share}
        for length, share in _SHARE_BY_LENGTH.items()
    ]
    return {"function_score": {"query": query, "functions": functions, "score_mode": "first"}}


class ClusterQueries:
    """Builds the queries of one search.

    Stems come from the mapping where it has them for the language, and else from guessed forms.
    Without `patterns`, no query is of a kind that a server may forbid as expensive. Then `listed`
    gives the values of a keyword field that start with a text.
    """

    def __init__(
        self, fields: ClusterFields, stemming: Stemming, listed: Callable[[str, str], list[str]]
    ) -> None:
        self._fields, self._stemming, self._listed = fields, stemming, listed
        self.forms = ClusterForms(stemming)
        self.patterns = True
        self._clauses = _MOST_CLAUSES
        #: What an index that does not fold accents has in place of a word.
        self.spellings: dict[str, list[str]] = {}
        #: The documents that really have C++ or C#, where the index has only C.
        self.signed: dict[Term, list[str]] = {}

    @property
    def at_once(self) -> int:
        """How many terms can be counted in one request."""
        fitting = self._clauses // _CLAUSES_A_FIELD // (len(self._fields.texts) or 1)
        return max(min(fitting, _MOST_AT_ONCE), 1)

    def shrink(self) -> bool:
        """Use fewer clauses from now on, if that is possible. Only the server can count them."""
        self._clauses //= 2
        return self._clauses >= _FEWEST_CLAUSES

    def terms(self, terms: Sequence[Term]) -> list[Json]:
        inside, texts = len(terms) <= _MOST_INSIDE, self._texts_for(min(len(terms), self.at_once))
        return [self._term(term, texts, _PLAIN, 1, inside) for term in terms]

    def doubtful(self, words: Sequence[str]) -> dict[tuple[str, TextField], Json]:
        """For each word and field, the documents that have a form of it that is in doubt."""
        texts = self._texts_for(min(len(words), self.at_once))
        return {
            (word, field): self._any_form(forms, field, _PLAIN)
            for word in words
            for field in texts
            if field.is_split
            and not field.is_lesser
            and (forms := self.forms.doubtful(word, field))
        }

    def documents(self, match: Match) -> Json:
        return self.ranked(match, _PLAIN, {})

    def ranked(self, match: Match, ranking: Ranking, boosts: Mapping[Term, float]) -> Json:
        """`boosts` turn the index's own inverse document frequencies into the ranking's."""
        grouped = {term for group in match.groups for term in group}
        others = [term for term in ranking.weights if term not in grouped]
        texts = self._texts_for(len(grouped) + len(others) + len(match.excluded))
        inside = ranking.narrow and len(grouped) <= _MOST_INSIDE

        # A server's stemmer joins more words than the embedded index does, and must not hide them.
        unstemmed = [field._replace(has_stems=False) for field in texts]

        def query(term: Term) -> Json:
            return self._term(term, texts, ranking, boosts.get(term, 1), inside)

        phrases = [
            {"constant_score": {"filter": self._phrase(term, field), "boost": boost}}
            for term, weight in ranking.phrases.items()
            for field in texts[:3]
            if field.is_split
            for boost in [weight * (ranking.title if field.is_title else 1)]
        ]
        # Among few titles any word is common, so most of a title's score is fixed.
        titles = [field for field in texts if field.is_title]
        in_titles = [
            {
                "constant_score": {
                    "filter": self._term(term, titles, _PLAIN, 1, False),
                    "boost": boost,
                }
            }
            for term, weight in ranking.weights.items()
            if titles and len(ranking.weights) <= _MOST_IN_TITLES
            for boost in [weight * ranking.title * 0.9]
        ]
        return {
            "bool": {
                "must": [any_of(map(query, group)) for group in match.groups] or {"match_all": {}},
                "should": [*map(query, others), *phrases, *in_titles],
                "must_not": [
                    self._term(term, unstemmed, _PLAIN, 1, inside) for term in match.excluded
                ],
                "filter": list(self._within(match.scope)),
            }
        }

    def highlighted(self, terms: Sequence[Term], name: str, language: str | None) -> Json:
        """Single words in one field itself, for which the mapping stores offsets."""
        queries: list[Json] = []
        for field in (each for each in self._fields.texts if each.name == name):
            for term in terms:
                word = term.words[0]
                forms = self.forms.in_language(word, field, language or UNKNOWN) - {word}
                words = [term.typed, *self.spellings.get(word, ()), *sorted(forms, key=len)]
                text = " ".join(words[: self._clauses // len(terms) if term.is_word else 1])
                queries.append({"match": {name: text}})
        return any_of(queries)

    def fields_left_out(self, terms: int) -> int:
        return len(self._fields.texts) - len(self._texts_for(terms))

    def _texts_for(self, terms: int) -> Sequence[TextField]:
        """Of a wide mapping, the lesser fields get one clause, and so only the typed form."""
        texts, clauses = self._fields.texts, self._clauses // max(terms, 1)
        spare = (clauses - len(texts)) // (_CLAUSES_A_FIELD - 1)
        main = max(spare, min(clauses // _CLAUSES_A_FIELD, 8), 1)
        lesser = texts[main : main + max(clauses - main * _CLAUSES_A_FIELD, 0)]
        # What is left goes to further languages.
        left = (clauses - len(lesser)) // (len(texts[:main]) or 1) - _CLAUSES_A_FIELD
        languages = 1 + max(left, 0) // _CLAUSES_A_LANGUAGE
        return [
            *(field._replace(most_languages=languages) for field in texts[:main]),
            *(field._replace(is_lesser=True) for field in lesser),
        ]

    def _term(
        self, term: Term, texts: Sequence[TextField], ranking: Ranking, boost: float, inside: bool
    ) -> Json:
        """With `inside`, also look within the terms of a text that esx did not analyse."""
        if not self._fields.texts:
            # The mapping is hidden from this user, or has no fields yet.
            kind = "phrase_prefix" if term.prefix else "phrase"
            return {"multi_match": {"query": term.typed, "type": kind, "lenient": True}}
        clauses = [
            _boosted(clause, share * (ranking.title * 0.3 if field.is_title else 1))
            for field in texts
            for clause, share in self._in_field(term, field, ranking, inside)
        ]
        signed = [{"ids": {"values": self.signed[term]}}] if term in self.signed else []
        return {"bool": {"must": any_of(clauses), "filter": signed, "boost": boost}}

    def _in_field(
        self, term: Term, field: TextField, ranking: Ranking, inside: bool
    ) -> Iterator[tuple[Json, float]]:
        if field.is_lesser:
            yield self._phrase(term, field), 1
            return
        is_raw = self.patterns and field.is_text and not field.has_words
        looks_inside = (self.patterns and field.is_name) or (
            is_raw and inside and not term.has_sign
        )
        if pattern := looks_inside and inside_term(term, field):
            yield _regexp(field.name, pattern), 1 if field.is_name else 0.1
        if is_raw and re.fullmatch(_RUN, term.typed):
            yield {"wildcard": {field.name: f"*{term.typed}*"}}, 1
        is_covered = pattern and len(term.words) == 1
        accented = _with_any_accents(term, field, ranking) if is_raw and not is_covered else None
        others = [_boosted(accented, 0.5)] if accented else []
        if not term.is_word or not field.is_split:
            phrase = self._phrase(term, field)
            yield {"dis_max": {"queries": [phrase, *others]}} if others else phrase, 1
            return
        spellings = [] if field.has_words else self.spellings.get(term.words[0], [])
        typed = {"match": {field.unstemmed: " ".join([term.typed, *spellings])}}
        forms = [{"match": {field.name: term.typed}}] if field.has_stems else []
        guessed = self.forms.in_field(term.words[0], field)
        forms += [self._any_form(each, field, ranking) for each in guessed]
        # The typed form scores in full, and another by its share.
        if ranking.other_form < 1:
            yield typed, 1 - ranking.other_form
        queries = [_boosted(typed, 0.5), *forms] if forms else [typed]
        yield {"dis_max": {"queries": [*queries, *others]}}, ranking.other_form

    def _phrase(self, term: Term, field: TextField) -> Json:
        name = field.unstemmed
        if term.prefix and field.is_split:
            if len(term.words) == 1 and self.patterns:
                if not field.has_words:
                    return {"prefix": {name: term.words[0]}}
                # The server folds some letters in its own way, so it must also fold the start.
                return {"match_bool_prefix": {name: {"query": term.words[0], "operator": "and"}}}
            if len(term.words) == 1:
                # Here each word becomes a clause, of which a server allows few.
                return {"match_phrase_prefix": {name: term.typed}}
            return {
                "match_phrase_prefix": {
                    name: {"query": term.typed, "max_expansions": _MOST_EXPANSIONS}
                }
            }
        typed = {"query": term.typed, "type": "phrase", "fields": [name], "lenient": True}
        respelled = " ".join(self.spellings.get(word, [word])[0] for word in term.words)
        if field.has_words or not any(word in self.spellings for word in term.words):
            return {"multi_match": typed}
        return any_of([{"multi_match": typed}, {"multi_match": typed | {"query": respelled}}])

    def _any_form(self, forms: Forms, field: TextField, ranking: Ranking) -> Json:
        words = sorted(set(map(fold, forms.words)) if field.has_words else forms.words)
        pattern = "|".join(f'"{word}"' for word in words)
        if len(words) == 1:
            query: Json = {"term": {field.unstemmed: words[0]}}
        elif ranking is _PLAIN or not self.patterns or len(pattern) > LONGEST_PATTERN:
            query = {"terms": {field.unstemmed: words}}
        else:
            query = _regexp(field.unstemmed, pattern, _BY_BM25)
        return self._in_languages(query, forms.languages)

    def _in_languages(self, query: Json, languages: frozenset[str]) -> Json:
        others = sorted(self._stemming.languages.keys() - languages)
        if not others or not self._fields.language:
            return query
        field = self._fields.language
        if UNKNOWN in languages:
            return {"bool": {"must": query, "must_not": {"terms": {field: others}}}}
        return {"bool": {"must": query, "filter": {"terms": {field: sorted(languages)}}}}

    def _within(self, scope: Scope) -> Iterator[Json]:
        for condition in scope.conditions:
            query = self._condition(condition)
            yield {"bool": {"must_not": query}} if condition.negated else query
        if scope.has_dates:
            last = None if scope.until is None else scope.until * 1000 + 999
            bounds = {"gte": None if scope.since is None else scope.since * 1000, "lte": last}
            limits = {key: str(value) for key, value in bounds.items() if value is not None}
            yield any_of(
                {"bool": {"filter": [own, {"range": {field: limits | {"format": "epoch_millis"}}}]}}
                for field, own in partitions(self._fields.dates)
            )

    def _condition(self, condition: Condition) -> Json:
        if condition.key == "type":
            return any_of(
                {"bool": {"filter": [own, {"terms": {field: condition.values}}]}}
                for field, own in partitions(self._fields.types)
            )
        within = [place[2:] for place in condition.values if place.startswith("./")]
        whole = [place for place in condition.values if not place.startswith("./")]
        return any_of(
            {"bool": {"filter": [own, any_of(self._at_or_below(field, places))]}}
            for fields, places in ((self._fields.locations, whole), (self._fields.folders, within))
            for field, own in partitions(fields)
        )

    def _at_or_below(self, field: str, places: list[str]) -> Iterator[Json]:
        starts = [f"{place}/" for place in places]
        # A location on Windows may be stored with either kind of slash.
        starts += [start.replace("/", "\\") for start in starts if drive_of(start)]
        yield {"terms": {field: [start[:-1] for start in starts]}}
        for start in starts:
            if self.patterns and sys.platform == "win32" and "://" not in start:
                yield {"term": {field: {"value": start[:-1], "case_insensitive": True}}}
                yield {"prefix": {field: {"value": start, "case_insensitive": True}}}
            elif self.patterns:
                yield {"prefix": {field: start}}
            else:
                yield {"terms": {field: self._listed(field, start)}}


def _boosted(query: Json, boost: float) -> Json:
    return query if boost == 1 else {"bool": {"must": query, "boost": boost}}


def _regexp(name: str, pattern: str, rewrite: str | None = None) -> Json:
    options = {"value": pattern, "flags": "NONE"}
    return {"regexp": {name: options | ({"rewrite": rewrite} if rewrite else {})}}


def _with_any_accents(term: Term, field: TextField, ranking: Ranking) -> Json | None:
    patterns = whole_terms(term)
    if len(patterns) == 1:
        is_scored = term.is_word and ranking is not _PLAIN
        return _regexp(field.name, patterns[0], _BY_BM25 if is_scored else None)
    if not (patterns and field.has_positions):
        return None
    # Without a limit, a start that many words have would be too many clauses.
    spans = [{"span_multi": {"match": _regexp(field.name, p, "top_terms_50")}} for p in patterns]
    return {"span_near": {"clauses": spans, "slop": 0, "in_order": True}}
