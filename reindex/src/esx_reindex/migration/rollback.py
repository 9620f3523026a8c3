"""Return an alias to the index that it had before its last migration."""

import time

from esx import EsxError, UsageError
from esx.cluster import Cluster
from esx_reindex.indices import Index, find_indices
from esx_reindex.migration.notes import read_note, write_note
from esx_reindex.migration.records import Move, Records
from esx_reindex.migration.sequence import read_marks
from esx_reindex.migration.switch import block, live_index, repair, settle, swap
from esx_reindex.migration.wishes import Report


def roll_back(cluster: Cluster, alias: str, records: Records, *, force: bool) -> Report:
    """The index that it leaves is kept, blocked."""
    live = live_index(cluster, alias)
    move = records.latest()
    # Another tool may have replaced the index's `_meta`, and the note with it.
    if not move or move.new_uuid != live.uuid:
        move = read_note(live)
    if not move:
        raise UsageError(f"There is no record of a migration of {alias} to {live.name}.")
    if not any(index.uuid == move.old_uuid for index in find_indices(cluster, move.old)):
        raise UsageError(f"The old index {move.old} has been deleted, so there is no way back.")
    if not force:
        _refuse_if_written(cluster, live, move)
    move.unsettled, move.rolling_back, move.new_was_blocked = True, True, live.blocked
    records.keep(move)
    began = time.monotonic()
    try:
        write_note(cluster, live, move)
        block(cluster, live.name)
        if not force:
            _refuse_if_written(cluster, live, move)
        swap(cluster, alias, live, move.old, {})
    except EsxError:
        # Only the swap's reply may have been lost.
        if live_index(cluster, alias).name != move.old:
            raise
    finally:
        settle(records, move, repair(cluster, alias, move))
    seconds = round(time.monotonic() - began, 3)
    return Report(alias, live.name, move.old, True, blocked_seconds=seconds, seconds=seconds)


def _refuse_if_written(cluster: Cluster, live: Index, move: Move) -> None:
    advice = f"To go back to {move.old} all the same, add --force."
    if move.marks is None:
        raise EsxError(f"There is no telling whether {live.name} has been written to. {advice}")
    if writes := sum(read_marks(cluster, live).values()) - sum(move.marks.values()):
        raise EsxError(
            f"A rollback would lose the writes that {live.name} has taken since the migration"
            f" ({writes:,}). {advice}"
        )
