"""Keep workers from one pass of a service to the next."""

from typing import NamedTuple

from esx.embedding.model import Choice
from esx.runtime.events import Events
from esx.runtime.pool import Pool


class PoolKind(NamedTuple):
    embedding: Choice | None
    size: int | None


class KeptPools:
    """One idle pool that reads and one that embeds, at most. Whoever takes one may give it back."""

    def __init__(self) -> None:
        self._pools: dict[bool, tuple[PoolKind, Pool]] = {}
        self._passes = 0

    def next_pass(self) -> int:
        self._passes += 1
        return self._passes

    def take(self, kind: PoolKind, events: Events) -> Pool | None:
        kept_kind, pool = self._pools.pop(kind.embedding is None, (None, None))
        if pool and kept_kind != kind:
            pool.close()
            return None
        if pool:
            pool.report_to(events)
        return pool

    def keep(self, kind: PoolKind, pool: Pool) -> None:
        if former := self._pools.get(kind.embedding is None):
            former[1].close()
        self._pools[kind.embedding is None] = kind, pool

    def close(self) -> None:
        pools, self._pools = self._pools, {}
        for _, pool in pools.values():
            pool.close()
