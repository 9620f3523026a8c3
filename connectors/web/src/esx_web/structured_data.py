"""What a page says of itself in JSON-LD."""

import json
import re
from collections.abc import Iterator
from contextlib import suppress
from typing import Any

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
    """The likeliest first. Several articles are the entries of a listing, but for its own."""
    articles, pages, others = ([each for each in things if _rank(each) == n] for n in range(3))
    addresses = {_address(article, url) for article in articles} - {""}
    if len(addresses) > 1:
        articles = [each for each in articles if _address(each, url) == _path(url)]
    return [*articles, *pages, *([] if articles else others)]


def _rank(thing: Thing) -> int:
    return next((n for n, types in enumerate(_THE_PAGE) if _is_a(thing, types)), len(_THE_PAGE))


def _is_a(thing: Thing, types: str) -> bool:
    return any(re.fullmatch(types, name) for name in re.findall(r"\w+", str(thing.get("@type"))))


def _address(thing: Thing, url: str) -> str:
    own = _text(thing.get("url"))
    return _path(urls.resolve(own, url) or "") if own else ""


def _path(url: str) -> str:
    return urls.path(url).rstrip("/") + "/"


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
