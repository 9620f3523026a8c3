"""Exponents and the marks of footnotes, which PDFium runs into the text beside them."""

import re
from typing import Any

from esx.formats import superscript
from esx_formats.pdf_glyphs import (
    SMALLER,
    SPACE_PER_HEIGHT,
    Letters,
    baseline_at,
    box_at,
    gap_between,
    glyph_at,
    ink_at,
    is_drawn_at_once,
    is_level,
)

# Digits that may end in a footnote's mark, an exponent or an index: Lindqvist1, 106, H2O.
_DIGITS = re.compile(rb"0(?:[-?.,]?0)*+")
_SIGNS = "-\u2212"
# A capital after a digit, which may be the mark before a footnote or an author's address.
_AFTER_MARK = re.compile(rb"0(?:(?=Aaa)|(?<![^\n]0)0?(?=A[ a]))")
# Other marks, as in Smitha: PDFium ends the line where the text comes back down.
_COMES_BACK = re.compile(r"\r\n(?=[ ,;.)])(?<=\w\r\n)")
_LONGEST_MARK = 8


def place_marks(page: Any, letters: Letters) -> None:
    units = letters.text
    for start, end in map(re.Match.span, _DIGITS.finditer(letters.shape)):
        start -= start > 1 and units[start - 1] in _SIGNS
        start -= units[start - 1 : start].isalpha()
        if end - start > 1 and not is_drawn_at_once(page, start, end):
            _place_digits(start, end, letters, page)
    for end in map(re.Match.start, _COMES_BACK.finditer(units)):
        if end - 1 in letters or box_at(page, end + 2).left < box_at(page, end - 1).left:
            continue
        if (start := _start_of_mark(page, end)) < end:
            _place_mark(start, end, letters, page)
    for at in map(re.Match.end, _AFTER_MARK.finditer(letters.shape)):
        if _is_raised(page, at - 1, at):
            letters[at] = f" {units[at]}"


def _place_digits(start: int, end: int, letters: Letters, page: Any) -> None:
    """The first of these glyphs is on the line, and the last few may be above or below it."""
    units = letters.text
    if _is_raised(page, end - 1, start):
        digits = (at for at in range(start + 1, end) if units[at].isdigit())
        first = next(at for at in digits if _is_raised(page, at, start))
        _place_mark(first - (units[first - 1] in _SIGNS), end, letters, page)
    elif units[start].isalpha() and units.startswith("\r", end):
        _place_mark(start + 1, end, letters, page)


def _start_of_mark(page: Any, end: int) -> int:
    """Where the last glyphs that share a baseline begin."""
    last = glyph_at(page, end - 1)
    for start in range(end - 1, max(end - _LONGEST_MARK, 0), -1):
        if abs(baseline_at(page, start - 1) - last.baseline) > (last.top - last.bottom) / 10:
            return start
    return end


def _is_raised(page: Any, position: int, beside: int) -> bool:
    """A mark is small type on a higher baseline, or a glyph that its font has ready raised."""
    base, mark = glyph_at(page, beside), glyph_at(page, position)
    height, rise = base.top - base.bottom, mark.baseline - base.baseline
    if mark.top - mark.bottom < SMALLER * height and height / 6 < rise < height:
        return True
    if abs(rise) > height / 20 or not mark.text.isdecimal():
        return False
    above = ink_at(page, position).bottom - base.baseline
    return above > height / 6 > ink_at(page, beside).bottom - base.baseline


def _place_mark(start: int, end: int, letters: Letters, page: Any) -> None:
    """Set raised digits apart. PDFium may also have ended the line where the text comes back."""
    units = letters.text
    base, last = glyph_at(page, start - 1), glyph_at(page, end - 1)
    height = base.top - base.bottom
    is_raised = _is_raised(page, end - 1, start - 1)
    is_smaller = last.top - last.bottom < SMALLER * height
    if not (is_raised or is_smaller) or last.left < base.right - height / 4:
        return
    if is_raised:
        raised = superscript(units[start:end], units[max(start - 4, 0) : start])
        letters.replace(start, end, raised)
    if units.startswith("\r\n", end) and end + 2 < len(units):
        following = box_at(page, end + 2)
        if is_level(base, following) and abs(gap := gap_between(last, following)) < 1:
            letters.replace(end, end + 2, " " * (gap > SPACE_PER_HEIGHT))
