"""List a folder of XML records, or of a static STAC catalogue."""

import os
import posixpath
from collections.abc import Iterator
from typing import Any
from urllib.parse import unquote

from esx import Incomplete, Job, Resource, Skipped, UsageError
from esx.folders import Listed, Selection, list_folder
from esx.paths import is_local, to_path, to_uri
from esx_csw.api.client import Reply, Request
from esx_csw.settings import CswSettings


def list_files(source: str, job: Job) -> Iterator[Listed]:
    """`start` and `limit` count files, in the order of their paths."""
    settings: CswSettings = job.settings
    if not os.path.exists(source):
        raise UsageError(f"{source} is neither a folder, a file nor an http(s) URL.")
    includes = ["*.xml", "catalog.json", "collection.json"] if os.path.isdir(source) else []
    listing = (
        item
        for item in list_folder(source, job, Selection(includes, follow_symlinks=True))
        # A catalogue may link to it, and the listing's word would overrule that.
        if not (type(item) is Skipped and item.uri.lower().endswith("json"))
    )
    if settings.start == 1 and not settings.limit:
        yield from listing
        return
    files = []
    for item in listing:
        if isinstance(item, Resource):
            files.append(item)
        else:
            yield item
    files = sorted(files, key=lambda file: file.uri)[settings.start - 1 :]
    yield from files[: settings.limit or None]
    if settings.start > 1:
        yield Incomplete("", f"the harvest began at file {settings.start:,}", expected=True)
    if settings.limit and len(files) > settings.limit:
        reason = f"the harvest stopped at its limit of {settings.limit:,} files"
        yield Incomplete("", reason, expected=True)


def linked_files(uri: str, values: dict[str, Any]) -> Iterator[Resource | Incomplete]:
    """The children and items of a STAC catalogue or collection on a disk."""
    reply = Reply(Request(uri), values)
    for link in (*reply.links("child"), *reply.links("item")):
        href = link["href"]
        if "://" in href:
            place = href.partition("?")[0]
            yield Incomplete("", f"{uri} links to {place}. Name that as a source of its own")
            continue
        # Some tools write paths, and others URLs.
        spellings = to_uri(href), unquote(href)
        found = [
            each if is_local(each) else f"{posixpath.dirname(uri)}/{each}" for each in spellings
        ]
        if existing := next((each for each in found if os.path.isfile(to_path(each))), None):
            yield Resource(posixpath.normpath(existing))
        else:
            yield Incomplete("", f"{uri} links to {href}, which is no file")
