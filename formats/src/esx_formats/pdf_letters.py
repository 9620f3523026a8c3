"""Letters that a PDF does not name as they are typed: loose accents, symbols and radicals."""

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
# A font has one glyph for an ideograph and for the radical that looks like it, and some writers
# name the radical. Unicode gives the ideographs of the Kangxi radicals, but not of these.
_RADICALS = re.compile("[\u2e80-\u2fd5]")
_IDEOGRAPHS = dict(zip(
    "⺠⻁⻄⻅⻆⻉⻋⻑⻓⻔⻘⻙⻚⻛⻜⻝⻢⻣⻤⻥⻦⻧⻨⻩⻪⻫⻬⻭⻮⻯⻰⻲",
    "民虎西见角贝车長长门青韦页风飞食马骨鬼鱼鸟卤麦黄黾斉齐歯齿竜龙亀",
    strict=True,
))  # fmt: skip
# Vowel and tone signs of Hebrew, Arabic and Thai are drawn back over their letter.
_SIGNS = "[\u05b0-\u05bd\u064b-\u0652\u0e31\u0e34-\u0e3a\u0e47-\u0e4e]"
_SIGN = re.compile(_SIGNS)


def as_typed(text: str, rare: str) -> str:
    """What can be mended without the glyphs. `rare` is the text less its plain ASCII."""
    if _SIGN.search(rare):
        text = re.sub(f" (?={_SIGNS})", "", text)
    return _RADICALS.sub(_ideograph, text) if _RADICALS.search(rare) else text


def _ideograph(radical: re.Match[str]) -> str:
    return _IDEOGRAPHS.get(radical[0]) or unicodedata.normalize("NFKC", radical[0])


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
