"""WordArt in doc, xls and ppt files, whose text is a property of its shape ([MS-ODRAW])."""

import re
import struct
from collections.abc import Iterator

# The header of a list of properties: its version and count, its kind, and its size.
_PROPERTIES = re.compile(rb"(?s)\x0b\xf0(?<=(.[\0-\x0f])..)(..)\0\0")
_VERSION, _TEXT, _HAS_DATA = 3, 0xC0, 0x8000


def word_art(data: bytes) -> Iterator[str]:
    """The text of each such shape among these bytes."""
    for header in _PROPERTIES.finditer(data):
        count, version = divmod(int.from_bytes(header[1], "little"), 16)
        record = data[header.end() : header.end() + int.from_bytes(header[2], "little")]
        if version != _VERSION or (at := 6 * count) > len(record):
            continue
        # The data of the longer properties follow the list, in its order.
        for code, size in struct.iter_unpack("<HI", record[:at]):
            if code & _HAS_DATA:
                if code & 0x3FFF == _TEXT and at + size <= len(record):
                    yield record[at : at + size].decode("utf-16-le", "replace").rstrip("\0")
                at += size
