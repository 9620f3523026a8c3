"""Fields that a mapping keeps out of `_source`: carry over the stored ones, and name the rest."""

import logging
from collections.abc import Sequence
from fnmatch import fnmatchcase
from typing import Any

import msgspec

from esx import UsageError
from esx.cluster import Index, Json, RawHit, mapped_fields
from esx_reindex import exact

_NO_VALUES = ("object", "nested", "alias", "constant_keyword")


def stored_outside_source(index: Index, *, accept_loss: bool) -> list[str]:
    """The fields to fetch beside `_source`. Refuses an index that has others beyond reach."""
    rules = index.mappings.get("_source", {})
    fields = dict(mapped_fields(index.mappings))
    nested = [name for name, field in fields.items() if field.get("type") == "nested"]
    # The target fills these again from the fields that are copied to them.
    derived = {name for field in fields.values() for name in field.get("copy_to", ())}
    stored: list[str] = []
    lost: list[str] = []
    for name, field in fields.items():
        if field.get("type", "object") in _NO_VALUES or name in derived or is_kept(name, rules):
            continue
        reachable = field.get("store") and not is_under(name, nested)
        (stored if reachable else lost).append(name)
    if lost:
        problem = f"{index.name} has neither in _source nor stored: {', '.join(lost)}."
        report_loss(problem, accepted=accept_loss)
    return stored


def report_loss(problem: str, *, accepted: bool) -> None:
    if not accepted:
        raise UsageError(f"{problem} A copy would lose that. To go on, add --accept-loss.")
    logging.getLogger("esx").warning("%s The copy will lack that.", problem)


def restore(hit: RawHit, names: list[str]) -> None:
    """Move stored fields into the hit's source."""
    found = hit.fields or {}
    if present := [name for name in names if name in found]:
        source = exact.decode(hit.source)
        for name in present:
            values = found.pop(name)
            _put(source, name, values[0] if len(values) == 1 else values)
        hit.source = msgspec.Raw(exact.encode(source))
        hit.fields = found or None


def is_kept(name: str, rules: Json) -> bool:
    included = is_under(name, rules.get("includes") or ["*"])
    excluded = is_under(name, rules.get("excludes", []))
    return rules.get("enabled", True) and included and not excluded


def is_under(name: str, patterns: Sequence[str]) -> bool:
    """Whether a pattern matches a field, or an object that holds it."""
    return any(fnmatchcase(name, p) or fnmatchcase(name, f"{p}.*") for p in patterns)


def _put(source: Json, name: str, value: Any) -> None:
    parent, dot, rest = name.partition(".")
    if dot and isinstance(source.setdefault(parent, {}), dict):
        _put(source[parent], rest, value)
    else:
        # Which object of an array held a value is not stored. A dotted key indexes the same.
        source[name] = value
