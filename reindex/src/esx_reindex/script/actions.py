"""Turn a hit, or what a script made of it, into the lines of a bulk request."""

import hashlib
from typing import Any

import msgspec
from msgspec import Struct

from esx.cluster import Json, RawHit
from esx_reindex import exact

Item = tuple[bytes, bytes | msgspec.Raw | None]

_VERBS = ("index", "create", "update", "delete")
_LEGACY_KEYS = {
    "_routing": "routing",
    "_parent": "routing",
    "parent": "routing",
    "_version": "version",
    "_version_type": "version_type",
    "_retry_on_conflict": "retry_on_conflict",
}
_KEEP_VERSION = "external_gte"
_SHAPE = 'return a flat list, such as [{"index": {"_id": item["_id"]}}, item["_source"]]'


class Destination(Struct, frozen=True):
    """Where hits go unless a script says otherwise. A `mirror` keeps ids, routing and versions."""

    index: str
    type: str | None = None
    mirror: bool = False
    verb: str = "index"


class PageActions(Struct):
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
    rule = None if version is None else _KEEP_VERSION
    return exact.encode({verb: _Meta(index, id, routing, version, rule)})


def unchanged(hits: list[RawHit], to: Destination) -> PageActions:
    metas = [
        {to.verb: _Meta(to.index, hit.id, hit.routing, hit.version, _KEEP_VERSION)}
        if to.mirror and hit.version is not None
        else {to.verb: _Meta(to.index, hit.id, hit.routing)}
        for hit in hits
    ]
    lines = msgspec.json.Encoder().encode_lines(metas).splitlines()
    items: list[Item] = list(zip(lines, [hit.source for hit in hits], strict=True))
    return PageActions(items, list(range(len(hits))), {to.index})


def add_result(
    batch: PageActions, position: int, hit: RawHit, result: Any, to: Destination
) -> None:
    """Add all that a script returned for a hit, or raise and add nothing."""
    if (
        type(result) is list
        and not to.mirror
        and (item := _usual_item(result, hit, to, batch.indices))
    ):
        batch.items.append(item)
        batch.origins.append(position)
        return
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
        items.append((line, None if source is None else exact.encode_document(source)))
        indices.append(to.index if to.mirror else meta["_index"])
    batch.items += items
    batch.origins += [position] * len(items)
    batch.indices.update(indices)
    if not items:
        batch.dropped += 1


def _usual_item(result: Any, hit: RawHit, to: Destination, indices: set[str]) -> Item | None:
    """A short cut, at half the cost, for one index action with nothing to rename or convert."""
    try:
        action, source = result
        given = action["index"]
        index, id = given.get("_index", to.index), given["_id"]
    except (AttributeError, LookupError, TypeError, ValueError):
        return None
    plain = len(action) == 1 and len(given) == (2 if "_index" in given else 1)
    if not (plain and type(source) is dict and type(id) is type(index) is str and index):
        return None
    item = exact.encode({"index": _Meta(index, id, hit.routing)}), exact.encode_document(source)
    indices.add(index)
    return item


def _action(entry: Any, hit: RawHit, to: Destination, number: int) -> tuple[str, Json]:
    try:
        [(verb, given)] = entry.items()
        meta = {**given}
    except (AttributeError, TypeError, ValueError):
        verb = None
    if verb not in _VERBS:
        raise Malformed(f"{entry!r:.80} is not an action; {_SHAPE}")
    meta.pop("_type", None)
    for old in _LEGACY_KEYS.keys() & meta.keys():
        meta[_LEGACY_KEYS[old]] = meta.pop(old)
    if (routing := meta.pop("routing", hit.routing)) is not None:
        meta["routing"] = str(routing)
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
