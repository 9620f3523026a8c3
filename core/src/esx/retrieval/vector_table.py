"""An embedded index's vectors in memory, and the scan that compares a query with all of them.

A scan of one byte a dimension is exact enough, needs no second file that could fall behind, and
works under any filter.
"""

import threading
from bisect import bisect_left
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from typing import Any, NamedTuple

import numkong
import numpy as np

from esx.embedding.model import Model
from esx.embedding.passages import Span
from esx.targets.local_index import LocalIndex, Position
from esx.targets.local_vectors import PASSAGE, LocalVectors, quantised
from esx.workers import usable_cores

# Deleted documents are passed over, until they are this share of all.
_MOST_DELETED = 0.2


class _Block(NamedTuple):
    """Whole documents. `bounds` has the first row of each, and then the number of rows."""

    numbers: Any
    bounds: Any
    passages: Any
    matrix: Any

    def cosines(self, query: Any, rows: slice = slice(None)) -> Any:
        products = np.asarray(numkong.cdist(query, self.matrix[rows], "dot"))
        return products.ravel() * self.passages["scale"][rows]


class Scan:
    """Each document's number, and the cosine of its nearest passage. Some may have been deleted."""

    def __init__(self, blocks: list[_Block], query: Any) -> None:
        self._blocks, (self._query, scale) = blocks, quantised(query[None])
        # The kernel lets go of the interpreter's lock.
        with ThreadPoolExecutor(min(usable_cores(), len(blocks) // 2 + 1)) as threads:
            best = list(threads.map(self._best, blocks))
        self._cosines = np.concatenate([np.empty(0), *best]) * scale[0]
        self._numbers = np.concatenate([np.empty(0, np.int64), *(each.numbers for each in blocks)])

    def from_the_nearest(self, size: int) -> Iterator[tuple[list[int], list[float]]]:
        """Numbers and cosines in growing batches. Most searches need only the first."""
        numbers, cosines = self._numbers, self._cosines
        while len(numbers):
            size = min(size, len(numbers))
            order = np.argpartition(-cosines, size - 1)
            best = order[:size][np.lexsort((numbers[order[:size]], -cosines[order[:size]]))]
            yield numbers[best].tolist(), cosines[best].tolist()
            numbers, cosines, size = numbers[order[size:]], cosines[order[size:]], size * 8

    def best_span(self, number: int) -> Span:
        block = self._blocks[bisect_left(self._blocks, number, key=lambda each: each.numbers[-1])]
        at = block.numbers.searchsorted(number)
        rows = slice(*block.bounds[at : at + 2])
        start, end, _ = block.passages[rows][block.cosines(self._query, rows).argmax()].tolist()
        return start, end

    def _best(self, block: _Block) -> Any:
        return np.maximum.reduceat(block.cosines(self._query), block.bounds[:-1])


class VectorTable:
    """Follows the file: a document's row never changes, and a new one has a higher number."""

    def __init__(self, record: LocalIndex) -> None:
        self._record, self._lock = record, threading.Lock()
        self._blocks: list[_Block] = []
        self._key, self._loaded, self._removals = "", Position("", 0, 0, 0), 0

    def scan(self, model: Model, query: Any) -> Scan:
        with self._lock:
            self._catch_up(model)
            blocks = list(self._blocks)
        return Scan(blocks, query)

    def _catch_up(self, model: Model) -> None:
        now, loaded = self._record.position(), self._loaded
        if (model.key, now) == (self._key, loaded):
            return
        held = sum(len(block.numbers) for block in self._blocks)
        follows = model.key == self._key and self._record.once_stood_at(loaded)
        if not follows or now.removal - self._removals > held * _MOST_DELETED:
            self._blocks, self._key, self._removals = [], model.key, now.removal
        # The last block is read again, so that small additions do not make many small blocks.
        del self._blocks[-1:]
        vectors, last = (
            LocalVectors(self._record),
            self._blocks[-1].numbers[-1] if self._blocks else 0,
        )
        while rows := vectors.after(int(last), now.document, model):
            self._blocks.append(_block(rows, model.dimensions))
            last = rows[-1][0]
        self._loaded = now


def _block(rows: list[tuple[int, bytes, bytes]], dimensions: int) -> _Block:
    numbers, passages, data = zip(*rows, strict=True)
    return _Block(
        np.array(numbers, np.int64),
        np.cumsum([0, *map(len, data)]) // dimensions,
        np.frombuffer(b"".join(passages), PASSAGE),
        np.frombuffer(b"".join(data), np.int8).reshape(-1, dimensions),
    )
