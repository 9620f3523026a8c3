"""The words of an embedded index, in a tantivy index beside its SQLite file.

SQLite is the record, and this is derived from it. Each commit carries a mark that says which
documents and removals it covers, so whoever holds the lock can go on from there: a crawl, or a
search that finds the words behind. Words that are damaged, or are another record's, are rebuilt.
"""

import logging
import tempfile
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, closing, contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

import tantivy
from msgspec import DecodeError, Struct, json

from esx.errors import Unavailable
from esx.state import is_writable
from esx.targets import word_files
from esx.targets.analysis import ANALYSIS
from esx.targets.local_index import IndexReplaced, LocalIndex, Position, words_path
from esx.targets.word_entries import MARK, PART, SHORT, WHOLE, entries, schema
from esx.targets.word_follower import WordFollower

log = logging.getLogger("esx")

_VERSION = f"5/{ANALYSIS}"
_WRITER_MEMORY = 96_000_000
# A long catch-up commits this often, so that a kill loses little of it.
_SECONDS_BETWEEN_COMMITS = 30
# While a crawl is adding words, a search may be this many seconds behind it.
_RECENT = 5
# After catching up, searches leave the lock alone for this long, so that a crawl can take it.
_REST = 2
# A search that is more documents behind has another process catch up. The allocator keeps what
# each large write took, so a server would grow with every one.
_WORTH_A_PROCESS = 200
# A holder of the lock that writes nothing for this long is taken to be stopped.
_STALLED = 30
_TRIES, _SECONDS_BETWEEN_TRIES = 30, 0.1
_MANY_DOCUMENTS = 10_000
# Erasing deleted words means writing all the others again. So an index of more entries than this
# waits until a day has passed, or until this share of them is deleted.
_ERASED_AT_ONCE, _SECONDS_BETWEEN_ERASURES, _DELETED_SHARE = 5000, 86_400, 0.2


class Mark(Struct, frozen=True):
    """`time` is when the record stood at `position`, or 0 if it was already further."""

    version: str
    position: Position
    time: float


@dataclass(frozen=True)
class Snapshot:
    """The words as of one commit. It stays readable whatever is written or deleted later."""

    searcher: tantivy.Searcher
    mark: Mark


class _TantivyError(Exception):
    """tantivy could not use the index."""


def is_tantivy_fault(error: BaseException) -> bool:
    """tantivy raises ValueError for any fault, and panics at some kinds of damage."""
    return isinstance(error, ValueError | OSError) or type(error).__name__ == "PanicException"


@contextmanager
def _tantivy_faults() -> Iterator[None]:
    try:
        yield
    except BaseException as error:
        if is_tantivy_fault(error):
            raise _TantivyError(str(error)) from error
        raise


class WordIndex:
    """One thread at a time may use it. Any number may use the snapshots that it gives."""

    def __init__(self, record: LocalIndex) -> None:
        self._record = record
        self._folder = words_path(record.name)
        self._private: tempfile.TemporaryDirectory[str] | None = None
        self._opened: tuple[object, Snapshot | None] = (None, None)
        self._resting_until = 0.0

    def close(self) -> None:
        self._opened = (None, None)
        if self._private:
            self._private.cleanup()

    def current(self) -> Snapshot:
        """Words to search. If they are behind, this catches up, or waits for whoever does."""
        # tantivy takes a lock in the folder even to read it.
        if not self._private and not is_writable(self._folder):
            self._go_private()
        try:
            return self._reach(recent_will_do=True)
        except Unavailable as error:
            # The disk is full, or the holder of the lock is stopped. A search need not fail.
            if self._private or isinstance(error, IndexReplaced):
                raise
            self._go_private()
            return self._reach(recent_will_do=False)

    def rebuild_if_damaged(self) -> bool:
        if word_files.are_intact(self._folder, verify_all=True):
            return False
        self._opened = (word_files.commit_id(self._folder), None)
        self.current()
        return True

    def catch_up(self) -> None:
        """Return once the words cover all that the record holds now."""
        mark = self._reach(recent_will_do=False).mark
        self._record.forget_removals(mark.position.removal)

    def erase_deleted(self) -> None:
        """tantivy only marks an entry as deleted, and its words stay in the files until a merge."""
        with self._lock() as locked:
            if not locked or not (counts := self._live_and_deleted()):
                return
            live, deleted = counts
            is_due = word_files.seconds_since_clean(self._folder) > _SECONDS_BETWEEN_ERASURES
            if deleted and not (
                is_due or live <= _ERASED_AT_ONCE or deleted > live * _DELETED_SHARE
            ):
                return
            if deleted:
                self._write(lambda: False, afresh=True)
            # Windows keeps the files that a search has open, this one's included.
            self._usable()
            word_files.delete_unused(self._folder)
            word_files.note_clean(self._folder)

    def follow(self, wait: Callable[[], bool]) -> None:
        """Keep up with the record, until `wait`, which is called between commits, says False."""
        with ExitStack() as stack:
            while not stack.enter_context(self._lock()):
                stack.close()
                if not wait():
                    return
            self._write(wait)

    def discard_if_foreign(self) -> None:
        """Call before writing: a record put back from a backup will reuse documents' numbers."""
        if self._folder.exists() and not self._usable():
            with self._lock() as locked:
                if locked and not self._usable():
                    try:
                        word_files.delete(self._folder)
                    except OSError as error:
                        raise self._failure(str(error)) from None
            if not locked and self._opened[1]:
                self._reach(recent_will_do=False)

    def _live_and_deleted(self) -> tuple[int, int] | None:
        if not (snapshot := self._usable()):
            return None
        live = snapshot.searcher.num_docs - 1
        return live, sum(snapshot.searcher.doc_freq("kind", k) for k in (SHORT, PART, WHOLE)) - live

    def _reach(self, *, recent_will_do: bool) -> Snapshot:
        goal = self._record.position()
        activity, last_change = None, time.monotonic()
        # No other process adds to private words.
        may_delegate = may_rest = recent_will_do and not self._private
        while True:
            snapshot = self._usable()
            if snapshot and snapshot.mark.position.covers(goal):
                return snapshot
            if may_rest and snapshot and time.monotonic() < self._resting_until:
                return snapshot
            behind = goal.document - snapshot.mark.position.document if snapshot else 0
            delegates = may_delegate and behind > _WORTH_A_PROCESS
            with self._lock() as locked:
                if locked and not delegates:
                    self._write(lambda: False)
                    self._resting_until = time.monotonic() + _REST
                    if snapshot := self._usable():
                        return snapshot
                    raise self._failure("it cannot be read back")
            if locked:
                may_delegate = False
                if self._delegate(goal):
                    self._resting_until = time.monotonic() + _REST
                continue
            if recent_will_do and snapshot and abs(time.time() - snapshot.mark.time) < _RECENT:
                return snapshot
            if activity != (activity := word_files.activity(self._folder)):
                last_change = time.monotonic()
            elif time.monotonic() - last_change > _STALLED:
                raise self._failure("another process holds its lock, and does not go on")
            time.sleep(0.05)

    def _delegate(self, goal: Position) -> bool:
        """Have another process catch up. Return whether it did."""
        with closing(WordFollower(self._record.name)) as follower:
            follower.finish()
        snapshot = self._usable()
        return bool(snapshot and snapshot.mark.position.covers(goal))

    def _usable(self) -> Snapshot | None:
        """The last commit, if the record can be followed from its mark."""
        # A commit that comes while the files are opened may take some of them away.
        while (commit := word_files.commit_id(self._folder)) != self._opened[0]:
            self._opened = (commit, self._open() if commit else None)
        snapshot = self._opened[1]
        return snapshot if snapshot and self._record.follows(snapshot.mark.position) else None

    def _open(self) -> Snapshot | None:
        with suppress(_TantivyError, DecodeError, LookupError), _tantivy_faults():
            if word_files.are_intact(self._folder):
                searcher = tantivy.Index.open(str(self._folder)).searcher()
                marks = tantivy.Query.term_query(schema(), "kind", MARK, "basic")
                _, address = searcher.search(marks, 1, count=False).hits[0]
                mark = json.decode(searcher.doc(address)["stored"][0], type=Mark)
                return Snapshot(searcher, mark) if mark.version == _VERSION else None
        return None

    def _write(
        self,
        wait: Callable[[], bool],
        *,
        afresh: bool = False,
        from_nothing: bool = False,
        tries: int = _TRIES,
    ) -> None:
        """With the lock held: go on from the last commit or, if that fails, from nothing.

        With `afresh`, one commit replaces all the words, and searches use the old ones until then.
        """
        snapshot = None if from_nothing else self._usable()
        base = self._opened[0]
        try:
            if snapshot:
                # A commit that broke off has left files under the names that the next one needs.
                word_files.delete_unused(self._folder)
            else:
                word_files.delete(self._folder)
                self._folder.mkdir(mode=0o700, exist_ok=True)
            with _tantivy_faults():
                writer = tantivy.Index(schema(), str(self._folder)).writer(_WRITER_MEMORY, 1)
                try:
                    # Anyone may delete the folder, and tantivy then starts an empty index.
                    if snapshot and word_files.commit_id(self._folder) != base:
                        raise ValueError("its last commit has gone")
                    if afresh:
                        writer.delete_all_documents()
                    start = snapshot.mark.position if snapshot and not afresh else None
                    reached = self._add(writer, start, in_steps=not afresh)
                    while wait():
                        reached = self._add(writer, reached)
                    writer.wait_merging_threads()
                except (ValueError, Unavailable):
                    # This frees its lock for the next writer, though a traceback still holds it.
                    with suppress(Exception):
                        writer.wait_merging_threads()
                    raise
                finally:
                    del writer
            word_files.delete_unused(self._folder)
        except (_TantivyError, OSError) as error:
            if tries and word_files.is_in_use(error):
                time.sleep(_SECONDS_BETWEEN_TRIES)
                return self._write(wait, afresh=afresh, from_nothing=from_nothing, tries=tries - 1)
            # Only damage is mended by starting again. A full disk would lose what there is.
            if not snapshot or word_files.is_disk_fault(error):
                raise self._failure(str(error)) from None
            self._write(wait, from_nothing=True)

    def _add(
        self,
        writer: tantivy.IndexWriter,
        reached: Position | None,
        *,
        in_steps: bool = True,
        may_go_on: bool = True,
    ) -> Position:
        """Add and commit what the record has gained since `reached`."""
        began, goal = time.time(), self._record.position()
        self._record.check_not_replaced()
        if reached == goal:
            return goal
        if in_steps and reached is None and goal.document > _MANY_DOCUMENTS:
            log.info("Indexing the words of %s, which is needed only once.", self._record.name)
        removed = self._record.removed(reached.removal, goal.removal) if reached else []
        # A crawl forgets removals once the shared words have them, though private ones may not.
        if reached and len(removed) < goal.removal - reached.removal:
            raise ValueError("it has missed some removals")
        for number in removed:
            writer.delete_documents_by_query(tantivy.Query.term_query(schema(), "number", number))
        next_commit = time.monotonic() + _SECONDS_BETWEEN_COMMITS
        first = reached.document if reached else 0
        for number, owner, size, document in self._record.added(first, goal.document):
            for entry in entries(number, owner, size, document):
                writer.add_document(entry)
            if in_steps and time.monotonic() > next_commit and number < goal.document:
                self._commit(writer, Mark(_VERSION, goal._replace(document=number), 0))
                next_commit = time.monotonic() + _SECONDS_BETWEEN_COMMITS
        # A document that was replaced before its turn came now lies beyond the goal.
        if may_go_on and self._record.position().removal > goal.removal:
            return self._add(writer, goal, in_steps=in_steps, may_go_on=False)
        self._commit(writer, Mark(_VERSION, goal, began))
        return goal

    def _commit(self, writer: tantivy.IndexWriter, mark: Mark) -> None:
        self._record.check_not_replaced()
        entry = tantivy.Document()
        entry.add_text("kind", MARK)
        entry.add_bytes("stored", json.encode(mark))
        writer.delete_documents_by_term("kind", MARK)
        writer.add_document(entry)
        writer.commit()

    def _go_private(self) -> None:
        """Work from now on in a temporary folder, which starts with links to the shared files."""
        try:
            self._private = tempfile.TemporaryDirectory(
                "", "esx-words-", ignore_cleanup_errors=True
            )
        except OSError as error:
            raise self._failure(f"nor is there a folder for temporary files: {error}") from None
        shared, self._folder = self._folder, Path(self._private.name, "words")
        word_files.link(shared, self._folder)

    @contextmanager
    def _lock(self) -> Iterator[bool]:
        """Whether the lock was free. The system releases it when its holder dies."""
        from filelock import FileLock, Timeout

        with ExitStack() as stack:
            try:
                stack.enter_context(FileLock(f"{self._folder}.lock", timeout=0))
                locked = True
            except Timeout:
                locked = False
            except OSError as error:
                raise self._failure(str(error)) from None
            yield locked

    def _failure(self, reason: str) -> Unavailable:
        return Unavailable(
            f"Cannot update the word index {words_path(self._record.name)}: {reason.rstrip('.')}."
            " The documents are safe. Check that disk's space and permissions."
        )
