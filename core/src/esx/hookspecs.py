"""The hooks: five stages, `parse` and `embed`. A function takes only the arguments it needs.

Except for `map`, the first implementation with an answer wins: the user's plugins, then the
connector, then the core. To pass, return None; a plugin's generator passes by yielding nothing.
"""

from collections.abc import Iterable, Sequence
from typing import Any

import pluggy

from esx.job import Job
from esx.model import (
    Content,
    Cursor,
    Document,
    Gone,
    Incomplete,
    Memo,
    Operation,
    Outcome,
    Parsed,
    Resource,
    Skipped,
    Unchanged,
    Volume,
)

hookspec = pluggy.HookspecMarker("esx")
hookimpl = pluggy.HookimplMarker("esx")


@hookspec(firstresult=True)
def discover(
    source: str, job: Job, cursor: Any
) -> Iterable[Resource | Skipped | Incomplete | Volume | Memo | Gone | Cursor] | None:
    """List what one source holds, lazily. Runs in the main process.

    What is not listed is deleted, so never swallow an error: raise it, and nothing of this source
    is deleted, or yield `Incomplete` for the part that could not be seen. By default the source
    itself is the only resource.

    `cursor` is the value of the last `Cursor` yielded, or None if everything must be listed. Given
    one, list only what has changed since: the rest is kept, and `Gone` is the proof for a delete.
    """


@hookspec(firstresult=True)
def fetch(
    resource: Resource, known_version: str | None, job: Job
) -> Content | Unchanged | Gone | Skipped | Incomplete | None:
    """Get one resource whose version is new or unknown. Runs on threads.

    `known_version` is the version indexed, or None if the resource must be read in full.
    `Incomplete` leaves the resource as it was without counting it as failed; an exception fails
    it. The default takes `resource.data`, makes a conditional HTTP request, or opens a local file.
    """


@hookspec(firstresult=True)
def extract(
    content: Content, job: Job
) -> Iterable[Document | Resource | Skipped | Incomplete | Memo] | None:
    """Turn content into documents, and into further resources. Runs in worker processes.

    Documents that the resource gave before and does not give now are deleted. `Skipped` says why
    it gives none. An exception fails the resource and discards what was yielded. The default
    makes one document with `esx.parse`.
    """


@hookspec
def map(document: Document, content: Content, job: Job) -> None:
    """Edit `document.fields`, set `document.index` or call `document.drop()`.

    Runs in worker processes. Every implementation runs, the user's last.
    """


@hookspec(firstresult=True)
def index(operations: Sequence[Operation], job: Job) -> Iterable[Outcome] | None:
    """Apply a batch of writes and deletes, and give an outcome for each, in order.

    Runs in the main process, on threads. An outcome without an error promises that the operation
    is stored for good. Raise `Unavailable` to end the run. The default writes to `job.to`.
    """


@hookspec(firstresult=True)
def parse(content: Content, job: Job) -> Parsed | None:
    """Read one file, at any depth of an archive or mail. `esx.parse` calls this.

    `content` is an `esx.formats.File`, which also has the detected `media_type`. The packages in
    the entry-point group `esx.formats` are asked after the connector. An exception means that the
    file is damaged: it is indexed with a warning. The core reads text, HTML and XML.
    """


@hookspec(firstresult=True)
def embed(texts: Sequence[str], purpose: str, job: Job) -> Iterable[Sequence[float]] | None:
    """Give a vector for each text, all of one size. `purpose` is "passage" or "query".

    Passages are embedded in worker processes, and a query in the process that searches. Raise
    `Unavailable` to end the run; any other exception fails only the documents of these texts.
    """
