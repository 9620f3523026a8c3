"""Read a catalogue's pages, several at a time, and notice what they lack."""

from collections import deque
from collections.abc import Callable, Iterator
from concurrent.futures import FIRST_COMPLETED, Future, ThreadPoolExecutor, wait
from typing import NamedTuple

from esx import Incomplete, ItemError
from esx_csw.endpoint import ResultPage
from esx_csw.records import CatalogueRecord, Refused
from esx_csw.settings import CswSettings

# A server that is down, or ignores the start position, is left after so many useless replies.
_MOST_USELESS_REPLIES = 8
# GeoNetwork 4 reports this many matches for any larger number, as its search engine does.
_COUNTING_LIMIT = 10_000


class Span(NamedTuple):
    start: int
    size: int

    @property
    def end(self) -> int:
        return self.start + self.size


class Paging:
    """One walk over the positions that the settings ask for.

    The count of matches decides where it ends, because servers disagree on the last `nextRecord`.
    Spans of positions are requested side by side. A refused span is halved until the record at
    fault stands alone, and the rest of a short page is requested again.
    """

    def __init__(self, read: Callable[[int, int], ResultPage], settings: CswSettings) -> None:
        self._read = read
        self._start = self._next = settings.start
        self._limit = settings.limit
        self._concurrency = settings.concurrency
        self._stride = settings.page_size
        self._retries: deque[Span] = deque()
        self._matched: int | None = None
        self._useless = 0
        self._faults: list[str] = []
        self.seen: set[str] = set()

    def records(self, first: Span, first_page: ResultPage) -> Iterator[CatalogueRecord]:
        covered = _covered(first, first_page)
        # Servers cap pages silently, so a short first page sets the size of the others.
        if 0 < covered < first.size:
            self._stride, first = covered, Span(first.start, covered)
        self._next = first.end
        arrived = self._take(first, first_page)
        pool = ThreadPoolExecutor(self._concurrency, "esx-csw")
        running: dict[Future[ResultPage], Span] = {}
        try:
            while True:
                while len(running) < self._concurrency and (span := self._next_span()):
                    running[pool.submit(self._read, *span)] = span
                yield from arrived
                if not running:
                    return
                done = wait(running, return_when=FIRST_COMPLETED).done
                arrived = [r for future in done for r in self._finish(running.pop(future), future)]
        finally:
            pool.shutdown(wait=False, cancel_futures=True)

    @property
    def has_faults(self) -> bool:
        return bool(self._faults)

    @property
    def may_be_capped(self) -> bool:
        """Whether the count is one at which servers stop counting."""
        return self._matched == _COUNTING_LIMIT

    def gaps(self) -> list[Incomplete]:
        """Afterwards: why the records may not be all that the catalogue has."""
        seen, start = len(self.seen), self._start
        due = max(self._end - start, 0) if self._matched is not None else seen
        if self._faults:
            return [Incomplete("", self._faults[0])]
        if seen < due:
            return [
                Incomplete(
                    "",
                    f"the catalogue promised {due:,} records but gave {seen:,} distinct ones:"
                    " it may have changed meanwhile, be unable to sort, or limit how far it pages",
                )
            ]
        if start > 1:
            return [Incomplete("", f"the harvest began at record {start:,}", expected=True)]
        if self._limit and seen >= self._limit and self._matched != seen:
            reason = f"the harvest stopped at its limit of {self._limit:,} records"
            return [Incomplete("", reason, expected=True)]
        return []

    @property
    def _end(self) -> int:
        """The position after the last one to read."""
        ends = [self._start + self._limit] if self._limit else []
        return min(ends + ([] if self._matched is None else [self._matched + 1]), default=2**62)

    def _next_span(self) -> Span | None:
        if self._useless >= _MOST_USELESS_REPLIES:
            return None
        if self._retries:
            return self._retries.popleft()
        if self._matched is None or self._next >= self._end:
            return None
        span = Span(self._next, min(self._stride, self._end - self._next))
        self._next = span.end
        return span

    def _finish(self, span: Span, future: Future[ResultPage]) -> list[CatalogueRecord]:
        try:
            return self._take(span, future.result())
        except ItemError as error:
            if isinstance(error, Refused) and span.size > 1 and self._matched is not None:
                # One record that the server cannot write must not cost the rest of its page.
                half = span.size // 2
                halves = Span(span.start + half, span.size - half), Span(span.start, half)
                self._retries.extendleft(halves)
            else:
                self._faults.append(f"at record {span.start:,}: {error}")
                # A server that is down is given up sooner than one that refuses some records.
                self._useless += 1 if isinstance(error, Refused) else _MOST_USELESS_REPLIES // 2
            return []

    def _take(self, span: Span, page: ResultPage) -> list[CatalogueRecord]:
        # Ignore a count of matches that is less than this page alone holds.
        if page.matched is not None and page.matched >= len(page.records):
            self._matched = max(self._matched or 0, page.matched)
        new = {record.key: record for record in page.records if record.key not in self.seen}
        fresh = list(new.values())
        if self._limit:
            fresh = fresh[: self._limit - len(self.seen)]
        self.seen.update(record.key for record in fresh)
        covered = _covered(span, page)
        self._useless = 0 if fresh or (covered and not page.records) else self._useless + 1
        position = span.start + covered
        if self._matched is None:
            self._follow(position, page, bool(fresh))
        elif covered and position < min(span.end, self._end):
            self._retries.append(Span(position, span.end - position))
        return fresh

    def _follow(self, position: int, page: ResultPage, advanced: bool) -> None:
        """Without a count, pages can only be read one after another."""
        if page.next_record is not None and page.next_record < position:
            return
        if advanced and position < self._end:
            self._retries.append(Span(position, min(self._stride, self._end - position)))
        elif page.records and not advanced:
            self._faults.append(f"at record {position:,}: the server repeats its pages")


def _covered(span: Span, page: ResultPage) -> int:
    """The positions that a page accounts for. Records that a server cannot write leave holes."""
    skipped_to = page.next_record or 0
    reach = skipped_to - span.start if skipped_to <= span.end else 0
    return min(max(len(page.records), reach), span.size)
