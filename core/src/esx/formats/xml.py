"""XML, with no entity ever fetched, and none expanded without bound."""

import re
from collections.abc import Collection, Iterator
from typing import IO, TYPE_CHECKING, Any

from lxml import etree

from esx.formats.file import Unreadable
from esx.formats.text import decode_text

if TYPE_CHECKING:
    from esx.formats.file import File
    from esx.formats.reading import Reading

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


def parse_xml(data: bytes, *, recover: bool = False) -> Element:
    """Parse a document into its lxml root. Bad XML raises a `SyntaxError`."""
    return etree.fromstring(data, etree.XMLParser(recover=recover, **_SAFE))


def local_name(element: Element) -> str:
    return str(element.tag).rpartition("}")[2]


def batches(
    stream: IO[bytes], names: Collection[str], *, whole: Collection[str] = ()
) -> Iterator[list[Element]]:
    """Yield the elements with these local names as they end, in bounded memory.

    Between batches, all that has ended is dropped, except inside an open element named in `whole`.
    """
    # Documents hold pictures as huge text nodes, but never entities.
    options = {**_SAFE, "resolve_entities": False, "huge_tree": True}
    parser = etree.XMLPullParser(tag=[f"{{*}}{name}" for name in names], **options)
    root = None
    while chunk := stream.read(_CHUNK):
        parser.feed(chunk)
        if batch := [element for _, element in parser.read_events()]:
            root = batch[0].getroottree().getroot()
            yield batch
            batch.clear()
        node = root
        while node is not None and len(node) and local_name(node) not in whole:
            del node[:-1]
            node = node[0]
    parser.close()
    yield [element for _, element in parser.read_events()]


class _Text:
    """A parser target that gathers text, and builds no tree."""

    def __init__(self) -> None:
        self.pieces: list[str] = []
        self.size = 0
        self._skipping = False

    def start(self, tag: str, attributes: object) -> None:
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


def read(file: "File", out: "Reading") -> None:
    target, source = _Text(), bytearray()
    parser = etree.XMLParser(target=target, **_SAFE)
    try:
        while chunk := file.stream.read(_CHUNK):
            if len(source) < _LARGEST_MALFORMED:
                source += chunk
            parser.feed(chunk)
            if out.room is not None and target.size > out.room:
                break
        else:
            parser.close()
    except etree.XMLSyntaxError as error:
        if re.search("amplification|entity reference loop", str(error)):
            raise Unreadable("its XML entities expand without bound") from error
        if len(source) < _LARGEST_MALFORMED:
            source += file.stream.read(_LARGEST_MALFORMED - len(source))
            out.write(_lines(_strip_tags(decode_text(bytes(source), file.charset))))
            if len(source) < _LARGEST_MALFORMED:
                return
        else:
            out.write(_lines("".join(target.pieces)))
        raise
    out.write(_lines("".join(target.pieces)))
    if chunk:
        out.cut()


def _strip_tags(source: str) -> str:
    """For XML that is malformed or in another encoding than it says: its words still count."""
    from html import unescape

    return unescape(re.sub(r"<!\[CDATA\[|\]\]>|<[^<>\s][^<>]*>", "\0", source))


def _lines(text: str) -> str:
    return "\n".join(filter(None, map(" ".join, map(str.split, text.split("\0")))))
