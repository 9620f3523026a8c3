"""Find, search, count and refresh a cluster's indices."""

from collections.abc import Iterable
from dataclasses import dataclass

from esx.cluster.client import Cluster, path
from esx.cluster.faults import Refusal
from esx.cluster.hits import check_shards
from esx.cluster.legacy import modern_mappings
from esx.cluster.mappings import Json


@dataclass(frozen=True)
class Index:
    """An index as it was when `find_indices` asked."""

    name: str
    #: In today's terms, whichever server gave them.
    mappings: Json
    #: Flat, each starting with `index.`.
    settings: Json
    #: The filter, routing and `is_write_index` of each alias, by its name.
    aliases: Json
    data_stream: str | None = None

    @property
    def uuid(self) -> str:
        return str(self.settings.get("index.uuid", self.name))

    @property
    def shards(self) -> int:
        """0 where the server does not say."""
        return int(self.settings.get("index.number_of_shards", 0))

    @property
    def meta(self) -> Json:
        return dict(self.mappings.get("_meta", {}))

    @property
    def blocked(self) -> bool:
        """Whether somebody has blocked writes to it."""
        return self.has("blocks.write") or self.has("blocks.read_only")

    def has(self, setting: str) -> bool:
        """Whether a setting, named without `index.`, is true."""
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


def write_index(indices: list[Index], name: str) -> Index | None:
    """Of the indices behind a name, the one that takes its writes."""
    for index in indices:
        if index.aliases.get(name, {}).get("is_write_index", len(indices) == 1):
            return index
    return indices[-1] if indices and indices[-1].data_stream == name else None


def read_preference(indices: Iterable[Index], shard: int | None = None) -> Json:
    """The parameters under which a search of these, or of one shard, sees all that is refreshed."""
    preferences = [] if shard is None else [f"_shards:{shard}"]
    # Under segment replication, a replica may still be behind after a refresh.
    if any(index.settings.get("index.replication.type") == "SEGMENT" for index in indices):
        preferences.append("_primary")
    return {"preference": "|".join(preferences)} if preferences else {}


def search_index(cluster: Cluster, name: str, body: Json, params: Json | None = None) -> Json:
    """The reply to a search, which is retried until every shard has answered."""

    def attempt() -> Json:
        strict = {"allow_partial_search_results": False, **(params or {})}
        reply: Json = cluster.request(
            "POST", path(name, "_search"), body, params=strict, retry=False
        )
        check_shards(name, reply.get("_shards", {}), reply.get("timed_out", False))
        return reply

    return cluster.retrying(attempt)


def count_documents(
    cluster: Cluster, name: str, body: Json | None = None, params: Json | None = None
) -> int:
    """The exact number of documents that a search with this body finds."""
    # Not `_count`, which takes no runtime fields.
    reply = search_index(
        cluster, name, {**(body or {}), "size": 0, "track_total_hits": True}, params
    )
    return int(reply["hits"]["total"]["value"])


def refresh_index(cluster: Cluster, name: str, *, if_allowed: bool = False) -> None:
    """Make every acknowledged write visible. `if_allowed` ignores a lack of the privilege."""

    def attempt() -> None:
        if cluster.connection.is_aws_serverless:
            raise Refusal(f"{cluster.connection.address} cannot be asked to refresh.", 403)
        reply = cluster.request("POST", path(name, "_refresh"), retry=False)
        # The total includes replicas that were never assigned, so only failures are checked.
        check_shards(name, reply.get("_shards", {}) | {"total": 0})

    try:
        cluster.retrying(attempt)
    except Refusal as refusal:
        if not (if_allowed and refusal.status == 403):
            raise
