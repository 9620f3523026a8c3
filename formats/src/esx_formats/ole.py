"""Word, Excel and PowerPoint files from before 2007."""

import re
import struct
from functools import cache, partial
from typing import Literal

from esx import Parsed, hookimpl
from esx.formats import File, TextCollector, types
from esx_formats import xls
from esx_formats.code_pages import code_page
from esx_formats.embedded import is_encrypted_package, read_encrypted_package, read_objects
from esx_formats.file_times import file_time
from esx_formats.metafiles import holds_drawings, read_drawings
from esx_formats.ole_streams import stream_of

_SUMMARY = "\x05SummaryInformation"
_CODE_PAGE, _CREATED, _SAVED = 1, 12, 13
_PROPERTIES = {"description": 6, "title": 2, "author": 4, "keywords": 5}
_NARROW, _WIDE = b"\x1e", b"\x1f"
_MOST_PROPERTIES, _LONGEST_PROPERTY = 100, 8192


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
        _read_document(file, out)
    if "ole" in vars(file):
        read_objects(file, out)


def _read_document(file: File, out: TextCollector) -> None:
    from esx_formats import doc, doc_file

    stream = cache(partial(stream_of, file))
    if (main := stream("WordDocument")).startswith(doc_file.SIGNATURE):
        doc.read_document(main, stream, out)
    else:
        _read_older_format(file, "doc", out)
    read_drawings(main, out)
    read_drawings(stream("Data"), out)


def _read_workbook(file: File, out: TextCollector) -> None:
    if re.match(xls.SIGNATURE, stream := stream_of(file, "Workbook")):
        xls.Workbook(stream, out).read()
    else:
        _read_older_format(file, "xls", out)


def _read_older_format(file: File, kind: Literal["doc", "xls"], out: TextCollector) -> None:
    from esx_formats.document_model import plain_text

    out.write(plain_text(file.rewound().read(), kind))


def _read_slides(file: File, out: TextCollector) -> None:
    from esx_formats.ppt import read_slides

    slides = stream_of(file, "PowerPoint Document")
    data = file.rewound().read()
    drawn = stream_of(file, "Pictures") if holds_drawings(data) else b""
    read_slides(data, slides, stream_of(file, "Current User"), drawn, out)


def _describe(file: File) -> None:
    """olefile can read these properties too, but takes hours over a damaged list among them."""
    try:
        summary = stream_of(file, _SUMMARY)
        (start,) = struct.unpack_from("<I", summary, 44)
        (count,) = struct.unpack_from("<I", summary, start + 4)
        listed = summary[start + 8 :][: 8 * min(count, _MOST_PROPERTIES)]
        places = {key: start + at for key, at in struct.iter_unpack("<II", listed)}
        values = {key: summary[at : at + _LONGEST_PROPERTY] for key, at in places.items()}
    except Exception:
        return  # The text may be sound without them.
    encoding = code_page(int.from_bytes(values.get(_CODE_PAGE, b"")[4:6], "little"))
    for name, key in _PROPERTIES.items():
        if (value := values.get(key, b""))[:1] in (_NARROW, _WIDE):
            size, wide = int.from_bytes(value[4:8], "little"), value[:1] == _WIDE
            text = value[8:][: size << wide].decode("utf-16-le" if wide else encoding, "replace")
            file.describe(**{name: text.partition("\0")[0]})
    for key, names in (_SAVED, ["date"]), (_CREATED, ["date", "created"]):
        file.describe(**dict.fromkeys(names, file_time(values.get(key, b"")[4:])))
