"""Where a JSON record lies, as shapes that every server accepts."""

import itertools
import json
import math
from collections.abc import Iterator
from typing import Any

from esx_csw.mapping.geometry import Point, Shape, box, number, on_globe, turn
from esx_csw.mapping.values import UnusableValue

# A server rounds coordinates, and then refuses a polygon that is thinner than this, in degrees.
_THINNEST = 1e-5


def shapes(text: str) -> list[Shape]:
    """From a record's `geometry`, or else from its `bbox` or its `extent`."""
    place = json.loads(text)
    try:
        bbox = place["bbox"] and _bounds(place["bbox"])
        # A geometry that crosses the antimeridian is often not cut there, and only the box says so.
        geometry = None if bbox and bbox[0] > bbox[2] else place["geometry"]
        if geometry and (found := [_around(part) for part in _parts(geometry) if part]):
            return found
        if bbox:
            return [_wrapped(*bbox)]
        boxes = ((place["extent"] or {}).get("spatial") or {}).get("bbox") or []
        boxes = [boxes] if boxes and not isinstance(boxes[0], list) else boxes
        boxes = list(map(_bounds, boxes))
        # The first of several is meant to be the one around the others, but often is one of them.
        if boxes[1:] and all(_contains(boxes[0], each) for each in boxes[1:]):
            del boxes[0]
        return [_wrapped(*each) for each in boxes]
    except (AttributeError, LookupError, TypeError):
        raise UnusableValue("it is no valid GeoJSON") from None


def _bounds(bbox: list[Any]) -> list[float]:
    if len(bbox) not in (4, 6):
        raise UnusableValue(f"the bbox has {len(bbox)} numbers, not four or six")
    # With six, each corner ends in a height.
    return [number(str(each)) for each in (*bbox[:2], *bbox[len(bbox) // 2 :][:2])]


def _contains(outer: list[float], inner: list[float]) -> bool:
    west, south, east, north = outer
    width = east - west if west <= east else east - west + 360
    is_between = all((lon - west) % 360 <= width for lon in inner[::2])
    return is_between and south <= inner[1] and inner[3] <= north


def _parts(geometry: dict[str, Any]) -> Iterator[list[Point]]:
    """The points of each point, line and outer ring."""
    kind = geometry["type"]
    if kind == "GeometryCollection":
        for inner in geometry["geometries"]:
            yield from _parts(inner)
        return
    given = geometry["coordinates"]
    for part in given if kind.startswith("Multi") else [given] if given else []:
        line = {"Point": [part], "LineString": part, "Polygon": part[0]}[kind.removeprefix("Multi")]
        yield [(number(str(each[0])), number(str(each[1]))) for each in line]


def _around(points: list[Point]) -> Shape:
    """The convex hull, which no server refuses, whatever the ring does."""
    lons, lats = zip(*points, strict=True)
    west, south, east, north = min(lons), min(lats), max(lons), max(lats)
    # Servers take an edge of over 180 degrees the short way round.
    if east - west >= 180 or west < -180 or east > 180:
        return _wrapped(west, south, east, north)
    ordered = sorted({(round(x, 6), round(y, 6)) for x, y in map(on_globe, points)})
    ring = _half_hull(ordered)[:-1] + _half_hull(ordered[::-1])[:-1]
    if not ring or set(points) == set(itertools.product((west, east), (south, north))):
        return box(west, south, east, north)
    area = sum(turn(ring[0], a, b) for a, b in itertools.pairwise(ring)) / 2
    if area > _THINNEST * math.hypot(east - west, north - south):
        return {"type": "polygon", "coordinates": [list(map(list, [*ring, ring[0]]))]}
    if len(ring) == 2:
        return {"type": "linestring", "coordinates": list(map(list, ring))}
    return box(west, south, east, north)


def _half_hull(points: list[Point]) -> list[Point]:
    hull: list[Point] = []
    for point in points:
        while len(hull) > 1 and turn(hull[-2], hull[-1], point) <= 1e-12:
            hull.pop()
        hull.append(point)
    return hull


def _wrapped(west: float, south: float, east: float, north: float) -> Shape:
    """Some catalogues cross the antimeridian by counting on, as from 170 to 190."""
    if max(abs(west), abs(east)) <= 360:
        if east - west >= 360:
            west, east = -180, 180
        west, east = (x - math.copysign(360, x) if abs(x) > 180.001 else x for x in (west, east))
    return box(west, south, east, north)
