"""Word, Excel and PowerPoint files from before 2007."""

import codecs
from collections.abc import Iterator
from contextlib import suppress
from datetime import datetime
from typing import Any

from office_oxide._native import Document

from esx import Parsed, hookimpl
from esx.formats import (
    File,
    TextCollector,
    types,
)
from esx_formats.embedded import read_objects, read_slide_objects

_FORMATS = {types.DOC: "doc", types.XLS: "xls", types.PPT: "ppt"}
_SUMMARY = "\x05SummaryInformation"
_CODE_PAGE, _CREATED, _SAVED = 1, 12, 13
_PROPERTIES = {"title": 2, "author": 4, "keywords": 5}


@hookimpl(trylast=True)
def parse(content: File) -> Parsed:
    _read(content, content.collector)
    return Parsed()


def _read(file: File, out: TextCollector) -> None:
    _describe(file)
    if file.media_type == types.PPT:
        _read_slides(file, out)
        read_slide_objects(file, out)
    else:
        read_binary(file, _FORMATS[file.media_type], out)
    if "ole" in vars(file):
        read_objects(file, out)


def read_binary(file: File, kind: str, out: TextCollector) -> None:
    out.write(_plain_text(file.rewound().read(), kind))


def _plain_text(data: bytes, kind: Any) -> str:
    return Document.from_bytes(data, kind).plain_text()


def _read_slides(file: File, out: TextCollector) -> None:
    """office-oxide misses tables and some notes, which anydoc finds, and the other way round."""
    import anydoc

    data = file.rewound().read()
    text = _plain_text(data, "ppt")
    out.write(text)
    known = set(text.split())
    with suppress(anydoc.ConvertError):
        for line in _lines(anydoc.to_document(data, "ppt").blocks):
            if not known.issuperset(line.split()):
                out.write(line)


def _lines(blocks: Any) -> Iterator[str]:
    for block in blocks:
        yield block.text or _inline(block.content)
        inner = [block, *(block.list.items if block.list else ())]
        if block.table:
            inner += [slot.cell for row in block.table.grid for slot in row if slot.cell]
        for holder in inner:
            yield from _lines(holder.blocks or ())


def _inline(runs: Any) -> str:
    return "".join(run.text or _inline(run.content) or " " for run in runs or ())


def _code_page(number: int | None) -> str:
    """Python's name for a Windows code page."""
    names = {1200: "utf-16-le", 10000: "mac-roman", 20127: "ascii", 20866: "koi8-r",
             50220: "iso2022-jp", 51932: "euc-jp", 51949: "euc-kr", 54936: "gb18030"}  # fmt: skip
    number = (number or 1252) & 0xFFFF
    name = f"iso8859-{number - 28590}" if 28590 < number < 28606 else f"cp{number}"
    try:
        return codecs.lookup(names.get(number, name)).name
    except LookupError:
        return "cp1252"


def _describe(file: File) -> None:
    try:
        values = file.ole.getproperties(_SUMMARY, convert_time=True, no_conversion=[10])
    except Exception:
        return  # The text may be sound without them, and the oldest files are not OLE.
    encoding = _code_page(values.get(_CODE_PAGE))
    for key, number in _PROPERTIES.items():
        value = values.get(number)
        text = value.decode(encoding, "replace") if isinstance(value, bytes) else value
        file.describe(**{key: text if isinstance(text, str) else None})
    for moment in values.get(_SAVED), values.get(_CREATED):
        if isinstance(moment, datetime) and moment.year > 1601:
            file.describe(date=f"{moment.isoformat()}Z")
