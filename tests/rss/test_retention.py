"""The time of first sight, and `rss.keep`."""

import shutil
import time
from email.utils import formatdate

import pytest

import esx

DAY = 24 * 3600
WEEK = {"rss.keep": "7d"}


def dated(name, days_ago):
    date = formatdate(time.time() - days_ago * DAY)
    return f"<guid>{name}</guid><title>{name}</title><pubDate>{date}</pubDate>"


@pytest.fixture
def wait(monkeypatch):
    """`wait(days)` moves this process's clock on."""

    def wait(days):
        now = time.time
        monkeypatch.setattr(time, "time", lambda: now() + days * DAY)

    return wait


def first_seen(index):
    return {entry["title"]: entry["firstSeen"] for entry in index.entries}


def test_first_sight_outlasts_edits_restarts_and_the_ledger(site, index, rss, wait, esx_home):
    server = site({"/feed": rss("a")})
    index.poll(f"{server.url}/feed")
    (first,) = first_seen(index).values()
    wait(1)
    server.routes["/feed"] = rss("b", "<guid>a</guid><title>edited</title>")
    index.poll(f"{server.url}/feed")
    before = first_seen(index)
    assert before["edited"] == first < before["b"]
    wait(1)
    shutil.rmtree(esx_home)
    assert index.poll(f"{server.url}/feed", restart=True).indexed == 2
    assert first_seen(index) == before
    later = {"query": {"range": {"firstSeen": {"gt": first}}}}
    assert index.cluster.request("POST", f"/{index.name}/_count", later)["count"] == 1


def test_first_sight_outlasts_a_new_key(site, index, rss, wait):
    server = site({"/feed": rss("a")})
    index.poll(f"{server.url}/feed?token=first-0123456789")
    before = first_seen(index)
    wait(1)
    index.poll(f"{server.url}/feed?token=second-0123456789")
    assert first_seen(index) == before


def test_entries_go_at_their_age_and_do_not_come_back(site, index, rss, wait):
    server = site({"/feed": rss(dated("old", 9), dated("recent", 5), "undated")}, etag=True)
    url = f"{server.url}/feed"
    index.poll(url, settings=WEEK)
    assert index.titles == ["recent", "undated"]
    wait(3)
    assert index.poll(url, settings=WEEK, dry_run=True).deleted == 1
    assert index.titles == ["recent", "undated"]
    report = index.poll(url, settings=WEEK)
    assert (report.deleted, report.unchanged, index.titles) == (1, 1, ["undated"])
    wait(5)
    server.routes["/feed"] = rss("new", dated("recent", 0), "undated")
    for restart in (False, True):
        assert index.poll(url, settings=WEEK, restart=restart).ok
        assert index.titles == ["new"]


def test_a_date_that_stands_for_none_does_not_age_an_entry(site, index, rss):
    years = ["0001", "1900", "1970"]
    items = [f"<title>{y}</title><pubDate>01 Jan {y} 00:00:00 +0000</pubDate>" for y in years]
    index.poll(site({"/feed": rss(*items)}).url + "/feed", settings=WEEK)
    assert index.titles == years


def test_entries_that_left_a_feed_or_whose_feed_fails_go_too(site, index, rss, wait, esx_home):
    server = site({"/feed": rss(dated("old", 9), dated("recent", 5))})
    index.poll(f"{server.url}/feed")
    shutil.rmtree(esx_home)
    server.routes["/feed"] = rss("new")
    index.poll(f"{server.url}/feed", settings=WEEK)
    assert index.titles == ["new", "recent"]
    wait(3)
    del server.routes["/feed"]
    assert not index.poll(f"{server.url}/feed", settings=WEEK).ok
    assert index.titles == ["new"]


def test_a_new_age_that_would_empty_the_index_must_be_confirmed(site, index, rss, wait):
    server = site({"/feed": rss(*(dated(f"e{n}", 3) for n in range(30)))})
    url = f"{server.url}/feed"
    index.poll(url, settings=WEEK)
    report = index.poll(url, settings={"rss.keep": "7m"})
    assert "--allow-mass-delete" in report.problems[0]
    assert len(index.titles) == 30
    wait(5)
    assert index.poll(url, settings=WEEK).deleted == 30


def test_an_export_keeps_first_sight_and_leaves_out_old_entries(site, rss, wait, tmp_path):
    server, export = site({"/feed": rss(dated("old", 9), "undated")}), tmp_path / "out.ndjson"
    texts = []
    for _ in range(2):
        esx.crawl(f"{server.url}/feed", connector="rss", to=str(export), settings=WEEK, workers=1)
        texts.append(export.read_text())
        wait(1)
    assert texts[0] == texts[1]
    assert "firstSeen" in texts[0] and '"old"' not in texts[0]


@pytest.mark.parametrize("age", [30, "30", "0d", "a month"])
def test_an_age_needs_a_unit(index, age):
    with pytest.raises(esx.UsageError, match=r"rss\.keep"):
        index.poll("http://127.0.0.1:9/feed", settings={"rss.keep": age})
