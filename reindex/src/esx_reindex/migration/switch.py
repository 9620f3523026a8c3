"""Block, swap and unblock; and after any interruption, make the rest agree with the alias."""

import logging
import re
from typing import NamedTuple

from msgspec import structs

from esx import EsxError, UsageError
from esx.cluster import Cluster, Index, Json, find_indices, path
from esx_reindex import aliases
from esx_reindex.definition import timestamped
from esx_reindex.migration.notes import read_note, write_note
from esx_reindex.migration.records import MigrationHistory, MigrationRecord
from esx_reindex.migration.seq_no_mirror import read_checkpoints

_DISCARD_SECONDS = 5


class Recovery(NamedTuple):
    """What an interrupted run had set out to do. A rollback has no `fingerprint`."""

    left: str
    reached: str
    switched: bool
    fingerprint: str | None


def live_index(cluster: Cluster, alias: str) -> Index:
    found = find_indices(cluster, alias)
    if not found:
        raise UsageError(f"{cluster.connection.address} has no alias or index {alias}.")
    if found[0].data_stream:
        raise UsageError(f"{alias} is a data stream. Change its template and roll it over instead.")
    if len(found) > 1:
        names = ", ".join(index.name for index in found)
        raise UsageError(f"{alias} points to several indices ({names}). A migration takes one.")
    return found[0]


def successor_name(alias: str, old: Index) -> str:
    """A rollover counts up the number at the end of a name, and needs the same template."""
    if not (series := _series(alias, old)):
        return timestamped(alias)
    return f"{timestamped(series[0], '-')}-{series[1]}"


def _series(alias: str, index: Index) -> tuple[str, str] | None:
    """The stem and number of an index that rolls over, such as `logs-000001`."""
    found = re.fullmatch(r"(.+?)(?:-\d{13})?-(\d+)", index.name)
    if not found or index.name == alias:
        return None
    managed = any(key.endswith(".rollover_alias") for key in index.settings)
    return (found[1], found[2]) if managed or re.fullmatch(r"0\d{5}", found[2]) else None


def block(cluster: Cluster, index: str) -> None:
    """Unlike the setting, this request waits for the writes that are under way."""
    reply = cluster.request("PUT", path(index, "_block", "write"))
    refused = any(not entry.get("blocked") for entry in reply.get("indices", ()))
    if refused or not reply.get("acknowledged"):
        raise EsxError(f"The cluster did not confirm the block on {index}.")


def unblock(cluster: Cluster, index: str) -> None:
    cluster.request("PUT", path(index, "_settings"), {"index.blocks.write": None})


def swap(cluster: Cluster, alias: str, old: Index, new: str, extra: Json) -> None:
    """Move all of the old index's aliases: one left behind would serve a frozen copy."""
    actions = [aliases.remove(cluster, old.name, name) for name in old.aliases]
    moved = old.aliases
    if old.name == alias:
        actions, moved = [{"remove_index": {"index": old.name}}], moved | {alias: {}}
    for name in moved | extra:
        actions.append(aliases.add(new, name, moved.get(name, {}) | extra.get(name, {})))
    aliases.change(cluster, actions)


def repair(cluster: Cluster, alias: str, record: MigrationRecord) -> str | None:
    """Make the indices agree with where the alias points, and return the name of that index.

    If a migration did not reach its swap, the new index is deleted and the old one unblocked.
    After a rollback, finished or not, the index that serves the alias is unblocked. A block that
    somebody else had set always stays. Calling this twice does no harm.
    """
    live = _only_index(cluster, alias)
    if record.rolling_back:
        stays_blocked = {record.old: record.was_blocked, record.new: record.new_was_blocked}
        if live and stays_blocked.get(live.name) is False:
            unblock(cluster, live.name)
        for new in find_indices(cluster, record.new):
            # Otherwise a later run would take the rollback for unfinished, and might lift a block
            # that somebody else has set since.
            if (note := read_note(new)) and note.rolling_back:
                write_note(cluster, new, structs.replace(note, rolling_back=False))
        return live.name if live else None
    if live and live.name == record.old:
        _discard(cluster, alias, live, record.new)
        live = _only_index(cluster, alias)
    # Somebody may have added a second index to the alias meanwhile.
    if not record.was_blocked and any(
        i.uuid == record.old_uuid for i in find_indices(cluster, alias)
    ):
        unblock(cluster, record.old)
    return live.name if live else None


def settle(history: MigrationHistory, record: MigrationRecord, live: str | None) -> None:
    """After `repair`: keep the record if the alias is on the new index, or else drop it."""
    if live == record.new:
        record.unsettled = record.rolling_back = False
        history.update(record)
    else:
        history.pop()


def recover(cluster: Cluster, alias: str, history: MigrationHistory) -> Recovery | None:
    """Repair what a killed run on this machine left. None if there was no such run."""
    record = history.latest()
    if not record or not record.unsettled:
        return None
    live = repair(cluster, alias, record)
    if record.rolling_back:
        recovery = Recovery(record.new, record.old, live == record.old, None)
    else:
        recovery = Recovery(record.old, record.new, live == record.new, record.fingerprint)
    settle(history, record, live)
    logging.getLogger("esx").info(
        "Cleaned up after an interrupted run: %s points to %s.", alias, live or "no single index"
    )
    return recovery


def recover_from_notes(cluster: Cluster, alias: str, *, abort: bool) -> bool:
    """Put right what a run on another machine left, and say whether there was any.

    That run may still be copying, and there is no way to tell. So it is cleaned up only if the
    user said `abort`, or if it left the live index blocked.
    """
    log, recovered = logging.getLogger("esx"), False
    live = live_index(cluster, alias)
    series = _series(alias, live)
    for index in find_indices(cluster, f"{series[0]}-*" if series else f"{alias}_*"):
        record = read_note(index)
        if not record or live.uuid not in (record.old_uuid, record.new_uuid):
            continue
        if not record.rolling_back and not _never_served(cluster, index, record):
            continue
        if abort or (live.blocked and not record.was_blocked):
            repair(cluster, alias, record)
            log.info("Cleaned up after an interrupted run: %s points to %s.", alias, live.name)
            recovered = True
        else:
            log.warning("%s is half built. Delete it, unless a run is still on it.", index.name)
    return recovered


def _never_served(cluster: Cluster, new: Index, record: MigrationRecord) -> bool:
    """Whether the new index never took a user's write, and so is safe to delete.

    One that did, and was then rolled back from, may hold the only copy of that write.
    """
    if new.aliases or new.blocked:
        return False
    return not record.filled or (
        record.checkpoints is not None and record.checkpoints == read_checkpoints(cluster, new)
    )


def _only_index(cluster: Cluster, alias: str) -> Index | None:
    found = find_indices(cluster, alias)
    return found[0] if len(found) == 1 else None


def _discard(cluster: Cluster, alias: str, old: Index, new: str) -> None:
    """Delete the new index in a request that fails if the alias has left the old one.

    A swap that got no reply may still be on its way. Of it and this, only one can succeed.
    """
    if [index.name for index in find_indices(cluster, new)] != [new]:
        return
    if old.name == alias:
        guard = [aliases.add(old.name, f"{new}_discarded", {})]
    else:
        guard = [aliases.remove(cluster, old.name, alias)]
        guard.append(aliases.add(old.name, alias, old.aliases[alias]))
    try:
        # Writers are waiting, so this gets one try.
        actions = [*guard, {"remove_index": {"index": new}}]
        aliases.change(cluster, actions, once_within=_DISCARD_SECONDS)
        if old.name == alias:
            aliases.change(cluster, [aliases.remove(cluster, old.name, f"{new}_discarded")])
    except EsxError as error:
        if any(not index.aliases for index in find_indices(cluster, new)):
            logging.getLogger("esx").warning("Delete the unused index %s yourself: %s", new, error)
