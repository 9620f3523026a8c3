"""Tell which of the jobs on record a job is, if any, and so where its state lies."""

import dataclasses
import os
import re
from collections.abc import Sequence
from pathlib import Path
from unicodedata import normalize

from msgspec.structs import replace

from esx.engine.history import Definition, JobRecord, typed_sources, workspace_key
from esx.engine.owners import account_of, own_owner
from esx.errors import UsageError
from esx.job import Job, full_path
from esx.ledger.workspace import Workspace
from esx.paths import as_on_disk, folded, is_local
from esx.plan import Plan
from esx.state import file_name, slug
from esx.targets.contract import Target


def with_recorded_spellings(job: Job, records: Sequence[JobRecord]) -> Job:
    """Where letter case is ignored, a source keeps the spelling that its ids are made from."""
    known = {s for r in records if r.connector == job.connector for s in r.sources if is_local(s)}
    new = {folded(source): source for source in job.sources if source not in known}
    kept = {
        source: former
        for former in sorted(known if new else ())
        if (source := new.get(folded(former))) and as_on_disk(former) == source
    }
    return dataclasses.replace(
        job,
        sources=tuple(kept.get(source, source) for source in job.sources),
        links={kept.get(source, source): link for source, link in job.links.items()},
    )


def with_recorded_name(job: Job, plan: Plan, records: Sequence[JobRecord]) -> tuple[Job, Plan]:
    """A name or index that esx chose for a job stays, whatever it would choose today."""
    record = next((record for record in records if _has_same_definition(job, record)), None)
    if record is None:
        return job, plan
    if plan.index.name is None and record.index == _slug_without_marks(record.name):
        plan = replace(plan, index=replace(plan.index, name=record.index))
    return dataclasses.replace(job, name=record.name), plan


def find_workspace(
    job: Job, plan: Plan, target: str, records: Sequence[JobRecord], *, dry_run: bool
) -> Workspace:
    """One for each job and target. Jobs that merely share a name that esx chose stay apart."""
    if job.named_after_file:
        parts = [job.family, os.path.realpath(job.file or "")]
    else:
        parts = [job.family] if job.named else [own_owner(job, plan, s) for s in job.sources]
    workspace = Workspace(
        f"{file_name(slug(job.name)) if job.named else 'crawl'}-{workspace_key(parts, target)}"
    )
    neighbours = [r for r in records if r.connector == job.connector]
    if not plan.append_only:
        for record in neighbours:
            _refuse_second_definition(job, record)
    if workspace.has_ledger():
        return workspace
    for record in neighbours:
        if _is_same_job(job, record):
            if dry_run:
                return record.workspace
            record.workspace.move_to(workspace)
            record.workspace = workspace
            break
    return workspace


def definition(job: Job, plan: Plan, target: Target) -> Definition:
    cluster = job.elasticsearch
    plain = "username", "ssl_verification", "aws_region", "aws_service", "aws_profile"
    connection = {name: getattr(cluster, name) for name in plain} | {
        name: _located(getattr(cluster, name), job.folder)
        for name in ("ca_cert", "client_cert", "client_key")
    }
    return Definition(
        name=job.name,
        connector=job.connector,
        sources=list(job.sources),
        target=target.address,
        to=job.to,
        index=target.index,
        owners={own_owner(job, plan, source): job.owner(source) for source in job.sources},
        former_owners=job.former_owners,
        named=job.named,
        named_after_file=job.named_after_file,
        file=job.file,
        folder=job.folder,
        links=job.links,
        accounts={s: user for s in job.sources if (user := account_of(job, plan, s))},
        plugins=list(job.plugins),
        script=job.connector_module if os.path.isabs(job.connector_module) else None,
        connection=connection,
    )


def _located(file: str | None, folder: str | None) -> str | None:
    """Beside the job's file if it is there, and else in the working folder."""
    return file and full_path(file, folder if _exists(full_path(file, folder)) else None)


def _has_same_definition(job: Job, record: JobRecord) -> bool:
    if (record.connector, record.to, record.named) != (job.connector, job.to, job.named):
        return False
    if job.named_after_file:
        return _is_same_job(job, record)
    if job.named:
        return normalize("NFC", record.name) == normalize("NFC", job.name)
    former = list(map(job.secrets.former_label, job.sources))
    is_typed_alike = typed_sources(record) == typed_sources(job)
    return is_typed_alike or record.sources in (list(job.sources), former)


def _is_same_job(job: Job, record: JobRecord) -> bool:
    """Whether a record is this job's, made before an upgrade or before its file was moved."""
    if record.as_job().family != job.family:
        return False
    former = set(map(job.secrets.former_label, job.sources))
    if not job.named:
        return record.owners is None and set(record.sources) == former
    if _is_same_file(job.file, record.file):
        return True
    if not job.named_after_file:
        return not record.named_after_file
    return bool({*job.sources, *former} & set(record.sources)) and not _exists(record.file)


def _refuse_second_definition(job: Job, record: JobRecord) -> None:
    """Two jobs must not claim the same documents, or each would undo the other's work."""
    if not _exists(record.file) or _is_same_file(job.file, record.file):
        return
    if not (job.file or record.named_after_file):
        # Whoever types the name that a file gives its job means that job.
        return
    if record.as_job().family != job.family:
        return
    shares_source = not set(job.sources).isdisjoint(record.sources)
    # A copy of a named job's file, with the same source, is that job.
    if shares_source == (job.named_after_file and record.named_after_file):
        raise UsageError(
            f"{record.file} already defines the job {record.name} for {record.target}, and the two"
            f" would delete each other's documents. Give {job.file or 'this job'} a name of its"
            f" own. If it replaces that file, run esx remove {record.id} --keep-documents first."
        )


def _exists(file: str | None) -> bool:
    return file is not None and os.path.exists(file)


def _is_same_file(one: str | None, other: str | None) -> bool:
    return bool(one and other and Path(one).resolve() == Path(other).resolve())


def _slug_without_marks(name: str) -> str:
    """As 0.1.0 named an index."""
    plain = re.sub(r"[^\w.+-]+", "-", name.lower()).strip("-_.+")
    return plain.encode()[:100].decode(errors="ignore") or "esx"
