"""What an unfinished copy has done, so that the same command can take it up again."""

import hashlib
import threading
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path

import filelock
import msgspec

from esx import UsageError
from esx.cluster import Cluster, find_indices, write_index
from esx.state import open_database, state_folder
from esx_reindex.arrivals import Baseline
from esx_reindex.copier import Counts
from esx_reindex.parts import Part

_FORMAT = 1
_SCHEMA = """
    CREATE TABLE parts (part BLOB PRIMARY KEY, tally BLOB);
    CREATE TABLE indices (role TEXT, name TEXT, uuid TEXT, PRIMARY KEY (role, name))
"""


def state_key(*identity: object) -> str:
    return hashlib.sha256(msgspec.json.encode(identity, order="deterministic")).hexdigest()[:16]


def cluster_key(cluster: Cluster) -> str:
    """The same under any of a cluster's addresses, if the user may ask for its uuid."""
    return cluster.info().cluster_uuid or cluster.connection.address


@contextmanager
def exclusive(key: str, what: str) -> Iterator[Path]:
    """The path of a state file that no other process is using."""
    folder = state_folder("reindex")
    try:
        held = filelock.FileLock(folder / f"{key}.lock").acquire(blocking=False)
    except filelock.Timeout:
        raise UsageError(f"{what} is already running. Wait for it, or stop it.") from None
    with held:
        yield folder / f"{key}.db"


@contextmanager
def open_journal(key: str, what: str) -> Iterator["Journal"]:
    """It is kept only if the block raises."""
    with exclusive(key, what) as file:
        with closing(Journal(file)) as journal:
            yield journal
        file.unlink()


class Journal:
    """The planned parts, the counts of those that are finished, and the indices involved.

    The indices' uuids show whether one was recreated, in which case the copy starts again.
    """

    def __init__(self, file: Path) -> None:
        self._database = open_database(file, _SCHEMA, _FORMAT, create=True)
        self._lock = threading.Lock()

    def indices(self, role: str) -> dict[str, str]:
        """The uuid of each "source" or "target" by name."""
        return dict(self._database.execute("SELECT name, uuid FROM indices WHERE role = ?", [role]))

    def targets_stand(self, cluster: Cluster) -> bool:
        """Whether all that an earlier run wrote to still exists, with the same uuids."""
        targets = self.indices("target").items()
        found = ((write_index(find_indices(cluster, n), n), u) for n, u in targets)
        return all(index and index.uuid == uuid for index, uuid in found)

    def add_index(self, role: str, name: str, uuid: str) -> None:
        with self._lock:
            self._database.execute("REPLACE INTO indices VALUES (?, ?, ?)", [role, name, uuid])

    def baselines(self) -> dict[str, Baseline]:
        rows = self.indices("baseline").items()
        return {name: msgspec.json.decode(text, type=Baseline) for name, text in rows}

    def add_baseline(self, name: str, baseline: Baseline) -> None:
        self.add_index("baseline", name, msgspec.json.encode(baseline).decode())

    def parts(self) -> dict[Part, Counts | None]:
        """In the order planned, each with its counts if it is finished."""
        decode = msgspec.json.decode
        return {
            decode(part, type=Part): counts and decode(counts, type=Counts)
            for part, counts in self._database.execute("SELECT * FROM parts ORDER BY rowid")
        }

    def begin(self, sources: dict[str, str], parts: list[Part]) -> None:
        with self._database as database:
            database.execute("BEGIN")
            database.execute("DELETE FROM parts")
            database.execute("DELETE FROM indices")
            database.executemany("INSERT INTO indices VALUES ('source', ?, ?)", sources.items())
            rows = [[msgspec.json.encode(part)] for part in parts]
            database.executemany("INSERT INTO parts VALUES (?, NULL)", rows)

    def finish(self, part: Part, counts: Counts) -> None:
        row = [msgspec.json.encode(part), msgspec.json.encode(counts)]
        with self._lock:
            self._database.execute(
                "INSERT INTO parts VALUES (?1, ?2) ON CONFLICT (part) DO UPDATE SET tally = ?2", row
            )

    def close(self) -> None:
        with self._lock:
            self._database.close()
