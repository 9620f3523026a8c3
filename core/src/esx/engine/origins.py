"""Keep two machines, each with its own files at one path, from deleting each other's documents."""

import heapq
import os
import platform
import secrets
import sys
from collections import Counter, defaultdict
from contextlib import suppress
from stat import S_ISREG
from typing import NamedTuple

from esx.engine.context import Context
from esx.errors import UsageError
from esx.escapes import unstamp_uri
from esx.folders.local import file_status, file_version, head_checksum, size_in
from esx.job import SourceIdentity, digest
from esx.model import Stamp
from esx.paths import to_path
from esx.state import home

_SAMPLE = 1000
_ID_FILE = "id"


def machine_id() -> str:
    """A random name for this state folder. It is new until `keep_machine_id` has saved it."""
    with suppress(OSError, ValueError):
        return (home() / _ID_FILE).read_text("ascii")
    return secrets.token_hex(8)


def keep_machine_id(machine: str) -> None:
    with suppress(OSError), (home() / _ID_FILE).open("x", encoding="ascii") as file:
        file.write(machine)


def mark(text: str | None) -> str | None:
    """What stands in a stamp for a user or a link."""
    return text and digest(text, size=4)


def file_mark(file: str | None, machine: str | None = None) -> str | None:
    """Containers often have their different job files at one path, so the machine counts too."""
    return file and mark(f"{machine or machine_id()} {file}")


def of_source(machine: str, source: str) -> str | None:
    """For a local source, `MACHINE-FOLDER`. The second part is the same in every container."""
    if not os.path.isabs(source):
        return None
    folder = None
    with suppress(OSError):
        status = os.stat(to_path(source))
        # On Windows, the device is the volume's serial number.
        disk = status.st_dev if sys.platform == "win32" else os.statvfs(source).f_fsid
        folder = status.st_ino, disk
    # A machine that was cloned has its original's state folder.
    return f"{digest(machine, platform.node(), size=3)}-{digest(folder, size=3)}"


class _File(NamedTuple):
    has_checksum: bool
    order: str
    path: str
    version: str
    origin: str
    checksum: str


class ForeignDocuments:
    """Looks at the documents under this job's owners that its ledger does not know.

    They are taken up, and deleted if the source lacks them. That is right after a lost ledger or
    in a new container, and so those from elsewhere must look like the files that are here.
    """

    def __init__(self, context: Context) -> None:
        self._context = context
        identities = context.job.identities
        self._sources = {identity.owner: label for label, identity in identities.items()}
        origin = next(filter(None, (each.origin for each in identities.values())), "")
        self._machine = origin.partition("-")[0]
        self._counts: Counter[str] = Counter()
        self._foreign: Counter[str] = Counter()
        self._samples: defaultdict[str, list[_File]] = defaultdict(list)
        self._other_account: str | None = None
        self._other_file: str | None = None
        self._file = file_mark(context.job.file)

    def see(self, index: str, key: str, stamp: Stamp) -> None:
        identity = self._identity(stamp.owner)
        if identity and stamp.account and stamp.account != identity.account:
            self._other_account = stamp.owner
        is_own = identity or stamp.owner in self._context.job.former_owners
        if stamp.file and stamp.file != self._file and not is_own:
            self._other_file = stamp.owner
        self._counts[stamp.owner] += 1
        origin = stamp.origin or ""
        if not self._machine or origin.startswith(self._machine) or size_in(stamp.version) is None:
            return
        if self._context.ledger.documents.holder(index, key) is None:
            self._foreign[stamp.owner] += 1
            sample = self._samples[stamp.owner]
            # The end of an id is a hash, so this keeps an even sample.
            path, head = unstamp_uri(stamp.resource), stamp.head or ""
            file = _File(bool(head), key[::-1], path, stamp.version or "", origin, head)
            (heapq.heappush if len(sample) < _SAMPLE else heapq.heappushpop)(sample, file)

    def check(self, address: str) -> None:
        context = self._context
        if context.options.allow_mass_delete:
            return
        if self._other_account:
            self._refuse(address, self._other_account, "with another user's login")
        if self._other_file and not context.plan.append_only:
            self._refuse(address, self._other_file, "by a job file of the same name")
        for owner in self._samples:
            if not self._looks_like_here(owner):
                self._refuse(
                    address, owner, "without this job's state, and differ from the files here"
                )

    def _identity(self, owner: str) -> SourceIdentity | None:
        return self._context.job.identities.get(self._sources.get(owner, ""))

    def _looks_like_here(self, owner: str) -> bool:
        sample, existing, alike = self._samples[owner], 0, 0
        # Where only some have a checksum, those speak for all.
        judged = sum(file.has_checksum for file in sample) or len(sample)
        for file in sample:
            with suppress(OSError, ValueError):
                status = file_status(file.path)
                if file.version == file_version(status):
                    return True
                existing += 1
                if status.st_size == size_in(file.version) and S_ISREG(status.st_mode):
                    checks = file.has_checksum and file.checksum == head_checksum(file.path)
                    alike += checks or (judged == len(sample) and not file.has_checksum)
        # A job that never deletes can harm only what it would overwrite.
        deletes = not self._context.plan.append_only
        if alike > (judged if deletes else min(judged, existing)) / 2 or not (deletes or existing):
            return True
        if not any(file.origin for file in sample):
            # 0.1.0 did not say where it ran, so less must do.
            return alike >= judged / 2 or existing == len(sample)
        identity = self._identity(owner)
        folder = ((identity and identity.origin) or "").partition("-")[2]
        missing = self._foreign[owner] * (1 - existing / len(sample))
        same_folder = any(file.origin.endswith(f"-{folder}") for file in sample)
        return same_folder and (not deletes or missing <= self._counts[owner] / 2)

    def _refuse(self, address: str, owner: str, how: str) -> None:
        source = self._sources.get(owner, "a source of this job's name")
        raise UsageError(
            f"{address} holds documents of {source} that were indexed {how}. Nothing was changed."
            " To keep both, give this job a --name of its own; to replace them, run again with"
            " --allow-mass-delete."
        )
