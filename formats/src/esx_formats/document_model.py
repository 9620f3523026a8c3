"""What office-oxide reads: the model of a ppt file, and the text of the oldest doc and xls."""

import re
from collections.abc import Iterable
from typing import Literal

import msgspec
from office_oxide._native import Document

from esx_formats.lines import Lines
from esx_formats.symbols import symbol_font, unnamed_font


class Node(msgspec.Struct, gc=False):
    """Any element of the model: the fields that matter here, of all the kinds."""

    type: str = ""
    text: str = ""
    vertical_align: str | None = None
    font_name: str | None = None
    alt_text: str | None = None
    author: str | None = None
    content: "tuple[Node, ...]" = ()
    items: "tuple[Node, ...]" = ()
    nested: "Node | None" = None
    rows: "tuple[Node, ...]" = ()
    cells: "tuple[Node, ...]" = ()
    col_span: int = 1
    row_span: int = 1


class Section(msgspec.Struct):
    elements: tuple[Node, ...] = ()
    speaker_notes: tuple[Node, ...] | None = None
    header: Node | None = None
    footer: Node | None = None
    first_page_header: Node | None = None
    first_page_footer: Node | None = None
    even_page_header: Node | None = None
    even_page_footer: Node | None = None

    @property
    def margins(self) -> list[Node]:
        return [margin for margin in msgspec.structs.astuple(self)[2:] if margin]


class _Model(msgspec.Struct):
    sections: list[Section]


def read_model(data: bytes) -> list[Section]:
    return msgspec.json.decode(Document.from_bytes(data, "ppt").to_ir_json(), type=_Model).sections


def plain_text(data: bytes, kind: Literal["doc", "xls"]) -> str:
    return Document.from_bytes(data, kind).plain_text()


class ModelWriter:
    """`seen` has the text of each run that was written, as it is stored."""

    def __init__(self, lines: Lines, data: bytes) -> None:
        self._lines = lines
        self._wingdings = "Wingdings".encode("utf-16-le") in data
        self.seen: list[str] = []

    def write(self, nodes: Iterable[Node]) -> None:
        lines = self._lines
        for node in nodes:
            if node.type == "text":
                lines.add(self._shown(node), node.vertical_align)
            elif node.type == "line_break":
                lines.add("\n")
            elif node.type == "table":
                self._write_table(node)
            else:
                lines.add_line(node.alt_text or node.author or "")
                self.write((*node.content, *node.items, *filter(None, [node.nested])))
                if node.type in ("paragraph", "heading"):
                    text = lines.end_paragraph()
                    if node.type == "heading":
                        lines.name_section(text)

    def _shown(self, run: Node) -> str:
        self.seen.append(text := run.text)
        if run.font_name and (font := symbol_font(run.font_name)):
            return text.translate(font)
        if not text.isascii() and re.search("[\uf020-\uf0ff]", text):
            return text.translate(unnamed_font(wingdings=self._wingdings))
        return text

    def _write_table(self, table: Node) -> None:
        # The model leaves out a cell that the one above covers. By column: its last row and width.
        covered: dict[int, tuple[int, int]] = {}
        for number, row in enumerate(table.rows):
            self._lines.start_row()
            column = 0
            for cell in row.cells:
                while (above := covered.get(column)) and above[0] >= number:
                    self._lines.end_cell(above[1])
                    column += above[1]
                span = max(cell.col_span, 1)
                self.write(cell.content)
                self._lines.end_cell(span)
                covered[column] = number + cell.row_span - 1, span
                column += span
            self._lines.end_row()
