"""Patterns that find a word, with any accents, in a field that lacks esx's analysis."""

import re
from collections import defaultdict
from collections.abc import Iterable
from functools import cache
from itertools import chain, groupby

from esx.retrieval.cluster_fields import TextField
from esx.retrieval.query import Term
from esx.targets.analysis import fold, is_unspaced, word_spans

#: The most characters that a server takes in a pattern, by default.
LONGEST_PATTERN = 1000
# Latin, Greek and Cyrillic, and the ligatures of print.
_ALPHABETS = (range(0x41, 0x250), range(0x386, 0x500), range(0x1E00, 0x2000), range(0xFB00, 0xFB05))
#: One letter, or several that may be written as one, as in ß, œ and ﬁ.
_LETTERS = "ff[il]?|f[il]|ss|ae|oe|[αηω]ι|."
_MARKS = "[\u0300-\u036f]*"
# A server is slow to compile a pattern, and a text's terms hold few signs.
_GAP_IN_TEXT = "['’_.,:\"]"
_GAP_IN_NAME = "[^a-zA-Z0-9À-\u1fff\u2070-\u2fff\u3040-\U0010ffff]"
#: What the standard tokenizer leaves between two words of one term.
_JOINT = r"_+|(?<=\D)['’.:](?=\D)|(?<=\d)['’.,](?=\d)"
_ELISION, _POSSESSIVE = "(([cdjlmnst]|qu)['’])?", "(['’]s)?"
# Each word of a phrase takes a clause.
_LONGEST_PHRASE = 12


def inside_term(term: Term, field: TextField) -> str | None:
    """For the words in `annual_report.pdf` or `l'École`. It reads all of a field's terms."""
    gap = _GAP_IN_TEXT if field.is_text else _GAP_IN_NAME
    end = ".*" if term.prefix else f"({gap}.*)?"
    return _fitting(f"(.*{gap})?{_joined(term.words, gap)}{end}")


def whole_terms(term: Term) -> list[str]:
    """One for each term that the standard tokenizer makes of this. They read few of a field's."""
    if term.has_sign or len(term.words) > _LONGEST_PHRASE or any(map(is_unspaced, term.words)):
        return []
    tokens: list[list[str]] = []
    last, joint = 0, re.compile(_JOINT)
    for start, end, word in word_spans(term.typed):
        between = joint.match(term.typed, last)
        if not (tokens and between and between.end() == start):
            tokens.append([])
        tokens[-1].append(word)
        last = end
    patterns = [_joined(words, _GAP_IN_TEXT) for words in tokens]
    patterns[0] = _ELISION + patterns[0]
    patterns[-1] += ".*" if term.prefix else _POSSESSIVE
    return patterns if all(map(_fitting, patterns)) else []


def _fitting(pattern: str) -> str | None:
    return pattern if len(pattern) <= LONGEST_PATTERN else None


def _joined(words: Iterable[str], gap: str) -> str:
    return f"{gap}+".join("".join(map(_spelt, re.findall(_LETTERS, fold(w)))) for w in words)


@cache
def _spelt(letters: str) -> str:
    """In either case, and with any accent, which may also be a character of its own."""
    if not letters.isalpha() or is_unspaced(letters):
        return f'"{letters}"'
    ways = []
    for length in range(1, len(letters) + 1):
        head, rest = letters[:length], letters[length:]
        own = {head, head.upper()[0]} if length == 1 else set()
        ways.append(f"[{_ranges(own | _variants()[head])}]{_MARKS}{rest and _spelt(rest)}")
    return f"({'|'.join(ways)})" if len(ways) > 1 else ways[0]


def _ranges(letters: set[str]) -> str:
    numbered = enumerate(sorted(letters))
    runs = ([c for _, c in run] for _, run in groupby(numbered, lambda row: ord(row[1]) - row[0]))
    return "".join(f"{run[0]}-{run[-1]}" if len(run) > 2 else "".join(run) for run in runs)


@cache
def _variants() -> dict[str, set[str]]:
    """The letters that have each fold."""
    variants = defaultdict(set)
    for letter in filter(str.isalpha, map(chr, chain(*_ALPHABETS))):
        variants[fold(letter.casefold())].add(letter)
    return variants
