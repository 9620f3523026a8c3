"""Documents of Word 97 to 2003, through office-oxide."""

import io
import re
import struct
from collections.abc import Iterator
from contextlib import suppress

import msgspec
import olefile

from esx.formats import TextCollector
from esx_formats.document_model import ModelWriter, plain_text, read_model
from esx_formats.lines import writing
from esx_formats.symbols import symbol_font

_TEXT = "WordDocument"
# The property of a run that Insert Symbol makes: a font's number and a character.
_SYMBOL = rb"(?s)\x09\x6a(.\0)(.[\0\xf0])"
# Where the file's header gives the places of the runs' properties, and of the fonts' names.
_RUN_PAGES, _FONTS = 0xFA, 0x112
_PAGE = 512


def read_document(data: bytes, out: TextCollector) -> None:
    symbols: dict[int, str] = {}
    if re.search(_SYMBOL, data):
        with suppress(struct.error, OSError, ValueError):
            data, symbols = _with_stand_ins(data)
    sections = read_model(data, "doc")
    with writing(out) as lines:
        writer = ModelWriter(lines, data, stand_ins=symbols)
        for section in sections:
            writer.write(section.elements)
        lines.start_section()
        margins = (margin for section in sections for margin in section.margins)
        writer.write({msgspec.json.encode(margin): margin for margin in margins}.values())


def _with_stand_ins(data: bytes) -> tuple[bytes, dict[int, str]]:
    """An inserted symbol is stored as "(", and office-oxide gives that: 160(C for 160°C.

    The text may be one byte a character, so each symbol is replaced by an unused Latin-1 letter.
    Gives the changed file, and what those letters stand for.
    """
    ole = olefile.OleFileIO(copy := io.BytesIO(data))
    text = bytearray(ole.openstream(_TEXT).read())
    found = list(_symbols(text, ole.openstream(f"{text[11] >> 1 & 1}Table").read()))
    if not found:
        return data, {}
    unused = sorted(set(range(0xC0, 0x100)) - set(map(ord, set(plain_text(data, "doc")))))
    letters = dict(zip(dict.fromkeys(symbol for _, symbol in found), unused, strict=False))
    for span, symbol in found:
        if symbol in letters:
            text[span] = text[span].replace(b"(", bytes([letters[symbol]]))
    ole.write_stream(_TEXT, bytes(text))
    return copy.getvalue(), {letter: symbol for symbol, letter in letters.items()}


def _symbols(text: bytearray, table: bytes) -> Iterator[tuple[slice, str]]:
    fonts = _font_names(table, *struct.unpack_from("<II", text, _FONTS))
    start, size = struct.unpack_from("<II", text, _RUN_PAGES)
    count = max(size - 4, 0) // 8
    for number in set(struct.unpack_from(f"<{count}I", table, start + 4 * count + 4)):
        page = text[number * _PAGE : (number + 1) * _PAGE]
        (runs,) = struct.unpack_from("B", page, _PAGE - 1)
        *bounds, places = struct.unpack_from(f"<{runs + 1}I{runs}s", page)
        for run, at in enumerate(2 * place for place in places):
            if at and (symbol := re.search(_SYMBOL, page[at + 1 : at + 1 + page[at]])):
                font, code = struct.unpack("<HH", symbol[1] + symbol[2])
                shown = chr(code).translate(symbol_font(fonts.get(font, "")) or {})
                yield slice(bounds[run], min(bounds[run + 1], bounds[run] + _PAGE)), shown


def _font_names(table: bytes, start: int, size: int) -> dict[int, str]:
    names: dict[int, str] = {}
    at = start + 4
    while at < min(start + size, len(table)):
        name = table[at + 40 : at + 1 + table[at]].decode("utf-16-le", "replace")
        names[len(names)] = name.partition("\0")[0]
        at += 1 + table[at]
    return names
