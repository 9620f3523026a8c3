"""What the last pass saw of a remote tree, so that this one need ask the server less."""

import hashlib
import os
from collections import Counter
from collections.abc import Iterator, Sequence
from functools import cached_property
from stat import S_ISDIR, S_ISREG
from typing import Any

from esx import Job, Memo, Volume
from esx_fs.session import RemoteStatus

_KEY_LENGTH = 10
# As with the brake, this many files may go without a question.
_LARGE = 20


class TreeHistory:
    """The source's memo, as it was and as this pass rewrites it. Folders are kept as short hashes.

    - `names`: a hash of every name in the tree. While it is the same, nothing can be deleted.
    - `plain`: folders, with their times, that are no mount points. Mounting changes the time.
    - `large` and `emptied`: for a server that cannot tell its disks apart. There a large folder
      that stays but turns empty is taken for a mount point.
    """

    def __init__(self, source: str, job: Job) -> None:
        self._source = source
        self._job = job
        self._name_hashes: dict[str, int] = {}
        self._files: dict[str, int] = {}
        self._empty: set[str] = set()
        self._plain: dict[str, str] = {}
        self.tells_disks_apart = False

    @cached_property
    def _last(self) -> dict[str, Any]:
        return self._job.memo(self._source)

    @cached_property
    def _were_plain(self) -> set[str]:
        return _unpack(self._last.get("plain", ""))

    def record(self, folder: str, entries: Sequence[tuple[str, RemoteStatus]]) -> list[str]:
        """Note a listing. Return the names of the folders in it that may be mount points."""
        self._name_hashes[folder] = int(_key(folder, *sorted(name for name, _ in entries)), 16)
        self._files[folder] = sum(S_ISREG(status.st_mode) for _, status in entries)
        if not entries:
            self._empty.add(folder)
        unsure = []
        for name, status in entries if self.tells_disks_apart else ():
            if S_ISDIR(status.st_mode):
                self._plain[folder + name] = key = _key(folder, name, str(status.st_mtime_ns))
                if key not in self._were_plain:
                    unsure.append(name)
        return unsure

    def note_mount_point(self, uri: str) -> None:
        del self._plain[uri]

    def is_plain(self, uri: str) -> bool:
        return uri in self._plain

    def names_changed(self) -> bool:
        return self._names() != self._last.get("names")

    def conclude(self) -> Iterator[Volume | Memo]:
        """For the end of a listing."""
        if not self._files:
            return
        memo = {"names": self._names()}
        if self.tells_disks_apart:
            memo["plain"] = "".join(sorted(self._plain.values()))
        else:
            large, before = (_unpack(self._last.get(part, "")) for part in ("large", "emptied"))
            emptied = [
                folder
                for folder in list(self._files)[1:]
                if (key := _key(folder)) in before or (key in large and folder in self._empty)
            ]
            yield from map(Volume, emptied)
            memo["emptied"] = "".join(sorted(map(_key, emptied)))
            memo["large"] = "".join(sorted(map(_key, self._large_folders())))
        yield Memo(memo)

    def _names(self) -> str:
        return f"{sum(self._name_hashes.values()):x}"

    def _large_folders(self) -> Iterator[str]:
        totals = Counter(self._files)
        for folder in sorted(self._files, key=len, reverse=True):
            totals[folder[:-1].rpartition("/")[0] + "/"] += totals[folder]
            if totals[folder] > _LARGE:
                yield folder


def _key(*parts: str) -> str:
    return hashlib.blake2b(os.fsencode("/".join(parts)), digest_size=_KEY_LENGTH // 2).hexdigest()


def _unpack(keys: str) -> set[str]:
    return {keys[start : start + _KEY_LENGTH] for start in range(0, len(keys), _KEY_LENGTH)}
