"""Decide which resources to visit: compare versions in bulk, and follow links."""

import hashlib
import itertools
import json
import time
from collections import Counter, defaultdict, deque
from collections.abc import Iterable, Sequence
from operator import itemgetter

from esx.engine.context import Context, Source
from esx.engine.seen import SeenSet
from esx.job import is_http
from esx.ledger.database import STALE, pack_ids, prefix_range, unpack_ids
from esx.model import Incomplete, Resource, Skipped, Volume
from esx.runtime.listing import Listed
from esx.runtime.messages import Task, unpack_seed, uri_bytes

_REMEMBERED_LINKS = 50_000
# Under a limit on resources, those that give no document are free, within this many times it.
_FRUITLESS_FACTOR = 10


class Frontier:
    """Holds little: a byte for each resource seen, and the ids of those that wait."""

    def __init__(self, context: Context) -> None:
        self._context = context
        self._ledger = context.ledger
        self._report = context.report
        self._plan = context.plan
        self._sources = {source.id: source for source in context.sources.values()}
        self._ready: deque[Task] = deque()
        self._linked: defaultdict[int, deque[int]] = defaultdict(deque)
        self._link_ids: dict[tuple[int, bytes], int] = {}
        self._reading: Counter[int] = Counter()
        self._fruitful = self._begun = 0
        self.sightings = SeenSet(self._ledger)
        self.seen = self.sightings.seen

    @property
    def wants_listing(self) -> bool:
        return not self._ready

    @property
    def waiting(self) -> bool:
        return bool(self._ready or self._linked)

    def receive(self, items: list[tuple[str, Listed]]) -> None:
        for label, group in itertools.groupby(items, itemgetter(0)):
            source = self._context.sources[label]
            resources, skips = [], []
            for _, item in group:
                if type(item) is Resource:
                    resources.append(item)
                elif isinstance(item, Skipped):
                    skips.append(item)
                elif isinstance(item, Incomplete):
                    within = prefix_range(uri_bytes(item.scope))
                    if item.if_known and not self._context.has_documents(source, *within):
                        skips.append(Skipped(item.reason, item.scope))
                    else:
                        self._context.gap(source, item)
                elif isinstance(item, Volume):
                    source.volumes.append(item.scope)
                    self._ledger.execute(
                        "INSERT OR IGNORE INTO volumes VALUES (?, ?)",
                        (source.id, uri_bytes(item.scope)),
                    )
            self._compare(source, resources)
            self._skip(source, skips)

    def follow(self, source: Source, links: dict[bytes, str | None], depth: int) -> bytes | None:
        """Queue a resource's links, and return them as the ledger keeps them."""
        remembered = self._link_ids
        if len(remembered) > _REMEMBERED_LINKS:
            remembered.clear()
        if unknown := [uri for uri in links if (source.id, uri) not in remembered]:
            ids = self.sightings.rows(source.id, unknown)
            remembered.update(((source.id, uri), row) for uri, row in ids.items())
            self._ledger.executemany(
                "UPDATE resources SET seed = ?1, linked = 1"
                " WHERE id = ?2 AND (seed IS NOT ?1 OR NOT linked)",
                [(links[uri], row) for uri, row in ids.items() if not self.seen[row]],
            )
        rows = [remembered[source.id, uri] for uri in links]
        self._queue(rows, depth + 1)
        return pack_ids(rows)

    def replay(self, row: int, depth: int) -> None:
        """Queue the links that a resource had when it was last read."""
        links = self._ledger.one("SELECT links FROM resources WHERE id = ?", row)
        self._queue(unpack_ids(links), depth + 1)

    def revisit(self, rows: Sequence[int], *, in_full: bool) -> None:
        """Visit resources from what the ledger knows of them."""
        query = "SELECT id, source, uri, seed, version, linked FROM resources WHERE id IN ({})"
        for row, source, uri, seed, version, linked in self._ledger.among(query, rows):
            resource = unpack_seed(uri, seed)
            resource.source, resource.depth = self._sources[source].label, linked
            self.seen[row] = 1
            self._return_to(row, resource, None if in_full else version)

    def take(self, room: int, *, listing_done: bool) -> list[Task]:
        """The next tasks. Each must come back through `finished`."""
        if (limit := self._plan.max_resources) is not None:
            spent = max(self._fruitful + self._reading.total(), self._begun // _FRUITLESS_FACTOR)
            room = min(room, limit - spent)
        if room > 0 and not self._ready and self._linked:
            self._open_links(room, listing_done)
        tasks = [self._ready.popleft() for _ in range(min(room, len(self._ready)))]
        self._reading.update(task.resource.depth for task in tasks)
        self._begun += len(tasks)
        for task in tasks:
            for scope in self._context.sources[task.resource.source].volumes:
                if task.resource.uri.startswith(scope):
                    task.volume = scope
        return tasks

    def finished(self, task: Task, *, fruitful: bool) -> None:
        self._reading[task.resource.depth] -= 1
        self._fruitful += fruitful

    def stop_at_limit(self) -> bool:
        """With nothing under way: give up on what waits, if a limit is the reason."""
        plan = self._plan
        spent = max(self._fruitful, self._begun // _FRUITLESS_FACTOR)
        if not self.waiting or plan.max_resources is None or spent < plan.max_resources:
            return False
        self._ready.clear()
        self._linked.clear()
        self._cut_short(f"the crawl stopped at its limit of {plan.max_resources:,} pages")
        return True

    def count_unchanged(self, row: int, depth: int) -> bool:
        """Account for a resource that stays as it is. Return whether it has documents."""
        documents, links, error = self._ledger.execute(
            "SELECT documents, links, error FROM resources WHERE id = ?", (row,)
        ).fetchone()
        if error is not None:
            self._ledger.execute(
                "UPDATE resources SET error = NULL, failures = 0, strikes = 0 WHERE id = ?", (row,)
            )
        self._report.unchanged += documents
        self._report.skipped += not documents
        self._queue(unpack_ids(links), depth + 1)
        return bool(documents)

    def _compare(self, source: Source, resources: list[Resource]) -> None:
        listed = {resource.uri.encode("utf-8", "surrogatepass"): resource for resource in resources}
        seen, unchanged, rows = self.seen, 0, []
        # The fifth column picks out the common case, which needs nothing but counting.
        query = (
            "SELECT uri, id, version, documents, links IS NULL AND error IS NULL AND documents > 0"
            " FROM resources WHERE source = ? AND uri IN ({})"
        )
        for uri, row, version, documents, plain in self._ledger.among(
            query, list(listed), source.id
        ):
            resource = listed.pop(uri)
            rows.append(row)
            if seen[row]:
                continue
            seen[row] = 1
            if plain and version is not None and version == resource.version:
                unchanged += documents
                self._fruitful += 1
            else:
                resource.source = source.label
                self._consider(row, resource, version)
        self._report.unchanged += unchanged
        new_rows = self.sightings.insert(source.id, listed)
        for row, resource in zip(new_rows, listed.values(), strict=True):
            seen[row] = 1
            rows.append(row)
            resource.source = source.label
            self._ready.append(Task(row, _versioned(resource)))
        self.sightings.note_listed(rows)

    def _consider(self, row: int, resource: Resource, version: str | None) -> None:
        resource = _versioned(resource)
        if resource.version is None and (self._context.resumes or self._context.options.only_due):
            checked, due, error = self._ledger.execute(
                "SELECT checked, due, error FROM resources WHERE id = ?", (row,)
            ).fetchone()
            done = not error and self._fetched_before_the_break(resource, checked)
            early = self._context.options.only_due and due is not None and due > time.time()
            if early and error:
                self._context.fail(resource.uri, error)
                return self.replay(row, resource.depth)
            if done or early:
                self._fruitful += self.count_unchanged(row, resource.depth)
                return
        if version is not None and version == resource.version:
            self._fruitful += self.count_unchanged(row, resource.depth)
        else:
            # A listed version that differs is a change, whatever `fetch` might think.
            known = version if resource.version is None else None
            self._return_to(row, resource, known)

    def _return_to(self, row: int, resource: Resource, known_version: str | None) -> None:
        if memo := self._ledger.one("SELECT memo FROM resources WHERE id = ?", row):
            resource.memo = json.loads(memo)
        self._ready.append(Task(row, resource, known_version))

    def _fetched_before_the_break(self, resource: Resource, checked: float | None) -> bool:
        """Pages that an unfinished pass fetched are not asked for again. Seeds and feeds are."""
        resumes = self._context.resumes
        page = is_http(resource.uri) and resource.uri != resource.source
        return bool(page and resumes and not self._plan.next_visit and (checked or 0) >= resumes)

    def _skip(self, source: Source, skips: list[Skipped]) -> None:
        self._report.skipped += len(skips)
        reasons = {uri_bytes(skip.uri): skip.reason for skip in skips if skip.uri}
        cleaned = {reason: self._context.clean(reason) for reason in set(reasons.values())}
        rows = self.sightings.rows(source.id, list(reasons))
        self.sightings.note_listed(rows.values())
        for uri, row in rows.items():
            if self.seen[row]:
                continue
            self.seen[row] = 1
            changed = self._ledger.execute(
                f"UPDATE resources SET {STALE}, outcome = 'skipped', reason = ?1, documents = 0,"
                " links = NULL, error = NULL, warning = NULL, failures = 0, strikes = 0"
                " WHERE id = ?2 AND (pending OR outcome IS NOT 'skipped' OR reason IS NOT ?1"
                " OR error IS NOT NULL)",
                (cleaned[reasons[uri]], row),
            )
            if changed.rowcount:
                self._ledger.execute("UPDATE documents SET claimed = 0 WHERE resource = ?", (row,))
                self._ledger.execute("DELETE FROM rivals WHERE resource = ?", (row,))

    def _queue(self, rows: Iterable[int], depth: int) -> None:
        seen = self.seen
        for row in rows:
            if not seen[row]:
                seen[row] = 1
                self._linked[depth].append(row)

    def _open_links(self, room: int, listing_done: bool) -> None:
        depth, plan = min(self._linked), self._plan
        if plan.max_depth is not None or plan.max_resources is not None:
            # Level by level, so that what a limit cuts off does not depend on timing.
            shallower = any(count for level, count in self._reading.items() if level < depth)
            if shallower or not listing_done:
                return
            if plan.max_depth is not None and depth > plan.max_depth:
                self._linked.clear()
                return self._cut_short(f"the crawl stopped at its depth limit of {plan.max_depth}")
        level = self._linked[depth]
        rows = [level.popleft() for _ in range(min(room, len(level)))]
        if not level:
            del self._linked[depth]
        query = "SELECT id, source, uri, seed, version FROM resources WHERE id IN ({})"
        for row, source, uri, seed, version in self._ledger.among(query, rows):
            resource = unpack_seed(uri, seed)
            resource.source, resource.depth = self._sources[source].label, depth
            self._consider(row, resource, version)

    def _cut_short(self, reason: str) -> None:
        for source in self._sources.values():
            self._context.gap(source, Incomplete("", reason, expected=True))


def _versioned(resource: Resource) -> Resource:
    if resource.version is None and resource.data is not None:
        resource.version = hashlib.sha256(resource.data).hexdigest()[:32]
    return resource
