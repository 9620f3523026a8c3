"""List a folder of XML records."""

import os
from collections.abc import Iterator

from esx import Incomplete, Resource, Skipped, UsageError, Volume, describe
from esx_csw.settings import CswSettings

Listed = Resource | Skipped | Incomplete | Volume


def list_files(source: str, settings: CswSettings) -> Iterator[Listed]:
    """`start` and `limit` count files, in the order of their names."""
    if not os.path.exists(source):
        raise UsageError(f"{source} is neither a folder, a file nor an http(s) URL.")
    if settings.start > 1:
        yield Incomplete("", f"the harvest began at file {settings.start:,}", expected=True)
    position = 0
    for item in _walk(source, ()) if os.path.isdir(source) else [_file(source)]:
        if isinstance(item, Resource):
            position += 1
            if position < settings.start:
                continue
            if settings.limit and position >= settings.start + settings.limit:
                reason = f"the harvest stopped at its limit of {settings.limit:,} files"
                yield Incomplete("", reason, expected=True)
                return
        yield item


def _walk(folder: str, above: tuple[tuple[int, int], ...]) -> Iterator[Listed]:
    scope = os.path.join(folder, "")
    try:
        status = os.stat(folder)
        with os.scandir(folder) as listing:
            entries = sorted(listing, key=lambda entry: entry.name)
    except OSError as error:
        if not above:
            raise
        yield Incomplete(scope, describe(error))
        return
    if (status.st_dev, status.st_ino) in above:
        yield Skipped("a link to a folder that contains it", scope)
        return
    if above and status.st_dev != above[-1][0]:
        yield Volume(scope)
    for entry in entries:
        if entry.name.startswith("."):
            continue
        try:
            if entry.is_symlink():
                # A link to a disk that is away must not pass for an empty place.
                entry.stat()
            if entry.is_dir():
                yield from _walk(entry.path, (*above, (status.st_dev, status.st_ino)))
            elif entry.name.lower().endswith(".xml"):
                yield _file(entry.path)
            else:
                yield Skipped("its name does not end in .xml", entry.path)
        except OSError as error:
            dangling = isinstance(error, FileNotFoundError)
            yield Incomplete(entry.path, describe(error), if_known=dangling)


def _file(path: str) -> Resource:
    status = os.stat(path)
    return Resource(path, f"{status.st_mtime_ns}-{status.st_ctime_ns}-{status.st_size}")
