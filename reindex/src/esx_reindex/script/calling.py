"""The main process's side: learn what a script defines, and have a worker run it."""

import logging
import os
from contextlib import closing
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import msgspec

from esx import EsxError, UsageError
from esx.cluster import Connection, Json, RawHit
from esx.workers import Worker, WorkerLost
from esx_reindex.script.actions import Destination, PageActions, unchanged
from esx_reindex.script.running import inspect_script, run_script
from esx_reindex.selection import Fields

_PASSED_ON = {"query", "_source", "fields", "script_fields", "runtime_mappings", "version"}
_OVERRULED = {"size", "sort"}


@dataclass(frozen=True)
class Script:
    """`file` is set only if there is an `index` function to run."""

    file: str | None = None
    request: Json = field(default_factory=dict)
    sharded: Any = None
    fields: Fields | None = None

    def identity(self) -> list[object]:
        """What a run must share with an earlier one, to take it up."""
        own = [self.file and Path(self.file).read_bytes(), self.request, self.sharded]
        return [*own, self.fields] if self.fields else own


def read_script(file: str | None) -> Script:
    if file is None:
        return Script()
    if file.lower().endswith(".js"):
        raise UsageError(f"{file} is JavaScript. Port it to Python: see docs/from-es-reindex.md.")
    file = os.path.abspath(file)
    with closing(Worker(inspect_script, file)) as worker:
        try:
            [(indexes, query, sharded)] = worker.run([None])
        except WorkerLost as lost:
            raise UsageError(f"{file} ended its process while loading: {lost}.") from None
    return Script(file if indexes else None, _request(query, file), sharded)


class Transformer:
    """Turns pages into batches. With a script, it belongs to the thread that starts it."""

    def __init__(self, script: Script, target: Connection) -> None:
        self._file, self._fields = script.file, script.fields
        self._worker = Worker(run_script, (script.file, target)) if script.file else None

    def start(self) -> None:
        if self._worker:
            self._worker.start()

    def selected(self, hits: list[RawHit]) -> list[RawHit]:
        if self._fields:
            for hit in hits:
                hit.source = self._fields.of(hit.source)
        return hits

    def __call__(self, hits: list[RawHit], to: Destination) -> PageActions:
        hits = self.selected(hits)
        if not self._worker:
            return unchanged(hits, to)
        try:
            batch: PageActions = self._worker.run([(msgspec.json.encode(hits), to)])[0]
        except WorkerLost as lost:
            hit = hits[min(lost.position, len(hits) - 1)]
            raise EsxError(f"{self._file}, at the document {hit.index}/{hit.id}: {lost}.") from None
        return batch

    def kill(self) -> None:
        if self._worker:
            self._worker.kill()

    def close(self) -> None:
        if self._worker:
            self._worker.close()


def _request(query: Any, file: str) -> Json:
    """`query` is a search's body, as in es-reindex, or just its query."""
    if query is None:
        return {}
    if not isinstance(query, dict):
        raise UsageError(f'In {file}, query must be a dict, such as {{"query": {{"term": ...}}}}.')
    unknown = sorted({*query} - _PASSED_ON - _OVERRULED)
    if len(query) == 1 and unknown:
        return {"query": query}
    if unknown:
        raise UsageError(
            f"In {file}, query may hold {', '.join(sorted(_PASSED_ON))}; not {unknown[0]}."
        )
    for key in sorted({*query} & _OVERRULED):
        logging.getLogger("esx").warning("A query's %s has no effect; -n limits a copy.", key)
    return {key: value for key, value in query.items() if key in _PASSED_ON}
