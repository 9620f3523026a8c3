"""The core's own hook implementations, which answer when nothing else does."""

import stat
from collections.abc import Iterator

from esx.hookspecs import hookimpl
from esx.job import Job, is_http
from esx.model import Content, Document, Gone, Resource, Skipped, Unchanged


def makes_request(resource: Resource) -> bool:
    """Whether `fetch` below goes to the network for this resource."""
    return resource.data is None and is_http(resource.uri)


@hookimpl(trylast=True)
def discover(source: str) -> Iterator[Resource]:
    yield Resource(source)


@hookimpl(trylast=True)
def fetch(
    resource: Resource, known_version: str | None, job: Job
) -> Content | Unchanged | Gone | Skipped:
    if resource.data is not None:
        return Content(resource, resource.data)
    if makes_request(resource):
        from esx.http import Fetcher

        return job.shared(Fetcher).fetch(resource, known_version)
    from esx.folders.local import file_status, file_version

    try:
        status = file_status(resource.uri)
    except OSError:
        # The URI may be no path at all, and `extract` may know what to do with it.
        return Content(resource, location=resource.uri)
    if not stat.S_ISREG(status.st_mode) and not stat.S_ISDIR(status.st_mode):
        return Skipped("not a regular file")
    if resource.version is not None or stat.S_ISDIR(status.st_mode):
        return Content(resource, location=resource.uri)
    version = file_version(status)
    if version == known_version:
        return Unchanged()
    return Content(resource, location=resource.uri, version=version)


@hookimpl(trylast=True)
def extract(content: Content, job: Job) -> Iterator[Document]:
    from esx.formats import parse

    parsed = parse(content, job)
    fields = {
        "url": content.resource.uri,
        "title": parsed.title or content.name,
        "content": parsed.text,
        "content_type": parsed.media_type,
    }
    yield Document(content.resource.uri, fields)
