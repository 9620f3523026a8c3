"""Letters that a PDF does not name as they are typed: loose accents and symbols."""

import ctypes
import re
import unicodedata
from functools import partial
from typing import Any

from pypdfium2 import raw

from esx_formats.pdf_glyphs import (
    SPACE_PER_HEIGHT,
    Letters,
    box_at,
    gap_between,
)
from esx_formats.symbols import Font, symbol_font

ACCENTS = dict(zip("`´ˆ˜¯˘˙¨˚˝ˇ¸˛", "\u0300\u0301\u0302\u0303\u0304\u0306\u0307\u0308\u030a\u030b\u030c\u0327\u0328", strict=True))  # fmt: skip  # noqa: E501
_LOOSE_ACCENTS = "[{0}] ?(?:[{0}] ?)*".format("".join(ACCENTS))
# An accent above a capital is drawn higher, and PDFium may move it to the end of the line.
_ACCENT_REACH = 100
_SYMBOLS, _LONGEST_FONT_NAME = "[\uf020-\uf0ff]", 128


def spell_letters(page: Any, letters: Letters, unusual: str) -> None:
    """`unusual` holds those of the page's characters that may need it."""
    units, box = letters.text, partial(box_at, page)
    for symbol in re.finditer(_SYMBOLS, units) if re.search(_SYMBOLS, unusual) else ():
        index = raw.FPDFText_GetCharIndexFromTextIndex(page.raw, symbol.start())
        letters[symbol.start()] = symbol[0].translate(_symbol_font(page.raw, index))
    for run in re.finditer(_LOOSE_ACCENTS, units) if re.search(_LOOSE_ACCENTS, unusual) else ():
        start, end = run.span()
        start -= units[start - 1 : start] == " "
        places = [at for at in range(start, end) if units[at] != " "]
        placed = [_place_accent(at, units, letters, page) for at in places]
        if all(placed) and " " in units[start:end]:
            # PDFium puts spaces around an accent that it has moved, even inside a word.
            inside = start > 0 and end < len(units) and not units[end].isspace()
            apart = inside and not -1 < gap_between(box(start - 1), box(end)) < SPACE_PER_HEIGHT
            letters.replace(start, end, " " if apart else "")


def _symbol_font(page: Any, index: int) -> Font:
    """Word names the characters of such a font by their codes, plus U+F000."""
    buffer = ctypes.create_string_buffer(_LONGEST_FONT_NAME)
    raw.FPDFText_GetFontInfo(page, index, buffer, _LONGEST_FONT_NAME, None)
    name = re.search(r"(?i)symbol|w(?:ing|eb)dings(?: ?[23])?", buffer.value.decode("latin-1"))
    return (name and symbol_font(re.sub(r" ?(\d)", r" \1", name[0]))) or {}


def _place_accent(at: int, units: str, letters: Letters, page: Any) -> bool:
    """Put an accent that is drawn by itself, as TeX does, on the letter that it lies over."""
    box = box_at(page, at)
    x, y = (box.left + box.right) / 2, (box.bottom + box.top) / 2
    reach = 2 if units[at] == "`" else _ACCENT_REACH
    for near in (at + 1, *range(at - 1, max(at - reach, -1), -1), at + 2):
        if near < len(units) and units[near].isalpha() and units[near] not in ACCENTS:
            under = box_at(page, near)
            if under.left < x < under.right and under.bottom < y < under.top:
                accented = letters.get(near, units[near]).replace("ı", "i") + ACCENTS[units[at]]
                letters[near] = unicodedata.normalize("NFC", accented)
                letters[at] = ""
                return True
    return False
