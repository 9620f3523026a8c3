"""Remove the elements that feedparser need not see: it is slow on each, and confuses some."""

import re
from typing import Any

from lxml import etree

from esx_rss.markup import Element, children, name_of

_OWN_TEXTS = ("description", "summary", "content", "content:encoded", "fullitem", "body", "?:body")
_TEXTS = frozenset({*_OWN_TEXTS, "dc:description", "itunes:summary", "itunes:subtitle"})
_READ = frozenset(
    {
        *_OWN_TEXTS,
        *("title", "link", "guid", "id", "author", "source", "category", "enclosure"),
        *("pubdate", "published", "issued", "updated", "modified", "created"),
        *("dc:creator", "dc:author", "dc:date", "dc:subject", "dc:source"),
        *("dcterms:issued", "dcterms:created", "dcterms:modified"),
    }
)
# feedparser lets these displace what they stand in for, so it sees them only in its absence.
_STAND_INS = {
    "dc:title": {"title"},
    "dc:description": {"description", "summary"},
    "itunes:summary": {"description", "summary", "dc:description"},
    "itunes:subtitle": {"description", "summary", "dc:description", "itunes:summary"},
    "itunes:author": {"author", "dc:creator"},
}
# With any prefix.
_READ_IN_CHANNEL = frozenset(
    {
        *("item", "entry", "title", "link", "guid", "id", "author", "creator", "managingeditor"),
        # A channel's texts decide how feedparser reads the next entry's, on which its id may rest.
        *("description", "summary", "abstract", "content", "encoded", "fullitem", "body"),
        "source",  # As after an image, feedparser reads a title after it anew.
    }
)
# What each is to an entry, and its type if it states none.
_USUAL_TEXTS = {
    "description": ("summary", "html"),
    "{http://purl.org/rss/1.0/}description": ("summary", "html"),
    "{http://purl.org/rss/1.0/modules/content/}encoded": ("content", "html"),
    "{http://www.w3.org/2005/Atom}summary": ("summary", "text"),
    "{http://www.w3.org/2005/Atom}content": ("content", "text"),
}
_TYPES = {"text": "text/plain", "html": "text/html"}
_HARMLESS_ATTRIBUTES = frozenset({"type", "{http://www.w3.org/XML/1998/namespace}lang"})
# feedparser takes these for signs of a wrong encoding.
_C1_CONTROL = re.compile("[\x80-\x9f]")
_UTF8_AS_LATIN1 = re.compile("[\0-\x7f]*+[\xc2-\xf4][\xa0-\xbf]")
_HAS_BASE = etree.XPath("boolean(//@xml:base | //@base)")
_INHERITS_BASE = etree.XPath("boolean(ancestor-or-self::*[@xml:base or @base])")
_CATEGORIES = ("category", "dc:subject")
_DATES = {"pubdate": "published", "published": "published", "updated": "updated"}
_USUAL_DATE = re.compile(r"[A-Z][a-z]{2}, \d\d? [A-Z][a-z]{2} \d{4} |\d{4}-\d\d-\d\dT[01]")


def prune(root: Element, items: list[Element]) -> list[dict[str, Any]]:
    """Remove what is unused, and what can be taken as it is.

    Return the latter for each item, in feedparser's terms.
    """
    # Only feedparser works out xml:base, which it reports with each text.
    has_base = _HAS_BASE(root)
    if items and items[0] is not root and not has_base:
        for channel in (root, *children(root, "channel")):
            _prune_channel(channel)
    return [_prune_item(item, has_base) for item in items]


def _prune_channel(channel: Element) -> None:
    for child in list(channel):
        name = name_of(child.tag)
        if name == "image":
            del child[:]  # It stays, since feedparser reads a title after it anew.
        # An element with children may hold entries.
        elif name.rpartition(":")[2] not in _READ_IN_CHANNEL and not len(child):
            channel.remove(child)


def _prune_item(item: Element, has_base: bool) -> dict[str, Any]:
    named = [(child, name_of(child.tag)) for child in item]
    names = [name for _, name in named]
    taken: dict[str, Any] = {}
    titles, categories, texts, left = [], [], [], []
    for child, name in named:
        if not (name in _READ or (name in _STAND_INS and _STAND_INS[name].isdisjoint(names))):
            item.remove(child)
        elif name == "title":
            titles.append(child)
        elif name in _CATEGORIES:
            categories.append(child)
        elif name in _TEXTS:
            texts.append(child)
        elif (text := _own_text(child)) and _take(child, name, text, taken):
            item.remove(child)
        else:
            left.append(child)
    for elements, values in (
        (titles, {} if has_base and _INHERITS_BASE(item) else _title(titles)),
        (categories, _tags(categories)),
        (texts, {} if has_base else _texts(texts)),
    ):
        taken |= values
        for element in elements:
            if values:
                item.remove(element)
            else:
                left.append(element)
    for child in left:
        child.tail = None
        if "<" in (text := _own_text(child)) and "]]>" not in text:
            # Escaped markup would reach feedparser in a call for every entity.
            child.text = etree.CDATA(text)
    return taken


def _title(titles: list[Element]) -> dict[str, Any]:
    if len(titles) != 1 or not (detail := _detail(titles[0], "text")) or not detail["value"]:
        return {}
    return {"title": detail["value"], "title_detail": detail}


def _texts(elements: list[Element]) -> dict[str, Any]:
    """A summary and a content at most. feedparser decides which of any more is which."""
    details = {}
    for element in elements:
        role, default_type = _USUAL_TEXTS.get(element.tag, ("", ""))
        if not role or role in details or not (detail := _detail(element, default_type)):
            return {}
        details[role] = detail
    taken: dict[str, Any] = {}
    if content := details.get("content"):
        taken |= {"content": [content], "summary": content["value"]}
    if summary := details.get("summary"):
        taken |= {"summary_detail": summary, "summary": summary["value"]}
    return taken


def _detail(element: Element, default_type: str) -> dict[str, str] | None:
    """A text and its type, unless feedparser might mend the one or guess at the other."""
    kind = _TYPES.get(element.get("type", default_type))
    if not kind or len(element) or not _HARMLESS_ATTRIBUTES.issuperset(element.keys()):
        return None
    text = _own_text(element)
    if _may_be_mended(text) or (kind == "text/plain" and ("<" in text or "&" in text)):
        return None
    return {"type": kind, "value": text}


def _may_be_mended(text: str) -> bool:
    if "\r" in text:
        return True
    return not text.isascii() and bool(_C1_CONTROL.search(text) or _UTF8_AS_LATIN1.match(text))


def _own_text(element: Element) -> str:
    return "" if len(element) else (element.text or "").strip()


def _tags(categories: list[Element]) -> dict[str, Any]:
    """All or none, so that they keep their order."""
    terms = [_plain_text(each, each.get("term", "")) for each in categories]
    if not terms or not all(terms):
        return {}
    return {"tags": [{"term": term} for term in terms]}


def _plain_text(element: Element, attribute: str = "") -> str:
    """Its text or else the attribute. Empty if it has both, or what feedparser might mend."""
    text = (element.text or "").strip()
    if len(element) or (text and attribute):
        return ""
    text = text or attribute.strip()
    return "" if "<" in text or "&" in text or _may_be_mended(text) else text


def _take(element: Element, name: str, text: str, taken: dict[str, Any]) -> bool:
    if name in ("guid", "id"):
        taken["id"] = text
        if not any(value.lower() == "false" for value in element.values()):
            taken["link"] = text
    elif name == "link" and text.startswith("http") and not element.attrib and ";" not in text:
        taken.setdefault("links", []).append(
            {"rel": "alternate", "type": "text/html", "href": text}
        )
    elif name in _DATES and _USUAL_DATE.match(text):
        taken[_DATES[name]] = text
    else:
        return False
    return True
