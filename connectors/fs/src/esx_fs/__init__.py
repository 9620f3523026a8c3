"""Index the files of local and remote folders, with FSCrawler's settings and fields."""

from collections.abc import Iterator
from functools import partial
from itertools import chain
from typing import TYPE_CHECKING

from esx import Content, Document, Incomplete, Job, Memo, Plan, PlanningJob, Resource, hookimpl
from esx.folders import Listed, list_folder
from esx_fs.fields import document_for
from esx_fs.mapping import index_plan, layout
from esx_fs.settings import FsSettings, ServerSettings, TagSettings
from esx_fs.sources import account_for, is_remote, links_of, locate, selection_of, sources_of
from esx_fs.tags import folder_tags, read_local, static_tags

if TYPE_CHECKING:
    from esx_fs.remote import RemoteStorage

__all__ = ["SECTIONS", "Settings", "discover", "extract", "fetch", "locate", "plan"]

Settings = FsSettings
SECTIONS = {"server": ServerSettings, "tags": TagSettings}


def plan(job: PlanningJob) -> Plan:
    settings: FsSettings = job.settings
    sources = sources_of(job)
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
        fetch_in_workers=True,
        fetch_threads=settings.concurrency if any(map(is_remote, sources)) else 1,
    )


@hookimpl
def discover(source: str, job: Job) -> Iterator[Listed | Memo]:
    storage = _remote(source, job) if is_remote(source) else None
    tags = partial(folder_tags, read=storage.read if storage else read_local, job=job)
    listing = list_folder(source, job, selection_of(job), storage, on_folder=tags)
    return chain(listing, storage.history.conclude()) if storage else listing


@hookimpl
def fetch(resource: Resource, job: Job) -> Content | Incomplete | None:
    if resource.data is not None or not resource.uri.startswith(resource.source):
        return None  # a plugin listed it
    if is_remote(resource.source):
        return _remote(resource.source, job).fetch(resource)
    return None if resource.version is None else Content(resource, location=resource.uri)


@hookimpl
def extract(content: Content, job: Job) -> list[Document]:
    return [document_for(content, job)]


def _remote(source: str, job: Job) -> "RemoteStorage":
    from esx_fs.remote import Remotes

    return job.shared(Remotes)[source]
