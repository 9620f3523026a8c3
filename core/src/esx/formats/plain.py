"""The reader of plain text, Markdown and JSON."""

import re
from itertools import islice

from esx.formats import types
from esx.formats.file import File
from esx.formats.outline import MOST_SECTIONS
from esx.formats.text import clean
from esx.hookspecs import hookimpl
from esx.model import Parsed

# As a JSON escape. No encoding needs more than four.
_BYTES_PER_CHARACTER = 6
_JSON_ESCAPES = r'(?:\\u[0-9a-fA-F]{4}|\\["\\/bfnrt])++'
_CARD = re.compile(rb"(?i)(?:\xef\xbb\xbf)?BEGIN:V(?:CARD|CALENDAR)\b")
_JSON_START = r'\s*(?:\[\s*)*(?:\{\s*"[^"\n]*"\s*:|\[\s*")'


@hookimpl
def parse(content: File) -> Parsed:
    out = content.collector
    size = -1 if out.remaining is None else (out.remaining + 2) * _BYTES_PER_CHARACTER
    data = content.stream.read(size)
    if _CARD.match(data):
        from esx.formats.cards import read_cards

        text = read_cards(data, content.charset, out)
    else:
        text = out.decode(data, content.charset)
    del data
    if "\x1b" in text:
        # A log's colour codes would stick to the words after them.
        text = re.sub(r"\x1b\[[\d;]*[mK]", "", text)
    if content.media_type == types.MARKDOWN:
        from esx.formats.markdown import front_matter, headings

        text = clean(text)
        content.describe(**front_matter(text))
        out.write(text, list(islice(headings(text[: out.remaining]), MOST_SECTIONS + 1)))
    elif "\\" in text and (content.media_type.endswith("json") or re.match(_JSON_START, text)):
        out.write(_unescaped(text))
    else:
        out.write(text)
    if content.stream.read(1):
        out.truncate()
    return Parsed()


def _unescaped(text: str) -> str:
    """Not parsed, so that JSON lines, comments and a file that is cut short are read alike."""
    import json

    return re.sub(_JSON_ESCAPES, lambda escapes: json.loads(f'"{escapes[0]}"'), text)
