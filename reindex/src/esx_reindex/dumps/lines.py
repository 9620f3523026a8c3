"""A dump's lines, as elasticdump has them: `_index`, `_id`, `_source` and perhaps `_routing`."""

import hashlib
from contextlib import suppress
from typing import Any

import msgspec
from msgspec import Raw, Struct, field

from esx.cluster import RawHit, decode
from esx_reindex.script.actions import PageActions


class DumpedHit(RawHit, gc=False):
    #: Some tools spell `_routing` so.
    other_routing: Any = field(name="routing", default=None)
    line: int = 0


class _Written(Struct, omit_defaults=True, gc=False, rename=lambda name: f"_{name}"):
    index: str
    id: str
    source: Raw
    routing: str | None = None


class _Loose(Struct, rename=lambda name: name if name in ("fields", "routing") else f"_{name}"):
    """What a line may be, where it is not as esx writes it."""

    index: str | None = None
    id: str | int | None = None
    source: Raw = Raw()
    hit_routing: str | int | None = field(name="_routing", default=None)
    routing: str | int | None = None
    type: str | None = None
    fields: dict[str, Any] = {}


_decoder = msgspec.json.Decoder(DumpedHit)


def count_line_ends(data: bytes) -> int:
    # Six times as fast as `count`, which looks at one byte at a time.
    return len(data) - len(data.replace(b"\n", b""))


def encode_hits(hits: list[RawHit], index: str) -> bytes:
    return _encode([_Written(index, hit.id, hit.source, hit.routing) for hit in hits])


def encode_actions(batch: PageActions) -> tuple[bytes, int]:
    """The lines, and how many. An action that no line can express becomes a fault of the batch."""
    documents = []
    for origin, (action, source) in zip(batch.origins, batch.items, strict=True):
        [(verb, meta)] = decode(action).items()
        if source is None or verb == "update":
            batch.faults[origin] = f"a dump holds whole documents, and cannot {verb} one"
        else:
            documents.append(
                _Written(meta["_index"], meta["_id"], Raw(source), meta.get("routing"))
            )
    return _encode(documents), len(documents)


def decode_block(
    data: bytes, first_line: int, lines: int, *, parsed: bool
) -> tuple[list[DumpedHit], dict[int, str]]:
    """The documents of some whole lines, and what is wrong with each of the others by number.

    Documents that will be `parsed` here must be UTF-8. Of the others, the server is the judge.
    """
    with suppress(ValueError, RecursionError):
        if parsed:
            data.decode()
        hits: list[DumpedHit] = _decoder.decode_lines(data)
        for number, hit in enumerate(hits, first_line):
            hit.line = number
            if not hit.source or hit.other_routing is not None or hit.fields:
                break
        else:
            if len(hits) == lines:
                return hits, {}
    hits, faults = [], {}
    for number, line in enumerate(data.split(b"\n"), first_line):
        try:
            if parsed:
                line.decode()
            if line.strip():
                hits.append(_decode_line(line, number))
        except UnicodeError:
            faults[number] = "it is not in UTF-8"
        except (ValueError, RecursionError) as error:
            faults[number] = str(error)
    return hits, faults


def _decode_line(line: bytes, number: int) -> DumpedHit:
    found: _Loose = decode(line, _Loose)
    if not bytes(found.source).startswith(b"{"):
        raise ValueError('it has no document. Each line is {"_id": ..., "_source": {...}}')
    routings = found.hit_routing, found.routing, found.fields.get("_routing")
    routing = next((str(each) for each in routings if each is not None), None)
    # With an id of the server's choosing, a line that is sent twice would leave two documents.
    derived = hashlib.blake2b(b"%d %b" % (number, line.strip()), digest_size=15).hexdigest()
    id = derived if found.id is None else str(found.id)
    return DumpedHit(found.index or "", id, found.source, routing, found.type, line=number)


def _encode(documents: list[_Written]) -> bytes:
    data = msgspec.json.Encoder().encode_lines(documents)
    if count_line_ends(data) == len(documents) and b"\r" not in data:
        return data
    # A source that was stored with indentation comes back with it.
    spaces = bytes.maketrans(b"\r\n", b"  ")
    return b"".join(msgspec.json.encode(each).translate(spaces) + b"\n" for each in documents)
