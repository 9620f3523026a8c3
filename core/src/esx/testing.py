"""The tests that every connector must pass. To join, subclass `Conformance` in a pytest file:

class TestNotes(Conformance):
    connector = "notes"

    def put(self, key, text):
        (self.folder / f"{key}.txt").write_text(text)

    def remove(self, key):
        (self.folder / f"{key}.txt").unlink()
"""

import os
import shutil
import tempfile
from collections.abc import Iterator, Mapping
from contextlib import ExitStack, closing, contextmanager, suppress
from pathlib import Path
from typing import Any
from unittest import mock

from esx.api import crawl
from esx.engine.report import Report
from esx.errors import EsxError
from esx.targets.local_index import LocalIndex, index_names

__all__ = ["Conformance"]

# All of one length, so that a version made of the size alone is found out.
_ITEMS = {"first": "aardvark", "second": "barnacle", "third": "chipmunk"}
_OTHER = "dormouse"


class Conformance:
    """Crawls a source of three items into a local index, through the real engine.

    A subclass names its installed `connector` and implements `put` and `remove`. If the source is
    no folder, it also sets `source` and overrides `failing`. Each test has its own `folder` and
    its own state.
    """

    connector: str
    #: Keys of a job file, as `esx.crawl` takes them.
    settings: Mapping[str, Any] = {}
    #: Documents must outlive their items, as a feed's entries do.
    append_only = False
    #: What to crawl, if not `folder`.
    source: str | None = None
    folder: Path

    def put(self, key: str, text: str) -> None:
        """Add the item `key` to the source, or replace it. A document must then contain `text`."""
        raise NotImplementedError("Implement put(key, text), which adds or replaces an item.")

    def remove(self, key: str) -> None:
        """Take the item `key` out of the source."""
        raise NotImplementedError("Implement remove(key), which takes an item out of the source.")

    @contextmanager
    def failing(self) -> Iterator[None]:
        """Make the source fail for a while, though its items still exist. Here: move the folder."""
        away = self.folder.rename(self.folder.with_name("away"))
        try:
            yield
        finally:
            away.rename(self.folder)

    def crawl(self) -> Report:
        """Make one pass. The brake is off, since it would hide a connector's wrong deletes."""
        return crawl(
            self.source or self.folder,
            connector=self.connector,
            to="local",
            settings=self.settings,
            workers=1,
            allow_mass_delete=True,
        )

    def documents(self) -> dict[str, dict[str, Any]]:
        """The fields of every document that the crawls have left, by `index/id`."""
        found = {}
        for index in index_names():
            with closing(LocalIndex(index, create=False)) as opened:
                for key, fields in opened.sources().items():
                    found[f"{index}/{key}"] = fields
                    del fields["esx"]
        return found

    def test_an_unchanged_source_writes_nothing(self) -> None:
        self._fill()
        before = self.documents()
        report = self._sync()
        _require(
            (report.indexed, report.deleted) == (0, 0) and self.documents() == before,
            f"Nothing changed, yet {report.indexed} were indexed and {report.deleted} deleted."
            " Ids, URIs and versions must not depend on the time or on chance.",
        )

    def test_ids_are_stable(self) -> None:
        before = self._fill()
        shutil.rmtree(self._home)
        # With one item fewer, ids that count items come out differently.
        self.remove("first")
        self._sync()
        for text in (_ITEMS["second"], _ITEMS["third"]):
            _require(
                self._ids(text) == before[text],
                "A crawl from scratch gave an item another id. An id must depend on its item"
                " alone: not on its position, the time, chance or Python's hash().",
            )

    def test_an_edit_replaces_its_document(self) -> None:
        old = _ITEMS["second"]
        before = self._fill()
        self.put("second", _OTHER)
        self._sync()
        _require(
            self._ids(_OTHER),
            "An edit was not noticed. A version must differ whenever its resource does.",
        )
        _require(not self._ids(old), "The text from before an edit is still in the index.")
        _require(self._ids(_OTHER) == before[old], "An edit changed its document's id.")

    def test_additions_and_removals_are_followed(self) -> None:
        before = self._fill()
        self.remove("first")
        self.put("fourth", _OTHER)
        self._sync()
        _require(self._ids(_OTHER), "An item that was added is not in the index.")
        if not self.append_only:
            _require(
                not self._ids(_ITEMS["first"]),
                "A removed item is still in the index. If that is meant, set append_only.",
            )
            del before[_ITEMS["first"]]
        for text, ids in before.items():
            _require(self._ids(text) == ids, f"The document with {text!r} was lost or renamed.")

    def test_a_failing_source_deletes_nothing(self) -> None:
        self._fill()
        before = self.documents()
        succeeded = False
        # A connector may notice in its `plan` that the source is away.
        with self.failing(), suppress(EsxError):
            succeeded = self.crawl().ok
        advice = " Let the error rise, or yield Incomplete."
        _require(self.documents() == before, "A failing source cost documents." + advice)
        _require(not succeeded, "A failing source was reported as a success." + advice)
        self._sync()
        _require(self.documents().keys() == before.keys(), "Ids changed after a failure.")

    def setup_method(self) -> None:
        """pytest calls this before each test. An override must call it first."""
        self._cleanup = ExitStack()
        root = Path(self._cleanup.enter_context(tempfile.TemporaryDirectory(prefix="esx-")))
        self.folder, self._home = root.resolve() / "source", root / "state"
        self.folder.mkdir()
        self._cleanup.enter_context(mock.patch.dict(os.environ, ESX_HOME=str(self._home)))

    def teardown_method(self) -> None:
        self._cleanup.close()

    def _fill(self) -> dict[str, set[str]]:
        """Index the three items, and return the ids of each one's documents, by its text."""
        for key, text in _ITEMS.items():
            self.put(key, text)
        self._sync()
        found = {text: self._ids(text) for text in _ITEMS.values()}
        for text, ids in found.items():
            _require(ids, f"No document contains {text!r}. Do two items share an id or a URI?")
        return found

    def _sync(self) -> Report:
        report = self.crawl()
        faults = [*report.problems, *(f"{note.uri}: {note.reason}" for note in report.failures)]
        _require(report.ok, f"The crawl of a sound source failed: {'; '.join(faults)}")
        return report

    def _ids(self, text: str) -> set[str]:
        return {key for key, fields in self.documents().items() if text in str(fields)}


def _require(condition: object, message: str) -> None:
    # Not `assert`, which -O would remove.
    __tracebackhide__ = True
    if not condition:
        raise AssertionError(message)
