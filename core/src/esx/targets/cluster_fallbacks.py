"""Fit a plan to a server or an index that lacks one of its analyzers."""

from collections.abc import Callable

from msgspec.structs import replace

from esx.cluster import Json, flat_settings
from esx.plan import Plan

_ANALYZERS = "index.analysis.analyzer."


def without_analyzers(plan: Plan, is_lacking: Callable[[str], bool]) -> Plan:
    """The plan less those of its own analyzers, and less the sub-fields that use them."""
    settings = flat_settings(plan.index.settings)
    own = {
        key.removeprefix(_ANALYZERS).partition(".")[0]
        for key in settings
        if key.startswith(_ANALYZERS)
    }
    if not (lacking := set(filter(is_lacking, own))):
        return plan
    prefixes = tuple(f"{_ANALYZERS}{name}." for name in lacking)
    kept = {key: value for key, value in settings.items() if not key.startswith(prefixes)}
    mappings = _without_sub_fields(plan.index.mappings, lacking)
    return replace(plan, index=replace(plan.index, settings=kept, mappings=mappings))


def defines_analyzer(settings: Json, name: str) -> bool:
    return any(key.startswith(f"{_ANALYZERS}{name}.") for key in settings)


def _without_sub_fields(field: Json, analyzers: set[str]) -> Json:
    result = dict(field)
    if "fields" in field:
        subs = field["fields"].items()
        result["fields"] = {name: sub for name, sub in subs if sub.get("analyzer") not in analyzers}
    if "properties" in field:
        inner = field["properties"].items()
        result["properties"] = {name: _without_sub_fields(each, analyzers) for name, each in inner}
    return result
