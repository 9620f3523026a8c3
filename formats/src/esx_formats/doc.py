"""Documents of Word 97 to 2003, as the reader of the final version sees them.

The libraries for it give neither the numbers of lists nor what fields and symbols show.
"""

import re
import struct
from bisect import bisect_left, bisect_right
from collections.abc import Callable, Iterator
from functools import cache, partial
from operator import itemgetter
from typing import NamedTuple

from esx.formats import TextCollector
from esx_formats.doc_file import CELL_EDGES, OUTLINE_LEVEL, PARAGRAPHS, RUNS, WordFile
from esx_formats.lines import LEAST_SHIFT, LOWERED, RAISED, SHIFTED, STRUCK, Lines, writing
from esx_formats.symbols import Font, symbol_font, unnamed_font
from esx_formats.word_fields import write_field
from esx_formats.word_lists import Numbering

# The codes of a run's properties, and of a paragraph's.
_DELETED, _HIDDEN, _POSITION, _STYLE, _FONT, _SYMBOL = 0x800, 0x83C, 0x2A48, 0x4A30, 0x4A4F, 0x6A09
_SHIFT, _DATA, _STRIKE, _DOUBLE_STRIKE = 0x4845, 0x6A03, 0x837, 0x2A53
_IN_TABLE, _DEPTH, _ROW_END, _INNER_CELL_END, _INNER_ROW_END = (
    0x2416,
    0x6649,
    0x2417,
    0x244B,
    0x244C,
)
_LIST, _LIST_LEVEL, _INITIAL = 0x460B, 0x260A, 0x442C
# A switch is off, on, or the opposite of what the style says.
_OFF, _OPPOSITE = b"\0", b"\x81"
_ON = (b"\1", _OPPOSITE)
_POSITIONS = {b"\1": RAISED, b"\2": LOWERED}
_BODY_LEVEL = b"\x09"
_DEEPEST_TABLE = 16
_BATCH = 2**14

_CELL_END, _FIELD, _FIELD_RESULT, _FIELD_END = "\x07", "\x13", "\x14", "\x15"
_PARAGRAPH_ENDS = re.compile("[\r\x07\x0c]")
_FIELD_MARKS = re.compile("[\x13-\x15]")
# Breaks, hyphens, and the places of pictures, notes and fields.
_CONTROLS = re.compile("[\0-\x08\x0a-\x1f\uf020-\uf0ff]")
_SHOWN = {"\x01": " ", "\x0b": "\n", "\x0e": "\n", "\x1e": "-"}


class _Look(NamedTuple):
    """How a stretch of the text differs from what is stored."""

    hidden: bool = False
    position: str | None = None
    font: Font | None = None
    # Whether it is shown although its paragraph's style hides text.
    revealed: bool = False
    deleted: bool = False


class _Paragraph(NamedTuple):
    depth: int
    ends_cell: bool
    # The edges of the cells, if it is the mark that ends a row.
    row: tuple[int, ...] | None
    is_heading: bool
    list_key: int
    list_level: int
    is_hidden: bool
    # A large initial is stored as a paragraph of its own.
    is_initial: bool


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
        lines.add_line("\n".join(file.word_art()))


class _Reader:
    def __init__(self, file: WordFile, lines: Lines) -> None:
        self._file, self._lines, self._text = file, lines, file.text()
        self._numbering = Numbering(lambda key: file.lists.get(key))
        self._authors = file.comment_authors()
        self._bookmarks = sorted(each for each in file.bookmarks() if each[1] != "_GoBack")
        self._paragraph_start = 0
        self._paragraph = cache(partial(_paragraph, file))
        stretches = list(file.stretches(PARAGRAPHS))
        self._paragraph_ends = [end for end, _ in stretches]
        self._paragraphs = [packed for _, packed in stretches]
        # The looks that are not plain, and the plain text between them, by where they end.
        self._look_ends: list[int] = []
        self._looks: list[_Look] = []
        look_of, last = cache(partial(_look, file)), None
        self._runs = list(file.stretches(RUNS))
        for end, packed in self._runs:
            if (look := look_of(packed)) is last:
                self._look_ends[-1] = end
            else:
                self._look_ends.append(end)
                self._looks.append(last := look)

    def write(self, start: int, end: int, *, headings: bool = False) -> None:
        """Write one of the texts that the file has, such as its body or its footnotes."""
        lines, text, depth, checked = self._lines, self._text, 0, start
        for first, last in _outside_instructions(text, start, min(end, len(text))):
            if start < first and not _has_result(text, first) and not self._is_hidden(start):
                write_field(text[start + 1 : first - 1], lines)
                self._write_choice(start, first)
            for mark in _PARAGRAPH_ENDS.finditer(text, first, last):
                at = mark.start()
                paragraph = self._paragraph_at(at)
                if first < at:
                    self._add(first, at, paragraph.is_hidden)
                if not paragraph.is_initial:
                    depth = self._end_paragraph(paragraph, at, depth, headings)
                if (first := at + 1) > checked + _BATCH:
                    checked = first
                    lines.write_some()
            if first < last:
                self._add(first, last, self._paragraph_at(first).is_hidden)
            start = last
        lines.end_aside()
        lines.end_table()

    def _is_hidden(self, at: int) -> bool:
        return self._looks[bisect_right(self._look_ends, at)].hidden

    def _paragraph_at(self, at: int) -> _Paragraph:
        return self._paragraph(self._paragraphs[bisect_right(self._paragraph_ends, at)])

    def _write_choice(self, start: int, end: int) -> None:
        """A drop-down list's instruction holds a mark, whose properties lead to its entries."""
        if (
            "FORMDROPDOWN" in self._text[start:end]
            and (at := self._text.find("\1", start, end)) > 0
        ):
            _, packed = self._runs[bisect_right(self._runs, at, key=itemgetter(0))]
            if place := self._file.properties(packed).get(_DATA):
                self._lines.add(self._file.choice(int.from_bytes(place, "little")))

    def _anchor(self, end: int) -> str | None:
        first = bisect_left(self._bookmarks, (self._paragraph_start,))
        return next((name for at, name in self._bookmarks[first : first + 1] if at <= end), None)

    def _add(self, start: int, end: int, in_hidden_style: bool) -> None:
        if start in self._authors:
            self._lines.add_line(self._authors.pop(start))
        index = bisect_right(self._look_ends, start)
        while start < end:
            look, stop = self._looks[index], min(self._look_ends[index], end)
            if look.revealed if in_hidden_style else not look.hidden:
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

    def _end_paragraph(self, paragraph: _Paragraph, at: int, depth: int, headings: bool) -> int:
        """`depth` rows are open. Give how many are afterwards."""
        lines = self._lines
        is_heading = paragraph.is_heading and headings
        anchor = self._anchor(at) if is_heading else None
        self._paragraph_start = at + 1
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
        is_heading = is_heading and bool(lines.pieces)
        if paragraph.list_key:
            self._number(paragraph, at)
        lines.end_paragraph(heading=is_heading, anchor=anchor)
        if self._text[at] == _CELL_END or paragraph.ends_cell:
            lines.end_cell()
        return depth

    def _number(self, paragraph: _Paragraph, at: int) -> None:
        mark = self._looks[bisect_right(self._look_ends, at)]
        # An empty cell may lie under a merged one, and a page break is no item of its own.
        is_void = mark.deleted or paragraph.depth or "\x0c" in self._text[max(at - 1, 0) : at + 1]
        self._numbering.number(
            self._lines.pieces,
            str(paragraph.list_key),
            paragraph.list_level,
            is_void=bool(is_void),
            is_hidden=mark.hidden or paragraph.is_hidden,
        )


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


def _has_result(text: str, after_instruction: int) -> bool:
    is_empty = text.startswith(_FIELD_END, after_instruction)
    return text[after_instruction - 1] == _FIELD_RESULT and not is_empty


def _look(file: WordFile, packed: bytes) -> _Look:
    found = file.properties(packed)
    style = file.style(int.from_bytes(found[_STYLE], "little")) if _STYLE in found else {}
    if found.get(_HIDDEN) == _OPPOSITE and style.get(_HIDDEN) in _ON:
        found[_HIDDEN] = _OFF
    found = style | found
    font = None
    if symbol := found.get(_SYMBOL):
        # A symbol that was inserted is stored as "(".
        shown = symbol[2:].decode("utf-16-le", "replace")
        font = {ord("("): shown.translate(_font(file, symbol[:2]) or {})}
    elif _FONT in found:
        font = _font(file, found[_FONT])
    deleted, hidden = found.get(_DELETED) in _ON, found.get(_HIDDEN)
    position = _POSITIONS.get(found.get(_POSITION, b""))
    if int.from_bytes(found.get(_SHIFT, b""), "little", signed=True) >= LEAST_SHIFT:
        position = position or SHIFTED
    if found.get(_STRIKE) in _ON or found.get(_DOUBLE_STRIKE) in _ON:
        position = position or STRUCK
    revealed = hidden in (_OFF, _OPPOSITE) and not deleted
    look = _Look(deleted or hidden in _ON, position, font, revealed, deleted)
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
        count = cells[0] + 1
        row = struct.unpack(f"<{count}h", cells[1:].ljust(2 * count)[: 2 * count])
    return _Paragraph(
        depth=min(max(number(_DEPTH), bool(number(_IN_TABLE))), _DEEPEST_TABLE),
        ends_cell=bool(number(_INNER_CELL_END)),
        row=row,
        is_heading=found.get(OUTLINE_LEVEL, _BODY_LEVEL) < _BODY_LEVEL,
        list_key=abs(number(_LIST)),
        list_level=number(_LIST_LEVEL),
        is_hidden=found.get(_HIDDEN) in _ON,
        is_initial=bool(number(_INITIAL) & 7),
    )
