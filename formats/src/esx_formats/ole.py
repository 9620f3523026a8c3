"""Word, Excel and PowerPoint files from before 2007."""

import re
from datetime import datetime

from esx import Parsed, hookimpl
from esx.formats import File, TextCollector, types
from esx_formats import xls
from esx_formats.code_pages import code_page
from esx_formats.embedded import (
    is_encrypted_package,
    read_encrypted_package,
    read_objects,
    read_slide_objects,
)
from esx_formats.metafiles import holds_drawings, read_drawings

_SUMMARY = "\x05SummaryInformation"
_CODE_PAGE, _CREATED, _SAVED = 1, 12, 13
_PROPERTIES = {"description": 6, "title": 2, "author": 4, "keywords": 5}


@hookimpl(trylast=True)
def parse(content: File) -> Parsed:
    if is_encrypted_package(content):
        read_encrypted_package(content)
        return Parsed()
    _describe(content)
    try:
        _read(content, content.collector)
    except Exception as error:
        if "encrypted" not in str(error):
            raise
        from esx_formats.encryption import decrypted_office

        _read(decrypted_office(content), content.collector)
    return Parsed()


def _read(file: File, out: TextCollector) -> None:
    if file.media_type == types.XLS:
        _read_workbook(file, out)
    elif file.media_type == types.PPT:
        _read_slides(file, out)
    else:
        from esx_formats.doc import read_document

        read_document(data := file.rewound().read(), out)
        for name in ("WordDocument", "Data") if holds_drawings(data) else ():
            read_drawings(_stream(file, name), out)
    if "ole" in vars(file):
        read_objects(file, out)


def _stream(file: File, name: str) -> bytes:
    """Empty if there is none. The oldest files are not OLE."""
    found = file.head.startswith(b"\xd0\xcf") and file.ole.exists(name)
    return file.ole.openstream(name).read() if found else b""


def _read_workbook(file: File, out: TextCollector) -> None:
    if re.match(xls.SIGNATURE, stream := _stream(file, "Workbook")):
        xls.Workbook(stream, out).read()
    else:
        from esx_formats.document_model import plain_text

        out.write(plain_text(file.rewound().read(), "xls"))


def _read_slides(file: File, out: TextCollector) -> None:
    from esx_formats.ppt import read_slides

    slides = _stream(file, "PowerPoint Document")
    read_slides(data := file.rewound().read(), slides, _stream(file, "Current User"), out)
    if holds_drawings(data):
        read_drawings(_stream(file, "Pictures"), out)
    read_slide_objects(slides, out)


def _describe(file: File) -> None:
    try:
        values = file.ole.getproperties(_SUMMARY, convert_time=True, no_conversion=[10])
    except Exception:
        return  # The text may be sound without them, and the oldest files are not OLE.
    encoding = code_page(values.get(_CODE_PAGE))
    for key, number in _PROPERTIES.items():
        value = values.get(number)
        text = value.decode(encoding, "replace") if isinstance(value, bytes) else value
        file.describe(**{key: text if isinstance(text, str) else None})
    for key, number in (("date", _SAVED), ("date", _CREATED), ("created", _CREATED)):
        if isinstance(moment := values.get(number), datetime) and moment.year > 1601:
            file.describe(**{key: f"{moment.isoformat()}Z"})
