"""Tables in a ppt file, each of which is a group of rectangles.

office-oxide gives one that has merged cells as loose paragraphs. They are put back in their cells.
"""

import re
import struct
from bisect import bisect_right
from collections.abc import Sequence
from itertools import accumulate
from typing import NamedTuple

from esx_formats.document_model import Node
from esx_formats.lines import WIDEST_GAP
from esx_formats.ppt_records import NARROW_TEXT, WIDE_TEXT, shape_properties, text_of, within

_SHAPE, _PLACE, _TEXT_BOX, _MORE_PROPERTIES = 0xF004, 0xF00F, 0xF00D, 0xF122
_IS_TABLE = 0x39F


class Cell(NamedTuple):
    top: int
    left: int
    letters: str


def table_cells(stream: bytes, start: int, end: int) -> list[Cell]:
    """The cells of a group of shapes, as they are stored. Empty if it is no table."""
    shapes = within(stream, start, end, _SHAPE)
    own = within(stream, *next(shapes, (0, 0)), _MORE_PROPERTIES)
    if not any(shape_properties(stream, *each).get(_IS_TABLE, 0) & 1 for each in own):
        return []
    cells = []
    for shape in shapes:
        text = "".join(
            text_of(stream, kind, *each)
            for kind in (WIDE_TEXT, NARROW_TEXT)
            for each in within(stream, *shape, _TEXT_BOX, kind)
        )
        for at, _ in within(stream, *shape, _PLACE):
            left, top, right, bottom = struct.unpack_from("<4i", stream, at)
            # The others are its lines.
            if left < right and top < bottom:
                cells.append(Cell(top, left, _letters(text)))
                break
    return cells


def with_tables(elements: Sequence[Node], tables: list[list[Cell]]) -> list[Node]:
    """A slide's elements, with a table in place of the paragraphs that spell its cells."""
    letters = [_letters(_text(node)) for node in elements] if tables else []
    starts, whole = list(accumulate(map(len, letters), initial=0)), "".join(letters)
    first_at = {at: index for index, at in enumerate(starts)}
    found, done = list[Node](), 0
    for cells in tables:
        wanted = "".join(cell.letters for cell in cells)
        at = whole.find(wanted, starts[done]) if wanted else -1
        while at >= 0 and not (at in first_at and at + len(wanted) in first_at):
            at = whole.find(wanted, at + 1)
        if at < 0 or len({cell.left for cell in cells}) > WIDEST_GAP:
            continue
        first = first_at[at]
        found += elements[done:first]
        ends = list(accumulate(len(cell.letters) for cell in cells))
        content: dict[tuple[int, int], list[Node]] = {}
        done = first
        while (number := bisect_right(ends, starts[done] - at)) < len(cells):
            content.setdefault(cells[number][:2], []).append(elements[done])
            done += 1
        found.append(_table(cells, content))
    return [*found, *elements[done:]]


def _table(cells: list[Cell], content: dict[tuple[int, int], list[Node]]) -> Node:
    lefts = sorted({cell.left for cell in cells})
    rows = (
        Node(cells=tuple(Node(content=tuple(content.get((top, left), ()))) for left in lefts))
        for top in sorted({top for top, _ in content})
    )
    return Node("table", rows=tuple(rows))


def _text(node: Node) -> str:
    """Without that of a table, which has its cells already."""
    inner = (*node.content, *node.items, *filter(None, [node.nested]))
    return node.text + "".join(map(_text, inner))


def _letters(text: str) -> str:
    return re.sub(r"\s+", "", text)
