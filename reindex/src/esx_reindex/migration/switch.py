"""Block, swap and unblock; and after any interruption, make the rest agree with the alias."""

import logging
from typing import NamedTuple

from msgspec import structs

from esx import EsxError, UsageError
from esx.cluster import Cluster, path
from esx_reindex import aliases
from esx_reindex.indices import Index, Json, find_indices
from esx_reindex.migration.notes import read_note, write_note
from esx_reindex.migration.records import Move, Records
from esx_reindex.migration.sequence import read_marks

_DISCARD_SECONDS = 5


class Recovery(NamedTuple):
    """What an interrupted run had set out to do. A rollback has no `recipe`."""

    left: str
    reached: str
    switched: bool
    recipe: str | None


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


def block(cluster: Cluster, index: str) -> None:
    """Unlike the setting, this request waits for the writes that are under way."""
    reply = cluster.request("PUT", path(index, "_block", "write"))
    refused = any(not entry.get("blocked") for entry in reply.get("indices", ()))
    if refused or not reply.get("acknowledged"):
        raise EsxError(f"The cluster did not confirm the block on {index}.")


def lift(cluster: Cluster, index: str) -> None:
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


def repair(cluster: Cluster, alias: str, move: Move) -> str | None:
    """Returns the index that the alias points to. It may be repeated."""
    live = _sole(cluster, alias)
    if move.rolling_back:
        stays_blocked = {move.old: move.was_blocked, move.new: move.new_was_blocked}
        if live and stays_blocked.get(live.name) is False:
            lift(cluster, live.name)
        for new in find_indices(cluster, move.new):
            # Left as it is, the note would later have somebody else's block lifted.
            if (note := read_note(new)) and note.rolling_back:
                write_note(cluster, new, structs.replace(note, rolling_back=False))
        return live.name if live else None
    if live and live.name == move.old:
        _discard(cluster, alias, live, move.new)
        live = _sole(cluster, alias)
    # Somebody may have added a second index to the alias meanwhile.
    if not move.was_blocked and any(i.uuid == move.old_uuid for i in find_indices(cluster, alias)):
        lift(cluster, move.old)
    return live.name if live else None


def settle(records: Records, move: Move, live: str | None) -> None:
    """Record how a move that has been repaired came out."""
    if live == move.new:
        move.unsettled = move.rolling_back = False
        records.update(move)
    else:
        records.pop()


def recover(cluster: Cluster, alias: str, records: Records) -> Recovery | None:
    """Put right what a killed run left, if there is any."""
    move = records.latest()
    if not move or not move.unsettled:
        return None
    live = repair(cluster, alias, move)
    if move.rolling_back:
        recovery = Recovery(move.new, move.old, live == move.old, None)
    else:
        recovery = Recovery(move.old, move.new, live == move.new, move.recipe)
    settle(records, move, live)
    logging.getLogger("esx").info(
        "Cleaned up after an interrupted run: %s points to %s.", alias, live or "no single index"
    )
    return recovery


def recover_from_notes(cluster: Cluster, alias: str, *, abort: bool) -> bool:
    """Put right what a run on another machine left, and say whether there was any.

    That run may still be copying. So only `abort`, or a block that refuses writers, ends it.
    """
    log, recovered = logging.getLogger("esx"), False
    live = live_index(cluster, alias)
    for index in find_indices(cluster, f"{alias}_*"):
        move = read_note(index)
        if not move or live.uuid not in (move.old_uuid, move.new_uuid):
            continue
        if not move.rolling_back and not _never_served(cluster, index, move):
            continue
        if abort or (live.blocked and not move.was_blocked):
            repair(cluster, alias, move)
            log.info("Cleaned up after an interrupted run: %s points to %s.", alias, live.name)
            recovered = True
        else:
            log.warning("%s is half built. Delete it, unless a run is still on it.", index.name)
    return recovered


def _never_served(cluster: Cluster, new: Index, move: Move) -> bool:
    """An index that was rolled back from, by esx or by hand, may hold the only copy of a write."""
    if new.aliases or new.blocked:
        return False
    return not move.filled or (move.marks is not None and move.marks == read_marks(cluster, new))


def _sole(cluster: Cluster, alias: str) -> Index | None:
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
