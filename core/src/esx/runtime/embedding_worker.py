"""Embed batches of passages. This is all that a worker of the embedding pool does."""

import time
from collections.abc import Iterator, Sequence
from contextlib import nullcontext

from esx.embedding.embedder import Embedder
from esx.embedding.model import Choice
from esx.errors import ItemError, UsageError
from esx.job import Job
from esx.runtime.messages import Status, Task, TaskResult
from esx.workers import Clock

# The share of `limits.time` that one call of the hook should take at most.
_SHARE_OF_LIMIT = 0.1


class EmbedTask(Task, kw_only=True):
    texts: list[str]


class EmbedResult(TaskResult, kw_only=True):
    """Each vector is as the cache keeps it."""

    vectors: list[bytes]


class EmbeddingWorker:
    """A fault of the model or its server is raised, and ends the pass. One of a text does not."""

    def __init__(self, job: Job, choice: Choice, clock: Clock) -> None:
        assert choice.model
        self._embedder, self._model = Embedder(job, choice), choice.model
        self._clock, self._seconds = clock, job.limits.time * _SHARE_OF_LIMIT
        # A request has time limits of its own, and may have to wait for its turn.
        self._timing = clock.paused if self._model.source == "endpoint" else nullcontext
        self._at_once, self._batches = 1, 0
        self._check_model()

    def __call__(self, tasks: Sequence[EmbedTask]) -> Iterator[TaskResult]:
        for task in tasks:
            try:
                vectors = list(self._embed(task.texts))
                # A server may be given another model in the hours that a pass takes.
                if self._batches and self._model.source != "files":
                    self._check_model()
                self._batches += 1
                yield EmbedResult(Status.READ, vectors=vectors)
            except ItemError as error:
                yield TaskResult(Status.FAILED, str(error)[:2000])

    def _check_model(self) -> None:
        with self._timing():
            if not self._embedder.is_same(self._model):
                raise self._changed()

    def _embed(self, texts: list[str]) -> Iterator[bytes]:
        """In calls that grow only while they are quick, so that a slow model is never killed."""
        while texts:
            some, texts, began = texts[: self._at_once], texts[self._at_once :], time.monotonic()
            with self._timing():
                vectors = self._embedder.embed(some, "passage")
            self._clock.progress()
            if vectors.shape[1] != self._model.dimensions:
                raise self._changed()
            pace = max(time.monotonic() - began, 1e-6) / len(some)
            self._at_once = max(min(int(self._seconds / pace), 8 * self._at_once), 1)
            yield from (row.astype("<f2").tobytes() if row.any() else b"" for row in vectors)

    def _changed(self) -> UsageError:
        return UsageError(
            f"The model {self._model} no longer gives the vectors that the index has. Put it back,"
            " or embed everything anew: --set embed.revision=NEW --restart"
        )
