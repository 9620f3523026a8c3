"""The embedded target, which needs no server."""

import threading
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import closing, suppress
from typing import TYPE_CHECKING

from msgspec import MsgspecError

from esx.embedding.model import Model
from esx.errors import UsageError
from esx.job import Job
from esx.model import Operation, Outcome, Stamp
from esx.plan import Plan
from esx.state import slug
from esx.targets.address import index_name_fault
from esx.targets.contract import ReadersChange, stamp_change
from esx.targets.fields import SearchFields
from esx.targets.local_index import (
    IndexReplaced,
    LocalIndex,
    StoredDocument,
    delete_stray_words,
    index_names,
    index_path,
    prepare_document,
)
from esx.targets.local_vectors import LocalVectors, Packed, pack
from esx.targets.ownership import check_owner
from esx.targets.stored_vectors import Embedded, model_of, without_vectors
from esx.targets.vector_contract import check_not_mixed
from esx.targets.word_follower import WordFollower

if TYPE_CHECKING:
    from esx.targets.word_index import WordIndex

_DONE, _MISSING = Outcome(), Outcome(missing=True)
# Up to this many bytes of documents, a search or the end of the run soon adds their words.
_WORTH_A_FOLLOWER = 2_000_000
_MOST_FOLLOWERS = 2


class LocalTarget:
    """Writes one job's documents to embedded indices, each opened when it is first needed."""

    from_scratch = False
    # One batch is decoded while SQLite, which needs no GIL, stores another.
    writers = 2
    files: tuple[str, ...] = ()

    def __init__(self, index: str, job: Job, plan: Plan) -> None:
        self.address = f"local:{index}"
        self.index = index
        self._job = job
        self._plan = plan.index
        self._fields = SearchFields.of(plan)
        self._prefixes = tuple(dict.fromkeys(job.owner_prefixes))
        self._lock = threading.RLock()
        self._opened: dict[str, LocalIndex] = {}
        self._layouts: dict[str, int] = {}
        self._bytes_written: Counter[str] = Counter()
        self._followers: dict[str, WordFollower] = {}
        self._model: Model | None = None

    def open(self, *, read_only: bool) -> None:
        index = self._existing(self.index)
        if index and self._plan.check:
            self._plan.check(index.meta())
        if not read_only:
            delete_stray_words()
            self._writable(self.index)

    def identity(self, index: str) -> str | None:
        if index_name_fault(index) or not index_path(index).exists():
            return None
        # Opened afresh: a file that is held open lives on after it was deleted.
        with closing(LocalIndex(index, create=False)) as found:
            return found.identity()

    def count(self, index: str) -> int | None:
        found = self._existing(index)
        return sum(map(found.count, self._prefixes)) if found else 0

    def revision(self, index: str) -> str | None:
        found = self._existing(index)
        return str(sum(map(found.sum_of_numbers, self._prefixes))) if found else None

    def stamps(self, index: str) -> Iterator[tuple[str, Stamp]]:
        if found := self._existing(index):
            for prefix in self._prefixes:
                yield from found.stamps(prefix)

    def read(self, index: str, ids: Sequence[str]) -> dict[str, bytes]:
        found = self._existing(index)
        return found.read(ids) if found else {}

    def routed_indices(self) -> list[str]:
        routed = []
        for name in index_names():
            # Another job's damaged, newer or just removed index is no reason to stop this one.
            with (
                suppress(UsageError, IndexReplaced),
                closing(LocalIndex(name, create=False)) as index,
            ):
                if name != self.index and any(map(index.has_routed, self._prefixes)):
                    routed.append(name)
        return routed

    def write(self, operations: Sequence[Operation]) -> list[Outcome]:
        outcomes: dict[tuple[str, str], Outcome] = {}
        for name in dict.fromkeys(operation.index for operation in operations):
            group = [operation for operation in operations if operation.index == name]
            outcomes.update(((name, id), outcome) for id, outcome in self._apply(name, group))
        return [outcomes.get((operation.index, operation.id), _DONE) for operation in operations]

    def set_readers(self, index: str, changes: Sequence[ReadersChange]) -> list[Outcome]:
        if not self._existing(index):
            return [_MISSING] * len(changes)
        record, _ = self._writable(index)
        stamps = {id: stamp_change(readers, origin) for id, readers, origin in changes}
        sizes = record.amend_stamps(stamps, self._prefixes)
        self._note_written(index, sum(sizes.values()))
        return [_DONE if id in sizes else _MISSING for id, _, _ in changes]

    def keeps_fields(self, index: str) -> bool:
        return True

    def model(self, index: str) -> Model | None:
        found = self._existing(index)
        return LocalVectors(found).model() if found else None

    def owners_using(self, index: str, model: Model) -> list[str]:
        return vectors.owners(model) if (vectors := self._vectors(index)) else []

    def check_for_vectors(self) -> None:
        """Any embedded index can hold them."""

    def use_model(self, model: Model) -> Model:
        self._model = model
        return model

    def outdated(self, index: str, model: Model | None) -> list[str]:
        if model and self._existing(index):
            self._writable(index)
        vectors = self._vectors(index)
        return (
            [id for each in self._prefixes for id in vectors.outdated(each, model)]
            if vectors
            else []
        )

    def embedded(self, index: str, model: Model) -> Iterator[Embedded]:
        if vectors := self._vectors(index):
            for prefix in self._prefixes:
                yield from vectors.documents(prefix, model)

    def abort(self) -> None:
        """Nothing is retried here."""

    def publish(self) -> None:
        with self._lock:
            followers, self._followers = self._followers, {}
            self._bytes_written.clear()
            written = list(self._layouts)
        for follower in followers.values():
            with closing(follower):
                follower.finish()
        for name in written:
            with _words_of(self._held(name)) as words:
                words.catch_up()

    def finish(self, *, complete: bool) -> None:
        """Bring the words up to date. After a run that failed, the next search or run does."""
        if complete:
            self.publish()
            for name in self._layouts:
                with _words_of(self._held(name)) as words:
                    words.erase_deleted()
                self._opened[name].erase_deleted()

    def close(self) -> None:
        with self._lock:
            opened, self._opened, self._layouts = self._opened, {}, {}
            followers, self._followers = self._followers, {}
        for follower in followers.values():
            follower.close()
        for index in opened.values():
            index.close()

    def _apply(self, name: str, operations: list[Operation]) -> list[tuple[str, Outcome]]:
        """Write to one index, and return the ids whose outcome is not plain success."""
        if fault := index_name_fault(name):
            return [(operation.id, Outcome(fault)) for operation in operations]
        notable = []
        valid = []
        entries: dict[str, StoredDocument] = {}
        vectors: dict[str, Packed] = {}
        for operation in operations:
            try:
                operation.id.encode()
                if (source := operation.source) is not None:
                    if self._model and model_of(source):
                        vectors[operation.id] = pack(source, self._model)
                        source = without_vectors(source)
                    entries[operation.id] = prepare_document(operation.id, source)
                valid.append(operation)
            except (MsgspecError, UnicodeError, RecursionError) as error:
                notable.append((operation.id, Outcome(f"The document cannot be stored: {error}")))
        if not entries and not self._existing(name):
            return notable + [(operation.id, _MISSING) for operation in valid]
        index, layout = self._writable(name)
        with index.transaction():
            present = index.owners([operation.id for operation in valid])
            for operation in valid:
                if operation.id not in present:
                    if operation.source is None:
                        notable.append((operation.id, _MISSING))
                elif refusal := check_owner(operation, present[operation.id], self._prefixes):
                    notable.append((operation.id, refusal))
                    del present[operation.id]
                    entries.pop(operation.id, None)
            index.delete(list(present))
            index.add(list(entries.values()), layout)
            for id in vectors.keys() & entries.keys():
                assert self._model
                LocalVectors(index).add(id, self._model, vectors[id])
        self._note_written(name, sum(len(entry.source) for entry in entries.values()))
        return notable

    def _note_written(self, name: str, size: int) -> None:
        with self._lock:
            self._bytes_written[name] += size
            wanted = self._bytes_written[name] > _WORTH_A_FOLLOWER and name not in self._followers
            if wanted and len(self._followers) < _MOST_FOLLOWERS:
                self._followers[name] = WordFollower(name)

    def _vectors(self, name: str) -> LocalVectors | None:
        found = self._existing(name)
        return LocalVectors(found) if found and self.model(name) else None

    def _existing(self, name: str) -> LocalIndex | None:
        with self._lock:
            if (
                name not in self._opened
                and not index_name_fault(name)
                and index_path(name).exists()
            ):
                self._opened[name] = LocalIndex(name, create=False)
            return self._held(name) if name in self._opened else None

    def _held(self, name: str) -> LocalIndex:
        """What is written to a file that was deleted is lost, and what is read from it is wrong."""
        self._opened[name].check_not_replaced()
        return self._opened[name]

    def _writable(self, name: str) -> tuple[LocalIndex, int]:
        with self._lock:
            if name not in self._opened:
                self._opened[name] = LocalIndex(name, create=True)
            index = self._held(name)
            if name not in self._layouts:
                with _words_of(index) as words:
                    words.discard_if_foreign()
                if self._model:
                    check_not_mixed(self, name, self._model, self._prefixes)
                    LocalVectors(index).prepare(self._model)
                job = slug(self._job.name)
                self._layouts[name] = index.register(job, self._fields, self._plan.meta)
            return index, self._layouts[name]


def _words_of(index: LocalIndex) -> "closing[WordIndex]":
    from esx.targets.word_index import WordIndex

    return closing(WordIndex(index))
