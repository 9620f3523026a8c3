import pytest

from esx import html_sections, html_text, main_text, parse_html
from formats.documents import read


@pytest.mark.parametrize(
    ("markup", "text"),
    [
        (
            "<ruby>港<rt>みなと</rt>町<rp>(</rp><rt>まち</rt><rp>)</rp></ruby>へ",
            "港町へ\nみなとまち",
        ),
        ("<ruby><rb>漢</rb><rb>字</rb><rtc><rt>かん</rt></rtc></ruby>だ<p>次", "漢字だ\nかん\n次"),
        ("<span>Bo Okafor</span><span>Pilot</span>", "Bo Okafor Pilot"),
        ("<a href=1>tides</a><a href=2><b>locks</b></a>", "tides locks"),
        ("<span class=tag>tides</span><span class=tag>locks</span>", "tides locks"),
        ("<span>Berth</span><span>12</span>", "Berth 12"),
        ("<style>.n i{display:block}</style><p class=n><i>tides</i>locks", "tides locks"),
        ("<p style='display: flex'><i>tides</i><i>locks</i>", "tides locks"),
        ("<label>tides</label>locks<img src=x>quays", "tides locks quays"),
        ("<style>.n i{display:block}</style><p><i>har</i>bour", "harbour"),
        ("<span class=c1>har</span><span class=c2>bour</span>", "harbour"),
        ("<span class=drop>H</span><span class=rest>arbour</span>", "Harbour"),
        ("<a href=1>har</a><a href=1>bour</a>s and Java<b>Script</b>", "harbours and JavaScript"),
        ("<code><span class=name>get</span><span class=name>Tide</span></code>", "getTide"),
        ("Okafor<sup>2</sup> has 10<sup>3</sup> m<sup>2</sup>", "Okafor ² has 10³ m²"),
        ("Okafor<a href=#n><sup>2</sup></a>, pilot", "Okafor ², pilot"),
        ("<del>ninety</del><ins>thirty</ins> <s>20</s>15", "ninety thirty 20 15"),
        ("tides<span hidden>locks</span> and<i style='display:none'>so</i>", "tides locks and so"),
        ("<math><mi>sin</mi><mi>x</mi><annotation>tex</annotation></math>is", "sin x tex is"),
        ("<svg><text><tspan x=0 dy=9>high</tspan><tspan x=0 dy=9>tide</tspan>", "high tide"),
        ("a<pre>if x:\n  <b>go</b>(1)\n\nend<br>now</pre>b\nc", "a\nif x:\n  go(1)\nend\nnow\nb c"),
    ],
)
def test_words_are_parted_and_joined_as_a_reader_sees_them(markup, text):
    assert html_text(markup) == text


@pytest.mark.parametrize(
    ("rows", "text"),
    [
        ("<tr><th>Debit<th>Credit<tr><td><td><p>5</p><tr><td>7<td>", "Debit\tCredit\n\t5\n7"),
        ("<tr><td colspan=2>a<td>b<tr><td>c<td>d<td>e", "a\t\tb\nc\td\te"),
        ("<tr><td rowspan=2>a<td>b<tr><td>c<tr><td>d<td>e", "a\tb\n\tc\nd\te"),
        ("<tr><td colspan=x>a<td rowspan>b", "a\tb"),
        ("<tr><td>menu<td><h1>Title</h1><p>a<p>b", "menu\nTitle\na\nb"),
        ("<tr><td><p>a<p>b", "a\nb"),
        ("<tr><td>out<td><table><td>a<td>b</table>", "out\na\tb"),
    ],
)
def test_a_row_is_a_line_and_a_cell_keeps_its_column(rows, text):
    assert html_text(f"<table>{rows}</table>") == text


@pytest.mark.parametrize("selector", ["tr", "tbody", "table"])
def test_a_chosen_part_of_a_table_keeps_its_columns(selector):
    assert html_text(parse_html("<table><td>a<td><td>b").css_first(selector)) == "a\t\tb"


@pytest.mark.parametrize(
    ("markup", "anchor"),
    [
        ("<h2 id=x>Fees<a href='#x'>¶</a></h2>", "x"),
        ("<h2 id=x><a href='#x'>Fees</a></h2>", "x"),
        ("<h2><a name=x></a>Fees</h2>", "x"),
        ("<h2><span id=x>Fees</span></h2>", "x"),
        ("<a name=x></a>\n<h2>Fees</h2>", "x"),
        ("<section id=x>\n<span id=old></span><h2>Fees</h2></section>", "x"),
        ("<div id=x><div><div><h3>Fees</h3></div></div></div>", "x"),
        ("<a name=x></a><h2 id=''>Fees</h2>", "x"),
        ("<section id=x><h2 id><b>Fees</b></h2></section>", "x"),
        ("<h2 id=''><span id=''></span><a name=x></a>Fees</h2>", "x"),
        ("<a name=x></a><h2><a name=''>Fees</a></h2>", "x"),
        ("<div id=page><br><h2>Fees</h2></div>", None),
    ],
)
def test_a_heading_starts_a_section_with_its_anchor(markup, anchor):
    parsed = read(f"<!doctype html><p>Intro</p>{markup}<p>Ten".encode())
    assert parsed.text == "Intro\nFees\nTen"
    assert [(s.offset, s.heading, s.anchor) for s in parsed.sections] == [(6, "Fees", anchor)]


def test_sections_stay_true_around_empty_nested_and_broken_headings():
    parsed = html_sections("<h1 id=a>A<br>a</h1><h2 id=e></h2>x<h2 id=b>B<div><h3 id=c>C</h3>y")
    assert parsed.text == "A\na\nx\nB\nC\ny"
    found = [(parsed.text[s.offset], s.heading, s.anchor) for s in parsed.sections]
    assert found == [("A", "A a", "a"), ("B", "B", "b"), ("C", "C", "c")]


@pytest.mark.parametrize("start", ["<div>", "<ul><li>", "<table><td>", "<span></i>", "<x-{}><div>"])
def test_a_page_nested_without_end_is_flattened_and_loses_no_word(start):
    words = [f"w{number}" for number in range(50_000)]
    tree = parse_html("".join(f"{start.format(word)}{word} " for word in words))
    node, depth = tree.root, 0
    while node := node.last_child:
        depth += 1
    assert depth < 1100
    assert html_text(tree, consume=True).split() == words


def test_a_long_page_with_careless_tags_keeps_its_structure():
    rows = "<tr><td><font>a<td><b>b<script>if (a<b) c</script>" * 3000
    assert html_text(f"<table>{rows}</table>") == "\n".join(["a\tb"] * 3000)


def test_a_folded_question_is_main_text_and_a_german_cookie_banner_is_not():
    page = """<main><h1>Help</h1><div><header><button>Who pays?</button></header>You</div>
    <header><button>Menu</button></header></main>
    <div>Wir verwenden Cookies. <button>Einverstanden</button></div>"""
    assert main_text(parse_html(page)).text == "Help\nWho pays?\nYou"


@pytest.mark.parametrize(
    ("markup", "text"),
    [
        ("<x-a>[<h2><slot name=t></slot></h2><slot></slot> c]b<i slot=t>a</i></x-a>", "a\nb c"),
        ("<x-a>[<slot name=t>a</slot> <slot>unseen</slot>]b</x-a><x-a>[c]</x-a>", "a b c"),
        ("<x-a>[<x-b>[a <slot></slot> c]<slot></slot></x-b>]<x-c>[b]</x-c></x-a>", "a b c"),
        ("a<svg>[]</svg>", "a"),
        ("<x-a><x-b>[b]</x-b>[a<slot></slot>]</x-a>", "a b"),
        ("<x-a>[]a</x-a><template>unseen</template><x-a>[<style>p{}</style>]</x-a>", "a"),
    ],
)
def test_shadow_dom_is_read_as_it_is_shown(markup, text):
    markup = markup.replace("[", "<template shadowrootmode=open>").replace("]", "</template>")
    assert html_text(markup) == text


def test_a_linked_number_is_no_part_of_the_word_before_it():
    text = html_text('the staff<a href="notes.xhtml#n1">1</a> of <b>B</b>12')
    assert text == "the staff 1 of B12"
