"""Ask a cluster about its indices."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

from esx import Unavailable
from esx.cluster import Cluster, Refusal, check_shards, modern_mappings, path

Json = dict[str, Any]


@dataclass(frozen=True)
class Index:
    name: str
    mappings: Json
    #: Flat, each starting with `index.`.
    settings: Json
    aliases: Json
    data_stream: str | None = None

    @property
    def uuid(self) -> str:
        return str(self.settings.get("index.uuid", self.name))

    @property
    def shards(self) -> int:
        return int(self.settings.get("index.number_of_shards", 0))

    @property
    def blocked(self) -> bool:
        return self.has("blocks.write") or self.has("blocks.read_only")

    def has(self, setting: str) -> bool:
        return str(self.settings.get(f"index.{setting}")).lower() == "true"


def find_indices(cluster: Cluster, expression: str) -> list[Index]:
    """The indices behind a name, an alias or a pattern: none if there is no such thing."""
    try:
        found: Json = cluster.request("GET", path(expression), params={"flat_settings": True})
    except Refusal as refusal:
        if refusal.status == 404:
            return []
        raise
    return [
        Index(
            name,
            modern_mappings(about.get("mappings", {})),
            about.get("settings", {}),
            about.get("aliases", {}),
            about.get("data_stream"),
        )
        for name, about in sorted(found.items())
    ]


def is_pattern(expression: str) -> bool:
    return "*" in expression or "," in expression or expression == "_all"


def write_index(indices: list[Index], name: str) -> Index | None:
    """Of the indices behind a name, the one that takes its writes."""
    for index in indices:
        if index.aliases.get(name, {}).get("is_write_index", len(indices) == 1):
            return index
    return indices[-1] if indices and indices[-1].data_stream == name else None


def mapped_fields(mapping: Json, prefix: str = "") -> Iterator[tuple[str, Json]]:
    """Every field and object by its dotted name, without multi-fields."""
    for name, field in mapping.get("properties", {}).items():
        yield prefix + name, field
        yield from mapped_fields(field, f"{prefix}{name}.")


def search(cluster: Cluster, name: str, body: Json, params: Json | None = None) -> Json:
    """A search that every shard answered."""

    def attempt() -> Json:
        strict = {"allow_partial_search_results": False, **(params or {})}
        reply: Json = cluster.request(
            "POST", path(name, "_search"), body, params=strict, retry=False
        )
        check_shards(name, reply.get("_shards", {}), reply.get("timed_out", False))
        return reply

    return cluster.retrying(attempt)


def count(cluster: Cluster, name: str, body: Json | None = None) -> int:
    reply = search(cluster, name, {**(body or {}), "size": 0, "track_total_hits": True})
    return int(reply["hits"]["total"]["value"])


def refresh(cluster: Cluster, name: str, *, if_allowed: bool = False) -> None:
    def attempt() -> None:
        reply = cluster.request("POST", path(name, "_refresh"), retry=False)
        # Replicas that are not assigned count as neither failed nor successful.
        if failed := reply.get("_shards", {}).get("failed"):
            raise Unavailable(f"{failed} of the shards of {name} could not be refreshed.")

    try:
        cluster.retrying(attempt)
    except Refusal as refusal:
        if not (if_allowed and refusal.status == 403):
            raise
