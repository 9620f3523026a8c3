"""Documents of Word 97 to 2003, as the reader of the final version sees them.

The libraries for it give neither the numbers of lists nor what fields and symbols show.
"""

import re
import struct
from bisect import bisect_right
from collections.abc import Callable, Iterator
from functools import cache, partial
from typing import NamedTuple

from esx.formats import TextCollector
from esx_formats.doc_file import CELL_EDGES, OUTLINE_LEVEL, PARAGRAPHS, RUNS, WordFile
from esx_formats.lines import LOWERED, RAISED, Lines, writing
from esx_formats.symbols import Font, symbol_font, unnamed_font
from esx_formats.word_fields import write_field
from esx_formats.word_lists import Numbering

# The codes of a run's properties, and of a paragraph's.
_DELETED, _HIDDEN, _POSITION, _STYLE, _FONT, _SYMBOL = 0x800, 0x83C, 0x2A48, 0x4A30, 0x4A4F, 0x6A09
_SHIFT = 0x4845
_IN_TABLE, _DEPTH, _ROW_END, _INNER_CELL_END, _INNER_ROW_END = (
    0x2416,
    0x6649,
    0x2417,
    0x244B,
    0x244C,
)
_LIST, _LIST_LEVEL = 0x460B, 0x260A
# A switch is on, or the opposite of what the style says.
_ON = (b"\1", b"\x81")
_POSITIONS = {b"\1": RAISED, b"\2": LOWERED}
_BODY_LEVEL = b"\x09"
_DEEPEST_TABLE = 16
_BATCH = 2**14

_CELL_END, _FIELD, _FIELD_RESULT = "\x07", "\x13", "\x14"
_PARAGRAPH_ENDS = re.compile("[\r\x07\x0c]")
_FIELD_MARKS = re.compile("[\x13-\x15]")
# Breaks, hyphens, and the places of pictures, notes and fields.
_CONTROLS = re.compile("[\0-\x08\x0a-\x1f\uf020-\uf0ff]")
_SHOWN = {"\x0b": "\n", "\x0e": "\n", "\x1e": "-"}


class _Look(NamedTuple):
    """How a stretch of the text differs from what is stored."""

    hidden: bool = False
    position: str | None = None
    font: Font | None = None


class _Paragraph(NamedTuple):
    depth: int
    ends_cell: bool
    # The right edges of the cells, if it is the mark that ends a row.
    row: tuple[int, ...] | None
    is_heading: bool
    list_key: int
    list_level: int


_PLAIN = _Look()


def read_document(main: bytes, stream: Callable[[str], bytes], out: TextCollector) -> None:
    """`main` is the stream "WordDocument", and `stream` gives the others."""
    file = WordFile(main, stream)
    with writing(out) as lines:
        reader = _Reader(file, lines)
        body, footnotes, margins, macros, _, _, boxes, margin_boxes = file.ends
        reader.write(0, body, headings=True)
        lines.start_section()
        for start, end in (body, footnotes), (macros, boxes), (footnotes, margins):
            reader.write(start, end)
        reader.write(boxes, margin_boxes)


class _Reader:
    def __init__(self, file: WordFile, lines: Lines) -> None:
        self._file, self._lines, self._text = file, lines, file.text()
        self._numbering = Numbering(lambda key: file.lists.get(key))
        self._authors = file.comment_authors()
        self._paragraph = cache(partial(_paragraph, file))
        stretches = list(file.stretches(PARAGRAPHS))
        self._paragraph_ends = [end for end, _ in stretches]
        self._paragraphs = [packed for _, packed in stretches]
        # The looks that are not plain, and the plain text between them, by where they end.
        self._look_ends: list[int] = []
        self._looks: list[_Look] = []
        look_of, last = cache(partial(_look, file)), None
        for end, packed in file.stretches(RUNS):
            if (look := look_of(packed)) is last:
                self._look_ends[-1] = end
            else:
                self._look_ends.append(end)
                self._looks.append(last := look)

    def write(self, start: int, end: int, *, headings: bool = False) -> None:
        """Write one of the texts that the file has, such as its body or its footnotes."""
        lines, text, depth, checked = self._lines, self._text, 0, start
        for first, last in _outside_instructions(text, start, min(end, len(text))):
            if start < first and text[first - 1] != _FIELD_RESULT and not self._is_hidden(start):
                write_field(text[start + 1 : first - 1], lines)
            for mark in _PARAGRAPH_ENDS.finditer(text, first, last):
                at = mark.start()
                packed = self._paragraphs[bisect_right(self._paragraph_ends, at)]
                if first < at:
                    self._add(first, at)
                depth = self._end_paragraph(self._paragraph(packed), mark[0], depth, headings)
                if (first := at + 1) > checked + _BATCH:
                    checked = first
                    lines.write_some()
            self._add(first, last)
            start = last
        lines.end_aside()
        lines.end_table()

    def _is_hidden(self, at: int) -> bool:
        return self._looks[bisect_right(self._look_ends, at)].hidden

    def _add(self, start: int, end: int) -> None:
        if start in self._authors:
            self._lines.add_line(self._authors.pop(start))
        index = bisect_right(self._look_ends, start)
        while start < end:
            look, stop = self._looks[index], min(self._look_ends[index], end)
            if not look.hidden:
                text = self._text[start:stop]
                if look.font:
                    text = text.translate(look.font)
                if not text.isprintable():
                    text = _CONTROLS.sub(self._shown, text)
                self._lines.add(text, look.position)
            start, index = stop, index + 1

    def _shown(self, control: re.Match[str]) -> str:
        if control[0] < " ":
            return _SHOWN.get(control[0], "")
        wingdings = "Wingdings" in self._file.fonts.values()
        return control[0].translate(unnamed_font(wingdings=wingdings))

    def _end_paragraph(self, paragraph: _Paragraph, mark: str, depth: int, headings: bool) -> int:
        """`depth` rows are open. Give how many are afterwards."""
        lines = self._lines
        if depth != paragraph.depth:
            # A paragraph says only at its end whether it is in a table.
            text = lines.take()
            for _ in range(paragraph.depth, depth):
                lines.end_row()
            for _ in range(depth, paragraph.depth):
                lines.start_row()
            lines.add(text)
        if not (depth := paragraph.depth):
            lines.end_table()
        elif paragraph.row is not None:
            lines.end_row(paragraph.row)
            return depth - 1
        # A paragraph that tracked changes emptied takes no number.
        key = lines.pieces and paragraph.list_key
        if key and (label := self._numbering.next_label(str(key), paragraph.list_level)):
            lines.pieces.insert(0, f"{label} ")
        lines.end_paragraph(heading=paragraph.is_heading and headings)
        if mark == _CELL_END or paragraph.ends_cell:
            lines.end_cell()
        return depth


def _outside_instructions(text: str, start: int, end: int) -> Iterator[tuple[int, int]]:
    """A field has an instruction and often a result, and either may hold other fields."""
    instructions: list[tuple[int, int]] = []
    # Where each open field starts, or None once its result has begun.
    fields: list[int | None] = []
    for mark in _FIELD_MARKS.finditer(text, start, end):
        if mark[0] == _FIELD:
            fields.append(mark.start())
        elif fields:
            if (first := fields.pop()) is not None:
                while instructions and instructions[-1][0] > first:
                    instructions.pop()
                instructions.append((first, mark.end()))
            if mark[0] == _FIELD_RESULT:
                fields.append(None)
    for first, last in instructions:
        yield start, first
        start = last
    yield start, end


def _look(file: WordFile, packed: bytes) -> _Look:
    found = file.properties(packed)
    if _STYLE in found:
        found = file.style(int.from_bytes(found[_STYLE], "little")) | found
    font = None
    if symbol := found.get(_SYMBOL):
        # A symbol that was inserted is stored as "(".
        shown = symbol[2:].decode("utf-16-le", "replace")
        font = {ord("("): shown.translate(_font(file, symbol[:2]) or {})}
    elif _FONT in found:
        font = _font(file, found[_FONT])
    hidden = found.get(_DELETED) in _ON or found.get(_HIDDEN) in _ON
    position = _POSITIONS.get(found.get(_POSITION, b""))
    if not position and (shift := int.from_bytes(found.get(_SHIFT, b""), "little", signed=True)):
        position = RAISED if shift > 0 else LOWERED
    look = _Look(hidden, position, font)
    return _PLAIN if look == _PLAIN else look


def _font(file: WordFile, number: bytes) -> Font | None:
    return symbol_font(file.fonts.get(int.from_bytes(number, "little"), ""))


def _paragraph(file: WordFile, packed: bytes) -> _Paragraph:
    found = file.style(int.from_bytes(packed[:2], "little")) | file.properties(packed[2:])

    def number(code: int) -> int:
        return int.from_bytes(found.get(code, b""), "little", signed=True)

    row = None
    if number(_ROW_END) or number(_INNER_ROW_END):
        # The number of cells, the left edge of the first, and then their right edges.
        cells = found.get(CELL_EDGES) or b"\0"
        row = struct.unpack(f"<{cells[0]}h", cells[3:].ljust(2 * cells[0])[: 2 * cells[0]])
    return _Paragraph(
        depth=min(max(number(_DEPTH), bool(number(_IN_TABLE))), _DEEPEST_TABLE),
        ends_cell=bool(number(_INNER_CELL_END)),
        row=row,
        is_heading=found.get(OUTLINE_LEVEL, _BODY_LEVEL) < _BODY_LEVEL,
        list_key=abs(number(_LIST)),
        list_level=number(_LIST_LEVEL),
    )
