"""Drop caps, which are drawn apart from the word that they begin, and often far before it."""

import re
from itertools import islice
from typing import Any

from esx_formats.pdf_glyphs import TURNED, Box, Glyph, Letters, angle_at, box_at, glyph_at, ink_at

# A letter that stands alone at the start of a line.
_LONE = re.compile(rb"\n[A?](?=[ \r])")
_LINE_START = re.compile(r"(?m)^(?:\w )? *([^\W\d_]+)")
_LETTER = re.compile(r"\w\w")
_LARGER = 1.7
_MOST_INITIALS = 30
# The page does not show if a space follows, so these may be words, and A and I mostly are.
_MAY_BE_WORDS = "AEIOUYÀÁÈÉÍΗΟАВИКОСУЯ"


def join_initials(page: Any, letters: Letters) -> None:
    units = letters.text
    places = map(re.Match.start, _LONE.finditer(b"\n" + letters.shape))
    if not (lone := [at for at in places if units[at].isupper()]):
        return
    letter = _LETTER.search(units, len(units) // 2)
    least = _LARGER * _height(box_at(page, letter.start())) if letter else 0
    large = (at for at in lone if _height(box_at(page, at)) > least and angle_at(page, at) < TURNED)
    initials = {at: glyph_at(page, at) for at in islice(large, _MOST_INITIALS)}
    words = _LINE_START.finditer(units) if initials else ()
    firsts = {word: glyph_at(page, word.start(1)) for word in words}
    for at, initial in initials.items():
        top = ink_at(page, at).top
        beside = [word for word, first in firsts.items() if _is_beside(first, initial, top)]
        if beside:
            word = max(beside, key=lambda word: firsts[word].baseline)
            if firsts[word].baseline - initial.baseline > _height(firsts[word]) / 2:
                _join(at, word, letters)


def _height(glyph: Box) -> float:
    return glyph.top - glyph.bottom


def _is_beside(first: Glyph, initial: Glyph, top: float) -> bool:
    height = _height(first)
    is_near = -height < first.left - initial.right < height
    return is_near and _height(initial) > _LARGER * height and first.baseline < top


def _join(at: int, word: re.Match[str], letters: Letters) -> None:
    units, start = letters.text, word.start(1)
    initial, rest = units[at], word[1]
    # A glossary's heading is the first letter of its entries, and a logo that of a name.
    if rest[0].upper() == initial or not (rest.islower() or rest.isupper()):
        return
    space = ""
    if initial in _MAY_BE_WORDS:
        elsewhere = set(re.findall(r"\w+", f"{units[:start]} {units[word.end() :]}".lower()))
        if (initial + rest).lower() not in elsewhere:
            space = " " * (initial in "AI" or rest.lower() in elsewhere)
            letters.other_spellings.append(initial + rest if space else f"{initial} {rest}")
    letters.replace(at, at + 2 + units.startswith("\r\n", at + 1), "")
    letters[start] = initial + space + letters.get(start, rest[0])
