"""The values of elements so plain that feedparser would only copy them.

Each function is given all the elements of one kind, and returns them in feedparser's terms. It
returns nothing if feedparser might mend one of them, guess at it, or choose among them.
"""

import re
from datetime import datetime
from typing import Any

from esx_rss.markup import ATOM, RSS_1, XML_LANG, Element, name_of

Parts = dict[str, Any]

_DC = "{http://purl.org/dc/elements/1.1/}"
# What each is to an entry, and its type if it states none.
_USUAL_TEXTS = {
    "description": ("summary", "html"),
    f"{RSS_1}description": ("summary", "html"),
    "{http://purl.org/rss/1.0/modules/content/}encoded": ("content", "html"),
    f"{ATOM}summary": ("summary", "text"),
    f"{ATOM}content": ("content", "text"),
}
_TYPES = {"text": "text/plain", "html": "text/html"}
_HARMLESS_ATTRIBUTES = frozenset({"type", XML_LANG})
_AUTHORS = frozenset({"author", f"{ATOM}author", f"{_DC}creator"})
_OF_A_PERSON = {f"{ATOM}{name}": name for name in ("name", "email", "uri")}
_LINKS = frozenset({"link", f"{ATOM}link", f"{RSS_1}link"})
_OF_A_LINK = frozenset({"href", "rel", "type", "length", "title", "hreflang"})
_OF_AN_ENCLOSURE = frozenset({"url", "type", "length"})
_ABSOLUTE = re.compile("https?://[^/]")
# feedparser takes these for signs of a wrong encoding.
_C1_CONTROL = re.compile(b"\xc2[\x80-\x9f]")
_UTF8_AS_LATIN1 = re.compile("[\0-\x7f]*+[\xc2-\xf4][\xa0-\xbf]")
_LIKE_HTML = re.compile(r"<|&#?\w+;")
_DATES = {"pubdate": "published", "published": "published", "updated": "updated"}
_USUAL_DATE = re.compile(r"[A-Z][a-z]{2}, \d\d? [A-Z][a-z]{2} \d{4} |\d{4}-\d\d-\d\dT[01]")
_ISO_DATES = frozenset({f"{ATOM}published", f"{ATOM}updated", f"{_DC}date"})


def title(elements: list[Element]) -> Parts:
    if len(elements) != 1 or not (detail := _detail(elements[0], "text")) or not detail["value"]:
        return {}
    return {"title": detail["value"], "title_detail": detail}


def texts(elements: list[Element]) -> Parts:
    """A summary and a content at most. feedparser decides which of any more is which."""
    details = {}
    for element in elements:
        role, default_type = _USUAL_TEXTS.get(element.tag, ("", ""))
        if not role or role in details or not (detail := _detail(element, default_type)):
            return {}
        details[role] = detail
    taken: Parts = {}
    if content := details.get("content"):
        taken |= {"content": [content], "summary": content["value"]}
    if summary := details.get("summary"):
        taken |= {"summary_detail": summary, "summary": summary["value"]}
    return taken


def tags(elements: list[Element]) -> Parts:
    terms = [_term(element) for element in elements]
    return {"tags": [{"term": term} for term in terms]} if all(terms) else {}


def authors(elements: list[Element]) -> Parts:
    people = [_person(element) for element in elements]
    if not all(person.get("name") for person in people):
        return {}
    name, email = people[-1]["name"], people[-1].get("email")
    return {"authors": people, "author": f"{name} ({email})" if email else name}


def links(elements: list[Element]) -> Parts:
    found, forms_of_pages = [], set()
    for element in elements:
        link = _link_in_attributes(element) or (element.tag in _LINKS and _link_in_text(element))
        if not link or not _ABSOLUTE.match(link.get("href", "")):
            return {}
        found.append(link)
        if link["rel"] == "alternate":
            forms_of_pages.add("href" in element.attrib)
    # Of a page in an attribute and one in a text, an entry has always got the former.
    return {"links": found} if len(forms_of_pages) < 2 else {}


def channel_id(elements: list[Element]) -> Parts:
    """It stands in for a channel's link."""
    if len(elements) != 1 or len(elements[0]) or elements[0].keys():
        return {}
    return {"link": own_text(elements[0])}


def published(elements: list[Element]) -> Parts:
    return _iso_date(elements, "published")


def updated(elements: list[Element]) -> Parts:
    return _iso_date(elements, "updated")


def take_one(element: Element, taken: Parts) -> bool:
    """Add an element that means the same whatever the others of its kind are."""
    name, text = name_of(element.tag), own_text(element)
    if name in ("guid", "id") and text:
        taken["id"] = text
        if "false" not in map(str.lower, element.values()):
            taken["link"] = text
    elif name == "link" and (link := _link_in_text(element)):
        taken.setdefault("links", []).append(link)
    elif name in _DATES and _USUAL_DATE.match(text):
        taken[_DATES[name]] = text
    else:
        return False
    return True


def own_text(element: Element) -> str:
    return "" if len(element) else (element.text or "").strip()


def _detail(element: Element, default_type: str) -> dict[str, str] | None:
    """A text and its type."""
    kind = _TYPES.get(element.get("type", default_type))
    if not kind or len(element) or not _HARMLESS_ATTRIBUTES.issuperset(element.keys()):
        return None
    text = own_text(element)
    if _may_be_mended(text) or (kind == "text/plain" and _LIKE_HTML.search(text)):
        return None
    return {"type": kind, "value": text}


def _may_be_mended(text: str) -> bool:
    if "\r" in text:
        return True
    # A pattern that starts with one byte is found many times faster than a range of characters.
    return not text.isascii() and bool(
        _C1_CONTROL.search(text.encode()) or _UTF8_AS_LATIN1.match(text)
    )


def _term(element: Element) -> str:
    """Its text or else its attribute, but not both."""
    text, attribute = own_text(element), element.get("term", "")
    if len(element) or (text and attribute):
        return ""
    text = text or attribute.strip()
    return "" if _LIKE_HTML.search(text) or _may_be_mended(text) else text


def _person(element: Element) -> dict[str, str]:
    if element.tag not in _AUTHORS:
        return {}
    if not len(element):
        # feedparser would split an address from the name.
        name = own_text(element)
        return {} if "@" in name or _may_be_mended(name) else {"name": name}
    if any(len(part) or part.tag not in _OF_A_PERSON for part in element):
        return {}
    return {_OF_A_PERSON[part.tag]: own_text(part) for part in element}


def _link_in_attributes(element: Element) -> dict[str, str] | None:
    if not (link := dict(element.items())) or len(element):
        return None
    if element.tag == "enclosure" and _OF_AN_ENCLOSURE.issuperset(link):
        link |= {"rel": "enclosure", "href": link.get("url", "")}
    elif element.tag in _LINKS and _OF_A_LINK.issuperset(link):
        link["rel"] = link.get("rel", "alternate").lower()
        link.setdefault("type", "text/html")
    else:
        return None
    if "type" in link:
        link["type"] = link["type"].lower()
    return link


def _link_in_text(element: Element) -> dict[str, str] | None:
    text = own_text(element)
    if not text.startswith("http") or ";" in text or element.keys():
        return None
    return {"rel": "alternate", "type": "text/html", "href": text}


def _iso_date(elements: list[Element], role: str) -> Parts:
    """One that can be read without feedparser's guess."""
    if len(elements) != 1 or elements[0].tag not in _ISO_DATES:
        return {}
    try:
        datetime.fromisoformat(text := own_text(elements[0]))
    except ValueError:
        return {}
    return {role: text}
