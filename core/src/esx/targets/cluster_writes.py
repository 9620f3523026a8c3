"""Turn operations into bulk items, each for the index that holds its document."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field

from esx.cluster import Cluster, RawHit, action, decode, path
from esx.errors import Unavailable
from esx.model import Operation, Outcome
from esx.targets.cluster_alias import Indices, older_copies
from esx.targets.ownership import check_owner
from esx.targets.stored_vectors import WriteBack

NO_INDEX = "index_not_found_exception"


@dataclass
class Write:
    """The bulk items for one operation. An `outcome` stands whatever becomes of them."""

    items: list[tuple[bytes, bytes | None]] = field(default_factory=list)
    outcome: Outcome | None = None


def plan_writes(
    cluster: Cluster,
    found: Indices,
    operations: Sequence[Operation],
    prefixes: tuple[str, ...],
    verb: str = "index",
) -> Iterator[Write]:
    """Yield a Write for each operation on one name. `verb` is for those that have a source."""
    valid = [operation for operation in operations if _is_unicode(operation.id)]
    copies = older_copies(cluster, found, [operation.id for operation in valid])
    doubtful = [each.id for each in valid if each.guarded or each.id in copies]
    owners = dict(zip(doubtful, _owners(cluster, found, doubtful), strict=True))
    for operation in operations:
        if not _is_unicode(operation.id):
            yield Write(outcome=Outcome("The id is not valid Unicode."))
        elif refusal := check_owner(operation, owners.get(operation.id), prefixes):
            yield Write(outcome=refusal)
        elif held := copies.get(operation.id):
            newest = owners[operation.id] is not None
            yield _write_to_holders(found, operation, held, prefixes, verb, in_newest=newest)
        else:
            yield Write([_item(found, operation, verb)])


def _write_to_holders(
    found: Indices,
    operation: Operation,
    copies: list[RawHit],
    prefixes: tuple[str, ...],
    verb: str,
    *,
    in_newest: bool,
) -> Write:
    """Change the newest copy of a document where it is, and delete any others."""
    write = Write([_item(found, operation, verb)] if in_newest else [])
    blocked = {index.name for index in found.older if index.blocked}
    for hit in sorted(copies, key=lambda hit: hit.index, reverse=True):
        owner = decode(bytes(hit.source) or b"{}").get("esx", {}).get("owner")
        if refusal := check_owner(operation, owner, prefixes):
            if refusal.error:
                return Write(outcome=refusal)
        elif hit.index in blocked:
            write.outcome = Outcome(
                f"{hit.index} holds this document and is blocked for writes. Lift the block, or"
                f" take that index out of the alias {found.name}."
            )
        else:
            source = None if write.items else operation.source
            routing = {} if hit.routing is None else {"routing": hit.routing}
            line = action(
                "delete" if source is None else verb,
                hit.index,
                hit.id,
                **routing,
                **_pipeline(operation),
            )
            write.items.append((line, source))
    return write


def _item(found: Indices, operation: Operation, verb: str) -> tuple[bytes, bytes | None]:
    if operation.source is None:
        return action("delete", found.name, operation.id), None
    options = {"require_alias": True} if found.is_alias else {}
    return action(
        verb, found.name, operation.id, **options, **_pipeline(operation)
    ), operation.source


def _pipeline(operation: Operation) -> dict[str, str]:
    return {"pipeline": "_none"} if isinstance(operation, WriteBack) else {}


def _owners(cluster: Cluster, found: Indices, ids: list[str]) -> list[object]:
    """The owner of each document in the index that takes the writes."""
    name = found.index.name if found.older else found.readable

    def look_up() -> list[object]:
        documents = cluster.request(
            "POST",
            path(name, "_mget"),
            {"ids": ids},
            params={"_source": "esx.owner", "filter_path": "docs._id,docs._source,docs.error"},
            retry=False,
        )["docs"]
        for error in filter(None, (document.get("error") for document in documents)):
            if error.get("type") != NO_INDEX:
                raise Unavailable(f"Cannot read from {name}: {error.get('reason')}.")
        return [each.get("_source", {}).get("esx", {}).get("owner") for each in documents]

    return cluster.retrying(look_up) if ids else []


def _is_unicode(id: str) -> bool:
    return id.isascii() or not any("\ud800" <= character <= "\udfff" for character in id)
