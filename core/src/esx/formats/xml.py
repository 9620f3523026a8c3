"""XML, with no entity ever fetched, and none expanded without bound."""

import re
from collections.abc import Iterator, Mapping
from functools import cache, lru_cache
from typing import Any

from lxml import etree

from esx.formats.collector import TextCollector
from esx.formats.file import File, Unreadable
from esx.formats.svg import starts_line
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
_SPANS = ("tspan", f"{_SVG}tspan")
_CODE = (f"{_SVG}style", f"{_SVG}script")
_FOR_PARSERS = ("{http://www.w3.org/2001/XMLSchema-instance}", "{http://www.w3.org/XML/")
# In XHTML, DocBook, TEI, JATS and DITA these only style text, and may start inside a word.
_STYLING = frozenset(
    """b i u s em strong span font small big mark sub ins emph emphasis hi bold italic underline sc
    ph phrase subscript supplied unclear""".split()  # noqa: SIM905
)
# Where a line ends, and where a styling element starts and ends. XML cannot hold these.
_BREAK, _STYLE, _STYLE_END = "\0", "\1", "\2"
_LONGEST_WORD = 200
_ATTRIBUTE = r"""\s([\w:.-]++)\s*=\s*("[^"]*"|'[^']*')"""


def parse_xml(data: bytes, *, recover: bool = False) -> Element:
    """Parse a document into its lxml root. Bad XML raises a `SyntaxError`."""
    return etree.fromstring(data, _parser(recover))


@cache
def _parser(recover: bool) -> etree.XMLParser:
    """Making one costs as much as parsing a small document. Threads take turns with it."""
    return etree.XMLParser(recover=recover, **_SAFE)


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
    """Gathers text, and builds no tree. It is a target for lxml's parser."""

    def __init__(self) -> None:
        self.size = 0
        self._pieces: list[str] = []
        # The attributes of styling elements wait for the end of the line.
        self._waiting: list[str] = []
        self._skipping = False
        self._height: str | None = None

    def start(self, tag: str, attributes: Mapping[str, str]) -> None:
        if tag in _SPANS:
            if starts_line(attributes, self._height):
                self._end_line()
            self._height = attributes.get("y", self._height)
            return
        shown = attributes and not tag.startswith(_LAYOUT) and " ".join(_shown(tag, attributes))
        self._part(tag, _STYLE)
        if shown and _is_styling(tag):
            self._waiting.append(shown)
            self.size += len(shown)
        elif shown:
            self.data(shown)
            self._part(tag, _STYLE)
        self._skipping = tag.endswith(_BASE64) or tag in _CODE

    def end(self, tag: str) -> None:
        if tag not in _SPANS:
            self._part(tag, _STYLE_END)

    def data(self, text: str) -> None:
        if not self._skipping:
            self._pieces.append(text)
            self.size += len(" ".join(text.split()))

    def close(self) -> None:
        self._end_line()

    def lines(self) -> str:
        self._end_line()
        # With no text between them, such elements are the fields of a record.
        text = "".join(self._pieces).replace(_STYLE_END + _STYLE, _BREAK)
        text = text.replace(_STYLE, "").replace(_STYLE_END, "")
        return "\n".join(filter(None, map(" ".join, map(str.split, text.split(_BREAK)))))

    def _part(self, tag: str, mark: str) -> None:
        self._skipping = False
        if _is_styling(tag):
            if mark == _STYLE_END and self._pieces[-1:] == [_STYLE]:
                self._end_line()
            else:
                self._pieces.append(mark)
        # Word's XML cuts words into runs wherever it likes.
        elif not tag.startswith(_WORD) or tag.endswith(_WORD_BREAKS):
            self._end_line()

    def _end_line(self) -> None:
        # White space and empty elements must not pile up in a file with little text.
        while self._pieces and not self._pieces[-1].strip("\0\1\2 \t\r\n"):
            self._pieces.pop()
        if self._waiting:
            self._pieces += _BREAK, " ".join(self._waiting)
            self._waiting.clear()
        self._pieces.append(_BREAK)


@lru_cache(1024)
def _is_styling(tag: str) -> bool:
    return tag.rpartition("}")[2] in _STYLING and not tag.startswith(_LAYOUT)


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
            out.write(_malformed_text(out.decode(bytes(source), file.charset)))
            if len(source) < _LARGEST_MALFORMED:
                return
        else:
            out.write(target.lines())
        raise
    out.write(target.lines())
    if chunk:
        out.truncate()


def _malformed_text(source: str) -> str:
    """For XML that is malformed or in another encoding than it says: its words still count."""
    from html import unescape

    text = _Text()
    for at, piece in enumerate(re.split(r"(<!\[CDATA\[|\]\]>|<[^<>\s][^<>]*>)", source)):
        if at % 2 == 0:
            if piece:
                text.data(unescape(piece))
        elif not (tag := re.match(r"<(/?)([\w:.-]+)", piece)):
            text.end("")
        else:
            if not tag[1]:
                pairs = re.findall(_ATTRIBUTE, piece)
                own = {name: unescape(value[1:-1]) for name, value in pairs if ":" not in name}
                own.pop("xmlns", None)
                text.start(tag[2], own)
            if tag[1] or piece.endswith("/>"):
                text.end(tag[2])
    return text.lines()
