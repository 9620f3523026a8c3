"""Give each document its vectors on the way to the target."""

from collections import deque
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from functools import partial
from itertools import groupby
from typing import Any, NamedTuple

from msgspec.structs import replace

from esx.embedding.cache import VectorCache, passage_key
from esx.embedding.model import Model
from esx.embedding.passages import Span
from esx.model import Operation, Outcome, Resource
from esx.runtime.bulk_buffer import BulkBuffer
from esx.runtime.embedding_worker import EmbedResult, EmbedTask
from esx.runtime.events import Batch, BatchDone, Event, Events, OnAck, VectorsReady
from esx.runtime.messages import Task, TaskResult
from esx.runtime.pool import Pool
from esx.targets.fields import SearchFields
from esx.targets.stored_vectors import (
    Embedded,
    Passages,
    cut_document,
    with_vectors,
    without_vectors,
)

_MOST_BYTES_WAITING = 8 * 2**20
_NOWHERE = Resource("")


@dataclass(frozen=True)
class Embedding:
    """`stored` gives the documents that have vectors already, each after its index's name.

    `on_progress` gets the passages done and left, and whether all is listed.
    """

    model: Model
    fields: SearchFields
    cache: VectorCache
    batch_size: int
    new_pool: Callable[[Events], Pool]
    stored: Callable[[], Iterable[tuple[str, Embedded]]]
    on_progress: Callable[[int, int, bool], None]
    on_notice: Callable[[str], None]


@dataclass(eq=False)
class _Waiting:
    operation: Operation
    on_ack: OnAck
    passages: Passages
    keys: list[bytes]
    #: How many passages in a row share a vector, since the server refused more.
    merged: int = 1
    #: How many of the passages that it asked for have not come back.
    outstanding: int = 0
    error: str | None = None


class _Wanted(NamedTuple):
    document: _Waiting
    key: bytes
    text: str


class _Relay(Events):
    """Passes on the embedding pool's events, so that none is taken for files that were read."""

    def __init__(self, events: Events, receive: Callable[[Any], None]) -> None:
        self._events, self._receive = events, receive

    def put(self, event: Event) -> None:
        if isinstance(event, BatchDone):
            event = VectorsReady(partial(self._receive, event.results))
        self._events.put(event)


class EmbeddingBuffer(BulkBuffer):
    """Holds each write back until the cache has all its passages, and keeps the order of writes.

    What the cache lacks goes to a pool of workers in batches, whichever document it is from. So
    one book keeps every core busy, many notes share a request, and a kill loses only the batches
    in hand. A document is never written with some of its vectors, or with those of an older text.
    """

    is_slow = True

    def __init__(self, embedding: Embedding, *arguments: Any) -> None:
        super().__init__(*arguments)
        self._embedding, self._cache, self._model = embedding, embedding.cache, embedding.model
        self._pool: Pool | None = None
        self._waiting: deque[_Waiting] = deque()
        self._bytes = 0
        self._wanted: deque[_Wanted] = deque()
        self._asked: set[bytes] = set()
        self._batches: dict[int, list[_Wanted]] = {}
        self._serial = self._documents = self._done = self._to_come = 0
        self._all_known = self._given_up = False

    @property
    def full(self) -> bool:
        return super().full or self._bytes > _MOST_BYTES_WAITING

    def add(self, operation: Operation, on_ack: OnAck) -> None:
        self._documents += 1
        if not self._given_up:
            self._enqueue(operation, on_ack, merged=1)

    def expect(self, resources: int, *, all_known: bool) -> None:
        self._to_come, self._all_known = resources, all_known

    def acknowledge(self, batch: Batch, outcomes: list[Outcome]) -> None:
        super().acknowledge(batch, outcomes)
        self._advance()

    def give_up_waiting(self) -> None:
        if self._pool and self._batches:
            self._pool.close()
        self.unanswered -= len(self._waiting)
        self._waiting.clear()
        self._batches.clear()
        self._given_up = True
        self._wanted.clear()
        self._bytes = 0

    def close(self) -> None:
        self.give_up_waiting()
        super().close()

    def _enqueue(self, operation: Operation, on_ack: OnAck, merged: int) -> None:
        passages = Passages("", [], 0)
        if operation.source:
            operation.source = without_vectors(operation.source)
            passages = cut_document(operation.source, self._embedding.fields)
        keys = [self._key(passages, span) for span in passages.spans]
        document = _Waiting(operation, on_ack, passages, keys, merged)
        self._ask(document)
        self._cache.use(operation.index, operation.id, keys)
        self._waiting.append(document)
        self._bytes += len(operation.source or b"")
        self.unanswered += 1
        self._advance()

    def _key(self, passages: Passages, span: Span) -> bytes:
        return passage_key(self._model.key, passages.for_model(span))

    def _ask(self, document: _Waiting, *, at_once: bool = False) -> None:
        missing = set(document.keys) - self._cache.present(document.keys)
        if missing and not self._cache.covers(self._model.key):
            self._fill_from_target()
            missing -= self._cache.present(missing)
        missing -= self._cache.borrow(missing - self._asked)
        wanted = [
            _Wanted(document, key, document.passages.for_model(span))
            for key, span in dict(zip(document.keys, document.passages.spans, strict=True)).items()
            if key in missing and (at_once or key not in self._asked)
        ]
        document.outstanding += len(wanted)
        self._asked.update(each.key for each in wanted)
        (self._wanted.extendleft if at_once else self._wanted.extend)(wanted)

    def _fill_from_target(self) -> None:
        """The cache is new, but the index may not be."""
        import numpy as np

        for index, document in self._embedding.stored():
            passages = cut_document(without_vectors(document.source), self._embedding.fields)
            current = set(passages.spans)
            found = {
                self._key(passages, span): np.array(vector, "<f2").tobytes()
                for span, vector in document.vectors
                if span in current
            }
            self._cache.use(index, document.id, list(found))
            self._cache.put(found.items())
        self._cache.note_covered(self._model.key)

    def _advance(self) -> None:
        while self._waiting and not self._waiting[0].outstanding and not super().full:
            document = self._waiting[0]
            vectors = {} if document.error else self._cache.get(document.keys)
            if not document.error and len(vectors) < len(set(document.keys)):
                # An earlier document had asked for some of them, and has failed.
                self._ask(document, at_once=True)
                break
            self._waiting.popleft()
            self._bytes -= len(document.operation.source or b"")
            self.unanswered -= 1
            self._release(document, vectors)
        self._dispatch()

    def _release(self, document: _Waiting, vectors: dict[bytes, bytes]) -> None:
        operation = document.operation
        if document.error:
            return document.on_ack(operation, Outcome(document.error))
        if not operation.source:
            return super().add(operation, document.on_ack)
        rows = [vectors[key] for key in document.keys]
        if not all(rows):
            self._embedding.on_notice(
                "The model gave only zeros for some passages, which are found by their words alone."
            )
        source = with_vectors(
            operation.source, self._model, document.passages, rows, document.merged
        )
        on_ack = document.on_ack
        if len(rows) > document.merged:
            mostly_vectors = len(source) > 2 * len(operation.source)
            on_ack = partial(self._merge_if_refused, on_ack, document.merged, mostly_vectors)
        super().add(replace(operation, source=source), on_ack)

    def _merge_if_refused(
        self, on_ack: OnAck, merged: int, mostly_vectors: bool, sent: Operation, outcome: Outcome
    ) -> None:
        """For a server that refuses a document's size, fewer vectors are better than less text."""
        too_many = "nested documents has exceeded" in (outcome.error or "")
        if not self._given_up and (too_many or (outcome.too_large and mostly_vectors)):
            self._embedding.on_notice(
                "The server refused the many passages of a long text, so neighbours were merged."
            )
            self._enqueue(sent, on_ack, 2 * merged)
        else:
            on_ack(sent, outcome)

    def _dispatch(self) -> None:
        """A worker gets less than a batch only if it would be idle."""
        size = self._embedding.batch_size
        while self._wanted:
            if self._pool is None:
                self._pool = self._embedding.new_pool(_Relay(self._events, self._receive))
                self._report()
            is_full = len(self._wanted) >= size
            if len(self._batches) >= (2 * self._pool.size if is_full else 1):
                return
            self._submit([self._wanted.popleft() for _ in range(min(size, len(self._wanted)))])

    def _submit(self, wanted: list[_Wanted]) -> None:
        assert self._pool
        self._settle([each for each in wanted if each.document.error])
        if batch := [each for each in wanted if not each.document.error]:
            self._serial += 1
            self._batches[self._serial] = batch
            texts = [each.text for each in batch]
            self._pool.submit([EmbedTask(self._serial, _NOWHERE, texts=texts)])

    def _receive(self, results: list[tuple[Task, TaskResult]]) -> None:
        assert self._pool
        self._pool.consumed()
        for task, result in results:
            if (batch := self._batches.pop(task.row, None)) is None:
                continue
            if isinstance(result, EmbedResult):
                self._cache.put(zip((each.key for each in batch), result.vectors, strict=True))
                self._done += len(batch)
            elif batch[0].document is batch[-1].document:
                batch[0].document.error = f"it could not be embedded: {result.reason}"
            else:
                # Only the document with the faulty text is to fail.
                for _, own in groupby(batch, lambda each: each.document):
                    self._submit(list(own))
                continue
            self._settle(batch)
        self._advance()
        self._report()

    def _report(self) -> None:
        """The resources that are still to be read are taken to be like those so far."""
        asked = len(self._asked)
        left = asked + round(self._to_come * (self._done + asked) / self._documents)
        self._embedding.on_progress(self._done, left, self._all_known)

    def _settle(self, batch: list[_Wanted]) -> None:
        for each in batch:
            each.document.outstanding -= 1
            self._asked.discard(each.key)
