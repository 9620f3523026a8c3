"""XML elements from a stream, for parts that are too large to parse whole."""

from collections.abc import Collection, Iterator
from typing import IO, Any

from lxml import etree

Element = Any

_CHUNK = 64 * 1024


def local_name(element: Element) -> str:
    return str(element.tag).rpartition("}")[2]


def batches(
    stream: IO[bytes], names: Collection[str], *, whole: Collection[str] = ()
) -> Iterator[list[Element]]:
    """Yield the elements with these local names as they end, in bounded memory.

    Between batches, all that has ended is dropped, except inside an open element named in `whole`.
    """
    # Documents hold pictures as huge text nodes, but never entities.
    options = {"resolve_entities": False, "no_network": True, "load_dtd": False, "huge_tree": True}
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
