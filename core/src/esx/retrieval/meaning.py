"""Embed a query with the model of each index that is searched."""

import logging
import threading
import time
from collections.abc import Callable, Sequence
from contextlib import ExitStack, closing
from typing import TYPE_CHECKING, Any, NamedTuple

from esx.embedding.model import Model
from esx.errors import EsxError, Unavailable, UsageError
from esx.retrieval.view import IndexView, VectorView

if TYPE_CHECKING:
    from esx.embedding.embedder import Embedder

log = logging.getLogger("esx")

# Behind an endpoint, the model may change while a server of searches runs.
_TRUSTED_SECONDS = 10
# A model that is away may take long to say so, and every search would wait its turn for that.
_AWAY_SECONDS = 30


class Meaning(NamedTuple):
    """An index's vectors, and the query's vector by the same model."""

    vectors: VectorView
    query: Any


class QueryModels:
    """Keeps each model loaded between searches. Threads may share it."""

    def __init__(self, open_embedder: Callable[[Model], "Embedder"]) -> None:
        self._open_embedder = open_embedder
        self._lock = threading.Lock()
        self._opened: dict[str, Embedder] = {}
        self._trusted_until: dict[str, float] = {}
        self._away: dict[str, tuple[float, str]] = {}

    def meanings(
        self, text: str, views: Sequence[IndexView], *, insist: bool
    ) -> tuple[dict[IndexView, Meaning], bool]:
        """For each view that has vectors, and whether any model could not be had, which is said."""
        found, queries = {}, dict[str, Any]()
        for view in views:
            if vectors := view.vectors():
                model = vectors.model
                if model.key not in queries:
                    queries[model.key] = self._embedded(text, model)
                if queries[model.key] is not None:
                    found[view] = Meaning(vectors, queries[model.key])
        if insist and not queries:
            log.warning("Searching by words, since there are no vectors. Add them with --embed.")
        return found, any(vector is None for vector in queries.values())

    def close(self) -> None:
        with self._lock:
            while self._opened:
                self._opened.popitem()[1].close()

    def _embedded(self, text: str, model: Model) -> Any:
        try:
            with self._lock:
                vector = self._ask(text, model)
            if len(vector) != model.dimensions:
                raise _changed()
        except EsxError as error:
            reason = str(error).rstrip(".")
            log.warning("Searching by words alone, for want of the model %s: %s.", model, reason)
            return None
        return vector

    def _ask(self, text: str, model: Model) -> Any:
        until, reason = self._away.get(model.key, (0, ""))
        if time.monotonic() < until:
            raise Unavailable(reason)
        try:
            return self._embedder(model).embed([text], "query")[0]
        except Unavailable as error:
            self._away[model.key] = time.monotonic() + _AWAY_SECONDS, str(error)
            raise

    def _embedder(self, model: Model) -> "Embedder":
        embedder = self._opened.pop(model.key, None)
        if not embedder or time.monotonic() >= self._trusted_until[model.key]:
            with ExitStack() as stack:
                embedder = stack.enter_context(closing(embedder or self._open_embedder(model)))
                if not embedder.is_same(model):
                    raise _changed()
                stack.pop_all()
            self._trusted_until[model.key] = time.monotonic() + _TRUSTED_SECONDS
        return self._opened.setdefault(model.key, embedder)


def _changed() -> UsageError:
    return UsageError("the one that is here gives other vectors than the index has")
