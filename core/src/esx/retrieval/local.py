"""Search the embedded indices."""

from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager

from esx.errors import UsageError
from esx.retrieval.highlight import make_hit
from esx.retrieval.query import Query, Term
from esx.retrieval.searcher import Hit
from esx.targets.local_index import LocalIndex, index_names


class LocalSearcher:
    """Asks each index for its best matches, and merges them by score."""

    def __init__(self, indices: list[LocalIndex]) -> None:
        self._indices = indices

    def find(self, query: Query, limit: int) -> list[Hit]:
        expression = _fts5_expression(query)
        found = [
            (index.name, *row) for index in self._indices for row in index.best(expression, limit)
        ]
        found.sort(key=lambda row: row[2], reverse=True)
        return [make_hit(*row, query.terms) for row in found[:limit]]


@contextmanager
def open_local(name: str | None) -> Iterator[LocalSearcher]:
    """Search the index of this name, or else those that a job of this name wrote. None is all."""
    with ExitStack() as stack:
        yield LocalSearcher(_open_indices(name, stack))


def _open_indices(name: str | None, stack: ExitStack) -> list[LocalIndex]:
    names = index_names()
    if not names:
        raise UsageError("There is no local index yet. Make one with `esx crawl FOLDER`.")
    indices = [
        stack.enter_context(closing(LocalIndex(each, create=False)))
        for each in ([name] if name and name in names else names)
    ]
    # A job's settings may have given its index another name.
    chosen = [index for index in indices if name in (None, index.name) or name in index.jobs()]
    if not chosen:
        raise UsageError(f"There is no local index {name!r}. There are: {', '.join(names)}.")
    return chosen


def _fts5_expression(query: Query) -> str:
    expression = " AND ".join(map(_any_of, query.groups))
    return f"({expression}) NOT {_any_of(query.excluded)}" if query.excluded else expression


def _any_of(terms: tuple[Term, ...]) -> str:
    return f"({' OR '.join(map(_phrase, terms))})"


def _phrase(term: Term) -> str:
    return f'"{" ".join(term.words)}"{"*" if term.prefix else ""}'
