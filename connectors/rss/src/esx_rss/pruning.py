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
_DATES = {"pubdate": "published", "published": "published", "updated": "updated"}
_USUAL_DATE = re.compile(r"[A-Z][a-z]{2}, \d\d? [A-Z][a-z]{2} \d{4} |\d{4}-\d\d-\d\dT[01]")


def prune(item: Element) -> dict[str, Any]:
    """Remove what is unused, and what can be taken as it is. Return that in feedparser's terms."""
    names = [name_of(child.tag) for child in item]
    taken: dict[str, Any] = {}
    for child, name in zip(list(item), names, strict=True):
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
