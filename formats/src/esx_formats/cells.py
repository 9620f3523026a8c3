"""What Excel's three file formats share: rows of cells, page margins and packed numbers."""

import re
import struct
from collections.abc import Iterable

from esx.formats import TextCollector
from esx_formats.lines import WIDEST_GAP

NO_RESULT = "formulas with no stored result were not read (save it in a spreadsheet program)"
_ERRORS = {0: "#NULL!", 7: "#DIV/0!", 15: "#VALUE!", 23: "#REF!", 29: "#NAME?", 36: "#NUM!"}
#: A cell that has text: its row, its column from 0, and the text on one line.
Cell = tuple[int | str, int, str]

# A font, a colour, a size or a style, which may change inside a word.
_MARGIN_LOOKS = r'&(?:"[^"]*"|K[0-9A-Fa-f+-]{6}|\d+|[BIUESHO])'
_BATCH = 128


def write_rows(cells: Iterable[Cell], out: TextCollector) -> None:
    """Write a line for each row, with a tab for each column, also the empty ones."""
    lines: list[str] = []
    line: list[str] = []
    last_row, last_column = None, -1
    try:
        for row, column, text in cells:
            if row != last_row:
                lines.append("\t".join(line))
                if len(lines) > _BATCH:
                    batch, lines, line = lines, [], []
                    out.write("\n".join(batch).removeprefix("\n"))
                line = ["\t" * min(column, WIDEST_GAP) + text if column else text]
                last_row = row
            elif column - last_column <= 1:
                line.append(text)
            else:
                line.append("\t" * (min(column - last_column, WIDEST_GAP) - 1) + text)
            last_column = column
    finally:
        out.write("\n".join([*lines, "\t".join(line)]).removeprefix("\n"))


def margin_text(coded: str) -> str:
    """A page's header or footer, without its codes for fonts, places and page numbers."""
    pieces = (re.sub(_MARGIN_LOOKS, "", piece) for piece in coded.split("&&"))
    return " ".join("&".join(re.sub("&[A-Za-z]", " ", piece) for piece in pieces).split())


def unpacked_number(packed: int) -> float:
    """The value of an RK number, given as a signed 32-bit integer."""
    value: float = packed >> 2
    if not packed & 2:
        (value,) = struct.unpack("<d", struct.pack("<4xi", packed & ~3))
    return value / 100 if packed & 1 else value


def truth_or_error(value: int, is_error: bool) -> str:
    return _ERRORS.get(value, "#N/A") if is_error else "TRUE" if value else "FALSE"
