"""Tell which folders changed while a tree was being listed."""

import time
from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

from esx.folders.names import Names
from esx.folders.storage import Storage

# SFTP, FTP and FAT keep times in steps of 10 ms to 2 s, so a second edit may leave no trace.
COARSE_NS = 10**7
# Such a time is not trusted while it is this recent, or this far ahead on a server's fast clock.
RECENT_NS = 5 * 10**9
AHEAD_NS = 600 * 10**9
# Even a fine time moves only with the kernel's tick.
_TICK_NS = 20 * 10**6


class _Listing(NamedTuple):
    names: Names
    modified: int
    #: Whether any later change is sure to alter `modified`.
    reliable: bool


class FolderChanges:
    """A file that moves from a folder not yet listed into one already listed is seen in neither.

    The move changes the time of the folder that it went to, so only such folders need another look.
    """

    def __init__(self, storage: Storage) -> None:
        self._storage = storage
        self._started = time.time_ns()
        self._listings: dict[str, _Listing] = {}

    def record(self, folder: str, names: Names, modified: int) -> Names | None:
        """Note a listing, and a time from before it. Return the folder's names until now."""
        if earlier := self._listings.get(folder):
            # Listing it again and again would prove no more.
            self._listings[folder] = _Listing(names, modified, reliable=True)
            return earlier.names
        margin = _TICK_NS if modified % COARSE_NS else RECENT_NS
        recent = self._started - margin < modified < time.time_ns() + AHEAD_NS
        self._listings[folder] = _Listing(names, modified, bool(modified) and not recent)
        return None

    def changed(self) -> list[tuple[str, int]]:
        """Each folder that may hold new names, with its present time."""
        return [
            (folder, modified)
            for folder, modified in self._times(list(self._listings))
            if modified != (listing := self._listings[folder]).modified or not listing.reliable
        ]

    def _times(self, folders: Sequence[str]) -> Iterable[tuple[str, int]]:
        in_bulk = getattr(self._storage, "folder_times", None)
        return in_bulk(folders) if in_bulk else self._stat_each(folders)

    def _stat_each(self, folders: Sequence[str]) -> Iterator[tuple[str, int]]:
        stat = self._storage.stat
        for folder in folders:
            try:
                yield folder, stat(folder).st_mtime_ns
            except (FileNotFoundError, NotADirectoryError):
                continue  # If it was moved, the folder that it went to has changed.
            except OSError:
                yield folder, 0  # Listing it again will report the fault.
