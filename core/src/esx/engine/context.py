"""What the parts of one pass share."""

import logging
from dataclasses import dataclass, field

from esx.engine.report import Report
from esx.job import Job
from esx.ledger.database import Ledger
from esx.model import Incomplete
from esx.plan import Plan
from esx.runtime.messages import printable

log = logging.getLogger("esx")


@dataclass(frozen=True)
class Options:
    """How to make a pass. Under a schedule, `only_due` passes over resources that are not due,
    and `revisit` lets those that fall due go ahead while a slow one keeps the pass open."""

    workers: int | None = None
    dry_run: bool = False
    restart: bool = False
    allow_mass_delete: bool = False
    dask: str | None = None
    only_due: bool = False
    revisit: bool = False


@dataclass
class Source:
    """One source, as this pass has found it."""

    id: int
    label: str
    #: Scopes that were not seen in full, with the reason.
    gaps: dict[str, str] = field(default_factory=dict)
    #: Those of them that the user did not ask for. Not even what is known to be gone leaves them.
    faulty: set[str] = field(default_factory=set)
    #: Some resource failed, so links to others may have been missed.
    had_failures: bool = False
    #: The scopes of its mount points, outer before inner.
    volumes: list[str] = field(default_factory=list)
    #: Documents new to the ledger.
    added: int = 0


@dataclass
class Context:
    job: Job
    plan: Plan
    options: Options
    ledger: Ledger
    report: Report
    sources: dict[str, Source]
    #: When the unfinished pass that this one continues began.
    resumes: float | None = None

    def clean(self, text: str) -> str:
        return printable(self.job.secrets.redact(text))

    def gap(self, source: Source, gap: Incomplete) -> None:
        scope = "" if gap.scope == source.label else gap.scope
        reason = self.clean(gap.reason).rstrip(".")
        source.gaps.setdefault(scope, reason)
        if not gap.expected:
            source.faulty.add(scope)
        place = self.clean(scope or source.label)
        kept = "" if self.plan.append_only else ". Nothing there was deleted"
        message = reason if place.rstrip("/") in reason else f"{place}: {reason}"
        self.report.remark(f"{message}{kept}.", problem=not gap.expected)

    def has_documents(self, source: Source, low: bytes, high: bytes) -> bool:
        """Whether any resource whose URI is within these bounds has a document."""
        query = (
            "SELECT 1 FROM resources r CROSS JOIN documents d ON d.resource = r.id"
            " WHERE r.source = ? AND r.uri BETWEEN ? AND ?"
        )
        return bool(self.ledger.one(query, source.id, low, high))

    def fail(self, uri: str, reason: str) -> None:
        uri = self.clean(uri)
        self.report.fail(uri, reason)
        log.debug("failed %s: %s", uri, reason)
