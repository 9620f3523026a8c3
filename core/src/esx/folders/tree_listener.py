"""Listen through watchfiles, on systems that watch a whole tree at once."""

import queue
import sys
import threading
from collections.abc import Iterator, Sequence
from contextlib import suppress

from esx.folders.notifications import Batch, Event, Places
from esx.paths import to_path, to_uri
from esx.workers import Clock, Handler

_STEP_MS, _BATCH_MS = 50, 100
# watchfiles does not pass on that the system's queue overflowed. That takes a burst of events.
_BURST = 100 if sys.platform == "win32" else 1000


def listen(places: Places, clock: Clock) -> Handler:
    listener = _Listener(places)
    return lambda waits: map(listener.receive, waits)


class _Listener:
    def __init__(self, places: Places) -> None:
        self._received: queue.SimpleQueue[list[Event] | Exception] = queue.SimpleQueue()
        for folders, recursive in ((places.trees, True), (places.flat, False)):
            if folders:
                batches = _batches(folders, recursive=recursive)
                self._received.put(next(batches))
                threading.Thread(target=self._forward, args=(batches,), daemon=True).start()

    def receive(self, seconds: float) -> Batch:
        events: list[Event] = []
        with suppress(queue.Empty):
            while True:
                received = self._received.get(timeout=seconds)
                if isinstance(received, Exception):
                    raise received
                events += received
                seconds = 0
        return Batch(events, overflowed=len(events) >= _BURST)

    def _forward(self, batches: Iterator[list[Event]]) -> None:
        try:
            for batch in filter(None, batches):
                self._received.put(batch)
        except Exception as error:
            self._received.put(error)


def _batches(folders: Sequence[str], *, recursive: bool) -> Iterator[list[Event]]:
    """The watches are in place once the first batch has come, which may be empty."""
    import watchfiles

    for changes in watchfiles.watch(
        *map(to_path, folders),
        watch_filter=None,
        debounce=_BATCH_MS,
        step=_STEP_MS,
        rust_timeout=_BATCH_MS,
        yield_on_timeout=True,
        debug=False,
        force_polling=False,
        recursive=recursive,
    ):
        yield [Event(to_uri(path).removesuffix("/") or "/", kind.name) for kind, path in changes]
