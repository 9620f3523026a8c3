"""JSON Feed 1 and 1.1, in the terms in which feedparser gives an Atom feed."""

import json
import re
from typing import Any

from esx import ItemError
from esx_rss.parsed_feed import FeedEntry, ParsedFeed
from esx_rss.values import plain, present, whole_number

Object = dict[str, Any]

_VERSION = r"(?i)jsonfeed\.org|^1(?:\.[01])?$"


def parse(text: str) -> ParsedFeed | None:
    """Return None for JSON that is no feed."""
    try:
        # Feeds that are made from templates often have a raw line end in a string.
        feed = json.loads(text, strict=False)
    except (ValueError, RecursionError) as error:
        raise ItemError(f"not a feed: it is malformed JSON ({error})") from None
    if not isinstance(feed, dict) or not re.search(_VERSION, _text(feed, "version")):
        return None
    if not isinstance(feed.get("items"), list):
        raise ItemError('not a whole JSON Feed: it has no list of "items"')
    items = _objects(feed, "items")
    warnings = ["items that are no objects were left out"] * (len(items) < len(feed["items"]))
    channel = _titled(feed) | {"authors": _authors(feed), "links": _links(feed, "home_page_url")}
    return ParsedFeed(channel, [_entry(item, feed) for item in items], True, {}, warnings)


def _entry(item: Object, feed: Object) -> FeedEntry:
    attachments = [each for each in _objects(item, "attachments") if _text(each, "url")]
    tags = item.get("tags")
    parsed = _titled(item) | {
        "id": _text(item, "id"),
        "links": (_links(item, "url") or _links(item, "external_url"))
        + list(map(_enclosure, attachments)),
        "content": [
            {"type": "text/html", "value": _text(item, "content_html")},
            {"type": "text/plain", "value": _text(item, "content_text")},
        ],
        "summary_detail": {"type": "text/plain", "value": plain(_text(item, "summary"))},
        "published": _text(item, "date_published"),
        "updated": _text(item, "date_modified"),
        "authors": _authors(item),
        "tags": [{"term": str(tag)} for tag in (tags if isinstance(tags, list) else [tags]) if tag],
    }
    pictures = dict.fromkeys(_text(item, name) for name in ("image", "banner_image"))
    extras = {
        "language": _text(item, "language") or _text(feed, "language"),
        "thumbnails": [{"url": url} for url in pictures if url],
        "medias": [_media(each) for each in attachments if _text(each, "title")],
    }
    return FeedEntry(parsed, present(extras))


def _titled(holder: Object) -> Object:
    # Titles and summaries are meant to be plain text, but templates escape them or leave tags in.
    title = plain(_text(holder, "title"))
    return {"title": title, "title_detail": {"type": "text/plain", "value": title}}


def _authors(holder: Object) -> list[Object]:
    people = holder.get("authors") or holder.get("author") or []
    return [
        {"name": person if isinstance(person, str) else _text(person, "name")}
        for person in (people if isinstance(people, list) else [people])
        if isinstance(person, str | dict)
    ]


def _links(holder: Object, name: str) -> list[Object]:
    return [{"rel": "alternate", "href": url}] if (url := _text(holder, name)) else []


def _enclosure(attachment: Object) -> Object:
    names = {"href": "url", "type": "mime_type", "length": "size_in_bytes"}
    return {"rel": "enclosure"} | {ours: _text(attachment, its) for ours, its in names.items()}


def _media(attachment: Object) -> Object:
    names = {"reference": "url", "type": "mime_type", "title": "title"}
    seconds = whole_number(_text(attachment, "duration_in_seconds"))
    media = {ours: _text(attachment, its) for ours, its in names.items()}
    return present(media | {"duration": seconds})


def _objects(holder: Object, name: str) -> list[Object]:
    values = holder.get(name)
    return [each for each in values if isinstance(each, dict)] if isinstance(values, list) else []


def _text(holder: Object, name: str) -> str:
    """An id may be a number. JSON can also spell half a surrogate pair, which UTF-8 cannot."""
    value = holder.get(name)
    if isinstance(value, bool) or not isinstance(value, str | int | float):
        return ""
    return str(value).strip().encode(errors="replace").decode()
