"""Search the embedded indices or a cluster."""

from collections.abc import Callable
from contextlib import ExitStack, closing
from functools import partial

from esx.errors import UsageError
from esx.job import Job
from esx.state import slug
from esx.targets.contract import Hit
from esx.targets.destination import read_destination
from esx.targets.local_index import LocalIndex, index_names
from esx.targets.passage import make_hit
from esx.targets.query import Query, Term, read_query


def search(query: str, where: Job | None, *, limit: int) -> list[Hit]:
    """The best hits, best first. `where` names a target as for a crawl; None is every local index.

    Without an index or a job's name, every index that esx wrote to that target is searched.
    """
    job = where or Job()
    destination = read_destination(job)
    if destination.file:
        raise UsageError(
            f"{destination.file} is an export, which cannot be searched."
            " Crawl with `--to local` or to a cluster."
        )
    name = destination.index or (slug(job.name) if job.name else None)
    with ExitStack() as stack:
        find: Callable[[Query, int], list[Hit]]
        if destination.connection:
            from esx.cluster import Cluster
            from esx.targets.cluster_search import ClusterSearch

            find = ClusterSearch(stack.enter_context(Cluster(destination.connection)), name).find
        else:
            find = partial(_find_locally, _local_indices(name, stack))
        for reading in dict.fromkeys([read_query(query), read_query(query, loose=True)]):
            if reading.groups and limit > 0 and (hits := find(reading, limit)):
                return hits
    return []


def _local_indices(name: str | None, stack: ExitStack) -> list[LocalIndex]:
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


def _find_locally(indices: list[LocalIndex], query: Query, limit: int) -> list[Hit]:
    groups = (f"({' OR '.join(map(_phrase, group))})" for group in query.groups)
    expression = " AND ".join(groups)
    if query.excluded:
        expression = f"({expression}) NOT ({' OR '.join(map(_phrase, query.excluded))})"
    found = [(index.name, *row) for index in indices for row in index.best(expression, limit)]
    found.sort(key=lambda row: row[2], reverse=True)
    return [make_hit(*row, query.terms) for row in found[:limit]]


def _phrase(term: Term) -> str:
    return f'"{" ".join(term.words)}"{"*" if term.prefix else ""}'
