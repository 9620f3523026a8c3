"""Index a catalogue (CSW 2.0.2, OGC API Records or STAC), or a folder of its XML records."""

import codecs
import copy
import json
import os
from collections.abc import Iterator

from esx import (
    Content,
    Document,
    Gone,
    Incomplete,
    ItemError,
    Job,
    Plan,
    PlanningJob,
    Resource,
    Skipped,
    Unchanged,
    UsageError,
    Volume,
    full_path,
    hookimpl,
    is_http,
)
from esx.paths import real_uri, to_path
from esx_csw.settings import CswSettings as Settings

__all__ = ["Settings", "discover", "extract", "fetch", "plan"]


def plan(job: PlanningJob) -> Plan:
    from esx_csw.mapping.choice import Mappings
    from esx_csw.mapping.file import load_mappings
    from esx_csw.mapping.index import index_plan, layout

    settings: Settings = job.settings
    mappings = load_mappings([full_path(name, job.folder) for name in settings.mapping])
    job.prepared = Mappings.of(mappings, settings)
    sources = job.sources
    if not sources and (url := settings.url):
        sources = (job.secrets.hide(url) if "://" in url else real_uri(full_path(url, job.folder)),)
    for source in sources:
        if "://" in source and not is_http(source):
            raise UsageError(f"{source} is neither a folder nor an http(s) URL.")
        if settings.filter and not is_http(source):
            raise UsageError(f"csw.filter needs a catalogue to apply it, and {source} is not one.")
    remote = any(map(is_http, sources))
    return Plan(
        index=index_plan(mappings),
        layout=layout(mappings),
        sources=sources,
        account=lambda _: settings.username,
        fingerprint=[mapping.digest for mapping in mappings],
        # A file without fields skips every record, which must not empty an index.
        append_only=not settings.remove_deleted or not any(m.entries for m in mappings),
        confirm_gone=remote,
        open_sources=True,
        fetch_in_workers=not remote,
        fetch_threads=settings.concurrency if remote else 1,
    )


@hookimpl
def discover(source: str, job: Job) -> Iterator[Resource | Skipped | Incomplete | Volume]:
    if is_http(source):
        from esx_csw.sources import Catalogues

        return job.shared(Catalogues).harvest(source)
    from esx_csw.folder import list_files

    return list_files(source, job)


@hookimpl
def fetch(
    resource: Resource, known_version: str | None, job: Job
) -> Content | Unchanged | Gone | Skipped | None:
    """Answer for what the listing lacked. The core reads what it had."""
    if resource.version is not None:
        return None
    if is_http(resource.source):
        from esx_csw.sources import Catalogues

        return job.shared(Catalogues).ask_again(resource, known_version)
    return None if os.path.lexists(to_path(resource.uri)) else Gone()


@hookimpl
def extract(content: Content, job: Job) -> Iterator[Document | Skipped | Resource | Incomplete]:
    from esx import parse_xml
    from esx_csw.records import check_report, records_parent

    data = content.read().lstrip()
    if data.removeprefix(codecs.BOM_UTF8).startswith(b"{"):
        yield from _read_json(data, content, job)
        return
    try:
        root = parse_xml(data)
    except SyntaxError as error:
        raise ItemError(f"not well-formed XML: {error.msg}") from None
    check_report(root)
    uri = content.resource.uri
    if (reply := records_parent(root)) is None:
        yield job.prepared.document(root, content.warn, uri)
        return
    # In a saved reply, each record becomes a document of its own, so that `//` stays inside it.
    results = [
        job.prepared.document(copy.deepcopy(each), content.warn, f"{uri}#{number}")
        for number, each in enumerate(reply.findall("*"))
    ]
    skipped = [result for result in results if isinstance(result, Skipped)]
    if 0 < len(skipped) < len(results):
        content.warn(f"{len(skipped)} of its records were skipped: {skipped[0].reason}")
        results = [result for result in results if not isinstance(result, Skipped)]
    yield from results or [Skipped("the reply holds no records")]


def _read_json(
    data: bytes, content: Content, job: Job
) -> Iterator[Document | Skipped | Resource | Incomplete]:
    from esx_csw.api.features import as_xml, resolve_links, stac_collection_of

    try:
        values = json.loads(data)
    except ValueError as error:
        raise ItemError(f"not valid JSON: {error}") from None
    resource = content.resource
    if not is_http(resource.source) and "stac_version" in values:
        from esx_csw.folder import linked_files

        yield from linked_files(resource.uri, values)
        if values.get("type", "Catalog") == "Catalog" and "extent" not in values:
            yield Skipped("a STAC catalogue only lists its records")
            return
    if job.secrets.reveal(resource.source) != resource.source:
        # A server may repeat the key of a request in its links.
        values = job.secrets.mask_links(values)
    resolve_links(values, resource.uri)
    found: Document | Skipped = job.prepared.document(as_xml(values), content.warn, resource.uri)
    scope = resource.meta.get("scope") or stac_collection_of(values)
    if isinstance(found, Document) and scope:
        found.id = f"{scope}/{found.id}"
    yield found
