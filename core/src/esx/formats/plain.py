"""The reader of plain text."""

import re

from esx.formats.file import File
from esx.formats.text import decode_text
from esx.hookspecs import hookimpl
from esx.model import Parsed

_WIDEST_CHARACTER = 4


@hookimpl
def parse(content: File) -> Parsed:
    out = content.collector
    size = -1 if out.remaining is None else (out.remaining + 2) * _WIDEST_CHARACTER
    text = decode_text(content.stream.read(size), content.charset)
    # A log's colour codes would stick to the words after them.
    out.write(re.sub(r"\x1b\[[\d;]*[mK]", "", text) if "\x1b" in text else text)
    if content.stream.read(1):
        out.truncate()
    return Parsed()
