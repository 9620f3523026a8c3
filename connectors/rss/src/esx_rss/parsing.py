"""Read a feed with feedparser, and from its tree what feedparser drops or confuses."""

import io
import re
from typing import Any

import feedparser
from lxml import etree
from msgspec import Struct

from esx import ItemError
from esx_rss import channel, extensions, markup
from esx_rss.markup import Element, name_of

_ROOT = r"(?i)<(?:[\w.-]+:)?(?:rss|feed|rdf|entry|channel)[\s>/]"
_FIRST_TAG = r"(?s)<!--.*?(?:-->|\Z)|<(?=[A-Za-z])"
_ENTRY_START = r"(?i)<(?:\w+:)?(?:item|entry)[\s>]"
_ENTRY_END = r"(?is).*</(?:\w+:)?(?:item|entry)\s*>"
_MEDIA_TEXT = r"<media:(title|description)\b[^<>]*>(?:[^<]|<!\[CDATA\[[^\]]*\]\]>)*+</media:\1>"
# All else is kept from feedparser, which spends most of its time on elements as such.
_READ = frozenset(
    {
        *("title", "link", "guid", "id", "author", "source", "category", "enclosure"),
        *("description", "summary", "content", "content:encoded", "fullitem", "body", "?:body"),
        *("pubdate", "published", "issued", "updated", "modified", "created"),
        *("dc:creator", "dc:author", "dc:date", "dc:subject"),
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


class Entry(Struct):
    """`parsed` is from feedparser, and `extras` are finished fields."""

    parsed: dict[str, Any]
    extras: dict[str, Any]


class ParsedFeed(Struct):
    channel: dict[str, Any]
    entries: list[Entry]
    is_atom: bool
    schedule: dict[str, Any]
    warnings: list[str]


def parse(text: str) -> ParsedFeed | None:
    """Return None for what is no feed."""
    if not _is_feed(text):
        return None
    tree = markup.parse(text)
    warnings = [f"malformed XML ({tree.fault}), read as far as possible"] if tree.fault else []
    if not tree.sound and (whole := _without_cut_entry(tree.text)) != tree.text:
        warnings.append("it is cut short, so its last entry was left out")
        tree = markup.parse(whole)
    items = [] if tree.root is None else _items(tree.root)
    extras = _extras(items)
    schedule = {} if tree.root is None else channel.schedule(tree.root)
    if tree.sound:
        for item in items:
            _prune(item)
        data = etree.tostring(tree.root, encoding="utf-8")
    else:
        data = re.sub(_MEDIA_TEXT, "", tree.text).encode()
    # Given anything but a stream, feedparser would try it as a path or a URL.
    result = feedparser.parse(io.BytesIO(data), sanitize_html=False, resolve_relative_uris=False)
    if not result.entries and not (tree.sound and (result.version or result.feed)):
        if tree.sound:
            return None
        raise ItemError(f"malformed XML ({tree.fault}), and no entry could be read")
    if len(extras) != len(result.entries):
        warnings.append("its entries' media, locations and channel could not be read")
        extras = [{} for _ in result.entries]
    entries = list(map(Entry, map(dict, result.entries), extras))
    return ParsedFeed(
        dict(result.feed), entries, (result.version or "").startswith("atom"), schedule, warnings
    )


def _is_feed(text: str) -> bool:
    """A page may quote a feed, but a script's warning may precede one."""
    tags = (match.start() for match in re.finditer(_FIRST_TAG, text) if match[0] == "<")
    start = next(tags, len(text))
    if re.match(_ROOT, text[start : start + 100]):
        return True
    return re.search(
        r"<\?xml[^<>]*>\s*" + _ROOT.removeprefix("(?i)"), text[:4096]
    ) is not None and ("<html" not in text[:4096].lower())


def _without_cut_entry(text: str) -> str:
    """Half an entry must not replace the whole one that an earlier poll indexed."""
    if re.search(r"(?i)</(?:\w+:)?(?:rss|feed|rdf)\s*>", text[-4096:]):
        return text
    end = complete.end() if (complete := re.match(_ENTRY_END, text)) else 0
    cut = re.compile(_ENTRY_START).search(text, end)
    return text[: cut.start()] if cut else text


def _items(root: Element) -> list[Element]:
    found = root.iter("{*}item", "{*}entry", "{*}Item", "{*}Entry", "{*}ITEM", "{*}ENTRY")
    return [item for item in found if ":" not in name_of(item.tag)]


def _extras(items: list[Element]) -> list[dict[str, Any]]:
    inherited: dict[Element, dict[str, Any]] = {}
    extras = []
    for item in items:
        if (parent := item.getparent()) not in inherited:
            inherited[parent] = {} if parent is None else channel.fields(parent)
        extras.append(inherited[parent] | extensions.fields(item))
    return extras


def _prune(item: Element) -> None:
    names = [name_of(child.tag) for child in item]
    for child, name in zip(list(item), names, strict=True):
        if name not in _READ and not (name in _STAND_INS and _STAND_INS[name].isdisjoint(names)):
            item.remove(child)
            continue
        child.tail = None
        if not len(child) and "<" in (text := child.text or "") and "]]>" not in text:
            # Escaped markup would reach feedparser in a call for every entity.
            child.text = etree.CDATA(text)
