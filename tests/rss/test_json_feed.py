"""JSON Feed, OPML folders and thumbnails."""

import json

import pytest

import esx


def json_feed(*items, **more):
    feed = {"version": "https://jsonfeed.org/version/1.1", "title": "Harbour", "items": items}
    return json.dumps(feed | more)


def test_an_item_gives_the_fields_of_an_entry(reading):
    item = {
        "id": 7,
        "url": "tides",
        "title": "Vec<T> & tides",
        "summary": "High <water>",
        "content_html": "<p>Spring <b>tides</b></p><script>x()</script>",
        "date_published": "2026-03-01T10:00:00+02:00",
        "tags": ["sea", 2026],
        "image": "/tide.png",
        "attachments": [
            {"url": "a.mp3", "mime_type": "audio/mpeg", "size_in_bytes": 12, "title": "Talk"}
        ],
    }
    (entry,) = reading(json_feed(item, authors=[{"name": "Ann"}], language="en")).entries
    audio = {"type": "audio/mpeg"}
    assert entry == {
        "feedname": "Harbour",
        "title": "Vec<T> & tides",
        "author": "Ann",
        "description": "High <water>",
        "content": "Spring tides",
        "raw": {"html": "<p>Spring <b>tides</b></p>"},
        "link": "http://feeds.test/news/tides",
        "publishedDate": "2026-03-01T08:00:00Z",
        "categories": ["sea", "2026"],
        "language": "en",
        "thumbnails": [{"url": "http://feeds.test/tide.png"}],
        "enclosures": [{"url": "http://feeds.test/news/a.mp3", "length": 12, **audio}],
        "medias": [{"reference": "http://feeds.test/news/a.mp3", "title": "Talk", **audio}],
    }


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_version_one_is_read_in_any_unicode_encoding(reading, encoding):
    item = {"id": "a", "content_text": "Grüße <b>", "author": {"name": "Bo"}, "tags": None}
    text = json.dumps({"version": "https://jsonfeed.org/version/1", "items": [item]}, indent=1)
    (entry,) = reading(text.encode(encoding)).entries
    assert (entry["content"], entry["author"]) == ("Grüße <b>", "Bo")


def test_what_templates_leave_in_is_read_as_it_was_meant(reading):
    item = {"id": "a", "title": "Q&amp;A: it&#8217;s", "summary": "<p>High <b>water</b></p>"}
    (entry,) = reading(json_feed(item, version="1.1")).entries
    assert (entry["title"], entry["description"]) == ("Q&A: it\u2019s", "High water")


def test_an_edited_item_keeps_its_id(reading):
    first = reading(json_feed({"id": "a", "title": "Old"}, {"id": "b", "title": "Other"}))
    second = reading(json_feed({"id": "a", "title": "New"}), memo=first.memo)
    assert second.ids == first.ids[:1]


@pytest.mark.parametrize(
    ("body", "cause"),
    [
        (json_feed({"id": "a"})[:-5], "malformed JSON"),
        (json_feed(items=None), 'no list of "items"'),
        ('{"error": "busy"}', "names no version of JSON Feed"),
    ],
)
def test_other_json_fails_with_its_cause(reading, body, cause):
    with pytest.raises(esx.ItemError, match=cause):
        reading(body)


def test_a_page_leads_to_its_json_feed_and_not_to_its_api(site, index):
    links = "".join(
        f'<link rel="alternate" type="{kind}" href="{url}">'
        for kind, url in [("application/json", "/api/2"), ("application/feed+json", "/posts")]
    )
    server = site({"/": f"<html>{links}</html>", "/posts": json_feed({"id": "a", "title": "A"})})
    assert index.poll(server.url + "/").ok
    assert index.titles == ["A"]


def test_thumbnails_are_kept_once_each(reading, rss):
    (entry,) = reading(
        rss(
            '<title>A</title><m:thumbnail url="s.jpg" width="80" height="60"/>'
            '<m:group><m:content url="v.mp4"><m:thumbnail url="s.jpg"/></m:content></m:group>'
            '<itunes:image href="/cover.png"/><m:thumbnail url="javascript:x()"/>'
        )
    ).entries
    assert entry["thumbnails"] == [
        {"url": "http://feeds.test/news/s.jpg", "width": 80, "height": 60},
        {"url": "http://feeds.test/cover.png"},
    ]


@pytest.mark.parametrize("is_served", [False, True])
def test_opml_folders_become_categories(site, index, rss, tmp_path, is_served):
    server = site({"/feed": rss("<guid>1</guid><title>A</title><category>own</category>")})
    feed = f'<outline text="Harbour" xmlUrl="{server.url}/feed"/>'

    def poll(folders):
        text = f"<opml><body>{folders}</body></opml>"
        server.routes["/list"] = text
        (tmp_path / "list.opml").write_text(text)
        assert index.poll(f"{server.url}/list" if is_served else str(tmp_path / "list.opml")).ok
        return [entry["categories"] for entry in index.entries]

    nested = f'<outline text="Sea"><outline title="Ports">{feed}</outline></outline>'
    assert poll(f'{nested}<outline text="Work">{feed}</outline>') == [
        ["own", "Sea", "Ports", "Work"]
    ]
    assert poll(feed.replace("text=", 'category="/News/Local" text=')) == [["own", "News", "Local"]]
