"""Change the readers of a cluster's documents. The server indexes each again from its `_source`."""

from collections.abc import Callable, Iterator, Sequence

import msgspec

from esx.chunking import chunks
from esx.cluster import Json
from esx.model import Operation
from esx.targets.cluster_alias import Indices
from esx.targets.contract import ReadersChange, stamp_change

# Each may hold a whole file.
_STORED_AT_ONCE = 4


def stored_apart(found: Indices) -> list[str] | None:
    """The fields that are stored outside `_source`. None if some are not stored at all."""
    names = []
    for index in found.all:
        source, fields = index.mappings.get("_source", {}), index.mappings.get("properties", {})
        left_out = source.get("excludes", [])
        is_stored = all(fields.get(name, {}).get("store") for name in left_out)
        if source.get("includes") or not source.get("enabled", True) or not is_stored:
            return None
        names += left_out
    return sorted(set(names))


def updates(
    found: Indices, changes: Sequence[ReadersChange], search: Callable[[Json], Json]
) -> Iterator[list[Operation]]:
    """Batches of operations, each with the body of an `update` as its source."""
    apart = stored_apart(found)
    # A document that loses fields must not pass for whole when a ledger is rebuilt.
    damaged = {"version": None, "digest": None} if apart is None else {}
    for some in chunks(changes, _STORED_AT_ONCE if apart else len(changes)):
        stored = _stored(search, [id for id, _, _ in some], apart) if apart else {}
        bodies = (
            (id, {"doc": stored.get(id, {}) | {"esx": stamp_change(readers, origin) | damaged}})
            for id, readers, origin in some
        )
        yield [
            Operation(found.name, id, msgspec.json.encode(body), replaces=True, guarded=True)
            for id, body in bodies
        ]


def _stored(search: Callable[[Json], Json], ids: list[str], names: list[str]) -> dict[str, Json]:
    body = {"query": {"ids": {"values": ids}}, "stored_fields": names, "size": 2 * len(ids)}
    return {
        hit["_id"]: {
            name: values for name, values in hit.get("fields", {}).items() if name in names
        }
        for hit in search(body)["hits"]["hits"]
    }
