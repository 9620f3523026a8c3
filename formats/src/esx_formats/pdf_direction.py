"""The order of letters and words on a PDF page that has right-to-left text."""

import re
from collections.abc import Iterator
from itertools import groupby
from operator import itemgetter
from typing import Any

from pypdfium2 import raw

from esx_formats.pdf_glyphs import SPACE_PER_HEIGHT, Glyph, Letters, glyph_by_index, is_level

RIGHT_TO_LEFT = "\u0590-\u065f\u066e-\u06ef\u06fa-\u08ff\ufb1d-\ufdff\ufe70-\ufefc"
_PHRASE = f"[{RIGHT_TO_LEFT}]++(?:[ \u200c]++[{RIGHT_TO_LEFT}]++)*+"
_LETTERS = re.compile(rf"(?:(?=\w)[{RIGHT_TO_LEFT}]){{2,}}+")
_LATIN_PHRASE = "[A-Za-z]++(?: [A-Za-z]++)++"
_PARTS = re.compile("[^ \u200c]+|.")


def in_reading_order(page: Any, letters: Letters) -> str:
    return "\n".join(map(_line_text, _lines(page, letters)))


def _glyphs(page: Any, mends: Letters) -> Iterator[Glyph]:
    """The letters of a ligature share one box. Right to left, PDFium gives them in reverse."""
    characters = [glyph_by_index(page.raw, index) for index in range(page.count_chars())]
    for position, mended in mends.items():
        index = raw.FPDFText_GetCharIndexFromTextIndex(page.raw, position)
        characters[index] = characters[index]._replace(text=mended)
    for box, group in groupby(filter(itemgetter(0), characters), key=lambda glyph: glyph[1:]):
        text = "".join(glyph.text for glyph in group)
        is_reversed = len(text) > 1 and re.fullmatch(f"[{RIGHT_TO_LEFT}\u200c]+", text)
        yield Glyph(text[::-1] if is_reversed else text, *box)


def _lines(page: Any, mends: Letters) -> Iterator[list[list[Glyph]]]:
    """Each line as its runs. PDFium ends a line wherever right-to-left text is drawn in pieces."""
    line: list[list[Glyph]] = []
    for is_break, glyphs in groupby(_glyphs(page, mends), key=lambda glyph: "\n" in glyph.text):
        if not is_break:
            run = list(glyphs)
            if line and not is_level(line[-1][0], run[0]):
                yield line
                line = []
            line.append(run)
    yield line


def _letters_in_order(run: list[Glyph]) -> list[Glyph]:
    """PDFium starts a word from the left if each letter has an ActualText, as Chromium's have."""
    ordered = list(run)
    for word in _LETTERS.finditer("".join(glyph.text[0] for glyph in run)):
        start, end = word.span()
        first, last = run[start], run[end - 1]
        if first.left < last.left and first.right < last.right:
            ordered[start:end] = reversed(run[start:end])
    return ordered


def _words_in_order(run: list[Glyph]) -> list[Glyph]:
    """PDFium orders the words of a phrase, and the parts of a Persian word, as the line runs."""
    run = _letters_in_order(run)
    letters, ordered = "".join(glyph.text[0] for glyph in run), list(run)
    for phrase in re.finditer(f"{_PHRASE}|({_LATIN_PHRASE})", letters):
        start, end = phrase.span()
        parts = [run[slice(*each.span())] for each in _PARTS.finditer(letters, start, end)]
        lefts = [part[0].left for part in parts if part[0].text not in " \u200c"]
        if lefts == sorted(lefts, reverse=bool(phrase[1])):
            ordered[start:end] = (glyph for part in reversed(parts) for glyph in part)
    return ordered


def _line_text(runs: list[list[Glyph]]) -> str:
    if any(re.match(f"[{RIGHT_TO_LEFT}]", glyph.text) for run in runs for glyph in run):
        runs = sorted(map(_words_in_order, runs), key=lambda run: -max(g.right for g in run))
    text, last = [], None
    for run in runs:
        for glyph in run:
            # Where runs or directions meet, the space is missing or on the wrong side.
            if last and (glyph is run[0] or last.text.isascii() != glyph.text.isascii()):
                gap = max(last.left - glyph.right, glyph.left - last.right)
                letters = (last.text + glyph.text).isalnum() or glyph is run[0]
                if letters and gap > (glyph.top - glyph.bottom) * SPACE_PER_HEIGHT:
                    text.append(" ")
            text.append(glyph.text)
            last = glyph
    return "".join(text)
