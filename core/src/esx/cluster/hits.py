"""What a search gives, and whether that is all of it."""

from collections.abc import Mapping
from typing import Any

import msgspec
from msgspec import Struct, field

from esx.cluster.faults import type_and_reason
from esx.errors import Unavailable


class RawHit(Struct, gc=False):
    """`source` is the JSON as it was stored, and empty if there is none.

    It is a view of the reply, so holding one hit keeps its whole page in memory.
    """

    index: str = field(name="_index")
    id: str = field(name="_id")
    source: msgspec.Raw = field(name="_source", default=msgspec.Raw())
    routing: str | None = field(name="_routing", default=None)
    type: str | None = field(name="_type", default=None)
    version: int | None = field(name="_version", default=None)
    seq_no: int | None = field(name="_seq_no", default=None)
    primary_term: int | None = field(name="_primary_term", default=None)
    fields: dict[str, Any] | None = None


class Page(Struct):
    """Some hits, and the `total` of the whole scroll or slice."""

    hits: list[RawHit]
    total: int


def check_shards(index: str, shards: Mapping[str, Any], timed_out: bool = False) -> None:
    """Raise Unavailable if the `_shards` or `timed_out` of a search or count show a gap."""
    if timed_out:
        raise Unavailable(f"A search of {index} timed out on the server.")
    absent = shards.get("total", 0) - shards.get("successful", 0)
    if failed := shards.get("failed") or max(absent, 0):
        first: dict[str, Any] = next(iter(shards.get("failures") or ()), {})
        reason = type_and_reason(first.get("reason"))[1] or "not available"
        raise Unavailable(f"{failed} of the shards of {index} failed: {reason}.")
