import pytest

from esx import Job, UsageError
from esx.formats import TextCollector
from esx_web import page as pages
from esx_web.settings import WebSettings

PROSE = "The dredger works the north channel on weekdays, from dawn until dusk. " * 5
LINKS = "<a href=/a>Moorings</a> <a href=/b>Contact</a>"
SHADOW = "<template shadowrootmode=open>"


def read(markup, **settings):
    out = TextCollector(Job(), None)
    return pages.read(markup.encode(), {}, "http://site.test/", WebSettings(**settings), out)


def body(markup, **settings):
    return read(markup, **settings).body.text


@pytest.mark.parametrize(
    "furniture",
    [
        "<a href=#text class=skip>Skip to main content</a>",
        "<a href=#main>Direkt zum Inhalt</a>",
        f"<nav><h1>Port</h1>{LINKS}</nav>",
        f"<aside class=sidebar-drawer>{LINKS}</aside>",
        f"<div id=mainMenu><h2>Menu</h2>{LINKS}</div>",
        f"<ul class=site_nav><li>{LINKS}</ul>",
        f"<header><h1><a href=/>Port</a></h1>{LINKS}</header>",
        "<div class=footer>Harbour trust, registered charity</div>",
        f"<footer>{PROSE}</footer>",
        "<footer class='site-footer h-card'>Harbour trust</footer>",
        "<div class=cookie-banner><p>We track you.<button>Fine</button></div>",
        "<div id=onetrust-consent-sdk>We track you.</div>",
        "<div role=dialog>We use cookies.<button>Accept</button></div>",
        "<form class=site-search>Find <input name=q></form>",
        "<button class=back-to-top>Up</button>",
        "<div data-pagefind-ignore><h1>Offer</h1></div>",
        "<p data-elastic-exclude>Offer</p>",
    ],
)
@pytest.mark.parametrize("content", ["<main>{}</main>", "<article>{}</article>", "<div>{}</div>"])
def test_furniture_is_left_out(furniture, content):
    text = content.format("<h1>Fees<a class=headerlink href=#fees>¶</a></h1><p>Ten a night")
    assert body(furniture + text) == "Fees\nTen a night"


@pytest.mark.parametrize(
    "markup",
    [
        f"<div class=x>{LINKS}</div><main>Fees</main><div class=y>© Harbour trust</div>",
        "<main>Fees</main><div class=fixed>This site uses cookies. <button>OK</button></div>",
        "<main><div class=toc><a href=#f>Fees</a></div>Fees<footer>Updated in May</footer></main>",
        "<main><pre><span class=linenos>1</span>Fees</pre><button class=copy>Copy</button></main>",
        f"<section id=content>Fees</section><div class=x><h2>Links</h2>{LINKS}</div>",
        "<div><div id=help-popup><h2>Keys</h2><p>Press S to search</div></div><main>Fees</main>",
        f"<div id=path>{LINKS}</div><div id=page-content>Fees</div>",
        "<dialog><kbd>Ctrl K</kbd></dialog><main>Fees</main>",
        f"<table><tr><td class=menu>{LINKS}<td>Fees</table>",
        f"<main>Fees<footer>Harbour trust {LINKS}</footer></main>",
        "<main>Fees<footer>© Harbour trust</footer><footer class=site-footer>Quay 1</footer>",
        f"<main>Fees<div class=toolbar>{LINKS}<a href=a.pdf>Print</a></div></main>",
        f"<div id=content>Fees<aside class=widget-area><h2>Archives</h2>{LINKS}</aside></div>",
        f"<x-a>{SHADOW}<nav><slot name=n></slot></nav><slot></slot></template>Fees<a slot=n>Home",
        f"<p>Fees</p><site-footer>{SHADOW}<p>Harbour trust</template></site-footer>",
    ],
)
def test_furniture_is_known_by_its_place_too(markup):
    assert body(markup) == "Fees"


@pytest.mark.parametrize(
    "markup",
    [
        f"<nav>{LINKS}<p>KEPT {PROSE}",
        f"<main>{PROSE}<x-a>{SHADOW}<p>KEPT</template></x-a></main>",
        "<main><h1>Contact</h1><footer>KEPT 555 0100</footer></main><footer>Trust</footer>",
        f"<main>{PROSE}<div><div>Rope</div><div class=footer>KEPT 500</div></div></main>",
        f"<main>{PROSE}<footer>Source: <a href=/s>KEPT for statistics</a></footer></main>",
        f"<main>{PROSE}<div class=toolbar><a href=a.pdf>KEPT report</a></div></main>",
        f"<article>{PROSE}<footer><a href=a.xlsx>KEPT figures</a></footer></article>",
        f"<header>{LINKS}<p>KEPT {PROSE}",
        f"<div class=footer><h2>News</h2><p>KEPT {PROSE}",
        f"<div class='page has-sidebar'>{LINKS}<p>KEPT {PROSE}</div>",
        f"<p>{PROSE}</p><div class='columns two-right-sidebar'><a href=/plan>KEPT</a></div>",
        f"<main>Sign up</main><div class=sidebar-right><p>KEPT {PROSE}</div>",
        f"<main></main><div>KEPT {LINKS}</div>",
        f"<main>{PROSE}</main><p>KEPT: closed on Monday",
        f"<main>{PROSE}</main><div>Ask <a href=/k>KEPT</a> about the winter rates</div>",
        f"<header><h1>KEPT</h1></header><main>{PROSE}</main>",
        f"<header><h2>Welcome</h2><p>KEPT {PROSE}</header><main>{PROSE * 2}</main>",
        f"<h1>Bistro</h1><ul class=menu><li>Soup<li>KEPT</ul><p>{PROSE}",
        f"<p>{PROSE}<div class=cookie-recipe>KEPT cookies: bake.<button>Print</button></div>",
        f"<main>{PROSE}<div class=cookie-notice>KEPT: our policy on cookies</div></main>",
        f"<main>{PROSE}<section id=navigation><h2>Navigation</h2><a href=k>KEPT</a></section>",
        f"<main>{PROSE}<aside class=sidebar>KEPT: a note in the margin</aside></main>",
        f"<main>{PROSE}<footer><ol><li>KEPT, a footnote</ol></footer></main>",
        f"<main>{PROSE}<h3><button>KEPT?</button></h3><p hidden>Yes</main>",
        f"<p>{PROSE}<div class=card><div class=card-footer>KEPT for ten a night</div></div>",
        f"<p>{PROSE}<div class=price-table__footer><a href=/buy>Choose this plan</a>KEPT</div>",
        f"<article><header><h2><a href=/p>KEPT</a></h2></header>{PROSE}</article>",
        f"<blockquote>{PROSE}<footer>KEPT</footer></blockquote>",
        "<h1>Part 1</h1><div class=toc><a href=one.html>KEPT</a></div>",
        "<h1>Index</h1><ul><li><a href=/k>KEPT</a></ul>",
        "<h2 id=k><a class=header-anchor href=#k>KEPT</a></h2>",
        "<div data-elastic-exclude>no<p data-elastic-include>KEPT</p></div>",
        f"<div id=app></div><noscript>KEPT {PROSE}</noscript>",
        "<div id=app></div><noscript><h1>Notice</h1>KEPT</noscript>",
        f"<main><nav>{LINKS}<h1>Fees</h1>KEPT {PROSE * 5}</main>",
        f"<main>{PROSE * 4}</main><nav>{LINKS}<p>KEPT {PROSE * 5}",
        "<header><h2>Fees</h2><p>KEPT</header><footer>Harbour trust</footer>",
        f"<header class=hero><h2>KEPT</h2></header><main>{PROSE}</main>",
        f"<h1>Log</h1><div class=post><header><h2>KEPT</h2></header>{PROSE}</div>",
        f"<main>{PROSE}<div class=card>Rope<footer>KEPT</footer></div></main>",
        f"<div class=post><div class=header><a href=/u>KEPT</a> wrote</div>{PROSE}</div>",
        f"<p>{PROSE}<footer class=footnotes>KEPT</footer>",
        f"<main>{PROSE}<div class=footer>* KEPT</div></main>",
        "<div id=content>First</div><div id=content>See <a href=/k>KEPT</a></div>",
        f"<p>{PROSE}<div id=menu><a href=/k>KEPT with chips</a> 9 €</div>",
        f"<p>{PROSE}<table class=sidebar><tr><th>Born<td><a href=/k>KEPT, Sweden</a></table>",
        f"<p>{PROSE}<div class=navigation><p>KEPT {PROSE[:90]}{LINKS}</div>",
        f"<p>{PROSE}<div class=trustee>KEPT</div>",
        f"<div class='post tag-cookie-law'>KEPT {PROSE}<a href=#c>Comments</a></div>",
        f"<p>{PROSE}<div class=no-footer>KEPT</div>",
        f"<main><div class=consent-notice>KEPT {PROSE}<button>Sign</button></div></main>",
        f"<p>{PROSE}<section id=footer><h2>The footer option</h2>KEPT {PROSE}</section>",
        "<div>Choose <span class=nav>KEPT</span> to save</div>",
        "<p>See the <a href=#main>KEPT</a> function",
        "<button class='copyright border-top'>KEPT?</button>",
        "<h1>Links</h1><nav><a href=/k>KEPT</a></nav><footer>Harbour trust</footer>",
        "<main><h1>Shop</h1></main><div role=dialog><p>KEPT</div>",
        f"<main>{PROSE}<div class=share-price>KEPT 12 <a href=/b>Buy now</a></div></main>",
        f"<main>{PROSE}<div class=search-results><a href=/k>KEPT</a></div></main>",
        f"<div id=main>Welcome</div><div><h2>KEPT</h2><p>{PROSE[:90]} Copyright 2020 Anna</div>",
        f"<article>{PROSE}<footer>KEPT: she is powered by diesel.</footer></article>",
        f"<figure><figcaption>KEPT © Agency</figcaption></figure><main>{PROSE}</main>",
    ],
)
def test_text_is_never_lost_for_its_name(markup):
    assert body(markup).count("KEPT") == 1


def test_a_header_with_the_title_keeps_a_byline_and_loses_a_menu():
    markup = "<header><h1>Fees</h1><div>{}</div></header><main>Ten</main>"
    assert body(markup.format("By <a href=/a>Anna</a>")) == "Fees\nBy Anna\nTen"
    assert body(markup.format(LINKS * 6)) == "Fees\nTen"


def test_what_is_excluded_by_name_is_left_out_of_a_chosen_body_too():
    markup = "<main>Fees<p class=ad>Buy</p><i data-elastic-exclude>Draft</i></main>"
    assert body(markup, remove=(".ad", "#none"), fields={"body": "main"}) == "Fees"
    assert body("<body data-pagefind-ignore>Draft") == body("Draft", remove=("html",)) == ""


def test_removed_menus_still_lead_on_and_still_fill_fields(site, crawl):
    home = "<div class=ad><a href=a>A</a></div><nav><a href=b>B</a></nav>Home"
    server = site({"/": home, "/a": "<p>One", "/b": "<p>Two"})
    crawl(server, remove=[".ad"], fields={"advert": ".ad"})
    assert crawl.bodies == {"/": "Home", "/a": "One", "/b": "Two"}
    assert crawl.documents["/"]["advert"] == "A"
    with pytest.raises(UsageError, match=r"web\.remove"):
        crawl(server, remove=["p[["])


@pytest.mark.parametrize("settings", [{}, {"fields": {"body": "section"}}])
def test_a_page_has_a_section_for_each_heading(site, crawl, settings):
    home = """<nav><h2>Menu</h2></nav><section id=fees><h2>Fees</h2>Cafe\u0301 ten</section>
    <section><h2 id=tides>Ti&shy;des</h2>Twice a day</section>"""
    crawl(site({"/": home}), **settings)
    document = crawl.documents["/"]
    found = [(document["body"][s["offset"]], s["anchor"]) for s in document["esx"]["sections"]]
    assert found == [("F", "fees"), ("T", "tides")]


@pytest.mark.parametrize(
    ("markup", "anchors"),
    [
        ("<h2>A<a id=a href=#a>#</a></h2>", ["a"]),
        ("<h2><a id=user-a href=#a></a>A</h2>", ["user-a"]),
        ("<a name=a><h2>A</h2></a>", ["a"]),
        ("<h2 id=a>A</h2>text<h2 id=a>B</h2>", ["a", None]),
        ("<section id=a><h2><svg id=icon></svg>A</h2></section>", ["a"]),
        ("<a name=a></a><h2>A<sup id=back><a href=#note>1</a></sup></h2>", ["a"]),
    ],
)
def test_an_anchor_leads_to_its_own_heading(markup, anchors):
    page = read(f"{markup}text")
    assert [section.anchor for section in page.body.sections] == anchors
