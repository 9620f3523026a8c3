"""Lay a migration's body, or a template, over the definition of an existing index."""

import json
import logging
import re
from collections.abc import Iterator
from typing import Any

from esx import UsageError
from esx.cluster import Index, Json, mapped_fields, merge_mappings, portable_settings

_COMPONENT = re.compile(r"index\.(?:analysis\.[^.]+|similarity)\.[^.]+\.")
_OBJECTS = ("object", "nested")
# The types that can have multi-fields and be copied to other fields.
_SCALARS = re.compile(
    r".*text|keyword|wildcard|long|integer|short|byte|double|.*float|unsigned_long|date|date_nanos"
    r"|boolean|ip|version"
)
# Types that read values alike, and the parameters which say how.
_FAMILIES = {
    "date|date_nanos": "format locale null_value ignore_malformed index doc_values meta",
    "long|integer|short|byte|double|.*float": (
        "coerce null_value ignore_malformed index doc_values meta"
    ),
    ".*long|integer|short|byte|double|.*float": "null_value ignore_malformed index doc_values meta",
    "text|annotated_text|search_as_you_type": (
        "analyzer search_analyzer search_quote_analyzer similarity index meta"
    ),
    "keyword|wildcard": "null_value",
}
_SEARCH_ANALYZERS = ("search_analyzer", "search_quote_analyzer")
# Parts of a mapping that hold entries by name.
_COLLECTIONS = ("dynamic_templates", "runtime", "_meta")
_CRAWL_ANALYSIS = re.compile(r"index\.analysis\.[^.]+\.esx_")
_GUESSED_TEXT = {"type": "text", "fields": {"keyword": {"type": "keyword", "ignore_above": 256}}}


def successor(old: Index, body: Json, *, replace_mappings: bool) -> Json:
    """The definition of the index that takes the place of `old`."""
    given = body.get("mappings", {})
    if replace_mappings and "mappings" in body:
        # A crawl knows its documents by the `esx` object.
        stamp = {k: v for k, v in old.mappings.get("properties", {}).items() if k == "esx"}
        mappings = given | {"properties": stamp | given.get("properties", {})}
        mappings["_meta"] = old.meta | given.get("_meta", {})
    else:
        mappings = _patched(old.mappings, given)
    meta = mappings.get("_meta", {})
    if "dynamic" in given and isinstance(meta.get("esx"), dict):
        # A crawl may add fields to a closed mapping only if it closed that mapping itself.
        mappings["_meta"] = meta | {"esx": meta["esx"] | {"own_dynamic": False}}
    kept = portable_settings(old.settings, same_cluster=True)
    settings = _settings_over(kept, body.get("settings", {}), whole_components=replace_mappings)
    return {"settings": settings, "mappings": mappings}


def under_template(definition: Json, template: Json) -> Json:
    """A definition in which whatever the template says holds, and the rest is as it was."""
    ours, theirs = definition["mappings"], template["mappings"]
    settings = _settings_over(definition["settings"], template["settings"], whole_components=True)
    ours = _left_open(ours, theirs, guesses=not theirs.get("dynamic_templates"))
    mappings = merge_mappings(
        ours, theirs, should_merge=lambda _, a, b: _is_object(a) and _is_object(b)
    )
    return {"settings": settings, "mappings": mappings | _collections(ours, theirs)}


def united(first: Json, second: Json, index: str) -> Json:
    """The mapping for the documents of two sources. `index` is the name of the second."""

    def agree(name: str, known: Json, field: Json) -> bool:
        # Under another format, a date is still accepted, but as another day.
        for key, default in (("type", "object"), ("format", None), ("locale", None)):
            if known.get(key, default) != field.get(key, default):
                raise UsageError(
                    f"{index} gives {name} another {key} than the other sources do."
                    " Create the target first, with esx create-index."
                )
        return True

    mappings = merge_mappings(first, second, should_merge=agree) | _collections(first, second)
    earlier = dict(mapped_fields(first))
    for name, field in mapped_fields(mappings):
        if "fields" in earlier.get(name, {}):
            field["fields"] = earlier[name]["fields"] | field["fields"]
    return mappings


def without_crawl_analysis(definition: Json) -> Json:
    """A crawl's index as it would have been created on a server that lacks esx's filters."""

    def is_own(field: Json, key: str = "analyzer") -> bool:
        return any(str(field.get(each)).startswith("esx_") for each in ("analyzer", key))

    def plain(part: Any) -> Any:
        if isinstance(part, list):
            return list(map(plain, part))
        if not isinstance(part, dict):
            return part
        kept = {k: v for k, v in part.items() if not (k.endswith("analyzer") and is_own(part, k))}
        if isinstance(subs := kept.get("fields"), dict):
            kept["fields"] = {n: f for n, f in subs.items() if not (type(f) is dict and is_own(f))}
        return {key: plain(value) for key, value in kept.items()}

    settings = {k: v for k, v in definition["settings"].items() if not _CRAWL_ANALYSIS.match(k)}
    return {"settings": settings, "mappings": plain(definition["mappings"])}


def differences(old: Index, new: Index) -> list[str]:
    """A line for each field, rule or setting that is added (+), removed (-) or changed (~)."""
    before, after = dict(_entries(old)), dict(_entries(new))
    lines = []
    for key in sorted(before.keys() | after.keys()):
        shown = [
            json.dumps(each[key], ensure_ascii=False) for each in (before, after) if key in each
        ]
        if before.get(key) != after.get(key):
            sign = "+" if key not in before else "-" if key not in after else "~"
            lines.append(f"{sign} {key}: {' -> '.join(shown)}")
    return lines


def _collections(under: Json, over: Json) -> Json:
    """What two whole mappings both hold by name, such as dynamic templates. `over` wins."""
    return {
        key: _patched(under, {key: over[key]})[key]
        if key == "dynamic_templates"
        else under[key] | over[key]
        for key in _COLLECTIONS
        if key in under and key in over
    }


def _patched(under: Json, over: Json) -> Json:
    """`over` merged into a mapping, a field or a parameter of one. A null removes."""
    merged = _kept_for(under, over)
    if over.get("analyzer", merged.get("analyzer")) != merged.get("analyzer"):
        _drop_search_analyzers(merged, over)
    for key, value in over.items():
        if value is None:
            merged.pop(key, None)
        elif key in ("properties", "fields", "runtime") and isinstance(value, dict):
            flat = key != "properties" or str(merged.get("subobjects")).lower() == "false"
            merged[key] = _patched_fields(merged.get(key, {}), value, flat=flat)
        elif key == "dynamic_templates":
            # The first that matches applies, so new ones go first.
            known = {name: each for each in merged.get(key, ()) for name in each}
            given = {name: each for each in value for name in each}
            added = [each for name, each in given.items() if name not in known]
            merged[key] = added + [given.get(name, each) for name, each in known.items()]
        elif isinstance(value, dict) and isinstance(merged.get(key), dict):
            merged[key] = _patched(merged[key], value)
        else:
            merged[key] = value
    return merged


def _drop_search_analyzers(field: Json, over: Json) -> None:
    """They were chosen for the old analyzer, and may give terms that the new one never writes."""
    for key in _SEARCH_ANALYZERS:
        if key not in over and (old := field.pop(key, None)) and not old.startswith("esx_"):
            logging.getLogger("esx").warning(
                "The %s %s goes with the old analyzer. To keep it, name it in the body.", key, old
            )


def _patched_fields(under: Json, over: Json, *, flat: bool) -> Json:
    fields = dict(under)
    for name, field in over.items():
        parent, dot, rest = name.partition(".")
        if dot and not flat and name not in fields and parent in fields:
            inner = "properties" if _is_object(fields[parent]) else "fields"
            fields[parent] = _patched(fields[parent], {inner: {rest: field}})
        elif field is None:
            fields.pop(name, None)
        else:
            fields[name] = _patched(fields.get(name, {}), field)
    return fields


def _kept_for(under: Json, over: Json) -> Json:
    """All of a field or, if its type changes, the parameters that suit the new type too."""
    was = under.get("type", "object")
    becomes = over.get("type", "object" if "properties" in over and not _is_object(under) else was)
    if becomes == was:
        return dict(under)
    keys: tuple[str, ...] = ()
    if was in _OBJECTS and becomes in _OBJECTS:
        keys = ("properties", "dynamic")
    elif _SCALARS.fullmatch(str(becomes)):
        keys = ("fields", "copy_to", "store")
    for types, parameters in _FAMILIES.items():
        if re.fullmatch(types, str(was)) and re.fullmatch(types, str(becomes)):
            keys += tuple(parameters.split())
    return {key: under[key] for key in keys if key in under}


def _left_open(ours: Json, theirs: Json, *, guesses: bool) -> Json:
    """`ours` without the fields that the template's `dynamic` or dynamic templates decide."""
    closed = str(theirs.get("dynamic")).lower() in ("strict", "false")
    known = theirs.get("properties", {})
    fields = {
        name: _left_open(field, known.get(name, {}), guesses=guesses)
        for name, field in ours.get("properties", {}).items()
        if name in known or not (closed or (field == _GUESSED_TEXT and not guesses))
    }
    return ours | {"properties": fields} if "properties" in ours else ours


def _settings_over(under: Json, over: Json, *, whole_components: bool) -> Json:
    """An analyzer, filter or the like keeps its other settings, unless its type changes."""
    dropped = [f"{key}." for key, value in over.items() if value is None]
    for key, value in over.items():
        if component := _COMPONENT.match(key):
            retyped = key == f"{component[0]}type" and value != under.get(key, "custom")
            if whole_components or retyped:
                dropped.append(component[0])
    if "index.number_of_shards" in over:
        dropped.append("index.number_of_routing_shards")
    kept = {key: value for key, value in under.items() if not key.startswith(tuple(dropped))}
    return {key: value for key, value in (kept | over).items() if value is not None}


def _entries(index: Index) -> Iterator[tuple[str, Any]]:
    for key, value in portable_settings(index.settings, same_cluster=True).items():
        yield f"setting {key}", value
    for key, value in index.mappings.items():
        if key not in ("properties", "_meta"):
            yield f"mapping {key}", value
    for name, field in mapped_fields(index.mappings):
        yield (
            f"field {name}",
            {"type": "object"} | {k: field[k] for k in field if k != "properties"},
        )


def _is_object(field: Json) -> bool:
    return field.get("type", "object") in _OBJECTS
