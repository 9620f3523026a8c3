"""Spaces that PDFium leaves out between words, or puts inside them."""

import re
from functools import partial
from itertools import pairwise
from typing import Any

from pypdfium2 import raw

from esx_formats.pdf_glyphs import SPACE_PER_HEIGHT, Letters, box_at, gap_between, glyph_at

# A capital inside a word: a name such as JavaScript, or two words whose space is narrow.
_CAPITAL = re.compile(rb"A(?<=aaA)(?=a)")
# PDFium puts spaces between letters that are set wide, but for kerned pairs and ligatures.
_LONE_LETTERS = re.compile(r" [^\W\d] [^\W\d] [^\W\d](?!\S)")
_SHORT_PIECES = re.compile(r"(?<!\S)\S{1,3}+(?: \S{1,3}+(?!\S)){3,}+")
_WIDEST_SPACING = 0.5


def mend_spaces(page: Any, letters: Letters) -> None:
    units, box = letters.text, partial(box_at, page)
    if _LONE_LETTERS.search(units):
        for pieces in _SHORT_PIECES.finditer(units):
            if _LONE_LETTERS.search(pieces[0]):
                _close_up(*pieces.span(), letters, page)
    for at in map(re.Match.start, _CAPITAL.finditer(letters.shape)):
        first, second, third = map(box, range(at - 2, at + 1))
        # Less the gap before it, since all the letters of a heading may be set wide.
        if gap_between(second, third) - max(gap_between(first, second), 0) > SPACE_PER_HEIGHT / 2:
            letters[at] = f" {units[at]}"


def _close_up(start: int, end: int, letters: Letters, page: Any) -> None:
    """Make words of letters that are set wide. Between two words, the gap is wider still."""
    units = letters.text
    codes = [ord(each) for each in units[start:end] if each.isalpha()]
    if all(following - one == 1 for one, following in pairwise(codes)):
        return  # The alphabet, as over an index.
    gaps = {}
    for at in (at for at in range(start, end) if units[at] == " "):
        index = raw.FPDFText_GetCharIndexFromTextIndex(page.raw, at)
        if raw.FPDFText_IsGenerated(page.raw, index):
            left, right = glyph_at(page, at - 1), glyph_at(page, at + 1)
            if abs(left.baseline - right.baseline) > (left.top - left.bottom) / 20:
                return  # A formula.
            gaps[at] = gap_between(left, right)
    usual = sorted(gaps.values())[len(gaps) // 2] if len(gaps) > 2 else 0
    # A longer word that is just as near shows that these are ordinary spaces.
    edges = [at for at in (start - 1, end) if 0 < at < len(units) - 1 and units[at] == " "]
    beside = (gap_between(box_at(page, at - 1), box_at(page, at + 1)) for at in edges)
    if 0 < usual < _WIDEST_SPACING and all(abs(gap - usual) > usual / 4 for gap in beside):
        for at, gap in gaps.items():
            before, after = units[max(at - 2, start) : at], units[at + 1 : min(at + 3, end)]
            is_lone = len(before.strip()) == 1 or len(after.strip()) == 1
            if is_lone and gap < usual + SPACE_PER_HEIGHT:
                letters[at] = ""
