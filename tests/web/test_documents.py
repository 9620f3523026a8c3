import hashlib

import pytest

import esx
from esx import UsageError

PDF = {"Content-Type": "application/pdf"}


def pdf(text, mark=""):
    stream = f"BT /F1 12 Tf 20 50 Td ({text}) Tj ET" if text else ""
    return (
        f"%PDF-1.4\n1 0 obj<</Type/Catalog/Pages 2 0 R>>endobj\n%{mark}\n"
        "2 0 obj<</Type/Pages/Kids[3 0 R]/Count 1>>endobj\n"
        "3 0 obj<</Type/Page/Parent 2 0 R/MediaBox[0 0 300 100]/Contents 4 0 R/Resources"
        "<</Font<</F1<</Type/Font/Subtype/Type1/BaseFont/Helvetica>>>>>>>>endobj\n"
        f"4 0 obj<</Length {len(stream)}>>stream\n{stream}\nendstream endobj\n"
        "trailer<</Root 1 0 R>>\n%%EOF"
    ).encode()


def test_a_page_gives_its_readable_text_and_metadata(site, crawl):
    html = """<html lang="de"><title> Grüße\n aus 東京 </title><style>p {}</style>
    <meta name="Description" content="Kurz"><body class="nav"><header>Logo</header>
    <nav><h2>Menu</h2></nav><div role="navigation">More</div><ul class="a breadcrumb"><li>Up</ul>
    <article><header><h1>Kopf</h1></header><div>Ein <b>W</b>ort</div><table><td>a<td>b</table>
    <script>track()</script><footer>Autorin</footer></article><noscript>Enable it</noscript>
    <footer>Imprint</footer>"""
    assert crawl(site({"/": html}, last_modified=True)).ok
    document = crawl.documents["/"]
    del document["esx"], document["url"]
    title, body = "Grüße aus 東京", "Kopf\nEin Wort\na\tb\nAutorin"
    assert document == {
        "title": title,
        "body": body,
        "checksum": hashlib.sha256((title + body).encode()).hexdigest(),
        "content_type": "text/html",
        "description": "Kurz",
        "headings": ["Kopf"],
        "language": "de",
        "last_modified": "2023-11-14T22:13:20Z",
    }


def test_odd_markup_and_encodings_lose_no_text(site, crawl, page):
    routes = {
        "/meta": '<meta charset="windows-1251"><p>Привет'.encode("cp1251"),
        "/header": (200, {"Content-Type": "text/html; Charset=Shift_JIS"}, "日本".encode("sjis")),
        "/wide": "<html><p>Größe".encode("utf-16"),
        "/unclosed": "<nav><a>Home</a><main>Kept</main>",
        "/xhtml": (200, {"Content-Type": "application/xhtml+xml"}, "<html><script/><p>X</p>"),
    }
    crawl(site({"/": page("Home", *routes), **routes}))
    assert [crawl.bodies[path] for path in routes] == ["Привет", "日本", "Größe", "Home\nKept", "X"]


def test_a_page_that_is_not_the_utf8_it_claims_to_be_gets_a_warning(site, crawl):
    crawl.site = site({"/": '<meta charset="utf-8"><p>Größe'.encode("cp1252")})
    report = esx.crawl(crawl.site.url, connector="web", name="site")
    assert (report.ok, report.warnings, crawl.bodies["/"]) == (True, 1, "Größe")


def test_selectors_fill_extra_fields(site, crawl):
    html = """<meta name=author content=Ann><nav><i class=tag>a</i><i class=tag>b</i></nav>
    <p>Advert<main>Text <time datetime=2020-01-02>today</time></main>"""
    fields = {"by": "meta[name=author]", "tags": ".tag", "day": "time::attr(datetime)"}
    crawl(site({"/": html}), fields=fields | {"body": "main", "absent": "#none"})
    document = crawl.documents["/"]
    assert [document[name] for name in fields] == ["Ann", ["a", "b"], "2020-01-02"]
    assert document["body"] == "Text today"
    assert "absent" not in document


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"fields": {"price": "p[["}}, "not a CSS selector"),
        ({"fields": {"url": "a"}}, "cannot be named"),
        ({"excludes": [r".*\.pdf$"]}, "regular expressions"),
    ],
)
def test_bad_settings_are_refused_before_any_request(site, crawl, settings, message):
    server = site()
    with pytest.raises(UsageError, match=message):
        crawl(server, **settings)
    assert not server.requests


def test_documents_are_read_whatever_they_are_served_as(site, crawl, page):
    routes = {
        "/a.pdf": pdf("Annual report"),
        "/copy-of-a.pdf": pdf("Annual report"),
        "/get?id=1": (200, {"Content-Type": "text/html"}, pdf("Minutes")),
        "/note.rtf": (200, {"Content-Type": "application/octet-stream"}, r"{\rtf1 Memo}"),
        "/photo": (200, {"Content-Type": "image/png"}, b"\x89PNG"),
        "/photo.png": b"\x89PNG",
    }
    server = site({"/": page("Home", *routes), **routes})
    assert crawl(server).ok
    bodies = {url: body.strip() for url, body in crawl.bodies.items()}
    assert bodies == {
        "/": "Home",
        "/a.pdf": "Annual report",
        "/get?id=1": "Minutes",
        "/note.rtf": "Memo",
    }
    assert crawl.documents["/get?id=1"]["content_type"] == "application/pdf"
    assert "/photo.png" not in server.paths


def test_pages_and_scans_without_text_are_not_merged(site, crawl, page):
    routes = {"/a/scan.pdf": pdf("", "1"), "/b/scan.pdf": pdf("", "2")}
    routes |= {"/a": page(""), "/b": page("")}
    crawl(site({"/": page("Home", *routes), **routes}))
    assert crawl.documents.keys() == {"/", *routes}


def test_texts_that_differ_only_past_the_cap_are_not_merged(site, crawl, page):
    routes = {"/": page("Home", "a", "b"), "/a": page("long start 1"), "/b": page("long start 2")}
    assert crawl(site(routes), indexed_chars=4).truncated == 2
    assert crawl.bodies == {"/": "Home", "/a": "long", "/b": "long"}


def test_a_download_over_the_limit_is_indexed_by_name(site, crawl, page):
    crawl.site = site({"/": page("Home", "big.pdf"), "/big.pdf": (200, PDF, b"x" * 5000)})
    limits = {"limits.download_size": "1kb"}
    report = esx.crawl(crawl.site.url, connector="web", name="site", settings=limits)
    assert (report.ok, report.warnings) == (True, 1)
    assert crawl.documents["/big.pdf"]["title"] == "big.pdf"


def test_a_document_on_a_site_has_its_pages(site, crawl, page):
    crawl(site({"/": page("Home", "a.pdf"), "/a.pdf": pdf("Annual report")}))
    assert crawl.documents["/a.pdf"]["esx"]["sections"] == [{"offset": 0, "page": 1}]
