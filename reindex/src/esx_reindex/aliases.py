"""Change which indices an alias points to, always in one atomic request."""

from collections.abc import Collection

from esx import EsxError, UsageError
from esx.cluster import Cluster, Index, Json, Refusal, find_indices, write_index
from esx_reindex.address import is_pattern


def add(index: str, alias: str, properties: Json) -> Json:
    return {"add": {"index": index, "alias": alias, **properties}}


def remove(cluster: Cluster, index: str, alias: str) -> Json:
    """Fails the whole request if the alias has gone, where the server can be told to."""
    server = cluster.info()
    too_old = not server.opensearch and () < server.version < (7, 11)
    return {"remove": {"index": index, "alias": alias} | ({} if too_old else {"must_exist": True})}


def change(cluster: Cluster, actions: list[Json], *, once_within: float | None = None) -> None:
    body, retry = {"actions": actions}, once_within is None
    reply = cluster.request("POST", "/_aliases", body, retry=retry, timeout=once_within)
    if reply.get("errors") or not reply.get("acknowledged"):
        raise EsxError("The cluster did not confirm the change of aliases.")


def add_to_alias(cluster: Cluster, alias: str, name: str, *, takes_writes: bool) -> str | None:
    """Add an index, with the alias's filter and routing. Returns the index that takes writes."""
    index, members = _look_up(cluster, alias, name)
    writer = write_index(members, alias)
    if alias in index.aliases:
        return writer.name if writer else None
    if not members:
        change(cluster, [add(name, alias, {})])
        return name
    shared = (writer or members[-1]).aliases[alias]
    takes_writes = takes_writes or not writer
    actions = [add(name, alias, shared | {"is_write_index": takes_writes})]
    if writer:
        actions.append(add(writer.name, alias, shared | {"is_write_index": not takes_writes}))
    change(cluster, actions)
    return writer.name if writer and not takes_writes else name


def remove_from_alias(cluster: Cluster, alias: str, name: str) -> str | None:
    """If it took the writes, the newest of the others does now. Returns the one that does."""
    index, members = _look_up(cluster, alias, name)
    if alias not in index.aliases:
        raise UsageError(f"{name} is not in the alias {alias}.")
    actions = [remove(cluster, name, alias)]
    writer = write_index(members, alias)
    if writer == index:
        others = [member for member in members if member != index]
        writer = max(others, key=lambda m: m.settings.get("index.creation_date", ""), default=None)
        if writer:
            actions.append(
                add(writer.name, alias, writer.aliases[alias] | {"is_write_index": True})
            )
    change(cluster, actions)
    return writer.name if writer else None


def carry_over(
    cluster: Cluster, alias: str, holders: Json, originals: Collection[str], *, join: bool
) -> str | None:
    """Give copies an alias, each with its properties. Returns why not, if it would do harm.

    With `join`, the alias may have other indices, whose writes stay where they go.
    """
    try:
        members = find_indices(cluster, alias)
        others = [m for m in members if (m.data_stream or m.name) not in holders]
        if any((member.data_stream or member.name) == alias for member in members):
            return "an index has that name"
        if any((other.data_stream or other.name) in originals for other in others):
            return "it points to the original there, and would show each document twice"
        if others and not join:
            return f"it points to {others[0].name} there. To add to it, use --aliases"
        actions = []
        if (writer := write_index(members, alias)) and writer in others:
            holders = {name: own | {"is_write_index": False} for name, own in holders.items()}
            kept = writer.aliases.get(alias, {}) | {"is_write_index": True}
            actions.append(add(writer.data_stream or writer.name, alias, kept))
        change(cluster, actions + [add(name, alias, own) for name, own in holders.items()])
    except Refusal as refusal:
        return (refusal.reason or str(refusal)).rstrip(".")
    return None


def _look_up(cluster: Cluster, alias: str, name: str) -> tuple[Index, list[Index]]:
    if not alias or not name or is_pattern(alias) or is_pattern(name):
        raise UsageError("Name one alias and one index, without * or commas.")
    cluster.info()
    found = [index for index in find_indices(cluster, name) if index.name == name]
    if not found:
        raise UsageError(f"{cluster.connection.address} has no index {name}.")
    members = find_indices(cluster, alias)
    if any(alias not in member.aliases for member in members):
        raise UsageError(
            f"{alias} is not an alias. To turn an index into one, use esx migrate --replace-index."
        )
    return found[0], members
