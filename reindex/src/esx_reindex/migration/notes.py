"""The note: a migration's record, copied to the new index's `_meta` for other machines."""

import msgspec

from esx.cluster import Cluster, Index, Json, path
from esx_reindex.definition import MIGRATION_NOTE
from esx_reindex.migration.records import MigrationRecord


def with_note(mappings: Json, record: MigrationRecord) -> Json:
    note = msgspec.json.decode(msgspec.json.encode(record))
    return mappings | {"_meta": mappings.get("_meta", {}) | {MIGRATION_NOTE: note}}


def write_note(cluster: Cluster, new: Index, record: MigrationRecord) -> None:
    """`new` must be freshly read, because this replaces all of its `_meta`."""
    meta = with_note(new.mappings, record)["_meta"]
    cluster.request("PUT", path(new.name, "_mapping"), {"_meta": meta})


def read_note(index: Index) -> MigrationRecord | None:
    """The record of the migration that created this index."""
    try:
        note = index.mappings.get("_meta", {}).get(MIGRATION_NOTE)
        record = msgspec.convert(note, MigrationRecord, str_keys=True)
    except msgspec.ValidationError:
        return None
    # A clone, or an index made from this one's mapping, inherits a note that is not about it.
    if record.new != index.name or record.new_uuid not in (None, index.uuid):
        return None
    record.new_uuid = index.uuid
    return record
