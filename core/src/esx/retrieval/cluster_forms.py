"""The forms of a query's words that a cluster is asked for, where its mapping has no stems."""

from collections.abc import Iterable, Iterator
from typing import NamedTuple

from esx.retrieval.cluster_fields import TextField
from esx.retrieval.endings import guessed_forms
from esx.retrieval.stems import Stemming, stem
from esx.targets.analysis import fold
from esx.targets.cluster_analysis import STEMMED_BY_SERVER

_WORTH_CONFIRMING = 3


class Forms(NamedTuple):
    """Words that stand for the typed one in the documents of some languages."""

    words: frozenset[str]
    languages: frozenset[str]


class ClusterForms:
    """Guesses, corrected by what one search has learnt of the index."""

    def __init__(self, stemming: Stemming) -> None:
        self._stemming = stemming
        self._missed: dict[tuple[str, str], set[str]] = {}
        self._confirmed: dict[tuple[str, str, bool], set[str]] = {}

    def in_field(self, word: str, field: TextField) -> Iterator[Forms]:
        """Beyond the field's `most_languages`, there is only the typed form."""
        stemmers, counts = self._stemmers(word, field), self._stemming.languages
        confirmed = self._confirmed.get((word, field.name, field.has_stems))
        useful = [
            each
            for each, languages in stemmers.items()
            if confirmed is None or confirmed & languages or (word, each) in self._missed
        ]
        useful.sort(key=lambda each: -sum(counts[language] for language in stemmers[each]))
        for stemmer in useful[: field.most_languages]:
            yield Forms(self._by(word, stemmer), stemmers.pop(stemmer))
        if stemmers:
            yield Forms(frozenset([word]), frozenset().union(*stemmers.values()))

    def in_language(self, word: str, field: TextField, language: str) -> set[str]:
        stemmers = self._stemmers(word, field)
        own = (each for each, languages in stemmers.items() if language in languages)
        return {form for each in own for form in self._by(word, each)}

    def doubtful(self, word: str, field: TextField) -> Forms | None:
        """All guesses, if they are so many that it costs less to rule some out than to rank."""
        if len(self._stemming.stemmers(word)) < _WORTH_CONFIRMING:
            return None
        stemmers = self._stemmers(word, field)
        words = frozenset().union(*(self._by(word, each) for each in stemmers)) - {word}
        return Forms(words, frozenset().union(*stemmers.values())) if words else None

    def confirm(self, word: str, field: TextField, languages: Iterable[str]) -> None:
        """Only documents in these languages have any of the `doubtful` forms."""
        self._confirmed[word, field.name, field.has_stems] = set(languages)

    def are_guessed(self, word: str, field: TextField) -> bool:
        return bool(self._stemmers(word, field))

    def learn(self, word: str, near: Iterable[str]) -> bool:
        """Keep those words of the index that are forms of this one. True if any is new."""
        new = [
            (stemmer, other)
            for other in near
            for stemmer in self._stemming.stemmers(word)
            if fold(stem(other, stemmer)) == fold(stem(word, stemmer))
            and other not in self._by(word, stemmer)
        ]
        for stemmer, other in new:
            self._missed.setdefault((word, stemmer), set()).add(other)
        return bool(new)

    def _by(self, word: str, stemmer: str) -> frozenset[str]:
        return guessed_forms(word, stemmer).union([word], self._missed.get((word, stemmer), ()))

    def _stemmers(self, word: str, field: TextField) -> dict[str, frozenset[str]]:
        """Those whose work the server does not do in this field."""
        stemmers = self._stemming.stemmers(word).items()
        by_server = STEMMED_BY_SERVER if field.has_stems else ()
        return {each: languages for each, languages in stemmers if each not in by_server}
