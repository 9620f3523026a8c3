"""Find or create an index in a cluster, and complete its mapping."""

import logging
from contextlib import suppress
from dataclasses import dataclass
from fnmatch import fnmatchcase
from itertools import count

import msgspec

from esx.cluster import (
    Cluster,
    Index,
    Json,
    Refusal,
    find_indices,
    flat_settings,
    path,
    write_index,
)
from esx.errors import UsageError
from esx.job import digest
from esx.plan import Plan
from esx.targets.fields import SearchFields

log = logging.getLogger("esx")


# The rest of a stamp is only ever read from `_source`.
_STAMP = {
    "dynamic": False,
    "properties": {
        "owner": {"type": "keyword"},
        "index": {"type": "keyword"},
        "truncated": {"type": "boolean"},
    },
}


@dataclass(frozen=True)
class WriteIndex:
    """The index that receives what is written to a name."""

    index: Index
    is_alias: bool
    #: The name under which exactly this index can be read, unfiltered.
    readable: str


def find_write_index(cluster: Cluster, name: str) -> WriteIndex | None:
    indices = find_indices(cluster, name)
    if not indices:
        return None
    if any(index.data_stream for index in indices):
        raise UsageError(f"{name} is a data stream, which cannot be updated. Choose another index.")
    index = write_index(indices, name)
    if index is None:
        names = ", ".join(each.name for each in indices)
        raise UsageError(
            f"The alias {name} has no write index among {names}."
            " Set is_write_index on one of them, or name that index."
        )
    shows_exactly_it = len(indices) == 1 and "filter" not in index.aliases.get(name, {})
    return WriteIndex(
        index, is_alias=index.name != name, readable=name if shows_exactly_it else index.name
    )


def create_index(cluster: Cluster, name: str, plan: Plan) -> WriteIndex:
    """Create NAME_1 behind the alias NAME, or take the next number if that one is in other use."""
    for number in count(1):
        concrete = f"{name}_{number}"
        try:
            cluster.request("PUT", path(concrete), _creation(cluster, name, concrete, plan))
        except Refusal as refusal:
            # Another job may have won the race, or this request may have run twice.
            if found := find_write_index(cluster, name):
                return found
            plain = _without_shapes(plan.index.mappings)
            if "geo_shape" in refusal.reason and plain != plan.index.mappings:
                log.warning("This server has no geo_shape: shapes are stored, but not searchable.")
                index = msgspec.structs.replace(plan.index, mappings=plain)
                return create_index(cluster, name, msgspec.structs.replace(plan, index=index))
            if "already exists" not in refusal.reason:
                raise UsageError(f"Cannot create the index {concrete}: {refusal}") from None
            if _lost_its_alias(find_write_index(cluster, concrete), name):
                cluster.request("PUT", path(concrete, "_alias", name))
        if found := find_write_index(cluster, name):
            return found
    raise AssertionError("unreachable")


def complete_mapping(cluster: Cluster, index: Index, plan: Plan) -> None:
    """Add what the mapping lacks, and change nothing that it has."""
    fields = _lacking_fields(index.mappings, plan)
    meta = _merged_meta(index.meta, plan)

    def put(change: Json) -> None:
        cluster.request("PUT", path(index.name, "_mapping"), change)

    if fields or meta != index.meta:
        try:
            put({"properties": fields, "_meta": meta})
        except Refusal:
            # Only the stamp is vital. A field may need an analyzer that this index lacks.
            if stamp := fields.pop("esx", None):
                put({"properties": {"esx": stamp}})
            for change in [{"_meta": meta}, *({"properties": {n: f}} for n, f in fields.items())]:
                with suppress(Refusal):
                    put(change)
    _check_stamp(index)


def _without_shapes(field: Json) -> Json:
    if field.get("type") == "geo_shape":
        return {"type": "object", "enabled": False}
    inner = {name: _without_shapes(each) for name, each in field.get("properties", {}).items()}
    return field | {"properties": inner} if inner else field


def _check_stamp(index: Index) -> None:
    stamp = index.mappings.get("properties", {}).get("esx", {})
    owner = stamp.get("properties", {}).get("owner", {"type": "keyword"})
    # Dynamic mapping, as after a copy into a bare index, makes text with a keyword sub-field.
    searchable = owner.get("type") == "keyword" or "keyword" in owner.get("fields", {})
    if not searchable or stamp.get("type", "object") != "object" or stamp.get("enabled") is False:
        raise UsageError(
            f"{index.name} maps `esx` in a way that hides who owns a document."
            " Leave that field out of the mapping, or map esx.owner as a keyword."
        )


def _lost_its_alias(found: WriteIndex | None, name: str) -> bool:
    """Whether esx made this index for the alias `name`, and somebody then removed the alias.

    An index that a migration left behind looks the same, but is blocked, and must not be reused.
    """
    if found is None:
        return False
    index = found.index
    blocks = [value for key, value in index.settings.items() if key.startswith("index.blocks.")]
    made_for_alias = index.meta.get("esx", {}).get("alias") == name
    return made_for_alias and not index.aliases and "true" not in blocks


def _creation(cluster: Cluster, name: str, concrete: str, plan: Plan) -> Json:
    """The body that creates an index. It overrides templates, so it leaves out what they say."""
    try:
        template = _template(cluster, concrete)
        # The server would not apply a template that matches only the name that the user knows.
        adopted = {} if template.get("mappings") else _template(cluster, name)
        theirs = template.get("mappings") or adopted.get("mappings") or {}
        fields = _lacking_fields(theirs, plan)
    except Refusal:
        # Templates are hidden from this user, so fields are added once they have been applied.
        template, adopted, theirs, fields = {}, {}, {}, {"esx": _STAMP}
    mappings = {key: value for key, value in plan.index.mappings.items() if key not in theirs}
    if theirs.get("properties"):
        mappings.pop("dynamic", None)
    meta = _merged_meta(theirs.get("_meta", {}), plan)
    meta["esx"] |= {"alias": name, "own_dynamic": "dynamic" in mappings}
    mappings |= {"properties": fields, "_meta": meta}
    preset = flat_settings(template.get("settings", {}))
    settings = {k: v for k, v in flat_settings(plan.index.settings).items() if k not in preset}
    return {
        "aliases": {name: {}},
        "settings": settings | flat_settings(adopted.get("settings", {})),
        "mappings": _overlay(adopted.get("mappings", {}), mappings),
    }


def _template(cluster: Cluster, name: str) -> Json:
    """The mappings and settings that templates would give an index of this name."""
    simulated = cluster.request("POST", path("_index_template", "_simulate_index", name))
    if template := (simulated or {}).get("template"):
        return dict(template)
    merged: Json = {}
    for legacy in sorted(cluster.request("GET", "/_template").values(), key=lambda t: t["order"]):
        if any(fnmatchcase(name, pattern) for pattern in legacy["index_patterns"]):
            merged = _overlay(merged, legacy)
    return merged


def _lacking_fields(present: Json, plan: Plan) -> Json:
    """The plan's fields and the stamp's that the mapping `present` lacks and may be given."""
    # A mapping that esx itself closed to new fields is still open to the connector's.
    if present.get("_meta", {}).get("esx", {}).get("own_dynamic"):
        present = present | {"dynamic": True}
    fields = _lacking(present, plan.index.mappings)
    stamp = present.get("properties", {}).get("esx", {})
    unmapped = _lacking(stamp | {"dynamic": True}, _STAMP)
    if unmapped and stamp.get("type", "object") == "object":
        fields["esx"] = {"dynamic": False, "properties": unmapped}
    return fields


def _lacking(present: Json, wanted: Json) -> Json:
    """The properties to add to an object. One that its author closed to new fields gets none."""
    closed = str(present.get("dynamic")).lower() in ("strict", "false")
    if closed or not present.get("enabled", True):
        return {}
    lacking = {}
    for name, field in wanted.get("properties", {}).items():
        known = present.get("properties", {}).get(name)
        if known is None:
            if name not in present.get("runtime", {}):
                lacking[name] = field
        elif known.get("type", "object") in ("object", "nested") and (
            inner := _lacking(known, field)
        ):
            lacking[name] = known | {"properties": inner}
    return lacking


def _merged_meta(present: Json, plan: Plan) -> Json:
    fields = SearchFields.of(plan)
    own = {"esx": {"layouts": {digest(fields, size=4): fields}}}
    plain = msgspec.json.decode(msgspec.json.encode([plan.index.meta, own]))
    return _overlay(present | plain[0], plain[1])


def _overlay(under: Json, over: Json) -> Json:
    return under | {
        key: _overlay(under[key], value)
        if isinstance(value, dict) and isinstance(under.get(key), dict)
        else value
        for key, value in over.items()
    }
