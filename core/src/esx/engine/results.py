"""Decide what each task's result means for its resource."""

from typing import assert_never

from esx.engine.claims import Claims
from esx.engine.context import Context
from esx.engine.frontier import Frontier
from esx.engine.guards import ATTEMPTS, MASS_CHANGE, MassChangeGuard
from esx.runtime.messages import NAME_ONLY, Status, Task, TaskResult


class ResultHandler:
    def __init__(self, context: Context, frontier: Frontier, claims: Claims) -> None:
        self._context = context
        self._ledger = context.ledger
        self._frontier = frontier
        self._claims = claims
        self._denied: set[int] = set()
        #: Tasks that would take away the text of a resource which the crawler may no longer read.
        self.locked_out: list[Task] = []
        self.guard = MassChangeGuard(self._ledger, enabled=not context.options.allow_mass_delete)

    def tries_again(self, task: Task, result: TaskResult) -> bool:
        """On a resource's last attempt, arrange for it to be indexed by name, and return True.

        Text that was once read outlasts every fault. It is withdrawn only when the crawler may no
        longer read it, and that is left to the sweep, since it needs the brake.
        """
        if task.metadata_only or result.status not in (Status.UNREADABLE, Status.DENIED):
            return False
        resources, denied = self._ledger.resources, result.status is Status.DENIED
        if resources.last_visit(task.row).parse_failures < ATTEMPTS - 1:
            return False
        has_text = resources.has_text(task.row, NAME_ONLY)
        if has_text and not denied:
            return False
        if denied:
            self._denied.add(task.row)
        task.metadata_only = result.reason or "failed"
        self._frontier.finished(task, has_documents=False)
        if has_text:
            self.locked_out.append(task)
        else:
            self._frontier.try_again([task])
        return True

    def handle(self, task: Task, result: TaskResult) -> None:
        result = self._corrected(task, result)
        self._note_gaps(task, result)
        has_documents = bool(result.entries)
        match result.status:
            case Status.READ | Status.GONE | Status.SKIPPED:
                self._accept(task, result)
            case Status.UNCHANGED:
                has_documents = self._frontier.keep_unchanged(task)
                self._claims.confirm(task, result.version)
            case Status.DEFERRED:
                self._claims.defer(task, result.reason)
                self._frontier.follow_former_links(task)
            case Status.FAILED | Status.UNREADABLE | Status.DENIED:
                self._context.source_of(task).had_failures = True
                parse_failure = result.status is not Status.FAILED
                self._claims.fail(task, result.reason or "failed", parse_failure=parse_failure)
                self._frontier.follow_former_links(task)
            case _:
                assert_never(result.status)
        task.content = None
        if not self._context.takes_cursors:
            # Else it is needed for a retry, should the target refuse a document.
            task.resource.data = None
        self._frontier.finished(task, has_documents=has_documents)

    def release_held(self, *, everything: bool) -> None:
        """Accept or fail the results that the guard has held for long enough."""
        for held, suspect in self.guard.release(everything=everything):
            if suspect:
                self._context.source_of(held.task).had_failures = True
                self._claims.fail(held.task, MASS_CHANGE)
            else:
                self._claims.accept(held.task, held.result, held.links)

    def _corrected(self, task: Task, result: TaskResult) -> TaskResult:
        """A worker knows no ledger, so two of its results are judged again here."""
        if task.metadata_only:
            if result.status is not Status.READ or not result.entries:
                return TaskResult(Status.UNREADABLE, task.metadata_only)
            if task.row in self._denied:
                # Permission can return without a change to the file, so every run tries again.
                result.version = None
        refused = result.status is Status.DEFERRED and any(gap.if_known for gap in result.gaps)
        if refused and self._ledger.documents.any_of(task.row):
            return TaskResult(Status.FAILED, result.reason)
        return result

    def _note_gaps(self, task: Task, result: TaskResult) -> None:
        """Record what a resource says could not be seen.

        A page that the crawl is told to leave alone, by robots.txt say, is no gap in its source.
        Its document is kept, and the links that it had when it was last read are followed, so the
        pages behind it are still found. If those links are not on record, as after a rebuild, pages
        may be hidden just as by a failure.
        """
        source = self._context.source_of(task)
        for gap in result.gaps:
            own = gap.expected and gap.scope == task.resource.uri
            if not (own and result.status is Status.DEFERRED):
                self._context.add_gap(source, gap)
            elif self._ledger.documents.any_of(task.row):
                self._context.counts.notice(
                    f"{task.resource.uri}: {result.reason}. Its document was kept as it was."
                )
                if task.known_version is None:
                    source.had_failures = True

    def _accept(self, task: Task, result: TaskResult) -> None:
        frontier, links = self._frontier, []
        if result.links:
            self._context.job.secrets.found.update(result.link_keys)
            source = self._context.source_of(task)
            links = frontier.follow(source, result.links, task.resource.depth)
        if task.metadata_only or result.gaps:
            # It was not read in full, so its former links still count.
            links = list(dict.fromkeys([*frontier.follow_former_links(task), *links]))
        if self.guard.hold(task, result, links):
            frontier.follow_former_links(task)
        else:
            self._claims.accept(task, result, links)
