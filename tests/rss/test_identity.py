import shutil

import pytest

DATE = "<pubDate>Mon, 04 Mar 2024 10:00:00 GMT</pubDate>"


def test_entries_that_share_a_guid_are_all_kept(rss, site, index):
    items = [f"<guid>g</guid><title>{n}</title><link>http://feeds.test/{n}</link>" for n in "4321"]
    host = site({"/f": rss(*items[1:])})
    index.poll(f"{host.url}/f")
    host.routes["/f"] = rss(*items)
    report = index.poll(f"{host.url}/f")
    assert (index.titles, report.indexed) == (["1", "2", "3", "4"], 1)
    assert "same guid" in report.warned[0].reason


def test_entries_that_differ_only_in_title_are_all_kept(rss, site, index):
    items = [f"<title>{n}</title><link>http://feeds.test/</link>{DATE}" for n in "123456"]
    host = site({"/f": rss(*items)})
    for order in (items, items[::-1]):
        host.routes["/f"] = rss(*order)
        index.poll(f"{host.url}/f")
        assert index.titles == list("123456")


@pytest.mark.parametrize(
    "item",
    [
        "<guid>1</guid><link>/{0}</link><title>{0}</title><description>{0}</description>",
        "<link>/1</link><title>{0}</title><description>{0}</description>",
        "<title>One</title><description>{0}</description>",
        '<enclosure url="/1.mp3"/><description>{0}</description>',
    ],
)
def test_an_id_survives_an_edit_and_a_move_of_the_feed(rss, reading, item):
    before = reading(rss(item.format("draft")), url="http://feeds.test/a")
    after = reading(rss("new", item.format("final")), url="https://moved.test/b")
    assert before.ids == after.ids[1:]


def test_entries_with_one_description_or_only_a_picture_stay_apart(rss, reading):
    alike = [f"<title>{n}</title><description>Same</description>" for n in "12"]
    pictures = [f'<description>&lt;img src="{n}.png"&gt;</description>' for n in "12"]
    assert len(set(reading(rss(*alike, *pictures, alike[0])).ids)) == 4


def post(guid="", link="", title="", day=0, text=""):
    date = day and f"2024-03-{day:02}"
    parts = {"guid": guid, "link": link and f"/{link}", "title": title, "pubDate": date}
    parts["description"] = text
    return "".join(f"<{name}>{value}</{name}>" for name, value in parts.items() if value)


def numbered(*titles):
    return [post(str(place), title, title) for place, title in enumerate(titles, 1)]


A, B, C = (post("g", name, name) for name in "abc")
X, Y, Z = (post("", "news", name, 1) for name in "xyz")
SCHEMES = ("http", "https")
MOVED = ("http://h.test/1", "https://www.h.test/1/")
# Each is a feed's successive polls, and the titles that it must leave in the index.
HISTORIES = {
    "a guid comes to be shared": ([[A], [B, A], [B], [], [C, A]], "abc"),
    "a guid is no longer shared": ([[B, A], [B], [post("g", "b", "e")]], "ae"),
    "one guid for each single post": ([[A], [B], [C], [A]], "abc"),
    "and one title too": ([[post("g", n, "t", int(n), n)] for n in "123"], "ttt"),
    "a guid is a position": ([numbered(*"ba"), numbered(*"cb"), numbered(*"dc")], "abcd"),
    "a link comes to be shared": ([[X], [Y, X], [Y], [Z]], "xyz"),
    "a link is no longer shared": ([[Y, X], [Y]], "xy"),
    "all but guid and link edited": ([[post("g", "a", n, int(n), n)] for n in "12"], "2"),
    "all but guid and date edited": ([[post("g", n, n, 1, n)] for n in "12"], "2"),
    "all but the guid edited, with no link": ([[post("g", "", n, int(n), n)] for n in "12"], "2"),
    "all but the link edited": ([[post("", "a", n, int(n), n)] for n in "12"], "2"),
    "a title edited": ([[post("", "", n, 1, "text")] for n in "12"], "2"),
    "a date edited": ([[post("", "", "t", n, "text")] for n in (1, 2)], "t"),
    "a guid moves to https": ([[post(f"{s}://h.test/1", "", s[-1])] for s in SCHEMES * 2], "s"),
    "a guid and link move to www": (
        [[f"<guid>{url}</guid><link>{url}</link><title>{url[-1]}</title>"] for url in MOVED],
        "/",
    ),
    "two guids differ only in scheme": (
        [[post(f"{s}://h.test/1", "", s[-1]) for s in SCHEMES[:n]] for n in (1, 2)],
        "ps",
    ),
    "a new guid at every poll": ([[post(n, "a", "t", 1, "text")] for n in "123"], "t"),
    "a guid used again much later": (
        [[post("g", "a", "a")], [post(str(n), str(n), "") for n in range(150)], [], [B]],
        "ab",
    ),
    "only the text in common": ([[post("", "", n, 0, "text")] for n in "12"], "12"),
    "an old title used again": (
        [
            [post("", "", "a", 1, "1")],
            [post("", "", "b", 1, "1")],
            [post("", "", "b", 1, "1"), post("", "", "a", 1, "2")],
        ],
        "ab",
    ),
}


@pytest.mark.parametrize("keeps_ledger", [True, False])
@pytest.mark.parametrize("history", HISTORIES)
def test_each_post_has_one_document_whatever_the_polls_before(rss, reading, history, keeps_ledger):
    polls, titles = HISTORIES[history]
    memo, documents, notes = None, {}, {}
    for items in polls:
        read = reading(rss(*items), memo=memo if keeps_ledger else {"notes": [*notes.values()]})
        notes |= dict(zip(read.ids, read.notes, strict=True))
        memo, documents = read.memo, documents | dict(zip(read.ids, read.titles, strict=True))
    assert "".join(sorted(filter(None, documents.values()))) == titles


def test_the_record_of_a_feed_stops_growing_and_overwrites_nothing(rss, reading):
    memo, ids, sizes = None, set(), []
    for number in range(150):
        read = reading(rss(post("g", str(number), str(number))), memo=memo)
        memo, ids = read.memo, ids | {*read.ids}
        sizes.append(len(str(memo)))
    assert (len(ids), sizes[-1]) == (150, sizes[-20])


def test_a_reused_guid_is_noticed_across_runs_and_restarts(rss, site, index):
    host = site({})
    for items, restart in (([A], False), ([B], False), ([C, B], True)):
        host.routes["/f"] = rss(*items)
        report = index.poll(f"{host.url}/f", restart=restart)
    assert index.titles == ["a", "b", "c"]
    assert "same guid" in report.warned[0].reason


def test_only_edits_and_new_entries_are_sent(rss, site, index):
    host = site({"/f": rss("a", "b")})
    index.poll(f"{host.url}/f")
    host.routes["/f"] = rss("c", "<guid>a</guid><title>edited</title>", "b", channel=DATE)
    report = index.poll(f"{host.url}/f")
    assert (report.indexed, report.unchanged, index.titles) == (2, 1, ["b", "c", "edited"])


def test_entries_stay_whatever_happens_to_their_feed(rss, site, index, esx_home):
    host = site({"/f": rss("a", "b")})
    url = f"{host.url}/f"
    index.poll(url)
    for reply, options, failed in (
        (rss("b"), {}, 0),
        (404, {}, 1),
        (410, {}, 1),
        (rss(), {}, 0),
        (rss("b"), {"restart": True}, 0),
        (rss("b"), {"settings": {"rss.raw": False}, "allow_mass_delete": True}, 0),
    ):
        host.routes["/f"] = reply
        assert (index.poll(url, **options).failed, index.titles) == (failed, ["a", "b"])
    shutil.rmtree(esx_home)
    assert (index.poll(url).indexed, index.titles) == (0, ["a", "b"])


def test_editing_a_jobs_feeds_reads_only_what_is_new(rss, site, index, tmp_path):
    host = site({f"/{name}": rss("same") for name in "abc"}, etag=True)
    a, b, c = ({"url": f"{host.url}/{name}", "name": name} for name in "abc")
    opml = tmp_path / "list.opml"
    opml.write_text(f'<opml><body><outline text="b" xmlUrl="{b["url"]}"/></body></opml>')

    def read_for(*feeds):
        host.requests.clear()
        assert index.poll(name="job", settings={"rss.feeds": feeds}).ok
        return sorted(request.path for request in host.requests if request.status == 200)

    assert read_for(a, b) == ["/a", "/b"]
    assert read_for(c, b, a) == ["/c"]
    assert read_for(b | {"update_rate": "1h", "ignore_ttl": True}) == []
    assert read_for({"url": str(opml)}, a | {"name": "renamed"}, c) == ["/a"]
    assert sorted(entry["feedname"] for entry in index.entries) == ["b", "c", "renamed"]


def test_editing_the_command_line_sends_nothing_twice(rss, site, index):
    host = site({"/f?key=first-key": rss("1", "a"), "/f?key=other-key": rss("1", "b")})
    first, other = f"{host.url}/f?key=first-key", f"{host.url}/f?key=other-key"
    sent = [index.poll(urls).indexed for urls in ([first], [other, first], [first, other], [other])]
    assert (sent, index.titles) == ([2, 2, 0, 0], ["1", "1", "a", "b"])


def test_a_feed_that_moves_keeps_its_entries(rss, site, index):
    host = site({"/old": rss("a"), "/new": rss("a")})
    old, new = f"{host.url}/old", f"{host.url}/new"
    index.poll(old, name="job")
    host.routes["/old"] = (301, {"Location": new}, "")
    assert index.poll(old, name="job").indexed == 0
    assert index.poll(name="job", settings={"rss.feeds": [{"url": new, "first_url": old}]}).ok
    assert index.titles == ["a"]


@pytest.mark.parametrize("change", ["lost ledger", "second feed"])
def test_ids_outlast_the_ledger_that_gave_them(rss, site, index, esx_home, change):
    def serve(*items, title):
        host.routes["/f"] = rss(*items, post("", "", title, 1, "text"))

    host = site({"/other": rss()})
    url, other = f"{host.url}/f", f"{host.url}/other"
    serve(A, title="draft")
    index.poll(url)
    serve(B, title="edited")
    if change == "lost ledger":
        shutil.rmtree(esx_home)
    assert index.poll(url, *[other] * (change == "second feed")).ok
    assert index.titles == ["a", "b", "edited"]
    serve(C, B, title="final")
    assert index.poll(url).ok
    assert index.titles == ["a", "b", "c", "final"]


def test_an_entry_that_is_only_text_keeps_the_id_that_the_first_release_gave_it(rss, reading):
    markup = "<table><tr><td>High<td>6 m<sup>2</sup></table><pre>a\nb</pre>"
    read = reading(rss(f"<description><![CDATA[{markup}]]></description>"))
    assert read.entries[0]["description"] == "High\t6 m²\na\nb"
    assert read.ids == ["feed" + "\0" + "1d7d05385884f5e3"]


def test_a_page_that_advertises_a_new_url_for_its_feed_doubles_nothing(rss, site, index):
    host = site({"/old": rss("a"), "/new": rss("b", "a")}, etag=True)
    for path, titles in (("/old", ["a"]), ("/new", ["a", "b"])):
        host.routes["/"] = f'<html><link rel="alternate" type="application/rss+xml" href="{path}">'
        assert (index.poll(host.url).ok, index.titles) == (True, titles)
    host.routes["/new"] = rss("c", "b")
    assert (index.poll(host.url).ok, index.titles) == (True, ["a", "b", "c"])
