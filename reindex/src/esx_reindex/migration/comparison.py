"""Bring a new index level with an old one that shows no sequence numbers.

Each round reads all of the old index, and writes what differs from the round before.
"""

import hashlib
import sqlite3
import threading

from esx.cluster import RawHit
from esx_reindex.copier import Copier
from esx_reindex.indices import refresh
from esx_reindex.migration.ledger import Copied, Counts
from esx_reindex.migration.mirror import Mirror
from esx_reindex.parts import Part, plan_slices
from esx_reindex.script.calling import Transformer
from esx_reindex.source import Source

_SAME = "id = ? AND routing IS ?"


class Comparison(Mirror):
    def __init__(self, source: Source, new: str, copier: Copier) -> None:
        super().__init__(source, new, copier)
        self._round = self._changed = 0
        self._lock = threading.Lock()
        # A temporary file, so that memory stays flat.
        self._database = sqlite3.connect("", check_same_thread=False)
        self._database.executescript(
            "PRAGMA journal_mode = OFF; CREATE TABLE copied (id, routing, version, digest, kept,"
            " round); CREATE INDEX by_id ON copied (id)"
        )

    def copy(self) -> None:
        parts = self._plan()
        self._copier.progress.expect(parts, self._copier.sharding)
        self._compare(parts)

    def catch_up(self, *, blocked: bool = False) -> int:
        before = self._changed
        self._compare(self._plan())
        return self._changed - before

    def counts(self) -> Counts:
        with self._lock:
            query = "SELECT count(*), count(*) FILTER (WHERE kept) FROM copied"
            return Counts(*self._database.execute(query).fetchone())

    def close(self) -> None:
        with self._lock:
            self._database.close()

    def _plan(self) -> list[Part]:
        def plan() -> list[Part]:
            refresh(self._cluster, self._source.name)
            return plan_slices(self._source, self._copier.sharding, self._part_size())

        return self._lanes.together(plan)[0]

    def _compare(self, parts: list[Part]) -> None:
        self._round += 1
        self._copy(parts)
        unseen, execute = "FROM copied WHERE round < ?", self._database.execute
        with self._lock:
            gone = execute(f"SELECT id, routing, version {unseen} AND kept", [self._round])
            doomed = [Copied(*row) for row in gone]
            # Deleting an id under its former routing may also hit it under its present one.
            rerouted = execute(
                f"UPDATE copied SET digest = NULL WHERE round = ? AND id IN (SELECT id {unseen})",
                [self._round] * 2,
            ).rowcount
            self._changed += execute(f"DELETE {unseen}", [self._round]).rowcount
        self._delete_all(doomed)
        if rerouted:
            self._compare(self._plan())

    def _copy_page(self, part: Part, hits: list[RawHit], transform: Transformer) -> None:
        execute, held = self._database.execute, {}
        changed: list[RawHit] = []
        with self._lock:
            for hit in hits:
                key = [hit.id, hit.routing]
                seen = f"UPDATE copied SET round = ? WHERE {_SAME} AND digest = ?"
                if execute(seen, [self._round, *key, _digest(hit)]).rowcount:
                    continue
                former = f"SELECT id, routing, version FROM copied WHERE {_SAME} AND kept"
                if row := execute(former, key).fetchone():
                    held[len(changed)] = Copied(*row)
                execute(f"DELETE FROM copied WHERE {_SAME}", key)
                changed.append(hit)
        if not changed:
            return
        kept = self._write(changed, transform)
        self._delete([copied for position, copied in held.items() if position not in kept])
        rows = [
            (hit.id, hit.routing, hit.version, _digest(hit), position in kept, self._round)
            for position, hit in enumerate(changed)
        ]
        with self._lock:
            self._database.executemany("INSERT INTO copied VALUES (?, ?, ?, ?, ?, ?)", rows)
            self._changed += len(rows)


def _digest(hit: RawHit) -> bytes:
    # The version alone will not do: it starts again when a document is deleted and created.
    return hashlib.blake2b(b"%a %b" % (hit.version, hit.source), digest_size=16).digest()
