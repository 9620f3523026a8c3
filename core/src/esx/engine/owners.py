"""Work out the owner of each source's documents, and which former owners are the job's too."""

import dataclasses
import itertools
from collections.abc import Iterator, Sequence
from contextlib import closing
from urllib.parse import quote

from esx.engine import origins
from esx.engine.history import JobRecord, typed_sources
from esx.errors import EsxError, Unavailable
from esx.escapes import unstamp_uri
from esx.job import Job, SourceIdentity, digest
from esx.model import Incomplete, Resource, Stamp
from esx.plan import Plan
from esx.plugins import Hooks
from esx.targets import make_target

_SAMPLE = 1000


def account_of(job: Job, plan: Plan, source: str) -> str | None:
    return job.secrets.account(source) or (plan.account(source) if plan.account else None)


def own_owner(job: Job, plan: Plan, source: str) -> str:
    """A source is a place and the user who logs in there. A password is no part of it."""
    account = account_of(job, plan, source)
    place = _without_account(job, source)
    return job.family + (digest(place, account) if account else digest(place))


class Owners:
    """Consults the jobs on record first, and the index only where they do not say."""

    def __init__(
        self, job: Job, plan: Plan, hooks: Hooks, own: JobRecord | None, others: Sequence[JobRecord]
    ) -> None:
        """`others` are the other jobs that write to the same target."""
        self._job, self._plan, self._hooks = job, plan, hooks
        self._own = own if own and own.owners is not None else None
        typed = set(typed_sources(job))
        #: The same command, from when one of its paths led elsewhere or it needed no login.
        self.predecessors = [
            record
            for record in others
            if not (job.named or record.named)
            and record.connector == job.connector
            and set(typed_sources(record)) == typed
            and set(record.sources) != set(job.sources)
        ]
        self._others = [record for record in others if record not in self.predecessors]

    def assign(self, machine: str) -> Job:
        job = self._job
        file = origins.file_mark(job.file, machine) if job.named_after_file else None
        identities: dict[str, SourceIdentity] = {}
        # Of two sources that 0.1.0 took for one, it read the last.
        for source in reversed(job.sources):
            own = own_owner(job, self._plan, source)
            former = job.secrets.former_label(source)
            owner = self._owner(source, own, job.family + digest(former), identities)
            identities[source] = SourceIdentity(
                owner,
                _without_account(job, source) if owner == own else former,
                origins.of_source(machine, source),
                account=None if owner == own else origins.mark(own),
                link=origins.mark(job.links.get(source)),
                file=file,
            )
        taken_up = {identity.owner for identity in identities.values() if identity.account}
        self.predecessors += [
            record
            for record in self._others
            if self._is_same_without_login(record) and taken_up == set(record.current_owners())
        ]
        return dataclasses.replace(
            job, identities=identities, former_owners=self._former_owners(identities, file)
        )

    def _owner(self, source: str, own: str, former: str, taken: dict[str, SourceIdentity]) -> str:
        """`former` is the owner that 0.1.0 gave. Its documents are taken up, to keep their ids."""
        if own == former:
            return own
        for record in filter(None, (self._own, *self._others)):
            known = (record.owners or {}).get(own)
            # A source that has listed nothing so far may yet prove to be the former owner's.
            if known and (known == former or _has_documents(record)):
                return known
        in_use = [identity.owner for identity in taken.values()]
        for record in self._others:
            if not self._is_same_without_login(record):
                in_use += (record.owners or {}).values()
        if former in in_use or any(self._stamps(own)):
            return own
        stamps = list(itertools.islice(self._stamps(former), _SAMPLE))
        if accounts := {stamp.account for stamp in stamps if stamp.account}:
            return former if origins.mark(own) in accounts else own
        return former if stamps and self._lists(source, stamps) else own

    def _is_same_without_login(self, record: JobRecord) -> bool:
        """A site or folder may come to need a login. A feed's login chooses another feed."""
        is_same = not record.named and set(record.sources) == set(self._job.sources)
        return is_same and not record.accounts and not self._plan.append_only

    def _lists(self, source: str, stamps: list[Stamp]) -> bool:
        """Whether these documents came from this source, and not from another user's there."""
        if self._plan.site or self._plan.append_only:
            # Their listings are no more than starting points.
            return True
        former = self._job.secrets.former_label(source)
        versions = {unstamp_uri(stamp.resource): stamp.version for stamp in stamps}
        unlisted = set(versions)
        with closing(self._job.unshared()) as job:
            try:
                for item in self._hooks.discover(source=source, job=job, cursor=None):
                    if isinstance(item, Incomplete) and not item.scope:
                        raise Unavailable(item.reason)
                    if isinstance(item, Resource):
                        uri = str(item.uri).replace(source, former, 1)
                        if item.version and versions.get(uri) == item.version:
                            return True
                        unlisted.discard(uri)
            except EsxError:
                raise
            except Exception as error:
                raise Unavailable(self._hooks.fault(error)) from error
        return not unlisted

    def _former_owners(
        self, identities: dict[str, SourceIdentity], file: str | None
    ) -> dict[str, str | None]:
        job = self._job
        successors = dict(zip(typed_sources(job), job.sources, strict=True))
        found: dict[str, str | None] = {}
        for record in filter(None, (*self.predecessors, self._own)):
            found |= record.former_owners
            for typed, owner in zip(typed_sources(record), record.current_owners(), strict=False):
                found[owner] = successors.get(typed)
        if not self._own and not self.predecessors and (job.links or job.named_after_file):
            by_link = {origins.mark(link): source for link, source in successors.items()}
            # What is a link now may have been a folder then.
            by_owner = {job.family + digest(link): source for source, link in job.links.items()}
            for stamp in self._stamps(job.family):
                if stamp.owner in by_owner:
                    found[stamp.owner] = by_owner[stamp.owner]
                elif stamp.link in by_link:
                    found[stamp.owner] = by_link[stamp.link]
                elif file and stamp.file == file:
                    found.setdefault(stamp.owner)
        in_use = {identity.owner for identity in identities.values()}
        in_use.update(owner for record in self._others for owner in record.current_owners())
        return {
            owner: source if source in identities else None
            for owner, source in found.items()
            if owner not in in_use
        }

    def _stamps(self, prefix: str) -> Iterator[Stamp]:
        return (stamp for _, stamp in stamps_of(prefix, self._job, self._plan, self._hooks))


def stamps_of(prefix: str, job: Job, plan: Plan, hooks: Hooks) -> Iterator[tuple[str, Stamp]]:
    """The documents in the job's index of one owner or family, which need not be the job's."""
    job = dataclasses.replace(job, named=False, sources=(), former_owners={prefix: None})
    with closing(make_target(job, plan, plugin_indexes=hooks.overridden("index"))) as target:
        target.open(read_only=True)
        yield from target.stamps(target.index)


def _has_documents(record: JobRecord) -> bool:
    run = record.last_run or {}
    return bool(run.get("indexed") or run.get("unchanged"))


def _without_account(job: Job, source: str) -> str:
    """A label shows its user only while the job has another user at the same place."""
    if not (user := quote(job.secrets.account(source) or "", safe="")):
        return source
    return source.replace(f"://{user}@", "://", 1).removesuffix(f"#{user}")
