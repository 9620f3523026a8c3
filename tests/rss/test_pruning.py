import itertools

import pytest

from esx_rss import parsing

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
    monkeypatch.setattr(parsing, "prune", lambda root, items: [])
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
    monkeypatch.setattr(parsing, "prune", lambda root, items: [])
    assert pruned == reading(feed).entries
