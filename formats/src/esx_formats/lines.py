"""Paragraphs, tables and headings as lines of text, laid out alike for every Office format."""

import re
from bisect import bisect_right
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from itertools import pairwise

from esx.formats import StopReading, TextCollector, superscript

RAISED, LOWERED = "superscript", "subscript"
#: Moved up by a distance. That makes an exponent, but also lines whole passages up with others.
SHIFTED = "shifted"
#: Struck out, and so no part of the word or number that replaces it.
STRUCK = "struck"
#: Becomes a space between two letters or digits, and else nothing.
SEAM = "\ufdd0"
_STRUCK_END = "\ufdd1"
#: In half points. Programs that convert PDFs shift much of the text by less.
LEAST_SHIFT = 5
#: A wider run of empty cells is shortened, or a stray cell would fill the text with tabs.
WIDEST_GAP = 256
_BATCH = 64 * 1024
# Spaces that will be stripped count towards the size.
_SLACK = 4096
_LONGEST_JOINED, _LONGEST_SHIFTED = 16, 3
# In twentieths of a point. Edges this close look like one.
_SAME_EDGE = 30


@dataclass(slots=True)
class _Section:
    page: int | None = None
    heading: str | None = None
    anchor: str | None = None
    lines: list[str] = field(default_factory=list)


@dataclass(slots=True)
class _Row:
    cells: list[str] = field(default_factory=list)
    # Those of the cell that is open.
    paragraphs: list[str] = field(default_factory=list)
    # Empty cells that count only if a filled one follows.
    gap: int = 0


class _Grid:
    """A table whose rows give only the edges of their cells, as in doc and RTF.

    A cell spans as many columns as other rows have edges within it, and those may come later.
    """

    def __init__(self) -> None:
        self._edges: set[int] = set()
        self._rows: list[tuple[list[str], int, list[str], Sequence[int]]] = []

    def add_row(self, lines: list[str], cells: list[str], edges: Sequence[int]) -> None:
        """The row is the last of `lines`, with a tab between its cells so far."""
        if len(self._edges) < WIDEST_GAP:
            self._edges.update(edges[1:WIDEST_GAP])
        if cells:
            self._rows.append((lines, len(lines) - 1, cells, edges))

    def align(self) -> None:
        edges = sorted(self._edges) if self._rows else []
        columns = edges[:1] + [edge for left, edge in pairwise(edges) if edge - left > _SAME_EDGE]
        for lines, at, cells, (left, *own) in self._rows:
            first = bisect_right(columns, left + _SAME_EDGE)
            if len(own) < len(columns) and (first or len(cells) > 1):
                ends = pairwise([first, *(bisect_right(columns, edge) for edge in own)])
                tabs = ["\t" * max(end - start, 1) for start, end in ends] + ["\t"] * len(cells)
                line = "".join(map(str.__add__, map(one_line, cells), tabs)).rstrip("\t")
                lines[at] = "\t" * first + line
        self._rows.clear()


class Runs:
    """The text of a paragraph or a cell. Plain text may be appended to `pieces` directly."""

    def __init__(self) -> None:
        self.pieces: list[str] = []
        self._raised = ""
        self._raised_end = self._shifted_end = -1

    def add(self, text: str, position: str | None = None) -> None:
        if not text:
            return
        pieces = self.pieces
        if position == SHIFTED:
            follows_word = pieces and pieces[-1][-1:].strip() and self._shifted_end != len(pieces)
            if follows_word and len(text.strip()) <= _LONGEST_SHIFTED:
                position = RAISED
            else:
                self._shifted_end = len(pieces) + 1
        if position == RAISED:
            # An exponent such as -12 may be stored as several runs.
            if self._raised_end == len(pieces) and len(self._raised) < _LONGEST_JOINED:
                pieces.pop()
                text = self._raised + text
            self._raised, self._raised_end = text, len(pieces) + 1
            text = superscript(text, _without_seams("".join(pieces[-4:])))
        elif position == STRUCK:
            text = f"{SEAM}{text}{_STRUCK_END}"
        elif position == LOWERED and text[0].isdigit() and pieces and pieces[-1][-1:].isdigit():
            # H2O is searched for as it stands, but a base is no digit of its number.
            text = f" {text}"
        pieces.append(text)

    def take(self) -> str:
        text = "".join(self.pieces)
        self.pieces.clear()
        self._raised_end = self._shifted_end = -1
        return _without_seams(text) if SEAM in text else text


def _without_seams(text: str) -> str:
    text = text.replace(_STRUCK_END + SEAM, "").replace(_STRUCK_END, SEAM)
    return re.sub(rf"(?<=\w){SEAM}++(?=\w)", " ", text).replace(SEAM, "")


class Lines(Runs):
    """A paragraph is a line, and so is a table's row, with a tab between its cells."""

    def __init__(self, out: TextCollector) -> None:
        super().__init__()
        self._out = out
        # Until a section starts, the text goes on in the place where the collector is.
        self._lines: list[str] = []
        self._continued = self._lines
        self._sections: list[_Section] = []
        self._rows: list[_Row] = []
        self._grid: _Grid | None = None
        self._interrupted: list[tuple[str, list[_Row], _Grid | None]] = []
        self._size = 0

    def start_section(
        self, page: int | None = None, heading: str | None = None, anchor: str | None = None
    ) -> None:
        self._sections.append(_Section(page, heading, anchor))
        self._lines = self._sections[-1].lines

    def name_section(self, heading: str) -> None:
        """Give a slide its title, which need not be the first text on it."""
        if self._sections and not self._sections[-1].heading:
            self._sections[-1].heading = heading

    def end_paragraph(self, *, heading: bool = False, anchor: str | None = None) -> str:
        if not self.pieces or not (text := self.take().strip()):
            return ""
        if "\n" in text:
            text = "\n".join(filter(None, map(str.strip, text.split("\n"))))
        if heading and self._starts_line():
            self.start_section(heading=text, anchor=anchor)
        self._add_line(text)
        return text

    def add_line(self, text: str) -> None:
        """Add text that stands apart, such as a picture's description, before the paragraph."""
        if text := text.strip():
            self._add_line(text)

    def start_aside(self) -> None:
        """Begin a note or a text box, which goes before the paragraph or row that it stands in."""
        self._interrupted.append((self.take(), self._rows, self._grid))
        self._rows, self._grid = [], None

    def end_aside(self) -> None:
        self.end_paragraph()
        while self._rows:
            self.end_row()
        if self._interrupted:
            self.end_table()
            text, self._rows, self._grid = self._interrupted.pop()
            self.add(text)

    def start_row(self) -> None:
        self.end_paragraph()
        self._rows.append(_Row())

    def end_cell(self, span: int = 1, repeated: int = 1) -> None:
        if self.pieces:
            self.end_paragraph()
        if not self._rows:
            return
        row = self._rows[-1]
        if row.paragraphs:
            if row.gap:
                row.cells += [""] * min(row.gap, WIDEST_GAP)
            text = "\n".join(row.paragraphs)
            row.cells.append(text)
            # A long text is worth no copies, which could fill the memory.
            if repeated > 1 and len(text) < WIDEST_GAP:
                copies = [text] * min(repeated - 1, WIDEST_GAP)
                row.cells += copies
                self._size += len(text) * len(copies)
            row.paragraphs.clear()
            row.gap = span - 1
        else:
            row.gap += span * repeated

    def end_row(self, edges: Sequence[int] = ()) -> None:
        """`edges` are its left one and each cell's right one, by which `end_table` aligns it."""
        self.end_cell()
        if cells := self._rows.pop().cells if self._rows else []:
            self._size -= sum(map(len, cells))
            # A row of one cell is a frame around ordinary paragraphs.
            self._add_line(cells[0] if len(cells) == 1 else "\t".join(map(one_line, cells)))
        if len(edges) > 1 and not self._rows:
            self._grid = self._grid or _Grid()
            self._grid.add_row(self._lines, cells, edges)

    def end_table(self) -> None:
        if self._grid:
            self._grid.align()
            self._grid = None

    def write_some(self) -> None:
        """Hand over the finished lines, if there are enough. Call this often."""
        remaining = self._out.remaining
        if remaining is not None and self._size + sum(map(len, self.pieces)) > remaining + _SLACK:
            # One paragraph or row may be longer than all that is wanted.
            self.write_all()
        elif self._size > _BATCH and not self._rows:
            self._write()

    def write_all(self) -> None:
        for _ in range(len(self._interrupted) + 1):
            self.end_aside()
        self._write()

    def _starts_line(self) -> bool:
        """Whether the open paragraph will start a line, which in a table only the first does."""
        rows = self._rows
        if self._interrupted or len(rows) > 1:
            return False
        return not rows or not (rows[0].cells or rows[0].paragraphs)

    def _add_line(self, text: str) -> None:
        (self._rows[-1].paragraphs if self._rows else self._lines).append(text)
        self._size += len(text)

    def _write(self) -> None:
        for grid in filter(None, [self._grid, *(grid for _, _, grid in self._interrupted)]):
            grid.align()
        continued, sections = self._continued, self._sections
        self._lines = self._continued = []
        self._sections, self._size = [], 0
        self._out.write("\n".join(continued))
        for section in sections:
            self._out.section(page=section.page, heading=section.heading, anchor=section.anchor)
            self._out.write("\n".join(section.lines))


@contextmanager
def writing(out: TextCollector) -> Iterator[Lines]:
    """Lines that are written at the end, also if the file proves to be damaged."""
    lines = Lines(out)
    try:
        yield lines
    except (Exception, StopReading):
        if not out.truncated:
            lines.write_all()
        raise
    lines.write_all()


def one_line(cell: str) -> str:
    return " ".join(cell.split()) if "\n" in cell or "\t" in cell or "\r" in cell else cell
