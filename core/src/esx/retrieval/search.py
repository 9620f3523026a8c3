"""Run a typed query on whichever target a job names."""

from collections.abc import Iterator
from contextlib import contextmanager

from esx.errors import UsageError
from esx.job import Job
from esx.retrieval.query import read_query
from esx.retrieval.searcher import Hit, Searcher
from esx.state import slug
from esx.targets.address import read_address


def search(query: str, where: Job | None, *, limit: int) -> list[Hit]:
    """The best hits, best first. `where` names a target as for a crawl; None is every local index.

    The parts of `foo-bar` are first looked for side by side and, if that finds nothing, anywhere.
    """
    with open_searcher(where or Job()) as searcher:
        for parsed in dict.fromkeys([read_query(query), read_query(query, loose=True)]):
            if parsed.groups and limit > 0 and (hits := searcher.find(parsed, limit)):
                return hits
    return []


@contextmanager
def open_searcher(job: Job) -> Iterator[Searcher]:
    """Without an index or a job's name, it searches every index that esx wrote to the target."""
    address = read_address(job)
    if address.file:
        raise UsageError(
            f"{address.file} is an export, which cannot be searched."
            " Crawl with `--to local` or to a cluster."
        )
    name = address.index or (slug(job.name) if job.name else None)
    if address.connection:
        from esx.cluster import Cluster
        from esx.retrieval.cluster import ClusterSearcher

        with Cluster(address.connection) as cluster:
            yield ClusterSearcher(cluster, name)
    else:
        from esx.retrieval.local import open_local

        with open_local(name) as searcher:
            yield searcher
