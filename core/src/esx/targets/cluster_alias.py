"""The indices behind the name that a job writes to. After a rollover, there are several."""

import re
from collections.abc import Iterator
from dataclasses import dataclass

from esx.cluster import (
    Cluster,
    Index,
    Json,
    RawHit,
    find_indices,
    is_probe,
    read_preference,
    scroll,
    write_index,
)
from esx.errors import UsageError

# A rollover counts up the six digits that end an index's name.
_GENERATION = re.compile(r"-(\d{6})$")


@dataclass(frozen=True)
class Indices:
    """`index` takes what is written to `name`. Each of the `older` keeps what it took before."""

    name: str
    index: Index
    older: tuple[Index, ...] = ()

    @property
    def all(self) -> tuple[Index, ...]:
        return (*self.older, self.index)

    @property
    def is_alias(self) -> bool:
        return self.index.name != self.name

    @property
    def readable(self) -> str:
        """The expression under which all of them can be read, unfiltered."""
        filtered = any("filter" in each.aliases.get(self.name, {}) for each in self.all)
        return ",".join(each.name for each in self.all) if filtered else self.name

    @property
    def params(self) -> Json:
        return read_preference(self.all)

    @property
    def page_size(self) -> int:
        return min(5000, *(int(i.settings.get("index.max_result_window", 5000)) for i in self.all))

    @property
    def identity(self) -> str:
        return self.index.uuid + (f"#{self._generation}" if self._generation > 1 else "")

    def hits(self, cluster: Cluster, search: Json, size: int | None = None) -> Iterator[RawHit]:
        """All that a search finds in them."""
        size = size or self.page_size
        for page in scroll(cluster, self.readable, search, size=size, params=self.params):
            yield from page.hits

    def continues(self, identity: str) -> bool:
        """Whether these are what had that identity, or what rollovers or a migration made of it."""
        uuid, _, generation = identity.partition("#")
        known = [index.uuid for index in self.all]
        known.append(self.index.meta.get("esx_migration", {}).get("old_uuid"))
        # A lifecycle policy may have deleted every index that there was then.
        return uuid in known or self._generation > int(generation or 1)

    @property
    def _generation(self) -> int:
        numbered = self.is_alias and _GENERATION.search(self.index.name)
        return int(numbered[1]) if numbered else 1


def find_behind(cluster: Cluster, name: str) -> Indices | None:
    indices = [index for index in find_indices(cluster, name) if not is_probe(index)]
    if not indices:
        return None
    if any(index.data_stream for index in indices):
        raise data_stream_error(name)
    index = write_index(indices, name)
    if index is None:
        names = ", ".join(each.name for each in indices)
        raise UsageError(
            f"The alias {name} has no write index among {names}."
            " Set is_write_index on one of them, or name that index."
        )
    return Indices(name, index, tuple(each for each in indices if each is not index))


def older_copies(cluster: Cluster, found: Indices, ids: list[str]) -> dict[str, list[RawHit]]:
    """The documents with these ids in the older indices, each with only its `esx.owner`."""
    if not (found.older and ids):
        return {}
    elsewhere = {"term": {"_index": found.index.name}}
    query = {"bool": {"filter": {"ids": {"values": ids}}, "must_not": elsewhere}}

    def read() -> dict[str, list[RawHit]]:
        copies: dict[str, list[RawHit]] = {}
        search = {"query": query, "_source": ["esx.owner"]}
        for hit in found.hits(cluster, search):
            copies.setdefault(hit.id, []).append(hit)
        return copies

    return cluster.retrying(read)


def data_stream_error(name: str) -> UsageError:
    return UsageError(
        f"{name} is a data stream, which cannot be updated. Choose another name, or use an alias"
        " that rolls over."
    )
