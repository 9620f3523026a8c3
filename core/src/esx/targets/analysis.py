"""Text analysis: fold text and split it into words, alike for documents and queries.

The embedded index deletes a document by folding its text again, so any change to `fold` needs a
new FOLDING.
"""

import re
import unicodedata

FOLDING = f"1/{unicodedata.unidata_version}"

#: Private-use characters that stand for the ends of C++ and C#, as words of their own.
PLUS_PLUS, SHARP = "\ue000", "\ue001"
#: Latin, Greek and Cyrillic accents, Hebrew and Arabic vowel signs, and invisible joiners.
_IGNORED = "[\u0300-\u036f\u0591-\u05bd\u05c1\u05c2\u064b-\u0652\u00ad\u200c\u200d\u2060\ufe0f]+"
#: Scripts that do not separate words by spaces, or that attach particles: Thai to Khmer, and CJK.
UNSPACED = (
    "\u0e00-\u0eff\u1000-\u109f\u1780-\u17ff\u3005-\u3007\u3041-\u30fa\u30fc-\u30ff"
    "\u3400-\u9fff\uac00-\ud7a3\uf900-\ufaff\U00020000-\U000323af"
)
#: Signs and emoji that are newer than SQLite's tables, and private-use bullets: never in a word.
_SIGNS = "[\u20a0-\u20cf\u2122\ue000-\uf8ff\U0001f000-\U0001faff]+"
#: Letters that Unicode does not take apart.
_LETTERS = {"æ": "ae", "œ": "oe", "ø": "o", "ł": "l", "đ": "d", "ð": "d", "ı": "i", "ħ": "h"}


def fold(text: str) -> str:
    """Drop case, accents and ligatures, and make a word of each character of an unspaced script."""
    if text.isascii():
        text = text.lower()
    else:
        text = unicodedata.normalize("NFKD", re.sub(_SIGNS, " ", text)).casefold()
        text = unicodedata.normalize("NFC", re.sub(_IGNORED, "", text))
        for letter, plain in _LETTERS.items():
            text = text.replace(letter, plain)
        text = re.sub(f"[{UNSPACED}]+", lambda run: f" {' '.join(run[0])} ", text)
    if "+" in text:
        text = re.sub(r"\+\+(?<=[a-z]\+\+)", f" {PLUS_PLUS} ", text)
    if "#" in text:
        text = re.sub(r"#(?<=[a-z]#)(?![a-z])", f" {SHARP} ", text)
    return text


def words_of(text: str) -> tuple[str, ...]:
    """The folded words of a short text, split as the embedded index splits them."""
    kept = (
        char if unicodedata.category(char)[0] in "LNM" or char in (PLUS_PLUS, SHARP) else " "
        for char in fold(text)
    )
    return tuple("".join(kept).split())
