"""Tell a text's language, from a sample of bounded size."""

import functools
import re

from esx.formats.optional import load

# On fewer bytes, names and single words are often taken for another language.
_SHORTEST_BYTES = 40
_AMPLE_BYTES = 300
_LEAST_PERCENT = 50
_LEAST_PERCENT_UNRIVALLED = 25
_PIECE = 150
_MOST_PIECES = 150
_CHARS_PER_PIECE = 2500
# Links, paths and names in code read as English, and a manual in any language is full of them.
_ADDRESS = re.compile(r"(?<![!-~])(?=[!-~]*?[/_@])[!-~]+")
_LATIN_WORD = re.compile(r"[A-Za-z\xc0-\u024f\u1e00-\u1eff]+")
_WORD = re.compile(r"[^\W\d_]+")
# CLD2's codes that ISO 639-1 has since replaced, or never had.
_RENAMED = {"iw": "he", "jw": "jv"}


def detect_language(text: str) -> str | None:
    """An ISO 639-1 code, or None if the text is too short or too mixed to tell."""
    return _detect(_sample(text)) if len(text) >= _SHORTEST_BYTES // 3 else None


# A text without an answer is asked about twice: when it is read, and when it is stored.
@functools.lru_cache(maxsize=1)
def _detect(sample: str) -> str | None:
    sample = _ADDRESS.sub(" ", sample) if "/" in sample else sample
    if (code := _ask_cld2(sample)) or sample.isascii():
        return code
    # CLD2 judges each run of one script alone, and Latin terms cut the runs too short for that.
    rest, latin_words = _LATIN_WORD.subn(" ", sample)
    return _ask_cld2(rest) if 0 < latin_words < len(_WORD.findall(rest)) else None


def _ask_cld2(sample: str) -> str | None:
    # It is not installed where it would need a compiler.
    if not (pycld2 := load("pycld2")):
        return None
    try:
        reliable, size, found = pycld2.detect(sample, isPlainText=True)
    except (pycld2.error, UnicodeError):
        # It refuses control characters and noncharacters.
        letters = re.sub(r"[\0-\x1f\x7f-\x9f\ud800-\udfff\ufdd0-\U0010ffff]", " ", sample)
        reliable, size, found = pycld2.detect(letters, isPlainText=True)
    # What it cannot tell from a kindred language it calls unknown: much of technical Russian.
    (_, code, percent, _), *rivals = [each for each in found if each[1] != "un"] or found
    # CLD2 doubts any text of which a fifth is in no language, such as a manual with its commands.
    # The doubt is kept for English, which is what a program alone reads as.
    is_ample = code != "en" and size >= _AMPLE_BYTES
    least = _LEAST_PERCENT_UNRIVALLED if is_ample and not rivals else _LEAST_PERCENT
    if not (reliable or is_ample) or size < _SHORTEST_BYTES or percent < least:
        return None
    return language_code(_RENAMED.get(code, code))


def language_code(tag: str | None) -> str | None:
    """The ISO 639-1 code in a tag such as `de-CH`."""
    code = (tag or "").replace("_", "-").partition("-")[0].lower()
    return code if len(code) == 2 and code.isalpha() and code not in ("un", "xx") else None


def _sample(text: str) -> str:
    """Pieces from all over the text, since it may start with a cover or a list of names."""
    if len(text) <= 3 * _PIECE:
        return text
    count = min(_MOST_PIECES, 2 + len(text) // _CHARS_PER_PIECE)
    step = len(text) // count
    first = (step - _PIECE) // 2
    return " ".join([text[at : at + _PIECE] for at in range(first, count * step, step)])
