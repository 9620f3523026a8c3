import itertools
import json
import threading
from collections import Counter
from email.utils import formatdate

import pytest

import esx
from support.proxy import bulk_items, status
from support.site import redirect

LOGIN = "<title>Sign in</title><form>Who are you? <input type=password></form>"


def test_a_failing_parent_keeps_its_children_and_a_gone_page_goes(site, crawl, page):
    server = site({"/": page("Home", "hub"), "/hub": page("Hub", "a"), "/a": page("A")})
    crawl(server)
    hub, server.routes["/hub"] = server.routes["/hub"], 503
    report = crawl(server)
    assert (report.failed, report.deleted) == (1, 0)
    server.routes |= {"/hub": hub, "/a": 410}
    assert crawl(server).deleted == 1
    assert crawl.documents.keys() == {"/", "/hub"}


@pytest.mark.parametrize("validator", ["etag", "last_modified"])
def test_the_links_of_an_unchanged_page_are_remembered(site, crawl, page, validator):
    server = site({"/": page("Home", "a"), "/a": page("Old")}, **{validator: True})
    crawl(server)
    server.routes["/a"] = page("New")
    assert crawl(server).indexed == 1
    assert [request.path for request in server.requests if request.status == 200] == ["/a"]
    assert crawl.bodies == {"/": "Home", "/a": "New"}


def test_a_new_date_and_new_markup_around_the_same_text_write_nothing(site, crawl, page):
    builds = itertools.count(1)

    def rebuilt(_):
        build = next(builds)
        headers = {"Last-Modified": formatdate(build * 3600, usegmt=True)}
        return 200, headers, page("Home", head=f"<script src=app-{build}.js></script>")

    server = site({"/": rebuilt})
    crawl(server)
    report = crawl(server)
    assert (report.indexed, report.unchanged) == (0, 1)


@pytest.mark.parametrize("pages", [1, 8])
@pytest.mark.parametrize(
    "barrier",
    [
        401,
        403,
        204,
        redirect("/login?next=x"),
        redirect("/door"),
        redirect("/login", 301),
        "elsewhere",
    ],
    ids=["401", "403", "204", "login", "password box", "permanent", "single sign-on"],
)
def test_an_expired_login_overwrites_and_deletes_nothing(site, crawl, page, barrier, pages):
    private = {f"/p{number}": page(f"Secret {number}") for number in range(pages)}
    server = site({"/": page("Home", *private), **private, "/login": LOGIN, "/door": LOGIN})
    crawl(server)
    before, provider = crawl.bodies, site({"*": LOGIN})
    barrier = redirect(provider.url) if barrier == "elsewhere" else barrier
    server.routes |= dict.fromkeys(private, barrier)
    assert crawl(server).failed == pages
    assert crawl.bodies == before
    server.routes["/"] = barrier
    assert not crawl(server).ok
    assert crawl.bodies == before
    assert not provider.requests


@pytest.mark.parametrize(
    "notice",
    [
        LOGIN,
        lambda request: f"{LOGIN} Then on to {request.path}",
        "<meta name=robots content=noindex>Back soon",
        "<img src=soon.png>",
        "",
        "moved",
        "<link rel=canonical href=/login>Sign in",
        (200, {"Content-Type": "application/json"}, "{}"),
    ],
    ids=["login", "varying login", "noindex", "no text", "empty", "moved", "canonical", "json"],
)
def test_many_pages_turning_identical_overwrite_nothing(site, crawl, page, notice):
    routes = {f"/p{number}": page(f"Text {number}") for number in range(8)}
    server = site({"/": page("Home", *routes), **routes, "/listed": page("Listed")})
    server.routes["/sitemap.xml"] = server.url + "/listed"
    crawl(server)
    before = crawl.bodies
    if notice == "moved":
        server.routes |= dict.fromkeys(routes, redirect(site().url, 301))
    else:
        server.routes = {"*": notice}
    assert not crawl(server).ok
    assert crawl.bodies == before


def test_a_link_that_was_always_closed_is_no_failure(site, crawl, page):
    routes = {"/": page("Home", "admin", "account"), "/admin": 403, "/account": redirect("/login")}
    report = crawl(site(routes | {"/login": LOGIN}), sitemaps=False)
    assert (report.ok, report.indexed, report.skipped, report.notices) == (True, 1, 2, [])


def test_a_mistyped_seed_fails(site, crawl):
    assert "404" in crawl(site(), "/typo/").failures[0].reason


def test_a_large_page_is_sent_alone_and_a_refusal_shortens_only_it(site, page, one_cluster, proxy):
    big = "word " * 400_000 + "end"
    routes = {"/": page("Home", "a", "big", "b"), "/a": page("A"), "/b": page("B")}
    server, front = site(routes | {"/big": page(big)}), proxy(one_cluster.url)
    index = one_cluster.new_name()

    def run(**options):
        options |= {"to": f"{front.url}/{index}", "settings": {"elasticsearch.byte_size": "1mb"}}
        return esx.crawl(server.url, connector="web", **options)

    def is_big(request):
        return any(item.source["body"] == big for item in bulk_items(request))

    front.inject(status(413), path="_bulk", when=is_big)
    report = run()
    assert (report.indexed, report.truncated, report.warnings) == (4, 1, 1)
    front.heal()
    assert run(restart=True).truncated == 0
    assert big in [fields["body"] for fields in one_cluster.documents(index).values()]
    bulks = [request for request in front.requests if "_bulk" in request.path]
    assert {len(bulk_items(request)) for request in bulks if is_big(request)} == {1}


def test_crawls_that_share_an_index_delete_only_their_own(site, page, one_cluster):
    routes = {f"/{part}": page(part, f"{part}/a", "news", "docs") for part in ("news", "docs")}
    server = site(routes | {"/news/a": page("News"), "/docs/a": page("Docs")})
    index = one_cluster.new_name()
    to = f"{one_cluster.url}/{index}"
    for seed in routes:
        esx.crawl(server.url + seed, connector="web", to=to)
    del server.routes["/news/a"]
    assert esx.crawl(server.url + "/news", connector="web", to=to).deleted == 1
    bodies = {fields["body"] for fields in one_cluster.documents(index).values()}
    assert bodies == {"news", "docs", "Docs"}


def test_a_killed_crawl_resumes(site, crawl, page, esx):
    halfway, killed = threading.Event(), threading.Event()

    def link(request):
        number = int(request.path[1:] or 0)
        if number == 100:
            halfway.set()
            killed.wait(60)
        return page(f"Page {number}", *[f"/{number + 1}"] * (number < 199))

    crawl.site = server = site({"*": link, "/robots.txt": 404, "/sitemap.xml": 404})
    command = ("crawl", "--connector", "web", server.url, "--name", "site", "--json")
    process = esx.start(*command, "--set", "elasticsearch.bulk_size=5")
    assert halfway.wait(60)
    process.kill()
    process.wait()
    killed.set()
    assert esx(*command).returncode == 0
    assert len(crawl.documents) == 200
    assert sum(count > 1 for count in Counter(server.paths).values()) < 30


def test_why_explains_a_url_as_it_was_copied(site, crawl, page, esx):
    server = site({"/": page("Home", "a b"), "/robots.txt": "User-agent: *\nDisallow: /a"})
    crawl(server)
    answer = esx("why", "site", server.url + "/a b?utm_source=mail#top", "--json")
    assert "robots.txt" in json.loads(answer.stdout)["reason"]


def test_an_expired_login_fails_after_a_restart_too(site, crawl, page):
    server = site({"/": page("Home", "a"), "/a": page("A")})
    crawl(server)
    server.routes["/a"] = 401
    assert crawl(server, restart=True).failed == 1
    assert crawl.bodies["/a"] == "A"


@pytest.mark.parametrize(
    ("target", "is_page"),
    [
        ("/news/boiler-maintenance-tips", True),
        ("/help/cannot-log-in-from-abroad.html", True),
        ("/display/OPS/Pump+Maintenance+Checklist", True),
        ("/Docs/Boiler%20Maintenance%20Plan.aspx", True),
        ("/site-is-down-for-maintenance", False),
        ("/acme-cloud-login", False),
        ("/login/staff-and-their-guests", False),
    ],
)
def test_a_headline_in_a_url_does_not_make_it_a_notice(site, crawl, page, target, is_page):
    routes = {"/": page("Home", "12"), "/12": (302, {"Location": target}, ""), target: page("Text")}
    assert crawl(site(routes)).ok
    assert ("Text" in crawl.bodies.values()) == is_page
