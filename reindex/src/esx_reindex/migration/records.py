"""What this machine has done to an alias, written down before it is done."""

from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path

import msgspec
from msgspec import Struct, field

from esx.cluster import Cluster
from esx.state import open_database
from esx_reindex.journal import cluster_key, exclusive, state_key

_FORMAT = 1
_SCHEMA = "CREATE TABLE moves (number INTEGER PRIMARY KEY, move BLOB NOT NULL)"


class MigrationRecord(Struct, omit_defaults=True):
    """A migration of an alias. It is `unsettled` while it, or its rollback, may be half done.

    Its JSON is stored on disk and in clusters, so the keys must not change.
    """

    old: str
    old_uuid: str
    new: str
    #: Somebody else had blocked the old index, so esx never lifts that block.
    was_blocked: bool
    #: A digest of the script and the body.
    fingerprint: str = field(name="recipe")
    unsettled: bool = True
    rolling_back: bool = False
    #: Whether the new index was blocked before the rollback began.
    new_was_blocked: bool = False
    new_uuid: str | None = None
    #: The new index was complete, so the swap may have happened.
    filled: bool = False
    #: The new index's sequence numbers when it took over, to tell if it has been written to.
    checkpoints: dict[int, int] | None = field(name="marks", default=None)


class MigrationHistory:
    """The records of one alias, as a stack with the latest on top."""

    def __init__(self, file: Path) -> None:
        self.key = file.stem
        self._database = open_database(file, _SCHEMA, _FORMAT, create=True)
        self._database.execute("PRAGMA synchronous = FULL")

    def latest(self) -> MigrationRecord | None:
        row = self._database.execute("SELECT move FROM moves ORDER BY number DESC").fetchone()
        return msgspec.json.decode(row[0], type=MigrationRecord) if row else None

    def push(self, record: MigrationRecord) -> None:
        self._database.execute("INSERT INTO moves (move) VALUES (?)", [msgspec.json.encode(record)])

    def adopt(self, record: MigrationRecord) -> None:
        """Make this the latest record. It may have come from another machine."""
        latest = self.latest()
        (self.update if latest and latest.new == record.new else self.push)(record)

    def update(self, record: MigrationRecord) -> None:
        self._database.execute(
            "UPDATE moves SET move = ? WHERE number = (SELECT max(number) FROM moves)",
            [msgspec.json.encode(record)],
        )

    def pop(self) -> None:
        self._database.execute("DELETE FROM moves WHERE number = (SELECT max(number) FROM moves)")

    def close(self) -> None:
        self._database.close()


@contextmanager
def open_history(cluster: Cluster, alias: str) -> Iterator[MigrationHistory]:
    key = state_key("migrate", cluster_key(cluster), alias)
    with (
        exclusive(key, f"A migration of {alias}") as file,
        closing(MigrationHistory(file)) as history,
    ):
        yield history
