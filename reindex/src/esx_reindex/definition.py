"""What an index is created with: a user's file, or what carries over from another index."""

import json
import logging
import time
from collections.abc import Sequence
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
    modern_mappings,
    needs_data_stream,
    path,
    portable_settings,
    probe_template,
    read_template,
    remove_probe,
)
from esx_reindex.merging import under_template, united, without_crawl_analysis
from esx_reindex.templates import add_stream_template
from esx_reindex.vector_types import refused_type, without_types

#: The key in `_meta` under which an index says what it was migrated from.
MIGRATION_NOTE = "esx_migration"


def read_body(given: str | Json) -> Json:
    """The body of a request to create an index, with flat settings and modern mappings."""
    file = given if isinstance(given, str) else "the body"
    try:
        body = json.loads(Path(given).read_bytes()) if isinstance(given, str) else dict(given)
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
        if stray := _stray_field(body["mappings"]):
            raise UsageError(f'In {file}, put the field {stray} inside "properties".')
        try:
            body["mappings"] = modern_mappings(body["mappings"])
        except (AttributeError, TypeError, ValueError):
            raise UsageError(
                f'In {file}, map each field with an object, such as {{"type": "text"}}.'
            ) from None
    return body


def _stray_field(mappings: Json) -> str | None:
    """A field outside `properties` would pass for a mapping type of old, and change nothing."""
    for name, value in mappings.items():
        if name not in ("properties", "runtime", "derived", "_meta") and isinstance(value, dict):
            marks = value.keys() & {"type", "analyzer", "search_analyzer", "boost"}
            if marks and "properties" not in value and not name.startswith("_"):
                return name
    return None


def timestamped(name: str, separator: str = "_") -> str:
    return f"{name}{separator}{time.time_ns() // 10**6}"


def definition_for(sources: Sequence[Index]) -> Json:
    """The definition of an index that can hold the documents of all these, on any cluster."""
    settings: Json = {}
    mappings: Json = {}
    for source in sources:
        settings |= portable_settings(source.settings)
        mappings = united(mappings, source.mappings, source.name)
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


def create_copy(
    cluster: Cluster, name: str, sources: Sequence[Index], *, as_stream: bool = False
) -> Index:
    """Create the index or data stream that templates call for, and let the sources say the rest."""
    remove_probe(cluster, name)
    template = read_template(cluster, name) or probe_template(cluster, name)
    definition = under_template(definition_for(sources), template)
    try:
        try:
            _create_with_known_types(cluster, name, definition)
            if as_stream:
                _turn_into_stream(cluster, name, sources[-1])
        except Refusal as refusal:
            if not needs_data_stream(refusal):
                raise
            cluster.request("PUT", path("_data_stream", name))
    except Refusal as refusal:
        raise _not_created(name, refusal) from None
    return find_indices(cluster, name)[-1]


def _create_with_known_types(cluster: Cluster, name: str, definition: Json) -> None:
    lacking: set[str] = set()
    while True:
        try:
            known = without_types(definition, lacking, name) if lacking else definition
            return _create_as_supported(cluster, name, known)
        except Refusal as refusal:
            if not (kind := refused_type(refusal)) or kind in lacking:
                raise
            lacking.add(kind)


def _turn_into_stream(cluster: Cluster, name: str, source: Index) -> None:
    """The empty index of this name has shown what the server takes, which the template repeats."""
    [index] = find_indices(cluster, name)
    cluster.request("DELETE", path(name), retry=False)
    template = definition_for([index])
    # Each index of a stream is given its own span of time.
    template["settings"] = {
        key: value
        for key, value in template["settings"].items()
        if not key.startswith("index.time_series.")
    }
    stamp = source.mappings.get("_data_stream_timestamp", {}).get("timestamp_field", {})
    options = {"timestamp_field": stamp} if stamp.get("name", "@timestamp") != "@timestamp" else {}
    add_stream_template(cluster, name, template, options)
    cluster.request("PUT", path("_data_stream", name))


def _create_as_supported(cluster: Cluster, name: str, definition: Json) -> None:
    try:
        create_index(cluster, name, definition)
    except Refusal as refusal:
        # A minimal build of a server lacks most tokenizers and filters.
        if not (refusal.lacks_analysis and "[esx_" in refusal.reason):
            raise
        create_index(cluster, name, without_crawl_analysis(definition))
        logging.getLogger("esx").info("Left out esx's analyzers, which this server cannot build.")


def _not_created(name: str, refusal: Refusal) -> UsageError:
    return UsageError(f"Cannot create the index {name}: {refusal.reason or refusal}")
