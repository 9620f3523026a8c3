"""Where the glyphs of a PDF page lie, by their positions in the text that PDFium gives."""

import ctypes
import re
from typing import Any, NamedTuple, Protocol

from pypdfium2 import raw

# PDFium's mark for a hyphen at the end of a line, whether it was typed or breaks a word.
LINE_END_HYPHEN = "\ufffe"
SPACE_PER_HEIGHT = 0.15
SMALLER = 0.9
# In radians. A slanted font has an angle too, but a smaller one.
TURNED = 0.45
_SHAPES = bytes(
    ord("A" if each.isupper() else "a" if each.islower() else "0" if each.isdecimal() else each)
    for each in map(chr, range(256))
)
Span = tuple[int, int]


class Box(Protocol):
    @property
    def left(self) -> float: ...
    @property
    def bottom(self) -> float: ...
    @property
    def right(self) -> float: ...
    @property
    def top(self) -> float: ...


class Glyph(NamedTuple):
    text: str
    left: float
    bottom: float
    right: float
    top: float
    baseline: float


class Letters(dict[int, str]):
    """What takes the place of some of a text's characters, by their positions."""

    def __init__(self, text: str) -> None:
        self.text = text
        #: The text with A, a and 0 for capitals, small letters and digits, and ? for what is beyond
        #: Latin-1. A pattern that begins with one byte is found far sooner than one with a class.
        self.shape = text.encode("latin-1", "replace").translate(_SHAPES)
        #: Of words for which the page does not show whether they are one or two.
        self.other_spellings: list[str] = []

    def replace(self, start: int, end: int, new: str) -> None:
        self.update(dict.fromkeys(range(start, end), "") | {start: new})

    def joined(self) -> str:
        pieces, done = list[str](), 0
        for at in sorted(self):
            pieces += self.text[done:at], self[at]
            done = at + 1
        return "".join([*pieces, self.text[done:]]).replace("\0", "")


def in_units(text: str) -> str:
    """PDFium counts in UTF-16, so a character beyond it is padded to two items."""
    if text.isascii() or len(text.encode("utf-16-le", "surrogatepass")) == 2 * len(text):
        return text
    return re.sub("[\U00010000-\U0010ffff]", "\\g<0>\0", text)


def gap_between(one: Box, following: Box) -> float:
    """The room between two glyphs, as a share of their height."""
    return (following.left - one.right) / (following.top - following.bottom or 1)


def is_level(one: Box, other: Box) -> bool:
    height = one.top - one.bottom
    beside = one.right <= other.left + height / 4 or other.right <= one.left + height / 4
    return beside and abs(one.bottom - other.bottom) < height / 4 < one.right - one.left + height


def box_at(page: Any, position: int) -> Box:
    """For where no more is needed: it takes half the calls of a whole glyph."""
    return _box(page.raw, raw.FPDFText_GetCharIndexFromTextIndex(page.raw, position))


def _box(page: Any, index: int) -> Box:
    box: Box = raw.FS_RECTF()
    raw.FPDFText_GetLooseCharBox(page, index, box)
    return box


def ink_at(page: Any, position: int) -> Box:
    """The outline of a glyph, where its box has the height of the font."""
    left, right, bottom, top = sides = [ctypes.c_double() for _ in range(4)]
    index = raw.FPDFText_GetCharIndexFromTextIndex(page.raw, position)
    raw.FPDFText_GetCharBox(page.raw, index, *sides)
    ink: Box = raw.FS_RECTF(left.value, top.value, right.value, bottom.value)
    return ink


def is_drawn_at_once(page: Any, start: int, end: int) -> bool:
    """Such glyphs share their font, size and baseline, and this takes no call for each."""
    index = raw.FPDFText_GetCharIndexFromTextIndex(page.raw, start)
    return bool(raw.FPDFText_CountRects(page.raw, index, end - start) < 2)


def is_guessed(page: Any, position: int) -> bool:
    """Whether PDFium put this space in for a gap."""
    index = raw.FPDFText_GetCharIndexFromTextIndex(page.raw, position)
    return bool(raw.FPDFText_IsGenerated(page.raw, index) == 1)


def angle_at(page: Any, position: int) -> float:
    """How far a glyph is turned, in radians."""
    index = raw.FPDFText_GetCharIndexFromTextIndex(page.raw, position)
    return float(raw.FPDFText_GetCharAngle(page.raw, index))


def glyph_at(page: Any, position: int) -> Glyph:
    return glyph_by_index(page.raw, raw.FPDFText_GetCharIndexFromTextIndex(page.raw, position))


def glyph_by_index(page: Any, index: int) -> Glyph:
    box, code = _box(page, index), raw.FPDFText_GetUnicode(page, index)
    text = LINE_END_HYPHEN if code == 2 else chr(code) if code <= 0x10FFFF else ""
    return Glyph(text, box.left, box.bottom, box.right, box.top, _baseline(page, index))


def baseline_at(page: Any, position: int) -> float:
    return _baseline(page.raw, raw.FPDFText_GetCharIndexFromTextIndex(page.raw, position))


def _baseline(page: Any, index: int) -> float:
    x, y = ctypes.c_double(), ctypes.c_double()
    raw.FPDFText_GetCharOrigin(page, index, x, y)
    return y.value
