"""Read a feed with feedparser, and from its tree what feedparser drops or confuses."""

import io
import re
from typing import Any

from lxml import etree

from esx import Content, ItemError, Job
from esx_rss import channel, extensions, json_feed, markup
from esx_rss.authors import keep_authors_apart
from esx_rss.markup import Element, name_of
from esx_rss.parsed_feed import FeedEntry, ParsedFeed
from esx_rss.pruning import prune

_ROOT = r"<(?:[\w.-]+:)?(?:rss|feed|rdf|entry|channel)[\s>/]"
_FIRST_TAG = r"(?s)<!--.*?(?:-->|\Z)|<(?=[A-Za-z])"
_ENTRY_START = r"(?i)<(?:\w+:)?(?:item|entry)[\s>]"
_ENTRY_END = r"(?is).*</(?:\w+:)?(?:item|entry)\s*>"
_MEDIA_TEXT = r"<media:(title|description)\b[^<>]*>(?:[^<]|<!\[CDATA\[[^\]]*\]\]>)*+</media:\1>"


def text_of(content: Content, job: Job) -> str:
    content_type = content.headers.get("content-type", "")
    return markup.decode(content.read(), content_type, job.extract.encoding)


def parse(text: str) -> ParsedFeed | None:
    """Return None for what is no feed."""
    if re.match(r"\s*\{", text):
        return json_feed.parse(text)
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
    is_atom = tree.root is not None and name_of(tree.root.tag) in ("feed", "entry")
    taken: list[dict[str, Any]] = []
    if tree.sound:
        taken, whole_channel = prune(tree.root, items)
        if whole_channel is not None:
            entries = list(map(FeedEntry, taken, extras))
            return ParsedFeed(whole_channel, entries, is_atom, schedule, warnings)
        data = etree.tostring(tree.root, encoding="utf-8")
    else:
        data = re.sub(_MEDIA_TEXT, "", tree.text).encode()
    result = _feedparser(data)
    if not result.entries and not (tree.sound and (result.version or result.feed)):
        if tree.sound:
            return None
        raise ItemError(f"malformed XML ({tree.fault}), and no entry could be read")
    if len(extras) != len(result.entries):
        if taken:
            result, taken = _feedparser(tree.text.encode()), []
        warnings.append("its entries' media, locations and channel could not be read")
        extras = [{} for _ in result.entries]
    entries = list(map(FeedEntry, map(dict, result.entries), extras))
    for entry, values in zip(entries, taken, strict=False):
        links = entry.parsed.get("links", []) + values.pop("links", [])
        entry.parsed |= values | {"links": links}
    return ParsedFeed(dict(result.feed), entries, is_atom, schedule, warnings)


def _feedparser(data: bytes) -> Any:
    # It is slow to import, and most feeds leave nothing for it.
    import feedparser

    # By default it would search the disk for libxml2's driver once for every feed.
    feedparser.api.PREFERRED_XML_PARSERS = []
    # Given anything but a stream, feedparser would try it as a path or a URL.
    stream = io.BytesIO(keep_authors_apart(data))
    return feedparser.parse(stream, sanitize_html=False, resolve_relative_uris=False)


def _is_feed(text: str) -> bool:
    """A page may quote a feed, and a server script's warning may precede one."""
    tags = (match.start() for match in re.finditer(_FIRST_TAG, text) if match[0] == "<")
    start = next(tags, len(text))
    if re.match(_ROOT, text[start : start + 100].lower()):
        return True
    head = text[:4096].lower()
    return "<html" not in head and re.search(rf"<\?xml[^<>]*>\s*{_ROOT}", head) is not None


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
