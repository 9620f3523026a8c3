"""Reach the target and the model of a job that has run, from its record."""

import dataclasses
import os
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

from msgspec.structs import replace

from esx import settings
from esx.config.jobfile import assign, parse_assignments
from esx.embedding.embedder import Embedder
from esx.embedding.model import Choice, Model, given_over, settings_for
from esx.engine.history import JobRecord
from esx.errors import EsxError, UsageError
from esx.job import Job, is_http
from esx.plugins import resolve_plugin
from esx.settings.builtin import ElasticsearchSettings, EmbedSettings, Limits
from esx.settings.units import Duration


def job_of(record: JobRecord, assignments: Sequence[str] = ()) -> Job:
    """A job with the record's owners and target. `assignments` are as after `--set`.

    A record holds no secret. So that comes from `assignments`, the job's file or the environment.
    """
    job = record.as_job()
    if not is_http(record.target):
        is_plugins = not (record.in_embedded_index or os.path.isabs(record.target))
        return dataclasses.replace(
            job_in_file(record) or job if is_plugins else job,
            to="local" if record.in_embedded_index else record.target,
            elasticsearch=ElasticsearchSettings(index=record.index),
            plugins=tuple(record.plugins) if is_plugins else (),
        )
    address = record.target.removesuffix(f"/{record.index}")
    known = record.connection | _secrets_in_file(record, address)
    cluster = replace(
        cluster_settings(assignments, known), urls=tuple(address.split(",")), index=record.index
    )
    job.secrets.add(settings.secret_values(cluster))
    return dataclasses.replace(job, to="elasticsearch", elasticsearch=cluster)


def cluster_settings(
    assignments: Sequence[str], known: dict[str, Any] | None = None
) -> ElasticsearchSettings:
    """The `elasticsearch` section: `known` values, and over them `assignments` as after `--set`."""
    present = {k: v for k, v in (known or {}).items() if v is not None}
    values = _assigned({"elasticsearch": present}, assignments)
    if values.keys() - {"elasticsearch"}:
        raise UsageError("This command takes only elasticsearch.* settings.")
    return settings.read(ElasticsearchSettings, values["elasticsearch"], "elasticsearch")


def embedder_for(model: Model, assignments: Sequence[str], running: Sequence[Job] = ()) -> Embedder:
    """For the queries of an index that has this model. `assignments` are as after `--set`."""
    given = settings.read(EmbedSettings, _assigned({}, assignments).get("embed"), "embed")
    plugins = tuple(resolve_plugin(name, None) for name in given.plugins)
    # Somebody is waiting, and words will do.
    limits = Limits(download_time=Duration("15s"))
    given, job = replace(given, plugins=plugins, retries=1), Job(limits=limits)
    users = (choice for _, choice in Choice.of_jobs_with(model))
    if not (choice := next(users, None)):
        return Embedder(job, Choice(settings_for(model, given)))
    own = given_over(choice.settings, given)
    if model.source != "files" and not given.url:
        # The job itself has the secrets that its record lacks.
        for each in filter(None, [*running, _job_in(choice.file)]):
            url = each.embed.url and each.secrets.hide(each.embed.url)
            if url == own.url and {*own.plugins} <= {*each.plugins}:
                job = dataclasses.replace(each, limits=limits)
                own = replace(own, api_key=own.api_key or each.embed.api_key)
                break
    return Embedder(job, replace(choice, settings=own))


def job_in_file(record: JobRecord) -> Job | None:
    return _job_in(record.file, record.script or record.connector)


def _job_in(file: str | None, connector: str | None = None) -> Job | None:
    from esx.config.assemble import assemble

    with suppress(EsxError):
        return assemble(file=Path(file), connector=connector)[0] if file else None
    return None


def _assigned(values: dict[str, Any], assignments: Sequence[str]) -> dict[str, Any]:
    for key, value in parse_assignments(assignments).items():
        assign(values, key, value)
    return values


def _secrets_in_file(record: JobRecord, address: str) -> dict[str, Any]:
    """Only while the file still names the same cluster."""
    from esx.targets.address import read_address

    with suppress(EsxError):
        job = job_in_file(record)
        connection = job and read_address(job).connection
        if connection and connection.address == address:
            user, password = connection.login or (None, None)
            own = connection.certificate
            return {
                "username": user,
                "password": password,
                "api_key": connection.api_key,
                "client_key_password": own and own.password,
                "headers": dict(connection.headers),
            }
    return {}
