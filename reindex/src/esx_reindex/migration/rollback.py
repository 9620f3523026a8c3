"""Return an alias to the index that it had before its last migration."""

import time

from esx import EsxError, UsageError
from esx.cluster import Cluster, Index, find_indices
from esx_reindex.migration.notes import read_note, write_note
from esx_reindex.migration.options import MigrationReport
from esx_reindex.migration.records import MigrationHistory, MigrationRecord
from esx_reindex.migration.seq_no_mirror import read_checkpoints
from esx_reindex.migration.switch import block, live_index, repair, settle, swap


def roll_back(
    cluster: Cluster, alias: str, history: MigrationHistory, *, force: bool
) -> MigrationReport:
    """Swap the alias back. The newer index is kept, blocked."""
    live = live_index(cluster, alias)
    record = history.latest()
    # Another tool may have replaced the index's `_meta`, and the note with it.
    if not record or record.new_uuid != live.uuid:
        record = read_note(live)
    if not record:
        raise UsageError(f"There is no record of a migration of {alias} to {live.name}.")
    if not any(index.uuid == record.old_uuid for index in find_indices(cluster, record.old)):
        raise UsageError(f"The old index {record.old} has been deleted, so there is no way back.")
    if not force:
        _refuse_if_written(cluster, live, record)
    record.unsettled, record.rolling_back, record.new_was_blocked = True, True, live.blocked
    history.adopt(record)
    began = time.monotonic()
    try:
        write_note(cluster, live, record)
        block(cluster, live.name)
        if not force:
            _refuse_if_written(cluster, live, record)
        swap(cluster, alias, live, record.old, {})
    except EsxError:
        # If the alias has moved, the swap succeeded and only its reply was lost.
        if live_index(cluster, alias).name != record.old:
            raise
    finally:
        settle(history, record, repair(cluster, alias, record))
    seconds = round(time.monotonic() - began, 3)
    return MigrationReport(
        alias, live.name, record.old, switched=True, blocked_seconds=seconds, seconds=seconds
    )


def _refuse_if_written(cluster: Cluster, live: Index, record: MigrationRecord) -> None:
    advice = f"To go back to {record.old} all the same, add --force."
    if record.checkpoints is None:
        raise EsxError(f"There is no telling whether {live.name} has been written to. {advice}")
    if writes := sum(read_checkpoints(cluster, live).values()) - sum(record.checkpoints.values()):
        raise EsxError(
            f"A rollback would lose the writes that {live.name} has taken since the migration"
            f" ({writes:,}). {advice}"
        )
