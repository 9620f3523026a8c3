"""What PDFium loses or repeats of text that is drawn a glyph or two at a time, as by a browser.

It drops a space that is drawn by itself, and guesses again from the gap, which may be too narrow.
It gives the ActualText of a syllable once for each of its parts, or else takes a part for a gap.
"""

import ctypes
import re
from itertools import groupby, pairwise
from typing import Any, NamedTuple

from pypdfium2 import raw

from esx_formats.pdf_glyphs import (
    TURNED,
    Letters,
    Span,
    angle_at,
    box_at,
    gap_between,
    is_drawn_at_once,
    is_guessed,
)

# The scripts of India and South-East Asia, whose syllables are made of several glyphs.
_SYLLABIC = re.compile("[\u0900-\u109f\u1780-\u17ff]")
_CHARACTERS_PER_OBJECT = 8
# PDFium asks for the widest gap after these, so they are the first to lose a space.
_NARROW = re.compile(r"[ft](?=[fit])|[.,](?=[A-Za-z])")
# Gaps between glyphs, as shares of their height.
_NARROWEST_SPACE, _OVER = 0.08, -0.25


class _Before(NamedTuple):
    """Of the object that was drawn before another."""

    is_blank: bool
    right: float


def mend_objects(page: Any, letters: Letters, rare: str) -> None:
    """`rare` is the text less its plain ASCII."""
    units, is_syllabic = letters.text, _SYLLABIC.search(rare)
    if not (is_syllabic or _may_have_lost_space(page, units)):
        return
    objects = [_object_at(page, at) for at in range(len(units))]
    groups = groupby(range(len(units)), lambda at: _address(objects[at]))
    spans = list(pairwise([*(next(group) for _, group in groups), len(units)]))
    if is_syllabic:
        spans = _without_repeats(spans, objects, letters, page)
    drawn_before = _drawn_before(page.page.raw)
    for (begin, end), (start, _) in pairwise(spans):
        if units[start].isspace() or not (before := drawn_before.get(_address(objects[start]))):
            continue
        if before.is_blank:
            is_apart = _gap(page, end - 1, start) > _NARROWEST_SPACE
            if is_apart and not units[end - 1].isspace():
                letters[start] = f" {units[start]}"
        elif units[begin:end] == " " and _is_inside_word(begin, start, before, letters, page):
            letters[begin] = ""


def _without_repeats(
    spans: list[Span], objects: list[Any], letters: Letters, page: Any
) -> list[Span]:
    """Take out the syllables that are named again by a sign that belongs to them."""
    units, kept, seen = letters.text, list[Span](), set()
    for start, end in spans:
        text, marked = units[start:end], _actual_text(objects[start])
        is_again = len(text) > 1 and units.endswith(text, 0, start) and _SYLLABIC.match(text)
        if (marked, text) in seen or (is_again and _gap(page, start - 1, start) < _OVER):
            letters.replace(start, end, "")
        else:
            kept.append((start, end))
        if marked:
            seen.add((marked, text))
    return kept


def _is_inside_word(space: int, start: int, before: _Before, letters: Letters, page: Any) -> bool:
    """Whether the syllable at `start` touches the one before, and no space was drawn there."""
    units = letters.text
    if not (space and _SYLLABIC.match(units[space - 1]) and _SYLLABIC.match(units[start])):
        return False
    if angle_at(page, start) > TURNED:
        return False
    last, first = box_at(page, space - 1), box_at(page, start)
    height = max(each.top - each.bottom for each in (last, first))
    if not is_guessed(page, space) and abs(box_at(page, space).right - first.left) < height:
        return False
    gaps = (first.left - right for right in (last.right, before.right))
    return any(-height < gap < _NARROWEST_SPACE * height for gap in gaps)


def _may_have_lost_space(page: Any, units: str) -> bool:
    if raw.FPDFPage_CountObjects(page.page.raw) * _CHARACTERS_PER_OBJECT < len(units):
        return False
    pairs = map(re.Match.start, _NARROW.finditer(units))
    drawn_apart = (at for at in pairs if not is_drawn_at_once(page, at, at + 2))
    return any(_gap(page, at, at + 1) > _NARROWEST_SPACE for at in drawn_apart)


def _gap(page: Any, one: int, following: int) -> float:
    return gap_between(box_at(page, one), box_at(page, following))


def _drawn_before(page: Any) -> dict[int | None, _Before]:
    """By the address of each object that comes next after text."""
    left, _, right, _ = sides = [ctypes.c_float() for _ in range(4)]
    found, count = {}, raw.FPDFPage_CountObjects(page)
    for one, following in pairwise(raw.FPDFPage_GetObject(page, at) for at in range(count)):
        if raw.FPDFPageObj_GetType(one) == raw.FPDF_PAGEOBJ_TEXT:
            raw.FPDFPageObj_GetBounds(one, *sides)
            found[_address(following)] = _Before(right.value - left.value < 0.01, right.value)
    return found


def _object_at(page: Any, position: int) -> Any:
    index = raw.FPDFText_GetCharIndexFromTextIndex(page.raw, position)
    return raw.FPDFText_GetTextObject(page.raw, index)


def _actual_text(drawn: Any) -> int | None:
    """The address of the marked span that names this object's letters, if there is one."""
    for index in range(raw.FPDFPageObj_CountMarks(drawn) if drawn else 0):
        mark = raw.FPDFPageObj_GetMark(drawn, index)
        if raw.FPDFPageObjMark_GetParamValueType(mark, b"ActualText"):
            return _address(mark)
    return None


def _address(handle: Any) -> int | None:
    return ctypes.addressof(handle.contents) if handle else None
