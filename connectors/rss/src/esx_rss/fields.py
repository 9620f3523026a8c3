"""The fields of one entry."""

import functools
import re
from collections.abc import Callable
from typing import Any

import nh3

from esx import html_text, is_http
from esx_rss.dates import iso_date
from esx_rss.parsed_feed import FeedEntry, ParsedFeed
from esx_rss.values import ToText, absolute, distinct, plain, present, whole_number

FeedDict = dict[str, Any]

_HTML_TYPES = ("text/html", "application/xhtml+xml")
_TAG = re.compile(r"<(?:[/!?]|[a-z][a-z\d:-]*[\s/>]|\w+\s+[\w-]+=)")


def of_entry(
    entry: FeedEntry, feed: ParsedFeed, base: str, warn: Callable[[str], None], *, raw: bool
) -> dict[str, Any]:
    parsed, extras = entry.parsed, dict(entry.extras)
    borrowed, body = extras.pop("media", {}), _body(parsed)
    description, content = texts(entry, feed.is_atom)
    source = parsed.get("source")
    source = source if isinstance(source, dict) else {}
    # Only links have had xml:base applied by feedparser.
    own_base = absolute((body or parsed.get("title_detail") or {}).get("base"), base) or base
    for media in extras.get("medias", ()):
        if reference := absolute(media.pop("reference", None), own_base):
            media["reference"] = reference
    extras["thumbnails"] = [
        picture | {"url": url}
        for picture in extras.get("thumbnails", ())
        if (url := absolute(picture["url"], own_base))
    ]
    fields = {
        "title": title(parsed, feed.is_atom) or borrowed.get("title"),
        "author": _author(parsed, feed.is_atom)
        or (_author(source, True) or _author(feed.channel, True) if feed.is_atom else None),
        "description": description,
        "content": content,
        "link": absolute(link(parsed), base),
        "source": (source and (title(source) or source.get("href")))
        or plain(str(parsed.get("dc_source", ""))),
        "publishedDate": date(entry, warn),
        "categories": distinct(
            tag.get("term") or tag.get("label") or "" for tag in parsed.get("tags", ())
        ),
        "enclosures": _enclosures(parsed, own_base),
        **extras,
    }
    if raw and body and body["type"] in _HTML_TYPES:
        fields["raw"] = present({"html": _cleaner(own_base).clean(body["value"])})
    return present(fields)


def texts(entry: FeedEntry, is_atom: bool, to_text: ToText = html_text) -> tuple[str, str]:
    """The description and the full content."""
    parsed, body = entry.parsed, _body(entry.parsed)
    content = _text(body, is_atom, to_text)
    summary = parsed.get("summary_detail") or (None if body else {"value": parsed.get("summary")})
    borrowed = entry.extras.get("media", {}).get("description")
    return _text(summary, is_atom, to_text) or borrowed or content, content


def title(parsed: FeedDict, is_atom: bool = False) -> str:
    if is_atom:
        return " ".join(_text(parsed.get("title_detail"), is_atom).split("\n"))
    return plain(parsed.get("title") or "").replace("\n", " ")


def link(parsed: FeedDict) -> str:
    """The entry's page as the feed spells it. feedparser would offer any id in its place."""
    first = ""
    for each in parsed.get("links", ()):
        if each.get("rel") == "alternate" and (href := each.get("href")):
            if each.get("type") in _HTML_TYPES:
                return str(href)
            first = first or str(href)
    guid = str(parsed.get("link", ""))
    return first or (guid if is_http(guid) or guid.startswith("/") else "")


def _body(parsed: FeedDict) -> FeedDict | None:
    """The first in HTML, or else the first that is text."""
    first = None
    bodies: list[FeedDict] = parsed.get("content", [])
    for body in bodies:
        if body["value"] and body["type"] in _HTML_TYPES:
            return body
        if body["value"] and _is_text(body):
            first = first or body
    return first


def _is_text(body: FeedDict) -> bool:
    return bool(body["type"].startswith("text/") or body["type"].endswith("xml"))


def _text(detail: FeedDict | None, is_atom: bool, to_text: ToText = html_text) -> str:
    if not detail or not (value := detail["value"]):
        return ""
    kind = detail.get("type")
    if is_atom and kind == "text/plain":
        return " ".join(value.split())
    # feedparser takes all of RSS for HTML, which would swallow `Vec<T>` or `<ann@example.org>`.
    return plain(value, kind in _HTML_TYPES and (is_atom or bool(_TAG.search(value))), to_text)


def _author(parsed: FeedDict, is_atom: bool) -> str:
    people = parsed.get("authors", ())
    if not is_atom and len(people) < 2:
        return plain(parsed.get("author") or "")
    return ", ".join(distinct(person.get("name") or person.get("email") or "" for person in people))


def date(entry: FeedEntry, warn: Callable[[str], None]) -> str | None:
    parsed, language = entry.parsed, (entry.extras.get("language") or "")[:2].lower()
    names = [name for name in ("published", "created", "updated") if parsed.get(name)]
    for name in names:
        if found := iso_date(parsed[name][:100], parsed.get(f"{name}_parsed"), language):
            return found
    if names:
        warn("some dates are ambiguous or unreadable, so their entries have no publishedDate")
    return None


def _enclosures(parsed: FeedDict, base: str) -> list[dict[str, Any]]:
    return [
        present({"url": url, "type": link.get("type"), "length": whole_number(link.get("length"))})
        for link in parsed.get("links", ())
        if link.get("rel") == "enclosure" and (url := absolute(link.get("href"), base))
    ]


@functools.lru_cache(maxsize=4)
def _cleaner(base: str) -> nh3.Cleaner:
    return nh3.Cleaner(url_relative=lambda link: absolute(link, base))
