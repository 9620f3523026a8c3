"""HTML, parsed as a browser would."""

import re
from typing import IO

from selectolax.lexbor import LexborHTMLParser, LexborNode

from esx.formats import types
from esx.formats.collector import TextCollector
from esx.formats.file import File
from esx.formats.text import ascii_label, decode_text, header_charset
from esx.hookspecs import hookimpl
from esx.model import Parsed

_UNSEEN = frozenset({"script", "style", "template", "title", "iframe", "noembed", "noframes"})
_NOT_INLINE = _UNSEEN | frozenset(
    """address article aside blockquote br button caption center dd details dialog div dl dt
    fieldset figcaption figure footer form h1 h2 h3 h4 h5 h6 header hr legend li main menu nav
    noscript ol option p pre rt section select summary table td text textarea th ul""".split()  # noqa: SIM905
)
# A noncharacter, since the line ends in the source are only white space.
_BREAK = "\ufdd0"
_DECLARED = (
    rb"(?i)<(?:meta[^<>]{1,200}?charset|\?xml[^<>]{1,50}?encoding)\s*=\s*[\"']?\s*([\w.:-]+)"
)
_META = {
    "title": ("dc.title", "og:title"),
    "author": ("author", "dc.creator", "dcterms.creator", "article:author"),
    "date": ("dcterms.modified", "article:modified_time", "changed", "date", "dc.date",
             "dcterms.date", "dcterms.created", "article:published_time", "created"),
    "keywords": ("keywords", "dc.subject"),
}  # fmt: skip
# Under a cap, a page is parsed in growing prefixes, because its tree takes many times its size.
_PREFIXES = (2 * 2**20, 12 * 2**20, 48 * 2**20)


def parse_html(
    data: bytes | str, charset: str | None = None, *, content_type: str = ""
) -> LexborHTMLParser:
    """Parse a page or a fragment. `content_type` is its HTTP header, which may give `charset`."""
    if isinstance(data, bytes):
        charset = charset or header_charset(content_type)
        if not charset and (declared := re.search(_DECLARED, data[:4096])):
            charset = ascii_label(declared[1])
        data = decode_text(data, charset)
    if types.XHTML in content_type.lower():
        # To an HTML parser, <title/> or <script/> would swallow the rest of the page.
        data = re.sub(r"<(?:title|script|style|iframe|textarea)\b[^<>]*/>", "", data)
    return LexborHTMLParser(data)


def html_text(html: LexborHTMLParser | LexborNode | str, *, consume: bool = False) -> str:
    """The text that a reader sees, a line for each block.

    A tree that is given stays as it is, unless `consume` allows spoiling it, which is quicker.
    """
    if isinstance(html, str):
        return _consume(LexborHTMLParser(html).root)
    node = html.root if isinstance(html, LexborHTMLParser) else html
    return _consume(node if consume else node.clone()) if node else ""


def html_metadata(tree: LexborHTMLParser) -> dict[str, str]:
    """The `title`, `author`, `date`, `keywords` and `language` that a page declares, as written."""
    declared = {}
    for node in reversed(tree.css("meta[content]")):
        attributes = node.attributes
        name = attributes.get("name") or attributes.get("property") or ""
        declared[name.lower()] = attributes["content"]
    found = {key: next(filter(None, map(declared.get, names)), "") for key, names in _META.items()}
    if title := tree.css_first("title:not(svg title)"):
        found["title"] = title.text().strip() or found["title"]
    if tree.root:
        found["language"] = tree.root.attributes.get("lang") or ""
    return {key: value for key, value in found.items() if value}


def _consume(root: LexborNode | None) -> str:
    if root is None:
        return ""
    # Walking is quicker than a selector with this many names.
    for node in reversed([node for node in root.traverse() if node.tag in _NOT_INLINE]):
        if node.tag in _UNSEEN:
            if node.mem_id == root.mem_id:
                return ""
            node.decompose(recursive=False)
        elif node.parent:
            node.insert_before(_BREAK)
            node.insert_after(_BREAK)
    lines = map(" ".join, map(str.split, root.text().split(_BREAK)))
    return "\n".join(filter(None, lines))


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
    for size in (None,) if out.remaining is None else _PREFIXES:
        data += stream.read(size - len(data) if size else -1)
        whole = len(data) != size
        tree = parse_html(data, charset, content_type=content_type)
        if described:
            described.describe(**html_metadata(tree))
        text = _consume(tree.root)
        if whole or len(text) > (out.remaining or 0):
            break
    out.write(text)
    if not whole:
        out.truncate()
