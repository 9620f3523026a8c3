"""A job: validated settings, and what its hooks share within one process."""

import hashlib
import os
import threading
from collections.abc import Callable, Collection
from dataclasses import FrozenInstanceError, dataclass, field, replace
from typing import Any, NamedTuple, Self, TypeVar, cast

import msgspec

from esx.escapes import printable
from esx.paths import absolute_uri, native_path
from esx.secrets import Secrets, redact
from esx.settings.builtin import (
    AccessSettings,
    ElasticsearchSettings,
    EmbedSettings,
    ExtractSettings,
    Limits,
)
from esx.typed_paths import as_meant

T = TypeVar("T")


def digest(*parts: Any, size: int = 8) -> str:
    """A short hash of JSON values that is the same in every process and release."""
    plain = msgspec.to_builtins(parts, enc_hook=str, order="deterministic")
    return hashlib.blake2b(ascii(plain).encode(), digest_size=size).hexdigest()


def is_http(uri: str) -> bool:
    return uri[:8].lower().startswith(("http://", "https://"))


def full_path(path: str, folder: str | None) -> str:
    """Resolve a path that a user wrote. One in a job file starts at `job.folder`."""
    path = os.path.expanduser(as_meant(path))
    return native_path(absolute_uri(os.path.join(folder or "", path)))


class SourceIdentity(NamedTuple):
    """What a source's documents are marked with, and the spelling of it that their ids hash."""

    owner: str
    spelling: str
    origin: str | None = None
    account: str | None = None
    link: str | None = None
    file: str | None = None


class _SharedValues:
    """What `Job.shared` has made. Copies of a job have the same; another process has its own."""

    def __init__(self) -> None:
        self.values: dict[object, Any] = {}
        self.kept: set[object] = set()
        self.lock = threading.RLock()

    def __reduce__(self) -> tuple[type, tuple[()]]:
        return _SharedValues, ()


@dataclass(frozen=True)
class Job:
    """The one context argument of every hook.

    `settings` is the connector's own section and `sections` holds any others that it or a plugin
    declares.
    `sources` are free of passwords and keys: ask `secrets` for those. `folder` is that of the job
    file, if there is one. `own_paths` are the files and folders that esx itself writes. `plan`
    may leave in `prepared` anything picklable that it worked out for the workers.
    """

    connector: str = ""
    name: str = ""
    named: bool = False
    sources: tuple[str, ...] = ()
    to: str | None = None
    settings: Any = None
    sections: dict[str, Any] = field(default_factory=dict)
    elasticsearch: ElasticsearchSettings = field(default_factory=ElasticsearchSettings)
    extract: ExtractSettings = field(default_factory=ExtractSettings)
    limits: Limits = field(default_factory=Limits)
    access: AccessSettings = field(default_factory=AccessSettings)
    embed: EmbedSettings = field(default_factory=EmbedSettings)
    plugins: tuple[str, ...] = ()
    folder: str | None = None
    own_paths: tuple[str, ...] = ()
    prepared: Any = field(default=None, repr=False)
    secrets: Secrets = field(default_factory=Secrets, repr=False)
    connector_module: str = ""
    # The entry points of `esx.formats`, listed once so that no worker has to look for them.
    formats: tuple[tuple[str, str], ...] | None = field(default=None, repr=False)
    # In the job's state folder, for what is slow to make. None outside a crawl.
    cache_folder: str | None = field(default=None, repr=False)
    # Nothing may be written then, not even to `cache_folder`.
    dry_run: bool = False
    file: str | None = None
    # Such a name is no choice of the user's, so other jobs may well have it too.
    named_after_file: bool = False
    # For each source that was named through a symbolic link, that link.
    links: dict[str, str] = field(default_factory=dict, repr=False)
    identities: dict[str, SourceIdentity] = field(default_factory=dict, repr=False)
    # The owners of former sources, each with the source that took its place, if one did.
    former_owners: dict[str, str | None] = field(default_factory=dict, repr=False)
    _shared: _SharedValues = field(default_factory=_SharedValues, repr=False, compare=False)

    def shared(self, factory: Callable[["Job"], T], *, keep: bool = False) -> T:
        """Return `factory(job)`, made once in each process and pass: a connection, say.

        If it has a `close` method, that is called when the pass ends; in a worker, when the next
        begins. With `keep`, a worker that outlasts a pass keeps the value too.
        """
        values = self._shared.values
        if keep:
            self._shared.kept.add(factory)
        if factory not in values:
            with self._shared.lock:
                if factory not in values:
                    values[factory] = factory(self)
        return cast(T, values[factory])

    def memo(self, source: str) -> dict[str, Any]:
        """For `discover`: the last `Memo` that it yielded for this source, in an earlier pass."""
        return self.shared(SourceMemos).get(source)

    def changed(self, source: str) -> Collection[str] | None:
        """For `discover`: the URIs that `Plan.watch` has reported, or None to list everything."""
        return self.shared(ChangedUris).get(source)

    def progress(self) -> None:
        """Say that slow work on the item in hand is getting on, so `limits.time` starts again."""
        self.shared(Progress).report()

    def redact(self, text: str) -> str:
        """Make a message or a URI safe to show and store."""
        return printable(self.secrets.redact(text))

    def close(self, *, keep: bool = False) -> None:
        shared = self._shared.values
        kept = [factory for factory in shared if keep and factory in self._shared.kept]
        self._shared.values = {factory: shared.pop(factory) for factory in kept}
        for value in reversed(shared.values()):
            if callable(close := getattr(value, "close", None)):
                close()

    def unshared(self) -> Self:
        """A copy that shares nothing with this job."""
        return replace(self, _shared=_SharedValues())

    def owner(self, source: str) -> str:
        """The mark on every document that this job makes from one source."""
        known = self.identities.get(source)
        return known.owner if known else self.family + digest(source)

    @property
    def owner_prefixes(self) -> tuple[str, ...]:
        """This job owns the documents whose owner starts with one of these.

        A job that the user named owns all that was ever made under that name.
        """
        if self.named and not self.named_after_file:
            return (self.family,)
        return tuple(dict.fromkeys([*map(self.owner, self.sources), *self.former_owners]))

    @property
    def family(self) -> str:
        """How each of this job's owners starts."""
        name = self.name if self.named else None
        if self.named_after_file and self.file:
            name = redact(os.path.splitext(os.path.basename(self.file))[0])
        return f"{self.connector}:{digest(name, size=6)}:"


class PlanningJob(Job):
    """The job as `plan` gets it. `prepared` may be set, and nothing else."""

    prepared: Any

    def __setattr__(self, name: str, value: Any) -> None:
        if name != "prepared":
            raise FrozenInstanceError(f"cannot assign to field {name!r}")
        object.__setattr__(self, name, value)


class Progress:
    """Where `Job.progress` goes. Only in a worker does anything listen."""

    def __init__(self, job: Job) -> None:
        self.report: Callable[[], None] = lambda: None


class ChangedUris(dict[str, Collection[str]]):
    """By source, for `Job.changed`. It is empty in a full pass."""

    def __init__(self, job: Job) -> None:
        super().__init__()


class SourceMemos:
    """Hands memos and cursors to `discover`, which starts before the ledger is open."""

    def __init__(self, job: Job) -> None:
        self._memos: dict[str, dict[str, Any]] = {}
        self._cursors: dict[str, Any] = {}
        self._ready = threading.Event()
        self._ready.set()
        #: Tells the engine to stop waiting for `discover`, which is now waiting for it.
        self.on_request: Callable[[], None] = lambda: None

    def expect(self) -> None:
        """Make `get` and `cursor` wait for `provide`."""
        self._ready.clear()

    def provide(self, memos: dict[str, dict[str, Any]], cursors: dict[str, Any]) -> None:
        self._memos, self._cursors = memos, cursors
        self._ready.set()

    def get(self, source: str) -> dict[str, Any]:
        self.on_request()
        self._ready.wait()
        return self._memos.get(source, {})

    def cursor(self, source: str) -> Any:
        # A first run has no cursor to wait for, and must go on waiting for its source's answer.
        if not self._ready.is_set():
            self.get(source)
        return self._cursors.get(source)

    def close(self) -> None:
        self._ready.set()
