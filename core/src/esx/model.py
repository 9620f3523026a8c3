"""What the hooks take and give."""

import io
import os
from collections.abc import Callable
from contextlib import suppress
from typing import IO, Any
from urllib.parse import unquote, urlsplit

import msgspec
from msgspec import Struct

from esx.opening import open_file
from esx.paths import to_path
from esx.readers import Readers


class Resource(Struct):
    """Something that can be fetched: a file, a page, a feed, a record.

    `uri` identifies it within its source. `version` is any text that differs whenever the
    resource does; without one, `fetch` runs every time. `meta` is JSON that travels with it, and
    `data` holds its bytes when they are at hand already. The engine sets `source`, `depth` (the
    number of links from what `discover` listed) and `memo` (the last `Memo` of this resource).
    `readers`, from `discover`, may read its documents. A change to them needs no new version.
    """

    uri: str
    version: str | None = None
    meta: dict[str, Any] = {}
    data: bytes | None = None
    source: str = ""
    depth: int = 0
    memo: dict[str, Any] | None = None
    readers: Readers | None = None


class Skipped(Struct, frozen=True):
    """Left out on purpose. This is proof: documents that it had are deleted.

    `uri` is needed from `discover` only. For a folder, end it with a slash, and `esx why` then
    gives the reason for everything inside. With `warning`, the user is told, as for something that
    they would expect to find in the index.
    """

    reason: str
    uri: str = ""
    warning: bool = False


class Unchanged(Struct, frozen=True):
    """From `fetch`: the resource is as it was. A `version` is its new name, such as an ETag."""

    version: str | None = None


class Gone(Struct, frozen=True):
    """The source says that a resource no longer exists.

    From `discover` it needs the `uri`, which with `prefix` stands for every URI that starts so.
    What is listed after it exists again.
    """

    reason: str = "gone from the source"
    uri: str = ""
    prefix: bool = False


class Cursor(Struct, frozen=True):
    """From `discover`: JSON that says how far the source was read, for its argument `cursor`.

    A source that cannot name its deletes gives the `total` of the items that it now holds. If the
    changes do not bring the ledger to that number, everything is listed.
    """

    value: Any
    total: int | None = None


class Incomplete(Struct, frozen=True):
    """Part of a source could not be seen, so nothing whose URI starts with `scope` is deleted.

    An empty scope is the whole source. The run fails, unless the gap is `expected` because the
    user asked for it, as with a limit on records. With `if_known`, a scope that has no documents
    is merely skipped. `denied`, from `discover`, says that permission is lacking: what the scope
    had is withdrawn on the third run in a row, and a scope that has nothing is a warning.
    """

    scope: str
    reason: str
    expected: bool = False
    if_known: bool = False
    denied: bool = False


class Volume(Struct, frozen=True):
    """From `discover`: URIs that start with `scope` lie on storage that can be detached.

    Yield it on every pass on which the storage is there. If a later pass does not, or the scope
    lists nothing, its documents are kept until the user confirms.
    """

    scope: str


class Memo(Struct, frozen=True):
    """JSON to remember for the next pass.

    From `extract` it is about the resource, and comes back as `resource.memo`. From `discover` it
    is about the source, and comes back as `job.memo(source)`.
    """

    values: dict[str, Any]


class Section(Struct, frozen=True, omit_defaults=True):
    """Where a page, slide, sheet, heading or nested file starts, in code points of the text.

    It lasts until the next one, and takes nothing over from the one before. `page` counts from 1.
    `page` and `anchor` are those of the resource itself, so that a link can use them.
    """

    offset: int
    page: int | None = None
    heading: str | None = None
    anchor: str | None = None


class Parsed(Struct):
    """The text and metadata of a file.

    `traits` name what other settings could change: "scan" (pages that need OCR), "unread" (no
    reader could open it), "nested" (holds other files) and "limited" (cut short by a limit). When
    such a setting changes, only the files concerned are read again.
    """

    text: str = ""
    media_type: str = "application/octet-stream"
    title: str | None = None
    author: str | None = None
    date: str | None = None
    keywords: list[str] = []
    language: str | None = None
    truncated: bool = False
    warning: str | None = None
    traits: frozenset[str] = frozenset()
    sections: list[Section] = []
    created: str | None = None
    description: str | None = None


class Content(Struct):
    """A fetched resource: its bytes in `data`, or the local file at `location`.

    `version` is needed only if the resource had none. `url` is where redirects ended, and
    `headers` have lower-case names. A `temporary` location is removed after use. `parsed` is
    what `esx.parse` found; when it is set beforehand, `esx.parse` returns it as it is.
    `context` is anything picklable that `fetch` wants `extract` to have. It is never stored.
    The engine sets `on_open`, to learn which file `location` led to each time.
    """

    resource: Resource
    data: bytes | None = None
    location: str | None = None
    version: str | None = None
    url: str | None = None
    headers: dict[str, str] = {}
    temporary: bool = False
    parsed: Parsed | None = None
    warnings: list[str] = []
    context: Any = None
    file_name: str | None = None
    on_open: Callable[[int], None] | None = None

    @property
    def name(self) -> str:
        """The `file_name` that the source gave it, or else the last part of its path."""
        if self.file_name:
            return self.file_name
        if self.url:
            return unquote(urlsplit(self.url).path.rpartition("/")[2])
        return os.path.basename(self.resource.uri)

    @property
    def size(self) -> int:
        return len(self.data) if self.data is not None else os.path.getsize(self.path)

    @property
    def path(self) -> str:
        """A local file with these bytes, made on demand."""
        if self.location is None:
            import tempfile

            suffix = os.path.splitext(self.name)[1][:16]
            descriptor, self.location = tempfile.mkstemp(suffix)
            self.temporary = True
            with open(descriptor, "wb") as file:
                file.write(self.data or b"")
        return to_path(self.location)

    def open(self) -> IO[bytes]:
        if self.data is not None:
            return io.BytesIO(self.data)
        file = open_file(self.path)
        if self.on_open:
            self.on_open(file.fileno())
        return file

    def read(self) -> bytes:
        with self.open() as file:
            return file.read()

    def warn(self, message: str) -> None:
        """Report a fault that did not stop the resource from being indexed."""
        self.warnings.append(message)

    def close(self) -> None:
        if self.temporary and self.location:
            with suppress(FileNotFoundError):
                os.unlink(self.location)


class Document(Struct):
    """One entry of the index.

    `id` need only be unique within the source: the stored `_id` is a hash of it and its owner,
    unless `verbatim_id` is set. `index` sends the document somewhere other than the job's index.
    A change to `volatile` fields alone (dotted paths) is no reason to write it again.

    Of documents with the same `duplicate_key`, only the one with the shortest URI is indexed.
    Many known resources that come to share a `likeness` (by default that key) fail instead of
    overwriting their documents, even if the new ones are dropped.

    Its sections come from `content.parsed`, or from `parsed` if it has a text of its own.

    A `note` is stored with it, for what a `Memo` must not lose with the ledger. When the index has
    documents that the ledger does not know as they are, their notes are added to the list
    `resource.memo["notes"]`, until the resource's next `Memo`.

    In an append-only job, a `content_key` is a hash of what the document says. A new resource takes
    over the stored document with that key, and its id, from one that the pass does not find.

    `readers` may read it, in place of those of its job or its resource.
    """

    id: str
    fields: dict[str, Any]
    index: str | None = None
    verbatim_id: bool = False
    duplicate_key: str | None = None
    likeness: str | None = None
    volatile: tuple[str, ...] = ()
    dropped: str | None = None
    parsed: Parsed | None = None
    note: str | None = None
    content_key: str | None = None
    readers: Readers | None = None

    def drop(self, reason: str = "dropped by a plugin") -> None:
        """Keep this document out of the index."""
        self.dropped = reason


class Operation(Struct):
    """A write of the JSON in `source`, or a delete if there is none.

    `replaces` says that this id was written before. `guarded` marks an id that another job might
    use too, so that the target must check its owner first.
    """

    index: str
    id: str
    source: bytes | None = None
    replaces: bool = False
    guarded: bool = False

    @property
    def fields(self) -> dict[str, Any] | None:
        return None if self.source is None else msgspec.json.decode(self.source, type=dict)


class Outcome(Struct, frozen=True):
    """What became of one operation.

    `missing` marks a delete that found nothing, and `too_large` an `error` that is due to the
    document's size alone.
    """

    error: str | None = None
    missing: bool = False
    too_large: bool = False


class Stamp(Struct, omit_defaults=True):
    """The `esx` object in every document, from which a lost ledger is rebuilt.

    `settings` is present only if this document is all that its resource gave, so that `version`
    can be trusted. `index` names the index that a plugin routed the document to, and
    `volume` the mount point that the resource lies under. `origin`, `account`, `link` and `file`
    are hashes that tell apart jobs with the same owner. `head`, on a sample of local files, is a
    checksum of the file's start. `unlinked` marks a page that no link led to. `own_id`, beside a
    `content_key`, is the `_id` that the document would have if it had taken over none.
    `readers` and `reader_rules` say who may read it. They follow its job and its listing, unless
    `readers_from` is "document", for a hook's choice, or "request", for one that had no login.
    """

    owner: str
    resource: str = ""
    version: str | None = None
    digest: str | None = None
    settings: str | None = None
    index: str | None = None
    volume: str | None = None
    note: str | None = None
    content_key: str | None = None
    own_id: str | None = None
    origin: str | None = None
    head: str | None = None
    account: str | None = None
    link: str | None = None
    file: str | None = None
    linked: bool = False
    unlinked: bool = False
    truncated: bool = False
    warning: str | None = None
    readers: list[str] | None = None
    reader_rules: str | None = None
    readers_from: str | None = None
