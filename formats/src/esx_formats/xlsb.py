"""The cells of an xlsb workbook, whose parts are binary records instead of XML."""

import struct
from collections.abc import Iterator

from esx_formats.cells import Cell, margin_text, truth_or_error, unpacked_number, write_rows
from esx_formats.lines import one_line
from esx_formats.number_formats import BUILT_IN, Formatter, formatter, general
from esx_formats.package import Package

_ROW, _RK, _SHARED, _STRING_ITEM, _FORMAT, _STYLE, _RICH = 0, 2, 7, 19, 44, 47, 62
# Each as a constant, and as the result of a formula.
_ERROR, _TRUTH, _NUMBER, _TEXT = (3, 11), (4, 10), (5, 9), (6, 8)
_PROPERTIES, _SHEET, _MARGINS, _CELL_STYLES, _AUTHOR, _COMMENT = 153, 156, 479, 617, 632, 637
_NO_STRING = 0xFFFFFFFF
_CHUNK = 2**16


class BinaryWorkbook:
    """`sheets` has the name of each sheet, and the id of the link to its part."""

    def __init__(
        self, package: Package, main: str, strings: str | None, styles: str | None
    ) -> None:
        self._package = package
        self.sheets: list[tuple[str, str]] = []
        since_1904 = False
        for kind, data in _records(package, main):
            if kind == _PROPERTIES:
                since_1904 = bool(data[0] & 1)
            elif kind == _SHEET:
                # The first test versions of Excel 2007 put one more number before the link's id.
                link, name = _strings(data, 12 if data[14:16] == b"\0\0" else 8, 2)
                self.sheets.append((name, link))
        items = (data for kind, data in _records(package, strings) if kind == _STRING_ITEM)
        self._strings = [one_line(_strings(data, 1)[0]) for data in items]
        self._styles: dict[int, Formatter] = {}
        codes, of_cells = dict(BUILT_IN), False
        for kind, data in _records(package, styles):
            if kind == _FORMAT:
                codes[int.from_bytes(data[:2], "little")] = _strings(data, 2)[0]
            elif kind == _STYLE and of_cells:
                code = codes.get(int.from_bytes(data[2:4], "little"), "")
                self._styles[len(self._styles)] = formatter(code, since_1904)
            of_cells |= kind == _CELL_STYLES

    def read_sheet(self, part: str) -> None:
        margins: list[str] = []
        write_rows(self._cells(part, margins), self._package.out)
        for margin in dict.fromkeys(margins):
            self._package.out.write(margin_text(margin))

    def _cells(self, part: str, margins: list[str]) -> Iterator[Cell]:
        row = 0
        for kind, data in _records(self._package, part):
            if kind == _ROW:
                row += 1
            elif kind == _MARGINS:
                margins[:] = _strings(data, 2, 6)
            elif (_RK <= kind <= _ERROR[1] or kind == _RICH) and (text := self._text(kind, data)):
                yield row, int.from_bytes(data[:4], "little"), text

    def _text(self, kind: int, data: bytes) -> str:
        if kind == _SHARED:
            return self._strings[int.from_bytes(data[8:12], "little")]
        if kind == _RK or kind in _NUMBER:
            show = self._styles.get(int.from_bytes(data[4:7], "little"), general)
            (value,) = struct.unpack_from("<i" if kind == _RK else "<d", data, 8)
            return show(unpacked_number(value) if kind == _RK else value)
        if kind in _ERROR or kind in _TRUTH:
            return truth_or_error(data[8], kind in _ERROR)
        return one_line(_strings(data, 8 if kind in _TEXT else 9)[0])


def read_comments(package: Package, part: str) -> None:
    for kind, data in _records(package, part):
        if kind in (_AUTHOR, _COMMENT):
            package.out.write(_strings(data, int(kind == _COMMENT))[0])


def _strings(data: bytes, at: int, count: int = 1) -> list[str]:
    found = []
    for _ in range(count):
        length = int.from_bytes(data[at : at + 4], "little") % _NO_STRING
        found.append(data[at + 4 : at + 4 + 2 * length].decode("utf-16-le", "replace"))
        at += 4 + 2 * length
    return found


def _records(package: Package, part: str | None) -> Iterator[tuple[int, bytes]]:
    """A record starts with its kind and its size, each in bytes of seven bits."""
    if not part:
        return
    with package.open(part) as stream:
        data, at = b"", 0
        while True:
            if len(data) - at < 6:
                data, at = data[at:] + stream.read(_CHUNK), 0
                if not data:
                    return
            kind = data[at]
            if kind > 127:
                at += 1
                kind = kind & 127 | data[at] << 7
            size = 0
            for shift in (0, 7, 14, 21):
                at += 1
                size |= (data[at] & 127) << shift
                if data[at] < 128:
                    break
            at += 1
            if at + size > len(data):
                data, at = data[at:] + stream.read(size + _CHUNK), 0
                if size > len(data):
                    raise EOFError("a record is cut short")
            yield kind, data[at : at + size]
            at += size
