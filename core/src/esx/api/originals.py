"""Open the file that a document was read from, and never one that has taken its place."""

import os
import stat
import sys
from collections.abc import Iterable, Iterator
from contextlib import ExitStack, closing, contextmanager
from pathlib import Path
from typing import IO

from esx.engine import history
from esx.engine.history import JobRecord
from esx.engine.reader_view import ReaderView
from esx.errors import ItemError, Unavailable, UsageError
from esx.escapes import unstamp_uri
from esx.folders.local import file_status, file_version
from esx.job import Job
from esx.model import Content, Resource
from esx.opening import open_file
from esx.paths import is_local, to_path
from esx.plugins import load_connector
from esx.readers import Reader
from esx.recorded import job_in_file
from esx.retrieval.searcher import DocumentText

_CHANGED = "The original has changed since it was indexed. It can be opened after the next pass."
#: The traits of a file of which something was left out of the index on purpose.
_WITHHELD = frozenset({"credentials", "hidden"})
# What Windows has in place of a link to a folder.
_JUNCTION = 0xA0000003


def open_original(
    document: DocumentText, *, jobs: Iterable[Job] = (), reader: Reader | None = None
) -> IO[bytes]:
    """A seekable file, which the caller closes. `jobs` lend their logins to a remote source.

    A `reader` is refused a file that has changed, since its permissions may have too, and one that
    holds more than their document. Raises UsageError if this machine has no way to the original,
    ItemError if it is gone or refused, and Unavailable if its server cannot be asked.
    """
    uri = unstamp_uri(document.resource or "")
    for record in history.read_all()[0]:
        if not (document.owner or "").startswith(record.as_job().owner_prefixes):
            continue
        # A document may name any place. Only the ledger shows that a job really read it.
        with record.workspace.reading() as ledger:
            if reader:
                ReaderView(ledger, reader)
            indexed, state = ledger.queries.indexed(uri), ledger.queries.resource(uri)
        if not (indexed and state):
            continue
        if reader and state.documents > 1:
            raise ItemError("The original holds other documents too, so it is not given out.")
        if reader and _WITHHELD.intersection((state.kind or "").split()):
            raise ItemError("The original holds what was kept out of the index on purpose.")
        try:
            if is_local(uri):
                seen = max(state.written or 0, (record.last_run or {}).get("started", 0))
                return _open_local(uri, indexed.version, seen, as_indexed=reader is not None)
            resource = Resource(uri, indexed.version, source=indexed.label or "")
            return _download(resource, record, jobs)
        except (FileNotFoundError, NotADirectoryError):
            raise ItemError("The original is no longer there.") from None
        except OSError as error:
            raise ItemError(f"The original cannot be opened: {error.strerror or error}.") from None
    raise UsageError("No job on this machine has a record of this document's original.")


def _open_local(uri: str, version: str | None, seen: float, *, as_indexed: bool) -> IO[bytes]:
    """`seen` is when a crawl last went down this path."""
    path = to_path(uri)
    _has_old_links(path, seen)
    with ExitStack() as on_fault:
        file = on_fault.enter_context(_open_at_once(path))
        # Checked again after opening, and on the descriptor, so that no swap can come in between.
        opened, links = os.fstat(file.fileno()), _has_old_links(path, seen)
        # Windows gives a file's change time only by its path.
        status = file_status(uri) if sys.platform == "win32" else opened
        is_same = f"{version}-".startswith(f"{file_version(status)}-")
        is_there = stat.S_ISREG(opened.st_mode) and os.path.samestat(opened, os.stat(path))
        if not is_there or (not is_same and (as_indexed or links)):
            raise ItemError(_CHANGED)
        on_fault.pop_all()
    return file


def _has_old_links(path: str, seen: float) -> bool:
    """Raises at the first new one, so that no answer tells what lies behind it."""
    found = False
    for step in reversed((Path(path), *Path(path).parents)):
        if _is_link(status := step.lstat()):
            if status.st_ctime > seen:
                raise ItemError("A link has taken the original's place since it was indexed.")
            found = True
    return found


def _open_at_once(path: str) -> IO[bytes]:
    if sys.platform == "win32":
        return open_file(path)
    # A pipe in the file's place must not keep us waiting.
    return open(path, "rb", opener=lambda name, flags: os.open(name, flags | os.O_NONBLOCK))


def _is_link(status: os.stat_result) -> bool:
    return stat.S_ISLNK(status.st_mode) or getattr(status, "st_reparse_tag", 0) == _JUNCTION


def _download(resource: Resource, record: JobRecord, jobs: Iterable[Job]) -> IO[bytes]:
    original = getattr(load_connector(record.connector), "original", None)
    if not original:
        raise UsageError(f"The {record.connector} connector keeps no way to this original.")
    # A record has neither the logins nor the settings that say which server a source is on.
    with _as_unavailable():
        known = [*jobs, job_in_file(record)]
    job = next(
        (j for j in known if j and j.name == record.name and resource.source in j.sources), None
    )
    if not job:
        raise UsageError(
            "The original is on another machine. To reach it, serve its source or its job file."
        )
    with closing(job.unshared()) as own, _as_unavailable():
        content: Content | None = original(resource, own)
    if content is None:
        raise ItemError(_CHANGED)
    return _opened(content)


@contextmanager
def _as_unavailable() -> Iterator[None]:
    """A job file or a login that no longer works is no fault of the person who asks."""
    try:
        yield
    except UsageError as error:
        raise Unavailable(str(error)) from None


def _opened(content: Content) -> IO[bytes]:
    """A temporary file goes when it is closed."""
    if content.temporary and hasattr(os, "O_TEMPORARY"):
        return open(os.open(content.path, os.O_TEMPORARY | getattr(os, "O_BINARY", 0)), "rb")
    with closing(content):
        return content.open()
