"""Walk and merge the mappings of indices."""

from collections.abc import Callable, Iterator
from typing import Any

Json = dict[str, Any]


def mapped_fields(mapping: Json, *, objects_only: bool = False) -> Iterator[tuple[str, Json]]:
    """Every field and object by its dotted name, without multi-fields.

    With `objects_only`, the walk enters only plain objects, and so no `nested` field.
    """
    for name, field in mapping.get("properties", {}).items():
        yield name, field
        if not objects_only or field.get("type", "object") == "object":
            for inner_name, inner in mapped_fields(field, objects_only=objects_only):
                yield f"{name}.{inner_name}", inner


def merge_mappings(
    under: Json, over: Json, *, should_merge: Callable[[str, Json, Json], bool]
) -> Json:
    """A mapping with the fields of both. Where they differ, `over` wins.

    For a field that both have, `should_merge` gets its dotted name and its two definitions, that
    of `under` first. If it says no, the one in `over` is taken whole. It may raise to refuse.
    """

    def merge(under: Json, over: Json, prefix: str) -> Json:
        fields = dict(under.get("properties", {}))
        for name, field in over.get("properties", {}).items():
            if name in fields and should_merge(prefix + name, fields[name], field):
                field = merge(fields[name], field, f"{prefix}{name}.")
            fields[name] = field
        return under | over | ({"properties": fields} if fields else {})

    return merge(under, over, "")


def overlay(under: Json, over: Json) -> Json:
    """Merge two JSON objects at every depth. Where they differ, `over` wins."""
    return under | {
        key: overlay(under[key], value)
        if isinstance(value, dict) and isinstance(under.get(key), dict)
        else value
        for key, value in over.items()
    }
