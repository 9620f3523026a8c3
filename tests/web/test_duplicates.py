import pytest

from support.site import redirect


def canonical(url):
    return f'<link href="{url}" rel="canonical">'


def test_copies_are_one_document_that_survives_while_any_does(site, crawl, page):
    copies = dict.fromkeys(("/longest", "/b", "/long"), page("Same"))
    server = site({"/": page("Home", *copies, "/b?utm_medium=x"), **copies}, etag=True)
    crawl(server)
    assert crawl.documents.keys() == {"/", "/b"}
    assert crawl(server).indexed == 0
    del server.routes["/b"]
    crawl(server)
    assert crawl.documents.keys() == {"/", "/long"}


@pytest.mark.parametrize("status", [301, 302])
def test_a_page_that_moves_is_one_document_at_its_new_url(site, crawl, page, status):
    server = site({"/": page("Home", "old"), "/old": page("Text")}, etag=True)
    crawl(server)
    server.routes |= {"/old": redirect("/newer", status), "/newer": page("Text")}
    assert crawl(server).ok
    assert crawl.documents.keys() == {"/", "/newer"}
    server.routes["/"] = page("Home", "old", "newer")
    crawl(server)
    assert crawl.documents.keys() == {"/", "/newer"}


def test_a_page_that_moves_out_of_scope_for_good_is_deleted(site, crawl, page):
    server = site({"/d/": page("Home", "a"), "/d/a": page("A")})
    crawl(server, "/d/")
    server.routes["/d/a"] = redirect("/archive/a", 301)
    assert crawl(server, "/d/").deleted == 1


def test_a_canonical_page_stands_in_while_it_exists(site, crawl, page):
    routes = {
        "/": page("Home", "p", "q"),
        "/p": page("Printed", head=canonical("article")),
        "/q": (200, {"Link": '</article>; rel="canonical"'}, page("Other view")),
        "/article": page("Article", head=canonical("/article")),
    }
    server = site(routes, etag=True)
    crawl(server)
    assert crawl.documents.keys() == {"/", "/article"}
    assert crawl(server).indexed == 0
    assert not [request for request in server.requests if request.status == 200]
    del routes["/article"]
    crawl(server)
    assert crawl.documents.keys() == {"/", "/p", "/q"}


def test_a_wrong_canonical_link_loses_no_page(site, crawl, page):
    other = site({"*": "Other"})
    targets = {"/a": "/", "/b": "/missing", "/c": "/d", "/d": "/c", "/e": other.url}
    targets |= {"/f": "/hidden", "/g/": "/g"}
    routes = {path: page(path, head=canonical(target)) for path, target in targets.items()}
    routes["/h"] = page("h", head=f"<!-- {canonical('/i')} -->")
    routes["/i"] = page("i")
    extra = {"/hidden": page("", head="<meta name=robots content=noindex>"), "/g": redirect("/g/")}
    assert crawl(site({"/": page("Home", *routes), **routes, **extra})).ok
    assert crawl.documents.keys() == {"/", *routes}
    assert not other.requests


def test_an_ever_changing_page_and_a_redirect_to_it_are_one_document(site, crawl, page):
    routes = {"/": page("Home", "old", "now"), "/old": redirect("/now")}
    server = site(routes | {"/now": lambda request: page(request.time)})
    for _ in range(2):
        assert crawl(server).ok
        assert crawl.documents.keys() == {"/", "/now"}
    del server.routes["/old"]
    assert crawl(server).ok
    assert crawl.documents.keys() == {"/", "/now"}
