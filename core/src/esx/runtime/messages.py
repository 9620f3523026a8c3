"""What travels between the main process and the workers, and how it is stored."""

import json
from enum import StrEnum
from typing import Any

from msgspec import Struct

from esx.model import Content, Incomplete, Resource
from esx.runtime.stored_json import checked

#: How the warning of a document without its text starts.
NAME_ONLY = "indexed by name only: "


class Task(Struct, gc=False):
    """A resource to read. With `metadata_only`, which says why, its text is left unread."""

    row: int
    resource: Resource
    known_version: str | None = None
    content: Content | None = None
    metadata_only: str | None = None
    volume: str | None = None
    unlinked: bool = False
    #: Made from the ledger, not from what a listing or a link gave.
    restored: bool = False
    #: Tells a worker that outlasts a pass when the next has begun.
    pass_number: int = 0

    @property
    def weight(self) -> int:
        return len((self.content.data if self.content else self.resource.data) or b"")


class Status(StrEnum):
    READ = "read"
    UNCHANGED = "unchanged"
    GONE = "gone"
    SKIPPED = "skipped"
    #: Not looked at after all; it stays as it was.
    DEFERRED = "deferred"
    FAILED = "failed"
    #: Failed in a way that points at the resource itself.
    UNREADABLE = "unreadable"
    #: As UNREADABLE, but cheap to try again, and curable without a change to the resource.
    DENIED = "denied"


class Entry(Struct, gc=False):
    """An encoded document. `index` is empty for the job's own."""

    index: str
    id: str
    digest: str
    source: bytes
    duplicate_key: str | None = None
    verbatim: bool = False
    content_key: str | None = None
    #: Beside a content key: the digest that 0.1.0, which stored no such keys, gave these fields.
    former_digest: str | None = None
    #: The rules of its `Readers`.
    readers: str = ""
    readers_from: str | None = None


class TaskResult(Struct, gc=False):
    """What became of a task. `dropped` are ids, and `links` are URIs, each with its seed."""

    status: Status
    reason: str | None = None
    version: str | None = None
    entries: list[Entry] = []
    dropped: list[str] = []
    links: dict[str, str | None] = {}
    gaps: list[Incomplete] = []
    memo: dict[str, Any] | None = None
    warning: str | None = None
    truncated: bool = False
    kind: str | None = None
    likeness: str | None = None
    #: The keys that are masked in `links`. They are never stored.
    link_keys: dict[str, str] = {}


def pack_seed(resource: Resource, *, linked: bool) -> str | None:
    """What the ledger needs, beside the URI, to visit a resource that nothing has just listed."""
    try:
        return _seed(resource, linked=linked)
    except (TypeError, ValueError):
        checked(resource.meta, f"The meta of {resource.uri}")
        raise


def _seed(resource: Resource, *, linked: bool) -> str | None:
    if not linked:
        return json.dumps({"meta": resource.meta}) if resource.meta else None
    if resource.version is None and resource.data is None and not resource.meta:
        return None
    data = None if resource.data is None else resource.data.decode("latin-1")
    seed = {"version": resource.version, "meta": resource.meta or None, "data": data}
    return json.dumps({key: value for key, value in seed.items() if value is not None})


def unpack_seed(uri: str, seed: str | None) -> Resource:
    if seed is None:
        return Resource(uri)
    values = json.loads(seed)
    data = values["data"].encode("latin-1") if "data" in values else None
    return Resource(uri, values.get("version"), values.get("meta", {}), data)
