import shutil

import pytest

from esx_web.file_names import from_header
from support.site import redirect


@pytest.mark.parametrize(
    "stub",
    [
        "<META HTTP-EQUIV=REFRESH CONTENT='0; URL=/new'>This page has moved.",
        "<meta name=robots content=none><meta http-equiv=refresh content=\"5;url='new'\">Moved",
        "<script>window.location.replace('/new' + location.hash);</script>",
        (200, {"Refresh": "0; url=/new"}, "<p>Moved"),
    ],
)
def test_a_page_that_only_redirects_gives_way_to_its_target(site, crawl, page, stub):
    assert crawl(site({"/": page("Home", "old"), "/old": stub, "/new": page("Fees")})).ok
    assert crawl.bodies == {"/": "Home", "/new": "Fees"}


@pytest.mark.parametrize(
    "head",
    [
        "<meta http-equiv=refresh content='900; url=/away'>",
        "<meta http-equiv=refresh content='0; url=/'>",
        "<noscript><meta http-equiv=refresh content='0; url=/plain'></noscript>",
        "<script>if (old) location.href = '/plain'</script>",
    ],
)
def test_a_page_that_may_redirect_is_still_a_page(site, crawl, page, head):
    assert crawl(site({"/": page("Home", head=head)})).ok
    assert crawl.bodies == {"/": "Home"}


def test_a_page_that_comes_to_lead_to_a_login_keeps_its_document(site, crawl, page):
    server = site({"/": page("Home", "a"), "/a": page("A")})
    crawl(server)
    server.routes["/a"] = "<meta http-equiv=refresh content='0; url=/login'>"
    assert (crawl(server).failed, crawl.bodies["/a"]) == (1, "A")


@pytest.mark.parametrize("refusal", [redirect("/"), redirect("/login"), 403])
@pytest.mark.parametrize("giver", ["/", "/hub"])
def test_a_session_cookie_opens_the_pages_that_need_it(site, crawl, page, giver, refusal):
    routes = {"/": page("Home", "hub"), "/hub": page("Hub", "a", "b")}
    html = routes[giver]

    def give(request):
        is_fresh = "If-None-Match" in request.headers
        return 304 if is_fresh else (200, {"Set-Cookie": "visit=1; Path=/", "ETag": '"1"'}, html)

    def guarded(request):
        return page(request.path) if request.headers.get("Cookie") == "visit=1" else refusal

    server = site(routes | {giver: give, "/a": guarded, "/b": guarded})
    for _ in range(2):
        assert crawl(server).ok
        assert crawl.bodies == {"/": "Home", "/hub": "Hub", "/a": "/a", "/b": "/b"}


def test_one_pages_cookie_does_not_change_another(site, crawl, page):
    routes = {
        "/": (200, {"Set-Cookie": "language=en"}, page("Home", "de")),
        "/de": (200, {"Set-Cookie": "language=de"}, page("Start", "a")),
        "/a": lambda request: page(request.headers["Cookie"]),
    }
    crawl(site(routes))
    assert crawl.bodies["/a"] == "language=en"


@pytest.mark.parametrize(
    ("path", "text"),
    [("/faq?page=2", "Dinghies"), ("/more", "May I keep a dinghy on the slipway in winter?")],
)
def test_a_page_with_words_of_its_own_outlives_its_canonical_link(site, crawl, page, path, text):
    head = "<link rel=canonical href=/faq>"
    routes = {"/": page("Home", path), "/faq": page("Moorings"), path: page(text, head=head)}
    server = site(routes, etag=True)
    crawl(server)
    assert crawl.documents.keys() == routes.keys()
    server.routes["/faq"] = page(f"Moorings. {text}")
    crawl(server)
    assert crawl.documents.keys() == {"/", "/faq"}
    server.routes["/faq"] = page("Moorings")
    crawl(server)
    assert crawl.documents.keys() == {"/", "/faq", path}


@pytest.mark.parametrize(
    ("markup", "warnings"),
    [
        ("<div id=root></div><noscript>Enable JavaScript</noscript><script src=a.js></script>", 1),
        ("<p>Shop<app-root>Loading...</app-root><script src=a.js></script>", 1),
        ("<div id=root>Closed today</div><script src=a.js></script>", 0),
        ("<img src=a.png>", 0),
    ],
)
def test_a_page_whose_text_needs_scripts_is_warned_of(site, crawl, markup, warnings):
    report = crawl(site({"/": f"<!doctype html><title>App</title>{markup}"}))
    assert (report.ok, report.warnings) == (True, warnings)
    assert [cause.cure for cause in report.causes] == ["set web.render=auto"] * warnings


@pytest.mark.parametrize(
    "challenge",
    [
        (202, {}, "<p>One moment"),
        (403, {"cf-mitigated": "challenge"}, "<p>One moment"),
        "<title>Just a moment...</title><p>Wait",
        "<h1>Making sure you're not a bot!</h1>",
        "<iframe src='/_Incapsula_Resource?CWUDNSAI=9'></iframe>",
    ],
)
def test_a_bot_challenge_is_a_failure_and_changes_nothing(site, crawl, page, challenge):
    server = site({"/": page("Home", "hub"), "/hub": page("Hub", "a"), "/a": page("A")})
    crawl(server)
    server.routes |= {"/": page("Home", "hub", "new"), "/hub": challenge, "/new": challenge}
    for _ in range(2):
        report = crawl(server)
        assert ["bot challenge" in note.reason for note in report.failures] == [True, True]
        assert crawl.bodies == {"/": "Home", "/hub": "Hub", "/a": "A"}


@pytest.mark.parametrize("move", ["server", "root", "folder"])
def test_a_known_seed_that_starts_to_redirect_changes_nothing(site, crawl, page, esx_home, move):
    other = site({"*": page("Parked")})
    routes = {"/d/": page("Home", "a"), "/d/a": page("A"), "/": page("Shop", "b"), "/b": page("B")}
    server = site(routes | {"/e/": page("Elsewhere")})
    crawl(server, "/d/")
    target = {"server": f"{other.url}/", "root": f"{server.url}/", "folder": f"{server.url}/e/"}
    server.routes["/d/"] = redirect(target[move], 302 if move == "root" else 301)
    server.routes["/d/a"] = redirect(f"{other.url}/a", 301)
    for options in ({}, {"restart": True}, {"remove": [".ad"]}, None):
        if options is None:
            shutil.rmtree(esx_home / "jobs")
        report = crawl(server, "/d/", **options or {})
        assert f"redirects to {target[move]}," in report.failures[0].reason
        assert crawl.bodies == {"/d/": "Home", "/d/a": "A"}
    assert not other.requests


def test_a_seed_that_names_the_latest_version_follows_it(site, crawl, page):
    server = site({"/latest": redirect("/v1/"), "/v1/": page("One"), "/v2/": page("Two")})
    crawl(server, "/latest")
    server.routes["/latest"] = redirect("/v2/")
    assert crawl(server, "/latest").ok
    assert crawl.bodies == {"/v2/": "Two"}


@pytest.mark.parametrize(
    ("parameters", "name"),
    [
        ("filename=plan.csv", "plan.csv"),
        ("filename=\"Geb_hren.pdf\"; filename*=UTF-8''Geb%C3%BChren.pdf", "Gebühren.pdf"),
        ('filename="Gebühren.pdf"'.encode().decode("latin-1"), "Gebühren.pdf"),
        ('FILENAME="Geb%C3%BChren 5%.pdf"', "Gebühren 5%.pdf"),
        ('filename="=?UTF-8?B?5riv?=.pdf"', "港.pdf"),
        ('filename="../../a.pdf"', "a.pdf"),
        ("size=1", None),
    ],
)
def test_a_download_is_named_as_a_browser_would_save_it(parameters, name):
    assert from_header(f"attachment; {parameters}") == name


@pytest.mark.parametrize(
    ("charset", "head", "town", "query"),
    [
        ("iso-8859-1", "", "Köln", "K%F6ln"),
        ("", "<meta charset=windows-1252>", "K&ouml;ln&#x6E2F;", "K%F6ln%26%2328207%3B"),
        ("shift_jis", "", "港", "%8D%60"),
        ("utf-8", "", "Köln", "K%C3%B6ln"),
    ],
)
def test_a_query_is_sent_in_the_encoding_of_its_page(site, crawl, charset, head, town, query):
    html = f"<!doctype html>{head}<a href='/&eacute;?town={town}'>Go</a>".encode(charset or "ascii")
    home = 200, {"Content-Type": f"text/html; charset={charset}"}, html
    crawl(site({"/": home, f"/%C3%A9?town={query}": "<p>Opening hours"}))
    assert "Opening hours" in crawl.bodies.values()


def test_a_title_that_nobody_chose_gives_way(site, crawl, page):
    routes = {"/a.html": "<title>Untitled Document</title>A", "/b": "<title>Document</title><h1>B"}
    crawl(site({"/": page("Home", *routes), **routes}))
    assert [crawl.documents[path]["title"] for path in routes] == ["a.html", "B"]
