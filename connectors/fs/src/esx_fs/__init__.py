"""Index the files of local and remote folders, with FSCrawler's settings and fields."""

from collections.abc import Iterator

from esx import Content, Document, Job, Plan, Resource, hookimpl
from esx_fs.fields import document_for
from esx_fs.local import LocalStorage
from esx_fs.mapping import index_plan, layout
from esx_fs.settings import FsSettings, ServerSettings
from esx_fs.sources import is_remote, locate, sources_of
from esx_fs.walk import Listed, Walk

__all__ = ["SECTIONS", "Settings", "discover", "extract", "fetch", "locate", "plan"]

Settings = FsSettings
SECTIONS = {"server": ServerSettings}


def plan(job: Job) -> Plan:
    settings: FsSettings = job.settings
    sources = sources_of(job)
    return Plan(
        sources=sources,
        index=index_plan(job, sources),
        layout=layout(job, sources),
        append_only=not settings.remove_deleted,
        update_rate=settings.update_rate,
        fetch_in_workers=True,
        fetch_threads=settings.concurrency if any(map(is_remote, sources)) else 1,
    )


@hookimpl
def discover(source: str, job: Job) -> Iterator[Listed]:
    return iter(Walk(source, job.shared(LocalStorage), job))


@hookimpl
def fetch(resource: Resource, job: Job) -> Content | None:
    if resource.version is None or resource.data is not None:
        return None  # a plugin listed it
    return Content(resource, location=resource.uri)


@hookimpl
def extract(content: Content, job: Job) -> list[Document]:
    return [document_for(content, job)]
