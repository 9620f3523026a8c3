"""Translate mappings from Elasticsearch 1 to 7 into what every supported server accepts."""

import re
from collections.abc import Mapping
from typing import Any

from esx.cluster.mappings import merge_mappings

_ROOT_KEYS = {
    "properties",
    "dynamic",
    "dynamic_templates",
    "dynamic_date_formats",
    "date_detection",
    "numeric_detection",
    "enabled",
    "runtime",
    "derived",
    "subobjects",
}
_REMOVED_FROM_ROOT = {
    "_all",
    "_analyzer",
    "_boost",
    "_field_names",
    "_id",
    "_index",
    "_parent",
    "_timestamp",
    "_ttl",
    "_type",
    "_uid",
    "analyzer",
    "include_in_all",
    "index_analyzer",
    "search_analyzer",
}
_REMOVED_FROM_FIELDS = {
    "boost",
    "distance_error_pct",
    "geohash",
    "geohash_precision",
    "geohash_prefix",
    "include_in_all",
    "index_name",
    "lat_lon",
    "numeric_resolution",
    "payloads",
    "points_only",
    "postings_format",
    "precision",
    "precision_step",
    "strategy",
    "tree",
    "tree_levels",
}
_ONLY_FOR_TEXT = {
    "analyzer",
    "fielddata",
    "position_increment_gap",
    "search_analyzer",
    "search_quote_analyzer",
    "term_vector",
}
_ONLY_FOR_KEYWORDS = {"doc_values", "ignore_above", "null_value"}
_YES, _NO = ("yes", "true", "on", "analyzed", "not_analyzed"), ("no", "false", "off")
# At four bytes a character, the most that is sure to fit in a Lucene term.
_LONGEST_KEYWORD = 8191


def modern_mappings(mappings: Mapping[str, Any]) -> dict[str, Any]:
    """Translate an index's `mappings`. The fields of several types are merged, the first winning.

    Modern mappings come back equal. `index_name` is dropped: renaming a field is left to the
    caller, who also writes the documents.
    """
    if _has_types(mappings):
        merged: dict[str, Any] = {}
        for name in sorted(mappings, key=lambda name: name == "_default_"):
            merged = merge_mappings(
                modern_mappings(mappings[name]), merged, should_merge=_has_fields
            )
        return merged
    root = {key: value for key, value in mappings.items() if key not in _REMOVED_FROM_ROOT}
    if "properties" in root:
        root["properties"] = _modern_fields(root["properties"])
    if root.get("dynamic_date_formats"):
        root["dynamic_date_formats"] = list(map(modern_date_format, root["dynamic_date_formats"]))
    if root.get("dynamic_templates"):
        root["dynamic_templates"] = [
            {name: _modern_template(template) for name, template in entry.items()}
            for entry in root["dynamic_templates"]
        ]
    for name, removed in (("_routing", ("path",)), ("_source", ("compress", "compress_threshold"))):
        if root.get(name):
            root[name] = {key: value for key, value in root[name].items() if key not in removed}
    return root


def modern_field(mapping: Mapping[str, Any]) -> dict[str, Any]:
    """Translate the mapping of one field, with its sub-fields."""
    field = {key: value for key, value in mapping.items() if key not in _REMOVED_FROM_FIELDS}
    if "index_analyzer" in field:
        field["analyzer"] = field.pop("index_analyzer")
    if "position_offset_gap" in field:
        field["position_increment_gap"] = field.pop("position_offset_gap")
    if "omit_norms" in field:
        field["norms"] = not _boolean(field.pop("omit_norms"))
    if isinstance(field.get("norms"), Mapping):
        field["norms"] = field["norms"].get("enabled", True)
    if isinstance(field.get("fielddata"), Mapping):
        del field["fielddata"]
    exact = "not_analyzed" in (field.get("index"), field.get("analyzer"))
    if field.get("analyzer") == "not_analyzed":
        del field["analyzer"]
    for key in ("index", "store", "norms", "doc_values", "enabled"):
        if key in field:
            field[key] = _boolean(field[key])
    if exact and field.get("type", "string") in ("string", "text"):
        field = _without(field, _ONLY_FOR_TEXT) | {"type": "keyword"}
        field.setdefault("ignore_above", _LONGEST_KEYWORD)
        if field.get("index_options") in ("positions", "offsets"):
            del field["index_options"]
    elif field.get("type") == "string":
        field = _without(field, _ONLY_FOR_KEYWORDS) | {"type": "text"}
    if mapping.get("index") in ("analyzed", "not_analyzed"):
        del field["index"]
    if field.get("type") in ("object", "nested") or "properties" in field:
        field = _without(field, {"index", "store", "path"})
    elif field.get("type", "passthrough") != "passthrough" and not field.pop("enabled", True):
        field["index"] = False
    if isinstance(field.get("format"), str) and str(field.get("type")).startswith("date"):
        field["format"] = modern_date_format(field["format"])
    for key in ("properties", "fields"):
        if field.get(key):
            field[key] = _modern_fields(field[key])
    return field


def modern_date_format(formats: str) -> str:
    """Translate camel-case names and Joda patterns, which `||` may join, into java.time's."""
    return "||".join(map(_modern_date_pattern, formats.split("||")))


def _modern_date_pattern(pattern: str) -> str:
    if re.match(r"(?:strict|basic|date|epoch|hour|ordinal|time|tTime|week|year)", pattern):
        return re.sub(r"(?<=[a-zT])(?=[A-Z])", "_", pattern).lower()
    # With a week number, java.time's Y is what was meant; without, it is Joda's year of era.
    unquoted = re.sub(r"'[^']*'", "", pattern)
    weekly = "w" in unquoted
    letters = {"ZZ": "XXX", "ZZZ": "VV"}
    letters |= {"xxxx": "YYYY"} if weekly else {"YYYY": "yyyy", "YY": "yy", "Y": "y"}
    # D is the day of the year, which nobody means beside a month.
    letters |= {"DD": "dd", "D": "d"} if "M" in unquoted else {}
    return re.sub(r"'[^']*'|([A-Za-z])\1*", lambda run: letters.get(run[0], run[0]), pattern)


def _has_types(mappings: Mapping[str, Any]) -> bool:
    return bool(mappings) and all(
        isinstance(value, Mapping)
        and name not in _ROOT_KEYS
        and (not name.startswith("_") or name in ("_doc", "_default_"))
        for name, value in mappings.items()
    )


def _modern_fields(fields: Mapping[str, Any]) -> dict[str, Any]:
    modern = {}
    for name, field in fields.items():
        if field and field.get("type") == "multi_field":
            others = dict(field.get("fields", {}))
            field = {**others.pop(name, {"type": "string"}), "fields": others}
        # A null, with which a migration's body removes a field, stays.
        modern[name] = None if field is None else modern_field(field)
    return modern


def _modern_template(template: Mapping[str, Any]) -> dict[str, Any]:
    if "mapping" not in template:
        return dict(template)
    return {**template, "mapping": modern_field(template["mapping"])}


def _has_fields(name: str, later: Mapping[str, Any], earlier: Mapping[str, Any]) -> bool:
    """Two types share the fields of an object. Any other field is taken whole from the first."""
    return "properties" in earlier


def _without(field: dict[str, Any], keys: set[str]) -> dict[str, Any]:
    return {key: value for key, value in field.items() if key not in keys}


def _boolean(value: Any) -> Any:
    word = str(value).lower()
    return word in _YES if word in _YES + _NO else value
