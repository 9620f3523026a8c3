"""Cut a copy into parts, which run side by side and are the unit of resuming.

A part is a range of one shard's sequence numbers. Unlike a slice, such a range costs the server
nothing for the documents outside it, and means the same on a later day.
"""

from collections import defaultdict
from collections.abc import Iterator, Mapping
from itertools import chain, zip_longest
from math import ceil

from msgspec import Struct, structs

from esx.cluster import Json, Refusal
from esx_reindex.sharding import Sharding
from esx_reindex.source import SourceIndex, sequence_range

_PARTS = 32
_LARGEST = 100_000
_MOST_SLICES = 1024
_WINDOWS_AT_ONCE = 500
_BUCKETS_PER_PART, _MOST_BUCKETS = 8, 8000


class Part(Struct, frozen=True, omit_defaults=True):
    """Some documents of one index: those of a window, in either a range or a slice.

    A range has the sequence numbers of `shard` above `after`, up to and including `upto`. `size`
    is how many documents it had when planned; with `capped`, how many to read. A journal stores
    it as JSON.
    """

    index: str
    size: int
    window: int | None = None
    shard: int | None = None
    after: int = -1
    upto: int | None = None
    slice: tuple[int, int] | None = None
    capped: bool = False

    @property
    def is_tail(self) -> bool:
        """Whether it holds all that a shard has written since the copy was planned.

        An update gives a document a new sequence number, which moves it from its range to the
        tail. So tails are read last.
        """
        return self.shard is not None and self.upto is None

    def clauses(self, sharding: Sharding) -> list[Json]:
        window = sharding.cover if self.window is None else sharding.windows[self.window].query
        return [window] if self.shard is None else [window, sequence_range(self.after, self.upto)]

    def label(self, sharding: Sharding) -> str:
        name = "" if self.window is None else sharding.windows[self.window].name
        return name or (self.index if self.shard is None else f"{self.index}[{self.shard}]")


def part_size(total: int, *, scripted: bool) -> int:
    # A slow script needs every core even for a few documents.
    return min(_LARGEST, max(ceil(total / _PARTS), 10 if scripted else 250))


def plan_parts(source: SourceIndex, sharding: Sharding, size: int, *, sliced: bool) -> list[Part]:
    """Cover a source with ranges or, if it has no sequence numbers, with slices if `sliced`."""
    if source.index.shards and not source.index.has("disable_sequence_numbers"):
        try:
            tops = {}
            for shard in range(source.index.shards):
                top = source.aggregate({"max": {"field": "_seq_no"}}, shard=shard)
                if top:
                    tops[shard] = -1 if top["value"] is None else int(top["value"])
            tails = [Part(source.index.name, 0, shard=n, after=top) for n, top in tops.items()]
            return plan_ranges(source, sharding, size, tops) + tails
        except Refusal as refusal:
            if refusal.status != 400:
                raise
    return plan_slices(source, sharding, size if sliced else None)


def plan_ranges(
    source: SourceIndex, sharding: Sharding, size: int, tops: Mapping[int, int]
) -> list[Part]:
    """Cover each shard up to a sequence number."""
    parts: list[Part] = []
    for shard, top in tops.items():
        for window, found in _window_counts(source, sharding, shard, sequence_range(-1, top)):
            whole = Part(source.index.name, found, window, shard, upto=top)
            parts += _split(source, sharding, whole, size) if found > size else [whole]
    return parts


def plan_slices(source: SourceIndex, sharding: Sharding, size: int | None) -> list[Part]:
    parts = []
    for window, found in _window_counts(source, sharding, None):
        slices = min(_MOST_SLICES, ceil(found / (size or found)))
        for number in range(slices):
            share = len(range(number, found, slices))
            parts.append(Part(source.index.name, share, window, slice=(number, slices)))
    return parts


def interleaved(parts: list[Part]) -> list[Part]:
    """Take turns among the shards: neighbours in one would all load the same nodes."""
    queues = defaultdict(list)
    for part in parts:
        queues[part.index, part.shard].append(part)
    return [part for part in chain.from_iterable(zip_longest(*queues.values())) if part]


def first_documents(parts: list[Part], limit: int) -> list[Part]:
    chosen = []
    for part in parts:
        if share := min(part.size, limit):
            chosen.append(structs.replace(part, size=share, capped=True))
            limit -= share
    return chosen


def _window_counts(
    source: SourceIndex, sharding: Sharding, shard: int | None, *clauses: Json
) -> Iterator[tuple[int, int]]:
    for first in range(0, len(sharding.windows), _WINDOWS_AT_ONCE):
        queries = [window.query for window in sharding.windows[first : first + _WINDOWS_AT_ONCE]]
        found = source.aggregate({"filters": {"filters": queries}}, *clauses, shard=shard)
        for window, bucket in enumerate(found.get("buckets", ()), first):
            if bucket["doc_count"]:
                yield window, bucket["doc_count"]


def _split(source: SourceIndex, sharding: Sharding, whole: Part, size: int) -> Iterator[Part]:
    assert whole.upto is not None
    buckets = min(_MOST_BUCKETS, ceil(whole.size / size) * _BUCKETS_PER_PART)
    width = ceil((whole.upto + 1) / buckets)
    histogram = source.seq_no_histogram(width, *whole.clauses(sharding), shard=whole.shard)
    after, held = -1, 0
    for first, documents in histogram.items():
        if held >= size:
            upto = first - 1
            yield structs.replace(whole, size=held, after=after, upto=upto)
            after, held = upto, 0
        held += documents
    yield structs.replace(whole, size=held, after=after)
