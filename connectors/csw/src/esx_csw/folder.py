"""List a folder of XML records."""

import os
from collections.abc import Iterator

from esx import Incomplete, Job, Resource, UsageError
from esx.folders import Listed, Selection, list_folder
from esx_csw.settings import CswSettings


def list_files(source: str, job: Job) -> Iterator[Listed]:
    """`start` and `limit` count files, in the order of their paths."""
    settings: CswSettings = job.settings
    if not os.path.exists(source):
        raise UsageError(f"{source} is neither a folder, a file nor an http(s) URL.")
    includes = ["*.xml"] if os.path.isdir(source) else []
    listing = list_folder(source, job, Selection(includes, follow_symlinks=True))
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
