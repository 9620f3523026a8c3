"""What this machine has done to an alias, written down before it is done."""

from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path

import msgspec
from msgspec import Struct

from esx.cluster import Cluster
from esx.state import open_database
from esx_reindex.journal import exclusive, state_key

_FORMAT = 1
_SCHEMA = "CREATE TABLE moves (number INTEGER PRIMARY KEY, move BLOB NOT NULL)"


class Move(Struct, omit_defaults=True):
    """A migration of an alias. It is `unsettled` while it, or its rollback, may be half done."""

    old: str
    old_uuid: str
    new: str
    #: Somebody else had blocked the old index, so esx never lifts that block.
    was_blocked: bool
    #: A digest of the script and the body.
    recipe: str
    unsettled: bool = True
    rolling_back: bool = False
    #: Whether the new index was blocked before the rollback began.
    new_was_blocked: bool = False
    new_uuid: str | None = None
    #: The new index had everything, so that the swap may have followed.
    filled: bool = False
    #: The new index's sequence numbers when it took over, to tell if it has been written to.
    marks: dict[int, int] | None = None


class Records:
    """A stack of moves, the latest on top."""

    def __init__(self, file: Path) -> None:
        self.key = file.stem
        self._database = open_database(file, _SCHEMA, _FORMAT, create=True)
        self._database.execute("PRAGMA synchronous = FULL")

    def latest(self) -> Move | None:
        row = self._database.execute("SELECT move FROM moves ORDER BY number DESC").fetchone()
        return msgspec.json.decode(row[0], type=Move) if row else None

    def push(self, move: Move) -> None:
        self._database.execute("INSERT INTO moves (move) VALUES (?)", [msgspec.json.encode(move)])

    def keep(self, move: Move) -> None:
        """Put a move on top, which may have been made on another machine."""
        latest = self.latest()
        (self.update if latest and latest.new == move.new else self.push)(move)

    def update(self, move: Move) -> None:
        self._database.execute(
            "UPDATE moves SET move = ? WHERE number = (SELECT max(number) FROM moves)",
            [msgspec.json.encode(move)],
        )

    def pop(self) -> None:
        self._database.execute("DELETE FROM moves WHERE number = (SELECT max(number) FROM moves)")

    def close(self) -> None:
        self._database.close()


@contextmanager
def records_of(cluster: Cluster, alias: str) -> Iterator[Records]:
    key = state_key("migrate", cluster.info().cluster_uuid or cluster.connection.address, alias)
    with exclusive(key, f"A migration of {alias}") as file, closing(Records(file)) as records:
        yield records
