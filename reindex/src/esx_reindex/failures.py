"""The record of documents that did not arrive."""

import threading
from pathlib import Path
from typing import IO

import msgspec
from msgspec import Struct

from esx import Secrets, UsageError, printable
from esx.cluster import Connection, RawHit, decode
from esx.state import state_folder

_REPORTED = 100


class Failure(Struct, omit_defaults=True):
    """Names the source's document, and the `action` if it was the target that rejected it."""

    index: str
    id: str
    reason: str
    routing: str | None = None
    action: object = None
    #: Its number, in a dump.
    line: int | None = None


class Failures:
    """Logs failures: at the end of `chosen_path`, or else to a new file in the state folder."""

    def __init__(self, chosen_path: str | None, key: str, target: Connection) -> None:
        self.count = 0
        self.first: list[Failure] = []
        self._path = (
            Path(chosen_path) if chosen_path else state_folder("reindex") / f"{key}.failed.ndjson"
        )
        self._lock = threading.Lock()
        self._secrets = Secrets()
        self._secrets.add(target.secrets)
        self._mode = "ab" if chosen_path else "wb"
        if chosen_path:
            self._open().close()

    @property
    def log(self) -> str | None:
        return str(self._path) if self.count else None

    def add(self, failed: list[tuple[RawHit, str, bytes | None]]) -> None:
        """Each is a hit, a reason, and an action line if there was one."""
        if not failed:
            return
        records = [
            Failure(
                hit.index,
                hit.id,
                printable(self._secrets.redact(reason)),
                hit.routing,
                line and decode(line),
                getattr(hit, "line", None),
            )
            for hit, reason, line in failed
        ]
        with self._lock, self._open() as file:
            file.write(msgspec.json.Encoder().encode_lines(records))
            self.count += len(records)
            self.first += records[: _REPORTED - len(self.first)]

    def _open(self) -> IO[bytes]:
        mode, self._mode = self._mode, "ab"
        try:
            return self._path.open(mode)
        except OSError as error:
            raise UsageError(f"Cannot write the log {self._path}: {error.strerror}.") from None
