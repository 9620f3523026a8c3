import json

import pytest

import esx

ATOM = '<feed xmlns="http://www.w3.org/2005/Atom" xml:lang="en">{}</feed>'


def test_every_field_of_the_river_is_indexed_and_searchable(rss, site, index):
    item = """
        <m:title>Shared title</m:title><m:description>Shared words</m:description>
        <itunes:summary>Not the description</itunes:summary>
        <title>Tide &lt;b&gt;tables&lt;/b&gt;</title><author>ann@feeds.test (Ann)</author>
        <description>&lt;p&gt;Low &amp;amp; high&lt;/p&gt;</description>
        <content:encoded><![CDATA[<p onclick="x()">Spring <a href="/neap">barnacles</a></p>
          <script>steal()</script><a href="javascript:x()">now</a>]]></content:encoded>
        <link>/tides</link><source url="http://other.test/">Pilots</source>
        <pubDate>Mon, 04 Mar 2024 10:00:00 +0100</pubDate>
        <category>Sea</category><category>Time</category>
        <geo:lat>48.5</geo:lat><geo:long>-4.25</geo:long>
        <enclosure url="a.mp3" type="audio/mpeg" length="12"/><enclosure url="b.mp3" length=""/>
        <m:content url="v.mp4" type="video/mp4" lang="fr" duration="1:05" width="640" height="x">
          <m:title>Own title</m:title></m:content>
        <m:group><m:description type="html">&lt;i&gt;Group&lt;/i&gt;</m:description>
          <m:content url="w.mp4" height="360.0"/></m:group>"""
    host = site({"/f": rss(item, channel="<language>fr</language><category>Ports</category>")})
    assert index.poll(settings={"rss.feeds": [{"name": "n", "url": f"{host.url}/f"}]}).ok
    [entry] = index.entries
    html = entry.pop("raw")["html"]
    assert f'href="{host.url}/neap"' in html
    assert not any(word in html for word in ("onclick", "steal", "javascript"))
    del entry["esx"], entry["firstSeen"]
    assert entry == {
        "feedname": "n",
        "title": "Tide tables",
        "author": "ann@feeds.test (Ann)",
        "description": "Low & high",
        "content": "Spring barnacles\nnow",
        "link": f"{host.url}/tides",
        "source": "Pilots",
        "publishedDate": "2024-03-04T09:00:00Z",
        "categories": ["Sea", "Time"],
        "channelCategories": ["Ports"],
        "language": "fr",
        "location": {"lat": 48.5, "lon": -4.25},
        "enclosures": [
            {"url": f"{host.url}/a.mp3", "type": "audio/mpeg", "length": 12},
            {"url": f"{host.url}/b.mp3"},
        ],
        "medias": [
            {
                "reference": f"{host.url}/v.mp4",
                "type": "video/mp4",
                "language": "fr",
                "title": "Own title",
                "description": "Shared words",
                "duration": 65,
                "width": 640,
            },
            {
                "reference": f"{host.url}/w.mp4",
                "title": "Shared title",
                "description": "Group",
                "height": 360,
            },
        ],
    }
    for query in (
        {"match": {"content": "barnacles"}},
        {"term": {"categories": "Sea"}},
        {"range": {"publishedDate": {"gte": "2024-03-04", "lt": "2024-03-05"}}},
        {"geo_distance": {"distance": "1km", "location": {"lat": 48.5, "lon": -4.25}}},
    ):
        assert index.cluster.request("POST", f"/{index.name}/_count", {"query": query})["count"]


def test_without_raw_the_content_is_still_kept(rss, reading):
    feed = rss("<content:encoded>&lt;p&gt;All of it&lt;/p&gt;</content:encoded>")
    [entry] = reading(feed, raw=False).entries
    assert entry["content"] == "All of it"
    assert "raw" not in entry


def test_atom_entries_inherit_from_their_feed(reading):
    feed = ATOM.format(
        """<author><name>Ann</name><email>ann@feeds.test</email></author><category term="Ports"/>
        <entry xml:base="http://other.test/a/"><id>tag:feeds.test,2024:1</id>
          <title>&lt;b&gt; is bold&lt;/b&gt;</title><updated>2024-03-04T10:00:00+02:00</updated>
          <link rel="replies" href="talk"/><link href="one"/><link rel="enclosure" href="f.ogg"/>
          <content type="xhtml"><div xmlns="http://www.w3.org/1999/xhtml"><p>A</p><p>B</p></div>
          </content></entry>
        <entry xml:lang="de"><id>tag:feeds.test,2024:2</id>
          <author><name>Bo</name></author><author><name>Cy</name></author></entry>"""
    )
    first, second = reading(feed).entries
    assert first["title"] == "<b> is bold</b>"
    assert (first["author"], first["language"], first["content"]) == ("Ann", "en", "A\nB")
    assert (first["link"], first["channelCategories"]) == ("http://other.test/a/one", ["Ports"])
    assert first["enclosures"][0]["url"] == "http://other.test/a/f.ogg"
    assert first["publishedDate"] == "2024-03-04T08:00:00Z"
    assert (second["author"], second["language"], second.get("link")) == ("Bo, Cy", "de", None)


@pytest.mark.parametrize(
    "namespace", ["http://purl.org/rss/1.0/", "http://my.netscape.com/rdf/simple/0.9/"]
)
def test_rdf_entries_stand_beside_their_channel(reading, namespace):
    feed = f"""<rdf:RDF xmlns:rdf="http://www.w3.org/1999/02/22-rdf-syntax-ns#" xmlns="{namespace}"
        xmlns:dc="http://purl.org/dc/elements/1.1/"><channel><dc:language>cy</dc:language></channel>
        <item><title>Un</title><link>http://feeds.test/1</link><dc:date>2024-03-04</dc:date></item>
        </rdf:RDF>"""
    [entry] = reading(feed).entries
    assert entry == {
        "title": "Un",
        "link": "http://feeds.test/1",
        "publishedDate": "2024-03-04T00:00:00Z",
        "language": "cy",
    }


def test_each_channel_gives_its_entries_its_own_language(reading):
    channel = "<channel><language>{0}</language><item><title>{0}</title></item></channel>"
    feed = f'<rss version="0.91">{channel.format("fr")}{channel.format("en")}</rss>'
    assert [entry["language"] for entry in reading(feed).entries] == ["fr", "en"]


@pytest.mark.parametrize(
    ("written", "title"),
    [
        ("Vec&lt;T&gt; &amp;#8211; a &lt; b", "Vec<T> \u2013 a < b"),
        ("<![CDATA[Hi <script>x()</script><em>you</em>]]>", "Hi you"),
        ("AT&amp;T\n   and R&amp;D", "AT&T and R&D"),
    ],
)
def test_titles_are_plain_text(rss, reading, written, title):
    assert reading(rss(f"<title>{written}</title>")).titles == [title]


@pytest.mark.parametrize(
    ("markup", "place"),
    [
        ("<georss:point>45.5 -71.25</georss:point>", (45.5, -71.25)),
        ("<geo:Point><geo:lat>0</geo:lat><geo:long>1,5</geo:long></geo:Point>", (0, 1.5)),
        ("<georss:box>10 20 30 40</georss:box>", (20, 30)),
        (
            '<georss:where><gml:Point srsName="http://www.opengis.net/def/crs/EPSG/0/4326">'
            "<gml:pos>1 2</gml:pos></gml:Point></georss:where>",
            (1, 2),
        ),
        ("<georss:point>95 10</georss:point>", None),
        ("<geo:lat>nan</geo:lat><geo:long>3</geo:long>", None),
        ("<geo:lat>3</geo:lat>", None),
    ],
)
def test_a_location_is_a_valid_point_or_absent(rss, reading, markup, place):
    [entry] = reading(rss(f"<title>Here</title>{markup}")).entries
    assert entry.get("location") == (place and {"lat": place[0], "lon": place[1]})


@pytest.mark.parametrize(
    ("written", "date"),
    [
        ("Mon, 01 Jul 2024 10:00:00 CEST", "2024-07-01T08:00:00Z"),
        ("Mon, 01 Jul 24 10:00:00 GMT+2", "2024-07-01T08:00:00Z"),
        ("Mon, 01 Jul 2024 10:00:00", "2024-07-01T10:00:00Z"),
        ("July 1, 2024 10:00 PM EDT", "2024-07-02T02:00:00Z"),
        ("2024-07-01 10:00:00 +0200 CEST", "2024-07-01T08:00:00Z"),
        ("2024-07-01 10:00:00.5 -0300 -03", "2024-07-01T13:00:00Z"),
        ("Mon, 01 Jul 2024 13:05:00 PM +0530", "2024-07-01T07:35:00Z"),
        ("01.07.2024", "2024-07-01T00:00:00Z"),
        ("2024年7月1日", "2024-07-01T00:00:00Z"),
        ("01/07/2024", None),
        ("Monday", None),
        ("Ti, 12 marraskuuta 2024 09:00:00 +0000", "2024-11-12T09:00:00Z"),
        ("Ke, 16 Lok 2024 09:00:00 +0000", "2024-10-16T09:00:00Z"),
        ("Ti, 12 Mar 2024 09:00:00 +0000", None),
        ("mar., 12 nov. 2024 09:00:00 +0100", "2024-11-12T08:00:00Z"),
        ("mar. 13/11/2024", "2024-11-13T00:00:00Z"),
        ("Di, 12 Mär 2024 09:00:00 +0000", "2024-03-12T09:00:00Z"),
        ("12 de marzo de 2024", "2024-03-12T00:00:00Z"),
        ("12 мая 2024", "2024-05-12T00:00:00Z"),
        ("12 Mar 2024 09:00:00 GMT", "2024-03-12T09:00:00Z"),
        ("12 listopada 2024", None),
        ("12 Marchember 2024 09:00:00 GMT", None),
        ("Mon, 01 Jan 0001 00:00:00 +0000", None),
    ],
)
def test_a_date_is_read_right_or_warned_of(rss, reading, written, date):
    result = reading(rss(f"<title>Then</title><pubDate>{written}</pubDate>"))
    assert result.entries[0].get("publishedDate") == date
    assert ("dates" in result.warnings) == (date is None)


@pytest.mark.parametrize(
    ("language", "written", "month"),
    [
        ("fi-FI", "Ti, 12 Mar 2024", "11"),
        ("fi", "Tue, 12 Mar 2024", "03"),
        ("fi", "12 Mar 2024", ""),
        ("da", "ti, 12 mar 2024", "03"),
        ("pl", "12 listopada 2024", "11"),
        ("hr", "12. listopada 2024", "10"),
        ("cs", "12. července 2024", "07"),
    ],
)
def test_a_months_name_is_read_in_the_feeds_language(rss, reading, language, written, month):
    item = f"<title>Then</title><pubDate>{written} 09:00:00 +0000</pubDate>"
    result = reading(rss(item, channel=f"<language>{language}</language>"))
    assert result.entries[0].get("publishedDate", "")[5:7] == month
    assert ("dates" in result.warnings) == (not month)


@pytest.mark.parametrize(
    ("title", "encoding", "content_type"),
    [
        ("It\u2019s here", "utf-8", ""),
        ("It\u2019s here", "utf-8", "text/xml; charset=ISO-8859-1"),
        ("It\u2019s here", "utf-16", ""),
        ("Привет", "windows-1251", ""),
        ("Привет", "windows-1251", "text/xml; charset=utf-8"),
    ],
)
def test_the_declared_encoding_is_enough(rss, reading, title, encoding, content_type):
    feed = f'<?xml version="1.0" encoding="{encoding}"?>{rss(title)}'.encode(encoding)
    assert reading(feed, content_type=content_type).titles == [title]


@pytest.mark.parametrize("fault", ["&nbsp;", "\x0b", "&#55357;&#12;", " < ", "<br>", "<media:x/>"])
def test_a_malformed_feed_is_read_with_a_warning(rss, reading, fault):
    first = f"<description>x{fault}</description><title>Q & A</title>"
    second = '<title>Two</title><m:content url="http://feeds.test/?a=1&b=2"/>'
    result = reading("\n" + rss(first, second))
    assert result.titles == ["Q & A", "Two"]
    assert result.entries[1]["medias"] == [{"reference": "http://feeds.test/?a=1&b=2"}]
    assert "malformed" in result.warnings


def test_half_an_entry_is_left_out(rss, reading):
    result = reading(rss("one", "two").partition("<title>two")[0])
    assert result.titles == ["one"]
    assert "cut short" in result.warnings


def test_entities_neither_read_files_nor_swell(rss, reading, tmp_path):
    (tmp_path / "private").write_text("confidential")
    levels = "".join(f'<!ENTITY e{n + 1} "{f"&e{n};" * 10}">' for n in range(9))
    doctype = f'<!DOCTYPE rss [<!ENTITY f SYSTEM "{tmp_path}/private"><!ENTITY e0 "ha">{levels}]>'
    assert reading(doctype + rss("<title>&f; &e9;</title>")).titles == ["&f; &e9;"]


@pytest.mark.parametrize(
    ("body", "cause"),
    [
        ("", "empty"),
        ("<!doctype html><html><body><rss>quoted</rss>", "web page"),
        ('{"items": []}', "JSON"),
        ("<opml><body/></opml>", "OPML"),
        ("<error>no</error>", "neither RSS, Atom nor JSON Feed"),
        (__file__, "neither RSS, Atom nor JSON Feed"),
    ],
)
def test_what_is_no_feed_is_named(reading, body, cause):
    with pytest.raises(esx.ItemError, match=f"not a feed: .*{cause}"):
        reading(body)


def test_the_corpus_agrees_with_another_parser(corpus, reading):
    expected = json.loads((corpus / "feeds" / "expected.json").read_text("utf-8"))
    results = {path.name: reading(path.read_bytes()) for path in corpus.glob("feeds/*.xml")}
    assert all(result.entries for result in results.values())
    for name, wanted in expected.items():
        assert results[name].titles == [entry["title"] for entry in wanted], name
        for entry, theirs in zip(results[name].entries, wanted, strict=True):
            assert theirs["published"] in (None, entry.get("publishedDate")), name


@pytest.mark.parametrize(
    ("shape", "points", "longitude"),
    [("box", "0 177 2 -178", 179.5), ("line", "0 -170 2 178", -176), ("box", "0 -170 2 160", -5)],
)
def test_a_shapes_middle_may_lie_across_the_antimeridian(rss, reading, shape, points, longitude):
    [entry] = reading(rss(f"<title>T</title><georss:{shape}>{points}</georss:{shape}>")).entries
    assert entry["location"] == {"lat": 1, "lon": longitude}


@pytest.mark.parametrize("day", ["mar., 05 déc. 2023", "Di, 5. Dez 2023", "mar, 05 dic 2023"])
def test_a_month_may_be_in_another_language(rss, reading, day):
    [entry] = reading(rss(f"<title>T</title><pubDate>{day} 10:00:00 +0100</pubDate>")).entries
    assert entry["publishedDate"] == "2023-12-05T09:00:00Z"


def test_a_description_without_markup_keeps_its_angle_brackets(rss, reading):
    text = "Ask &lt;ann@example.org&gt; about Vec&lt;T&gt;"
    [entry] = reading(rss(f"<description>{text}</description>")).entries
    assert entry["description"] == "Ask <ann@example.org> about Vec<T>"


def test_plain_and_escaped_categories_keep_their_order(rss, site, index):
    item = "<title>Tides</title><category>Sea &amp; sky</category><category>Time</category>"
    host = site({"/f": rss(item)})
    assert index.poll(f"{host.url}/f").ok
    [entry] = index.entries
    assert (entry["title"], entry["categories"]) == ("Tides", ["Sea & sky", "Time"])


def test_an_entry_with_only_a_plain_title_has_its_enclosure_under_xml_base(site, index):
    entry = """<entry xml:base="http://feeds.test/audio/">
        <id>1</id><title>Tides</title><link rel="enclosure" href="a.mp3"/></entry>"""
    host = site({"/f": ATOM.format(entry)})
    assert index.poll(f"{host.url}/f").ok
    assert index.entries[0]["enclosures"][0]["url"] == "http://feeds.test/audio/a.mp3"


def test_an_empty_element_does_not_hide_the_one_that_stands_in_for_it(rss, reading):
    blanks = "<guid>1</guid><title>Pilots</title><description> </description><author/>"
    podcast = "<itunes:summary>Show notes</itunes:summary><itunes:author>Ann</itunes:author>"
    [entry] = reading(rss(blanks + podcast)).entries
    assert (entry["description"], entry["author"]) == ("Show notes", "Ann")
