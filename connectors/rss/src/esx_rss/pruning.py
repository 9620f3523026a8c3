"""Remove the elements that feedparser need not see: it is slow on each, and confuses some."""

import re
from typing import Any

from lxml import etree

from esx_rss.markup import Element, name_of

_READ = frozenset(
    {
        *("title", "link", "guid", "id", "author", "source", "category", "enclosure"),
        *("description", "summary", "content", "content:encoded", "fullitem", "body", "?:body"),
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
_CATEGORIES = ("category", "dc:subject")
_DATES = {"pubdate": "published", "published": "published", "updated": "updated"}
_USUAL_DATE = re.compile(r"[A-Z][a-z]{2}, \d\d? [A-Z][a-z]{2} \d{4} |\d{4}-\d\d-\d\dT[01]")


def prune(item: Element) -> dict[str, Any]:
    """Remove what is unused, and what can be taken as it is. Return that in feedparser's terms."""
    names = [name_of(child.tag) for child in item]
    children = list(zip(item, names, strict=True))
    title = _title([child for child, name in children if name == "title"])
    tags = _tags([child for child, name in children if name in _CATEGORIES])
    taken: dict[str, Any] = title | tags
    for child, name in children:
        if (title and name == "title") or (tags and name in _CATEGORIES):
            item.remove(child)
            continue
        used = name in _READ or (name in _STAND_INS and _STAND_INS[name].isdisjoint(names))
        text = "" if len(child) else (child.text or "").strip()
        if not used or (text and _take(child, name, text, taken)):
            item.remove(child)
            continue
        child.tail = None
        if "<" in text and "]]>" not in text:
            # Escaped markup would reach feedparser in a call for every entity.
            child.text = etree.CDATA(text)
    return taken


def _title(titles: list[Element]) -> dict[str, Any]:
    if len(titles) != 1 or titles[0].keys() or not (text := _plain_text(titles[0])):
        return {}
    # Only feedparser works out xml:base, which it reports with the title.
    if any(
        key.lower().endswith("base") for each in titles[0].iterancestors() for key in each.attrib
    ):
        return {}
    return {"title": text, "title_detail": {"type": "text/plain", "value": text}}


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
    return text if text.isascii() and "<" not in text and "&" not in text else ""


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
