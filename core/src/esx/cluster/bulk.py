"""The one bulk writer."""

from bisect import bisect_right
from collections.abc import Iterator, Mapping, Sequence
from itertools import accumulate
from typing import Any

import msgspec
from msgspec import Struct

from esx.cluster.client import Cluster
from esx.cluster.decoding import decode
from esx.cluster.faults import BLOCKED, Refusal, type_and_reason
from esx.cluster.oversize import never_fits
from esx.errors import Unavailable

#: An action line, and the source that follows it unless it is a delete.
Item = tuple[bytes, bytes | msgspec.Raw | None]

_LONGEST_ID = 512
_SMALLEST_REQUEST = 2**16
_RETRYABLE = (429, 502, 503, 504)
# Every item has a status, so that filtering cannot shift their positions.
_FILTER = "items.*.status,items.*.error"


class Result(Struct, frozen=True, gc=False):
    """The server's answer for one item. A delete that found nothing has status 404 and is `ok`.

    `resent` says that an earlier try may have been applied, though its reply never came: that
    would explain a 404 for a delete, or a 409 for a create.
    """

    status: int
    type: str | None = None
    reason: str | None = None
    resent: bool = False

    @property
    def ok(self) -> bool:
        return self.type is None

    @property
    def too_large(self) -> bool:
        """Whether the server will never take an item of this size."""
        return self.status == 413


class _Answer(Struct, gc=False):
    status: int
    error: Any = None


class _ItemReply(Struct, gc=False):
    index: _Answer | None = None
    create: _Answer | None = None
    update: _Answer | None = None
    delete: _Answer | None = None


class _BulkReply(Struct):
    items: list[_ItemReply]


def action(verb: str, index: str, id: str, **options: Any) -> bytes:
    """Encode an action line, such as `action("index", "docs", "1", routing="a")`."""
    return msgspec.json.encode({verb: {"_index": index, "_id": id, **options}})


class BulkWriter:
    """Sends items in requests of at most `max_bytes`, and checks the answer for each.

    Items that the server is too busy for are sent again. A request that it refuses as a whole, or
    has too little memory for, is halved until the items to blame stand alone. Threads may share a
    writer. `params` go with each request: a `pipeline`, say.
    """

    def __init__(
        self,
        cluster: Cluster,
        *,
        max_bytes: int = 5 * 2**20,
        params: Mapping[str, Any] | None = None,
    ) -> None:
        self._cluster = cluster
        self._max_bytes = max_bytes
        self._params = {**(params or {}), "filter_path": _FILTER}

    def write(self, items: Sequence[Item]) -> list[Result]:
        """Apply the items and return a result for each, in order.

        Raises Unavailable if the server makes no progress for `retry_for`, or on `abort`; any
        of the items may then have been applied.
        """
        # One id that is too long would fail its whole request. Such an item is never sent, and
        # keeps this result.
        results = [_LONG_ID] * len(items)
        sendable = [
            n for n, (line, _) in enumerate(items) if len(line) <= _LONGEST_ID or _id_fits(line)
        ]
        for batch in self._batches(items, sendable):
            self._deliver(items, batch, results)
        return results

    def abort(self) -> None:
        self._cluster.abort()

    def _batches(self, items: Sequence[Item], positions: list[int]) -> Iterator[list[int]]:
        chosen = map(items.__getitem__, positions)
        ends = [0, *accumulate([len(line) + len(source or b"") + 2 for line, source in chosen])]
        first = 0
        while first < len(positions):
            last = max(first + 1, bisect_right(ends, ends[first] + self._max_bytes) - 1)
            yield positions[first:last]
            first = last

    def _deliver(
        self,
        items: Sequence[Item],
        batch: list[int],
        results: list[Result],
        resent: bool = False,
    ) -> None:
        """Send the items at the positions in `batch`, and fill in their `results`."""
        backoff = self._cluster.backoff()
        while True:
            body = _body([items[position] for position in batch])
            try:
                answers = self._send(body, len(batch))
            except Unavailable as fault:
                # A server that reads a request in parts may have applied the first ones.
                resent = True
                if never_fits(str(fault), len(body), len(batch)):
                    return self._split(items, batch, results, resent, _too_large(len(body), 429))
                backoff.wait(fault)
                continue
            except Refusal as refusal:
                if refusal.status not in (400, 413):
                    raise
                return self._split(items, batch, results, resent, _refused(refusal, len(body)))
            again = []
            applied = {status: Result(status, resent=resent) for status in (200, 201, 404)}
            for position, answer in zip(batch, answers, strict=True):
                if answer.error is None and answer.status in applied:
                    results[position] = applied[answer.status]
                    continue
                results[position] = result = _rejected(answer, resent)
                if result.status in _RETRYABLE or result.type == BLOCKED:
                    again.append(position)
            if not again:
                return
            reasons = {results[position].reason or "" for position in again}
            if any(never_fits(reason, len(body), len(batch)) for reason in reasons):
                if len(again) == 1 < len(batch):
                    # Alone, it may fit.
                    return self._deliver(items, again, results, resent)
                return self._split(items, again, results, resent, _too_large(len(body), 429))
            if len(again) < len(batch):
                backoff.renew()
            batch, first = again, results[again[0]]
            backoff.wait(
                Unavailable(
                    f"{self._cluster.connection.address} takes no writes now"
                    f" (HTTP {first.status}: {first.reason or first.type})."
                )
            )

    def _split(
        self,
        items: Sequence[Item],
        batch: list[int],
        results: list[Result],
        resent: bool,
        refusal: Result,
    ) -> None:
        """Send each half of a refused batch. An item that was refused alone keeps `refusal`."""
        if len(batch) == 1:
            results[batch[0]] = refusal
            return
        if refusal.too_large:
            size = sum(len(items[n][0]) + len(items[n][1] or b"") + 2 for n in batch)
            self._max_bytes = min(self._max_bytes, max(size // 2, _SMALLEST_REQUEST))
        for half in (batch[: len(batch) // 2], batch[len(batch) // 2 :]):
            self._deliver(items, half, results, resent)

    def _send(self, body: bytes, count: int) -> list[_Answer]:
        reply = self._cluster.request(
            "POST", "/_bulk", body, params=self._params, type=_BulkReply, retry=False
        )
        answers = [a for e in reply.items if (a := e.index or e.create or e.update or e.delete)]
        if len(answers) != count:
            address = self._cluster.connection.address
            raise Unavailable(f"{address} answered for {len(answers)} of {count} items.")
        return answers


_LONG_ID = Result(400, "id_too_long", f"The id is longer than {_LONGEST_ID} bytes.")


def _id_fits(line: bytes) -> bool:
    return all(
        len(str(options.get("_id")).encode()) <= _LONGEST_ID for options in decode(line).values()
    )


def _body(items: list[Item]) -> bytes:
    lines: list[Any] = [line for item in items for line in item if line is not None]
    if b"\n" not in b"".join(lines):
        return b"\n".join([*lines, b""])
    # A source that was stored with indentation comes back with it.
    return b"".join(bytes(line).replace(b"\n", b" ") + b"\n" for line in lines)


def _rejected(answer: _Answer, resent: bool) -> Result:
    kind, reason = type_and_reason(answer.error)
    return Result(answer.status, kind or "error", reason or f"HTTP {answer.status}", resent)


def _refused(refusal: Refusal, size: int) -> Result:
    if refusal.status == 413:
        return _too_large(size, 413)
    return Result(refusal.status, refusal.type or "error", refusal.reason or str(refusal))


def _too_large(size: int, status: int) -> Result:
    limit = "limit on requests" if status == 413 else "memory for writes"
    reason = f"At {size:,} bytes, the document is too large for the server's {limit}"
    return Result(413, "too_large", f"{reason} (HTTP {status}).")
