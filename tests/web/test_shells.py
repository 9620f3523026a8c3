"""web.render, as far as it needs no browser."""

import sys

import pytest

import esx
from esx_web import shells

SCRIPT = "<script src=app.js></script>"
PROSE = "<p>" + "A sentence of some length, such as any article is made of. " * 40


@pytest.mark.parametrize(
    ("markup", "expected"),
    [
        (f"<div id=root></div>{SCRIPT}", True),
        (f"<div id=app>加载中...</div>{SCRIPT}", True),
        (f"<h1>Shop</h1><div class=list>Loading products…</div>{SCRIPT}", True),
        (f"<script>{PROSE}</script><noscript>{PROSE}</noscript>", True),
        (f"<main id=app></main><footer>{PROSE}</footer>{SCRIPT}", True),
        (f"<h1>Shop</h1><div id=content> </div>{SCRIPT}", True),
        (f"<header><h1>Shop</h1></header><main></main>{SCRIPT}", True),
        (f"<h1>Shop</h1><div class=spinner></div>{SCRIPT}", True),
        (f"<div id=root>You need to enable JavaScript to run this app.</div>{SCRIPT}", True),
        (f"<div id=root><p>Loading the application, please wait</div>{SCRIPT}", True),
        (f"<img src=/img/loading.gif>{SCRIPT}", True),
        (f"<img src=/photos/1.jpg>{SCRIPT}", False),
        (f"<h1>Shop</h1><div class=spinner hidden></div>{SCRIPT}", False),
        (f"<div id=root>{PROSE}</div>{SCRIPT}", False),
        (f"<h1>Loading docks</h1><p>Open till five.{SCRIPT}", False),
        ("<div id=root></div><script type=application/ld+json>{}</script>", False),
        ("<script>location.replace('/new')</script>", False),
    ],
    ids=range(17),
)
def test_a_shell_is_told_from_a_page_that_has_its_text(markup, expected):
    assert (
        shells.is_shell(f"<!doctype html><title>T</title><body>{markup}".encode(), "") is expected
    )


def test_a_site_that_needs_no_rendering_starts_no_browser_and_costs_no_request(site, crawl, page):
    routes = {
        "/": page("Home", "a", "long", "#/definitions/Pet", "#!top", "a#part", head=SCRIPT),
        "/a": page("Short", "check", head=SCRIPT),
        "/long": PROSE + SCRIPT,
        "/check": f"<title>Just a moment...</title>{SCRIPT}",
    }
    server = site(routes, etag=True)
    crawl(server)
    plain = sorted(server.paths), crawl.bodies
    # Any try to start this as a browser would fail the page.
    settings = {"render": "auto", "browser": {"path": sys.executable}}
    [failure] = crawl(server, **settings).failures
    assert "bot challenge" in failure.reason
    assert (sorted(server.paths), crawl.bodies) == plain
    crawl(server, **settings)
    assert [each.path for each in server.requests if each.status == 200] == ["/check"]


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"render": "sometimes"}, "Setting web.render"),
        ({"render": True, "browser": {"path": "./none"}}, "web.browser.path: ./none is not a"),
        ({"browser": {"hosts": ["two words"]}}, "is not a host"),
    ],
)
def test_a_wrong_setting_is_refused(site, crawl, settings, message):
    with pytest.raises(esx.UsageError, match=message):
        crawl(site(), **settings)


def test_without_playwright_the_command_to_install_it_is_given(site, crawl, monkeypatch):
    monkeypatch.setitem(sys.modules, "playwright", None)
    with pytest.raises(esx.UsageError, match=r"-m pip install .esx-core\[browser\]"):
        crawl(site(), render="auto")
