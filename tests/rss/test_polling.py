import calendar
import json
import subprocess
import sys
import threading
import time

import pytest

import esx as api
from esx.config.assemble import assemble

MONDAY = calendar.timegm((2024, 3, 4, 0, 0, 0))
URL = "http://feeds.test/f"


@pytest.mark.parametrize("validator", ["etag", "last_modified"])
def test_an_unchanged_feed_is_not_downloaded(rss, site, index, validator):
    host = site({"/f": rss("a")}, **{validator: True})
    index.poll(f"{host.url}/f")
    report = index.poll(f"{host.url}/f")
    assert (report.indexed, report.unchanged, host.requests[-1].status) == (0, 1, 304)


def test_a_feed_needs_no_content_type(rss, site, index):
    def reply(title, encoding):
        feed = f'<?xml version="1.0" encoding="{encoding}"?>{rss(title)}'
        return 200, {"Content-Type": ""}, feed.encode(encoding)

    host = site({"/a": reply("It\u2019s", "utf-8"), "/b": reply("Привет", "windows-1251")})
    index.poll(f"{host.url}/a", f"{host.url}/b")
    assert index.titles == ["It\u2019s", "Привет"]


def test_a_trickling_feed_meets_a_deadline_and_the_rest_are_indexed(rss, site, index):
    def trickle():
        while True:
            yield b" "
            time.sleep(1)

    host = site({"/slow": lambda _: (200, {}, trickle()), "/bad": "<rss><chan", "/ok": rss("a")})
    urls = [host.url + path for path in host.routes]
    report = index.poll(urls, settings={"limits.download_time": "3s"})
    reasons = {failure.uri: failure.reason for failure in report.failures}
    assert "download_time" in reasons[urls[0]]
    assert "malformed" in reasons[urls[1]]
    assert index.titles == ["a"]


def test_a_stalled_host_with_many_feeds_holds_up_no_other(rss, site, index):
    released, waits = threading.Event(), []

    def stall(_):
        waits.append(released.wait(20))
        released.set()
        return rss()

    def answer(_):
        if len(healthy.requests) == 290:
            released.set()
        return rss()

    stalled, healthy = site({"*": stall}), site({"*": answer})
    urls = [f"{stalled.url}/{n}" for n in range(300)] + [f"{healthy.url}/{n}" for n in range(290)]
    assert index.poll(urls, name="job", settings={"rss.concurrency": 4, "rss.per_host": 2}).ok
    assert all(waits)


def test_a_dead_host_is_given_up_for_the_pass(site, index):
    dead = site({"*": None})
    report = index.poll([f"{dead.url}/{n}" for n in range(100)], name="job")
    assert report.failed == 100
    assert len(set(dead.paths)) < 60


def test_a_feed_past_the_size_limit_fails(rss, site, index):
    host = site({"/f": rss("a" * 5000)})
    report = index.poll(f"{host.url}/f", settings={"limits.download_size": "1kb"})
    assert "download_size" in report.failures[0].reason


def hours(*numbers):
    return f"<skipHours>{''.join(f'<hour>{n}</hour>' for n in numbers)}</skipHours>"


@pytest.mark.parametrize(
    ("channel", "own", "failures", "minutes"),
    [
        ("", {}, 0, 15),
        ("", {"update_rate": 120_000}, 0, 2),
        ("<ttl>60</ttl>", {"update_rate": "5m"}, 0, 60),
        ("<ttl>60</ttl>", {"update_rate": "5m", "ignore_ttl": True}, 0, 5),
        ("<ttl>0</ttl>", {}, 0, 15),
        ("<ttl>soon</ttl>", {}, 0, 15),
        (hours(24, 1, 2, 9), {}, 0, 180),
        (hours(0) + "<skipDays><day>Monday</day><day>tuesday</day></skipDays>", {}, 0, 49 * 60),
        (hours(*range(24)), {}, 0, 15),
        ("", {}, 1, 30),
        ("", {}, 3, 120),
        ("", {}, 5000, 360),
    ],
)
def test_when_a_feed_is_next_due(rss, reading, channel, own, failures, minutes):
    _, _, plan = assemble(connector="rss", overrides={"rss.feeds": [{"url": URL, **own}]})
    memo = reading(rss(channel=channel)).memo
    due = plan.next_visit(api.Visit(api.Resource(URL), memo, failures, MONDAY))
    assert due == MONDAY + 60 * minutes


def test_run_polls_each_feed_on_its_own_schedule(rss, site, esx, tmp_path):
    link = '<html><link rel="alternate" type="application/atom+xml" href="/found">'
    hourly = rss("a", channel="<ttl>60</ttl>")
    host = site({"/ttl": hourly, "/forced": hourly, "/page": link, "/found": rss("b")}, etag=True)
    feeds = [
        {"url": f"{host.url}/ttl", "update_rate": "200ms"},
        {"url": f"{host.url}/forced", "update_rate": "200ms", "ignore_ttl": True},
        {"url": f"{host.url}/page", "update_rate": "200ms"},
    ]
    (tmp_path / "news.json").write_text(json.dumps({"type": "rss", "rss": {"feeds": feeds}}))
    assert esx("run", "news.json", "--to", "local", "--loop", 7).returncode == 0
    assert host.paths.count("/ttl") == 1
    assert host.paths.count("/forced") > 1
    assert host.paths.count("/found") > 1


def test_many_slow_feeds_fit_within_a_low_limit_on_open_files(rss, site, esx, tmp_path):
    def slow(request):
        time.sleep(0.3)
        return rss(request.path[1:])

    hosts = [site({"*": slow}) for _ in range(20)]
    outlines = "".join(f'<outline xmlUrl="{hosts[n % 20].url}/{n}"/>' for n in range(400))
    (feeds := tmp_path / "feeds.opml").write_text(f"<opml><body>{outlines}</body></opml>")
    command = [sys.executable, "-m", "esx", "crawl", "--connector", "rss", feeds, "--json"]
    limited = ["sh", "-c", 'ulimit -n 256 && exec "$@"', "sh", *command]
    done = subprocess.run(limited, env=esx.environment(), capture_output=True, check=False)
    assert (done.returncode, json.loads(done.stdout)["indexed"]) == (0, 400)


def test_a_notice_to_wait_is_a_failure(rss, site, index):
    host = site({"/f": (202, {}, rss())})
    assert "202" in index.poll(f"{host.url}/f").failures[0].reason
