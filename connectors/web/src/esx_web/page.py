"""What an HTML page says: its text, its links and its robots rules."""

import re
from dataclasses import dataclass, field

from selectolax.lexbor import LexborHTMLParser, LexborNode

from esx import html_metadata, html_text, parse_html
from esx_web import directives, selectors, urls
from esx_web.settings import WebSettings

_EMBEDDED = {"area": "href", "link": "href", "frame": "src", "iframe": "src", "embed": "src"}
_NAVIGATION_ROLES = frozenset({"navigation", "banner", "contentinfo", "search", "menubar"})
_NAVIGATION_NAMES = frozenset(
    {"nav", "navbar", "navigation", "navheader", "navfooter", "breadcrumb", "breadcrumbs"}
)
_NAVIGATION = (
    "nav,header,footer,noscript,[role],[class*=nav],[class*=breadcrumb],[id^=nav],[id^=breadcrumb]"
)
# Up to this length, a noscript element only asks for JavaScript. Longer ones hold the page.
_NOSCRIPT_NOTICE = 200


@dataclass
class HtmlPage:
    """`links` are as written, without fragments, and relative to `base`."""

    base: str
    fields: dict[str, str | list[str]] = field(default_factory=dict)
    links: list[str] = field(default_factory=list)
    rules: set[str] = field(default_factory=set)


def base(tree: LexborHTMLParser, url: str) -> str:
    declared = (node.attributes for node in tree.tags("base"))
    href = next((attributes["href"] for attributes in declared if "href" in attributes), None)
    return (href and urls.resolve(href, url)) or url


def read(data: bytes, content_type: str, url: str, settings: WebSettings) -> HtmlPage:
    tree = parse_html(data, content_type=content_type)
    page = HtmlPage(base(tree, url), links=links(tree))
    declared = html_metadata(tree)
    page.fields = {key: _line(declared[key]) for key in ("title", "language") if key in declared}
    _read_meta(tree, page, settings.robot_name)
    chosen = {name: selectors.select(tree, selector) for name, selector in settings.fields.items()}
    _drop_navigation(tree)
    headings = [_line(node.text()) for node in tree.css("h1,h2,h3,h4,h5,h6")]
    # A heading often ends in the sign of its own link.
    page.fields["headings"] = [text for heading in headings if (text := heading.rstrip("¶ "))]
    page.fields["body"] = html_text(tree.body, consume=True) if tree.body else ""
    for name, values in chosen.items():
        if values:
            is_single = len(values) == 1 or name in ("title", "body")
            page.fields[name] = "\n".join(values) if is_single else values
    return page


def links(tree: LexborHTMLParser) -> list[str]:
    found = []
    for node in tree.tags("a"):
        attributes = node.attrs
        href = attributes.get("href")
        if href and href[0] != "#" and "nofollow" not in (attributes.get("rel") or "").lower():
            found.append(href)
    for tag, attribute in _EMBEDDED.items():
        for node in tree.tags(tag):
            rel = (node.attrs.get("rel") or "").lower().split()
            is_page = tag != "link" or "next" in rel or "prev" in rel or "canonical" in rel
            if is_page and "nofollow" not in rel:
                found.append(node.attrs.get(attribute) or "")
    found += (node.attrs.get("data") or "" for node in tree.tags("object"))
    return list(dict.fromkeys([link.partition("#")[0].strip() for link in found]))


def _read_meta(tree: LexborHTMLParser, page: HtmlPage, robot_name: str) -> None:
    for node in tree.tags("meta"):
        attributes = node.attributes
        name = attributes.get("name") or attributes.get("property") or attributes.get("http-equiv")
        name, content = (name or "").strip().lower(), _line(attributes.get("content") or "")
        if name in ("robots", robot_name):
            page.rules |= directives.in_tag(content)
        elif name == "description" and content:
            page.fields["description"] = content
        elif name == "og:description":
            page.fields.setdefault("description", content)
        elif name == "content-language":
            page.fields.setdefault("language", content)
        elif name == "refresh":
            target = re.match(r"(?i)[\d.]+\s*[;,]\s*(?:url\s*=\s*)?[\"']?([^\"'#]+)", content)
            page.links += [target[1]] if target else []


def _drop_navigation(tree: LexborHTMLParser) -> None:
    candidates = {node.mem_id: node for node in tree.css(_NAVIGATION)}
    # From the end, so that no node is touched after its ancestor has gone.
    for node in reversed(candidates.values()):
        if _is_navigation(node):
            node.decompose(recursive=False)


def _is_navigation(node: LexborNode) -> bool:
    tag, attributes = node.tag, node.attributes
    if tag == "noscript":
        return len(html_text(node)) < _NOSCRIPT_NOTICE
    # An element that was never closed, or is oddly named, may hold the page itself.
    content = "main,article,[role=main]"
    if tag != "nav" and (role := (attributes.get("role") or "").lower()) != "navigation":
        content += ",h1"
        names = f"{attributes.get('class')} {attributes.get('id')}".split()
        is_marked = role in _NAVIGATION_ROLES or not _NAVIGATION_NAMES.isdisjoint(names)
        if tag in ("html", "body") or not (is_marked or _is_page_header_or_footer(node)):
            return False
    return node.css_first(content) is None


def _is_page_header_or_footer(node: LexborNode) -> bool:
    """A header or footer of the page, not of an article or quotation within it."""
    if node.tag not in ("header", "footer"):
        return False
    parent = node.parent
    while parent is not None:
        if parent.tag in ("article", "main", "section", "blockquote", "figure"):
            return False
        parent = parent.parent
    return True


def _line(text: str) -> str:
    return " ".join(text.split())
