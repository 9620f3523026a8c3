"""Passes over a source that says what has changed."""

import json
import os
import sqlite3
from contextlib import closing
from unittest import mock

import pytest

import esx as package
from esx.ledger import integrity
from esx.ledger.database import Database
from esx.targets.local import LocalTarget
from support.stores import ClusterStore, lose_ledgers

# Replays a log of [key, text] from its cursor. No text means gone, and a few texts are orders.
CONNECTOR = """
import json, os
from pathlib import Path
import esx

class Settings(esx.Settings, frozen=True):
    shelf: str = ""

@esx.hookimpl
def discover(source, cursor):
    log = json.loads(Path(source, "log").read_text())
    with open(source + "/asked", "a") as asked:
        print(json.dumps(cursor), file=asked)
    if cursor is None:
        log, end = [item for item in dict(log).items() if item[1] and item[0] != "!"], len(log)
    else:
        log, end = log[cursor:], len(log)
    for key, text in log:
        if text == "expire":
            raise esx.CursorExpired
        elif text == "break":
            if os.path.exists(source + "/broken"):
                raise esx.Unavailable("the feed broke off")
        elif text == "private":
            yield esx.Skipped("private", key)
        elif text:
            yield esx.Resource(key, text, data=text.encode())
        else:
            yield esx.Gone(uri=key.rstrip("*"), prefix=key.endswith("*"))
    yield esx.Cursor(end)

@esx.hookimpl
def extract(content):
    text, source = content.read().decode(), content.resource.source
    if text.startswith("bad") and os.path.exists(source + "/broken"):
        raise esx.ItemError("not now")
    for link in text.split(">")[1:]:
        yield esx.Resource(link, "1", data=link.encode())
    twin = text if text.startswith("twin") else None
    fields = {"key": content.resource.uri, "content": text}
    yield esx.Document(content.resource.uri, fields, duplicate_key=twin)
"""


class Feed:
    def __init__(self, root, store):
        self.root, self.store, self.log = root, store, []
        self.broken = root / "broken"
        self.connector = root.with_name("feed.py")
        self.connector.write_text(CONNECTOR)

    def sync(self, *changes, **options):
        self.log += changes
        (self.root / "log").write_text(json.dumps(self.log))
        (self.root / "asked").write_text("")
        options = {"to": self.store.to, "workers": 1} | options
        return package.crawl(self.root, connector=self.connector, **options)

    @property
    def asked(self):
        return [json.loads(line) for line in (self.root / "asked").read_text().splitlines()]

    @property
    def texts(self):
        return {source["key"]: source["content"] for source in self.store.sources()}


@pytest.fixture
def feed(root, local):
    feed = Feed(root, local)
    assert feed.sync(("a", "one"), ("b", "two"), ("c", "three")).indexed == 3
    assert feed.asked == [None]
    return feed


def test_what_is_not_named_is_kept_and_gone_deletes(root, store):
    feed = Feed(root, store)
    feed.sync(("a", "one"), ("ab", "two"), ("c", "three"), ("d/1", "x"), ("d/2", "y"))
    report = feed.sync(("a", None), ("c", "new"), ("e", "added"), ("never", None), ("d/*", None))
    assert feed.asked == [5]
    assert (report.ok, report.indexed, report.unchanged, report.deleted) == (True, 2, 1, 3)
    assert feed.texts == {"ab": "two", "c": "new", "e": "added"}
    assert (feed.sync().unchanged, feed.asked) == (3, [10])


def test_the_last_word_on_a_uri_wins(feed):
    changes = [("a", None), ("a", "back"), ("b", "edited"), ("b", None), ("c", "first")]
    changes += [("d", "public"), ("e", "private"), ("x", None)]
    changes += [("c", "second"), ("d", "private"), ("e", "public")]
    assert feed.sync(*changes).ok
    assert feed.texts == {"a": "back", "c": "second", "e": "public"}


def test_a_dry_run_and_an_export_leave_the_cursor(feed, tmp_path):
    assert feed.sync(("a", "new"), ("b", None), dry_run=True).deleted == 1
    for _ in range(2):
        assert feed.sync(to=tmp_path / "out.ndjson").indexed == 2
        assert feed.asked == [None]
    feed.sync()
    assert (feed.asked, feed.texts) == ([3], {"a": "new", "c": "three"})


def lose_a_document(feed):
    with closing(sqlite3.connect(feed.store.path)) as index, index:
        index.execute("DELETE FROM documents WHERE number = 2")


@pytest.mark.parametrize("cause", ["restart", "settings", "code", "ledger", "index", "document"])
def test_everything_is_listed_when_the_cursor_cannot_be_trusted(feed, esx_home, cause):
    options = {"restart": {"restart": True}, "settings": {"settings": {"feed.shelf": "b"}}}
    match cause:
        case "code":
            feed.connector.write_text(CONNECTOR + "\n# edited")
        case "ledger":
            lose_ledgers(esx_home)
        case "index":
            feed.store.drop()
        case "document":
            lose_a_document(feed)
    assert feed.sync(("a", None), **options.get(cause, {})).ok
    assert (feed.asked, feed.texts) == ([None], {"b": "two", "c": "three"})


def test_a_full_listing_that_breaks_off_is_made_again(feed):
    feed.store.drop()
    feed.broken.touch()
    assert not feed.sync(("z", "break")).ok
    feed.broken.unlink()
    assert feed.sync().ok
    assert (feed.asked, len(feed.texts)) == ([None], 3)


@pytest.mark.parametrize("before", [[], [("a", "edited"), ("d", "brief")]])
def test_an_expired_cursor_has_everything_listed(feed, before):
    assert feed.sync(*before, ("!", "expire"), ("a", None), ("d", None), ("b", "new")).ok
    assert (feed.asked, feed.texts) == ([3, None], {"b": "new", "c": "three"})
    feed.sync()
    assert feed.asked == [len(feed.log)]


def test_a_total_that_the_changes_do_not_explain_has_everything_listed(feed):
    code = CONNECTOR.replace("Cursor(end)", "Cursor(end, int(os.environ['TOTAL']))")
    feed.connector.write_text(code)
    with mock.patch.dict(os.environ, TOTAL="3"):
        feed.sync()
        feed.sync(("a", None), ("d", "four>link"))
        assert feed.asked == [3]
        feed.log[1] = ("b", None)
        assert feed.sync(("e", "five")).deleted == 1
    assert (feed.asked, feed.texts.keys()) == ([5, None], {"c", "d", "e", "link"})


def test_a_full_listing_that_a_total_called_for_is_made_again_after_a_kill(feed):
    code = CONNECTOR.replace("Cursor(end)", "Cursor(end, len(dict(whole)))")
    feed.connector.write_text(code.replace("log = json", "log = whole = json"))
    feed.sync(("a", "one"))
    feed.log[0] = ("d", "unannounced")
    with mock.patch.object(LocalTarget, "write", side_effect=KeyError), pytest.raises(KeyError):
        feed.sync()
    assert feed.sync().ok
    assert feed.texts["d"] == "unannounced"


def test_a_feed_that_breaks_off_is_asked_for_the_same_changes(feed):
    feed.broken.touch()
    assert not feed.sync(("a", None), ("!", "break"), ("b", "new")).ok
    feed.broken.unlink()
    assert feed.sync().ok
    assert (feed.asked, feed.texts) == ([3], {"b": "new", "c": "three"})


def test_failed_items_are_tried_again_though_the_feed_moves_on(feed):
    feed.broken.touch()
    assert feed.sync(("a", "bad edit"), ("d", "bad"), ("e", "bad"), ("f", "bad")).failed == 4
    assert feed.sync(("e", None), ("f", "mended")).failed == 2
    assert feed.asked == [7]
    feed.broken.unlink()
    assert feed.sync().indexed == 2
    assert feed.texts == {"a": "bad edit", "b": "two", "c": "three", "d": "bad", "f": "mended"}
    assert (feed.sync().indexed, feed.asked) == (0, [9])


def test_a_document_that_the_cluster_refused_is_sent_again(root, one_cluster):
    feed = Feed(root, ClusterStore(one_cluster))
    mappings = {"properties": {"content": {"type": "integer"}}}
    one_cluster.request("PUT", f"/{feed.store.name}", {"mappings": mappings})
    assert feed.sync(("a", "1"), ("b", "words")).failed == 1
    [failure] = feed.sync().failures
    assert (feed.asked, failure.uri, "words" in failure.reason) == ([2], "b", True)


def test_withheld_deletes_are_named_again(feed):
    keys = [f"n{number}" for number in range(30)]
    feed.sync(*((key, "text") for key in keys))
    report = feed.sync(*((key, None) for key in keys))
    assert "from 33 documents to 3" in report.problems[0]
    assert feed.sync(allow_mass_delete=True).deleted == 30
    assert feed.asked == [33]


def test_linked_resources_last_as_long_as_a_link(feed):
    feed.sync(("a", "one>x>y>c"), ("b", "two>y>z"))
    feed.sync(("d", "four"))
    assert feed.texts.keys() == set("abcdxyz")
    feed.sync(("a", None), ("b", "two>y"))
    assert feed.texts == {"b": "two>y", "c": "three", "d": "four", "y": "y"}


def test_a_duplicate_takes_the_place_of_its_original(feed):
    feed.sync(("d", "twin"), ("dd", "twin"))
    assert feed.sync().ok
    assert "dd" not in feed.texts
    assert feed.sync(("d", None)).ok
    assert (feed.texts["dd"], "d" in feed.texts) == ("twin", False)

    # The bytes of a resource that is displaced later are not on record, so they must be listed.
    feed.sync(("e", "twin"))
    feed.sync(("e", None))
    assert feed.sync().ok
    assert (feed.texts["dd"], "e" in feed.texts) == ("twin", False)


def test_the_work_of_a_pass_does_not_grow_with_the_ledger(feed, monkeypatch):
    steps, begin = [], Database.__init__

    def counting(self, connection):
        connection.set_progress_handler(lambda: steps.append(1), 10)
        begin(self, connection)

    def work(round):
        steps.clear()
        gone = [(f"n{round}-{number}", None) for number in range(25)]
        assert feed.sync(("a", f"edit {round}"), (f"new{round}", "text"), *gone).deleted == 25
        return len(steps)

    monkeypatch.setattr(Database, "__init__", counting)
    feed.sync(*((f"n{number % 2}-{number // 2}", "text") for number in range(200)))
    small = work(0)
    feed.sync(*((f"m{number}", "text") for number in range(3000)))
    assert work(1) < 1.2 * small


def test_a_large_ledger_with_a_cursor_is_not_read_whole(feed, esx_home, monkeypatch):
    monkeypatch.setattr(integrity, "_LARGE", 0)
    feed.sync()
    with monkeypatch.context() as patch:
        patch.setattr(integrity, "_checksum", None)
        patch.setattr(integrity, "examine", None)
        assert feed.sync(("a", "new")).indexed == 1
    [ledger] = esx_home.glob("jobs/*/ledger.sqlite")
    ledger.write_bytes(ledger.read_bytes()[:9000])
    assert feed.sync().ok
    assert (feed.asked, len(feed.texts)) == ([None], 3)


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("esx.Cursor(end)", "esx.Cursor({1, 2})", "A Cursor must be JSON"),
        ("esx.Cursor(end)", "esx.Gone('a')", "Write Gone(uri=...)"),
        ("(source, cursor):", "(source):\n    cursor = None", "no argument named cursor"),
    ],
)
def test_a_connectors_mistake_gets_one_line_and_deletes_nothing(feed, old, new, message):
    feed.connector.write_text(CONNECTOR.replace(old, new))
    [problem] = feed.sync(("b", None)).problems
    assert (message in problem, len(feed.texts)) == (True, 3)
