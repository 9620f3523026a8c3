"""List only the places where a watcher has seen changes."""

from collections.abc import Collection, Iterator, Mapping
from typing import Any

from esx.errors import CursorExpired
from esx.job import ChangedUris, Job
from esx.model import Gone, Resource, Skipped
from esx.plugins import Hooks
from esx.runtime.events import Events
from esx.runtime.listing import Listing, OnlyChanges


class ChangedListing(Listing):
    """An event proves nothing. What lay in such a place is gone only if `discover` now lacks it."""

    def __init__(
        self, job: Job, hooks: Hooks, events: Events, changes: Mapping[str, Collection[str]]
    ) -> None:
        #: `discover` cannot list some place alone, so a full pass must.
        self.expired = False
        self._changed = {source: _outermost(set(uris)) for source, uris in changes.items()}
        job.shared(ChangedUris).update(self._changed)
        super().__init__(job, hooks, events)

    def _discover(self, source: str) -> Iterator[Any]:
        yield OnlyChanges()
        if not (places := self._changed.get(source)):
            return
        for place in places:
            yield Gone(uri=place)
            yield Gone(uri=f"{place}/", prefix=True)
        try:
            for item in self._hooks.discover(source=source, job=self._job, cursor=None):
                # A plugin may list more than was asked for, which a full pass may have in hand.
                if not isinstance(item, Resource | Skipped) or _is_within(str(item.uri), places):
                    yield item
        except CursorExpired:
            self.expired = True


def _outermost(uris: Collection[str]) -> frozenset[str]:
    return frozenset(uri for uri in uris if not _is_within(uri.rpartition("/")[0], uris))


def _is_within(uri: str, places: Collection[str]) -> bool:
    while uri and uri not in places:
        uri = uri.rpartition("/")[0]
    return bool(uri)
