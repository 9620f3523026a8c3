"""Split text into words, alike for documents and queries.

A word keeps its accents, since stemmers need them and some languages tell words apart by them.
Its `fold` has none, and is what a query must match.
"""

import re
import sys
import unicodedata
from collections.abc import Iterator
from functools import cache, lru_cache

#: Changes whenever the same text would give other words. A word index of another is rebuilt.
ANALYSIS = f"3/{unicodedata.unidata_version}"

#: The ends of C++ and C#, which are words of their own.
SIGNS = ("+", "#")
#: Thai, Lao, Myanmar and Khmer, whose words have several letters and no spaces between them.
SOUTHEAST_ASIAN = "\u0e01-\u0e3a\u0e40-\u0e4e\u0e81-\u0ecd\u1000-\u103f\u1780-\u17d3"
HANGUL = "\uac00-\ud7a3"
#: Scripts that do not separate words by spaces, or that attach particles. Each letter is a word.
UNSPACED = (
    f"{SOUTHEAST_ASIAN}{HANGUL}\u3005-\u3007\u3041-\u3096\u30a1-\u30fa\u30fc-\u30ff"
    "\u3400-\u9fff\uf900-\ufaff\U00020000-\U000323af"
)
#: In a term of the word index, this stands between the fold and the word, if they differ.
SPELT = "="

#: Invisible joiners, and the optional vowel signs and stretching of Hebrew and Arabic.
_IGNORED = "\u00ad\u200c\u200d\u2060\ufe0f\u0591-\u05bd\u05c1\u05c2\u0640\u064b-\u0652\u0670"
#: Combining marks, which Python does not count as parts of a word.
_MARKS = "\u0300-\u036f\u0653-\u065f\u0900-\u0963\u0966-\u0dff\u0f71-\u0fbc\u3099\u309a"
_UNSPACED_MARKS = (
    "\u0e31\u0e34-\u0e3a\u0e47-\u0e4e\u0eb1\u0eb4-\u0ebc\u0ec8-\u0ecd\u102b-\u103e\u17b6-\u17d3"
    "\u3099\u309a"
)
_SIGN = r"(?<=[a-zA-Z])(?:\+\+|#(?![a-zA-Z]))"
RAISED = "⁰¹²³⁴-⁹¼-¾⅐-⅞"
#: 10⁶ is not 106, 6½ is not 61/2, and a footnote's mark is no part of a word. But km² is km2.
WORD_BREAK = f"(?=[{RAISED}])(?:(?<=[0-9])|(?<=[a-zA-ZÀ-ӿ]{{3}}))"
#: Letters that Unicode does not take apart.
_LETTERS = {"æ": "ae", "œ": "oe", "ø": "o", "ł": "l", "đ": "d", "ð": "d", "ı": "i", "ħ": "h"}
#: Persian is typed with both the Arabic kaf and yeh and its own.
_LETTERS |= {"\u06a9": "\u0643", "\u06cc": "\u064a"}
# Lower case for ASCII letters and a space for the other ASCII bytes, but for two that stand in
# for the signs.
_ASCII = b" +#" + bytes(
    code if code > 127 else ord(chr(code).lower()) if chr(code).isalnum() else 32
    for code in range(3, 256)
)
_LONGEST_CACHED = 40


def fold(word: str) -> str:
    """A word without its accents."""
    return word if word.isascii() else _fold(word)


def words_of(text: str) -> tuple[str, ...]:
    return tuple(word for _, _, word in word_spans(text))


def word_spans(
    text: str, first: int = 0, last: int = sys.maxsize
) -> Iterator[tuple[int, int, str]]:
    """The start and end of each word in a text, and the word in lower case."""
    for found in _word_pattern(text.isascii()).finditer(text, first, last):
        start, end = found.span()
        if (word := found[0]).isascii():
            yield start, end, "+" if word == "++" else word.lower()
        else:
            yield from ((start, end, each) for each in _normal_words(word))


def spans_starting_with(text: str, beginnings: tuple[str, ...]) -> Iterator[tuple[int, int, str]]:
    """The spans of the words whose fold has one of these beginnings. The others cost little."""
    end = -1
    for piece in text.split(" "):
        start, end = end + 1, end + 1 + len(piece)
        if piece.isalnum() and piece.isascii():
            if (word := piece.lower()).startswith(beginnings):
                yield start, end, word
        else:
            spans = word_spans(text, start, end)
            yield from (span for span in spans if fold(span[2]).startswith(beginnings))


def index_terms(text: str) -> str:
    """The words of a text as terms of the word index, with spaces between them.

    This is `word_spans` made fast: one table deals with all that is ASCII.
    """
    data = text.encode(errors="replace")
    if b"+" in data:
        data = re.sub(rb"\+\+(?<=[a-zA-Z]\+\+)", b" \x01 ", data)
    if b"#" in data:
        data = re.sub(rb"#(?<=[a-zA-Z]#)(?![a-zA-Z])", b" \x02 ", data)
    text = data.translate(_ASCII).decode()
    if text.isascii():
        return text
    return " ".join(
        [
            piece
            if piece.isascii()
            else (_terms if len(piece) > _LONGEST_CACHED else _cached_terms)(piece)
            for piece in text.split()
        ]
    )


def word_of_term(term: str) -> str:
    return term.rpartition(SPELT)[2]


def is_unspaced(word: str) -> bool:
    return not word.isascii() and re.match(f"[{UNSPACED}]", word) is not None


@cache
def _word_pattern(ascii: bool) -> re.Pattern[str]:
    # The full pattern takes longer to compile than a search takes to run.
    if ascii:
        return re.compile(rf"[a-zA-Z0-9]+|{_SIGN}")
    letter = rf"(?:[^\W_\u02bc{UNSPACED}]|[{_MARKS}{_IGNORED}])"
    # Normalising a run of combining marks takes quadratic time, so a word's length has a bound.
    return re.compile(
        rf"[{UNSPACED}][{_UNSPACED_MARKS}]{{,999}}"
        rf"|{letter}(?:(?!{WORD_BREAK}){letter}){{,999}}+|{_SIGN}"
    )


@lru_cache(maxsize=2**16)
def _normal_words(found: str) -> tuple[str, ...]:
    """Most often one word. A compatibility character such as ½ may stand for more."""
    text = re.sub(f"[{_IGNORED}]", "", unicodedata.normalize("NFKC", found))
    text = unicodedata.normalize("NFC", text.replace("İ", "i").casefold())
    return tuple(word for word in _word_pattern(False).findall(text) if fold(word))


@lru_cache(maxsize=2**16)
def _fold(word: str) -> str:
    # The breve of й makes another letter, not an accent.
    plain = re.sub(
        "(?!(?<=и)\u0306)[\u0300-\u036f\u0653-\u0655]", "", unicodedata.normalize("NFD", word)
    )
    return "".join(
        str(int(char)) if char.isdecimal() else _LETTERS.get(char, char)
        for char in unicodedata.normalize("NFC", plain)
    )


def _terms(piece: str) -> str:
    return " ".join(map(_terms_of_word, _word_pattern(False).findall(piece)))


_cached_terms = lru_cache(maxsize=2**17)(_terms)


@lru_cache(maxsize=2**16)
def _terms_of_word(found: str) -> str:
    return " ".join(
        word if fold(word) == word else f"{fold(word)}{SPELT}{word}"
        for word in _normal_words(found)
    )
