"""Turn a hit, or what a script made of it, into the lines of a bulk request."""

import hashlib
from typing import Any

import msgspec
from msgspec import Struct

from esx.cluster import RawHit
from esx_reindex import exact

Json = dict[str, Any]
Item = tuple[bytes, bytes | msgspec.Raw | None]

_VERBS = ("index", "create", "update", "delete")
_RESPELT = {
    "_routing": "routing",
    "_parent": "routing",
    "parent": "routing",
    "_version": "version",
    "_version_type": "version_type",
    "_retry_on_conflict": "retry_on_conflict",
}
_SHAPE = 'return a flat list, such as [{"index": {"_id": item["_id"]}}, item["_source"]]'


class Destination(Struct, frozen=True):
    """Where hits go unless a script says otherwise. A `mirror` keeps ids, routing and versions."""

    index: str
    type: str | None = None
    mirror: bool = False
    verb: str = "index"


class Batch(Struct):
    """What a page of hits became. `origins` gives, for each item, the position of its hit."""

    items: list[Item] = []
    origins: list[int] = []
    indices: set[str] = set()
    faults: dict[int, str] = {}
    dropped: int = 0


class Malformed(Exception):
    """What a script returned cannot be written."""


class _Meta(Struct, omit_defaults=True, gc=False, rename={"index": "_index", "id": "_id"}):
    index: str
    id: str
    routing: str | None = None
    version: int | None = None
    version_type: str | None = None


def mirrored(verb: str, index: str, id: str, routing: str | None, version: int | None) -> bytes:
    """An action that gives a document the version it had, on which its writers may rely."""
    rule = None if version is None else "external_gte"
    return exact.encode({verb: _Meta(index, id, routing, version, rule)})


def unchanged(hits: list[RawHit], to: Destination) -> Batch:
    index, verb, encode = to.index, to.verb, exact.encode
    items: list[Item]
    if to.mirror:
        items = [(mirrored(verb, index, h.id, h.routing, h.version), h.source) for h in hits]
    else:
        items = [(encode({verb: _Meta(index, h.id, h.routing)}), h.source) for h in hits]
    return Batch(items, list(range(len(hits))), {index})


def add_result(batch: Batch, position: int, hit: RawHit, result: Any, to: Destination) -> None:
    """Add all that a script returned for a hit, or raise and add nothing."""
    if result is None:
        result = ()
    elif not isinstance(result, list | tuple):
        raise Malformed(f"index returned a {type(result).__name__}; {_SHAPE}")
    items: list[Item] = []
    indices = []
    entries = iter(result)
    for entry in entries:
        verb, meta = _action(entry, hit, to, len(items))
        source = None if verb == "delete" else next(entries, None)
        if verb != "delete" and not isinstance(source, dict):
            raise Malformed(f"an action is not followed by its document; {_SHAPE}")
        if to.mirror:
            _check_mirror(verb, meta, hit, to, len(items))
            if verb == "delete":
                continue
            line = mirrored("index", to.index, hit.id, hit.routing, hit.version)
        else:
            line = exact.encode({verb: meta})
        items.append((line, None if source is None else exact.encode(source)))
        indices.append(to.index if to.mirror else meta["_index"])
    batch.items += items
    batch.origins += [position] * len(items)
    batch.indices.update(indices)
    batch.dropped += not items


def _action(entry: Any, hit: RawHit, to: Destination, number: int) -> tuple[str, Json]:
    try:
        [(verb, given)] = entry.items()
        meta = {"routing": hit.routing, **given}
    except (AttributeError, TypeError, ValueError):
        verb = None
    if verb not in _VERBS:
        raise Malformed(f"{entry!r:.80} is not an action; {_SHAPE}")
    meta.pop("_type", None)
    for old in _RESPELT.keys() & meta.keys():
        meta[_RESPELT[old]] = meta.pop(old)
    if meta["routing"] is None:
        del meta["routing"]
    else:
        meta["routing"] = str(meta["routing"])
    meta["_index"] = str(meta.get("_index") or to.index)
    if meta.get("_id") is not None:
        meta["_id"] = str(meta["_id"])
    elif to.mirror or verb in ("update", "delete"):
        meta["_id"] = hit.id
    else:
        # With an id of the server's choosing, a request that is sent twice would leave two.
        origin = exact.encode([hit.index, hit.id, hit.routing, number])
        meta["_id"] = hashlib.blake2b(origin, digest_size=15).hexdigest()
    return verb, meta


def _check_mirror(verb: str, meta: Json, hit: RawHit, to: Destination, number: int) -> None:
    if number or verb == "update":
        raise Malformed("a migration takes one index action for each document, or none")
    if meta["_id"] != hit.id or meta.get("routing") != hit.routing:
        raise Malformed("a migration must keep each document's id and routing")
    if meta["_index"] not in (to.index, hit.index):
        raise Malformed(f"a migration writes to options.index, not to {meta['_index']}")
