"""What a page says of itself in JSON-LD."""

import json
import re
from collections.abc import Iterator
from contextlib import suppress
from typing import Any
from urllib.parse import parse_qsl, urlsplit

from selectolax.lexbor import LexborHTMLParser

from esx_web import urls

_WRAPPING = r"^[/* ]*(?:<!\[CDATA\[|<!--)[/* ]*|[/* ;]{0,5}(?:\]\]>|-->|;)[/* ]{0,5}$"
_KEYS = {"description": "description", "created": "datePublished", "date": "dateModified"}
# These describe the whole site or its makers, and are the same on every page.
_NOT_THE_PAGE = (
    r"WebSite|\w*(?:Organization|Business|List|Store|University)|Corporation|Person|ImageObject"
    r"|Brand|Blog|NGO|Restaurant|Comment|SiteNavigationElement"
)
# A video, say, may be a mere part of the page. So it comes after these.
_THE_PAGE = (r"\w*(?:Article|Posting)|Report|Recipe|Product", r"\w*Page")

Thing = dict[str, Any]


def read(tree: LexborHTMLParser, url: str) -> dict[str, str]:
    """By the names that `html_metadata` gives."""
    things: list[Thing] = []
    for script in tree.tags("script"):
        if "ld+json" in (script.attrs.get("type") or "").lower():
            # Templates wrap it in a comment or CDATA, and leave line breaks within strings.
            text = re.sub(_WRAPPING, "", script.text().strip())
            with suppress(ValueError, RecursionError):
                things += _things(json.loads(text, strict=False))
    found: dict[str, str] = {}
    for thing in _about_the_page(things, url) if things else ():
        for name, key in _KEYS.items():
            if value := _text(thing.get(key)):
                found.setdefault(name, value)
    return found


def _about_the_page(things: list[Thing], url: str) -> list[Thing]:
    """The likeliest first."""
    articles, pages, others = ([each for each in things if _rank(each) == n] for n in range(3))
    articles = _without_entries(articles, url)
    return [*articles, *pages, *([] if articles else _without_entries(others, url))]


def _without_entries(things: list[Thing], url: str) -> list[Thing]:
    """Leave out the entries of a listing, and the related posts beside the page's own.

    One thing alone is believed whatever its address, since a page may be served under several.
    """
    if not _are_several(things, url):
        return things
    if own := [each for each in things if _is_at(_address(each, url), url)]:
        return own
    unplaced = [each for each in things if not _address(each, url)]
    return [] if _are_several(unplaced, url) else unplaced


def _are_several(things: list[Thing], url: str) -> bool:
    """Two plugins may describe one article, and differ in its title or its address."""
    if len(things) < 2:
        return False
    titles = [_text(each.get("headline") or each.get("name")) for each in things]
    if all(titles) and len(set(titles)) == 1:
        return False
    addresses = {_place(_address(each, url)) for each in things if _address(each, url)}
    days = {_text(each.get("datePublished"))[:10] for each in things} - {""}
    return len(addresses) > 1 or (len(days) > 1 and len({*titles} - {""}) > 1)


def _rank(thing: Thing) -> int:
    return next((n for n, types in enumerate(_THE_PAGE) if _is_a(thing, types)), len(_THE_PAGE))


def _is_a(thing: Thing, types: str) -> bool:
    return any(re.fullmatch(types, name) for name in re.findall(r"\w+", str(thing.get("@type"))))


def _address(thing: Thing, url: str) -> str:
    page = thing.get("mainEntityOfPage")
    page = page.get("url") or page.get("@id") if isinstance(page, dict) else page
    own = _text(thing.get("url")) or _text(page) or _text(thing.get("@id"))
    return (urls.resolve(own, url) or "") if own else ""


def _is_at(address: str, url: str) -> bool:
    """The page's URL may have more parameters, such as a choice of view."""
    (path, query), (own_path, own_query) = _place(address), _place(url)
    return bool(address) and path == own_path and query <= own_query


def _place(url: str) -> tuple[str, frozenset[tuple[str, str]]]:
    parts = urlsplit(url)
    return parts.path.rstrip("/"), frozenset(parse_qsl(parts.query))


def _things(value: Any) -> Iterator[Thing]:
    """Those at the top. What is nested, such as a comment, has dates of its own."""
    if isinstance(value, list):
        for item in value:
            yield from _things(item)
    elif isinstance(value, dict):
        if not _is_a(value, _NOT_THE_PAGE):
            yield value
        yield from _things([value.get("@graph"), value.get("mainEntity")])


def _text(value: Any) -> str:
    if isinstance(value, list) and value:
        value = value[0]
    if isinstance(value, dict):
        value = value.get("@value")
    if not isinstance(value, str):
        return ""
    # JSON can spell half of a surrogate pair, which no index takes.
    return value.encode(errors="replace").decode()
