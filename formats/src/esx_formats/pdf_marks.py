"""Exponents and the marks of footnotes, which PDFium runs into the text beside them."""

import re
from typing import Any

from esx.formats import superscript
from esx_formats.pdf_glyphs import (
    SMALLER,
    SPACE_PER_HEIGHT,
    Glyph,
    Letters,
    baseline_at,
    box_at,
    gap_between,
    glyph_at,
    is_level,
)

# Digits that may be a footnote's mark, an exponent or an index: Lindqvist1, 106, H2O.
_MARK = re.compile(
    r"[0-9](?:(?<=[^\W\d]{3}.)|(?<=(?<![\d.,])10.)|(?<=(?<![\d.,])10[-\u2212].)"
    r"|(?<=[^\W\d].)(?=\d?\r))\d?(?:,\d\d?)*+(?!\d)"
)
# A capital after a digit, which may be the mark before a footnote or an author's address.
_AFTER_MARK = re.compile(r"[A-Z](?<=\d.)(?=[a-z]{2})")
# Other marks, as in Smitha or 20205: PDFium ends the line where the text comes back down.
_COMES_BACK = re.compile(r"\r\n(?=[ ,;.)])(?<=\w\r\n)")
_LONGEST_MARK = 8


def place_marks(page: Any, letters: Letters) -> None:
    units = letters.text
    for start, end in map(re.Match.span, _MARK.finditer(units)):
        _place_mark(start - (units[start - 1] in "-\u2212"), end, letters, page)
    for end in (found.start() for found in _COMES_BACK.finditer(units)):
        if end - 1 not in letters and (start := _start_of_mark(page, end)) < end:
            _place_mark(start, end, letters, page)
    for at in map(re.Match.start, _AFTER_MARK.finditer(units)):
        if _is_raised(glyph_at(page, at - 1), glyph_at(page, at)):
            letters[at] = f" {units[at]}"


def _start_of_mark(page: Any, end: int) -> int:
    """Where the last glyphs that share a baseline begin."""
    last = glyph_at(page, end - 1)
    for start in range(end - 1, max(end - _LONGEST_MARK, 0), -1):
        if abs(baseline_at(page, start - 1) - last.baseline) > (last.top - last.bottom) / 10:
            return start
    return end


def _is_raised(mark: Glyph, base: Glyph) -> bool:
    height = base.top - base.bottom
    is_smaller = mark.top - mark.bottom < SMALLER * height
    return is_smaller and height / 6 < mark.baseline - base.baseline < height


def _place_mark(start: int, end: int, letters: Letters, page: Any) -> None:
    """Set raised digits apart. PDFium may also have ended the line where the text comes back."""
    units = letters.text
    before, last = box_at(page, start - 1), box_at(page, end - 1)
    height = before.top - before.bottom
    is_smaller = last.top - last.bottom < SMALLER * height
    if not is_smaller or last.left < before.right - height / 4:
        return
    base, digit = glyph_at(page, start - 1), glyph_at(page, end - 1)
    if _is_raised(digit, base):
        raised = superscript(units[start:end], units[max(start - 4, 0) : start])
        letters.replace(start, end, raised)
    if units.startswith("\r\n", end) and end + 2 < len(units):
        following = box_at(page, end + 2)
        if is_level(base, following) and abs(gap := gap_between(digit, following)) < 1:
            letters.replace(end, end + 2, " " * (gap > SPACE_PER_HEIGHT))
