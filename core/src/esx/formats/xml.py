"""XML, with no entity ever fetched, and none expanded without bound."""

import re
from collections.abc import Iterator, Mapping
from typing import Any

from lxml import etree

from esx.formats.collector import TextCollector
from esx.formats.file import File, Unreadable
from esx.hookspecs import hookimpl
from esx.model import Parsed

Element = Any

# libxml2 itself refuses internal entities that multiply a document's size.
_SAFE = {"resolve_entities": "internal", "no_network": True, "load_dtd": False}
_CHUNK = 64 * 1024
_LARGEST_MALFORMED = 32 * 2**20
_WORD = (
    "{http://schemas.microsoft.com/office/word/2003/wordml}",
    "{http://schemas.openxmlformats.org/wordprocessingml/",
)
_WORD_BREAKS = ("}p", "}tab", "}br", "}instrText")
_BASE64 = ("}binData", "}binaryData", "}docOleData", "}fldData", "}binary")
# In office documents and drawings, attributes say how the text looks.
_LAYOUT = ("{http://schemas.microsoft.com/", "{http://schemas.openxmlformats.org/", "{urn:schemas-")
_SVG = "{http://www.w3.org/2000/svg}"
_FOR_PARSERS = ("{http://www.w3.org/2001/XMLSchema-instance}", "{http://www.w3.org/XML/")
_LONGEST_WORD = 200
_ATTRIBUTE = r"""\s([\w:.-]++)\s*=\s*("[^"]*"|'[^']*')"""


def parse_xml(data: bytes, *, recover: bool = False) -> Element:
    """Parse a document into its lxml root. Bad XML raises a `SyntaxError`."""
    return etree.fromstring(data, etree.XMLParser(recover=recover, **_SAFE))


def _shown(tag: str, attributes: Mapping[str, str]) -> Iterator[str]:
    """Mind maps, maps and exports of databases keep their words in attributes."""
    if tag == "svg" or tag.startswith(_SVG):
        yield attributes.get("aria-label", "")
        return
    for name, value in attributes.items():
        is_data = len(value) > _LONGEST_WORD and " " not in value
        if not is_data and not name.startswith(_FOR_PARSERS):
            yield value


class _Text:
    """A parser target that gathers text, and builds no tree."""

    def __init__(self) -> None:
        self.pieces: list[str] = []
        self.size = 0
        self._skipping = False

    def start(self, tag: str, attributes: Mapping[str, str]) -> None:
        self.end(tag)
        if attributes and not tag.startswith(_LAYOUT):
            self.data(" ".join(_shown(tag, attributes)))
            self.end(tag)
        self._skipping = tag.endswith(_BASE64)

    def end(self, tag: str) -> None:
        self._skipping = False
        # Word's XML cuts words into runs wherever it likes.
        if not tag.startswith(_WORD) or tag.endswith(_WORD_BREAKS):
            # White space and empty elements must not pile up in a file with little text.
            while self.pieces and not self.pieces[-1].strip("\0 \t\r\n"):
                self.pieces.pop()
            self.pieces.append("\0")

    def data(self, text: str) -> None:
        if not self._skipping:
            self.pieces.append(text)
            self.size += len(" ".join(text.split()))

    def close(self) -> None:
        self.pieces.append("\0")


@hookimpl
def parse(content: File) -> Parsed:
    _read(content, content.collector)
    return Parsed()


def _read(file: File, out: TextCollector) -> None:
    target, source = _Text(), bytearray()
    parser = etree.XMLParser(target=target, **_SAFE)
    try:
        while chunk := file.stream.read(_CHUNK):
            if len(source) < _LARGEST_MALFORMED:
                source += chunk
            parser.feed(chunk)
            if out.remaining is not None and target.size > out.remaining:
                break
        else:
            parser.close()
    except etree.XMLSyntaxError as error:
        if re.search("amplification|entity reference loop", str(error)):
            raise Unreadable("its XML entities expand without bound") from error
        if len(source) < _LARGEST_MALFORMED:
            source += file.stream.read(_LARGEST_MALFORMED - len(source))
            out.write(_lines(_strip_tags(out.decode(bytes(source), file.charset))))
            if len(source) < _LARGEST_MALFORMED:
                return
        else:
            out.write(_lines("".join(target.pieces)))
        raise
    out.write(_lines("".join(target.pieces)))
    if chunk:
        out.truncate()


def _strip_tags(source: str) -> str:
    """For XML that is malformed or in another encoding than it says: its words still count."""
    from html import unescape

    def values(markup: re.Match[str]) -> str:
        pairs = [] if markup[0][1] in "?!" else re.findall(_ATTRIBUTE, markup[0])
        attributes = {name: value[1:-1] for name, value in pairs if ":" not in name}
        attributes.pop("xmlns", None)
        return f"\0{' '.join(_shown('', attributes))}\0"

    return unescape(re.sub(r"<!\[CDATA\[|\]\]>|<[^<>\s][^<>]*>", values, source))


def _lines(text: str) -> str:
    return "\n".join(filter(None, map(" ".join, map(str.split, text.split("\0")))))
