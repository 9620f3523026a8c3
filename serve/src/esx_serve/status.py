"""The state of the served jobs, as one caller may see it, and of bounded size."""

import threading
import time
from collections.abc import Sequence
from typing import Any

from msgspec import Struct
from msgspec.structs import replace

import esx
from esx import Explanation, JobStatus, Service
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


class Run(Struct):
    """A pass. It `started` at this Unix time. `counts` are those of `esx crawl --json`."""

    started: float
    seconds: float | None
    counts: dict[str, int]
    problems: list[str]


class Job(Struct):
    """`failed` could not be indexed. `warnings` were not read in full, and `truncated` were cut.

    `progress` is the pass under way, where this server makes it. Only the owner gets its counts.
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
        jobs = [_live(job, services.get(job.id), caller) for job in self._recorded(caller)]
        known = {job.id for job in jobs}
        if caller.is_owner:
            jobs += [_not_begun(each) for id, each in services.items() if id not in known]
        sees = "everything" if caller.is_owner else "own" if caller.user else "public"
        return Status(sees, caller.user, jobs)

    def why(self, place: str, caller: Caller) -> list[Explanation]:
        # Explorer's "Copy as path" adds quotation marks.
        place, reader = place.strip().strip('"'), caller.reader()
        if not place or "\0" in place:
            raise esx.UsageError("Give a path or a URL.")
        jobs = [job for job in self._recorded(caller) if job.state != "damaged"]
        answers = [answer for job in jobs for answer in esx.why(job.id, place, reader=reader)]
        known = [answer for answer in answers if answer.state != "never seen"]
        # A job that gives no reason has the place within its source.
        unseen = sorted(answers, key=lambda answer: answer.reason is not None)
        chosen = known or unseen[:1] or [Explanation(place, "never seen")]
        return [replace(each, reason=each.reason and _printable(each.reason)) for each in chosen]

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
        _printable(job.name),
        job.id,
        job.connector,
        list(map(_printable, job.sources[:_EXAMPLES])),
        job.target,
        job.state,
        job.ok,
        job.documents,
        list(map(_printable, job.attention)),
        _run(job.last_run) if job.last_run else None,
        _grouped(job.failed),
        _grouped(job.warnings),
        _grouped(job.truncated),
    )


def _printable(text: str) -> str:
    """A folder's name need not be Unicode."""
    return text.encode(errors="backslashreplace").decode()


def _grouped(notes: Sequence[Any]) -> list[Group]:
    return [
        Group(cause.reason, cause.cure, cause.count, uris)
        for cause, uris in esx.group_by_cause(((n.uri, n.reason) for n in notes), _EXAMPLES)
    ]


def _run(report: dict[str, Any]) -> Run:
    counts = {name: report[name] for name in _COUNTS if name in report}
    problems = report.get("problems", [])[:_EXAMPLES]
    return Run(report.get("started", 0), report.get("seconds"), counts, problems)


def _live(job: Job, service: Service | None, caller: Caller) -> Job:
    """A service holds its job's lock between passes too, so the record always says "running"."""
    if service is None:
        return job
    job = replace(job, watching=service.watching, next_pass=service.next_pass)
    last, under_way = service.last_report, service.progress
    if service.error:
        reason = service.job.redact(esx.describe(service.error))
        return replace(job, state="stopped", ok=False, attention=[reason] * caller.is_owner)
    if under_way:
        shown = under_way.as_dict() if caller.is_owner else {"started": under_way.started}
        return replace(job, state="running", progress=_run(shown | {"seconds": None}))
    if job.state != "running" or not last:
        return job
    # A pass that could not begin leaves no record.
    problems = [p for p in last.problems if not job.last_run or p not in job.last_run.problems]
    ok = not (job.failed or job.attention or last.problems)
    attention = job.attention + (problems[:_EXAMPLES] if caller.is_owner else [])
    return replace(job, state="in sync" if ok else "incomplete", ok=ok, attention=attention)


def _not_begun(service: Service) -> Job:
    job, problems = service.job, service.last_report.problems if service.last_report else []
    record = JobStatus(
        service.name, job.connector, list(job.sources), service.target, "waiting", id=service.id
    )
    return replace(_summary(record), attention=problems, next_pass=service.next_pass)
