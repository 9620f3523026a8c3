"""What an index is created with: a user's file, or what carries over from another index."""

import json
import logging
import re
import time
from collections.abc import Sequence
from fnmatch import fnmatchcase
from functools import partial
from pathlib import Path

from esx import UsageError
from esx.cluster import (
    Cluster,
    Index,
    Json,
    Refusal,
    find_indices,
    flat_settings,
    merge_mappings,
    modern_mappings,
    path,
)

#: The key in `_meta` under which an index says what it was migrated from.
MIGRATION_NOTE = "esx_migration"

# These describe one index's identity, history or present state.
_PER_INDEX = """
    uuid creation_date* provided_name version.* history.uuid resize.* shrink.* blocks.*
    routing.allocation.initial_recovery.* verified_* frozen search.throttled store.snapshot.*
    mapping.single_type soft_deletes.enabled translog.retention.* lifecycle.indexing_complete
    downsample.* remote_store.* xpack.ccr.*
"""
# These name a cluster's nodes, policies and pipelines, or are for it to choose.
_PER_CLUSTER = """
    routing.allocation.* lifecycle.* plugins.* opendistro.* default_pipeline final_pipeline
    search.default_pipeline hidden replication.type
"""
_REFUSED_SETTING = re.compile(r"(?:unknown|private index|internal) setting \[([^\]]+)\]")
_COMPONENT = re.compile(r"index\.(?:analysis\.[^.]+|similarity)\.[^.]+\.")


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
        settings |= _without(source.settings, _PER_INDEX + _PER_CLUSTER)
        mappings = merge_mappings(
            mappings, source.mappings, should_merge=partial(_same_type, source.name)
        )
    if MIGRATION_NOTE in (meta := mappings.get("_meta", {})):
        mappings["_meta"] = {key: value for key, value in meta.items() if key != MIGRATION_NOTE}
    mappings.pop("_data_stream_timestamp", None)
    return {"settings": settings, "mappings": mappings}


def successor(old: Index, body: Json) -> Json:
    """Settings in `body` are laid over the old ones. Its mappings replace the old ones."""
    given = body.get("settings", {})
    redefined = tuple(match[0] for key in given if (match := _COMPONENT.match(key)))
    if "index.number_of_shards" in given:
        redefined += ("index.number_of_routing_shards",)
    kept = _without(old.settings, _PER_INDEX)
    settings = {key: value for key, value in kept.items() if not key.startswith(redefined)} | given
    return {
        "settings": {key: value for key, value in settings.items() if value is not None},
        "mappings": _with_ownership(body["mappings"], old) if "mappings" in body else old.mappings,
    }


def create(cluster: Cluster, name: str, definition: Json, chosen: Json | None = None) -> Index:
    """Create an index. Settings that this server lacks are left out, unless they are `chosen`."""
    settings = dict(definition.get("settings", {}))
    tries = 0

    def attempt() -> None:
        nonlocal tries
        tries += 1
        cluster.request("PUT", path(name), definition | {"settings": settings}, retry=False)

    while True:
        try:
            tries = 0
            cluster.retrying(attempt)
            break
        except Refusal as refusal:
            # An earlier try, whose reply was lost, has created it.
            if tries > 1 and refusal.type == "resource_already_exists_exception":
                break
            unwanted = {*_REFUSED_SETTING.findall(refusal.reason)} & {*settings} - {*(chosen or ())}
            if not unwanted:
                reason = refusal.reason or refusal
                raise UsageError(f"Cannot create the index {name}: {reason}") from None
            for key in unwanted:
                logging.getLogger("esx").info("Left out %s, which this server does not take.", key)
                del settings[key]
    return find_indices(cluster, name)[0]


def _with_ownership(mappings: Json, old: Index) -> Json:
    """Keep `_meta`, and the `esx` object by which a crawl knows its documents."""
    meta = old.mappings.get("_meta", {}) | mappings.get("_meta", {})
    if "dynamic" in mappings and isinstance(meta.get("esx"), dict):
        # A crawl may add fields to a closed mapping only if it closed that mapping itself.
        meta["esx"] = meta["esx"] | {"own_dynamic": False}
    if stamp := old.mappings.get("properties", {}).get("esx"):
        mappings = mappings | {"properties": {"esx": stamp} | mappings.get("properties", {})}
    return mappings | ({"_meta": meta} if meta else {})


def _same_type(index: str, name: str, known: Json, field: Json) -> bool:
    if known.get("type", "object") != field.get("type", "object"):
        raise UsageError(
            f"{index} gives {name} another type than the other sources do."
            " Create the target first, with esx create-index."
        )
    return True


def _without(settings: Json, patterns: str) -> Json:
    unwanted = [f"index.{pattern}" for pattern in patterns.split()]
    return {k: v for k, v in settings.items() if not any(fnmatchcase(k, p) for p in unwanted)}
