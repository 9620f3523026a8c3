"""Pages that PDFium takes for vertical writing, since their columns fill less room than their rows.

On such a page it begins a line at a glyph that is drawn by itself, even inside a word.
"""

import ctypes
import re
from typing import Any

from pypdfium2 import raw

from esx_formats.pdf_glyphs import SPACE_PER_HEIGHT, baseline_at, box_at, gap_between, in_units

_CHARACTERS_PER_OBJECT = 8
# In points.
_SAME_BASELINE = 0.1
# The end of a short line, unless a word with a capital comes next.
_MAYBE_INSIDE_WORD = re.compile(r"\n[^\r]{1,40}+(?<! )\r(?=\n(?![A-Z][a-z]| ))")


def in_rows(page: Any, found: Any) -> tuple[Any, str]:
    """The text page that was `found`, or a new one if that splits fewer words; and its text."""
    text = found.get_text_range()
    if raw.FPDFPage_CountObjects(page.raw) * _CHARACTERS_PER_OBJECT < len(text):
        return found, text
    units = in_units(text)
    ends = (line.end() - 2 for line in _MAYBE_INSIDE_WORD.finditer(f"\n{units}"))
    if not any(_is_touching(found, end - 1, end + 2) for end in ends if end + 2 < len(units)):
        return found, text
    other = _horizontal_text_page(page)
    # Writing that is vertical may have a footer that is not.
    if len((mended := other.get_text_range()).split()) < len(text.split()):
        found, other, text = other, found, mended
    other.close()
    return found, text


def _is_touching(page: Any, position: int, following: int) -> bool:
    if abs(baseline_at(page, position) - baseline_at(page, following)) > _SAME_BASELINE:
        return False
    return abs(gap_between(box_at(page, position), box_at(page, following))) < SPACE_PER_HEIGHT


def _horizontal_text_page(page: Any) -> Any:
    """PDFium has no setting for this, but a page that is under two lines high is horizontal.

    Its first text gives the height of a line. So this puts a blank first that is higher than the
    page, and too narrow to be read. It lies across a whole coordinate, or it would not be measured.
    """
    blank = raw.FPDFPageObj_NewTextObj(page.pdf.raw, b"Courier", 1)
    raw.FPDFText_SetText(blank, (ctypes.c_ushort * 3)(*b"  "))
    raw.FPDFPageObj_Transform(blank, 0.005, 1e5, 0, 1, 0.999, 0)
    raw.FPDFPage_InsertObjectAtIndex(page.raw, blank, 0)
    return page.get_textpage()
