"""`rss.full_text`."""

import shutil

import pytest

import esx
from esx_rss.article_pages import ArticlePages
from esx_rss.settings import RssSettings

FULL_TEXT = {"rss.full_text": True}


def item(name, title=None, more=""):
    return f"<guid>{name}</guid><title>{title or name}</title><link>/{name}</link>{more}"


def page(text):
    return f"<html><nav><a href='/'>Home</a></nav><main><p>{text}</p></main></html>"


def articles(index):
    return {entry["title"]: entry.get("article") for entry in index.entries}


def asked(server, path):
    return sum(request.path == path for request in server.requests)


def test_each_article_is_fetched_once_and_its_main_text_kept(site, index, rss):
    server = site({"/feed": rss(item("a")), "/a": page("Dredging"), "/b": page("Pilots")})
    index.poll(f"{server.url}/feed", settings=FULL_TEXT)
    server.routes["/feed"] = rss(item("b"), item("a", "edited"))
    for options in ({}, {"restart": True, "dry_run": True}, {"restart": True}):
        assert index.poll(f"{server.url}/feed", settings=FULL_TEXT, **options).ok
    assert articles(index) == {"edited": "Dredging", "b": "Pilots"}
    assert (asked(server, "/a"), asked(server, "/b")) == (1, 1)
    assert [hit.title for hit in esx.search("dredging", target=index.url)] == ["edited"]


def test_an_entry_stays_without_an_article_that_cannot_be_had(site, index, rss):
    names = ("denied", "secret", "audio", "moved", "login", "wall", "wall2")
    server = site(
        {
            "/feed": rss(*map(item, names)),
            "/robots.txt": "User-agent: *\nDisallow: /secret",
            "/": page("Welcome"),
            "/denied": 403,
            "/secret": page("Hidden"),
            "/audio": (200, {"Content-Type": "audio/mpeg"}, b"ID3"),
            "/moved": (302, {"Location": "/"}, ""),
            **dict.fromkeys(["/wall", "/wall2"], page("We value your privacy")),
            "/login": page('Sign in <input type="password">'),
        }
    )
    report = index.poll(f"{server.url}/feed", settings=FULL_TEXT)
    assert report.ok
    assert "7 of 7 articles were not fetched" in str(report.as_dict())
    assert articles(index) == dict.fromkeys(names)
    assert not asked(server, "/secret")


@pytest.mark.parametrize(
    "stand_in",
    [
        "<title>Just a moment</title><h1>Checking your browser</h1><script>test()</script>",
        "<title>Dredging begins</title><div id=app>Loading...</div><script src=a.js></script>",
        "<noscript>You need to enable JavaScript.</noscript><script src=a.js></script>",
        "<p>Weiterleitung<script>location = 'elsewhere'</script>",
        (302, {"Location": "/blog/"}, ""),
        "<title>Dredging begins</title><article><p>Un instant…</article><script>go()</script>",
        "<title>Dredging begins</title><script>go()</script><p>" + "Bitte JavaScript nutzen. " * 5,
    ],
    ids=["challenge", "shell", "noscript", "script", "home", "waiting", "long-notice"],
)
def test_what_stands_in_for_an_article_is_not_kept_as_one(site, index, rss, stand_in):
    feed = rss(item("a", "Dredging begins"), channel="<link>/blog/</link>")
    server = site({"/feed": feed, "/a": stand_in, "/blog/": page("Latest posts")})
    index.poll(f"{server.url}/feed", settings=FULL_TEXT)
    assert articles(index) == {"Dredging begins": None}
    server.routes["/a"] = page("On Monday")
    index.poll(f"{server.url}/feed", settings=FULL_TEXT)
    assert articles(index) == {"Dredging begins": "On Monday"}


def test_a_short_article_on_a_page_with_scripts_is_kept(site, index, rss):
    texts = {"a": "Dredging begins on Monday", "b": "Closed for a week", "c": "Go slowly. " * 12}
    summary = "<description>Closed for a...</description>"
    feed = rss(item("a", "Dredging begins"), item("b", "Lock", summary), item("c", "Fog"))
    head = "<title>Fog | Harbour</title><script>count()</script>"
    server = site({"/feed": feed} | {f"/{name}": head + page(text) for name, text in texts.items()})
    index.poll(f"{server.url}/feed", settings=FULL_TEXT)
    assert set(articles(index).values()) == {text.strip() for text in texts.values()}


@pytest.mark.parametrize(
    ("title", "html"),
    [
        ("Gravity", "<title>Owls: Gravity</title><main><img src=a.png><p>{}</main>"),
        ("Pier", "<title>Pier</title><figure><img src=a.png><figcaption>{}</figcaption></figure>"),
        ("Comic for Monday", "<title>Owls</title><article><p>{}</article>"),
        ("항구 폐쇄", "<main><h1>항구가 폐쇄됩니다</h1>{}</main>"),
        ("Lock", "<article><p>{}</article><footer><input type=password></footer>"),
    ],
    ids=["comic", "photo", "other-title", "korean", "login-box"],
)
def test_a_short_post_need_not_repeat_its_entry(site, index, rss, title, html):
    post = "<meta charset=utf-8><script>count()</script>" + html.format("Late this week.")
    server = site({"/feed": rss(item("a", title)), "/a": post})
    index.poll(f"{server.url}/feed", settings=FULL_TEXT)
    assert articles(index)[title].endswith("Late this week.")


@pytest.mark.parametrize(("second", "article"), [(page("Gales"), "Gales"), (403, None)])
def test_a_new_entry_with_an_old_link_does_not_get_the_old_article(
    site, index, rss, second, article
):
    server = site({})
    for week, reply in (("1", page("Calm")), ("2", second), ("2", page("Later"))):
        entry = f"<guid>{week}</guid><title>Week {week}</title><link>/bulletin</link>"
        server.routes.update({"/feed": rss(entry), "/bulletin": reply})
        assert index.poll(f"{server.url}/feed", settings=FULL_TEXT).ok
    assert articles(index) == {"Week 1": "Calm", "Week 2": article}


def test_an_article_that_is_late_comes_with_a_later_poll(site, index, rss):
    server = site({"/feed": rss(item("late"), item("never"))}, etag=True)
    index.poll(f"{server.url}/feed", settings=FULL_TEXT)
    server.routes["/late"] = page("At last")
    for _ in range(4):
        index.poll(f"{server.url}/feed", settings=FULL_TEXT)
    assert articles(index) == {"late": "At last", "never": None}
    assert (asked(server, "/late"), asked(server, "/never")) == (2, 3)
    server.routes["/never"] = page("Mended")
    index.poll(f"{server.url}/feed", settings=FULL_TEXT, restart=True)
    assert articles(index) == {"late": "At last", "never": "Mended"}


def test_an_article_is_followed_when_it_moves_and_kept_when_its_new_link_fails(site, index, rss):
    moved = '<meta http-equiv="Refresh" content="0; url=new"><p>Redirecting'
    server = site({"/feed": rss(item("a")), "/a": moved, "/new": page("Dredging"), "/b": 403})
    index.poll(f"{server.url}/feed", settings=FULL_TEXT)
    assert articles(index) == {"a": "Dredging"}
    server.routes["/feed"] = rss(item("a").replace(">/a", ">/b"))
    index.poll(f"{server.url}/feed", settings=FULL_TEXT)
    assert (articles(index), index.entries[0]["link"]) == ({"a": "Dredging"}, f"{server.url}/b")


def test_entries_keep_their_articles_while_their_removal_waits(site, index, rss):
    names, date = [f"e{n}" for n in range(21)], "<pubDate>1 Mar 2021 10:00 GMT</pubDate>"
    feed = rss(*(item(name, more=date) for name in names))
    server = site({"/feed": feed} | {f"/{name}": page(name) for name in names})
    index.poll(f"{server.url}/feed", settings=FULL_TEXT)
    assert not index.poll(f"{server.url}/feed", settings=FULL_TEXT | {"rss.keep": "7m"}).ok
    assert articles(index) == {name: name for name in names}


def test_lost_state_does_not_cost_an_article_that_is_gone(site, index, rss, esx_home):
    server = site({"/feed": rss(item("a")), "/a": page("Dredging")})
    index.poll(f"{server.url}/feed", settings=FULL_TEXT)
    shutil.rmtree(esx_home)
    del server.routes["/a"]
    for _ in range(2):
        assert index.poll(f"{server.url}/feed", settings=FULL_TEXT).ok
    assert articles(index) == {"a": "Dredging"}


def test_a_page_that_several_entries_share_is_no_article(site, index, rss):
    shared = [f"<guid>{name}</guid><title>{name}</title><link>/log#{name}</link>" for name in "ab"]
    server = site({"/feed": rss(*shared), "/log": page("All changes")})
    index.poll(f"{server.url}/feed", settings=FULL_TEXT)
    assert articles(index) == {"a": None, "b": None}


def test_nothing_is_fetched_unless_it_is_asked_for(site, index, rss):
    server = site({"/feed": rss(item("a")), "/a": page("Dredging")})
    index.poll(f"{server.url}/feed")
    assert [request.path for request in server.requests] == ["/feed"]


@pytest.mark.parametrize("host", ["127.0.0.1", "localhost"])
def test_a_public_feed_cannot_have_this_machine_indexed(site, host):
    server = site({"/a": page("Internal")})
    pages = ArticlePages(esx.Job(settings=RssSettings()))
    # The feed's address is only compared, and never contacted.
    article = pages.read(f"{server.url}/a".replace("127.0.0.1", host), "http://1.2.3.4/feed")
    assert "private network" in article.fault
    assert not server.requests
