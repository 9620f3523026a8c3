"""Shapes that a server accepts, and that lie where the record says."""

import itertools
import math
import re
from collections.abc import Callable
from contextlib import suppress
from typing import Any

from esx_csw.mapping.values import UnusableValue
from esx_csw.records import Element, local_name
from esx_csw.settings import AxisOrder

Point = tuple[float, float]
Shape = dict[str, Any]

#: For each `coordinates_type`, the fewest and the most points.
POINTS = {
    "envelope": (2, 2),
    "point": (1, 1),
    "multipoint": (1, math.inf),
    "linestring": (2, math.inf),
    "polygon": (3, math.inf),
}
_NAMED_BOUNDS = {
    "EX_GeographicBoundingBox": (
        "westBoundLongitude southBoundLatitude eastBoundLongitude northBoundLatitude"
    ),
    "bounding": "westbc southbc eastbc northbc",
}
# Besides the range from 4000 to 4999, these EPSG systems are in degrees, latitude first.
_GEOGRAPHIC = (6318, 6365, 6668, 6706, 7844)
# Rounding puts the edges of global grids just outside the globe.
_OVERSHOOT = 1e-3
_ADVICE = "; if the axes are in another order, set csw.axis_order"


def number(text: str) -> float:
    try:
        value = float(text.replace(",", "."))
    except ValueError:
        value = math.nan
    if not math.isfinite(value):
        raise UnusableValue(f"the coordinate {text.strip()[:40]!r} is not a number")
    return value


def box(west: float, south: float, east: float, north: float) -> Shape:
    """A west beyond the east crosses the antimeridian. Servers refuse an envelope without area."""
    (west, south), (east, north) = on_globe((west, south)), on_globe((east, north))
    if south > north:
        raise UnusableValue(f"the box's south, {south:g}, lies above its north, {north:g}")
    if west > east:
        west, east = (-180.0 if west == 180 else west), (180.0 if east == -180 else east)
    if west != east and south != north:
        return {"type": "envelope", "coordinates": [[west, north], [east, south]]}
    if west == east and south == north:
        return {"type": "point", "coordinates": [west, south]}
    if west <= east:
        return {"type": "linestring", "coordinates": _line(west, south, east, north)}
    halves = [_line(west, south, 180.0, north), _line(-180.0, south, east, north)]
    return {"type": "multilinestring", "coordinates": halves}


def envelope(first: Point, second: Point, *, east_first: bool | None) -> Shape:
    """A box from two opposite corners in any order.

    Numbers alone cannot tell exchanged corners from a box across the antimeridian, so the caller
    says if it knows which is the eastern one.
    """
    if east_first is None:
        # North to south is the server's own order, and is taken as it is. For south to north,
        # take the narrower of the two possible boxes.
        is_northward = first[1] < second[1]
        is_whole_globe = (first[0], second[0]) == (180, -180)
        east_first = is_northward and (0 < first[0] - second[0] <= 180 or is_whole_globe)
    west, east = (second[0], first[0]) if east_first else (first[0], second[0])
    return box(west, min(first[1], second[1]), east, max(first[1], second[1]))


def shape(kind: str, points: list[Point]) -> Shape:
    points = [point for point, _ in itertools.groupby(map(on_globe, points))]
    if kind == "polygon" and points[1:] and points[0] == points[-1]:
        points.pop()
    if len(points) == 1:
        return {"type": "point", "coordinates": list(points[0])}
    if kind != "polygon" or len(points) == 2:
        kind = "linestring" if kind == "polygon" else kind
        return {"type": kind, "coordinates": list(map(list, points))}
    ring = [*points, points[0]]
    edges = list(itertools.pairwise(ring))
    flat = not any(turn(*edges[0], point) for point in points)
    if flat or any(_cross(*pair) for pair in itertools.combinations(edges, 2)):
        raise UnusableValue("the polygon has no area, or crosses itself")
    return {"type": kind, "coordinates": [list(map(list, ring))]}


def read_box(element: Element, order: AxisOrder, warn: Callable[[str], None]) -> Shape | None:
    """ISO and FGDC name a box's bounds. For an OWS box, its CRS says which axis is first."""
    if names := _NAMED_BOUNDS.get(local_name(element)):
        bounds = [_text(element, name) for name in names.split()]
        return box(*map(number, bounds)) if any(bounds) else None
    if local_name(element) == "EX_BoundingPolygon":
        return _box_around(element, order)
    if not (corners := _corners(element)):
        return None
    a, b, c, d = corners
    used = _declared_order(element) if order == "auto" else order
    bounded = {"lon-lat": (a, b, c, d), "lat-lon": (b, a, d, c), "east-south": (c, b, a, d)}[used]
    try:
        result = box(*bounded)
    except UnusableValue as reason:
        raise UnusableValue(f"{reason}{_ADVICE}") from None
    if order == "auto":
        _check_direction(*bounded[::2], warn)
    return result


def _box_around(polygon: Element, order: AxisOrder) -> Shape | None:
    points: list[Point] = []
    for element in polygon.iter("{*}posList", "{*}pos", "{*}coordinates"):
        around = [element, *element.iterancestors()]
        crs, size = (
            next((each.get(name) for each in around if each.get(name)), "")
            for name in ("srsName", "srsDimension")
        )
        if not crs and order == "auto":
            raise UnusableValue("the polygon names no CRS; set csw.axis_order")
        words = (element.text or "").split()
        step = 3 if size == "3" or (words and words[0].count(",") == 2) else 2
        numbers = [number(text) for word in words for text in word.split(",") if text]
        pairs = zip(numbers[::step], numbers[1::step], strict=False)
        is_lat_first = (_order_of(crs) if order == "auto" else order) == "lat-lon"
        points += [(b, a) if is_lat_first else (a, b) for a, b in pairs]
    if not points:
        return None
    lons, lats = zip(*points, strict=True)
    return box(min(lons), min(lats), max(lons), max(lats))


def order_read(element: Element, points: list[Point]) -> AxisOrder | None:
    """How a mapping has read an OWS box, if its points are that box's corners as they stand."""
    with suppress(UnusableValue):
        if corners := _corners(element):
            firsts, seconds = set(corners[::2]), set(corners[1::2])
            read = {lon for lon, _ in points}, {lat for _, lat in points}
            if read == (firsts, seconds):
                return "lon-lat"
            if read == (seconds, firsts):
                return "lat-lon"
    return None


def check_axis_order(element: Element, read: AxisOrder, warn: Callable[[str], None]) -> None:
    """Warn if a mapping file reads the axes in another order than the box's CRS declares."""
    a, b, c, d = _corners(element)
    if (crs := element.get("crs", "").strip()) and (a, c) != (b, d):
        try:
            declared = _declared_order(element)
        except UnusableValue as reason:
            return warn(str(reason))
        if declared != read:
            return warn(
                f"the mapping reads the box as {read}, but its CRS, {crs[:80]}, is {declared};"
                f" set csw.axis_order to {declared} to follow the CRS, or to {read} if it is wrong"
            )
    _check_direction(*((a, c) if read == "lon-lat" else (b, d)), warn)


def _check_direction(west: float, east: float, warn: Callable[[str], None]) -> None:
    if 0 < west - east < 180:
        warn(f"the box runs the long way round, from {west:g} east to {east:g}{_ADVICE}")


def _corners(element: Element) -> list[float]:
    lower, upper = (_text(element, name).split() for name in ("LowerCorner", "UpperCorner"))
    if (lower or upper) and (len(lower) < 2 or len(upper) < 2):
        raise UnusableValue("a corner of the box lacks a coordinate")
    return [number(text.rstrip(",")) for text in (*lower[:2], *upper[:2])]


def _declared_order(element: Element) -> AxisOrder:
    is_fixed = local_name(element) == "WGS84BoundingBox"
    return "lon-lat" if is_fixed else _order_of(element.get("crs", "").strip())


def _order_of(crs: str) -> AxisOrder:
    # The last is an old label, which by convention puts longitude first.
    if not crs or re.search(r"(?i)CRS:*(?:84|83|27)h?$|OGC:2:84$|epsg\.xml#4\d\d\d$", crs):
        return "lon-lat"
    code = re.search(r"(?i)EPSG.*?(\d+)\W*$", crs)
    in_degrees = code and (4000 <= int(code[1]) < 5000 or int(code[1]) in _GEOGRAPHIC)
    if in_degrees or re.search(r"(?i)WGS ?(?:19)?84$", crs):
        return "lat-lon"
    raise UnusableValue(f"the box's CRS, {crs[:80]}, is not known to be in degrees{_ADVICE}")


def _text(element: Element, name: str) -> str:
    child = element.find(f"{{*}}{name}")
    return "" if child is None else "".join(child.itertext()).strip()


def on_globe(point: Point) -> Point:
    lon, lat = point
    if abs(lon) > 180 + _OVERSHOOT or abs(lat) > 90 + _OVERSHOOT:
        raise UnusableValue(f"longitude {lon:g}, latitude {lat:g} is not on the globe")
    return max(-180.0, min(lon, 180.0)), max(-90.0, min(lat, 90.0))


def _line(west: float, south: float, east: float, north: float) -> list[list[float]]:
    # A server may take a segment of over 180 degrees the short way round.
    middle = [[(west + east) / 2, south]] if east - west > 180 else []
    return [[west, south], *middle, [east, north]]


def turn(a: Point, b: Point, c: Point) -> float:
    return (b[0] - a[0]) * (c[1] - a[1]) - (b[1] - a[1]) * (c[0] - a[0])


def _cross(one: tuple[Point, Point], other: tuple[Point, Point]) -> bool:
    def separates(edge: tuple[Point, Point], ends: tuple[Point, Point]) -> bool:
        return turn(*edge, ends[0]) * turn(*edge, ends[1]) < 0

    return separates(one, other) and separates(other, one)
