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
import sys
import tempfile
import threading
from collections.abc import Callable, Iterator, Mapping
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing, contextmanager, suppress
from functools import partial
from pathlib import Path
from types import FrameType
from typing import Any, Literal
from unittest import mock

from esx.api import crawl
from esx.engine.report import Report
from esx.engine.results import ResultHandler
from esx.errors import EsxError
from esx.model import Resource
from esx.plugins import Hooks
from esx.targets.local import LocalTarget
from esx.targets.local_index import LocalIndex, delete_index, index_names

__all__ = ["Conformance"]

# All of one length, so that a version made of the size alone is found out.
_ITEMS = {"first": "aardvark", "second": "barnacle", "third": "chipmunk"}
_OTHER = "dormouse"
_EDITED = "elephant"
_STEADY_PAGES = (
    " Page by key and not by position, or set the plan's confirm_gone. Take a cursor's value"
    " before the listing, or from the items that it gave."
)
_NO_OWN_POSITION = (
    " Keep no position in a file, a global or a Memo: yield a Cursor, and list everything when"
    " the argument `cursor` is None."
)

# When to pause `discover`: at its first item; in its first loop, since it may read every page
# before it gives an item; or, if it takes a cursor, once the first item has been fetched and read.
_Moment = Literal["item", "loop", "read"]


class _Killed(Exception):
    """Stands for a kill: nothing in the engine handles it."""


class Conformance:
    """Crawls a source of a few items into a local index, through the real engine.

    A subclass names its `connector`, installed or as a path, and implements `put` and `remove`.
    If the source is no folder, it also sets `source` and overrides `failing`. If it has pages,
    `settings` should make them two items long. Each test has its own `folder` and its own state.
    """

    connector: str | os.PathLike[str]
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

    def crawl(self, **options: Any) -> Report:
        """Make one pass. The brake is off, since it would hide a connector's wrong deletes."""
        return crawl(
            self.source or self.folder,
            connector=self.connector,
            to="local",
            settings=self.settings,
            workers=1,
            allow_mass_delete=True,
            **options,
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

    def test_a_dry_run_loses_no_change(self) -> None:
        self._fill()
        before, texts = self.documents(), self._change()
        self.crawl(dry_run=True)
        _require(self.documents() == before, "A dry run changed the index.")
        self._sync_to(texts, "After a dry run and a real one", _NO_OWN_POSITION)

    def test_a_lost_index_is_filled_again(self) -> None:
        self._fill()
        for index in index_names():
            delete_index(index)
        self._sync_to(dict.fromkeys(_ITEMS.values(), True), "After a lost index", _NO_OWN_POSITION)

    def test_a_kill_loses_no_change(self) -> None:
        self._fill()
        texts = self._change()
        with mock.patch.object(LocalTarget, "write", side_effect=_Killed), suppress(_Killed):
            self.crawl()
        self._sync_to(texts, "After a run that was killed and another", _NO_OWN_POSITION)

    def test_a_source_may_change_between_two_pages(self) -> None:
        # A first listing, and then one of changes, if the connector can make one.
        self._change_while_listed("abcdefgh", "marmot", "wombat")
        self._change_while_listed("bcdefg", "walrus", "gibbon")

    def test_pages_may_change_before_the_first_is_given(self) -> None:
        self._change_while_listed("abcdefgh", "marmot", "wombat", moment="loop")

    def test_an_item_may_change_after_it_was_read(self) -> None:
        for key, text in _ITEMS.items():
            self.put(key, text)
        if self._crawl_during(
            *(partial(self.put, key, key + _EDITED) for key in _ITEMS), moment="read"
        ):
            texts = {key + _EDITED: True for key in _ITEMS}
            self._sync_to(texts, "After the source changed while it was listed", _STEADY_PAGES)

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

    def _change(self) -> dict[str, bool]:
        """Remove, edit and add an item. Return for each text whether it must be in the index."""
        self.remove("first")
        self.put("second", _EDITED)
        self.put("fourth", _OTHER)
        present = dict.fromkeys([_EDITED, _OTHER, _ITEMS["third"]], True)
        return present | {_ITEMS["first"]: self.append_only, _ITEMS["second"]: False}

    def _sync_to(self, texts: Mapping[str, bool], when: str, advice: str) -> None:
        """Make a pass, after which just the texts that are marked True must be in the index."""
        __tracebackhide__ = True
        report, indexed = self.crawl(), str(self.documents())
        for text, wanted in texts.items():
            fault = "is missing from" if wanted else "is still in"
            _require((text in indexed) == wanted, f"{when}, {text!r} {fault} the index.{advice}")
        _require_success(report)

    def _change_while_listed(
        self, letters: str, word: str, later_word: str, *, moment: _Moment = "item"
    ) -> None:
        first, second, *steady, last_but_one, last = keys = [f"item{each}" for each in letters]
        known = set().union(*map(self._ids, steady))
        for key in keys:
            self.put(key, word + key)
        # At both ends, since either may be listed first.
        edited = [second, last_but_one]
        self._crawl_during(
            *(partial(self.remove, key) for key in (first, last)),
            *(partial(self.put, key, later_word + key) for key in edited),
            moment=moment,
        )
        _require(
            known <= self.documents().keys(),
            "The source changed while it was listed, and an item that exists was deleted."
            + _STEADY_PAGES,
        )
        texts = {word + key: key in steady for key in keys[1:-1]}
        texts |= {later_word + key: True for key in edited}
        texts |= {} if self.append_only else {word + first: False, word + last: False}
        self._sync_to(texts, "After the source changed while it was listed", _STEADY_PAGES)

    def _crawl_during(self, *steps: Callable[[], None], moment: _Moment) -> bool:
        """Make a pass, and take these steps while `discover` is paused. Return whether it was.

        They are taken on this thread, to which a test's connection may be bound.
        """
        paused, resumed, read = threading.Event(), threading.Event(), threading.Event()
        set_up, handle = Hooks.__init__, ResultHandler.handle

        def pause() -> None:
            paused.set()
            resumed.wait()

        def handling(*arguments: Any) -> None:
            read.set()
            handle(*arguments)

        def pausing(discover: Callable[..., Any], package: str, **arguments: Any) -> Iterator[Any]:
            if moment == "loop":
                # For this thread alone, which ends with the listing.
                sys.settrace(_at_each_loop(package, pause))
            for item in discover(**arguments):
                if isinstance(item, Resource) and moment != "read":
                    pause()
                yield item
                if isinstance(item, Resource) and moment == "read":
                    read.wait(timeout=60)
                    pause()

        def set_up_pausing(hooks: Any, *arguments: Any, **options: Any) -> None:
            set_up(hooks, *arguments, **options)
            if moment != "read" or hooks.takes_cursors:
                hooks.discover = partial(pausing, hooks.discover, hooks.connector.__name__)

        with (
            mock.patch.object(Hooks, "__init__", set_up_pausing),
            mock.patch.object(ResultHandler, "handle", handling),
            ThreadPoolExecutor(1) as pool,
        ):
            running = pool.submit(self.crawl)
            running.add_done_callback(lambda _: paused.set())
            try:
                paused.wait()
                was_paused = not running.done()
                for step in steps:
                    step()
            finally:
                resumed.set()
                read.set()
            # It may well fail, as long as it does no harm.
            with suppress(EsxError):
                running.result()
        return was_paused

    def _sync(self) -> Report:
        report = self.crawl()
        _require_success(report)
        return report

    def _ids(self, text: str) -> set[str]:
        return {key for key, fields in self.documents().items() if text in str(fields)}


def _at_each_loop(package: str, call: Callable[[], None]) -> Callable[..., Any]:
    """A trace function, which calls whenever a loop in this package comes round."""

    def trace_call(frame: FrameType, *_: Any) -> Callable[..., Any] | None:
        reached = frame.f_lasti

        def trace_line(frame: FrameType, *_: Any) -> Callable[..., Any]:
            nonlocal reached
            if frame.f_lasti < reached:
                call()
            reached = frame.f_lasti
            return trace_line

        is_own = f"{frame.f_globals.get('__name__')}.".startswith(f"{package}.")
        return trace_line if is_own else None

    return trace_call


def _require_success(report: Report) -> None:
    __tracebackhide__ = True
    faults = [*report.problems, *(f"{note.uri}: {note.reason}" for note in report.failures)]
    _require(report.ok, f"The crawl of a sound source failed: {'; '.join(faults)}")


def _require(condition: object, message: str) -> None:
    # Not `assert`, which -O would remove.
    __tracebackhide__ = True
    if not condition:
        raise AssertionError(message)
