"""What an HTML page says: its text, its links and its robots rules."""

from dataclasses import dataclass, field

from selectolax.lexbor import LexborHTMLParser

from esx import Parsed, html_metadata, main_text, parse_html, remove_excluded
from esx.formats import TextCollector, encoding_of, html_charset
from esx_web import directives, selectors, stand_ins, urls
from esx_web.settings import WebSettings

_EMBEDDED = {"area": "href", "link": "href", "frame": "src", "iframe": "src", "embed": "src"}


@dataclass
class HtmlPage:
    """`links` are as written, without fragments, and relative to `base`."""

    base: str
    fields: dict[str, str | list[str]] = field(default_factory=dict)
    links: list[str] = field(default_factory=list)
    rules: set[str] = field(default_factory=set)
    body: Parsed = field(default_factory=Parsed)
    signs: stand_ins.Signs = field(default_factory=stand_ins.Signs)


def base(tree: LexborHTMLParser, url: str) -> str:
    declared = (node.attributes for node in tree.tags("base"))
    href = next((attributes["href"] for attributes in declared if "href" in attributes), None)
    return (href and urls.resolve(href, url)) or url


def read(
    data: bytes,
    headers: dict[str, str],
    url: str,
    settings: WebSettings,
    out: TextCollector,
) -> HtmlPage:
    """`out` decodes the page, and takes the warning if that is in doubt."""
    content_type = headers.get("content-type", "")
    charset = html_charset(data, content_type)
    tree = parse_html(out.decode(data, charset), content_type=content_type)
    page = HtmlPage(base(tree, url), links=links(tree))
    declared = html_metadata(tree)
    page.fields = {key: _line(declared[key]) for key in ("title", "language") if key in declared}
    page.signs.note_refresh(headers.get("refresh", ""))
    _read_meta(tree, page, settings.robot_name)
    page.signs.note_scripts(tree)
    page.links += [page.signs.target] if page.signs.target else []
    if not all(link.isascii() or "?" not in link for link in page.links):
        codec = encoding_of(data, charset, out.job.extract.encoding)
        page.links = [urls.with_query_in(codec, link) for link in page.links]
    # These may come from parts of the page that its body leaves out.
    others = {name: selector for name, selector in settings.fields.items() if name != "body"}
    chosen = {name: selectors.select(tree, selector) for name, selector in others.items()}
    page.body = _main_text(tree, settings)
    if len(page.body.text) <= stand_ins.LONGEST:
        page.signs.note_mount_point(tree)
    for name, values in chosen.items():
        if values:
            page.fields[name] = "\n".join(values) if len(values) == 1 or name == "title" else values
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
            is_fallback = node.parent is not None and node.parent.tag == "noscript"
            page.signs.note_refresh(content, is_for_all=not is_fallback)


def _main_text(tree: LexborHTMLParser, settings: WebSettings) -> Parsed:
    remove_excluded(tree, settings.remove)
    if selector := settings.fields.get("body"):
        chosen = selectors.select_with_sections(tree, selector)
        if chosen.text:
            return chosen
    return main_text(tree)


def _line(text: str) -> str:
    return " ".join(text.split())
