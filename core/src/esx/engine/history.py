"""The jobs that have run, as their ledgers describe them."""

from collections.abc import Iterable, Sequence
from typing import Any
from unicodedata import normalize

import msgspec
from msgspec import Struct

from esx.errors import EsxError, Unavailable, UsageError
from esx.escapes import printable
from esx.job import Job, digest
from esx.ledger.workspace import Workspace
from esx.paths import absolute_uri, native_path, real_uri
from esx.secrets import redact
from esx.state import slug


class Definition(Struct, kw_only=True):
    """What a ledger keeps of its job. It holds no secret.

    `owners` has the owner in use for each source's own one, which differ where documents were
    taken up from 0.1.0. That release recorded nothing from `owners` on.
    """

    name: str
    connector: str
    sources: list[str]
    target: str
    to: str | None
    index: str
    owners: dict[str, str] | None = None
    former_owners: dict[str, str | None] = {}
    named: bool = False
    named_after_file: bool = False
    file: str | None = None
    folder: str | None = None
    #: For each source that was named through a symbolic link, that link.
    links: dict[str, str] = {}
    #: For each source with a login, the user's name.
    accounts: dict[str, str] = {}
    plugins: list[str] = []
    #: The path of a connector that is one file.
    script: str | None = None
    #: The settings of `elasticsearch` that are needed to connect.
    connection: dict[str, Any] = {}

    def stored(self) -> dict[str, Any]:
        """With a checksum, since other jobs act on it without checking the whole ledger."""
        values = msgspec.structs.asdict(self)
        return values | {"checksum": digest(values)}


class JobRecord(Definition, kw_only=True):
    """One job with one target."""

    workspace: Workspace
    last_run: dict[str, Any] | None
    unfinished: bool

    @property
    def id(self) -> str:
        return self.workspace.folder.name

    @property
    def in_embedded_index(self) -> bool:
        return self.target.startswith("local:")

    def current_owners(self) -> list[str]:
        if self.owners is not None:
            return list(self.owners.values())
        job = Job(self.connector, self.name, self.named)
        return list(map(job.owner, self.sources))

    def as_job(self) -> Job:
        """Enough of the job to tell which documents are its own."""
        return Job(
            self.connector,
            self.name,
            self.named,
            to=self.to,
            file=self.file,
            folder=self.folder,
            named_after_file=self.named_after_file,
            former_owners=dict.fromkeys([*self.current_owners(), *self.former_owners]),
        )


def typed_sources(job: Job | Definition) -> list[str]:
    """Its sources as the user named them, before symbolic links were resolved."""
    return [job.links.get(source, source) for source in job.sources]


def read_all() -> tuple[list[JobRecord], dict[str, str]]:
    """Every job, the most recently run first; and the fault of each unreadable one, by its id."""
    found, faults = [], {}
    for workspace in Workspace.all():
        try:
            if record := _read(workspace):
                found.append(record)
        except EsxError as fault:
            key = workspace.folder.name
            cure = f" Run its job, or forget it: esx remove {key} --keep-documents"
            faults[key] = str(fault) + (cure if isinstance(fault, Unavailable) else "")
    return sorted(found, key=lambda record: -(record.last_run or {}).get("started", 0)), faults


def records(name: str) -> list[JobRecord]:
    """The jobs that a user means by a name, an id, a source or a job file: one or more."""
    return select(name, *read_all())


def select(name: str, every: Sequence[JobRecord], faults: dict[str, str]) -> list[JobRecord]:
    """As `records`, for a caller that has the result of `read_all` already."""
    if found := named(every, name):
        return found
    raise no_such_job(name, every, faults)


def named(every: Sequence[JobRecord], name: str) -> list[JobRecord]:
    """As `select`, but there may be none."""
    return matching(every, name) or [each for each in every if slug(name) == slug(each.name)]


def matching(every: Sequence[JobRecord], typed: str) -> list[JobRecord]:
    name = normalize("NFC", typed)
    paths = {typed, absolute_uri(typed), real_uri(typed)}
    paths |= set(map(native_path, paths))
    return [record for record in every if name in (normalize("NFC", record.name), record.id)] or [
        record for record in every if paths & {record.file, *record.sources, *record.links.values()}
    ]


def no_such_job(name: str, every: Sequence[JobRecord], faults: dict[str, str]) -> UsageError:
    names = ", ".join(sorted({record.name for record in every}))
    known = f"Jobs: {names}." if names else "Start one with esx crawl."
    if faults and (name in faults or not every):
        return UsageError(faults.get(name) or next(iter(faults.values())))
    return UsageError(" ".join([f"No job named {name} has run. {known}", *faults.values()]))


def shortest_name(record: JobRecord, every: Sequence[JobRecord]) -> str:
    """The shortest thing to type that means this job alone."""
    namesakes = [other for other in matching(every, record.name) if other.id != record.id]
    return record.id if namesakes else record.name


def workspace_key(owners: Iterable[str], target: str) -> str:
    return digest(sorted(owners), target, size=5)


def shown(uri: str) -> str:
    return printable(native_path(redact(uri)))


def _read(workspace: Workspace) -> JobRecord | None:
    job, last_run, unfinished = workspace.read_meta("job", "last_run", "unfinished")
    if not job:
        return None
    try:
        definition = msgspec.convert(job, Definition)
        last_run = msgspec.convert(last_run, dict[str, Any] | None)
        checksum = job.pop("checksum", None)
        is_sound = checksum == digest(job) if checksum else definition.owners is None
    except msgspec.ValidationError:
        is_sound = False
    if not is_sound:
        raise Unavailable(f"The ledger in {workspace.folder} is damaged.")
    if definition.owners is None:
        # Only the name of its folder says whether a job of 0.1.0 was named.
        named = Job(definition.connector, definition.name, named=True)
        definition.named = workspace.folder.name.endswith(
            workspace_key(named.owner_prefixes, definition.target)
        )
    return JobRecord(
        **msgspec.structs.asdict(definition),
        workspace=workspace,
        last_run=last_run,
        unfinished=bool(unfinished),
    )
