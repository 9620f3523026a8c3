import gzip

import pytest

from support.site import redirect


def listing(root, entry, *urls):
    entries = "".join(f"<{entry}><loc>\n {url} </loc></{entry}>" for url in urls)
    namespace = "http://www.sitemaps.org/schemas/sitemap/0.9"
    return f'\n<?xml version="1.0"?><{root} xmlns="{namespace}">{entries}</{root}>'


def test_indexed_gzipped_and_plain_sitemaps_are_read(site, crawl, page):
    server, other = site({"*": lambda request: page(request.target)}), site()
    url = server.url
    children = (f"{url}/1.xml.gz", f"{url}/2.txt", f"{url}/index.xml", f"{other.url}/3.xml")
    server.routes |= {
        "/robots.txt": f"Sitemap: {url}/index.xml\nSitemap: {url}/stale.xml",
        "/index.xml": listing("sitemapindex", "sitemap", *children),
        "/1.xml.gz": gzip.compress(listing("urlset", "url", f"{url}/a?x=1&amp;y=2").encode()),
        "/2.txt": f"{url}/b\r\n\r\n{url}/c\r\n".encode("utf-16"),
        "/stale.xml": 404,
    }
    assert crawl(server).ok
    assert crawl.documents.keys() == {"/", "/a?x=1&y=2", "/b", "/c"}
    assert not other.requests
    server.routes["/2.txt"] = f"{url}/b"
    assert [crawl(server).deleted for _ in range(2)] == [0, 1]


@pytest.mark.parametrize(
    "fault",
    [
        503,
        403,
        404,
        redirect("/login"),
        "<html>Back soon</html>",
        "",
        "<urlset><url><loc>/b</loc></url><url><lo",
        gzip.compress(b"<urlset></urlset>")[:-9],
        '<!DOCTYPE urlset [<!ENTITY a "b">]><urlset/>',
    ],
    ids=["503", "403", "404", "login", "html", "empty", "cut", "cut gzip", "entities"],
)
def test_a_sitemap_that_stops_working_deletes_nothing(site, crawl, page, fault):
    server = site({"/": page("Home"), "/a": page("A"), "/robots.txt": "Sitemap: /map"})
    server.routes["/map"] = listing("urlset", "url", server.url + "/a")
    crawl(server)
    server.routes["/map"] = fault
    for _ in range(2):
        assert "sitemap" in crawl(server).problems[0]
        assert "/a" in crawl.documents


def test_a_guessed_sitemap_that_vanishes_deletes_nothing_until_a_restart(site, crawl, page):
    server = site({"/": page("Home"), "/a": page("A")})
    server.routes["/sitemap.xml"] = listing("urlset", "url", server.url + "/a")
    crawl(server)
    del server.routes["/sitemap.xml"]
    assert "--restart" in crawl(server).problems[0]
    assert "/a" in crawl.documents
    assert crawl(server, restart=True).ok
    assert crawl(server).deleted == 1
    assert crawl(server).ok


def test_a_sitemap_that_is_no_longer_named_is_forgotten(site, crawl, page):
    server = site({"/": page("Home"), "/a": page("A"), "/robots.txt": "Sitemap: /map"})
    server.routes["/map"] = listing("urlset", "url", server.url + "/a")
    crawl(server)
    server.routes |= {"/robots.txt": "", "/map": 404}
    assert [crawl(server).deleted for _ in range(2)] == [0, 1]
    server.routes["/robots.txt"] = "Sitemap: /map"
    assert crawl(server).ok


def test_a_sitemap_is_remembered_while_its_index_is_away(site, crawl, page):
    index = listing("sitemapindex", "sitemap", "/map")
    server = site({"/": page("Home"), "/a": page("A"), "/sitemap.xml": index})
    server.routes["/map"] = listing("urlset", "url", server.url + "/a")
    crawl(server)
    server.routes["/sitemap.xml"] = 404
    assert not crawl(server).ok
    server.routes |= {"/sitemap.xml": index, "/map": 404}
    assert "/map no longer works" in crawl(server).problems[0]
    assert "/a" in crawl.documents


def test_a_site_that_never_had_a_sitemap_still_loses_its_orphans(site, crawl, page):
    server = site({"/": page("Home", "a"), "/a": page("A"), "/sitemap.xml": 403})
    crawl(server)
    server.routes["/"] = page("Home")
    crawl(server)
    report = crawl(server)
    assert (report.ok, report.deleted) == (True, 1)


def test_a_sitemap_that_swells_when_unzipped_is_refused(site, crawl, page):
    bomb = gzip.compress(b"<urlset>" + b" " * 60_000_000, 1)
    assert "50 MiB" in crawl(site({"/": page("Home"), "/sitemap.xml": bomb})).problems[0]


@pytest.mark.parametrize("sitemap", [404, "<urlset/>"])
def test_a_sitemap_is_not_counted_as_skipped(site, crawl, page, sitemap):
    server = site({"/": page("Home"), "/sitemap.xml": sitemap})
    assert [crawl(server).skipped for _ in range(2)] == [0, 0]


@pytest.mark.parametrize(
    "feed",
    [
        "<rss><channel><link>/b</link><item><title>T</title><link>/a</link></item></channel></rss>",
        "<feed><entry><link rel='edit' href='/b'/><link href='/a'/></entry></feed>",
        "<r:RDF xmlns:r='urn:r'><item><link>/a</link></item></r:RDF>",
    ],
)
def test_a_feed_serves_as_a_sitemap(site, crawl, page, feed):
    routes = {"/robots.txt": "Sitemap: /feed", "/feed": feed}
    assert crawl(site(routes | {"*": lambda request: page(request.path)})).warnings == 0
    assert crawl.documents.keys() == {"/", "/a"}


@pytest.mark.parametrize("fault", [403, 404, "<html>Hello</html>", "{}", "elsewhere"])
def test_a_named_sitemap_that_never_worked_is_warned_of(site, crawl, page, fault):
    url = site().url + "/map" if fault == "elsewhere" else "/map"
    server = site({"/": page("Home"), "/robots.txt": f"Sitemap: {url}", "/map": fault})
    for _ in range(2):
        report = crawl(server)
        assert (report.ok, report.warnings) == (True, 1)
        assert report.warned[0].uri.endswith("/map")
