"""The index that some mappings need."""

from collections.abc import Iterator
from datetime import UTC, datetime
from typing import Any

from esx import IndexPlan, Layout, UsageError
from esx.cluster import modern_field
from esx.formats import iso_time
from esx_csw.mapping.model import Field, Json, Mapping, Objects, Text
from esx_csw.mapping.source import Section, typed
from esx_csw.mapping.values import ISO_FORMAT

# At four bytes a character, the most that is sure to fit in a Lucene term.
_LONGEST_KEYWORD = 8191


def field_schema(properties: Section, default_type: str) -> Json:
    """An entry's `properties`, as today's servers take them."""
    written = typed(properties.values)
    kind = properties.text("type", default_type)
    if default_type != "text" and kind in ("text", "string"):
        kind = default_type
    for key in ("fields", "properties"):
        written.pop(key, None)
        if (inner := properties.section(key)).values:
            written[key] = {
                name: field_schema(field, "object" if "properties" in field else "text")
                for name, field in zip(inner.values, map(inner.section, inner.values), strict=True)
            }
    if "copy_to" in written:
        written["copy_to"] = properties.texts("copy_to")
    # Files that say `text` still carry the options of `string`.
    schema = modern_field(written | {"type": "string" if kind == "text" else kind})
    if schema["type"] in ("text", "keyword"):
        for option in ("format", "ignore_malformed"):
            schema.pop(option, None)
    if schema["type"] == "keyword":
        schema.setdefault("ignore_above", _LONGEST_KEYWORD)
    if schema["type"] == "geo_shape":
        schema.pop("store", None)
    if schema["type"] in ("date", "date_nanos"):
        # Whatever date passes our check and not the server's must not cost the record.
        schema.setdefault("ignore_malformed", True)
        if "format" in schema and ISO_FORMAT not in str(schema["format"]):
            schema["format"] = f"{schema['format']}||{ISO_FORMAT}"
    return schema


def properties_of(entries: list[Field]) -> Json:
    """Where several entries write one field, the first says how it is mapped."""
    return {entry.name: entry.schema for entry in reversed(entries)}


def index_plan(mappings: list[Mapping]) -> IndexPlan:
    entries = [entry for mapping in mappings for entry in mapping.entries]
    properties = properties_of(entries)
    for mapping in mappings:
        if mapping.suggest:
            properties.setdefault("suggest", mapping.suggest.schema)
    # With dynamic mapping off, a server would never make the target of a `copy_to`.
    for _, entry in _leaves(entries):
        for target in entry.schema.get("copy_to", []):
            if target.partition(".")[0] not in properties:
                properties[target] = {"type": "text"}
    now = iso_time(datetime.now(UTC))
    history = _History(
        [{"name": m.name, "version": _version(m.version), "created": now} for m in mappings]
    )
    return IndexPlan(
        mappings={"dynamic": any(m.dynamic for m in mappings), "properties": properties},
        settings={k: v for m in reversed(mappings) for k, v in m.index_settings.items()},
        name=next((m.index_name for m in mappings if m.index_name), None),
        create=all(m.create for m in mappings),
        meta=history.meta,
        check=history.check,
    )


def layout(mappings: list[Mapping]) -> Layout:
    leaves = list(_leaves([entry for mapping in mappings for entry in mapping.entries]))
    searched = dict.fromkeys(
        path
        for path, entry in leaves
        if isinstance(entry, Text)
        and entry.schema["type"] in ("text", "keyword")
        and entry.schema.get("index", True)
    )
    titles = [path for path in searched if path == "title"] or [
        path for path in searched if "title" in path.lower() and "alternat" not in path.lower()
    ]
    title = tuple(titles[:1]) or ("title",)
    dates = dict.fromkeys(path for path, entry in leaves if entry.schema.get("type") == "date")
    return Layout(
        title=title,
        text=tuple(path for path in searched if path not in title),
        date=tuple(sorted(dates, key=lambda path: "modif" not in path.lower())[:2]),
    )


class _History:
    """`_meta.csw.mappings`: which mappings have written to an index, and since when."""

    def __init__(self, ours: list[Json]) -> None:
        self._ours = ours
        self.meta: Json = {"csw": {"mappings": ours}}

    def check(self, meta: Json) -> None:
        known: list[Json] = meta.get("csw", {}).get("mappings", [])
        for mapping in self._ours:
            # A mapping that is new here is held against the index's others, as youngs does.
            peers = [each for each in known if each["name"] == mapping["name"]]
            if not peers and not any(o["name"] == k["name"] for o in self._ours for k in known):
                peers = known
            if peers and not any(each["version"] == mapping["version"] for each in peers):
                raise UsageError(
                    f"The index holds version {peers[0]['version']} of the mapping"
                    f" {peers[0]['name']}, and this is version {mapping['version']} of"
                    f" {mapping['name']}. Harvest into a new index (--to URL/NEW_INDEX, or"
                    " --set elasticsearch.index=NEW_INDEX), or delete this one and run again."
                )
        names = {each["name"] for each in known}
        added = [mapping for mapping in self._ours if mapping["name"] not in names]
        self.meta["csw"] = {"mappings": known + added}


def _version(text: str) -> Any:
    return int(text) if text.isdecimal() else text


def _leaves(entries: list[Field], prefix: str = "") -> Iterator[tuple[str, Field]]:
    for entry in entries:
        if isinstance(entry, Objects):
            yield from _leaves(entry.children, f"{prefix}{entry.name}.")
        else:
            yield prefix + entry.name, entry
