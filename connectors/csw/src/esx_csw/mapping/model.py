"""A compiled mapping file, and what each of its kinds of field makes of a record."""

import re
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from lxml import etree

from esx import Document, Skipped
from esx_csw.mapping import geojson, geometry
from esx_csw.mapping.values import UnusableValue
from esx_csw.records import Element, local_name
from esx_csw.settings import AxisOrder
from esx_csw.xpath.program import (
    Expression,
    Items,
    XPathError,
    XPathScope,
    is_node,
    is_true,
    text_of,
)

Json = dict[str, Any]
Warn = Callable[[str], None]


class RecordContext(NamedTuple):
    """What every field needs while one record is mapped."""

    scope: XPathScope
    axis_order: AxisOrder
    warn: Warn


@dataclass(kw_only=True)
class Field:
    """One entry of a mapping file. `select` finds its nodes, and `schema` maps it in the index."""

    name: str
    select: Expression
    schema: Json
    condition: Expression | None = None
    as_list: bool = False

    def values(self, found: Items, context: RecordContext) -> Items:
        raise NotImplementedError

    def is_wanted(self, node: Element, scope: XPathScope) -> bool:
        if self.condition is None:
            return True
        found = self.condition(node, scope)
        if found and is_node(found[0]):
            return any(text_of(item).strip() for item in found)
        return is_true(found)

    def leave_out(self, reason: Exception, context: RecordContext) -> None:
        context.warn(f"left out of {self.name}: {reason}")


@dataclass(kw_only=True)
class Text(Field):
    """`check` gives a value as the field's type takes it, or raises Unusable."""

    replacements: list[tuple[str, str]] = field(default_factory=list)
    split: re.Pattern[str] | None = None
    check: Callable[[str], str] | None = None

    def values(self, found: Items, context: RecordContext) -> Items:
        texts = list(map(text_of, found))
        for old, new in self.replacements:
            texts = [text.replace(old, new) for text in texts]
        if self.split:
            texts = [part for text in texts for part in split_text(self.split, text)]
        texts = list(filter(None, map(str.strip, texts)))
        if self.check is None:
            return texts
        usable = []
        for text in texts:
            try:
                usable.append(self.check(text))
            except UnusableValue as reason:
                self.leave_out(reason, context)
        return usable


@dataclass(kw_only=True)
class Objects(Field):
    children: list[Field]

    def values(self, found: Items, context: RecordContext) -> Items:
        objects = (fields_of(self.children, _element(item), context) for item in found)
        return list(filter(None, objects))


@dataclass(kw_only=True)
class RawXml(Field):
    declaration: str
    indent: bool

    def values(self, found: Items, context: RecordContext) -> Items:
        if not found or not etree.iselement(found[0]):
            return [text_of(item) for item in found[:1]]
        data = etree.tostring(found[0], encoding="utf-8", with_tail=False)
        bare = etree.fromstring(data, etree.XMLParser(remove_blank_text=True))
        text = etree.tostring(bare, encoding=str, pretty_print=self.indent).rstrip()
        return [self.declaration + text]


@dataclass(kw_only=True)
class Coordinates(Field):
    """`points` are pairs of longitude and latitude. For `east_first`, see `geometry.envelope`."""

    kind: str
    points: list[tuple[Expression, Expression]]
    east_first: bool | None

    def values(self, found: Items, context: RecordContext) -> Items:
        if not found:
            return []
        node, scope = _element(found[0]), context.scope
        items = [next(iter(axis(node, scope)), "") for point in self.points for axis in point]
        texts = [str(item) if isinstance(item, float) else text_of(item) for item in items]
        # As for an extent that is only a place's name.
        if all(text in ("", "nan") for text in texts) and not re.search(r"\d", text_of(node)):
            return []
        numbers = list(map(geometry.number, texts))
        points = list(zip(numbers[::2], numbers[1::2], strict=True))
        order = context.axis_order
        if read := geometry.order_read(node, points):
            if order == "auto":
                geometry.check_axis_order(node, read, context.warn)
            elif self.kind == "envelope":
                return [geometry.read_box(node, order, context.warn)]
            elif (read == "lat-lon") != (order == "lat-lon"):
                points = [(lat, lon) for lon, lat in points]
        if self.kind == "envelope":
            return [geometry.envelope(*points, east_first=self.east_first)]
        shape = geometry.shape(self.kind, points)
        return [shape["coordinates"] if self.schema["type"] == "geo_point" else shape]


@dataclass(kw_only=True)
class Boxes(Field):
    """One shape from all the matched OWS, ISO or FGDC bounding boxes, or from GeoJSON."""

    def values(self, found: Items, context: RecordContext) -> Items:
        shapes: list[Json] = []
        elements = list(map(_element, found))
        # A record's polygons lie within its boxes, if it has both.
        boxes = [each for each in elements if local_name(each) == "EX_GeographicBoundingBox"]
        for element in elements:
            if boxes and local_name(element) == "EX_BoundingPolygon":
                continue
            try:
                if element.tag == "geojson":
                    shapes += geojson.shapes(element.text)
                elif shape := geometry.read_box(element, context.axis_order, context.warn):
                    shapes.append(shape)
            except UnusableValue as reason:
                self.leave_out(reason, context)
        shapes = _distinct(shapes)
        return [{"type": "geometrycollection", "geometries": shapes}] if shapes[1:] else shapes


@dataclass
class Suggest:
    """Inputs for a completion field, from the words of other fields."""

    schema: Json
    entries: list[str]
    split: re.Pattern[str]
    excludes: list[str]
    removals: list[str]
    weight: int

    def values(self, fields: Json) -> Items:
        suggestions = []
        for name in self.entries:
            texts = [text for text in _listed(fields.get(name, [])) if isinstance(text, str)]
            words = [word.strip() for text in texts for word in split_text(self.split, text)]
            words = [word for word in words if not self._is_excluded(word)]
            for removal in self.removals:
                words = [word.replace(removal, "").strip() for word in words]
            if inputs := list(filter(None, words)):
                suggestions.append({"input": inputs, "weight": self.weight})
        return suggestions

    def _is_excluded(self, word: str) -> bool:
        return any(
            word.lower() == exclude.lower() or _matches(exclude, word) for exclude in self.excludes
        )


@dataclass(kw_only=True)
class Mapping:
    """`schemas` are the CSW output schemas whose records its expressions read."""

    name: str
    version: str
    digest: str
    applies: Expression
    identifier: Expression | None
    generates_id: bool
    entries: list[Field]
    suggest: Suggest | None
    schemas: set[str]
    tags: set[str]
    index_name: str | None
    index_settings: Json
    create: bool
    dynamic: bool

    def document(self, context: RecordContext, place: str) -> Document | Skipped:
        """`place` says where the record was found, in case it has no identifier."""
        record = context.scope.root
        if self.identifier is None:
            return Skipped(f"the mapping {self.name} has no fields")
        texts = (text_of(item).strip() for item in self.identifier(record, context.scope))
        identifier = next(filter(None, texts), None)
        if not (identifier or self.generates_id):
            return Skipped(f"the mapping {self.name} finds no identifier in it", warning=True)
        fields = fields_of(self.entries, record, context)
        if self.suggest and (suggestions := self.suggest.values(fields)):
            fields["suggest"] = suggestions if suggestions[1:] else suggestions[0]
        return Document(identifier or place, fields, verbatim_id=bool(identifier))


def fields_of(entries: list[Field], node: Element, context: RecordContext) -> Json:
    fields: Json = {}
    scope = context.scope
    for entry in entries:
        try:
            if not entry.is_wanted(node, scope) or not (found := entry.select(node, scope)):
                continue
            values = entry.values(found, context)
        except (XPathError, UnusableValue) as reason:
            entry.leave_out(reason, context)
            continue
        if entry.name in fields:
            # `index_name` may send several entries to one field.
            values = _listed(fields[entry.name]) + values
        if values:
            plural = entry.as_list or len(values) > 1 or getattr(entry, "split", None)
            values = _distinct(values) if entry.as_list else values
            fields[entry.name] = values if plural else values[0]
    return fields


def split_text(pattern: re.Pattern[str], text: str) -> list[str]:
    """Split as Java does, without the pattern's groups."""
    return pattern.split(text)[:: pattern.groups + 1]


def _matches(pattern: str, word: str) -> bool:
    try:
        return re.fullmatch(pattern, word) is not None
    except re.error:
        return False  # It is a plain word, such as "(".


def _listed(value: Any) -> Items:
    return value if isinstance(value, list) else [value]


def _distinct(values: Items) -> Items:
    return list({repr(value): value for value in values}.values())


def _element(item: Any) -> Element:
    """lxml evaluates only from elements, so other items get a stand-in with their text."""
    if etree.iselement(item) and isinstance(item.tag, str):
        return item
    stand_in = etree.Element("value")
    stand_in.text = text_of(item)
    return stand_in
