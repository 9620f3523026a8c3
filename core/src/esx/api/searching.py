"""Search the jobs that this process keeps in sync. Unlike a record, each has its credentials."""

from collections import defaultdict
from collections.abc import Sequence
from functools import partial

from esx.engine.history import JobRecord
from esx.errors import UsageError
from esx.job import Job, is_http
from esx.recorded import embedder_for
from esx.retrieval.meaning import QueryModels
from esx.retrieval.search import MergingSearcher
from esx.retrieval.searcher import Searcher
from esx.retrieval.view import Indices
from esx.targets.address import read_address


def searcher_of_jobs(jobs: Sequence[tuple[Job, JobRecord]]) -> Searcher:
    groups = defaultdict(list)
    for job, record in jobs:
        if not (record.in_embedded_index or is_http(record.target)):
            raise UsageError(f"{record.target} is an export or a plugin's, and cannot be searched.")
        groups[record.target if is_http(record.target) else "local"].append((job, record))
    models = QueryModels(partial(embedder_for, assignments=(), running=[job for job, _ in jobs]))
    return MergingSearcher(list(map(_indices, groups.values())), models)


def _indices(jobs: Sequence[tuple[Job, JobRecord]]) -> Indices:
    names = sorted({record.index for _, record in jobs})
    # A job that was just read again is ahead of its record.
    both = [each for job, record in jobs for each in (job, record.as_job())]
    owners = tuple({owner: None for each in both for owner in each.owner_prefixes})
    if connection := read_address(jobs[0][0]).connection:
        from esx.retrieval.cluster import ClusterIndices

        return ClusterIndices(connection, names[0], owners)
    from esx.retrieval.local import LocalIndices

    return LocalIndices(names, owners)
