"""Keep a new index equal to an old one that shows no sequence numbers.

Each round reads all of the old index, and writes what differs from the round before.
"""

import hashlib
import sqlite3
import threading

from esx.cluster import Index, RawHit, refresh_index
from esx_reindex.copier import Copier
from esx_reindex.migration.mirror import Mirror
from esx_reindex.migration.seq_no_log import Copied, MirrorSize
from esx_reindex.parts import Part, plan_slices
from esx_reindex.script.calling import Transformer
from esx_reindex.source import SourceIndex

_SAME = "id = ? AND routing IS ?"


class DiffMirror(Mirror):
    """Keeps a row for each document read: its digest, and the last round that saw it.

    A new digest means an update, and a row that a round did not see means a delete. `kept` is
    false where the script dropped the document.
    """

    def __init__(self, source: SourceIndex, new: Index, copier: Copier) -> None:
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

    def counts(self) -> MirrorSize:
        with self._lock:
            query = "SELECT count(*), count(*) FILTER (WHERE kept) FROM copied"
            return MirrorSize(*self._database.execute(query).fetchone())

    def close(self) -> None:
        with self._lock:
            self._database.close()

    def _plan(self) -> list[Part]:
        def plan() -> list[Part]:
            refresh_index(self._cluster, self._source.name)
            return plan_slices(self._source, self._copier.sharding, self._part_size())

        return self._pool.together(plan)[0]

    def _compare(self, parts: list[Part]) -> None:
        self._round += 1
        self._copy(parts)
        unseen, execute = "FROM copied WHERE round < ?", self._database.execute
        with self._lock:
            gone = execute(f"SELECT id, routing, version {unseen} AND kept", [self._round])
            to_delete = [Copied(*row) for row in gone]
            # If a document's routing changed, deleting its former copy may delete the new one too,
            # since both may be in one shard. Forget its digest, so that it is copied again.
            rerouted = execute(
                f"UPDATE copied SET digest = NULL WHERE round = ? AND id IN (SELECT id {unseen})",
                [self._round] * 2,
            ).rowcount
            self._changed += execute(f"DELETE {unseen}", [self._round]).rowcount
        self._delete_all(to_delete)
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
