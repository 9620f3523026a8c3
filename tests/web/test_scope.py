import pytest

from esx import Job
from esx_web.scope import Scope
from esx_web.settings import WebSettings
from support.site import redirect

SEED = "http://example.test/docs/"


def admitted(link, seed=SEED, landing="", **settings):
    return Scope(seed, landing, Job(settings=WebSettings(**settings))).admit(link, landing or seed)


@pytest.mark.parametrize(
    ("link", "url"),
    [
        (" a\n/../b c#top", SEED + "b%20c"),
        ("HTTP://user:pw@EXAMPLE.test:80\\docs\\é", SEED + "%C3%A9"),
        ("a?utm_source=x&id=1&fbclid=2", SEED + "a?id=1"),
        ("a;jsessionid=12?gclid=1", SEED + "a"),
        ("/files/Report.PDF", "http://example.test/files/Report.PDF"),
        ("/docs-old/", None),
        ("%2e%2e/admin", None),
        ("//example.test.evil.test/docs/", None),
        ("//example.test:81/docs/a.pdf", None),
        ("//www.example.test/docs/", None),
        ("mailto:a@example.test", None),
        ("file:///docs/a", None),
        ("http://[", None),
    ],
)
def test_links_are_resolved_as_in_a_browser_and_kept_to_the_folder(link, url):
    assert admitted(link) == url


def test_links_to_the_address_that_the_seed_left_go_straight_to_the_new_one():
    landing = "https://www.example.test/docs/"
    assert admitted(SEED + "a", landing=landing) == landing + "a"
    assert admitted("/blog/", seed=SEED.rstrip("/"), landing=landing) is None


@pytest.mark.parametrize(
    ("pattern", "hit", "miss"),
    [
        ("/docs/old", "old/a", "older"),
        ("*.pdf", "a/B.PDF?v=1", "a.pdf.html"),
        ("drafts/", "a/drafts/b", "overdrafts/b"),
        ("*?print=*", "a?print=1", "a/print=1"),
        ("/docs/café/*", "caf%C3%A9/a", "cafe/a"),
        ("http://*.test/docs/a*", "ab", "b"),
    ],
)
def test_patterns_include_and_exclude(pattern, hit, miss):
    assert [bool(admitted(link, excludes=(pattern,))) for link in (hit, miss)] == [False, True]
    assert [bool(admitted(link, includes=(pattern,))) for link in (hit, miss)] == [True, False]


def test_a_pattern_reaches_another_host_only_by_naming_it():
    assert not admitted("//other.test/a", includes=("*",))
    assert not admitted("//other.test/a.example.test/", includes=("http://*.example.test/*",))
    assert admitted("//a.example.test/a", includes=("http://*.example.test/*",))


def test_nothing_outside_the_scope_is_fetched(site, crawl, page):
    other = site({"*": "Other"})
    links = ("a", "/blog/", other.url + "/docs/", "out", "away", "/files/a.rtf")
    urlset = f"<urlset><url><loc>{other.url}/docs/b</loc></url><url><loc>/shop</loc></url></urlset>"
    server = site(
        {
            "/docs": redirect("/docs/", 301),
            "/docs/": page("Home", *links),
            "/docs/a": page("A", "b", head='<base href="/docs/sub/">'),
            "/docs/sub/b": "<meta http-equiv=refresh content='0; URL=c'><iframe src=d></iframe>",
            "/docs/sub/c": page("C"),
            "/docs/sub/d": page("D"),
            "/docs/out": redirect("/blog/post", 301),
            "/docs/away": redirect(other.url),
            "/files/a.rtf": r"{\rtf1 Memo}",
            "/sitemap.xml": urlset,
        }
    )
    assert crawl(server, "/docs").ok
    inside = {"/docs/", "/docs/a", "/docs/sub/c", "/docs/sub/d", "/files/a.rtf"}
    assert crawl.documents.keys() == inside
    assert set(server.paths) <= {"/robots.txt", "/docs/sitemap.xml", *server.routes}
    assert not other.requests


def test_a_seed_that_links_below_itself_is_a_folder_from_then_on(site, crawl, page):
    routes = {"/news": page("News", "/news/a", "/docs", "/newsletter"), "/news/a": page("A", "/")}
    server = site(routes | {"*": lambda request: page(request.path)}, etag=True)
    crawl(server, "/news")
    assert crawl.documents.keys() == routes.keys()
    assert crawl(server, "/news").unchanged == 2
    server.routes["/news"] = page("No news", "/docs")
    crawl(server, "/news", restart=True)
    crawl(server, "/news")
    assert crawl.documents.keys() == {"/news"}


def test_any_other_seed_is_a_page_in_its_folder(site, crawl, page):
    server = site({"/wiki/Home": page("Home", "Other", "/shop"), "/wiki/Other": page("Other")})
    assert crawl(server, "/wiki/Home").indexed == 2
    assert "/shop" not in server.paths


def test_a_section_that_moved_does_not_widen_to_the_host():
    assert not admitted("/shop", seed="http://example.test/news", landing=SEED)


@pytest.mark.parametrize(
    "link",
    ["/download?id=3", "/get.php?f=a.pdf&v=1", "/a.pdf/view", "/attachments/12", "/3/download"],
)
def test_a_download_is_followed_anywhere_on_the_host(link):
    assert admitted(link)


@pytest.mark.parametrize(
    "link", ["/download", "/downloads/", "/downloads/linux", "/profile?id=3", "/blog/pdf-tips"]
)
def test_a_page_about_downloads_is_not(link):
    assert not admitted(link)


def test_outside_the_folder_only_documents_are_indexed(site, crawl, page):
    named = {"Content-Disposition": "attachment; filename*=UTF-8''M%C3%A9mo.rtf"}
    routes = {"/d/": page("Home", "/download?id=1", "/download?id=2")}
    routes |= {"/download?id=1": (200, named, r"{\rtf1 Memo}"), "/download?id=2": page("Mirrors")}
    assert crawl(site(routes), "/d/").ok
    assert crawl.bodies == {"/d/": "Home", "/download?id=1": "Memo"}
    assert crawl.documents["/download?id=1"]["title"] == "Mémo.rtf"


def test_a_page_about_logins_is_no_login(site, crawl, page):
    crawl(site({"/": page("Home", "a"), "/a": redirect("/oauth-guide"), "/oauth-guide": page("A")}))
    assert "/oauth-guide" in crawl.documents


@pytest.mark.parametrize("detour", ["{}", "/cookie?next={}"])
def test_a_site_that_sets_a_cookie_and_redirects_is_crawled(site, crawl, page, detour):
    def answer(request):
        if "seen=1" in request.headers.get("Cookie", ""):
            return page(request.path, "/a")
        if request.path != "/cookie" and detour != "{}":
            return redirect(detour.format(request.path))
        cookie = "seen=1; Expires=Fri, 01 Jan 2100 00:00:00 GMT"
        return 302, {"Location": request.query.get("next", request.path), "Set-Cookie": cookie}, ""

    assert crawl(site({"*": answer})).ok
    assert crawl.bodies == {"/": "/", "/a": "/a"}


def test_the_seeds_move_to_https_is_followed_with_the_login(site, crawl, page, monkeypatch):
    secure = site({"/": page("Home", "/a"), "/a": page("A")}, tls=True, etag=True)
    monkeypatch.setenv("SSL_CERT_FILE", secure.ca_file)
    plain = site({"/": redirect(secure.url + "/")})
    assert crawl(plain, auth={"token": "sesame"}).ok
    assert crawl.bodies == {secure.url + "/": "Home", secure.url + "/a": "A"}
    assert {request.headers["Authorization"] for request in secure.requests} == {"Bearer sesame"}
    assert crawl(plain, auth={"token": "sesame"}).unchanged == 2


def test_credentials_go_to_the_seeds_host_only(site, crawl, page):
    other = site({"/": page("Other", "/a"), "/a": page("A")})
    seed = site({"/": redirect(other.url, 301)})
    crawl(seed, auth={"username": "u", "password": "p"}, headers={"Cookie": "s=1", "X-Team": "t"})
    assert len(crawl.documents) == 2
    private = {"Authorization", "Cookie", "X-Team"}
    assert all(private <= set(request.headers) for request in seed.requests)
    assert not any(private & set(request.headers) for request in other.requests)


@pytest.mark.parametrize("limit", [{"max_depth": 1}, {"max_pages": 2}])
def test_a_limit_is_reported_and_deletes_nothing(site, crawl, page, limit):
    server = site({"/": page("0", "a"), "/a": page("1", "b"), "/b": page("2")})
    crawl(server)
    report = crawl(server, **limit)
    assert report.ok
    assert "limit" in report.notices[0]
    assert "/b" not in server.paths
    assert len(crawl.documents) == 3


def test_a_new_exclusion_deletes(site, crawl, page):
    server = site({"/": page("0", "a", "b"), "/a": page("1"), "/b": page("2")}, etag=True)
    crawl(server)
    report = crawl(server, excludes=["/b"])
    assert (report.indexed, report.deleted) == (0, 1)
    assert "/b" not in server.paths


@pytest.mark.parametrize(
    ("answer", "documents", "most_requests"),
    [
        (lambda path, page: page("Same", "x/", "y/"), 1, 5),
        (lambda path, page: page("Same", path + "x/", path + "y/"), 1, 5),
        (lambda path, page: page(f"At {path}", "x/", "y/"), 15, 17),
        (lambda path, page: page("Same", f"?p={int(path.partition('=')[2] or 0) + 1}"), 1, 8),
        (lambda path, page: page("Same", f"/{int(path[1:] or 0) + 1}"), 1, 10),
        (lambda path, page: page(f"At {path}", f"{len(path)}/"), 30, 35),
        (lambda path, page: page("Same", "../x/y/", "../y/x/"), 1, 9),
    ],
    ids=["relative", "absolute", "varying text", "query", "number", "ever deeper", "up and down"],
)
def test_endless_urls_end_with_a_note(site, crawl, page, answer, documents, most_requests):
    routes = {"*": lambda request: answer(request.target, page)}
    server = site(routes | {"/robots.txt": 404, "/sitemap.xml": 404})
    report = crawl(server)
    assert len(server.requests) <= most_requests
    assert len(crawl.documents) == documents
    assert "trap" in report.warned[0].reason


def test_a_tree_with_the_same_numbers_at_every_level_is_no_trap(site, crawl, page):
    def folder(request):
        return page(request.path, *["0/", "1/"] * (request.path.count("/") < 6))

    assert crawl(site({"*": folder}), sitemaps=False).indexed == 63


def test_a_key_in_the_seed_is_sent_but_never_stored(site, crawl, page, esx_home):
    def private(request):
        if request.query.get("token") != "opensesame":
            return 403
        return page(request.path, "a?n=1&token=opensesame")

    server = site({"*": private}, etag=True)
    assert crawl(server, "/?token=opensesame").indexed == 2
    assert crawl(server, "/?token=opensesame").unchanged == 2
    files = [path for path in esx_home.rglob("*") if path.is_file()]
    assert not [path for path in files if b"opensesame" in path.read_bytes()]
