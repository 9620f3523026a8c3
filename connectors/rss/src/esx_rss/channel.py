"""What a channel says of all its entries, and of when to poll it."""

from typing import Any

from esx_rss.markup import XML_LANG, Element, children, name_of, text_of
from esx_rss.values import distinct, whole_number

LANGUAGES = ("language", "dc:language")
_DAYS = ("mon", "tue", "wed", "thu", "fri", "sat", "sun")
_CATEGORIES = ("category", "dc:subject", "itunes:category")


def fields(parent: Element) -> dict[str, Any]:
    """For the entries in this element. A feed may have a channel for each language."""
    channel = _channel(parent)
    categories = [
        part.get("term") or part.get("text") or part.get("label") or (part.text or "")
        for category in children(channel, *_CATEGORIES)
        for part in category.iter("{*}*")
    ]
    return {
        "channelCategories": distinct(categories),
        "language": language(*dict.fromkeys((channel, parent))),
    }


def language(*elements: Element) -> str | None:
    for element in elements:
        stated = [text_of(child) for child in children(element, *LANGUAGES)]
        stated.append(element.get(XML_LANG))
        if found := next(filter(None, stated), None):
            return found
    return None


def schedule(root: Element) -> dict[str, Any]:
    """The `ttl` in minutes, and the `hours` and `days` to skip, with Monday as 0."""
    channel = _channel(root)
    stated = children(channel, "ttl", "skiphours", "skipdays")
    ttls = [whole_number(text_of(ttl)) for ttl in children(stated, "ttl")]
    hours = map(whole_number, _listed(stated, "skiphours"))
    days = [day[:3].lower() for day in _listed(stated, "skipdays")]
    return {
        "ttl": ttls[0] if ttls else None,
        # RSS 0.91 counts from 1 to 24.
        "hours": sorted({hour % 24 for hour in hours if hour is not None and hour <= 24}),
        "days": [number for number, day in enumerate(_DAYS) if day in days],
    }


def _channel(element: Element) -> Element:
    """In RDF, and in some careless RSS, entries stand beside their channel."""
    if name_of(element.tag) == "channel":
        return element
    return next(iter(children(element, "channel")), element)


def _listed(stated: list[Element], name: str) -> list[str]:
    return [text_of(value) for group in children(stated, name) for value in group.iterfind("*")]
