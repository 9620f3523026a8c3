"""Which words are forms of one another, by the Snowball stemmer of each document's language.

An index holds words as they were written. A search looks up the forms of its own few words, which
costs far less than stemming every word of every document.
"""

import threading
from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping
from functools import cache, lru_cache

from esx.targets.analysis import fold

#: The language of a document that names none.
UNKNOWN = "?"

_LATIN = {
    "ca": "catalan",
    "cs": "czech",
    "da": "danish",
    "de": "german",
    "en": "english",
    "eo": "esperanto",
    "es": "spanish",
    "et": "estonian",
    "eu": "basque",
    "fi": "finnish",
    "fr": "french",
    "ga": "irish",
    "hu": "hungarian",
    "id": "indonesian",
    "it": "italian",
    "lt": "lithuanian",
    "nb": "norwegian",
    "nl": "dutch_porter",
    "nn": "norwegian",
    "no": "norwegian",
    "pl": "polish",
    "pt": "portuguese",
    "ro": "romanian",
    "hr": "serbian",
    "sr": "serbian",
    "sv": "swedish",
    "tr": "turkish",
}
#: For the other scripts: the first and last letter, the usual stemmer, and those by language.
_SCRIPTS: tuple[tuple[str, str, str | None, dict[str, str]], ...] = (
    ("\u0370", "\u03ff", "greek", {}),
    ("\u0400", "\u052f", "russian", {"sr": "serbian"}),
    ("\u0530", "\u058f", "armenian", {}),
    ("\u0590", "\u05ff", None, {"yi": "yiddish"}),
    ("\u0600", "\u06ff", "arabic", {"fa": "persian"}),
    ("\u0900", "\u097f", "hindi", {"ne": "nepali"}),
    ("\u0b80", "\u0bff", "tamil", {}),
)
#: What these languages write before a word, and their stemmers take off.
_PREFIXES = {
    "arabic": "ال وال بال كال فال لل ولل وبال و ف ب ل ك وب ول ي ت ن س سي ست وي وت لي لت",
    "indonesian": "di ke me mem men meng meny pe pem pen peng peny per ber be ter",
}
_lock = threading.Lock()


class Stemming:
    """The stemmers for an index, given the number of its documents in each language."""

    def __init__(self, languages: Mapping[str, int]) -> None:
        self.languages = dict(languages) or {UNKNOWN: 0}
        known = [language for language in languages if language != UNKNOWN]
        #: A text too short to tell is taken for English, and for the language of most others.
        self._likely = dict.fromkeys(["en", max(known, key=languages.__getitem__, default="en")])
        self._by_initial: dict[str, dict[str, frozenset[str]]] = {}

    def stemmers(self, word: str) -> Mapping[str, frozenset[str]]:
        """Each stemmer that applies to a word, with the languages of the documents it is for."""
        if word[0] not in self._by_initial:
            found = defaultdict(set)
            for language in self.languages:
                for stemmer in self._stemmers_in(language, word):
                    found[stemmer].add(language)
            self._by_initial[word[0]] = {name: frozenset(each) for name, each in found.items()}
        return self._by_initial[word[0]]

    def keys(self, word: str, language: str | None) -> set[object]:
        """Two words of a document in this language are one if they share a key."""
        stemmers = self._stemmers_in(language or UNKNOWN, word)
        return {fold(word), *((stemmer, fold(stem(word, stemmer))) for stemmer in stemmers)}

    def _stemmers_in(self, language: str, word: str) -> list[str]:
        languages = self._likely if language == UNKNOWN else (language,)
        return [stemmer for each in languages if (stemmer := _stemmer_for(each, word[0]))]


@lru_cache(maxsize=2**16)
def stem(word: str, stemmer: str) -> str:
    return stems([word], stemmer)[0]


def stems(words: Iterable[str], stemmer: str) -> list[str]:
    stem_word = _stemmer(stemmer)
    # A stemmer keeps state between its steps.
    with _lock:
        return [stem_word(word) or word for word in words]


def beginnings(word: str, stemmer: str) -> set[str]:
    """Folded texts with one of which nearly every form of a word starts."""
    plain, root = fold(word), fold(stem(word, stemmer))
    if stemmer in _PREFIXES:
        start = root[: max(len(root) - 1, 3)]
        return {plain, *(prefix + start for prefix in ["", *_PREFIXES[stemmer].split()])}
    shared = next((at for at, char in enumerate(plain) if root[at : at + 1] != char), len(plain))
    # A stem's last letter may differ from a form's, as in "studi" and "study".
    return {plain[: shared - 1 if shared > 3 else shared if shared > 1 else 3]}


@lru_cache(maxsize=2**12)
def _stemmer_for(language: str, initial: str) -> str | None:
    if not initial.isalpha():
        return None
    if fold(initial) < "\u0250":
        # The Latin words in a text of another script are most often English.
        foreign = language in ("zh", "ja", "ko", "th", "ru", "uk", "ar", "fa", "el", "he", "hi")
        name = "english" if foreign else _LATIN.get(language)
    else:
        rows = (row for row in _SCRIPTS if row[0] <= initial <= row[1])
        name = next((special.get(language, usual) for _, _, usual, special in rows), None)
    return name if name in _available() else None


@cache
def _available() -> frozenset[str]:
    import Stemmer  # type: ignore[import-not-found]

    return frozenset(Stemmer.algorithms())


@cache
def _stemmer(name: str) -> Callable[[str], str]:
    import Stemmer

    stem_word: Callable[[str], str] = Stemmer.Stemmer(name, 0).stemWord
    return stem_word
