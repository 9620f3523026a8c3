import json

import pytest

import esx


def json_ld(value):
    return f'<script type="application/ld+json">{json.dumps(value)}</script>'


def graph(name, content):
    return f'<meta property="{name}" content="{content}">'


ARTICLE = {
    "@type": "NewsArticle",
    "description": "Tides &amp; moons",
    "datePublished": "2020-03-01",
    "dateModified": "2021-05-06T12:00:00+02:00",
    "comment": {"datePublished": "2024-01-01"},
}
OTHER = {"@type": "BlogPosting", "headline": "Locks", "datePublished": "2011-01-01"}
SITE = {"@type": ["WebSite"], "description": "Our site", "datePublished": "1999-01-01"}
FROM_ARTICLE = ("Tides & moons", "2020-03-01T00:00:00", "2021-05-06T10:00:00Z")
HEADS = {
    "/plain": (json_ld(ARTICLE), FROM_ARTICLE),
    "/graph": (json_ld({"@graph": [SITE, ARTICLE]}), FROM_ARTICLE),
    "/damaged": (json_ld(1).replace("1", "{,") + json_ld([None, ARTICLE]), FROM_ARTICLE),
    "/video": (json_ld([{"@type": "VideoObject", "description": "Clip"}, ARTICLE]), FROM_ARTICLE),
    "/listing": (json_ld([ARTICLE | {"url": url} for url in "ab"]), (None, None, None)),
    "/own": (
        json_ld([ARTICLE | {"url": "a", "description": "Other"}, ARTICLE | {"url": "own/"}]),
        FROM_ARTICLE,
    ),
    "/wrapped": (json_ld(1).replace("1", f"//<![CDATA[\n{json.dumps(ARTICLE)}//]]>"), FROM_ARTICLE),
    "/typed": (
        json_ld({"description": "<p>A <b>tide</b>", "datePublished": "March 5, 2021"}),
        ("A tide", "2021-03-05T00:00:00", None),
    ),
    "/never": (json_ld({"datePublished": "1970-01-01T00:00:00Z"}), (None, None, None)),
    "/site": (json_ld(SITE), (None, None, None)),
    "/nonsense": (json_ld({"datePublished": "soon", "description": [{}]}), (None, None, None)),
    "/open-graph": (
        graph("og:description", "Short")
        + graph("article:published_time", "2019-01-02T03:04:05Z")
        + json_ld(ARTICLE),
        ("Short", "2019-01-02T03:04:05Z", "2021-05-06T10:00:00Z"),
    ),
    "/updated": (graph("og:updated_time", "2018-01-02"), (None, None, "2018-01-02T00:00:00")),
    "/escaped": (json_ld(ARTICLE).replace("+02", "&#43;02"), FROM_ARTICLE),
    "/vague": ('<meta name=date content="2020-03-01">' + json_ld(ARTICLE), FROM_ARTICLE),
    "/only-vague": ('<meta name=date content="2020-03-01">', (None, None, "2020-03-01T00:00:00")),
    "/blank": (
        graph("article:modified_time", "2022-01-02") + graph("og:updated_time", ""),
        (None, None, "2022-01-02T00:00:00"),
    ),
    "/two-names": (
        '<meta name="twitter:description" property="og:description" content="Short">',
        ("Short", None, None),
    ),
    "/by-page": (
        json_ld([ARTICLE | {"mainEntityOfPage": {"@id": url}} for url in "ab"]),
        (None, None, None),
    ),
    "/by-id": (json_ld([ARTICLE | {"@id": f"{url}#post"} for url in "ab"]), (None, None, None)),
    "/by-query": (json_ld([ARTICLE | {"url": f"?p={n}"} for n in (1, 2)]), (None, None, None)),
    "/by-title": (json_ld([OTHER, ARTICLE | {"headline": "Tides"}]), (None, None, None)),
    "/events": (
        json_ld([{"@type": "Event", "url": url, "description": "A fair"} for url in "ab"]),
        (None, None, None),
    ),
    "/related": (
        json_ld([OTHER | {"url": "a"}, ARTICLE | {"mainEntityOfPage": "/related"}]),
        FROM_ARTICLE,
    ),
    "/unplaced": (json_ld([OTHER | {"url": "a"}, ARTICLE | {"headline": "Tides"}]), FROM_ARTICLE),
    "/lone-teaser": (
        json_ld([{"@type": "CollectionPage", "url": "/lone-teaser"}, OTHER | {"url": "a"}]),
        (None, None, None),
    ),
    "/node": (
        json_ld([{"@type": "WebPage", "url": "/node"}, ARTICLE | {"@id": "/node/12"}]),
        FROM_ARTICLE,
    ),
    "/amp": (
        "<link rel=canonical href=story>"
        + json_ld([OTHER | {"url": "a"}, ARTICLE | {"url": "story"}]),
        FROM_ARTICLE,
    ),
    "/short-link": (
        json_ld([OTHER | {"url": "a"}, ARTICLE | {"url": "/?p=3", "@id": "/short-link#post"}]),
        FROM_ARTICLE,
    ),
    "/caf%C3%A9": (json_ld([OTHER | {"url": "a"}, ARTICLE | {"url": "caf%c3%a9"}]), FROM_ARTICLE),
    "/anchors": (
        json_ld([OTHER | {"@id": "#1"}, ARTICLE | {"headline": "Tides", "@id": "#2"}]),
        (None, None, None),
    ),
    "/recipe": (json_ld([OTHER | {"@type": "Recipe", "@id": "#recipe"}, ARTICLE]), FROM_ARTICLE),
    "/review": (
        json_ld([{"@type": "Product", "description": "A kettle"}, {"@type": "Article"}]),
        (None, None, None),
    ),
    "/practice": (
        json_ld({"@type": "Dentist", "description": "Our practice", "telephone": "1"}),
        (None, None, None),
    ),
    "/alias": (
        json_ld([ARTICLE | {"headline": "Tides", "@id": url} for url in ("a", "/#/schema/1")]),
        FROM_ARTICLE,
    ),
}


def test_dates_and_descriptions_come_from_open_graph_and_json_ld(site, crawl, page):
    pages = {path: page(f"Tide {path}", head=head) for path, (head, _) in HEADS.items()}
    assert crawl(site(pages | {"/": page("Home", *pages)}, last_modified=True)).ok
    names = ("description", "date_published", "date_modified")
    found = {path: tuple(map(crawl.documents[path].get, names)) for path in HEADS}
    assert found == {path: expected for path, (_, expected) in HEADS.items()}
    [hit] = esx.search("tide", name="site", until="2019-12-31")
    assert hit.link.endswith("/updated")


def test_a_pages_title_tells_its_article_from_a_related_one(site, crawl):
    things = [OTHER | {"url": "a"}, ARTICLE | {"headline": "Tides", "@id": "/node/1"}]
    crawl(site({"/": f"<title>Tides | Harbour</title>{json_ld(things)}<p>Twice a day"}))
    assert crawl.documents["/"]["date_published"] == "2020-03-01T00:00:00"


def test_a_users_field_keeps_the_name_of_a_date(site, crawl, page):
    server = site({"/": page("Last spring", head=json_ld(ARTICLE))})
    crawl(server, fields={"date_published": "p", "date_modified": "time"})
    assert crawl.documents["/"]["date_published"] == "Last spring"
    assert "date_modified" not in crawl.documents["/"]


def test_translations_are_followed_within_the_scope(site, crawl, page):
    tags = "<link rel=alternate hreflang=de href=de><link rel=alternate hreflang=it href=/it>"
    header = {"Link": '</docs/fr>; rel="alternate"; hreflang="fr", </docs/api>; rel="service"'}
    server = site({"*": lambda request: page(request.path)})
    server.routes["/docs/"] = 200, header, page("Home", head=f"{tags}<link rel=alternate href=rss>")
    server.routes["/sitemap.xml"] = (
        f'<urlset xmlns:x="http://www.w3.org/1999/xhtml"><url><loc>{server.url}/docs/</loc>'
        f'<x:link rel="alternate" hreflang="es" href="{server.url}/docs/es"/></url></urlset>'
    )
    crawl(server, "/docs/")
    assert crawl.bodies.keys() == {"/docs/", "/docs/de", "/docs/fr", "/docs/es"}


def test_a_listing_leads_to_its_pages_but_is_no_hit(site, crawl, page):
    routes = {
        "/": page("Home", "blog/", "tags/a"),
        "/blog/": page("Latest", "?page=2", "one"),
        "/blog/?page=2": page("Older", "two"),
        "/tags/a": page("Tagged", "/copy"),
        "/copy": page("Tagged", head="<link rel=canonical href=/tags/a>"),
    }
    server = site(routes | {"/blog/one": page("One"), "/blog/two": page("Two")}, etag=True)
    crawl(server)
    for _ in range(2):
        assert crawl(server, follow_only=["/blog/$", "/tags"]).ok
        assert crawl.bodies.keys() == {"/", "/blog/one", "/blog/two", "/copy"}


def test_a_seed_that_leads_nowhere_for_its_robots_tag_says_so(site, crawl, page):
    report = crawl(site({"/": page("Admin", "users", head="<meta name=robots content=NONE>")}))
    assert ["nofollow" in note.reason for note in report.warned] == [True]


def test_a_regular_expression_is_refused_in_follow_only(site, crawl):
    with pytest.raises(esx.UsageError, match=r"web\.follow_only"):
        crawl(site(), follow_only=["^/tags/.*"])
