"""Decide which resources to visit: compare versions in bulk, and follow links."""

import functools
import hashlib
import itertools
import time
from collections import Counter, defaultdict, deque
from collections.abc import Iterable, Sequence
from operator import itemgetter
from typing import assert_never

from msgspec.structs import astuple

from esx.engine.context import Context, Source
from esx.engine.guards import ATTEMPTS
from esx.engine.listed_readers import ListedReaders
from esx.engine.seen import SeenSet
from esx.folders.findings import Marked, Replaced
from esx.ledger.resources import StoredResource
from esx.model import Cursor, Gone, Incomplete, Memo, Resource, Skipped, Volume
from esx.runtime.listing import CountRequest, Listed, OnlyChanges
from esx.runtime.messages import Task, unpack_seed

_REMEMBERED_LINKS = 50_000
_MOST_AHEAD = 50_000
# Only resources with documents count towards `max_resources`. So that a crawl still ends if none
# has any, it visits at most this many times the limit.
_VISITS_FOR_EACH_RESOURCE = 10


class Frontier:
    """Turns listings and links into tasks, for those resources that may have changed.

    It holds little: a byte for each resource seen, and the rows of those that wait. A resource
    that is unchanged or fails still leads to the links that it had when it was last read.
    """

    def __init__(self, context: Context) -> None:
        self._context = context
        self._resources = context.ledger.resources
        self._counts = context.counts
        self._plan = context.plan
        self._ready: deque[Task] = deque()
        #: By depth, the rows that links have led to.
        self._linked: defaultdict[int, deque[int]] = defaultdict(deque)
        #: By label and URI, the last word on what a listing has named more than once.
        self._relisted: dict[tuple[str, str], Resource | Skipped] = {}
        self._link_rows: dict[tuple[int, str], int] = {}
        self._under_way_at_depth: Counter[int] = Counter()
        self._with_documents = self._begun = 0
        self.seen = SeenSet(context.ledger)
        self.readers = ListedReaders(context)
        #: By source, the folders that a marker leaves out.
        self.marked: defaultdict[int, set[str]] = defaultdict(set)

    @property
    def wants_listing(self) -> bool:
        return not self._ready

    @property
    def can_look_ahead(self) -> bool:
        """Whether more could be listed, just to be counted, at little cost in memory."""
        return len(self._ready) < _MOST_AHEAD and not any(
            task.resource.data for task in itertools.islice(reversed(self._ready), 10)
        )

    @property
    def queued(self) -> int:
        return len(self._ready) + sum(map(len, self._linked.values()))

    @property
    def has_met_links(self) -> bool:
        """If so, whatever is read may lead to more."""
        return self._plan.site or bool(self._link_rows or self._linked)

    @property
    def waiting(self) -> bool:
        return bool(self._ready or self._linked)

    def ready(self) -> Sequence[Task]:
        return self._ready

    def follows_links(self) -> bool:
        return bool(self._link_rows) or self._resources.any_links()

    def receive(self, items: list[tuple[str, Listed]]) -> None:
        """Take in part of a listing: each item after the label of its source."""
        context = self._context
        # Resources and skips are looked up in bulk, yet of two words on a URI the later must win.
        for (label, is_gone), group in itertools.groupby(items, _source_and_kind):
            source = context.sources[label]
            if is_gone:
                self._note_gone(source, [item for _, item in group if isinstance(item, Gone)])
                continue
            resources, skips, requests = [], [], []
            for _, item in _last_for_each_uri(group) if context.takes_cursors else group:
                if isinstance(item, Resource):
                    if type(item) is Replaced:
                        self._relisted[label, item.uri] = Resource(*astuple(item))
                    else:
                        resources.append(item)
                    continue
                match item:
                    case Skipped():
                        skips.append(item)
                        if isinstance(item, Marked):
                            self.marked[source.id].add(item.uri)
                    case Incomplete():
                        if skip := self._skip_in_place_of(source, item):
                            skips.append(skip)
                        else:
                            context.add_gap(source, item)
                    case Volume(scope):
                        source.volumes.append(scope)
                        context.ledger.sources.add_volume(source.id, scope)
                    case Memo(values):
                        context.ledger.sources.set_memo(source.id, values)
                    case OnlyChanges():
                        source.partial = True
                    case Cursor():
                        source.cursor = item
                        if item.value is None:
                            # At once: a full listing that is cut short must be made again.
                            context.ledger.cursors.save(source.id, None)
                    case CountRequest():
                        requests.append(item)
                    case Gone():
                        pass  # It is in a group of its own.
                    case _:
                        assert_never(item)
            self._compare(source, resources)
            self._skip(source, skips)
            for request in requests:
                # An append-only job keeps what is gone, so its count proves nothing.
                request.answer(None if self._plan.append_only else self._count(source))

    def follow(self, source: Source, links: dict[str, str | None], depth: int) -> list[int]:
        """Queue a resource's links, and return their rows."""
        remembered = self._link_rows
        if len(remembered) > _REMEMBERED_LINKS:
            remembered.clear()
        if unknown := [uri for uri in links if (source.id, uri) not in remembered]:
            found = self.seen.rows(source.id, unknown)
            remembered.update(((source.id, uri), row) for uri, row in found.items())
            self._resources.mark_linked(
                {row: links[uri] for uri, row in found.items() if row not in self.seen},
                spare_listed=source.partial,
            )
        rows = [remembered[source.id, uri] for uri in links]
        self._queue(rows, depth + 1)
        return rows

    def follow_former_links(self, task: Task) -> Sequence[int]:
        """Queue the links that a resource had when it was last read, and return their rows."""
        rows = self._resources.links(task.row)
        self._queue(rows, task.resource.depth + 1)
        return rows

    def revisit(self, rows: Sequence[int], *, in_full: bool, unlinked: bool = False) -> None:
        """Visit resources from what the ledger knows of them."""
        for stored in self._resources.stored(rows):
            self.seen.flags[stored.row] = 1
            kept = self._context.takes_cursors and self._context.ledger.retries.seed(stored.row)
            resource = self._restore(stored._replace(seed=kept or stored.seed), int(stored.linked))
            task = Task(stored.row, resource, None if in_full else stored.version)
            task.restored = not kept
            # Without a version, the ledger may be a new one on every run. So the index is told.
            task.unlinked = unlinked and stored.version is None
            self._visit_known(task)

    def visit_relisted(self) -> bool:
        """With nothing under way: read what changed after it was listed. Return whether any did."""
        relisted, self._relisted = self._relisted, {}
        for (label, uri), item in relisted.items():
            source = self._context.sources[label]
            row = self.seen.rows(source.id, [uri])[uri]
            if row in self.seen.gone:
                continue
            self.seen.flags[row] = 1
            self.seen.note_listed([row])
            if isinstance(item, Skipped):
                reason = self._context.job.redact(item.reason)
                self._resources.skip(row, reason, warning=item.warning)
                continue
            self.readers.compare(self._resources.match(source.id, [item])[0])
            [stored], item.source = self._resources.stored([row]), label
            failed = self._resources.last_visit(row).error
            if failed or item.version is None or item.version != stored.version:
                self._counts.resource_read_again(row)
                self._visit_known(Task(row, _versioned(item)))
        return bool(relisted)

    def list_retries(self) -> bool:
        """List for each partial source what it will not name again. Return whether any was."""
        context = self._context
        partial = {source.id for source in context.sources.values() if source.partial}
        # A watcher's passes are many, so what failed waits for a full one.
        failed = not context.only_changes
        due = context.ledger.retries.due(partial, failed=failed) if partial else []
        rows = [row for row in due if row not in self.seen]
        for stored in self._resources.stored(rows):
            self.seen.flags[stored.row] = 1
            seed = context.ledger.retries.seed(stored.row)
            resource = self._restore(stored._replace(seed=seed or stored.seed), int(stored.linked))
            if seed or stored.linked:
                self._consider(stored.row, resource, stored.version)
            elif stored.version is None:
                self.revisit([stored.row], in_full=True)
            else:
                self.keep_unchanged(Task(stored.row, resource))
        return bool(rows)

    def try_again(self, tasks: Sequence[Task]) -> None:
        self._ready.extend(tasks)

    def take(self, room: int, *, listing_done: bool) -> list[Task]:
        """The next tasks. Each must come back through `finished`."""
        if (limit := self._plan.max_resources) is not None:
            room = min(room, limit - self._spent())
        if room > 0 and not self._ready and self._linked:
            self._open_links(room, listing_done)
        tasks = [self._ready.popleft() for _ in range(min(room, len(self._ready)))]
        self._under_way_at_depth.update(task.resource.depth for task in tasks)
        self._begun += len(tasks)
        for task in tasks:
            for scope in self._context.source_of(task).volumes:
                if task.resource.uri.startswith(scope):
                    task.volume = scope
        return tasks

    def finished(self, task: Task, *, has_documents: bool) -> None:
        self._under_way_at_depth[task.resource.depth] -= 1
        if has_documents:
            self._with_documents += 1

    def stop_at_limit(self) -> bool:
        """With nothing under way: give up on what waits, if a limit is the reason."""
        limit = self._plan.max_resources
        if not self.waiting or limit is None or self._spent() < limit:
            return False
        self._ready.clear()
        self._linked.clear()
        self._cut_short(f"the crawl stopped at its limit of {limit:,} pages")
        return True

    def keep_unchanged(self, task: Task) -> bool:
        """Account for a resource that stays as it is. Return whether it has documents."""
        documents, links = self._resources.keep_unchanged(task.row)
        if documents:
            self._counts.documents_unchanged(documents)
        else:
            self._counts.resource_without_documents(task)
        self._queue(links, task.resource.depth + 1)
        return bool(documents)

    def _spent(self) -> int:
        """How much of `max_resources` is used, if all that is under way gives documents."""
        at_most = self._with_documents + self._under_way_at_depth.total()
        return max(at_most, self._begun // _VISITS_FOR_EACH_RESOURCE)

    def _compare(self, source: Source, resources: list[Resource]) -> None:
        known, new = self._resources.match(source.id, resources)
        if self.seen.met_meanwhile:
            # This listing of them may be the older one.
            known = [match for match in known if match[1] not in self.seen.met_meanwhile]
        self.readers.compare(known)
        seen, unchanged_resources, unchanged_documents = self.seen.flags, 0, 0
        for resource, row, version, documents, _ in known:
            if seen[row]:
                if self._context.takes_cursors or source.partial or row in self.seen.gone:
                    self._relisted[source.label, resource.uri] = resource
                continue
            seen[row] = 1
            if documents and version is not None and version == resource.version:
                unchanged_resources += 1
                unchanged_documents += documents
            else:
                resource.source = source.label
                self._consider(row, resource, version)
        self._with_documents += unchanged_resources
        self._counts.documents_unchanged(unchanged_documents)
        new_rows = self.seen.insert(source.id, [resource.uri for resource in new])
        self.readers.add(new_rows, new)
        for row, resource in zip(new_rows, new, strict=True):
            seen[row] = 1
            resource.source = source.label
            self._ready.append(Task(row, _versioned(resource)))
        self.seen.note_listed(itertools.chain(map(itemgetter(1), known), new_rows))

    def _count(self, source: Source) -> int:
        gone = self._resources.stored(list(self.seen.gone))
        listed_and_gone = sum(each.source == source.id and not each.linked for each in gone)
        return self._resources.count_listed(source.id) - listed_and_gone

    def _note_gone(self, source: Source, items: list[Gone]) -> None:
        exact = [item.uri for item in items if not item.prefix]
        self.seen.gone.update(self._resources.rows(source.id, exact).values())
        for item in items:
            if item.prefix:
                self.seen.gone.update(self._resources.listed_under(source.id, item.uri))

    def _consider(self, row: int, resource: Resource, version: str | None) -> None:
        """Visit a known resource, unless it is unchanged, was just fetched, or is not due."""
        task, context = Task(row, _versioned(resource)), self._context
        if resource.version is not None:
            # A listed version that differs is a change, whatever `fetch` might think.
            stays = version == resource.version
        else:
            task.known_version, stays = version, False
            if context.resumes or context.options.only_due:
                last = self._resources.last_visit(row)
                early = context.options.only_due and (last.due or 0) > time.time()
                if early and last.error:
                    self._counts.resource_failed(row, resource.uri, last.error)
                    self.follow_former_links(task)
                    return
                stays = early or (not last.error and self._is_resumed(resource, last.checked))
        if not stays:
            self._visit_known(task)
        elif self.keep_unchanged(task):
            self._with_documents += 1

    def _visit_known(self, task: Task) -> None:
        if (memo := self._resources.memo(task.row)) is not None:
            task.resource.memo = memo
        task.resource.readers = self._context.ledger.readers.listed(task.row)
        self._ready.append(task)

    def _is_resumed(self, resource: Resource, checked: float | None) -> bool:
        """Pages that an unfinished pass fetched are not asked for again. Seeds and feeds are."""
        resumes, plan = self._context.resumes, self._plan
        page = (plan.site or resource.depth > 0) and resource.uri != resource.source
        return bool(page and resumes and not plan.next_visit and (checked or 0) >= resumes)

    def _skip_in_place_of(self, source: Source, gap: Incomplete) -> Skipped | None:
        """What a gap amounts to if it hides no document, or if its documents are withdrawn."""
        if not (gap.if_known or gap.denied):
            return None
        skip = Skipped(gap.reason, gap.scope, warning=gap.denied)
        if not self._resources.has_documents_under(source.id, gap.scope):
            return skip
        if gap.denied and gap.scope:
            row = self.seen.rows(source.id, [gap.scope])[gap.scope]
            if self._resources.last_visit(row).parse_failures >= ATTEMPTS - 1:
                return skip
            reason = self._context.job.redact(gap.reason)
            self._resources.fail(row, reason, None, parse_failure=True)
        return None

    def _skip(self, source: Source, skips: list[Skipped]) -> None:
        self._counts.left_out_of_listing(len(skips))
        by_uri = {skip.uri: skip for skip in skips if skip.uri}
        redact = functools.cache(self._context.job.redact)
        rows = self.seen.rows(source.id, by_uri)
        self.seen.note_listed(rows.values())
        for uri, row in rows.items():
            if row not in self.seen:
                self.seen.flags[row] = 1
                skip = by_uri[uri]
                self._resources.skip(row, redact(skip.reason), warning=skip.warning)
            elif self._context.takes_cursors or source.partial:
                self._relisted[source.label, uri] = by_uri[uri]
        for skip in skips:
            if skip.warning:
                self._counts.resource_warned(skip.uri or source.label, redact(skip.reason))

    def _queue(self, rows: Iterable[int], depth: int) -> None:
        seen = self.seen.flags
        for row in rows:
            if not seen[row]:
                seen[row] = 1
                self._linked[depth].append(row)

    def _open_links(self, room: int, listing_done: bool) -> None:
        depth, plan = min(self._linked), self._plan
        if plan.max_depth is not None or plan.max_resources is not None:
            # Level by level, so that what a limit cuts off does not depend on timing.
            levels = self._under_way_at_depth.items()
            if not listing_done or any(count for level, count in levels if level < depth):
                return
            if plan.max_depth is not None and depth > plan.max_depth:
                self._linked.clear()
                return self._cut_short(f"the crawl stopped at its depth limit of {plan.max_depth}")
        level = self._linked[depth]
        rows = [level.popleft() for _ in range(min(room, len(level)))]
        if not level:
            del self._linked[depth]
        for stored in self._resources.stored(rows):
            if stored.linked or not self._context.sources_by_id[stored.source].partial:
                self._consider(stored.row, self._restore(stored, depth), stored.version)
            elif not self.seen.was_listed(stored.row):
                # An earlier pass listed it, so the listing will say when it changes.
                self.seen.flags[stored.row] = 0

    def _restore(self, stored: StoredResource, depth: int) -> Resource:
        resource = unpack_seed(stored.uri, stored.seed)
        resource.source, resource.depth = self._context.sources_by_id[stored.source].label, depth
        return resource

    def _cut_short(self, reason: str) -> None:
        for source in self._context.sources.values():
            self._context.add_gap(source, Incomplete("", reason, expected=True))


def _source_and_kind(listed: tuple[str, Listed]) -> tuple[str, bool]:
    return listed[0], type(listed[1]) is Gone


def _last_for_each_uri(items: Iterable[tuple[str, Listed]]) -> Iterable[tuple[str, Listed]]:
    return {getattr(each[1], "uri", "") or n: each for n, each in enumerate(items)}.values()


def _versioned(resource: Resource) -> Resource:
    if resource.version is None and resource.data is not None:
        resource.version = hashlib.sha256(resource.data).hexdigest()[:32]
    return resource
