"""The state of the served jobs, as one caller may see it, and of bounded size."""

import threading
import time
from collections.abc import Sequence
from typing import Any

from msgspec import Struct, convert
from msgspec.structs import replace

import esx
from esx import JobStatus, Service, printable
from esx_serve.access import Caller
from esx_serve.backend import Backend

_EXAMPLES = 20
# A status reads whole ledgers. It is reused for this many times as long as that took.
_REUSE = 10
_REMEMBERED = 256
_COUNTS = ("indexed", "unchanged", "deleted", "skipped", "failed")


class Group(Struct):
    """`count` items share this reason. `examples` are the first of them."""

    reason: str
    cure: str | None
    count: int
    examples: list[str]


class Remaining(Struct):
    """`resources` to read and `passages` to embed: `at_least` so many, while more may be found.

    `done` counts passages if some are left, and otherwise resources.
    """

    seconds: float | None
    at_least: bool
    resources: int = 0
    passages: int = 0
    done: int = 0


class Run(Struct):
    """A pass. It `started` at this Unix time. `counts` are those of `esx crawl --json`."""

    started: float
    seconds: float | None
    counts: dict[str, int]
    problems: list[str]
    remaining: Remaining | None = None


class Job(Struct):
    """`failed` could not be indexed. `warnings` were not read in full, and `truncated` were cut.

    `progress` is the pass under way, where this server makes it. Only the owner gets its counts,
    and `changes`: what watching has done since the last run, as of the latest change.
    """

    name: str
    id: str
    connector: str
    sources: list[str]
    target: str
    state: str
    ok: bool
    documents: int
    attention: list[str]
    last_run: Run | None
    failed: list[Group]
    warnings: list[Group]
    truncated: list[Group]
    changes: Run | None = None
    progress: Run | None = None
    watching: bool = False
    next_pass: float | None = None


class Status(Struct):
    """`sees` is "everything", "own" for what the `user` may read, or "public"."""

    sees: str
    user: str | None
    jobs: list[Job]


class StatusReader:
    def __init__(self, backend: Backend) -> None:
        self._backend = backend
        self._lock = threading.Lock()
        self._recent: dict[tuple[bool, str | None], tuple[float, list[Job]]] = {}

    def of(self, caller: Caller) -> Status:
        services = {service.id: service for service in self._backend.services}
        jobs = self._recorded(caller)
        known = {job.id for job in jobs}
        if caller.is_owner:
            jobs = jobs + [_not_begun(each) for id, each in services.items() if id not in known]
        jobs = [_live(job, services.get(job.id), caller) for job in jobs]
        sees = "everything" if caller.is_owner else "own" if caller.user else "public"
        return Status(sees, caller.user, jobs)

    def is_behind(self, caller: Caller) -> bool:
        """Whether a job needs attention. An index that no job here fills tells nothing."""
        try:
            return not all(job.ok for job in self.of(caller).jobs)
        except esx.EsxError:
            return False

    def _recorded(self, caller: Caller) -> list[Job]:
        key = caller.is_owner, caller.user
        with self._lock:
            began = time.monotonic()
            if self._recent.get(key, (0, []))[0] <= began:
                if len(self._recent) >= _REMEMBERED:
                    self._recent.clear()
                spent = time.thread_time()
                jobs = list(map(_summary, self._backend.jobs(caller.reader())))
                spent = time.thread_time() - spent
                self._recent[key] = began + spent * _REUSE, jobs
            return self._recent[key][1]


def _summary(job: JobStatus) -> Job:
    return Job(
        printable(job.name),
        job.id,
        job.connector,
        list(map(printable, job.sources[:_EXAMPLES])),
        job.target,
        job.state,
        job.ok,
        job.documents,
        list(map(printable, job.attention)),
        _run(job.last_run) if job.last_run else None,
        _grouped(job.failed),
        _grouped(job.warnings),
        _grouped(job.truncated),
        _run(job.changes | {"started": job.changes["time"]}) if job.changes else None,
    )


def _grouped(notes: Sequence[Any]) -> list[Group]:
    return [
        Group(cause.reason, cause.cure, cause.count, uris)
        for cause, uris in esx.group_by_cause(((n.uri, n.reason) for n in notes), _EXAMPLES)
    ]


def _run(report: dict[str, Any]) -> Run:
    counts = {name: report[name] for name in _COUNTS if name in report}
    problems = list(map(printable, report.get("problems", [])[:_EXAMPLES]))
    left = report.get("remaining") or {}
    # Reading waits for the model, so what is left to embed decides the time.
    if (backlog := report.get("embedding")) and backlog["passages"]:
        left = left | backlog | {"done": report["embedded"]}
    remaining = convert(left, Remaining) if left else None
    return Run(report.get("started", 0), report.get("seconds"), counts, problems, remaining)


def _live(job: Job, service: Service | None, caller: Caller) -> Job:
    """A service of this server knows more than its job's record, which may also be a moment old."""
    if service is None:
        return job
    job = replace(job, watching=service.watching, next_pass=service.next_pass)
    last, under_way = service.last_report, service.progress
    if service.error:
        reason = service.job.redact(esx.describe(service.error))
        return replace(
            job, state="stopped", ok=False, attention=[printable(reason)] * caller.is_owner
        )
    if under_way and job.state != "waiting":
        shown = under_way.as_dict() if caller.is_owner else {"started": under_way.started}
        return replace(job, state="running", progress=_run(shown | {"seconds": None}))
    if job.state not in ("running", "in sync", "incomplete") or not last:
        return job
    # A pass that could not begin leaves no record.
    recorded = {each for run in (job.last_run, job.changes) if run for each in run.problems}
    problems = [each for each in _run(last.as_dict()).problems if each not in recorded]
    ok = job.ok and not (job.failed or last.problems)
    attention = job.attention + (problems if caller.is_owner else [])
    return replace(job, state="in sync" if ok else "incomplete", ok=ok, attention=attention)


def _not_begun(service: Service) -> Job:
    job, last = service.job, service.last_report
    record = JobStatus(
        service.name, job.connector, list(job.sources), service.target, "waiting", id=service.id
    )
    return replace(_summary(record), attention=_run(last.as_dict()).problems if last else [])
