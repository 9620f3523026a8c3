"""A copy of a move's record in the new index's `_meta`, for runs on other machines."""

import msgspec

from esx.cluster import Cluster, path
from esx_reindex.definition import MIGRATION_NOTE
from esx_reindex.indices import Index, Json
from esx_reindex.migration.records import Move


def with_note(mappings: Json, move: Move) -> Json:
    note = msgspec.json.decode(msgspec.json.encode(move))
    return mappings | {"_meta": mappings.get("_meta", {}) | {MIGRATION_NOTE: note}}


def write_note(cluster: Cluster, new: Index, move: Move) -> None:
    """`new` must be freshly read, because this replaces all of its `_meta`."""
    meta = with_note(new.mappings, move)["_meta"]
    cluster.request("PUT", path(new.name, "_mapping"), {"_meta": meta})


def read_note(index: Index) -> Move | None:
    """The move that created this index."""
    try:
        note = index.mappings.get("_meta", {}).get(MIGRATION_NOTE)
        move = msgspec.convert(note, Move, str_keys=True)
    except msgspec.ValidationError:
        return None
    # A clone, or an index made from this one's mapping, inherits a note that is not about it.
    if move.new != index.name or move.new_uuid not in (None, index.uuid):
        return None
    move.new_uuid = index.uuid
    return move
