"""Contacts and calendars (vCard and iCalendar), which break and escape their text."""

import binascii
import re

from esx.formats.collector import TextCollector
from esx.formats.text import header_charset

# Phones write names so. A line that ends in "=" goes on.
_QUOTED = rb"(?im)^([^:\n]{0,200}?QUOTED-PRINTABLE[^:\n]{0,200}:)((?:.*=\n)*+.*)"
_BASE64 = rb"(?im)^[^:\n]{0,200}?(?:;ENCODING=B|:data:[\w/.+-]{1,80};base64,).*\n?"


def read_cards(data: bytes, charset: str | None, out: TextCollector) -> str:
    def unquoted(field: re.Match[bytes]) -> bytes:
        name = field[1].decode("latin-1")
        value = out.decode(binascii.a2b_qp(field[2]), header_charset(name))
        return f"{name.partition(';')[0]}:{value}".encode()

    # A line is broken after 75 bytes, even inside a character.
    data = re.sub(rb"\n[ \t]", b"", re.sub(rb"\r\n?", b"\n", data))
    data = out.decode(re.sub(_BASE64, b"", data), charset).encode()
    text = re.sub(_QUOTED, unquoted, data).decode()
    return re.sub(r"\\([nN,;\\])", lambda found: "\n" if found[1] in "nN" else found[1], text)
