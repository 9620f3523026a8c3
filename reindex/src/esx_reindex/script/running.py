"""The worker's side: load the script, and call it for each hit."""

import inspect
from collections.abc import Awaitable, Callable, Iterator, Sequence
from types import SimpleNamespace
from typing import Any

import msgspec

from esx import UsageError, load_script, script_fault
from esx.cluster import Cluster, Connection, RawHit, decode
from esx.workers import Clock, Handler
from esx_reindex import exact
from esx_reindex.script.actions import Destination, Malformed, PageActions, add_result

_AWAITED_AT_ONCE = 16


def inspect_script(file: str, clock: Clock) -> Handler:
    def describe(_: Sequence[Any]) -> Iterator[tuple[bool, Any, Any]]:
        names = vars(load_script(file))
        if "index" in names:
            _takes_client(names["index"], file)
        elif "query" not in names and "sharded" not in names:
            raise UsageError(f"{file} defines none of index, query and sharded.")
        try:
            query, sharded = msgspec.to_builtins([names.get("query"), names.get("sharded")])
        except TypeError as error:
            raise UsageError(f"In {file}, query and sharded must be plain data: {error}.") from None
        yield "index" in names, query, sharded

    return describe


def run_script(argument: tuple[str, Connection], clock: Clock) -> Handler:
    indexer = _Indexer(*argument, clock)
    return lambda pages: (indexer.transform(*page) for page in pages)


class _Indexer:
    """Calls the script's `index` for each hit of a page. An exception fails only that hit."""

    def __init__(self, file: str, target: Connection, clock: Clock) -> None:
        self._file = file
        self._clock = clock
        self._index: Callable[..., Any] = load_script(file).index
        self._client: list[Any] = []
        self._loop: Any = None
        if _takes_client(self._index, file):
            cluster = Cluster(target)
            awaits = inspect.iscoroutinefunction(inspect.unwrap(self._index))
            self._client = [cluster.async_client() if awaits else cluster.client]

    def transform(self, page: bytes, to: Destination) -> PageActions:
        batch = PageActions()
        options = SimpleNamespace(index=to.index, type=to.type)
        pending = []
        for position, hit in enumerate(decode(page, list[RawHit])):
            self._clock.start(position)
            try:
                result = self._index(_item(hit), options, *self._client)
                if type(result) is not list and inspect.isawaitable(result):
                    pending.append((position, hit, result))
                else:
                    self._add(batch, position, hit, result, to)
            except (Exception, SystemExit) as error:
                batch.faults[position] = self._fault(error)
        if pending:
            self._await_all(batch, iter(pending), to)
        return batch

    def _await_all(
        self,
        batch: PageActions,
        pending: Iterator[tuple[int, RawHit, Awaitable[Any]]],
        to: Destination,
    ) -> None:
        import asyncio

        async def drain() -> None:
            for position, hit, result in pending:
                self._clock.start(position)
                try:
                    self._add(batch, position, hit, await result, to)
                except (Exception, SystemExit) as error:
                    batch.faults[position] = self._fault(error)

        async def drain_together() -> None:
            await asyncio.gather(*(drain() for _ in range(_AWAITED_AT_ONCE)))

        # One loop for all pages, since the script may keep sessions and locks that belong to it.
        self._loop = self._loop or asyncio.new_event_loop()
        self._loop.run_until_complete(drain_together())

    def _add(
        self, batch: PageActions, position: int, hit: RawHit, result: Any, to: Destination
    ) -> None:
        if type(result) is not list and inspect.isgenerator(result):
            result = list(result)
        try:
            add_result(batch, position, hit, result, to)
        except (Malformed, TypeError, ValueError) as error:
            code = getattr(inspect.unwrap(self._index), "__code__", None)
            line = f", line {code.co_firstlineno}" if code else ""
            batch.faults[position] = f"{self._file}{line}: {error}"

    def _fault(self, error: BaseException) -> str:
        return script_fault(error, [self._file])


def _item(hit: RawHit) -> dict[str, Any]:
    item = {
        "_index": hit.index,
        "_type": hit.type or "_doc",
        "_id": hit.id,
        "_source": exact.decode(hit.source),
    }
    if hit.routing is not None:
        item["_routing"] = hit.routing
    if hit.version is not None:
        item["_version"] = hit.version
    if hit.fields:
        item["fields"] = hit.fields
    return item


def _takes_client(index: Any, file: str) -> bool:
    for arguments in (3, 2):
        try:
            inspect.signature(index).bind(*range(arguments))
        except (TypeError, ValueError):
            continue
        return arguments == 3
    raise UsageError(f"In {file}, define index(item, options) or index(item, options, client).")
