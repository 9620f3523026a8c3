"""Our four connectors pass the conformance suite, and faulty ones do not."""

import json
from contextlib import contextmanager

import pytest

from esx.testing import Conformance

CSW = 'xmlns="http://www.opengis.net/cat/csw/2.0.2" xmlns:dc="http://purl.org/dc/elements/1.1/"'


class Files(Conformance):
    def put(self, key, text):
        (self.folder / f"{key}.txt").write_text(text)

    def remove(self, key):
        (self.folder / f"{key}.txt").unlink()


# Each connector's own folder of tests has a further run of the suite.
@pytest.mark.extended
class Served(Conformance):
    """Items on a loopback server, whose `page` says how they are shown."""

    @pytest.fixture(autouse=True)
    def serve(self, site):
        self.items, self.refusing = {}, False
        # 403, since a 5xx would be retried for a while.
        server = site({"*": lambda request: 403 if self.refusing else self.page(request)})
        self.source = f"{server.url}/"

    def put(self, key, text):
        self.items[key] = text

    def remove(self, key):
        del self.items[key]

    @contextmanager
    def failing(self):
        self.refusing = True
        yield
        self.refusing = False


class TestFs(Files):
    connector = "fs"


class TestFileAsSource(Conformance):
    connector = "rss"
    append_only = True

    def setup_method(self):
        super().setup_method()
        self.source, self.items = str(self.folder / "feed.xml"), {}

    def put(self, key, text):
        self.items[key] = f"<item><guid>{key}</guid><title>{key}</title><description>{text}"
        self.remove(None)

    def remove(self, key):
        self.items.pop(key, None)
        items = "".join(f"{item}</description></item>" for item in self.items.values())
        (self.folder / "feed.xml").write_text(f"<rss><channel>{items}</channel></rss>")


class TestRss(Served):
    connector = "rss"
    append_only = True

    def page(self, request):
        entries = "".join(
            f"<item><guid>{key}</guid><title>{key}</title><description>{text}</description></item>"
            for key, text in self.items.items()
        )
        return f'<rss version="2.0"><channel><title>News</title>{entries}</channel></rss>'


class TestWeb(Served):
    connector = "web"

    def page(self, request):
        if request.path == "/":
            return "<title>Home</title>" + "".join(f'<a href="{k}">{k}</a>' for k in self.items)
        key = request.path[1:]
        return f"<title>{key}</title><p>{self.items[key]}" if key in self.items else 404


class TestCsw(Served):
    connector = "csw"

    def page(self, request):
        asked = request.target + request.body.decode()
        if "GetRecordById" in asked:
            name, inner = "GetRecordByIdResponse", self.records(k for k in self.items if k in asked)
        elif "GetRecords" in asked:
            counts = f'numberOfRecordsMatched="{len(self.items)}" nextRecord="0"'
            name = "GetRecordsResponse"
            inner = f"<SearchResults {counts}>{self.records(sorted(self.items))}</SearchResults>"
        else:
            name, inner = "Capabilities", ""
        return 200, {"Content-Type": "application/xml"}, f"<{name} {CSW}>{inner}</{name}>"

    def records(self, keys):
        record = "<Record><dc:identifier>{}</dc:identifier><dc:title>{}</dc:title></Record>"
        return "".join(record.format(key, self.items[key]) for key in keys)


# The faulty connectors below are variations of this one.
SOUND = """
import os, random, time
from pathlib import Path
from esx import *

plan = {plan}

@hookimpl
def discover(source):
    for position, path in enumerate(sorted({listing})):
        yield Resource(str(path), {version}, meta=dict(position=position))

@hookimpl
def extract(content):
    yield Document({id}, dict(content=content.read().decode(), **{extra}))
"""
SOUND_PARTS = {
    "plan": "Plan()",
    "listing": "Path(source).iterdir()",
    "version": "path.read_text()",
    "id": "content.name",
    "extra": "{}",
}


@pytest.mark.parametrize(
    ("fault", "test", "message"),
    [
        ({"id": "str(random.random())"}, "ids_are_stable", "another id"),
        ({"id": "str(content.resource.meta['position'])"}, "ids_are_stable", "another id"),
        ({"id": "'same'", "listing": "[*Path(source).iterdir()][:1]"}, "ids_are", "No document"),
        ({"id": "content.resource.version"}, "an_edit", "changed its document's id"),
        ({"version": "str(path.stat().st_size)"}, "an_edit", "was not noticed"),
        ({"version": "str(time.time())", "extra": "{'at': time.time()}"}, "an_unch", "Nothing"),
        ({"plan": "Plan(append_only=True)"}, "additions", "removed item is still"),
        ({"listing": "Path(source).glob('*')"}, "a_failing", "cost documents"),
        (
            {"listing": "Path(source).glob('*')", "plan": "Plan(append_only=True)"},
            "a_failing",
            "reported as a success",
        ),
        ({"extra": "1 / 0"}, "an_unch", "ZeroDivisionError"),
    ],
)
def test_a_faulty_connector_fails_the_suite(install, fault, test, message):
    install("faulty", SOUND.format(**SOUND_PARTS | fault))
    with pytest.raises(AssertionError, match=message):
        run_suite(test, append_only=False)


def test_a_connector_that_deletes_fails_as_append_only(install):
    install("faulty", SOUND.format(**SOUND_PARTS))
    run_suite("additions", append_only=False)
    with pytest.raises(AssertionError, match="'aardvark' was lost"):
        run_suite("additions", append_only=True)


# Reads a journal of changes from its cursor, or else the items, two to a page.
FEED = """
import json
from pathlib import Path
from esx import *

plan = Plan()

def read(source):
    return json.loads(Path(source, "journal").read_text())

def pages(source):
    last = ""
    while page := sorted(i for i in dict(read(source)).items() if i[1] and i[0] > last)[:2]:
        yield from page
        last = page[-1][0]

def pages_by_position(source):
    start = 0
    while page := sorted(i for i in dict(read(source)).items() if i[1])[start : start + 2]:
        yield from page
        start += 2

@hookimpl
def discover(source, job, cursor):
    mine = Path(source, "position")
    # Begin.
    end = len(read(source))
    for key, text in pages(source) if cursor is None else read(source)[cursor:]:
        yield Resource(key, text, data=text.encode()) if text else Gone(uri=key)
    yield Cursor(end)
"""
IN_A_FILE = {
    "# Begin.": "cursor = int(mine.read_text()) if mine.exists() else None",
    "yield Cursor(end)": "mine.write_text(str(end)); yield Cursor(end)",
}
IN_A_MEMO = {
    "# Begin.": "cursor = job.memo(source).get('end')",
    "yield Cursor(end)": "yield Memo(dict(end=end)); yield Cursor(end)",
}
TAKEN_LATE = {"Cursor(end)": "Cursor(len(read(source)))"}
BY_POSITION = {"in pages(source)": "in pages_by_position(source)"}
ALL_AT_ONCE = {"(source) if cursor": "(source)] if cursor", "text in pages": "text in [*pages"}
FETCHED = {
    ", data=text.encode())": ")",
    "plan = Plan()": "@hookimpl\ndef fetch(resource):\n"
    "    text = dict(read(resource.source))[resource.uri]\n"
    "    return Content(resource, text.encode()) if text else Gone()",
}
NO_CURSOR = {"yield Cursor(end)": "pass"}
WITHOUT_DELETES = {"else Gone(uri=key)": "else Cursor(end)"}


class Journal(Conformance):
    def put(self, key, text):
        path = self.folder / "journal"
        journal = json.loads(path.read_text()) if path.exists() else []
        path.write_text(json.dumps([*journal, [key, text]]))

    def remove(self, key):
        self.put(key, None)


def feed(changes):
    code = FEED
    for old, new in changes.items():
        assert old in code
        code = code.replace(old, new)
    return code


class TestFeed(Journal):
    @pytest.fixture(autouse=True)
    def _script(self, script):
        self.connector = script(FEED, "feed.py")


@pytest.mark.parametrize(
    ("fault", "test", "message"),
    [
        (IN_A_FILE, "a_dry_run", "After a dry run.*Keep no position"),
        (IN_A_FILE, "a_lost_index", "After a lost index"),
        (IN_A_FILE, "a_kill", "killed"),
        (IN_A_MEMO, "a_kill", "killed"),
        (TAKEN_LATE, "a_source_may", "changed while it was listed"),
        (TAKEN_LATE | FETCHED, "an_item_may", "Take a cursor's value before"),
        (BY_POSITION, "a_source_may", "is missing from the index. Page by key"),
        (BY_POSITION | NO_CURSOR, "a_source_may", "an item that exists was deleted"),
        (BY_POSITION | ALL_AT_ONCE, "pages_may", "changed while it was listed"),
        (WITHOUT_DELETES, "additions", "removed item is still"),
    ],
)
def test_a_faulty_change_feed_fails_the_suite(install, fault, test, message):
    install("faulty", feed(fault))
    with pytest.raises(AssertionError, match=message):
        run_suite(test, append_only=False, kind=Journal)


def run_suite(test, append_only, kind=Files):
    [name] = [name for name in dir(kind) if name.startswith(f"test_{test}")]
    suite = kind()
    suite.connector, suite.append_only = "faulty", append_only
    suite.setup_method()
    try:
        getattr(suite, name)()
    finally:
        suite.teardown_method()
