"""What the parts of one pass share."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field

from esx.engine.counts import Counts
from esx.folders.findings import Inaccessible
from esx.job import Job
from esx.ledger import Ledger
from esx.model import Cursor, Incomplete, Stamp
from esx.plan import Plan
from esx.runtime.messages import Task


@dataclass(frozen=True)
class Options:
    """How to make a pass.

    Under a schedule, `only_due` passes over resources that are not due, and `revisit` lets those
    that fall due go ahead while a slow one keeps the pass open. An `early` pass comes between the
    regular ones, so the brake adds its deletes to those of the next. `count_ahead` lists further
    ahead than the work needs, so that a display knows its total.
    """

    workers: int | None = None
    dry_run: bool = False
    restart: bool = False
    allow_mass_delete: bool = False
    dask: str | None = None
    only_due: bool = False
    revisit: bool = False
    early: bool = False
    count_ahead: bool = False


@dataclass
class Source:
    """One source, as this pass has found it."""

    id: int
    label: str
    #: Scopes that were not seen in full, with the reason. What they lack is not deleted.
    gaps: dict[str, str] = field(default_factory=dict)
    #: The gaps that the user did not ask for. In these, not even what is gone is deleted.
    faulty: set[str] = field(default_factory=set)
    #: The scopes that are closed to the crawler or have moved, whose readers are thus unknown.
    inaccessible: set[str] = field(default_factory=set)
    #: Some resource failed, so links to others may have been missed.
    had_failures: bool = False
    #: The scopes of its mount points, outer before inner.
    volumes: list[str] = field(default_factory=list)
    #: Documents new to the ledger.
    added: int = 0
    #: Its listing names only what has changed, so being unlisted is no proof.
    partial: bool = False
    #: The last that it gave.
    cursor: Cursor | None = None
    #: Something can be put right only by a listing of everything.
    needs_full_listing: bool = False


@dataclass
class Context:
    job: Job
    plan: Plan
    options: Options
    ledger: Ledger
    counts: Counts
    #: By label.
    sources: dict[str, Source]
    #: The job's own index, which the ledger knows by the empty name.
    index: str
    started: float
    #: When the unfinished pass that this one continues began.
    resumes: float | None = None
    exports: bool = False
    #: The documents in the job's index of all jobs with its connector and name, or lack of one.
    family_stamps: Callable[[], Iterable[tuple[str, Stamp]]] = tuple
    #: `discover` takes a cursor.
    takes_cursors: bool = False
    #: The brake or the target has held a delete back.
    deletes_owed: bool = False
    #: The target cannot change a document's readers unless it is sent all of the document.
    rewrites_for_readers: bool = False
    #: It visits only what a watcher has reported.
    only_changes: bool = False

    def __post_init__(self) -> None:
        self.sources_by_id = {source.id: source for source in self.sources.values()}

    def source_of(self, task: Task) -> Source:
        return self.sources[task.resource.source]

    def gaps(self) -> list[tuple[str, str]]:
        """Each place that was not seen in full, with the reason."""
        return [
            (scope or source.label, reason)
            for source in self.sources.values()
            for scope, reason in source.gaps.items()
        ]

    def add_gap(self, source: Source, gap: Incomplete) -> None:
        scope = "" if gap.scope == source.label else gap.scope
        reason = self.job.redact(gap.reason).rstrip(".")
        source.gaps.setdefault(scope, reason)
        if gap.denied or isinstance(gap, Inaccessible):
            source.inaccessible.add(scope)
        place = self.job.redact(scope or source.label)
        message = reason if place.rstrip("/") in reason else f"{place}: {reason}"
        message += "." if self.plan.append_only else ". Nothing there was deleted."
        if gap.expected:
            self.counts.notice(message)
        else:
            source.faulty.add(scope)
            self.counts.problem(message)


def folders_of(uri: str) -> Iterator[str]:
    """The folders that hold a URI, outermost first, and then itself as a folder."""
    parts = uri.rstrip("/").split("/")
    return ("/".join(parts[:length]) + "/" for length in range(1, len(parts) + 1))
