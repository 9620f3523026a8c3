"""Read and check mapping files."""

import hashlib
import re
from pathlib import Path
from typing import Any

from esx import UsageError
from esx_csw.mapping import geometry, model
from esx_csw.mapping.index import field_schema, properties_of
from esx_csw.mapping.model import Field, Mapping
from esx_csw.mapping.source import Section, read_yaml, typed
from esx_csw.mapping.values import check_for
from esx_csw.records import CSW, GMD
from esx_csw.xpath.compiler import Compiler
from esx_csw.xpath.program import Constant, Expression, XPathError

_BUILT_IN = (
    "iso-19139.yml",
    "dublin-core.yml",
    "iso-19115-3.yml",
    "fgdc.yml",
    "records-and-stac.yml",
)
_SCHEMA_SIGNS = {GMD: r"isotc211\.org|M[DI]_Metadata", CSW: r"purl\.org/dc/|cat/csw/2\.0\.2"}
_FAULTS_SHOWN = 5
_DEEPEST = 20


def load_mappings(paths: list[str]) -> list[Mapping]:
    """Without paths, the built-in ones. Raises UsageError with the faults of a file."""
    folder = Path(__file__).with_name("builtin")
    return [_load(path) for path in list(map(Path, paths)) or [folder / n for n in _BUILT_IN]]


def _load(path: Path) -> Mapping:
    try:
        data = path.read_bytes()
    except OSError as error:
        raise UsageError(f"Cannot read the mapping file {path}: {error.strerror}.") from None
    faults: list[str] = []
    file = _MappingReader(Section(read_yaml(data, str(path)), "", faults), str(path))
    mapping = file.mapping(hashlib.sha256(data).hexdigest())
    if faults:
        more = [f"and {len(faults) - _FAULTS_SHOWN} more"] if faults[_FAULTS_SHOWN:] else []
        raise UsageError(f"{path}: {'; '.join(faults[:_FAULTS_SHOWN] + more)}.")
    return mapping


class _MappingReader:
    """Compiles one mapping file. Faults gather in its sections, to be reported together."""

    def __init__(self, top: Section, path: str) -> None:
        self._top = top
        self._path = path
        self._expressions: list[str] = []
        if "namespaces" not in top:
            top.fault("namespaces is missing; list the prefixes, or write `namespaces: {}`")
        prefixes = top.section("namespaces")
        self._namespaces = {prefix: prefixes.text(prefix).strip() for prefix in prefixes.values}
        # Files bind `fn` to the address of the specification, where its namespace is meant.
        self._namespaces = {
            prefix: uri
            for prefix, uri in self._namespaces.items()
            if prefix
            and uri
            and uri.isprintable()
            and not (prefix == "fn" and "xpath-functions" in uri)
        }
        version = top.text("xpathversion", "2.0")
        if version not in ("1", "1.0", "2", "2.0"):
            top.fault(f"xpathversion must be 1.0 or 2.0, not {version}")
        self._compiler = Compiler(self._namespaces, version_1=version.startswith("1"))

    def mapping(self, digest: str) -> Mapping:
        top, index = self._top, self._top.section("index")
        applies = self._expression(top, "applicability_xpath", "true()")
        fields = top.section("mappings")
        if "mapping" in top and "mappings" not in top:
            top.fault("the fields belong under mappings, not mapping")
        entries = self._entries(fields, depth=0)
        identifiers = self._marked(fields, "identifier")
        if entries and len(identifiers) != 1:
            marked = " and ".join(identifiers) + " have" if identifiers else "none has"
            top.fault(f"exactly one field must have `identifier: true`, but {marked}")
        if len(locations := self._marked(fields, "location")) > 1:
            top.fault(f"only one field may have `location: true`, but {' and '.join(locations)} do")
        settings = index.values.get("settings")
        if isinstance(settings, str):
            settings = read_yaml(settings.encode(), f"{self._path}: index.settings")
        index_settings = typed(Section(settings, "index.settings", top.faults).values)
        return Mapping(
            name=top.text("name", "<unnamed>"),
            version=top.text("version", "1"),
            digest=digest,
            applies=applies,
            identifier=entries[identifiers[0]].select if identifiers else None,
            generates_id=top.flag("generate_id"),
            entries=list(entries.values()),
            suggest=self._suggest(top.section("suggest"), entries) if "suggest" in top else None,
            schemas=self._schemas(),
            tags=self._compiler.tags,
            index_name=index.text("name") or None,
            index_settings=index_settings.get("settings", index_settings),
            create=index.flag("create", True),
            dynamic=index.flag("dynamic_mapping"),
        )

    def _marked(self, fields: Section, key: str) -> list[str]:
        tables = (name for name, value in fields.values.items() if isinstance(value, dict))
        return [name for name in tables if fields.section(name).flag(key)]

    def _schemas(self) -> set[str]:
        text = " ".join(self._expressions)
        text += " ".join(uri for prefix, uri in self._namespaces.items() if f"{prefix}:" in text)
        return {schema for schema, sign in _SCHEMA_SIGNS.items() if re.search(sign, text)}

    def _expression(
        self, section: Section, key: str, default: str = "", at: str = "{}"
    ) -> Expression:
        text = section.text(key, default).strip()
        self._expressions.append(text)
        try:
            if text:
                return self._compiler.compile(at.format(text))
            section.fault(f"{key} is missing")
        except XPathError as error:
            section.fault(f'{key} "{" ".join(text.split())}" is not valid XPath: {error}')
        return Constant("")

    def _entries(self, fields: Section, depth: int, at: str = "{}") -> dict[str, Field]:
        if depth > _DEEPEST:
            raise UsageError(f"{self._path}: children are nested over {_DEEPEST} deep.")
        return {key: self._entry(key, fields.section(key), depth, at) for key in fields.values}

    def _entry(self, key: str, entry: Section, depth: int, at: str) -> Field:
        properties = entry.section("properties")
        name = properties.text("index_name") or entry.text("index_name") or key
        if name == "esx" and not depth:
            entry.fault("esx keeps its own data in a field of that name; choose another")
        common: dict[str, Any] = {
            "name": name,
            "select": self._expression(entry, "xpath", at=at),
            "as_list": entry.flag("as_list"),
        }
        if "condition" in entry:
            common["condition"] = self._expression(entry, "condition", at=at)
        # The other expressions of an entry for "/" start from the document, not its element.
        inner = "/({})" if entry.text("xpath").strip() == "/" else "{}"
        if "coordinates" in entry:
            return self._coordinates(entry, field_schema(properties, "geo_shape"), common, inner)
        if entry.flag("bounding_boxes"):
            return model.Boxes(schema=field_schema(properties, "geo_shape"), **common)
        if "children" in entry:
            children = list(self._entries(entry.section("children"), depth + 1, inner).values())
            schema = field_schema(properties, "object") | {"properties": properties_of(children)}
            return model.Objects(schema=schema, children=children, **common)
        schema = field_schema(properties, "text")
        if entry.flag("raw_xml"):
            return model.RawXml(schema=schema, **_output(entry), **common)
        replacements = [(r.text("replace"), r.text("with")) for r in entry.sections("replacements")]
        if not all(old for old, _ in replacements):
            entry.fault("each replacement needs a text to `replace`")
        return model.Text(
            schema=schema,
            replacements=replacements,
            split=entry.pattern("split") if entry.text("split") else None,
            check=check_for(schema),
            **common,
        )

    def _coordinates(
        self, entry: Section, schema: dict[str, Any], common: dict[str, Any], at: str
    ) -> Field:
        kind = entry.text("coordinates_type").lower()
        points = entry.section("coordinates").sections("points")
        if kind not in geometry.POINTS:
            entry.fault(f"coordinates need a coordinates_type: {', '.join(geometry.POINTS)}")
        elif not geometry.POINTS[kind][0] <= len(points) <= geometry.POINTS[kind][1]:
            entry.fault(f"coordinates of type {kind} cannot have {len(points)} points")
        sides = [_side(point.text("lon")) for point in points]
        return model.Coordinates(
            schema=schema,
            kind=kind,
            points=[
                (self._expression(point, "lon", at=at), self._expression(point, "lat", at=at))
                for point in points
            ],
            east_first={("east", "west"): True, ("west", "east"): False}.get(tuple(sides)),  # type: ignore[arg-type]
            **common,
        )

    def _suggest(self, suggest: Section, entries: dict[str, Field]) -> model.Suggest:
        options = suggest.section("mappingConfiguration")
        suggest.values.pop("mappingConfiguration", None)
        weight = options.text("weight", "1")
        if not weight.isdecimal():
            options.fault(f"weight must be a whole number, not {weight}")
        return model.Suggest(
            field_schema(suggest, "completion"),
            [entries[key].name if key in entries else key for key in options.texts("entries")],
            options.pattern("split", " "),
            # youngs reads only the misspelt key.
            options.texts("input_exlucdes") + options.texts("input_excludes"),
            options.texts("input_remove"),
            int(weight) if weight.isdecimal() else 1,
        )


def _side(expression: str) -> str | None:
    """Which side of a box an expression for a longitude reads, if its names tell."""
    signs = {"west": "LowerCorner|westB|westL", "east": "UpperCorner|eastB|eastL"}
    sides = [side for side, sign in signs.items() if re.search(sign, expression, re.IGNORECASE)]
    return sides[0] if len(sides) == 1 else None


def _output(entry: Section) -> dict[str, Any]:
    named = {
        each.text("name"): each.values.get("value") for each in entry.sections("output_properties")
    }
    output = Section(named, f"{entry.place}.output_properties", entry.faults)
    indent = output.flag("indent")
    declaration = f'<?xml version="1.0" encoding="{output.text("encoding", "UTF-8")}"?>'
    omitted = output.flag("omit-xml-declaration")
    if indent:
        declaration += "\n"
    return {"indent": indent, "declaration": "" if omitted else declaration}
