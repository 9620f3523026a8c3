"""XML, with no entity ever fetched, and none expanded without bound."""

from collections.abc import Collection, Iterator
from typing import IO, TYPE_CHECKING, Any

from lxml import etree

from esx.formats.file import Unreadable

if TYPE_CHECKING:
    from esx.formats.file import File
    from esx.formats.reading import Reading

Element = Any

# libxml2 itself refuses internal entities that multiply a document's size.
_SAFE = {"resolve_entities": "internal", "no_network": True, "load_dtd": False}
_CHUNK = 64 * 1024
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
        self._skipping = False

    def start(self, tag: str, attributes: object) -> None:
        self.end(tag)
        self._skipping = tag.endswith(_BASE64)

    def end(self, tag: str) -> None:
        self._skipping = False
        # Word's XML cuts words into runs wherever it likes.
        if not tag.startswith(_WORD) or tag.endswith(_WORD_BREAKS):
            self.pieces.append("\0")

    def data(self, text: str) -> None:
        if not self._skipping:
            self.pieces.append(text)

    def close(self) -> None:
        self.pieces.append("\0")

    def take(self, room: int | None) -> str:
        """The lines that are complete, or that would pass the cap anyway."""
        *lines, rest = "".join(self.pieces).split("\0")
        if room is not None and len(rest) > room + _CHUNK:
            lines, rest = [*lines, rest], ""
        self.pieces[:] = [rest]
        return "\n".join(filter(None, map(" ".join, map(str.split, lines))))


def read(file: "File", out: "Reading") -> None:
    text = _Text()
    parser = etree.XMLParser(target=text, recover=True, **_SAFE)
    while chunk := file.stream.read(_CHUNK):
        parser.feed(chunk)
        out.write(text.take(out.room))
    parser.close()
    out.write(text.take(out.room))
    for error in parser.feed_error_log:
        if "amplification" in error.message or error.type_name == "ERR_ENTITY_LOOP":
            raise Unreadable("its XML entities expand without bound")
