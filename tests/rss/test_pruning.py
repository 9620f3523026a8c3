import itertools

import pytest

from esx_rss import parsing
from esx_rss.pruning import Taken

ATOM = '<feed xmlns="http://www.w3.org/2005/Atom"><title>Harbour</title><entry>{}</entry></feed>'
TEXTS = [
    "",
    " Plain\n words ",
    "Caf\xe9\xa0noir",
    "Caf\xc3\xa9",
    "\x93Quoted\x94",
    "Tide &amp;amp; time",
    "Vec&lt;T&gt;",
    "One&#13;\n&lt;b&gt;two&lt;/b&gt;",
    '&lt;img src="a.png"&gt;',
    '<![CDATA[<p>Neap <a href="neap">tide</a></p>]]>',
    "Low <b>water</b>",
]
ATTRIBUTES = ["", ' type="html"', ' type="text"', ' type="xhtml"', ' xml:base="http://other.test/"']


@pytest.mark.parametrize(
    "tags",
    [
        "title",
        "category",
        "author",
        "dc:creator author",
        "atom author",
        "description",
        "content:encoded",
        "description content:encoded",
        "content:encoded description",
        "description description",
        "atom title",
        "atom summary",
        "atom content",
        "atom content summary",
    ],
)
def test_what_is_taken_from_the_tree_is_what_feedparser_would_give(rss, reading, monkeypatch, tags):
    wrap = ATOM.format if tags.startswith("atom") else rss
    first, *others = tags.removeprefix("atom").split()
    rest = "".join(f"<{tag}>Other words</{tag}>" for tag in others)
    feeds = [
        wrap(f"<{first}{attribute}>{text}</{first}>{rest}")
        for text, attribute in itertools.product(TEXTS, ATTRIBUTES)
    ]
    pruned = [(each.entries, each.notes) for each in map(reading, feeds)]
    monkeypatch.setattr(parsing, "prune", lambda root, items: Taken([]))
    assert pruned == [(each.entries, each.notes) for each in map(reading, feeds)]


def test_a_channel_keeps_its_title_and_author_among_what_is_unused(reading):
    unused = "<image><title>Logo</title></image><rights>None</rights><generator>Hand</generator>"
    own = "<title>Harbour</title><author><name>Ann</name></author>"
    feed = ATOM.replace("<title>Harbour</title>", unused + own).format("<id>a</id>")
    [entry] = reading(feed).entries
    assert (entry["feedname"], entry["author"]) == ("Harbour", "Ann")


@pytest.mark.parametrize(
    "own",
    [
        "<content>News</content>",
        "<summary>News</summary><summary>Of the harbour</summary>",
        "<source>Wire</source><title>Quay</title>",
    ],
)
def test_what_is_left_of_a_channel_gives_the_same_first_entry(reading, monkeypatch, own):
    feed = ATOM.replace("<entry>", f"{own}<entry>")
    feed = feed.format("<summary>Neap</summary><summary>Spring</summary>")
    pruned = reading(feed).entries
    monkeypatch.setattr(parsing, "prune", lambda root, items: Taken([]))
    assert pruned == reading(feed).entries


@pytest.mark.parametrize("place", ["<entry>", "<id>a</id>"])
@pytest.mark.parametrize(
    "part",
    [
        '<link href="http://quay.test/a?b&amp;c;"/>',
        '<link href="http:///quay.test/a"/>',
        '<link rel="self" href="http://quay.test/b"/><link href="http://quay.test/a"/>',
        '<link rel="Enclosure" type="Audio/MPEG" length="7" href="http://quay.test/a.mp3"/>',
        '<link type="application/pdf" href="http://quay.test/b"/><link href="http://quay.test/a"/>',
        "<author><name>Ann</name><email>ann@quay.test</email></author>",
        "<author><name>Ann</name></author><author><email>bob@quay.test</email></author>",
        "<author>ann@quay.test (Ann)</author>",
        "<updated>2024-02-29T23:59:00+01:00</updated>",
        "<updated>2023-02-30</updated>",
    ],
)
def test_links_people_and_dates_are_what_feedparser_would_give(reading, monkeypatch, part, place):
    page = '<entry><link href="http://quay.test/a"/></entry></feed>'
    feed = ATOM.format("<id>a</id>").replace(place, part + place).replace("</feed>", page)
    pruned = reading(feed)
    monkeypatch.setattr(parsing, "prune", lambda root, items: Taken([]))
    assert (pruned.entries, pruned.notes) == (reading(feed).entries, reading(feed).notes)


def test_a_plain_feed_is_read_without_feedparser(rss, reading, monkeypatch):
    monkeypatch.delattr(parsing, "_feedparser")
    item = (
        "<title>Tide &amp; time</title><dc:creator>Ann</dc:creator><link>http://quay.test/a</link>"
        '<enclosure url="http://quay.test/a.mp3" length="7"/><dc:date>2024-02-29</dc:date>'
    )
    [entry] = reading(rss(item, channel="<description>News</description>")).entries
    assert entry == {
        "feedname": "Harbour",
        "title": "Tide & time",
        "author": "Ann",
        "link": "http://quay.test/a",
        "publishedDate": "2024-02-29T00:00:00Z",
        "enclosures": [{"url": "http://quay.test/a.mp3", "length": 7}],
    }


@pytest.mark.parametrize(
    "feed",
    [
        ATOM.format("<id>a</id>{}"),
        ATOM.format("<id>a</id><source>{}</source>"),
        ATOM.format("<id>a</id>").replace("<entry>", "{}<entry>"),
        ATOM.replace("www.w3.org/2005/Atom", "purl.org/atom/ns#").format("<id>a</id>{}"),
        ATOM.format("<id>a</id>{}<summary>Low <b>water</summary>"),
    ],
    ids=["entry", "source", "feed", "Atom 0.3", "malformed"],
)
@pytest.mark.parametrize("first", ["Ann", "ann@quay.test (Ann)", "<name>Ann</name>"])
@pytest.mark.parametrize(("part", "second"), [("name", "Bob"), ("email", "bob@quay.test")])
def test_an_author_in_parts_and_the_one_before_are_both_kept(reading, feed, first, part, second):
    people = f"<author>{first}</author><author><{part}>{second}</{part}></author>"
    assert reading(feed.format(people)).entries[0]["author"] == f"Ann, {second}"


def test_an_authors_link_is_not_the_entrys(reading):
    author = '<author><name>Ann</name><link href="https://quay.test/ann"/></author>'
    feed = ATOM.format(f'<id>a</id>{author}<link href="https://quay.test/tides"/>')
    [entry] = reading(feed).entries
    assert (entry["author"], entry["link"]) == ("Ann", "https://quay.test/tides")


def test_creators_may_come_as_an_rdf_list(reading):
    creators = (
        '<creator xmlns="http://purl.org/dc/elements/1.1/">'
        '<Seq xmlns="http://www.w3.org/1999/02/22-rdf-syntax-ns#"><li>Ann</li><li>Bob</li></Seq>'
        "</creator>"
    )
    assert reading(ATOM.format(f"<id>a</id>{creators}")).entries[0]["author"] == "Ann, Bob"
