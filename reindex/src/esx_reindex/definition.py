"""What an index is created with: a user's file, or what carries over from another index."""

import json
import time
from collections.abc import Sequence
from functools import partial
from pathlib import Path

from esx import UsageError
from esx.cluster import (
    Cluster,
    Index,
    Json,
    Refusal,
    create_index,
    find_indices,
    flat_settings,
    merge_mappings,
    modern_mappings,
    needs_data_stream,
    path,
    portable_settings,
    probe_template,
    read_template,
    remove_probe,
)
from esx_reindex.merging import under_template

#: The key in `_meta` under which an index says what it was migrated from.
MIGRATION_NOTE = "esx_migration"


def read_body(file: str) -> Json:
    """The body of a request to create an index, with flat settings and modern mappings."""
    try:
        body = json.loads(Path(file).read_bytes())
    except OSError as error:
        raise UsageError(f"Cannot read {file}: {error.strerror}.") from None
    except UnicodeError:
        raise UsageError(f"{file} is not in UTF-8. Save it in that encoding.") from None
    except ValueError as error:
        raise UsageError(f"{file} is not JSON: {error}.") from None
    if not isinstance(body, dict):
        raise UsageError(f"{file} must hold an object with settings, mappings or aliases.")
    for key, value in body.items():
        if key not in ("settings", "mappings", "aliases") or not isinstance(value, dict):
            raise UsageError(
                f"{file} may hold only the objects settings, mappings and aliases. Check {key!r}."
            )
    if "settings" in body:
        body["settings"] = flat_settings(body["settings"])
    if "mappings" in body:
        try:
            body["mappings"] = modern_mappings(body["mappings"])
        except (AttributeError, TypeError, ValueError):
            raise UsageError(
                f'In {file}, map each field with an object, such as {{"type": "text"}}.'
            ) from None
    return body


def timestamped(name: str) -> str:
    return f"{name}_{time.time_ns() // 10**6}"


def definition_for(sources: Sequence[Index]) -> Json:
    """The definition of an index that can hold the documents of all these, on any cluster."""
    settings: Json = {}
    mappings: Json = {}
    for source in sources:
        settings |= portable_settings(source.settings)
        mappings = merge_mappings(
            mappings, source.mappings, should_merge=partial(_same_type, source.name)
        )
    if MIGRATION_NOTE in (meta := mappings.get("_meta", {})):
        mappings["_meta"] = {key: value for key, value in meta.items() if key != MIGRATION_NOTE}
    mappings.pop("_data_stream_timestamp", None)
    return {"settings": settings, "mappings": mappings}


def create(cluster: Cluster, name: str, definition: Json, chosen: Json | None = None) -> Index:
    """Create an index, without what this server lacks unless the user's body, `chosen`, has it."""
    required = [key for part in ("settings", "mappings") for key in (chosen or {}).get(part, ())]
    try:
        create_index(cluster, name, definition, required=required)
    except Refusal as refusal:
        raise _not_created(name, refusal) from None
    return find_indices(cluster, name)[0]


def create_copy(cluster: Cluster, name: str, sources: Sequence[Index]) -> Index:
    """Create the index or data stream that templates call for, and let the sources say the rest."""
    remove_probe(cluster, name)
    template = read_template(cluster, name) or probe_template(cluster, name)
    try:
        try:
            create_index(cluster, name, under_template(definition_for(sources), template))
        except Refusal as refusal:
            if not needs_data_stream(refusal):
                raise
            cluster.request("PUT", path("_data_stream", name))
    except Refusal as refusal:
        raise _not_created(name, refusal) from None
    return find_indices(cluster, name)[-1]


def _not_created(name: str, refusal: Refusal) -> UsageError:
    return UsageError(f"Cannot create the index {name}: {refusal.reason or refusal}")


def _same_type(index: str, name: str, known: Json, field: Json) -> bool:
    if known.get("type", "object") != field.get("type", "object"):
        raise UsageError(
            f"{index} gives {name} another type than the other sources do."
            " Create the target first, with esx create-index."
        )
    return True
