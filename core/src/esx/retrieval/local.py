"""Search the embedded indices."""

import threading
from collections.abc import Sequence
from contextlib import closing
from typing import TYPE_CHECKING

from esx.errors import UsageError
from esx.readers import Reader
from esx.retrieval.local_view import LocalView
from esx.retrieval.view import IndexView
from esx.targets.local_index import IndexReplaced, LocalIndex, delete_stray_words, index_names
from esx.targets.word_index import WordIndex, is_tantivy_fault

if TYPE_CHECKING:
    from esx.retrieval.vector_table import VectorTable


class LocalIndices:
    """The embedded indices of these names, or all. One that is made later is found too.

    With `owners`, only the documents whose owner starts with one of them are searched.
    """

    def __init__(self, names: Sequence[str] | None, owners: tuple[str, ...] = ()) -> None:
        self._names, self._owners = names, owners
        self._lock = threading.Lock()
        self._opened: dict[str, tuple[LocalIndex, WordIndex]] = {}
        self._tables: dict[LocalIndex, VectorTable] = {}
        delete_stray_words()

    def views(self, reader: Reader | None) -> list[IndexView]:
        with self._lock:
            present = index_names()
            if not present:
                raise UsageError("There is no local index yet. Make one with `esx crawl FOLDER`.")
            names = [name for name in present if self._names is None or name in self._names]
            if self._names and not names:
                known = ", ".join(present)
                raise UsageError(f"There is no local index {self._names[0]!r}. There are: {known}.")
            for name in self._opened.keys() - names:
                self._close(name)
            return [self._view(name, reader) for name in names]

    def recover(self, fault: BaseException) -> bool:
        """Damage that left no trace on a file's size or date shows only when it is read."""
        if isinstance(fault, IndexReplaced):
            return True
        with self._lock:
            suspects = self._opened.values() if is_tantivy_fault(fault) else ()
            return sum(words.rebuild_if_damaged() for _, words in suspects) > 0

    def close(self) -> None:
        with self._lock:
            for name in list(self._opened):
                self._close(name)

    def _view(self, name: str, reader: Reader | None) -> IndexView:
        if name in self._opened and self._opened[name][0].is_outdated():
            self._close(name)
        if name not in self._opened:
            record = LocalIndex(name, create=False)
            self._opened[name] = record, WordIndex(record)
        record, words = self._opened[name]
        return LocalView(record, words.current().searcher, self._owners, reader, self._table)

    def _table(self, record: LocalIndex) -> "VectorTable":
        from esx.retrieval.vector_table import VectorTable

        return self._tables.setdefault(record, VectorTable(record))

    def _close(self, name: str) -> None:
        record, words = self._opened.pop(name)
        self._tables.pop(record, None)
        with closing(record):
            words.close()
