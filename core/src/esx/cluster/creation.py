"""Create an index on any server, and learn what its templates say."""

import logging
import re
from collections.abc import Collection
from contextlib import suppress
from fnmatch import fnmatchcase

from esx.cluster.client import Cluster, path
from esx.cluster.faults import Refusal
from esx.cluster.indices import Index, find_indices
from esx.cluster.mappings import Json, overlay
from esx.cluster.settings import flat_settings, portable_settings

log = logging.getLogger("esx")

_EXISTS = "resource_already_exists_exception"
_REFUSED_SETTINGS = re.compile(
    r"(?:unknown|private index|internal) setting \[([^\]]+)\]"
    r"|\[([^\]]+)\] (?:are|is) not available when running in serverless mode"
)
_REFUSED_SOURCE = re.compile(r"(?:is|are) not allowed in source")
# The block keeps it empty, and the odd priority tells it from anyone else's index.
_PROBE = {"index.blocks.write": "true", "index.priority": "1923058467"}
_MOST_PROBES = 10
_SERVER_DEFAULTS = {
    "index.number_of_shards": "1",
    "index.number_of_replicas": "1",
    "index.replication.type": "DOCUMENT",
    "index.routing.allocation.include._tier_preference": "data_content",
}


def create_index(
    cluster: Cluster, name: str, definition: Json, *, required: Collection[str] = ()
) -> None:
    """Create an index, leaving out what this server lacks: settings, or the rules of `_source`.

    What `required` names is never left out. Raises Refusal.
    """
    settings = flat_settings(definition.get("settings", {}))
    mappings = dict(definition.get("mappings", {}))
    while True:
        try:
            return _put(cluster, name, definition | {"settings": settings, "mappings": mappings})
        except Refusal as refusal:
            listed = ",".join(map("".join, _REFUSED_SETTINGS.findall(refusal.reason)))
            unwanted = {*re.split(r",\s*", listed)} & {*settings}
            if "_source" in mappings and _REFUSED_SOURCE.search(refusal.reason):
                unwanted.add("_source")
            if not (unwanted := unwanted - {*required}):
                raise
            for key in sorted(unwanted):
                log.info("Left out %s, which this server does not take.", key)
                del (mappings if key == "_source" else settings)[key]


def needs_data_stream(refusal: Refusal) -> bool:
    """Whether an index was refused because a template makes its name a data stream's."""
    return "creates data streams only" in refusal.reason


def read_template(cluster: Cluster, name: str) -> Json | None:
    """The mappings, settings and aliases that templates give a name. None if they are hidden."""
    try:
        simulated = cluster.request("POST", path("_index_template", "_simulate_index", name))
        if template := (simulated or {}).get("template"):
            return _stated(template)
    except Refusal:
        return None
    try:
        legacy = cluster.request("GET", "/_template").values()
    except Refusal as refusal:
        # A serverless cluster has no legacy templates.
        return None if refusal.status == 403 else _stated({})
    merged: Json = {}
    for each in sorted(legacy, key=lambda each: each["order"]):
        if any(fnmatchcase(name, pattern) for pattern in each["index_patterns"]):
            merged = overlay(merged, each)
    return _stated(merged)


def probe_template(cluster: Cluster, name: str) -> Json:
    """Like `read_template`, with no cluster privilege: read an empty index, made for that."""
    try:
        # This harmless request needs `manage`, without which the index could not be deleted.
        cluster.request("POST", path(name, "_cache", "clear"))
    except Refusal as refusal:
        if refusal.status == 403:
            log.warning("This user cannot see whether a template applies to %s.", name)
            return _stated({})
    for _ in range(_MOST_PROBES):
        try:
            _put(cluster, name, {"settings": _PROBE})
        except Refusal as refusal:
            if refusal.type != _EXISTS:
                # Creating the real index will tell why.
                return _stated({})
        # Another job that starts just now may delete the probe before this one has read it.
        if probe := remove_probe(cluster, name):
            break
    if probe is None:
        return _stated({})
    settings = {
        key: value
        for key, value in portable_settings(probe.settings, same_cluster=True).items()
        if key not in _PROBE and _SERVER_DEFAULTS.get(key) != value
    }
    return {"mappings": probe.mappings, "settings": settings, "aliases": probe.aliases}


def is_probe(index: Index) -> bool:
    """Whether `probe_template` made this index. It is left behind only by a run that was killed."""
    return _PROBE.items() <= index.settings.items()


def remove_probe(cluster: Cluster, name: str) -> Index | None:
    """Delete and return the index of this name, if it is a probe."""
    probe = next((index for index in find_indices(cluster, name) if is_probe(index)), None)
    if probe:
        # Another job may have been quicker, and the name may be an alias by now.
        with suppress(Refusal):
            cluster.request("DELETE", path(probe.name), retry=False)
    return probe


def _stated(template: Json) -> Json:
    settings = flat_settings(template.get("settings", {}))
    return {
        "mappings": template.get("mappings", {}),
        "settings": settings,
        "aliases": template.get("aliases", {}),
    }


def _put(cluster: Cluster, name: str, body: Json) -> None:
    tries = 0

    def attempt() -> None:
        nonlocal tries
        tries += 1
        cluster.request("PUT", path(name), body, retry=False)

    try:
        cluster.retrying(attempt)
    except Refusal as refusal:
        # An earlier try, whose reply was lost, has created it.
        if tries == 1 or refusal.type != _EXISTS:
            raise
