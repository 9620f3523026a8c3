"""HTML, parsed as a browser would."""

import re
from typing import IO

from selectolax.lexbor import LexborDocumentOptions, LexborHTMLParser, LexborNode

from esx.formats import types
from esx.formats.collector import TextCollector
from esx.formats.file import File
from esx.formats.html_depth import flattened
from esx.formats.html_lines import lay_out
from esx.formats.html_shadows import attach_shadows
from esx.formats.text import decode_text, html_charset
from esx.hookspecs import hookimpl
from esx.model import Parsed

_META = {
    "title": ("dc.title", "og:title"),
    "author": ("author", "dc.creator", "dcterms.creator", "article:author"),
    "date": ("dcterms.modified", "article:modified_time", "changed", "date", "dc.date",
             "dcterms.date", "dcterms.created", "article:published_time", "created"),
    "created": ("dcterms.created", "article:published_time", "created"),
    "description": ("description", "dc.description", "og:description"),
    "keywords": ("keywords", "dc.subject"),
}  # fmt: skip
# Under a cap, a page is parsed in growing prefixes, because its tree takes many times its size.
_PREFIXES = (2 * 2**20, 12 * 2**20, 48 * 2**20)


def parse_html(
    data: bytes | str,
    charset: str | None = None,
    *,
    content_type: str = "",
    default: str | None = None,
) -> LexborHTMLParser:
    """Parse a page or a fragment. `content_type` is its HTTP header, which may give `charset`.

    `default` is the encoding of a page that names none, as for `decode_text`.
    """
    if isinstance(data, bytes):
        data = decode_text(data, charset or html_charset(data, content_type), default)
    if types.XHTML in content_type.lower():
        # To an HTML parser, <title/> or <script/> would swallow the rest of the page.
        data = re.sub(r"<(?:title|script|style|iframe|textarea)\b[^<>]*/>", "", data)
    # The events would only repeat the chosen option of a list.
    tree = LexborHTMLParser(flattened(data), options=LexborDocumentOptions.WO_EVENTS)
    if tree.body and tree.tags("template"):
        attach_shadows(tree.body)
    return tree


def html_text(html: LexborHTMLParser | LexborNode | str, *, consume: bool = False) -> str:
    """The text that a reader sees: a line for each block or row, and a tab between cells.

    A tree that is given stays as it is, unless `consume` allows spoiling it, which is quicker.
    """
    return html_sections(html, consume=consume).text


def html_sections(html: LexborHTMLParser | LexborNode | str, *, consume: bool = False) -> Parsed:
    """The `text` that `html_text` gives, with `sections` for its headings and their anchors."""
    if isinstance(html, str):
        html, consume = parse_html(html), True
    node = html.root if isinstance(html, LexborHTMLParser) else html
    text, sections = lay_out(node if consume else node.clone()) if node else ("", [])
    return Parsed(text, sections=sections)


def html_metadata(tree: LexborHTMLParser) -> dict[str, str]:
    """The metadata that a page declares, as written, by the names that `Parsed` has for it."""
    declared = {}
    for node in reversed(tree.tags("meta")):
        attributes = node.attributes
        name = attributes.get("name") or attributes.get("property") or ""
        if "content" in attributes:
            declared[name.lower()] = attributes["content"]
    found = {key: next(filter(None, map(declared.get, names)), "") for key, names in _META.items()}
    if title := tree.css_first("title:not(svg title)"):
        found["title"] = title.text().strip() or found["title"]
    if tree.root:
        found["language"] = tree.root.attributes.get("lang") or ""
    return {key: value for key, value in found.items() if value}


@hookimpl
def parse(content: File) -> Parsed:
    read_page(content.collector, content.stream, content.charset, content.media_type, content)
    return Parsed()


def read_page(
    out: TextCollector,
    stream: IO[bytes],
    charset: str | None,
    content_type: str,
    described: File | None = None,
) -> None:
    """Add a page's text, and give its metadata to the file that is `described`."""
    data = b""
    sizes = [size for size in _PREFIXES[:-1] if size > (out.remaining or 0)] + [_PREFIXES[-1]]
    for size in [None] if out.remaining is None else sizes:
        data += stream.read(size - len(data) if size else -1)
        whole = len(data) != size
        # A character that is cut in two would make UTF-8 look like another encoding.
        page = data if whole else data[: max(data.rfind(b"<"), data.rfind(b" "), 0) or None]
        source = out.decode(page, charset or html_charset(page, content_type))
        tree = parse_html(source, content_type=content_type)
        if described:
            described.describe(**html_metadata(tree))
        found = html_sections(tree, consume=True)
        if whole or len(found.text) > (out.remaining or 0):
            break
    out.write(found.text, found.sections)
    if not whole:
        out.truncate()
