"""The one place that counts what a pass does."""

import logging

from esx.engine.causes import Causes
from esx.engine.report import Backlog, Change, Note, Remaining, Report
from esx.job import Job
from esx.pace import Pace
from esx.paths import native_path
from esx.runtime.messages import Task

log = logging.getLogger("esx")

# A report lists this many of each kind. The ledger has them all, for `esx status`.
_NOTES_KEPT = 100


class Counts:
    """Keeps a report up to date, and free of secrets.

    A resource may be read twice in a pass, as when it takes the place of a duplicate that has
    gone. So what became of it is kept by its row, and the later outcome replaces the earlier.
    """

    def __init__(self, report: Report, job: Job) -> None:
        self._report = report
        self._redact = job.redact
        self._causes = Causes()
        self._left_out = 0
        self._skipped: set[int] = set()
        self._read_again: set[int] = set()
        self._failed: dict[int, Note] = {}
        self._written = 0
        self._superseded = 0
        self._reading, self._embedding = Pace(), Pace()

    def left_out_of_listing(self, resources: int) -> None:
        self._left_out += resources
        self._update()

    def documents_unchanged(self, documents: int) -> None:
        self._report.unchanged += documents

    def document_unchanged(self, row: int) -> None:
        if row not in self._read_again:
            self._report.unchanged += 1

    def document_sent(self, uri: str, *, replaces: bool) -> None:
        self._would("change" if replaces else "add", uri)

    def document_written(self) -> None:
        self._written += 1
        self._report.indexed = self._written - self._superseded

    def document_superseded(self, uri: str) -> None:
        """A copy that this pass wrote and then removed, on meeting its original.

        Whether the copy comes first depends only on timing, so it counts as neither.
        """
        self._superseded += 1
        self._update()
        if (added := Change("add", self._shown(uri))) in self._report.changes:
            self._report.changes.remove(added)

    def document_deleted(self, uri: str, *, existed: bool) -> None:
        if existed:
            self._report.deleted += 1
        self._would("delete", uri)

    def readers_changed(self, documents: int) -> None:
        self._report.readers_changed += documents

    def passages_embedded(self, done: int, left: int, exact: bool) -> None:
        seconds = self._embedding.seconds_left(done, left)
        self._report.embedded = done
        self._report.embedding = Backlog(left, seconds, not exact) if left else None

    def resources_read(self, done: int, left: int, *, exact: bool) -> None:
        # The wait for the first says nothing about the rest.
        seconds = self._reading.seconds_left(done, left) if done else None
        remaining = Remaining(left, seconds if exact else None, not exact, done)
        self._report.remaining = remaining if left else None

    def deletes_withheld(self, documents: int) -> None:
        self._report.withheld += documents

    def resource_read(self, task: Task, documents: int, truncated: bool) -> None:
        if not documents:
            self.resource_without_documents(task)
        elif truncated:
            self._report.truncated += 1

    def resource_without_documents(self, task: Task) -> None:
        if "uncounted" not in task.resource.meta:
            self.resource_skipped(task.row)

    def resource_skipped(self, row: int) -> None:
        self._skipped.add(row)
        self._update()

    def resource_read_again(self, row: int) -> None:
        self._read_again.add(row)
        if note := self._failed.pop(row, None):
            self._report.failed -= 1
            self._report.failures = [each for each in self._report.failures if each is not note]
        self._skipped.discard(row)
        self._update()

    def resource_failed(self, row: int | None, uri: str, reason: str) -> None:
        note = Note(self._shown(uri), reason)
        if row is not None:
            self._failed[row] = note
            self._skipped.discard(row)
            self._update()
        self._report.failed += 1
        if len(self._report.failures) < _NOTES_KEPT:
            self._report.failures.append(note)
        log.debug("failed %s: %s", note.uri, reason)

    def resource_warned(self, uri: str, warning: str) -> None:
        self._report.warnings += 1
        self._causes.add(self._shown(uri), warning)
        self._report.causes = self._causes.most_common()
        if len(self._report.warned) < _NOTES_KEPT:
            self._report.warned.append(Note(self._shown(uri), warning))

    def problem(self, message: str) -> None:
        """Something that keeps the index from matching its source."""
        self._remark(self._report.problems, message)

    def notice(self, message: str) -> None:
        self._remark(self._report.notices, message)

    def _remark(self, remarks: list[str], message: str) -> None:
        message = self._redact(message)
        if len(remarks) < _NOTES_KEPT and message not in remarks:
            remarks.append(message)

    def _would(self, action: str, uri: str) -> None:
        if self._report.dry_run:
            self._report.changes.append(Change(action, self._shown(uri)))

    def _update(self) -> None:
        self._report.skipped = self._left_out + len(self._skipped)
        self._report.indexed = self._written - self._superseded

    def _shown(self, uri: str) -> str:
        return self._redact(native_path(uri))
