"""Index the files of local and remote folders, with FSCrawler's fields."""

import os
from collections.abc import Iterator

from esx import (
    Content,
    Document,
    Incomplete,
    IndexPlan,
    Job,
    Layout,
    Plan,
    Resource,
    Skipped,
    Volume,
    hookimpl,
)
from esx_fs.fields import MAPPINGS, document_for
from esx_fs.settings import FsSettings
from esx_fs.walk import walk

Settings = FsSettings


def plan(job: Job) -> Plan:
    settings: FsSettings = job.settings
    sources = job.sources or [settings.url or ("/tmp/es" if job.folder else ".")]
    return Plan(
        sources=[os.path.realpath(os.path.expanduser(source)) for source in sources],
        index=IndexPlan(MAPPINGS),
        layout=Layout(title=("meta.title", "file.filename"), text=("content",), link="path.real"),
        append_only=not settings.remove_deleted,
        update_rate=settings.update_rate,
        fetch_in_workers=True,
        fetch_threads=1,
    )


@hookimpl
def discover(source: str, job: Job) -> Iterator[Resource | Skipped | Incomplete | Volume]:
    return walk(source, job)


@hookimpl
def fetch(resource: Resource) -> Content:
    return Content(resource, location=resource.uri)


@hookimpl
def extract(content: Content, job: Job) -> list[Document]:
    return [document_for(content, job)]
