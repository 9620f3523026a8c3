"""An entry's Media RSS, iTunes, W3C geo and GeoRSS elements."""

import itertools
import math
from typing import Any

from esx_rss import channel
from esx_rss.markup import Element, children, name_of, text_of
from esx_rss.values import plain, present, whole_number

_SHAPES = frozenset(
    {"georss:point", "georss:line", "georss:polygon", "georss:box", "geo:lat_long"}
    | {"gml:pos", "gml:poslist", "gml:lowercorner", "gml:uppercorner"}
)


def fields(item: Element) -> dict[str, Any]:
    """With `media`, the title and description that an entry without its own can borrow."""
    names = {name_of(child.tag) for child in item}
    states_language = item.keys() or not names.isdisjoint(channel.LANGUAGES)
    found = {"language": channel.language(item)} if states_language else {}
    prefixes = {name.partition(":")[0] for name in names if ":" in name}
    extras: dict[str, Any] = {}
    if "media" in prefixes:
        groups = children(item, "media:group")
        medias = [
            _media(content, holder, item)
            for holder in (item, *groups)
            for content in children(holder, "media:content")
        ]
        extras["medias"] = list(filter(None, medias))
        extras["media"] = _texts(item, *groups, *children(item, "media:content"))
    if not prefixes.isdisjoint(("media", "itunes")):
        extras["thumbnails"] = _thumbnails(item)
    if not prefixes.isdisjoint(("geo", "georss")):
        extras["location"] = _location(item)
    return present(found | extras)


def _media(content: Element, *holders: Element) -> dict[str, Any]:
    players = [child for part in (content, *holders) for child in children(part, "media:player")]
    return present(
        {
            "reference": content.get("url") or (players[0].get("url") if players else None),
            "type": content.get("type"),
            "language": content.get("lang"),
            **_texts(content, *holders),
            **{name: whole_number(content.get(name)) for name in ("duration", "width", "height")},
        }
    )


def _thumbnails(item: Element) -> list[dict[str, Any]]:
    found: dict[str, dict[str, Any]] = {}
    for picture in item.iter("{*}thumbnail", "{*}image"):
        url = (picture.get("url") or picture.get("href") or text_of(picture)).strip()
        if url and name_of(picture.tag) in ("media:thumbnail", "itunes:image"):
            size = {name: whole_number(picture.get(name)) for name in ("width", "height")}
            found.setdefault(url, present({"url": url, **size}))
    return list(found.values())


def _texts(*holders: Element) -> dict[str, str]:
    """The title and description from the first element that has each."""
    texts: dict[str, str] = {}
    for holder in holders:
        for child in children(holder, "media:title", "media:description"):
            name = name_of(child.tag).removeprefix("media:")
            if name not in texts and (text := plain(text_of(child), child.get("type") == "html")):
                texts[name] = text
    return texts


def _location(item: Element) -> dict[str, float] | None:
    """A point, or the middle of a line or an area. The index would refuse one out of range."""
    texts: dict[str, str] = {}
    for child in item:
        if name_of(child.tag).startswith("geo"):
            for part in child.iter("{*}*"):
                name = name_of(part.tag)
                texts[name] = f"{texts.get(name, '')} {part.text or ''}"
    latitude, longitude = (
        texts.get("geo:lat", ""),
        texts.get("geo:long") or texts.get("geo:lon", ""),
    )
    w3c = [part for text in (latitude, longitude) for part in text.replace(",", ".").split()[:1]]
    shapes = (text for name, text in texts.items() if name in _SHAPES)
    georss = (texts.get("georss:point") or " ".join(shapes)).replace(",", " ").split()
    is_box = "georss:box" in texts or "gml:lowercorner" in texts
    return _middle(w3c) or _middle(georss[:2] if len(georss) == 3 else georss, is_box=is_box)


def _middle(coordinates: list[str], *, is_box: bool = False) -> dict[str, float] | None:
    try:
        numbers = [float(coordinate) for coordinate in coordinates]
    except ValueError:
        return None
    if not numbers or len(numbers) % 2 or not all(map(math.isfinite, numbers)):
        return None
    latitudes, longitudes = numbers[::2], numbers[1::2]
    if max(map(abs, latitudes)) > 90 or max(map(abs, longitudes)) > 180:
        return None
    # A box runs from west to east, and an edge goes the short way: either may cross 180 degrees.
    steps = [second - first for first, second in itertools.pairwise(longitudes)]
    if any(step < -180 if is_box else 180 < abs(step) < 360 for step in steps):
        longitudes = [longitude % 360 for longitude in longitudes]
    longitude = (min(longitudes) + max(longitudes)) / 2
    return {
        "lat": (min(latitudes) + max(latitudes)) / 2,
        "lon": longitude - 360 if longitude > 180 else longitude,
    }
