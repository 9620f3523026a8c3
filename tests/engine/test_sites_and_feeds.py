"""What counts as proof on a site, and what time and plugins may change in a crawl."""

import time

import pytest

import esx
from esx.config.assemble import assemble
from esx.engine.context import Options
from esx.engine.run import Pass
from support.stores import LocalStore, lose_ledgers, write_plugin


def html(text, *links, head=""):
    anchors = "".join(f'<a href="{link}"></a>' for link in links)
    return f"<html><head><title>{text}</title>{head}</head><body><p>{text}</p>{anchors}"


def feed(*titles):
    items = "".join(f"<item><guid>{title}</guid><title>{title}</title></item>" for title in titles)
    return f'<rss version="2.0"><channel><title>News</title>{items}</channel></rss>'


def titles(store):
    return sorted(source["title"] for source in store.sources())


@pytest.fixture
def server(site):
    pages = {"/": html("home", "/hub"), "/hub": html("hub", "/a", "/b")}
    return site(pages | {"/a": html("a"), "/b": html("b")})


@pytest.fixture
def visit(server):
    return lambda **options: esx.crawl(
        server.url + "/", connector="web", name="docs", workers=1, **options
    )


@pytest.fixture
def shift_clock(monkeypatch):
    real = time.time
    return lambda seconds: monkeypatch.setattr(time, "time", lambda: real() + seconds)


def test_one_pass_without_a_link_costs_no_page_that_still_answers(server, visit, local):
    visit()
    hub = server.routes["/hub"]
    for _ in range(2):
        server.routes["/hub"] = html("database error")
        report = visit()
        assert (report.ok, report.deleted, report.indexed + report.unchanged) == (True, 0, 4)
        assert "2 of the pages" in report.notices[0]
        server.routes["/hub"] = hub
        assert visit().notices == []
    assert titles(local) == ["a", "b", "home", "hub"]


def test_an_unlinked_page_goes_at_once_if_gone_and_else_on_the_second_pass(server, visit, local):
    visit()
    server.routes["/hub"] = html("hub")
    del server.routes["/a"]
    assert visit().deleted == 1
    assert titles(local) == ["b", "home", "hub"]
    assert visit().deleted == 1
    assert titles(local) == ["home", "hub"]


def test_an_unlinked_page_goes_even_if_no_ledger_outlasts_a_run(server, visit, local, esx_home):
    visit()
    server.routes["/hub"] = html("hub", "/a")
    for left in (["a", "b", "home", "hub"], ["a", "home", "hub"]):
        lose_ledgers(esx_home)
        assert visit().ok
        assert titles(local) == left


def test_a_page_that_is_newly_excluded_goes_at_once_and_is_not_fetched(server, visit, local):
    visit()
    server.requests.clear()
    visit(settings={"web.excludes": ["*/b"]})
    assert titles(local) == ["a", "home", "hub"]
    assert "/b" not in server.paths


@pytest.mark.parametrize(("pause", "asked_again"), [(600, False), (7200, True), (-7200, True)])
def test_an_unfinished_crawl_is_trusted_for_an_hour(
    server, visit, tmp_path, shift_clock, pause, asked_again
):
    stop = tmp_path / "stop"
    plugin = write_plugin(
        tmp_path / "stop.py",
        f"""
        @esx.hookimpl
        def index(operations):
            if os.path.exists({str(stop)!r}) and any(b'/b"' in op.source for op in operations):
                time.sleep(0.3)
                raise esx.Unavailable("away")
        """,
    )
    options = {"plugins": [plugin], "settings": {"elasticsearch.bulk_size": 1}}
    stop.touch()
    assert not visit(**options).ok
    stop.unlink()
    server.requests.clear()
    shift_clock(pause)
    report = visit(**options)
    assert report.ok
    assert "resumed" in report.notices[0]
    assert ("/hub" in server.paths) is asked_again


def test_feeds_are_still_polled_after_the_clock_is_set_back(site, local, shift_clock):
    server = site({"/feed.xml": feed("one")})

    def scheduled_pass():
        parts = assemble([server.url + "/feed.xml"], connector="rss", name="docs")
        return Pass(*parts, Options(workers=1, only_due=True)).run()

    scheduled_pass()
    server.routes["/feed.xml"] = feed("two", "one")
    assert scheduled_pass().indexed == 0
    shift_clock(-7200)
    assert scheduled_pass().indexed == 1


def test_a_plugin_that_splits_pages_changes_neither_links_nor_noindex(
    server, visit, local, tmp_path
):
    server.routes["/b"] = html("b", head='<meta name="robots" content="noindex">')
    plugin = write_plugin(
        tmp_path / "halves.py",
        """
        @esx.hookimpl
        def extract(content):
            for half in "12":
                yield esx.Document(content.url + half, {"title": content.name + half})
        """,
    )
    assert visit(plugins=[plugin]).ok
    assert titles(local) == ["1", "2", "a1", "a2", "hub1", "hub2"]


def test_a_feed_entry_that_a_plugin_drops_or_moves_is_deleted(site, local, tmp_path, esx_home):
    server = site({"/feed.xml": feed("old", "kept", "spam", "sport")})

    def poll(**options):
        return esx.crawl(server.url + "/feed.xml", connector="rss", name="docs", **options)

    poll()
    server.routes["/feed.xml"] = feed("kept", "spam", "sport")
    plugin = write_plugin(
        tmp_path / "sort.py",
        """
        @esx.hookimpl
        def map(document):
            if document.fields["title"] == "spam":
                document.drop()
            elif document.fields["title"] == "sport":
                document.index = "sport"
        """,
    )
    assert poll(plugins=[plugin]).deleted == 2
    assert titles(local) == ["kept", "old"]
    assert titles(LocalStore(esx_home, "sport")) == ["sport"]
