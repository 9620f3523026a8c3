"""Search by a job's name or a target, as a user gives them.

Apart from `api`, so that a search does not load what a crawl needs.
"""

import os
from collections.abc import Iterable, Mapping, Sequence
from contextlib import closing, suppress
from datetime import date
from typing import TYPE_CHECKING, Any, Literal

from msgspec import json

from esx.embedding.model import Model
from esx.errors import UsageError
from esx.retrieval.meaning import QueryModels
from esx.retrieval.request import SearchFilter, SearchRequest
from esx.retrieval.search import MergingSearcher
from esx.retrieval.searcher import Results, Searcher
from esx.retrieval.view import Indices
from esx.state import slug

if TYPE_CHECKING:
    from esx.embedding.embedder import Embedder
    from esx.engine.history import JobRecord
    from esx.job import Job

_Place = str | os.PathLike[str]


def search(
    query: str,
    *,
    name: str | None = None,
    target: str | None = None,
    settings: Mapping[str, Any] | None = None,
    all: bool = False,
    type: str | Iterable[str] | None = None,
    under: _Place | Iterable[_Place] | None = None,
    since: date | str | None = None,
    until: date | str | None = None,
    sort: Literal["relevance", "date"] = "relevance",
    limit: int = 10,
    offset: int = 0,
    mode: Literal["words", "meaning", "both"] = "both",
) -> Results:
    """Search once. The arguments are those of `open_searcher` and the flags of `esx search`."""
    only = SearchFilter(types=_each(type), under=_each(under), since=since, until=until)
    request = SearchRequest(query, only, all, sort, limit, offset, mode=mode)
    with closing(open_searcher(name=name, target=target, settings=settings)) as searcher:
        return searcher.search(request)


def open_searcher(
    *, name: str | None = None, target: str | None = None, settings: Mapping[str, Any] | None = None
) -> Searcher:
    """A Searcher for the jobs of a name, for a target or, with neither, for every local index.

    `settings` are `elasticsearch.*` and `embed.*`, by dotted key. The caller closes the Searcher.
    """
    assignments = [
        f"{key}={value if isinstance(value, str) else json.encode(value).decode()}"
        for key, value in (settings or {}).items()
    ]
    return searcher_for(name, target, assignments)


def searcher_for(name: str | None, target: str | None, assignments: Sequence[str]) -> Searcher:
    """`assignments` are `elasticsearch.*` and `embed.*` settings, as after `--set`."""
    for_models = [each for each in assignments if each.startswith("embed.")]
    others = [each for each in assignments if each not in for_models]

    def open_embedder(model: Model) -> "Embedder":
        from esx.recorded import embedder_for

        return embedder_for(model, for_models)

    return MergingSearcher(_indices(name, target, others), QueryModels(open_embedder))


def _indices(name: str | None, target: str | None, assignments: Sequence[str]) -> list[Indices]:
    if name and not target:
        from esx.engine.history import records

        return _of_jobs(records(name), assignments)
    if target in (None, "local") and not (name or assignments):
        return [_local(None)]
    from esx.job import Job
    from esx.recorded import cluster_settings
    from esx.secrets import Secrets

    secrets, cluster = Secrets(), cluster_settings(assignments)
    job = Job(to=secrets.hide(target or "local"), elasticsearch=cluster, secrets=secrets)
    return [_of_target(job, name)]


def _of_jobs(jobs: Sequence["JobRecord"], assignments: Sequence[str]) -> list[Indices]:
    """The documents of these jobs. Exports are passed over, if there is another target."""
    from esx.job import is_http

    local = [job for job in jobs if job.in_embedded_index]
    clusters = {job.target: job for job in reversed(jobs) if is_http(job.target)}
    if not local and not clusters:
        raise _not_searchable(jobs[0].target)
    found = [_local([job.index for job in local], _owners(local))] if local else []
    for target, job in clusters.items():
        from esx.recorded import job_of

        found.append(_of_target(job_of(job, assignments), None, _at(target, jobs)))
    return found


def _of_target(job: "Job", name: str | None, jobs: Sequence["JobRecord"] = ()) -> Indices:
    """The documents of `jobs`, or else of those of this name that wrote there, or else all."""
    from esx.engine.history import records
    from esx.targets.address import read_address

    address = read_address(job)
    if address.file:
        raise _not_searchable(address.file)
    if name:
        start = f"{address.connection.address}/" if address.connection else "local:"
        # The index may have been written from another machine.
        with suppress(UsageError):
            jobs = [
                each
                for each in records(name)
                if each.target == start + (address.index or each.index)
            ]
    names = [address.index] if address.index else sorted({each.index for each in jobs})
    if not address.connection:
        return _local(names or (_local_names(name) if name else None), _owners(jobs))
    from esx.retrieval.cluster import ClusterIndices

    index = ",".join(names) or (slug(name) if name else None)
    return ClusterIndices(address.connection, index, _owners(jobs))


def _at(target: str, jobs: Sequence["JobRecord"]) -> list["JobRecord"]:
    return [job for job in jobs if job.target == target]


def _owners(jobs: Sequence["JobRecord"]) -> tuple[str, ...]:
    return tuple(dict.fromkeys(each for job in jobs for each in job.as_job().owner_prefixes))


def _local(names: list[str] | None, owners: tuple[str, ...] = ()) -> Indices:
    from esx.retrieval.local import LocalIndices

    return LocalIndices(names, owners)


def _local_names(name: str) -> list[str]:
    """The index of this name, or else those that a job of this name wrote."""
    from esx.targets.local_index import LocalIndex, index_names

    present = index_names()
    if own := [each for each in (name, slug(name)) if each in present]:
        return own[:1]
    written = []
    for each in present:
        with closing(LocalIndex(each, create=False)) as index:
            written += [each] if slug(name) in index.jobs() else []
    return written or [name]


def _not_searchable(target: str) -> UsageError:
    return UsageError(
        f"{target} is an export or a plugin's target, which cannot be searched."
        " Crawl with `--to local` or to a cluster."
    )


def _each(values: _Place | Iterable[_Place] | None) -> tuple[str, ...]:
    listed = [values] if isinstance(values, str | os.PathLike) else values or ()
    return tuple(str(each) for each in listed)
