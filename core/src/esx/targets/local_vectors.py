"""The vectors of an embedded index, in a table of its SQLite file.

A document's vectors are one row, written and deleted in the document's own transaction. They take
a byte a dimension, which changes a cosine by less than a thousandth.
"""

from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

from esx.embedding.model import Model
from esx.targets.local_index import OWNED, LocalIndex
from esx.targets.stored_vectors import Embedded, vectors_in

#: For each passage: its offsets, and the factor that gives its vector the length 1.
PASSAGE = [("start", "<u4"), ("end", "<u4"), ("scale", "<f4")]
# Made when a model is first recorded, so that an index without vectors pays nothing.
_SCHEMA = (
    """CREATE TABLE IF NOT EXISTS vectors (
        number INTEGER PRIMARY KEY, model TEXT NOT NULL, passages BLOB NOT NULL, data BLOB NOT NULL
    )""",
    "CREATE INDEX IF NOT EXISTS models ON vectors (model)",
    """CREATE TRIGGER IF NOT EXISTS drop_vectors AFTER DELETE ON documents
    BEGIN DELETE FROM vectors WHERE number = old.number; END""",
)


class Packed(NamedTuple):
    passages: bytes
    data: bytes


def quantised(vectors: Any) -> tuple[Any, Any]:
    """Rows of int8 that use its whole range, and the factor that gives each the length 1."""
    import numpy as np

    vectors = np.asarray(vectors, np.float32)
    steps = np.abs(vectors).max(axis=-1, keepdims=True).clip(1e-30) / 127
    whole = np.rint(vectors / steps)
    return whole.astype(np.int8), 1 / np.linalg.norm(whole, axis=-1).clip(1)


def pack(source: bytes, model: Model) -> Packed:
    import numpy as np

    passages, data = [], []
    for span, vector in vectors_in(source, model):
        row, scale = quantised(vector)
        passages.append((*span, scale))
        data.append(row.tobytes())
    return Packed(np.array(passages, PASSAGE).tobytes(), b"".join(data))


class LocalVectors:
    """All the SQL about vectors. But for `model` and `prepare`, it needs a recorded model."""

    def __init__(self, index: LocalIndex) -> None:
        self._index, self._rows = index, index.rows

    def model(self) -> Model | None:
        return Model.in_meta(self._index.meta())

    def prepare(self, model: Model) -> None:
        with self._index.transaction():
            for statement in _SCHEMA:
                self._rows(statement)
            self._index.update_meta(model.as_meta())

    def add(self, id: str, model: Model, packed: Packed) -> None:
        statement = "INSERT INTO vectors SELECT number, ?, ?, ? FROM documents WHERE id = ?"
        self._rows(statement, model.key, *packed, id)

    def has_any(self, model: Model, prefixes: Sequence[str]) -> bool:
        """Among the documents of these owners, or of all if none is given."""
        if not prefixes:
            return bool(self._rows("SELECT 1 FROM vectors WHERE model = ? LIMIT 1", model.key))
        statement = (
            f"SELECT 1 FROM documents WHERE {OWNED} AND EXISTS"
            " (SELECT 1 FROM vectors WHERE number = documents.number AND model = ?2) LIMIT 1"
        )
        return any(self._rows(statement, prefix, model.key) for prefix in prefixes)

    def owners(self, model: Model) -> list[str]:
        statement = (
            "SELECT DISTINCT owner FROM documents"
            " WHERE +number IN (SELECT number FROM vectors WHERE model = ?)"
        )
        return [str(owner) for (owner,) in self._rows(statement, model.key)]

    def outdated(self, prefix: str, model: Model | None) -> list[str]:
        """The ids of an owner's documents that lack this model's vectors or, for None, have any."""
        test = "NOT IN (SELECT number FROM vectors WHERE model = ?2)"
        test = test if model else "IN (SELECT number FROM vectors)"
        statement = f"SELECT id FROM documents WHERE {OWNED} AND +number {test}"
        return [id for (id,) in self._rows(statement, prefix, *([model.key] if model else []))]

    def lacking(self, model: Model) -> Iterator[list[int]]:
        """The numbers of the documents without this model's vectors, some at a time."""
        # Usually there are none, which two counts show without a look at each row.
        is_complete = (
            "SELECT (SELECT count(*) FROM documents) = (SELECT count(*) FROM vectors)"
            " AND (SELECT min(model) FROM vectors) = ?1 AND (SELECT max(model) FROM vectors) = ?1"
        )
        if self._rows(is_complete, model.key)[0][0]:
            return
        statement = (
            "SELECT number FROM documents WHERE number > ? AND NOT EXISTS (SELECT 1 FROM vectors"
            " INDEXED BY models WHERE model = ? AND number = documents.number)"
            " ORDER BY number LIMIT 10000"
        )
        numbers = [-1]
        while numbers := [number for (number,) in self._rows(statement, numbers[-1], model.key)]:
            yield numbers

    def documents(self, prefix: str, model: Model) -> Iterator[Embedded]:
        import numpy as np

        one = (
            "SELECT id, CAST(source AS BLOB), passages, data FROM documents JOIN vectors"
            " USING (number) WHERE number = ? AND model = ?"
        )
        for (number,) in self._rows(f"SELECT number FROM documents WHERE {OWNED}", prefix):
            for id, source, packed, data in self._rows(one, number, model.key):
                passages = np.frombuffer(packed, PASSAGE).tolist()
                rows = np.frombuffer(data, np.int8).reshape(-1, model.dimensions)
                pairs = zip(passages, rows, strict=True)
                yield Embedded(id, source, (((a, b), row * scale) for (a, b, scale), row in pairs))

    def after(self, number: int, last: int, model: Model) -> list[tuple[int, bytes, bytes]]:
        """The number, passages and data of the next documents that have any."""
        statement = (
            "SELECT number, passages, data FROM vectors WHERE number > ? AND number <= ?"
            " AND +model = ? AND length(data) ORDER BY number"
        )
        return self._index.first_rows(statement, number, last, model.key)

    def with_vectors(self, numbers: Sequence[int], model: Model) -> set[int]:
        statement = (
            "SELECT number FROM vectors WHERE +model = ? AND length(data) AND number IN ({})"
        )
        return {number for (number,) in self._index.rows_for(statement, numbers, model.key)}
