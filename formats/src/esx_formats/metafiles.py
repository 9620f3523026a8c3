"""The text in EMF and WMF drawings, as which Office keeps pasted charts and diagrams."""

import re
import struct
from collections.abc import Iterator
from contextlib import suppress
from itertools import filterfalse
from typing import NamedTuple

from zlib_ng import zlib_ng

from esx import Parsed, hookimpl
from esx.formats import File, TextCollector, read_attachment
from esx_formats.code_pages import charset_encoding
from esx_formats.symbols import Font, symbol_font

_EMF_NARROW, _EMF_WIDE, _EMF_FONT, _EMF_SELECT, _EMF_MOVE, _EMF_COMMENT = 83, 84, 82, 37, 27, 70
_WMF_TEXT, _WMF_EXTENDED_TEXT, _WMF_FONT, _WMF_SELECT, _WMF_DELETE = (
    0x521,
    0xA32,
    0x2FB,
    0x12D,
    0x1F0,
)
# The other records that take a place in the table of objects.
_WMF_OBJECTS = (0x2FA, 0x2FC, 0xF7, 0x1F9, 0x142, 0x6FF)
_WMF_HEEDED = {_WMF_TEXT, _WMF_EXTENDED_TEXT, _WMF_FONT, _WMF_SELECT, _WMF_DELETE, *_WMF_OBJECTS}
_PLACEABLE = b"\xd7\xcd\xc6\x9a"
_GLYPH_NUMBERS, _HAS_RECTANGLE = 0x10, 0x06
# In the older Office formats: the header of an EMF or WMF picture, with one or two ids.
_STORED = rb"\xf0(?<=[\x40\x50]\x3d\x1a\xf0|[\x60\x70]\x21\x1b\xf0)"
_MOST_OBJECTS = 1024


class _Font(NamedTuple):
    height: int = 0
    encoding: str = "cp1252"
    symbols: Font | None = None


class _Piece(NamedTuple):
    text: str
    x: int
    y: int
    # None if the drawing does not say.
    width: int | None
    font: _Font


@hookimpl(trylast=True)
def parse(content: File) -> Parsed:
    read_metafile(content.stream.read(), content.collector)
    return Parsed()


def read_metafile(data: bytes, out: TextCollector) -> None:
    """A drawing that is damaged gives the text before the fault, and no warning."""
    words: list[str] = []
    last, documents = None, list[bytes]()
    with suppress(struct.error):
        for piece in _emf(data, documents) if data[40:44] == b" EMF" else _wmf(data):
            if piece.text:
                words += _gap(last, piece), piece.text.translate(piece.font.symbols or {})
                last = piece
    out.write("\n".join(filter(None, map(str.strip, "".join(words).splitlines()))))
    for document in documents:
        read_attachment(out, "", document)


def holds_drawings(data: bytes) -> bool:
    return re.search(_STORED, data) is not None


def read_drawings(stream: bytes, out: TextCollector) -> None:
    """Read each drawing that a stream of a doc, xls or ppt file holds."""
    end = 0
    for match in re.finditer(_STORED, stream):
        start = match.end() + (36 if stream[match.start() - 3] & 0x10 else 20)
        if start < end or start + 34 > len(stream):
            continue
        size, packed_size, method = struct.unpack_from("<I24xIB", stream, start)
        data = stream[start + 34 : (end := start + 34 + packed_size)]
        if method == 0:
            if not out.limits.allows(size=size):
                continue
            try:
                data = zlib_ng.decompressobj().decompress(data, size + 1)
            except zlib_ng.error:  # type: ignore[misc]  # Its stub says it is an instance.
                continue
            out.limits.count_bytes(len(data))
        read_metafile(data, out)


def _gap(last: _Piece | None, piece: _Piece) -> str:
    """A word may be drawn in several pieces, so only their places tell where it ends."""
    if last is None or abs(piece.y - last.y) > last.font.height / 2:
        return "\n"
    if last.width is None:
        return " "
    return "" if abs(piece.x - last.x - last.width) <= last.font.height / 6 else " "


def _emf(data: bytes, documents: list[bytes]) -> Iterator[_Piece]:
    fonts: dict[int, _Font] = {}
    font, pen, at = _Font(), (0, 0), 0
    while at < len(data):
        kind, size = struct.unpack_from("<II", data, at)
        if size < 8:
            return
        if kind in (_EMF_NARROW, _EMF_WIDE):
            record = data[at : at + size]
            x, y, count, start, options, steps = struct.unpack_from("<iiIII16xI", record, 36)
            if not options & _GLYPH_NUMBERS:
                wide = kind == _EMF_WIDE
                raw = record[start : start + count * (1 + wide)]
                text = raw.decode("utf-16-le" if wide else font.encoding, "replace")
                known = steps and steps + 4 * count <= len(record)
                width = sum(struct.unpack_from(f"<{count}i", record, steps)) if known else None
                x, y = (x, y) if x or y else pen
                yield _Piece(text, x, y, width, font)
        elif kind == _EMF_FONT:
            key, height, charset, name = struct.unpack_from("<Ii19xB4x64s", data, at + 8)
            fonts[key] = _font(height, charset, name.decode("utf-16-le", "replace"))
        elif kind == _EMF_SELECT:
            font = fonts.get(int.from_bytes(data[at + 8 : at + 12], "little"), font)
        elif kind == _EMF_MOVE:
            pen = struct.unpack_from("<ii", data, at + 8)
        elif kind == _EMF_COMMENT and (start := data.find(b"%PDF-", at, at + min(size, 200))) > 0:
            # Office for Mac draws a bitmap, and keeps the original beside it.
            documents.append(data[start : at + size])
        at += size


def _wmf(data: bytes) -> Iterator[_Piece]:
    objects: dict[int, _Font | None] = {}
    font, at = _Font(), 40 if data.startswith(_PLACEABLE) else 18
    while at < len(data):
        words, kind, first = struct.unpack_from("<IHH", data, at)
        if words < 3:
            return
        start, at = at + 6, at + 2 * words
        if kind not in _WMF_HEEDED:
            continue
        record = data[start:at]
        if kind == _WMF_TEXT:
            y, x = struct.unpack_from("<hh", record, 2 + first + first % 2)
            yield _Piece(record[2 : 2 + first].decode(font.encoding, "replace"), x, y, None, font)
        elif kind == _WMF_EXTENDED_TEXT:
            y, x, count, options = struct.unpack_from("<hhHH", record)
            start = 16 if options & _HAS_RECTANGLE else 8
            steps = record[start + count + count % 2 :]
            width = (
                sum(struct.unpack_from(f"<{count}h", steps)) if len(steps) >= 2 * count else None
            )
            text = record[start : start + count].decode(font.encoding, "replace")
            yield _Piece(text, x, y, width, font)
        elif (kind == _WMF_FONT or kind in _WMF_OBJECTS) and len(objects) < _MOST_OBJECTS:
            free = next(filterfalse(objects.__contains__, range(_MOST_OBJECTS)))
            objects[free] = None
            if kind == _WMF_FONT:
                height, charset = struct.unpack_from("<h11xB", record)
                objects[free] = _font(height, charset, record[18:].decode("latin-1"))
        elif kind == _WMF_SELECT:
            font = objects.get(first) or font
        elif kind == _WMF_DELETE:
            objects.pop(first, None)


def _font(height: int, charset: int, name: str) -> _Font:
    symbols = symbol_font(name.partition("\0")[0])
    return _Font(
        abs(height), "latin-1" if symbols else charset_encoding(charset) or "cp1252", symbols
    )
