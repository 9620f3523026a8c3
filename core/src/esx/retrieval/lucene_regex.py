"""Lucene regular expressions that find a folded word in an index that did not fold it.

So accents, ligatures and the words of a file's name are found under any mapping, with no analyzer
of ours in the user's index.
"""

import re
from collections import defaultdict
from functools import cache
from itertools import chain

from esx.targets.analysis import PLUS_PLUS, SHARP, UNSPACED, fold, words_of

#: What separates words inside one token, as in `annual_report.pdf`, or inside a keyword.
_JOINT = r"[ -/:-@_`{-~’\[\]]"
_ELISION = "([a-z]{1,2}['’])?"
#: Katakana, Hangul, and Thai to Khmer: the standard tokenizer leaves runs of these whole.
_RUNS = ("\u30a1-\u30ff", "\uac00-\ud7a3", "\u0e00-\u0eff\u1000-\u109f\u1780-\u17ff")
_LETTERS = r"ff?[il]?|ss|ae|oe|ij|."
_ACCENTS = "[\u0300-\u036f]*"


def tokens_of(typed: str) -> list[str]:
    """The folded words of a term, split as the standard tokenizer splits them."""
    tokens = []
    for piece in typed.split():
        text = " ".join(word for word in words_of(piece) if word not in (PLUS_PLUS, SHARP))
        for run in _RUNS:
            text = re.sub(f"(?<=[{run}]) (?=[{run}])", "", text)
        tokens += text.split()
    return tokens


def token_pattern(tokens: list[str], *, prefix: bool, inside: bool, any_case: bool) -> str:
    """Match one indexed token that holds these words in a row.

    Finding them `inside` a token makes the server read the field's whole dictionary.
    """
    before, after = f"(.*{_JOINT})?" if inside else _ELISION, f"({_JOINT}.*)?"
    if re.match(f"[{UNSPACED}]", tokens[0]):
        before = ".*" if inside else f"[{''.join(_RUNS)}]*"
    if prefix or re.match(f"[{UNSPACED}]", tokens[-1]):
        after = ".*"
    words = (
        "".join(_spellings(letters, any_case) for letters in re.findall(_LETTERS, token))
        for token in tokens
    )
    joint = f"{_JOINT}*" if re.search(f"[{UNSPACED}]", "".join(tokens)) else f"{_JOINT}+"
    return before + joint.join(words) + after


def _spellings(letters: str, any_case: bool) -> str:
    options = []
    for length in range(1, len(letters) + 1):
        head, rest = letters[:length], letters[length:]
        forms = {*_variants().get(head, ()), *([head] if length == 1 else [])}
        if kept := "".join(sorted(form for form in forms if any_case or form == form.lower())):
            options.append(f"[{kept}]{_ACCENTS}{_spellings(rest, any_case) if rest else ''}")
    return f"({'|'.join(options)})" if len(options) > 1 else "".join(options)


@cache
def _variants() -> dict[str, list[str]]:
    """The Latin, Greek and Cyrillic letters that fold to each letter or pair of letters."""
    variants = defaultdict(list)
    for code in chain(range(0x41, 0x530), range(0x1E00, 0x1F00), range(0xFB00, 0xFB05)):
        if chr(code).isalpha():
            variants[fold(chr(code))].append(chr(code))
    return variants
