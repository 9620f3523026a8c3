"""Keys and logins in sources and links are sent to their server, and go nowhere else."""

import base64
import json
import sqlite3
from contextlib import closing

import pytest

import esx
from esx.config.assemble import assemble
from esx.testing import Conformance
from support.site import redirect
from support.stores import write_plugin

KEY = "Zk3x9QpL0aVb7TnW2mRc5YhD"
OTHER = "u8Jd2KfX4sGq6ZoB1vNe7MtC"


def documents():
    return list(Conformance().documents().values())


def files_holding(folder, *secrets):
    files = [file for file in folder.rglob("*") if file.is_file()]
    assert files
    return [f.name for f in files if any(each.encode() in f.read_bytes() for each in secrets)]


def page(text, *links):
    anchors = "".join(f'<a href="{link}">more</a>' for link in links)
    return f"<!doctype html><title>{text}</title><p>{text}</p>{anchors}"


def feed(*titles, link="http://127.0.0.1/post"):
    items = "".join(
        f"<item><guid>{title}</guid><title>{title}</title><link>{link}</link></item>"
        for title in titles
    )
    return f'<rss version="2.0"><channel><title>News</title>{items}</channel></rss>'


def crawl(connector, *sources, **options):
    report = esx.crawl(*sources, connector=connector, workers=1, **options)
    assert report.ok, report
    return report


@pytest.mark.parametrize(
    "name",
    ["secret_key", "app_key", "jwt", "pw", "user[password]", "user%5Bpwd%5D", "X-Amz-Signature"],
)
def test_a_key_is_known_by_many_names(name):
    secrets = esx.Secrets()
    label = secrets.hide(url := f"https://h/?a=1&{name}=sesame&b=2")
    assert label == secrets.redact(url) == f"https://h/?a=1&{name}=***&b=2"
    assert secrets.reveal(label) == url


@pytest.mark.parametrize("name", ["author", "bypass", "design", "sort_key", "keyword", "monkey"])
def test_an_ordinary_name_is_no_key(name):
    assert esx.Secrets().hide(url := f"https://h/?{name}={KEY}") == url


@pytest.mark.parametrize(
    "link",
    [
        f"https://h/doc/{KEY}/view",
        "https://h/commit/9fceb02d0ae598e95dc970b74767f19372d61af8",
        "https://h/?key=0b0e7c1e-52b5-4d0f-9d0c-6f1f6e0a2a11",
        "https://h/?key=page123&auth=1&pageToken=CgYIgICAgAE",
    ],
)
def test_ids_in_a_pages_url_stay_usable(link):
    assert esx.Secrets().keys_of("https://h/").mask(link) == link


@pytest.mark.parametrize(
    "path",
    ["how-to-moor-a-boat-in-2024.xml", "shows/5f0c2a9b7e1d4c3b2a190817", "HarbourNewsWeekly2024"],
)
def test_a_slug_or_id_in_a_feeds_path_is_no_key(path):
    assert esx.Secrets().hide(url := f"https://h/{path}", in_path=True) == url


@pytest.mark.parametrize(
    ("typed", "shown"),
    [
        ("host=h password=p user=ann", "host=h password=*** user=ann"),
        ("host=h password = 'two words' port=1", "host=h password = *** port=1"),
        ("Server=h;Pwd=two words;Database=d", "Server=h;Pwd=***;Database=d"),
        ("jdbc:sqlserver://h;password=sesame", "jdbc:sqlserver://h;password=***"),
    ],
)
def test_a_connection_string_is_masked_as_a_source(tmp_path, monkeypatch, typed, shown):
    module = type(esx)("rows")
    monkeypatch.setattr("esx.config.assemble.load_connector", lambda _: module)
    job, _, _ = assemble([typed], connector="rows")
    assert job.sources == (shown,)
    assert job.secrets.reveal(shown) == typed
    assert not any(secret in job.name for secret in ("=p ", "words", "sesame"))


def test_keys_in_links_and_redirects_are_followed_on_every_run(site, esx_home):
    server = site(
        {
            "/": page("home", f"/doc?token={KEY}", f"/doc?token={OTHER}", "/go"),
            f"/doc?token={KEY}": page("first"),
            f"/doc?token={OTHER}": page("second", "/deeper?jwt=third-secret"),
            "/deeper?jwt=third-secret": page("third"),
            "/go": redirect("/landed?token=fourth-secret"),
            "/landed?token=fourth-secret": page("fourth"),
        },
        etag=True,
    )
    assert crawl("web", server.url).indexed == 5
    server.routes["/deeper?jwt=third-secret"] = page("edited")
    report = crawl("web", server.url)
    assert (report.indexed, report.unchanged, report.deleted) == (1, 4, 0)
    urls = {each["title"]: each["url"] for each in documents()}
    assert urls.keys() == {"home", "first", "second", "edited", "fourth"}
    assert urls["first"] != urls["second"]
    assert urls["fourth"] == f"{server.url}/go"
    assert not files_holding(esx_home, KEY, OTHER, "third-secret", "fourth-secret")


def test_redirects_from_one_key_to_another_stay_distinct(site, esx_home):
    server = site({"/": page("home", "/go?token=first-secret", "/go?token=second-secret")})
    for name, key in (("first", KEY), ("second", OTHER)):
        server.routes[f"/go?token={name}-secret"] = redirect(f"/view?token={key}")
        server.routes[f"/view?token={key}"] = page(name)
    assert crawl("web", server.url).indexed == 3
    assert not files_holding(esx_home, KEY, OTHER, "-secret")


def test_why_finds_a_page_by_its_link_without_showing_the_key(site, esx):
    server = site({"/": page("home", f"/doc?token={KEY}"), f"/doc?token={KEY}": page("first")})
    run = esx("crawl", "--connector", "web", "--name", "site", "--debug", server.url)
    why = esx("why", "site", f"{server.url}/doc?token={KEY}", "--json")
    assert why.json["state"] == "indexed"
    assert KEY not in run.stdout + run.stderr + why.stdout


def test_a_page_behind_a_key_is_kept_while_the_page_that_links_to_it_fails(site):
    server = site({"/": page("home", "/hub"), f"/doc?token={KEY}": page("first")})
    server.routes["/hub"] = page("hub", f"/doc?token={KEY}")
    crawl("web", server.url)
    server.routes["/hub"] = 403
    assert not esx.crawl(server.url, connector="web", workers=1).ok
    assert len(documents()) == 3
    assert not any("***" in path for path in server.paths)


def test_two_logins_for_one_site_are_refused():
    with pytest.raises(esx.UsageError, match="another login"):
        assemble(["http://a:first@127.0.0.1/", "http://b:second@127.0.0.1/"], connector="web")


def test_a_key_in_a_feeds_path_or_links_is_masked(site, esx_home):
    server = site()
    for key, title in ((KEY, "first"), (OTHER, "second")):
        link = f"{server.url}/{key}/1?jwt=third-secret"
        server.routes[f"/feeds/{key}.xml"] = feed(title, link=link)
    sources = [f"{server.url}/feeds/{key}.xml" for key in (KEY, OTHER)]
    assert crawl("rss", *sources).indexed == 2
    assert crawl("rss", *reversed(sources)).indexed == 0
    assert len(documents()) == 2
    assert not files_holding(esx_home, KEY, OTHER, "third-secret")


def test_a_key_in_an_advertised_feed_is_followed_on_every_run(site, esx_home):
    head = f'<link rel="alternate" type="application/rss+xml" href="/{KEY}/feed?token={OTHER}">'
    server = site({"/": f"<!doctype html>{head}"}, etag=True)
    for titles in (["first"], ["first", "second"]):
        server.routes[f"/{KEY}/feed?token={OTHER}"] = feed(*titles)
        assert crawl("rss", server.url).indexed == 1
    assert not files_holding(esx_home, KEY, OTHER)


@pytest.mark.parametrize("name", [None, "news"])
def test_feeds_that_differ_only_in_login_are_both_read(site, esx_home, name):
    def private(request):
        login = base64.b64decode(request.headers["Authorization"].split()[1]).decode()
        return feed({f"alice:{KEY}": "hers", f"bob:{OTHER}": "his"}[login])

    server = site({"/feed": private})
    logins = (f"alice:{KEY}", f"bob:{OTHER}")
    sources = [server.url.replace("://", f"://{login}@") + "/feed" for login in logins]
    assert crawl("rss", *sources, name=name).indexed == 2
    assert crawl("rss", *reversed(sources), name=name).indexed == 0
    assert sorted(each["title"] for each in documents()) == ["hers", "his"]
    assert not files_holding(esx_home, KEY, OTHER)


def test_an_export_holds_no_key(site, tmp_path):
    server = site({"/": page("home", f"/doc?token={KEY}"), f"/doc?token={KEY}": page("first")})
    crawl("web", f"{server.url}/?app_key={OTHER}", to=str(export := tmp_path / "out.ndjson"))
    assert len([json.loads(line) for line in export.read_text().splitlines()]) == 2
    assert not files_holding(tmp_path, KEY, OTHER)


LEAKING = """
@esx.hookimpl
def map(document):
    document.fields["link"] = "http://127.0.0.1/post?jwt=third-secret"
"""


@pytest.mark.parametrize("is_local", [True, False])
def test_keys_in_entries_that_left_their_feed_are_masked_after_an_upgrade(
    site, esx_home, tmp_path, request, is_local
):
    cluster = None if is_local else request.getfixturevalue("one_cluster")
    index = cluster and cluster.new_name()
    to, server = cluster and f"{cluster.url}/{index}", site({"/feed": feed("old", "kept")})
    plugin = write_plugin(tmp_path / "leak.py", LEAKING)
    crawl("rss", f"{server.url}/feed", to=to, plugins=[plugin])
    [ledger] = esx_home.glob("jobs/*/ledger.sqlite")
    with closing(sqlite3.connect(ledger)) as database, database:
        database.execute("DELETE FROM facts WHERE name = 'leaks masked'")

    server.routes["/feed"] = feed("kept")
    crawl("rss", f"{server.url}/feed", to=to)
    entries = list(cluster.documents(index).values()) if cluster else documents()
    assert sorted(each["title"] for each in entries) == ["kept", "old"]
    assert "third-secret" not in json.dumps(entries)
    assert crawl("rss", f"{server.url}/feed", to=to).indexed == 0
