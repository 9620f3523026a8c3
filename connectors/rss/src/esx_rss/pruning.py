"""Remove the elements that feedparser need not see: it is slow on each, and confuses some."""

from collections import defaultdict
from typing import NamedTuple

from lxml import etree

from esx_rss import plain_elements
from esx_rss.markup import ATOM, RSS_1, XML_LANG, Element, children, name_of
from esx_rss.plain_elements import Parts, own_text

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
_DISPLACING = frozenset().union(*_STAND_INS.values()) - {"title"}
# With any prefix.
_READ_IN_CHANNEL = frozenset(
    {
        *("item", "entry", "title", "link", "guid", "id", "author", "creator", "managingeditor"),
        # A channel's texts decide how feedparser reads the next entry's, on which its id may rest.
        *("description", "summary", "abstract", "content", "encoded", "fullitem", "body"),
        "source",  # As after an image, feedparser reads a title after it anew.
    }
)
_AUTHORS = ("author", "dc:creator", "dc:author", "itunes:author")
# feedparser's reading of one element depends on the others of its kind, so all go or none.
_KINDS = {
    **dict.fromkeys(_READ | _STAND_INS.keys(), "other"),
    **dict.fromkeys(_TEXTS, "text"),
    **dict.fromkeys(("category", "dc:subject"), "category"),
    **dict.fromkeys(_AUTHORS, "author"),
    **dict.fromkeys(("link", "enclosure"), "link"),
    **dict.fromkeys(("updated", "modified", "dc:date", "dcterms:modified"), "updated"),
    **dict.fromkeys(("pubdate", "published", "issued", "dcterms:issued"), "published"),
    "title": "title",
}
_TAKERS = {
    "title": plain_elements.title,
    "text": plain_elements.texts,
    "category": plain_elements.tags,
    "author": plain_elements.authors,
    "link": plain_elements.links,
    "updated": plain_elements.updated,
    "published": plain_elements.published,
    "id": plain_elements.channel_id,
}
_HAS_BASE = etree.XPath("boolean(/descendant::*/@xml:base | /descendant::*/@base)")
_INHERITS_BASE = etree.XPath("boolean(ancestor-or-self::*[@xml:base or @base])")
_RDF = "{http://www.w3.org/1999/02/22-rdf-syntax-ns#}"
# By the tag of a root, those of its channel and its entries.
_LAYOUTS = {
    "rss": ("channel", "item"),
    f"{_RDF}RDF": (f"{RSS_1}channel", f"{RSS_1}item"),
    f"{ATOM}feed": (f"{ATOM}feed", f"{ATOM}entry"),
}
_HARMLESS_ATTRIBUTES = frozenset({f"{_RDF}about", XML_LANG})
# They stay in a channel only for what they might do to feedparser's reading of an entry.
_UNUSED_IN_RSS = frozenset(
    {
        *("image", "description", "managingeditor", "dc:creator", "?:author", "?:description"),
        *("items", "?:seq", "?:li", "skiphours", "hour", "skipdays", "day"),
        *(f"itunes:{name}" for name in ("author", "summary", "owner", "name", "email", "category")),
    }
)


class Taken(NamedTuple):
    """In feedparser's terms. There is a `channel` only if nothing is left for feedparser."""

    entries: list[Parts]
    channel: Parts | None = None


def prune(root: Element, items: list[Element]) -> Taken:
    """Remove what is unused, and what can be taken as it is. Return the latter."""
    # Only feedparser works out xml:base, which it reports with each text.
    has_base = _HAS_BASE(root)
    entries = [_prune_item(item, has_base) for item in items]
    if not items or items[0] is root:
        return Taken(entries)
    for channel in (root, *children(root, "channel")):
        _prune_channel(channel, has_base)
    return Taken(entries, None if has_base else _whole_channel(root, items))


def _prune_channel(channel: Element, has_base: bool) -> None:
    for child in list(channel):
        name = name_of(child.tag)
        # feedparser may keep an element's base for those that follow it.
        if has_base and any(part.keys() for part in child.iter("{*}*")):
            continue
        if name == "image":
            del child[:]  # It stays, since feedparser reads a title after it anew.
        # An element with children may hold entries.
        elif name.rpartition(":")[2] not in _READ_IN_CHANNEL and not len(child):
            channel.remove(child)


def _whole_channel(root: Element, items: list[Element]) -> Parts | None:
    """What is used of a channel, if it is plain and its entries have been emptied."""
    if not (layout := _LAYOUTS.get(root.tag)):
        return None
    channel_tag, entry_tag = layout
    is_atom = channel_tag == root.tag
    channel = next(root.iter(channel_tag), None)
    if channel is None or not _HARMLESS_ATTRIBUTES.issuperset(() if is_atom else channel.keys()):
        return None
    for item in items:
        if len(item) or item.tag != entry_tag or not _HARMLESS_ATTRIBUTES.issuperset(item.keys()):
            return None
    used = ("title", "link", "author", "id") if is_atom else ("title", "link")
    kinds = defaultdict(list)
    for child in channel if is_atom else (*root, *channel):
        if child is channel or child.tag == entry_tag:
            continue
        name = name_of(child.tag)
        if name in used and child.getparent() is channel:
            kinds[name].append(child)
        elif is_atom or any(name_of(part.tag) not in _UNUSED_IN_RSS for part in child.iter()):
            return None
    parts = [_TAKERS[name](elements) for name, elements in kinds.items()]
    return {key: value for part in parts for key, value in part.items()} if all(parts) else None


def _prune_item(item: Element, has_base: bool) -> Parts:
    parts_of_item = list(item)
    names = [name_of(child.tag) for child in parts_of_item]
    # The id of an entry without a title may rest on its text, which must then stay as it was read.
    if "title" in names and not _STAND_INS.keys().isdisjoint(names):
        names = [
            "" if name in _DISPLACING and not (len(child) or own_text(child)) else name
            for child, name in zip(parts_of_item, names, strict=True)
        ]
    kinds = defaultdict(list)
    for child, name in zip(parts_of_item, names, strict=True):
        if name in _KINDS and (name not in _STAND_INS or _STAND_INS[name].isdisjoint(names)):
            kinds[_KINDS[name]].append(child)
        else:
            item.remove(child)
    about = item.get(f"{_RDF}about")
    # feedparser lets any guid displace it.
    taken: Parts = {"id": about} if about and not {"guid", "id"} & {*names} else {}
    for kind, elements in kinds.items():
        needs_base = has_base and (
            kind in ("text", "link") or (kind == "title" and _INHERITS_BASE(item))
        )
        parts = {} if kind == "other" or needs_base else _TAKERS[kind](elements)
        taken |= parts
        for element in elements:
            if parts or plain_elements.take_one(element, taken):
                item.remove(element)
            else:
                _simplify(element)
    return taken


def _simplify(element: Element) -> None:
    element.tail = None
    if len(element) and name_of(element.tag) in _AUTHORS:
        # feedparser would take a person's link for the entry's, and find no name in an RDF list.
        for link in children(element, "link"):
            element.remove(link)
        if names := list(map(own_text, element.iter(f"{_RDF}li"))):
            del element[:]
            element.text = ", ".join(names)
    if "<" in (text := own_text(element)) and "]]>" not in text:
        # Escaped markup would reach feedparser in a call for every entity.
        element.text = etree.CDATA(text)
