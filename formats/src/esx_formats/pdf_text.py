"""The text of a PDF page as it looks, where PDFium gives it as it was drawn."""

import math
import re
from collections.abc import Callable
from itertools import islice
from typing import Any, NamedTuple

from pypdfium2 import raw

from esx.formats import detect_language
from esx_formats.pdf_direction import RIGHT_TO_LEFT, in_reading_order
from esx_formats.pdf_flow import in_rows
from esx_formats.pdf_glyphs import (
    Letters,
    Span,
    in_units,
)
from esx_formats.pdf_hyphens import complete_words, with_hyphens
from esx_formats.pdf_initials import join_initials
from esx_formats.pdf_letters import ACCENTS, as_typed, spell_letters
from esx_formats.pdf_marks import place_marks
from esx_formats.pdf_objects import mend_objects
from esx_formats.pdf_spaces import mend_spaces

_CONTROLS = "\0-\x08\x0b\x0c\x0e-\x1f\x7f-\x9f"
_NAMELESS = re.compile(f"[{_CONTROLS}\ue000-\uf8ff\ufffd]")
_USUAL = bytes(range(0x20, 0x7F)).replace(b"`", b"") + b"\r\n"
# These tell whether a page needs any of the slow work on single glyphs.
_UNUSUAL = re.compile(f"[{''.join(ACCENTS)}{RIGHT_TO_LEFT}{_CONTROLS}\ue000-\uf8ff\ufffd]+")
_SAMPLED = 8
_SENTENCE = 100


class PageText(NamedTuple):
    text: str
    #: Whether most of it is in fonts that do not name letters.
    garbled: bool
    #: Where the next page has the rest of this page's last word, which is whole in `text`.
    taken: Span | None


def upright_text_page(page: Any) -> tuple[Any, str]:
    """A text page and its text.

    PDFium orders text as the page is shown, which reverses the lines of a sideways one.
    """
    found, rotation = page.get_textpage(), raw.FPDFPage_GetRotation(page.raw)
    count = found.count_chars()

    def rotation_for(index: int) -> int:
        clockwise: float = raw.FPDFText_GetCharAngle(found.raw, index)
        return round(-clockwise / (math.pi / 2)) % 4

    # The spaces and line ends that PDFium adds have no angle.
    sample = (
        rotation_for(index)
        for index in range(0, count, count // _SAMPLED + 1)
        if not raw.FPDFText_IsGenerated(found.raw, index)
    )
    rotations = list(islice(sample, 2))
    if rotations.count(rotation) == len(rotations):
        return in_rows(page, found)
    rotations += sample
    wanted = max(rotations, key=rotations.count)
    if wanted == rotation or rotations.count(wanted) < 0.7 * len(rotations):
        return in_rows(page, found)
    found.close()
    raw.FPDFPage_SetRotation(page.raw, wanted)
    try:
        return in_rows(page, page.get_textpage())
    finally:
        raw.FPDFPage_SetRotation(page.raw, rotation)


def page_text(page: Any, text: str, following: Callable[[], Any], taken: Span | None) -> PageText:
    """`following` gives the next text page, or None. `taken` is from the page before."""
    letters = Letters(in_units(text))
    garbled = len(text) > _SENTENCE and _is_unmapped(page) and not detect_language(text)
    # Few characters of a Latin text can be unusual, and it is far quicker to search just those.
    rare = text.encode().translate(None, _USUAL).decode()
    unusual = "".join(_UNUSUAL.findall(rare))
    nameless = len(_NAMELESS.findall(unusual))
    garbled |= nameless > 3 and nameless * 3 > len("".join(text.split()))
    right_to_left = unusual and re.search(f"[{RIGHT_TO_LEFT}]", unusual)
    if right_to_left or not (unusual and garbled):
        mend_objects(page, letters, rare)
        mend_spaces(page, letters)
        place_marks(page, letters)
        if unusual:
            spell_letters(page, letters, unusual)
        join_initials(page, letters)
    if taken:
        letters.replace(*taken, "")
    taken = None if garbled or right_to_left else complete_words(page, letters, following)
    text = in_reading_order(page, letters) if right_to_left else letters.joined()
    if nameless or right_to_left:
        text = re.sub(f"[{_CONTROLS}]", "", text)
    text = with_hyphens(as_typed(text, rare), others := letters.other_spellings)
    return PageText(
        f"{text}\n{' '.join(dict.fromkeys(others))}" if others else text, garbled, taken
    )


def _is_unmapped(page: Any) -> bool:
    """Such a font's codes are passed on as letters, which is right for some and not for others."""
    count = page.count_chars()
    sample = range(0, count, count // _SAMPLED + 1)
    mapped = (at for at in sample if raw.FPDFText_HasUnicodeMapError(page.raw, at) != 1)
    half = (len(sample) + 1) // 2
    return len(list(islice(mapped, half))) < half
