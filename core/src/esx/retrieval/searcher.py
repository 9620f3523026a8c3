"""What a search asks of a place that holds documents, and what it gets back."""

from typing import Protocol

from msgspec import Struct

from esx.retrieval.query import Query


class Hit(Struct):
    """A search result. `matches` are the start and end of each matched word in `passage`."""

    index: str
    id: str
    score: float
    title: str
    location: str
    passage: str
    matches: list[tuple[int, int]] = []


class Searcher(Protocol):
    """Searches some indices of one target. Making one raises UsageError if they are not there."""

    def find(self, query: Query, limit: int) -> list[Hit]:
        """At most `limit` hits, best first. The query has at least one term."""
