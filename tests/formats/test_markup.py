import pytest

from esx import html_text, parse_html, parse_xml
from formats.documents import docx, job, paragraph, read, zipped

PAGE = """<!doctype html><html lang=fr><head>{}<title> Le
café </title><meta name=Author content="Zoë"><meta name=keywords content="a, b; a">
<meta name=date content=2020-02-03><style>p{{}}</style></head>
<body><h1>Déjà</h1><p>un<b>believ</b>able<br>été<script>no()</script><table><td>x<td>y</table>"""
LAUGHS = '<!DOCTYPE a [<!ENTITY e0 "laugh">{}]>'.format(
    "".join(f'<!ENTITY e{n + 1} "{f"&e{n};" * 10}">' for n in range(10))
)


@pytest.mark.parametrize(
    ("encoding", "declaration"),
    [
        ("utf-8", ""),
        ("utf-8", "<meta charset=iso-8859-1>"),
        ("utf-16", "<meta charset=utf-8>"),
        ("cp1252", ""),
        ("cp1252", "<meta charset=latin1>"),
        ("mac-roman", "<meta charset=macintosh>"),
    ],
)
def test_a_page_gives_its_visible_text_and_metadata(encoding, declaration):
    parsed = read(PAGE.format(declaration).encode(encoding))
    assert parsed.text == "Déjà\nunbelievable\nété\nx\ty"
    assert (parsed.title, parsed.author, parsed.language) == ("Le café", "Zoë", "fr")
    assert (parsed.keywords, parsed.date) == (["a", "b"], "2020-02-03T00:00:00")


def test_taking_text_leaves_the_tree_as_it_was():
    tree = parse_html(b"<main><p>a<p>b<script>c</script></main>d")
    before = tree.html
    assert (html_text(tree), html_text(tree.css_first("main"))) == ("a\nb\nd", "a\nb")
    assert tree.html == before
    assert html_text("one<i>word</i><li>next &amp; last") == "oneword\nnext & last"


@pytest.mark.parametrize("consume", [False, True])
def test_a_node_gives_only_its_own_text(consume):
    tree = parse_html("<div>a<p>b</p><style>no</style></div>c<div>d</div><script>no</script>")
    assert html_text(tree.css_first("div"), consume=consume) == "a\nb"
    assert html_text(tree.css_first("script"), consume=consume) == ""


def test_a_content_type_gives_the_charset_and_marks_xhtml():
    page = "<html><script/><p>да</p></html>".encode("koi8-r")
    tree = parse_html(page, content_type="application/XHTML+xml; charset=koi8-r")
    assert html_text(tree) == "да"


def test_an_empty_xhtml_element_does_not_swallow_the_page():
    assert (
        read(b"<?xml version='1.0'?><html><head><title/></head><p>kept</p></html>").text == "kept"
    )


@pytest.mark.parametrize("declaration", ["", '<?xml version="1.0" encoding="UTF-8"?>'])
@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "cp1252"])
def test_xml_gives_its_text_whatever_it_declares(encoding, declaration):
    data = f"{declaration}<a><b>déjà &amp; été</b><c>là</c><![CDATA[raw]]></a>".encode(encoding)
    assert read(data, "a.xml", job=job(encoding="cp1252")).text == "déjà & été\nlà\nraw"


def test_malformed_xml_loses_no_words():
    text = read(b"<a><b>fish & chips</b><c>one&nbsp;two</d></a><a>second</a>", "a.xml").text
    assert all(word in text for word in ("fish", "chips", "one", "two", "second"))


def test_entities_are_never_fetched(tmp_path, site):
    (secret := tmp_path / "secret").write_text("classified")
    server = site({})
    doctype = f'<!DOCTYPE a SYSTEM "{server.url}/a.dtd" [<!ENTITY e SYSTEM "{secret.as_uri()}">]>'
    data = f"<?xml version='1.0'?>{doctype}<a><p>open &e;</p></a>".encode()
    for document in data, zipped({"content.xml": data, "META-INF/manifest.xml": data}):
        text = read(document).text
        assert "open" in text
        assert "classified" not in text
    assert "classified" not in "".join(parse_xml(data, recover=True).itertext())
    assert server.paths == []


def test_entities_are_expanded_within_bounds():
    assert read(b'<!DOCTYPE a [<!ENTITY e "tide">]><a>&e;</a>', "a.xml").text == "tide"
    bomb = f"{LAUGHS}<a>&e10;</a>".encode()
    parsed = read(bomb, "a.xml", max_chars=None)
    assert "entities" in parsed.warning
    assert len(parsed.text) < 10**7
    with pytest.raises(SyntaxError):
        parse_xml(bomb)
    header = f'{LAUGHS}<a><docPr descr="&e10;"/><t>&e10;</t></a>'
    parsed = read(docx(paragraph("body"), [("header", "h.xml", header)]), max_chars=None)
    assert parsed.text == "body"


@pytest.mark.parametrize("damage", ["", "<"])
@pytest.mark.parametrize(
    ("markup", "text"),
    [
        ("<p>un<i>believ</i>able H<sub>2</sub>O</p>", "unbelievable H2O"),
        ('<p><hi rend="big">W</hi>ort</p><p>next</p>', "Wort\nbig\nnext"),
        ("<b>12</b><i>34</i>", "12\n34"),
        ("<item>Tea<price>5</price></item>one<b/>two", "Tea\n5\none\ntwo"),
    ],
)
def test_xml_that_styles_part_of_a_word_leaves_it_whole(markup, text, damage):
    assert read(f"<a>{markup}</a>{damage}".encode(), "a.xml").text.rstrip("\n<") == text


def test_a_drawings_words_are_whole_and_its_code_is_left_out():
    drawing = b"""<svg xmlns="http://www.w3.org/2000/svg"><style>.a{fill:red}</style>
    <script>var x</script><text><tspan x="0" y="0">Har</tspan><tspan x="9" y="0">bo</tspan
    ><tspan>ur</tspan><tspan x="0" y="9">fees</tspan></text></svg>"""
    assert read(drawing, "a.svg").text == "Harbour\nfees"
