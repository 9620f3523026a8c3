"""What a page says of itself in JSON-LD."""

import html
import json
import re
from collections.abc import Iterator
from contextlib import suppress
from functools import cached_property
from typing import Any
from urllib.parse import parse_qsl, unquote, urlsplit

from selectolax.lexbor import LexborHTMLParser

from esx.formats import iso_date
from esx_web import urls

_WRAPPING = r"^[/* ]*(?:<!\[CDATA\[|<!--)[/* ]*|[/* ;]{0,5}(?:\]\]>|-->|;)[/* ]{0,5}$"
_KEYS = {"description": "description", "created": "datePublished", "date": "dateModified"}
# These describe the whole site or its makers, and are the same on every page.
_NOT_THE_PAGE = (
    r"WebSite|\w*(?:Organization|Business|List|Store|University)|Corporation|Person|ImageObject"
    r"|Brand|Blog|NGO|Restaurant|Comment|SiteNavigationElement"
)
# There are hundreds of types of business, but only they have these.
_OF_A_BUSINESS = frozenset({"telephone", "openingHours", "openingHoursSpecification", "priceRange"})
# An article may present a recipe or a product. A video, say, may be a mere part of any of these.
_THE_PAGE = (r"\w*(?:Article|Posting)|Report", r"Recipe|Product(?:Group)?", r"\w*Page")
_BEFORE_THE_SITES_NAME = r"\s[-|:·•»\u2013\u2014]+\s"

Thing = dict[str, Any]
Place = tuple[str, frozenset[tuple[str, str]]]


class _Page:
    """Tells which things describe it."""

    def __init__(self, tree: LexborHTMLParser, url: str) -> None:
        self._tree = tree
        self.url = url

    def own(self, things: list[Thing]) -> list[Thing]:
        """Those with its address, or else with its title."""
        placed = [each for each in things if any(map(self._is_at, _addresses(each, self.url)))]
        return placed or [each for each in things if _title(each) in self._titles]

    def _is_at(self, place: Place) -> bool:
        """The page's URL may have more parameters, such as a choice of view."""
        return any(place[0] == path and place[1] <= query for path, query in self._places)

    @cached_property
    def _places(self) -> list[Place]:
        link = self._tree.css_first("link[rel~=canonical i][href]")
        named = _place((link and urls.resolve(link.attrs.get("href") or "", self.url)) or self.url)
        # Templates that give every page the front page as canonical are a common mistake.
        return [_place(self.url), *([named] if any(named) else [])]

    @cached_property
    def _titles(self) -> set[str]:
        node = self._tree.css_first("title")
        title = " ".join(node.text().casefold().split()) if node else ""
        starts = (title[: end.start()] for end in re.finditer(_BEFORE_THE_SITES_NAME, title[:500]))
        return {title, *starts} - {""}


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
    for thing in _about_the_page(things, _Page(tree, url)) if things else ():
        for name, key in _KEYS.items():
            if value := _text(thing.get(key)):
                found.setdefault(name, value)
    return found


def _about_the_page(things: list[Thing], page: _Page) -> list[Thing]:
    """The likeliest first. A thing alone is believed, since a page may have several addresses."""
    if len(things) == 1:
        return things
    ranked: list[list[Thing]] = [[], [], [], []]
    for thing in things:
        ranked[_rank(thing)].append(thing)
    articles, goods, pages, others = ranked
    articles, goods = (_without_entries(each, things, page) for each in (articles, goods))
    if articles or goods:
        return [*articles, *(page.own(goods) if articles else goods), *pages]
    return [*pages, *_without_entries(others, things, page)]


def _without_entries(things: list[Thing], among: list[Thing], page: _Page) -> list[Thing]:
    """Leave out the entries of a listing, and the related posts beside the page's own."""
    if not things:
        return things
    if own := page.own(things):
        # A listing may place its entries at its own anchors.
        return [] if _are_different(own) else own
    if len({place for each in things for place in _addresses(each, page.url)[:1]}) > 1:
        if not _have_one_title(things):
            things = [each for each in things if not _addresses(each, page.url)]
    elif _are_different(things):
        things = [each for each in things if not _addresses(each, page.url)]
    elif page.own(among):
        # The address is no alias of this page, since another thing has the right one.
        things = [each for each in things if not _addresses(each, page.url, by_id=False)]
    return [] if _are_different(things) else things


def _have_one_title(things: list[Thing]) -> bool:
    titles = set(map(_title, things))
    return len(titles) == 1 and "" not in titles


def _are_different(things: list[Thing]) -> bool:
    """Two plugins may describe one article, and differ in its title or its time zone."""
    if len(things) < 2 or len(set(map(_title, things)) - {""}) < 2:
        return False
    dates = [html.unescape(_text(each.get("datePublished"))) for each in things]
    days = {date[:10] for date in dates if date}
    return len(days) > 1 and len({iso_date(date) or date for date in dates if date}) > 1


def _title(thing: Thing) -> str:
    title = html.unescape(_text(thing.get("headline") or thing.get("name")))
    return " ".join(title.casefold().split())


def _rank(thing: Thing) -> int:
    return next((n for n, types in enumerate(_THE_PAGE) if _is_a(thing, types)), len(_THE_PAGE))


def _is_a(thing: Thing, types: str) -> bool:
    return any(re.fullmatch(types, name) for name in re.findall(r"\w+", str(thing.get("@type"))))


def _addresses(thing: Thing, url: str, *, by_id: bool = True) -> list[Place]:
    """The surest first. An id is often no address at all."""
    page = thing.get("mainEntityOfPage")
    page = page.get("url") or page.get("@id") if isinstance(page, dict) else page
    written = filter(None, map(_text, (thing.get("url"), page, by_id and thing.get("@id"))))
    places = [_place(address) for each in written if (address := urls.resolve(each, url))]
    # Some generators give the front page as `mainEntityOfPage`, or as the stem of every id.
    return places[:1] + [place for place in places[1:] if any(place)]


def _place(url: str) -> Place:
    parts = urlsplit(url)
    return unquote(parts.path).rstrip("/"), frozenset(parse_qsl(parts.query))


def _things(value: Any) -> Iterator[Thing]:
    """Those at the top. What is nested, such as a comment, has dates of its own."""
    if isinstance(value, list):
        for item in value:
            yield from _things(item)
    elif isinstance(value, dict):
        if not _is_a(value, _NOT_THE_PAGE) and _OF_A_BUSINESS.isdisjoint(value):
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
