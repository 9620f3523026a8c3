"""Bytes to text and metadata, and all that a reader of a format needs.

The core detects types and reads text, HTML and XML. Every other reader implements the `parse`
hook, and is imported when a file of its type is first met.
"""

from typing import IO

from esx.formats import types
from esx.formats.cache import cached_text
from esx.formats.collector import TextCollector
from esx.formats.credentials import is_credential_file
from esx.formats.dates import iso_date, iso_time
from esx.formats.file import File, Unreadable
from esx.formats.language import detect_language
from esx.formats.limits import StopReading, UnpackLimits
from esx.formats.optional import optional_library
from esx.formats.options import REVISION as REVISION
from esx.formats.options import check as check
from esx.formats.options import recipe as recipe
from esx.formats.reading import MAX_CHARS, media_type, parse, read_attachment, read_member
from esx.formats.registry import reads_scans
from esx.formats.superscripts import superscript
from esx.formats.text import (
    declared_xml_encoding,
    decode_as,
    encoding_of,
    header_charset,
    html_charset,
    is_text,
)
from esx.formats.titles import is_placeholder_title

__all__ = [
    "MAX_CHARS",
    "File",
    "StopReading",
    "TextCollector",
    "UnpackLimits",
    "Unreadable",
    "cached_text",
    "declared_xml_encoding",
    "decode_as",
    "detect_language",
    "encoding_of",
    "header_charset",
    "html_charset",
    "is_credential_file",
    "is_placeholder_title",
    "is_text",
    "iso_date",
    "iso_time",
    "media_type",
    "optional_library",
    "parse",
    "read_attachment",
    "read_html",
    "read_member",
    "reads_scans",
    "superscript",
    "types",
]


def read_html(out: TextCollector, stream: IO[bytes], content_type: str = "") -> None:
    """Add the visible text of a page that is part of a document, such as a book's chapter."""
    from esx.formats.html import read_page

    read_page(out, stream, None, content_type)
