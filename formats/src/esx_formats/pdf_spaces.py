"""Spaces that PDFium leaves out between words, or puts inside them."""

import math
import re
from collections.abc import Iterable, Iterator
from itertools import pairwise, takewhile
from statistics import median_low
from typing import Any

from esx_formats.pdf_glyphs import (
    SPACE_PER_HEIGHT,
    TURNED,
    Letters,
    Span,
    angle_at,
    box_at,
    gap_between,
    glyph_at,
    is_guessed,
)

# A capital inside a word: a name such as JavaScript, or two words whose space is narrow.
_CAPITAL = re.compile(rb"A(?<=aaA)(?=a)")
_INNER_CAPITAL = re.compile(rb"A(?<=[a0.]A)")
# PDFium puts a space between letters that are set wide, unless they are broad or kerned.
# Each of these ends at a space that may be such a one.
_WIDE_HINTS = re.compile(rb"A(?= A[^a]| a a)"), re.compile(rb"\?(?= \? \?)")
_LONE_SMALL = re.compile(rb" a(?= a )")
_PIECE = re.compile(r" ?([^ \r\ufffe]*)")
# Gaps between letters, as shares of their height. The letters of a ligature share one box.
_OVERLAP, _TOUCHING, _NARROWEST_SPACING, _WIDEST_SPACING = -0.2, 0.015, 0.06, 0.5
_LONGEST_PIECE = 40


def mend_spaces(page: Any, letters: Letters) -> None:
    units, done = letters.text, 0
    hints = [*_WIDE_HINTS, _LONE_SMALL] if b" a a " in letters.shape else _WIDE_HINTS
    for at in sorted(hint.end() for each in hints for hint in each.finditer(letters.shape)):
        if at > done and is_guessed(page, at):
            before = _wide(page, _pieces_before(units, at))
            if pieces := before[::-1] + _wide(page, _pieces_after(units, at)):
                _close_up(pieces, letters, page)
                done = pieces[-1][1]
    for at in map(re.Match.start, _CAPITAL.finditer(letters.shape)):
        first, second, third = (box_at(page, each) for each in range(at - 2, at + 1))
        # Less the gap before it, since all the letters of a heading may be set wide.
        if gap_between(second, third) - max(gap_between(first, second), 0) > SPACE_PER_HEIGHT / 2:
            letters[at] = f" {units[at]}"
    _part_turned(page, letters)


def _pieces_before(units: str, space: int) -> Iterator[Span]:
    """What lies between the spaces of a line, from this one back."""
    while space > 0 and units[space] == " ":
        piece = re.split(r"[ \n\ufffe]", units[max(space - _LONGEST_PIECE, 0) : space])[-1]
        if not piece:
            return
        yield space - len(piece), space
        space -= len(piece) + 1


def _pieces_after(units: str, space: int) -> Iterator[Span]:
    pieces = takewhile(lambda piece: piece[1], _PIECE.finditer(units, space))
    return (piece.span(1) for piece in pieces)


def _wide(page: Any, pieces: Iterable[Span]) -> list[Span]:
    """These pieces, up to the first whose letters touch as those of an ordinary word do."""

    def is_wide(piece: Span) -> bool:
        start, end = piece
        return max(_inner_gaps(page, start, min(end, start + 4)), default=1) > _TOUCHING

    return list(takewhile(is_wide, pieces))


def _inner_gaps(page: Any, start: int, end: int) -> list[float]:
    boxes = (box_at(page, at) for at in range(start, end))
    return [gap for pair in pairwise(boxes) if (gap := gap_between(*pair)) > _OVERLAP]


def _close_up(pieces: list[Span], letters: Letters, page: Any) -> None:
    """Make words of letters that are set wide. Between two words, the gap is wider still."""
    units, start, end = letters.text, pieces[0][0], pieces[-1][1]
    if not _may_be_words(units[start:end].replace(" ", "")):
        return
    spaces = {}
    for at in (at for _, at in pieces[:-1] if is_guessed(page, at)):
        left, right = glyph_at(page, at - 1), glyph_at(page, at + 1)
        if abs(left.baseline - right.baseline) > (left.top - left.bottom) / 20:
            return  # A formula.
        spaces[at] = gap_between(left, right)
    inner = [gap for piece in pieces for gap in _inner_gaps(page, *piece)]
    gaps = [*inner, *spaces.values()]
    usual = median_low(gaps) if len(gaps) > 2 else 0
    if not _NARROWEST_SPACING < usual < _WIDEST_SPACING:
        return
    # If only spaces are wide, an ordinary word that is just as near shows them to be real.
    edges = [at for at in (start - 1, end) if 0 < at < len(units) - 1 and units[at] == " "]
    beside = (gap_between(box_at(page, at - 1), box_at(page, at + 1)) for at in edges)
    if max(inner, default=0) > usual / 2 or all(abs(gap - usual) > usual / 4 for gap in beside):
        letters.update({at: "" for at, gap in spaces.items() if gap < usual + SPACE_PER_HEIGHT})


def _may_be_words(characters: str) -> bool:
    """Not a row of numbers, a formula, or the alphabet as it stands over an index."""
    codes = [ord(each) for each in characters if each.isalpha()]
    is_alphabet = all(following - one == 1 for one, following in pairwise(codes))
    is_plain = sum(map(str.isalnum, characters)) > 0.8 * len(characters)
    return len(codes) > 2 and is_plain and not is_alphabet


def _part_turned(page: Any, letters: Letters) -> None:
    """PDFium runs turned text on from the line that was drawn before it, if that ends above it.

    To look at every line would cost too much. A label begins with a capital, and a stamp is last.
    """
    units = letters.text
    places = [*map(re.Match.start, _INNER_CAPITAL.finditer(letters.shape))]
    if _is_turned(page, last_line := units.rfind("\n") + 1, len(units) - 1):
        places += range(last_line + 1, len(units))
    for at in places:
        if (
            " " not in units[at - 1 : at + 1]
            and _is_turned(page, at - 1, at)
            and _is_apart(page, at)
        ):
            letters[at] = f" {units[at]}"


def _is_turned(page: Any, one: int, other: int) -> bool:
    return abs(math.remainder(angle_at(page, one) - angle_at(page, other), math.tau)) > TURNED


def _is_apart(page: Any, at: int) -> bool:
    """The letters of a word that runs round a seal are turned too, but their boxes meet."""
    one, other = box_at(page, at - 1), box_at(page, at)
    across = max(one.left - other.right, other.left - one.right)
    down = max(one.bottom - other.top, other.bottom - one.top)
    return max(across, down) > SPACE_PER_HEIGHT * (one.top - one.bottom)
