import json

import pytest

import esx as api
from esx.config.assemble import assemble

LEMONDE = {"name": "lemonde", "url": "/rss/une.xml"}
LEFIGARO = {"name": "lefigaro", "url": "/lefigaro/laune", "update_rate": "30m", "ignore_ttl": True}
BULK = {"index": "myindexname", "type": "mycontent", "bulk_size": 100, "flush_interval": "30s"}
RIVERS = {
    "one feed": {"feeds": [LEMONDE]},
    "forced rate": {"feeds": [LEMONDE | {"update_rate": "15m", "ignore_ttl": True}]},
    "two feeds": {"feeds": [LEMONDE | {"update_rate": "15m"}, LEFIGARO]},
    "no raw": {"raw": False, "feeds": [{"url": "/rss/une.xml"}]},
    "own mapping": {"feeds": [{"url": "/lefigaro/laune"}]},
    "bulk settings": {"feeds": [LEMONDE]},
}


def page(*hrefs):
    links = "".join(f'<link rel="alternate" type="application/rss+xml" href="{h}">' for h in hrefs)
    return f"<!doctype html><html><head>{links}</head><body>Welcome</body></html>"


@pytest.mark.parametrize("river", RIVERS)
def test_a_river_definition_is_a_job_file(river, rss, site, one_cluster, tmp_path):
    host = site({"*": rss("<title>Une</title><content:encoded>Tout</content:encoded>")})
    section, name = RIVERS[river], one_cluster.new_name()
    feeds = [feed | {"url": host.url + feed["url"]} for feed in section["feeds"]]
    definition, file = {"type": "rss", "rss": section | {"feeds": feeds}}, tmp_path / f"{name}.json"
    if river == "bulk settings":
        name = one_cluster.new_name()
        definition["index"] = BULK | {"index": name}
    if river == "own mapping":
        french = {"type": "text", "analyzer": "french"}
        one_cluster.request("PUT", f"/{name}", {"mappings": {"properties": {"title": french}}})
    file.write_text(json.dumps(definition))
    report = api.crawl(job_file=file, to=one_cluster.url, workers=1)
    assert (report.ok, report.job) == (True, file.stem)
    entries = one_cluster.documents(name).values()
    assert {entry["feedname"] for entry in entries} == {f.get("name", "Harbour") for f in feeds}
    assert {"raw" in entry for entry in entries} == {river != "no raw"}
    assert {entry.get("type") for entry in entries} == {definition.get("index", {}).get("type")}


def test_a_rivers_bulk_settings_reach_the_writer():
    settings = {"index": BULK | {"flush_interval": 2500}}
    job, _, _ = assemble(["http://feeds.test/"], connector="rss", overrides=settings)
    assert (job.elasticsearch.bulk_size, job.elasticsearch.flush_interval) == (100, 2.5)


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({}, "Name a feed"),
        ({"sources": ["ann:pa55@feeds.test/?key=k3y"]}, r"Start feeds.test/\?key=\*\*\* with"),
        ({"rss.feeds": [{"url": "missing.xml"}]}, "missing.xml is neither a file"),
        ({"rss.feeds": [{"url": "http://feeds.test/", "update_rate": 60}]}, "milliseconds"),
        ({"rss.feeds": [{"url": "http://feeds.test/", "update_rate": "0s"}]}, "more than zero"),
    ],
)
def test_mistakes_are_refused(settings, message):
    with pytest.raises(api.UsageError, match=message):
        assemble(connector="rss", overrides=settings)


@pytest.mark.parametrize("encoding", ["utf-8", "utf-16", "cp1252"])
def test_an_opml_file_is_a_source(rss, site, index, tmp_path, encoding):
    host = site({"/a": rss("a"), "/b?x=1&y=2": rss("b")})
    (tmp_path / "local.xml").write_text(rss("local"))
    (tmp_path / "list.xml").write_text(
        f"""<?xml version="1.0" encoding="{encoding}"?><opml><body><outline text="Folder">
        <outline text="Café" xmlUrl="{host.url}/a"/><outline xmlurl="{host.url}/b?x=1&y=2"/>
        <outline xmlUrl="{tmp_path}/local.xml"/></outline></body></opml>""",
        encoding,
    )
    report = index.poll(tmp_path / "list.xml")
    assert {(e["feedname"], e["title"]) for e in index.entries} == {("Café", "a"), ("Harbour", "b")}
    assert "local.xml, which is not an http" in report.problems[0]


def test_a_file_is_found_from_its_job_files_folder(rss, index, tmp_path):
    (tmp_path / "feed.xml").write_text(rss("a"))
    job = tmp_path / "job.json"
    job.write_text(json.dumps({"type": "rss", "rss": {"feeds": [{"url": "feed.xml"}]}}))
    assert [index.poll(job_file=job).indexed for _ in range(2)] == [1, 0]


@pytest.mark.parametrize("name", [None, "job"])
def test_a_page_leads_to_its_feed(rss, site, index, name):
    host = site({"/": page("feed", "comments"), "/feed": rss("a")}, etag=True)
    index.poll(f"{host.url}/", name=name)
    host.routes["/feed"] = rss("a", "b")
    assert index.poll(f"{host.url}/", name=name).indexed == 1
    assert index.titles == ["a", "b"]
    assert "/comments" not in host.paths


@pytest.mark.parametrize("name", [None, "job"])
def test_a_page_and_its_feed_together_give_each_entry_once(rss, site, index, name):
    host = site({"/": page("feed"), "/feed": rss("a")})
    assert index.poll(f"{host.url}/", f"{host.url}/feed", name=name).ok
    assert index.titles == ["a"]


@pytest.mark.parametrize("name", [None, "job"])
def test_pages_with_one_feed_give_each_entry_once(rss, site, index, name):
    host = site({"*": page("/feed")}, etag=True)
    pages = [f"{host.url}/{number}" for number in range(7)]
    edited = "<guid>b</guid><title>e</title>"
    for items, titles in (("a", "a"), ("ba", "ab"), (["c", edited], "ace"), (["c", edited], "ace")):
        host.routes["/feed"] = rss(*items)
        assert (index.poll(pages, name=name).ok, index.titles) == (True, list(titles))
        pages.reverse()


def test_an_opml_url_is_a_source(rss, site, index, tmp_path):
    host = site({"/a": rss("a"), "/b": rss("b")}, etag=True)
    (tmp_path / "local.xml").write_text(rss("local"))

    def listing(*urls):
        outlines = "".join(f'<outline text="Feed {u[-1]}" xmlUrl="{u}"/>' for u in urls)
        host.routes["/list"] = f"<opml><body>{outlines}</body></opml>"
        return index.poll(f"{host.url}/list")

    assert listing(f"{host.url}/a").ok
    host.routes["/a"] = rss("a", "a2")
    assert listing(f"{host.url}/a").indexed == 1
    report = listing(f"{host.url}/b", (tmp_path / "local.xml").as_uri(), f"{host.url}/c?token=k3y")
    found = {entry["title"]: entry["feedname"] for entry in index.entries}
    assert found == {"a": "Feed a", "a2": "Feed a", "b": "Feed b"}
    problems = " ".join(report.problems)
    assert ("not an http" in problems, "login or key" in problems, "k3y" in problems) == (1, 1, 0)


def test_a_page_cannot_name_a_local_file(rss, site, index, tmp_path):
    (tmp_path / "local.xml").write_text(rss("local"))
    host = site({"/a": page((tmp_path / "local.xml").as_uri()), "/b": page(tmp_path / "local.xml")})
    report = index.poll(f"{host.url}/a", f"{host.url}/b")
    assert (report.failed, index.titles) == (2, [])


def test_a_feed_that_turns_into_a_page_fails(rss, site, index):
    host = site({"/f": rss("a"), "/main": rss("a")})
    index.poll(f"{host.url}/f")
    host.routes["/f"] = page("/main")
    assert "not a feed" in index.poll(f"{host.url}/f").failures[0].reason
    assert index.titles == ["a"]


def test_passwords_and_keys_are_sent_and_go_nowhere_else(rss, site, esx, tmp_path):
    key, password = "k3y-0f-the-feed", "pa55-w0rd"

    def private(request):
        if request.query.get("token") != key or "Authorization" not in request.headers:
            return 401
        own = f"http://ann:{password}@feeds.test{request.target}"
        return rss(
            f"<title>{request.path}</title><link>#top</link><source url='{own}'/>"
            f"<enclosure url='/files/{key}/a.mp3'/>"
            f"<content:encoded>&lt;a href='{own}'&gt;{key}&lt;/a&gt;</content:encoded>"
        )

    host = site({"/direct": private, "/found": private, "/page": page(f"/found?token={key}")})
    origin = host.url.replace("://", f"://ann:{password}@")
    outlines = [f'<outline xmlUrl="{origin}/{p}?token={key}"/>' for p in ("direct", "page", "gone")]
    (tmp_path / "list.opml").write_text(f"<opml><body>{''.join(outlines)}</body></opml>")
    crawl = esx("crawl", "--connector", "rss", "list.opml", "--to", "local", "--json", "--debug")
    assert (crawl.json["indexed"], crawl.json["failed"]) == (2, 1)
    why = esx("why", "list", f"{origin}/direct?token={key}")
    assert "1 document" in why.stdout
    esx("crawl", "--connector", "rss", "list.opml", "--to", esx.home / "export.ndjson")
    assert "a.mp3" in (esx.home / "export.ndjson").read_text()
    state = b"".join(path.read_bytes() for path in esx.home.rglob("*") if path.is_file())
    for secret in (key, password):
        assert secret not in crawl.output + why.output
        assert secret.encode() not in state


def test_a_key_that_is_a_word_survives_in_prose(rss, site, index):
    host = site({"/f?key=news": rss("<title>Good news</title>")})
    index.poll(f"{host.url}/f?key=news")
    assert index.titles == ["Good news"]
