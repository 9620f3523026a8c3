"""What an HTML page says: its text, its links and its robots rules."""

import html
import re
from dataclasses import dataclass, field

from selectolax.lexbor import LexborHTMLParser

from esx import Parsed, html_metadata, html_text, main_text, parse_html, remove_excluded
from esx.formats import TextCollector, encoding_of, html_charset, iso_date
from esx_web import directives, fields, logouts, selectors, stand_ins, structured_data, urls
from esx_web.settings import WebSettings

_EMBEDDED = {"area": "href", "link": "href", "frame": "src", "iframe": "src", "embed": "src"}
# What generators write for a page that has none.
_NO_DATE = "1970-01-01"
# By the names of `html_metadata`, the tags that say which date they hold.
_DATE_TAGS = {
    "date": ("og:updated_time", "dcterms.modified", "article:modified_time", "changed"),
    "created": ("dcterms.created", "article:published_time", "created"),
}
_TRANSLATION_IN_HEADER = r"(?i)<([^<>]*)>[^<>]*?;\s*hreflang\s*="


@dataclass
class HtmlPage:
    """`links` are as written, without fragments other than routes, and relative to `base`."""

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
    *,
    is_rendered: bool = False,
) -> HtmlPage:
    """`out` decodes the page, and takes the warning if that is in doubt."""
    content_type = headers.get("content-type", "")
    charset = html_charset(data, content_type)
    tree = parse_html(out.decode(data, charset), content_type=content_type)
    if settings.has_session:
        _disarm_logout_links(tree)
    page = HtmlPage(base(tree, url), links=links(tree))
    if settings.render:
        page.links = _with_routes(page.links, tree, has_own=is_rendered)
    if "link" in headers:
        page.links += re.findall(_TRANSLATION_IN_HEADER, headers["link"])
    declared = html_metadata(tree)
    page.fields = {key: _line(declared[key]) for key in ("title", "language") if key in declared}
    page.signs.note_refresh(headers.get("refresh", ""))
    tags = _read_meta(tree, page, settings.robot_name)
    _read_dates_and_description(tree, page, url, tags, declared, settings)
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
        attributes = node.attributes
        href = attributes.get("href")
        if href and href[0] != "#" and "nofollow" not in (attributes.get("rel") or "").lower():
            found.append(href)
    for tag, attribute in _EMBEDDED.items():
        for node in tree.tags(tag):
            attributes = node.attributes
            rel = (attributes.get("rel") or "").lower().split()
            is_page = tag != "link" or "next" in rel or "prev" in rel or "canonical" in rel
            is_page = is_page or ("alternate" in rel and "hreflang" in attributes)
            if is_page and "nofollow" not in rel:
                found.append(attributes.get(attribute) or "")
    found += (node.attrs.get("data") or "" for node in tree.tags("object"))
    return list(dict.fromkeys([link.partition("#")[0].strip() for link in found]))


def _with_routes(plain: list[str], tree: LexborHTMLParser, *, has_own: bool) -> list[str]:
    """In a page whose scripts were not run, `#/x` is an anchor like any other."""
    anchors = tree.css('a[href*="#"]:not([rel~=nofollow i])')
    hrefs = (node.attrs.get("href") or "" for node in anchors)
    routes = (href for href in hrefs if urls.is_route(href.partition("#")[2]))
    return [*plain, *(href.strip() for href in routes if has_own or href[0] != "#")]


def _disarm_logout_links(tree: LexborHTMLParser) -> None:
    """`Scope` knows them by their URLs. These are the ones that only their label gives away."""
    for node in tree.tags("a"):
        labels = (node.text(), node.attrs.get("aria-label"), node.attrs.get("title"))
        if any(label and logouts.is_label(label) for label in labels):
            node.attrs["rel"] = "nofollow"


def _read_dates_and_description(
    tree: LexborHTMLParser,
    page: HtmlPage,
    url: str,
    tags: dict[str, str],
    declared: dict[str, str],
    settings: WebSettings,
) -> None:
    structured = structured_data.read(tree, url)
    if not page.fields.get("description") and "description" in structured:
        page.fields["description"] = _line(html_text(structured["description"]))
    for name, key in fields.DATES.items():
        # Without a date of change, that of publication is often given for both.
        repeated = declared.get("created") if key == "date" else None
        stated = [tags[tag] for tag in _DATE_TAGS[key] if tags.get(tag, repeated) != repeated]
        # Templates escape the plus of a zone even in a script, where no parser undoes that.
        stated.append(html.unescape(structured.get(key, "")))
        # A tag that only says "date" comes last.
        stated.append("" if declared.get(key) == repeated else declared.get(key, ""))
        dates = filter(None, map(iso_date, filter(None, stated)))
        date = next((date for date in dates if not date.startswith(_NO_DATE)), None)
        if date and name not in settings.fields:
            page.fields[name] = date


def _read_meta(tree: LexborHTMLParser, page: HtmlPage, robot_name: str) -> dict[str, str]:
    """Return the first content for each name and property. One tag may have both."""
    tags: dict[str, str] = {}
    for node in tree.tags("meta"):
        attributes = node.attributes
        name = attributes.get("name") or attributes.get("property") or attributes.get("http-equiv")
        name, content = (name or "").strip().lower(), _line(attributes.get("content") or "")
        if content:
            tags.setdefault(name, content)
            tags.setdefault((attributes.get("property") or name).lower(), content)
        if name in ("robots", robot_name):
            page.rules |= directives.in_tag(content)
        elif name == "description" and content:
            page.fields["description"] = content
        elif name == "content-language":
            page.fields.setdefault("language", content)
        elif name == "refresh":
            is_fallback = node.parent is not None and node.parent.tag == "noscript"
            page.signs.note_refresh(content, is_for_all=not is_fallback)
    if "og:description" in tags:
        page.fields.setdefault("description", tags["og:description"])
    return tags


def _main_text(tree: LexborHTMLParser, settings: WebSettings) -> Parsed:
    remove_excluded(tree, settings.remove)
    if selector := settings.fields.get("body"):
        chosen = selectors.select_with_sections(tree, selector)
        if chosen.text:
            return chosen
    return main_text(tree)


def _line(text: str) -> str:
    return " ".join(text.split())
