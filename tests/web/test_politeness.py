import threading
import time

import pytest

from esx import Unavailable
from esx_web.directives import in_header
from support.site import redirect


def test_robots_rules_are_obeyed_unless_switched_off(site, crawl, page):
    rules = (
        "\ufeffUser-agent: ESX\r\nDisallow: /p\r\nAllow: /pub$\r\n\r\nUser-agent: *\r\nDisallow: /"
    )
    routes = {"/robots.txt": rules, "/pub": page("P"), "/private": page("S")}
    server = site(routes | {"/": page("Home", "pub", "private", "r"), "/r": redirect("/private")})
    assert crawl(server).ok
    assert "/private" not in server.paths
    assert server.paths.count("/robots.txt") == 1
    assert crawl.documents.keys() == {"/", "/pub"}
    assert all(request.headers["User-Agent"].startswith("esx/") for request in server.requests)
    crawl(server, robots=False)
    assert "/private" in crawl.documents


@pytest.mark.parametrize("robots", [503, 429, None, "User-agent: *\nDisallow: /"])
def test_a_forbidden_site_is_left_alone_and_kept(site, crawl, page, robots):
    server = site({"/": page("Home", "a"), "/a": page("A"), "/robots.txt": 403})
    crawl(server)
    server.routes["/robots.txt"] = robots
    assert "robots.txt" in crawl(server).problems[0]
    assert set(server.paths) == {"/robots.txt"}
    assert len(crawl.documents) == 2


def test_a_first_crawl_of_a_forbidden_site_says_what_to_do(site, crawl):
    with pytest.raises(Unavailable, match=r"web\.robots=false"):
        crawl(site({"/robots.txt": "User-agent: *\nDisallow: /"}))


def test_a_newly_disallowed_page_keeps_its_document_and_children(site, crawl, page):
    server = site({"/": page("Home", "hub"), "/hub": page("Hub", "a"), "/a": page("A")})
    crawl(server)
    server.routes["/robots.txt"] = "User-agent: *\nDisallow: /hub"
    assert "robots.txt" in crawl(server).notices[0]
    assert len(crawl.documents) == 3


def test_crawl_delay_spaces_requests(site, crawl, page):
    routes = {"/robots.txt": "User-agent: *\nCrawl-delay: 0.2", "/": page("Home", *"abcd")}
    server = site(routes)
    began = time.monotonic()
    crawl(server)
    assert server.requests[-1].time - began >= 0.2 * (len(server.requests) - 1)


def test_retry_after_is_waited_for(site, crawl, page):
    answers = iter([(429, {"Retry-After": "1"}, ""), page("Home")])
    server = site({"/": lambda _: next(answers)})
    assert crawl(server).indexed == 1
    first, second = (request.time for request in server.requests if request.path == "/")
    assert second - first >= 1


def test_four_requests_run_at_once_by_default(site, crawl, page):
    together, running, counts = threading.Barrier(4, timeout=20), [], []

    def slow(request):
        running.append(request)
        counts.append(len(running))
        together.wait()
        time.sleep(0.05)
        running.pop()
        return page(request.path)

    routes = dict.fromkeys((f"/{letter}" for letter in "abcdefghijkl"), slow)
    assert crawl(site(routes | {"/": page("Home", *routes)}), sitemaps=False).indexed == 13
    assert max(counts) == 4


def test_noindex_and_nofollow_are_obeyed_in_tags_and_headers(site, crawl, page):
    routes = {
        "/tag": page("1", "via-tag", head='<META NAME="Robots" CONTENT="NoIndex, follow">'),
        "/header": (200, {"X-Robots-Tag": "noindex"}, page("2", "via-header")),
        "/own": page("3", "hidden", head='<meta name="esx" content="none">'),
        "/dead-end": (200, {"X-Robots-Tag": "esx: nofollow"}, page("4", "hidden")),
        "/rel": '<meta name=googlebot content=noindex><a rel="ugc NoFollow" href=hidden>5</a>',
    }
    server = site(routes | {"/": page("Home", *routes), "*": lambda request: page(request.path)})
    crawl(server)
    assert crawl.documents.keys() == {"/", "/via-tag", "/via-header", "/dead-end", "/rel"}
    server.routes["/rel"] = page("5", head="<meta name=robots content=noindex>")
    assert crawl(server).deleted == 1


def test_robots_headers_for_other_crawlers_are_ignored():
    others = ("googlebot: nofollow, noindex", "max-image-preview: none")
    for header in (*others, "\n".join(others)):
        assert "noindex" not in in_header(header, "esx")
    assert "noindex" in in_header("googlebot: nofollow\nnoindex", "esx")
    assert "noindex" in in_header("unavailable_after: 1 Jan 2030 10:00:00 GMT, noindex", "esx")


def test_a_long_retry_after_ends_the_crawl_of_that_host(site, crawl, page):
    server = site({"/": page("Home", "a", "b", "c"), "/robots.txt": 404})
    server.routes["*"] = 429, {"Retry-After": "3600"}, ""
    report = crawl(server, concurrency=1, sitemaps=False)
    assert (report.failed, len(server.requests)) == (3, 3)
    assert "Retry-After" in report.failures[-1].reason


@pytest.mark.parametrize(("agent", "fetched"), [("ESX/0.1", "/b"), ("es", "/a"), ("esxy", "/a")])
def test_a_robots_group_is_ours_by_its_whole_name(site, crawl, page, agent, fetched):
    robots = f"User-agent: {agent}\rDisallow: /a\r\rUser-agent: *\rDisallow: /b"
    crawl(site({"/": page("Home", "a", "b"), "/a": "A", "/b": "B", "/robots.txt": robots}))
    assert crawl.documents.keys() == {"/", fetched}
