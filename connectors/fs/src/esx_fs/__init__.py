"""Index the files of local and remote folders, with FSCrawler's settings and fields."""

from collections.abc import Iterator
from functools import partial
from itertools import chain
from typing import TYPE_CHECKING

from esx import (
    Changes,
    Content,
    Document,
    Incomplete,
    Job,
    Memo,
    Plan,
    PlanningJob,
    Resource,
    Skipped,
    hookimpl,
)
from esx.folders import Listed, watch_folders
from esx_fs import passwords
from esx_fs.fields import document_for, folder_document
from esx_fs.fscrawler import translate
from esx_fs.listing import list_source
from esx_fs.mapping import index_plan, layout
from esx_fs.settings import FsSettings, ServerSettings, TagSettings
from esx_fs.sources import account_for, is_remote, links_of, locate, selection_of, sources_of
from esx_fs.tags import static_tags

if TYPE_CHECKING:
    from esx_fs.remote import RemoteStorage

__all__ = [
    "SECTIONS",
    "Settings",
    "discover",
    "extract",
    "fetch",
    "locate",
    "original",
    "plan",
    "translate",
]

Settings = FsSettings
SECTIONS = {"server": ServerSettings, "tags": TagSettings}


def plan(job: PlanningJob) -> Plan:
    settings: FsSettings = job.settings
    sources = sources_of(job)
    passwords.check(job, sources)
    job.prepared = tags = static_tags(job)
    return Plan(
        sources=sources,
        account=partial(account_for, job=job),
        links=links_of(job, sources),
        index=index_plan(job, sources),
        layout=layout(job, sources),
        fingerprint=tags or None,
        append_only=not settings.remove_deleted,
        update_rate=settings.update_rate,
        watch=_watch if settings.watch and not all(map(is_remote, sources)) else None,
        fetch_in_workers=True,
        fetch_threads=settings.concurrency if any(map(is_remote, sources)) else 1,
    )


@hookimpl
def discover(source: str, job: Job) -> Iterator[Listed | Memo]:
    if not is_remote(source):
        return list_source(source, job)
    storage = _remote(source, job)
    return chain(list_source(source, job, storage, storage.read), storage.history.conclude())


@hookimpl
def fetch(resource: Resource, job: Job) -> Content | Incomplete | None:
    if resource.data is not None or not resource.uri.startswith(resource.source):
        return None  # a plugin listed it
    if resource.uri.endswith("/"):
        return Content(resource, b"")
    if is_remote(resource.source):
        return _remote(resource.source, job).fetch(resource)
    return None if resource.version is None else Content(resource, location=resource.uri)


@hookimpl
def extract(content: Content, job: Job) -> list[Document | Skipped]:
    if content.resource.uri.endswith("/") and job.settings.writes_folders:
        return [folder_document(content.resource, job)]
    return [document_for(content, job)]


def original(resource: Resource, job: Job) -> Content | None:
    return _remote(resource.source, job).original(resource)


def _watch(job: Job) -> Iterator[Changes | Incomplete]:
    return watch_folders(job, selection_of(job))


def _remote(source: str, job: Job) -> "RemoteStorage":
    from esx_fs.remote import Remotes

    return job.shared(Remotes)[source]
