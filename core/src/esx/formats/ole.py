"""Word, Excel and PowerPoint files from before 2007."""

import codecs
from datetime import datetime

import office_oxide
from office_oxide._native import Document

from esx.formats import types
from esx.formats.file import File
from esx.formats.reading import Reading

_FORMATS = {types.DOC: "doc", types.XLS: "xls", types.PPT: "ppt"}
_SUMMARY = "\x05SummaryInformation"
_CODE_PAGE, _CREATED, _SAVED = 1, 12, 13
_PROPERTIES = {"title": 2, "author": 4, "keywords": 5}


def read(file: File, out: Reading) -> None:
    _describe(file)
    read_binary(file, _FORMATS[file.media_type], out)


def read_binary(file: File, kind: str, out: Reading) -> None:
    with Document.from_bytes(file.rewound().read(), kind) as document:
        out.write(document.plain_text())


def code_page(number: int | None) -> str:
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
    except (OSError, ValueError):
        return  # The text may be sound without them.
    encoding = code_page(values.get(_CODE_PAGE))
    for key, number in _PROPERTIES.items():
        value = values.get(number)
        text = value.decode(encoding, "replace") if isinstance(value, bytes) else value
        file.describe(**{key: text if isinstance(text, str) else None})
    for moment in values.get(_SAVED), values.get(_CREATED):
        if isinstance(moment, datetime) and moment.year > 1601:
            file.describe(date=f"{moment.isoformat()}Z")
