"""Workbooks of Excel 97 to 2003: cells, text boxes, comments, charts and page margins."""

import re
import struct
from bisect import bisect_right
from collections.abc import Iterator
from functools import lru_cache
from itertools import accumulate, pairwise, repeat, starmap
from typing import NamedTuple

from esx.formats import TextCollector, Unreadable
from esx_formats.cells import Cell, margin_text, truth_or_error, unpacked_number, write_rows
from esx_formats.lines import LOWERED, RAISED, Runs, one_line
from esx_formats.metafiles import read_drawings
from esx_formats.number_formats import BUILT_IN, Formatter, formatter, general
from esx_formats.symbols import Font, symbol_font
from esx_formats.word_art import word_art

#: How the stream of such a workbook starts, if its first record's size is left out.
SIGNATURE = rb"(?s)\x09\x08..\x00\x06"

_START, _END, _CONTINUE, _PASSWORD = 0x809, 0x0A, 0x3C, 0x2F
_SHEET, _STRINGS, _FORMAT, _STYLE, _FONT, _1904, _PICTURES = (
    0x85,
    0xFC,
    0x41E,
    0xE0,
    0x31,
    0x22,
    0xEB,
)
_SHARED, _NUMBER, _RK, _RKS, _FORMULA, _RESULT = 0xFD, 0x203, 0x27E, 0xBD, 0x06, 0x207
_LABEL, _RICH_LABEL, _TRUTH = 0x204, 0xD6, 0x205
_HEADER, _FOOTER, _TEXT_BOX, _NOTE, _LINK, _CHART_TEXT = 0x14, 0x15, 0x1B6, 0x1C, 0x1B8, 0x100D
_SHAPES = 0xEC
_ASIDES = frozenset({_HEADER, _FOOTER, _TEXT_BOX, _NOTE, _LINK, _CHART_TEXT, _LABEL, _SHAPES})
_URL = bytes.fromhex("e0c9ea79f9bace118c8200aa004ba90b")
# Runs of records with no text, which are passed over at once: empty cells and rows' heights.
_BLANKS = re.compile(rb"(?s)(?:\x01\x02\x06\x00.{6}|\x08\x02\x10\x00.{16})++")
_RECORD = struct.Struct("<HH").unpack_from
_WHOLE_CELL = struct.Struct("<HHHi").unpack_from
_REAL_CELL = struct.Struct("<HHHd").unpack_from


class _Font(NamedTuple):
    position: str | None
    symbols: Font | None


class _Continued:
    """A record with those that continue it. A string may change its width where two meet."""

    def __init__(self, stream: bytes, start: int) -> None:
        parts: list[bytes] = []
        while start + 4 <= len(stream):
            kind, size = _RECORD(stream, start)
            if parts and kind != _CONTINUE:
                break
            parts.append(stream[start + 4 : start + 4 + size])
            start += 4 + size
        self.data, self.at, self.following = b"".join(parts), 0, start
        self.ends = list(accumulate(map(len, parts)))

    def take(self, size: int) -> bytes:
        self.at += size
        return self.data[self.at - size : self.at]

    def number(self, size: int) -> int:
        return int.from_bytes(self.take(size), "little")

    def string(self, count_size: int = 2) -> str:
        return self.characters(self.number(count_size), self.number(1))

    def characters(self, count: int, flags: int) -> str:
        text = ""
        while True:
            width = 2 if flags & 1 else 1
            end = self.ends[min(bisect_right(self.ends, self.at - 1), len(self.ends) - 1)]
            here = max(min(count, (end - self.at) // width), 0)
            text += self.take(here * width).decode(
                "utf-16-le" if flags & 1 else "latin-1", "surrogatepass"
            )
            count -= here
            if not count or end >= len(self.data):
                return text
            self.at = end
            flags = self.number(1)


class Workbook:
    def __init__(self, stream: bytes, out: TextCollector) -> None:
        self._stream, self._out = stream, out
        self._strings: list[str] = []
        self._fonts: list[_Font] = []
        self._formats: dict[int, Formatter] = {}
        self._symbols: dict[int, Font] = {}
        self._pictures: list[bytes] = []
        # Small numbers recur, and showing one costs more than all else about its cell.
        self._packed = lru_cache(4096)(self._show_packed)

    def read(self) -> None:
        sheets = self._read_globals()
        # Sheets that overlap, in a damaged file, must not be read again and again.
        ends = dict(pairwise([*sorted({start for start, _ in sheets}), len(self._stream)]))
        for page, (start, name) in enumerate(sheets, 1):
            self._out.section(page=page, heading=name)
            self._out.write(name)
            if end := ends.pop(start, 0):
                asides: list[str] = []
                write_rows(self._cells(start, min(end, len(self._stream)), asides), self._out)
                self._out.write("\n".join(filter(None, dict.fromkeys(asides))))
        self._out.section()
        read_drawings(b"".join(self._pictures), self._out)

    def _read_globals(self) -> list[tuple[int, str]]:
        """Read what the sheets share, and give the start and the name of each."""
        sheets: list[tuple[int, str]] = []
        codes, since_1904, at = dict(BUILT_IN), False, 0
        while True:
            kind, size = _RECORD(self._stream, at)
            if kind == _END:
                return sheets
            if kind == _PASSWORD:
                raise Unreadable("it is encrypted")
            if kind == _STYLE:
                font, code = _RECORD(self._stream, at + 4)
                if symbols := self._font(font).symbols:
                    self._symbols[len(self._formats)] = symbols
                self._formats[len(self._formats)] = formatter(codes.get(code, ""), since_1904)
            elif kind in (_SHEET, _FORMAT, _1904, _FONT, _STRINGS, _PICTURES):
                record = _Continued(self._stream, at)
                if kind == _SHEET:
                    sheets.append((record.number(6) & 0xFFFFFFFF, record.string(1)))
                elif kind == _FORMAT:
                    code = record.number(2)
                    codes[code] = record.string()
                elif kind == _1904:
                    since_1904 = bool(record.number(2))
                elif kind == _FONT:
                    position = {1: RAISED, 2: LOWERED}.get(record.take(14)[8])
                    self._fonts.append(_Font(position, symbol_font(record.string(1))))
                elif kind == _STRINGS:
                    self._strings = list(self._shared_strings(record))
                else:
                    self._pictures.append(record.data)
            at += 4 + size

    def _font(self, index: int) -> _Font:
        # There is no font number 4.
        index -= index > 4
        return self._fonts[index] if index < len(self._fonts) else _Font(None, None)

    def _shared_strings(self, record: _Continued) -> Iterator[str]:
        data, at = record.data, 8
        for end in record.ends:
            while at < end and at + 3 <= len(data):
                count, flags = data[at] | data[at + 1] << 8, data[at + 2]
                stop = at + 3 + (count << flags) if flags < 2 else end + 1
                if stop <= end:
                    text = data[at + 3 : stop].decode(
                        "utf-16-le" if flags else "latin-1", "replace"
                    )
                    at = stop
                else:
                    record.at = at + 3
                    text = self._long_or_rich_string(record, count, flags)
                    at = record.at
                yield one_line(text)

    def _long_or_rich_string(self, record: _Continued, count: int, flags: int) -> str:
        run_count = record.number(2) if flags & 8 else 0
        sound_size = record.number(4) if flags & 4 else 0
        text = record.characters(count, flags)
        starts = [_RECORD(record.take(4)) for _ in range(run_count)]
        if starts:
            runs, done = Runs(), starts[0][0]
            runs.add(text[:done])
            for (_, index), (stop, _) in pairwise([*starts, (len(text), 0)]):
                font, piece = self._font(index), text[done:stop]
                runs.add(piece.translate(font.symbols or {}), font.position)
                done = max(done, stop)
            text = runs.take()
        sound = record.take(sound_size)
        reading = sound[14:][: 2 * int.from_bytes(sound[12:14], "little")]
        return f"{text} {reading.decode('utf-16-le', 'replace')}" if reading else text

    def _cells(self, at: int, end: int, asides: list[str]) -> Iterator[Cell]:
        """Yield a sheet's cells, and add the rest of its text to `asides`."""
        stream, strings, formats, symbols = (
            self._stream,
            self._strings,
            self._formats,
            self._symbols,
        )
        depth = row = column = 0
        while at + 4 <= end:
            kind, size = _RECORD(stream, at)
            # The commonest records come first.
            if kind == _SHARED and depth == 1:
                row, column, style, index = _WHOLE_CELL(stream, at + 4)
                if 0 <= index < len(strings) and (text := strings[index]):
                    yield row, column, text.translate(symbols[style]) if style in symbols else text
            elif kind == _RK and depth == 1:
                row, column, style, value = _WHOLE_CELL(stream, at + 4)
                yield row, column, self._packed(style, value)
            elif kind == _START:
                depth += 1
            elif kind == _END:
                if (depth := depth - 1) <= 0:
                    return
            elif depth != 1 or kind in _ASIDES:
                # Deeper down is a chart, with a copy of the cells that it shows.
                if kind == _LABEL and depth == 1:
                    yield self._label(at)
                elif kind in _ASIDES:
                    asides.append(_aside(kind, _Continued(stream, at)))
            elif kind == _NUMBER or (kind == _FORMULA and stream[at + 16 : at + 18] != b"\xff\xff"):
                row, column, style, value = _REAL_CELL(stream, at + 4)
                yield row, column, formats.get(style, general)(value)
            elif kind == _RKS:
                row, column = _RECORD(stream, at + 4)
                packed = stream[at + 8 : at + 8 + (size - 4) // 6 * 6]
                texts = starmap(self._packed, struct.iter_unpack("<Hi", packed))
                yield from zip(repeat(row), range(column, column + size), texts, strict=False)
            elif kind == _FORMULA:
                row, column = _RECORD(stream, at + 4)
                if (result := stream[at + 10]) in (1, 2):
                    yield row, column, truth_or_error(stream[at + 12], result == 2)
            elif kind == _RESULT:
                if text := one_line(_Continued(stream, at).string()):
                    yield row, column, text
            elif kind == _TRUTH:
                row, column = _RECORD(stream, at + 4)
                yield row, column, truth_or_error(stream[at + 10], stream[at + 11] > 0)
            elif kind == _RICH_LABEL:
                yield self._label(at)
            elif blanks := _BLANKS.match(stream, at, end):
                at = blanks.end()
                continue
            at += 4 + size
        raise Unreadable("it is damaged")

    def _show_packed(self, style: int, packed: int) -> str:
        return self._formats.get(style, general)(unpacked_number(packed))

    def _label(self, at: int) -> Cell:
        record = _Continued(self._stream, at)
        return record.number(2), record.number(4) & 0xFFFF, one_line(record.string())


def _aside(kind: int, record: _Continued) -> str:
    if kind in (_HEADER, _FOOTER):
        return margin_text(record.string())
    if kind == _TEXT_BOX:
        count = int.from_bytes(record.data[10:12], "little")
        record.at = record.ends[0]
        return record.characters(count, record.number(1)).strip()
    if kind == _SHAPES:
        return "\n".join(word_art(record.data))
    if kind == _LINK:
        address = record.data.partition(_URL)[2][4:].decode("utf-16-le", "replace")
        return address.partition("\0")[0]
    record.at = {_NOTE: 8, _LABEL: 6, _CHART_TEXT: 2}[kind]
    return record.string(1 if kind == _CHART_TEXT else 2).strip()
