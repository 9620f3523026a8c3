"""Search by a job's name or a target, as a user gives them.

Apart from `api`, so that a search does not load what a crawl needs.
"""

from collections.abc import Sequence

from esx import settings
from esx.errors import UsageError
from esx.job import Job
from esx.retrieval.search import search as search_target
from esx.retrieval.searcher import Hit
from esx.secrets import Secrets
from esx.settings.builtin import ElasticsearchSettings


def search(
    query: str,
    *,
    name: str | None = None,
    target: str | None = None,
    assignments: Sequence[str] = (),
    limit: int = 10,
) -> list[Hit]:
    """The best hits in one job's index, in a target or, with neither, in every local index.

    `assignments` are `elasticsearch.KEY=VALUE` settings, as after `--set`.
    """
    if name and not target:
        name, target = _last_written(name)
    if not name and target in (None, "local"):
        return search_target(query, None, limit=limit)
    cluster, secrets = _cluster_settings(assignments), Secrets()
    where = Job(
        name=name or "",
        named=bool(name),
        to=secrets.hide(target or "local"),
        elasticsearch=cluster,
        secrets=secrets,
    )
    return search_target(query, where, limit=limit)


def _last_written(job: str) -> tuple[str, str]:
    """The index and the target of a job's latest run."""
    from esx.engine.history import records

    record = records(job)[0]
    return record.index, "local" if record.to in (None, "local") else record.target


def _cluster_settings(assignments: Sequence[str]) -> ElasticsearchSettings:
    from esx.config.jobfile import assign, parse_assignments

    values: dict[str, object] = {}
    for key, value in parse_assignments(assignments).items():
        assign(values, key, value)
    if values.keys() - {"elasticsearch"}:
        raise UsageError("A search takes only elasticsearch.* settings.")
    return settings.read(ElasticsearchSettings, values.get("elasticsearch"), "elasticsearch")
