"""A feed's XML as a tree, mended where its faults are the everyday ones."""

import functools
import re
from collections.abc import Iterable
from html import unescape
from html.entities import html5
from typing import Any, NamedTuple

import esx
from esx.formats import declared_xml_encoding, header_charset

Element = Any

ATOM = "{http://www.w3.org/2005/Atom}"
RSS_1 = "{http://purl.org/rss/1.0/}"
XML_LANG = "{http://www.w3.org/XML/1998/namespace}lang"

_NAMESPACES = {
    "atom": "http://www.w3.org/2005/Atom",
    "content": "http://purl.org/rss/1.0/modules/content/",
    "dc": "http://purl.org/dc/elements/1.1/",
    "dcterms": "http://purl.org/dc/terms/",
    "geo": "http://www.w3.org/2003/01/geo/wgs84_pos#",
    "georss": "http://www.georss.org/georss",
    "gml": "http://www.opengis.net/gml",
    "itunes": "http://www.itunes.com/dtds/podcast-1.0.dtd",
    "media": "http://search.yahoo.com/mrss/",
}
# Servers send these by default, whatever a file holds, so its own declaration overrides them.
_DEFAULT_CHARSETS = ("utf-8", "utf8", "iso-8859-1", "us-ascii")
_DECLARATION = r"\A\s*<\?xml\b[^<>]*>"
_CONTROLS = "[\0-\x08\x0b\x0c\x0e-\x1f\ufffe\uffff]"
_AMPERSAND = r"(?s)<!\[CDATA\[.*?(?:\]\]>|\Z)|&(?!(?:amp|lt|gt|quot|apos);)(#?\w{1,32};)?"


class Tree(NamedTuple):
    """`fault` is the first one met. Unless the tree is `sound`, it may lack parts of `text`."""

    root: Element | None
    text: str
    fault: str | None = None
    sound: bool = True


def decode(data: bytes, content_type: str = "", default: str | None = None) -> str:
    """The text, without the XML declaration, whose encoding then no longer holds."""
    charset = header_charset(content_type.lower())
    declared = declared_xml_encoding(data)
    # UTF needs no label, since `decode_text` recognises it from the bytes.
    if declared and not declared.startswith("utf") and charset in (None, *_DEFAULT_CHARSETS):
        charset = declared
    return re.sub(_DECLARATION, "", esx.decode_text(data, charset, default), count=1)


def parse(text: str) -> Tree:
    try:
        return Tree(esx.parse_xml(text.encode()), text)
    except SyntaxError as error:
        fault = str(error.msg)
    text = _mend(text)
    try:
        return Tree(esx.parse_xml(text.encode()), text, fault)
    except SyntaxError:
        pass
    try:
        return Tree(esx.parse_xml(text.encode(), recover=True), text, fault, sound=False)
    except SyntaxError:
        return Tree(None, text, fault, sound=False)


@functools.lru_cache(maxsize=1024)
def name_of(tag: object) -> str:
    """A tag in lower case with its usual prefix: none for RSS and Atom, `?` if it is unknown."""
    if not isinstance(tag, str):
        return "?:comment"
    namespace, _, name = tag.lower().lstrip("{").rpartition("}")
    if not namespace or re.search(r"/atom\b|/rss/1\.0/$|netscape|userland|harvard|echo", namespace):
        return name
    for prefix, known in _NAMESPACES.items():
        if namespace.partition("//")[2].startswith(known.partition("//")[2].rstrip("/#")):
            return f"{prefix}:{name}"
    return f"?:{name}"


def children(element: Iterable[Element], *names: str) -> list[Element]:
    return [child for child in element if name_of(child.tag) in names]


def text_of(element: Element) -> str:
    return "".join(element.itertext()).strip()


def _mend(text: str) -> str:
    """Deal with control characters, HTML's entities, bare ampersands and undeclared prefixes."""
    text = re.sub(_AMPERSAND, _escape, re.sub(_CONTROLS, "", text))
    if root := re.search(r"<(?:rss|feed|rdf:RDF|opml)(?=[\s>])([^<>]*)", text):
        missing = "".join(
            f' xmlns:{prefix}="{namespace}"'
            for prefix, namespace in _NAMESPACES.items()
            if f"xmlns:{prefix}=" not in root[1].replace(" ", "")
        )
        # What precedes the root is a script's warning, or entities that are not to be expanded.
        text = text[root.start() : root.start(1)] + missing + text[root.start(1) :]
    return text


def _escape(match: re.Match[str]) -> str:
    if match[0].startswith("<"):
        return match[0]
    name = match[1] or ""
    characters = unescape(match[0]) if name.startswith("#") else html5.get(name, match[0])
    return "".join(f"&#{ord(character)};" for character in re.sub(_CONTROLS, "", characters))
