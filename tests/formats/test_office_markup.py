"""Markup that changes what a text says. The samples are flat files, saved by LibreOffice."""

import hashlib
import io
import re
import struct
import tracemalloc
import zipfile
import zlib
from base64 import b64encode

import olefile
import pytest
from cryptography.hazmat.primitives.ciphers.aead import AESGCM
from cryptography.hazmat.primitives.kdf.argon2 import Argon2id

from esx_formats.odf_styles import Styles
from formats.documents import (
    OFFICE,
    WORD,
    docx,
    job,
    links,
    paragraph,
    read,
    sample,
    worksheet,
    xlsx,
    zipped,
)

LETTER = """Dosage
Give 50 μg if age ≥ 12.
Ann Lindqvist ¹ poured 10⁶ litres of H2O on the 1st.
Pay within thirty days.
Accounts
Name\tDebit\tCredit
Ada Byron\t\t500
\t70
Total\t\t430
Signed"""


def places(parsed):
    """Each section's page and heading, and the first line of its text."""
    return [
        (each.page, each.heading, parsed.text[each.offset :].partition("\n")[0])
        for each in parsed.sections
    ]


@pytest.mark.parametrize("kind", ["docx", "doc", "rtf", "fodt", "odt"])
def test_a_letter_reads_the_same_in_every_format(kind):
    parsed = read(sample(f"marked.{kind}"))
    assert (parsed.text, parsed.warning) == (LETTER, None)
    assert places(parsed) == [(None, "Dosage", "Dosage"), (None, "Accounts", "Accounts")]
    assert parsed.sections[0].anchor == "dosage"


@pytest.mark.parametrize("kind", ["xlsx", "xls", "fods", "ods"])
def test_a_cell_keeps_its_row_column_and_format(kind):
    parsed = read(sample(f"marked.{kind}"))
    assert "Name\tDebit\tFee\tCredit\nAda\t\t\t500\n\t70\t70\n" in parsed.text
    assert "zip\t02134-1234\ntwo lines\t10⁶" in parsed.text
    assert {"boxed", "masthead", "colophon"} <= set(parsed.text.split())
    assert places(parsed)[:2] == [(1, "Accounts", "Accounts"), (2, "Places", "Places")]


@pytest.mark.parametrize("kind", ["pptx", "ppt.gz", "fodp"])
def test_a_slide_is_a_page_with_its_title_and_notes(kind):
    parsed = read(sample(f"marked.{kind}"))
    assert parsed.text == (
        "Volumes\nHolds 10⁶ litres\naside\nAccounts\nName\tDebit\tCredit\nAda\t\t500"
    )
    assert [(each.offset, each.page) for each in parsed.sections] == [(0, 1), (31, 3)]
    assert parsed.sections[0].heading == "Volumes"


def test_a_ppt_keeps_the_columns_of_merged_cells_and_the_slide_of_a_chart():
    parsed = read(sample("chart.ppt.gz"))
    assert "h1\th2\th3\nwide\t\tw3\nz1\t\tz3\ngrouped" in parsed.text
    assert parsed.text.count("east\t1") == 1
    assert parsed.sections[-1].page == 5
    assert parsed.sections[-1].offset < parsed.text.index("east")


def test_a_letter_saved_as_xml_reads_the_same():
    with zipfile.ZipFile(io.BytesIO(sample("marked.docx"))) as archive:
        parts = {name: archive.read(name).decode() for name in archive.namelist()}
    part = '<k:part k:name="/{}"><k:xmlData>{}</k:xmlData></k:part>'
    listed = "".join(part.format(*each) for each in parts.items())
    space = "http://schemas.microsoft.com/office/2006/xmlPackage"
    assert read(f'<k:package xmlns:k="{space}">{listed}</k:package>'.encode()).text == LETTER
    space = "http://schemas.microsoft.com/office/word/2003/wordml"
    body = f"<w:p>{run('10')}{run('6', UP)}<w:footnote>{paragraph('note')}</w:footnote></w:p>"
    data = f'<w:wordDocument xmlns:w="{space}">{body}</w:wordDocument>'.encode()
    assert read(data).text == "note\n10⁶"


def test_a_workbook_saved_as_xml_keeps_its_columns():
    data = b"""<?xml version="1.0"?><Workbook xmlns="urn:schemas-microsoft-com:office:spreadsheet">
    <Worksheet ss:Name="Pay"><Table><Row><Cell ss:MergeAcross="1"><Data>A<B>da</B></Data></Cell>
    <Cell/><Cell ss:Index="5"><Data>500</Data><Comment><Data>remark</Data></Comment></Cell>
    </Row></Table></Worksheet></Workbook>"""
    parsed = read(data, "export.xls")
    assert parsed.text == "Pay\nremark\nAda\t\t\t\t500"
    assert places(parsed) == [(1, "Pay", "Pay")]


def run(text, properties=""):
    return f"<w:r><w:rPr>{properties}</w:rPr><w:t>{text}</w:t></w:r>"


UP = '<w:vertAlign w:val="superscript"/>'


@pytest.mark.parametrize(
    ("markup", "text"),
    [
        (run("50 ") + '<w:r><w:sym w:font="Symbol" w:char="F06D"/></w:r>' + run("g"), "50 μg"),
        (run("a", '<w:rFonts w:ascii="Symbol"/>') + run("-ray"), "α-ray"),
        (run("ü", '<w:rFonts w:ascii="Wingdings"/>') + run(" paid"), "✓ paid"),
        (run("10") + run("-", UP) + run("12", UP) + run(" m"), "10⁻¹² m"),
        (f"<w:pPr><w:rPr>{UP}<w:vanish/></w:rPr></w:pPr>" + run("106"), "106"),
        (run("seen", '<w:vanish w:val="0"/>') + run("unseen", "<w:vanish/>"), "seen"),
        (run("1") + run("0", f"<w:rPrChange><w:rPr>{UP}</w:rPr></w:rPrChange>"), "10"),
        (f"<w:moveFrom>{run('old')}</w:moveFrom><w:moveTo>{run('new')}</w:moveTo>", "new"),
        (run("a") + "<w:del><w:r><w:br/><w:delText>b</w:delText></w:r></w:del>" + run("c"), "ac"),
        (run("be") + f"<w:txbxContent>{paragraph('box')}</w:txbxContent>" + run("st"), "box\nbest"),
        (f"<m:oMath><m:e>{run('10')}</m:e><m:sup>{run('6')}</m:sup></m:oMath>", "10^6"),
        (run("30", "<w:strike/>") + run("45") + run(".", "<w:dstrike/>"), "30 45."),
        (run("30", '<w:strike/><w:vertAlign w:val="baseline"/>') + run("45"), "30 45"),
        (run("30", '<w:strike w:val="0"/>') + run("45"), "3045"),
        ('<a:r><a:rPr strike="sngStrike"/><a:t>30</a:t></a:r>' + run("45"), "30 45"),
        (run("1") + f"<m:num>{run('3')}</m:num><m:den>{run('4')}</m:den>" + run("x"), "1 3/4 x"),
        (f"<m:mr><m:e>{run('1')}</m:e><m:e>{run('2')}</m:e></m:mr>", "1 2"),
        (f"<m:fName>{run('sin')}</m:fName>{run('x')}", "sin x"),
        (run("20", '<w:position w:val="8"/>') + run("21", '<w:position w:val="8"/>'), "2021"),
        (run("20") + run("21", '<w:position w:val="2"/>'), "2021"),
        ('<w:r><e:symEx e:font="Emoji" e:char="1F600"/></w:r>', "😀"),
    ],
)
def test_word_markup_gives_what_the_final_text_shows(markup, text):
    assert read(docx(f"<w:p>{markup}</w:p>")).text == text


def test_styles_give_headings_raised_text_and_the_numbers_of_lists():
    styles = (
        f'<w:styles {WORD}><w:style w:styleId="Kop1"><w:name w:val="heading 1"/>'
        '<w:numId w:val="1"/>'
        '</w:style><w:style w:styleId="Own"><w:basedOn w:val="Kop1"/></w:style>'
        f'<w:style w:styleId="Mark"><w:basedOn w:val="Mark"/>{UP}</w:style></w:styles>'
    )
    levels = "".join(
        f'<w:lvl w:ilvl="{level}"><w:start w:val="1"/><w:numFmt w:val="{kind}"/>'
        f'<w:lvlText w:val="{label}"/></w:lvl>'
        for level, (kind, label) in enumerate([("upperRoman", "%1."), ("lowerLetter", "%1(%2)")])
    )
    numbering = (
        f'<w:numbering {WORD}><w:abstractNum w:abstractNumId="7">{levels}</w:abstractNum>'
        '<w:num w:numId="1"><w:abstractNumId w:val="7"/></w:num></w:numbering>'
    )
    heading = f'<w:p><w:pStyle w:val="Own"/>{run("Scope")}</w:p>'
    mark = run("2", '<w:rStyle w:val="Mark"/>')
    item = f'<w:p><w:ilvl w:val="1"/><w:numId w:val="1"/>{run("Quay")}{mark}</w:p>'
    parts = [("styles", "styles.xml", styles), ("numbering", "numbering.xml", numbering)]
    parsed = read(docx(heading + item * 2 + heading + item, parts))
    assert parsed.text == "I. Scope\nI(a) Quay ²\nI(b) Quay ²\nII. Scope\nII(a) Quay ²"
    assert [each.heading for each in parsed.sections] == ["I. Scope", "II. Scope"]


def test_a_symbol_inserted_in_a_doc_is_no_bracket(corpus):
    assert "160°C" in read((corpus / "documents/doc/poi_53379.doc").read_bytes()).text


def test_a_link_with_no_stored_result_gives_its_label_and_a_sum_a_warning():
    link = '<c><f>HYPERLINK("https://example.org/a","The ""new"" plan")</f><v/></c>'
    parsed = read(worksheet(f'<row>{link}<c t="str"><f>""</f><v/></c></row>'))
    assert (parsed.text, parsed.warning) == ('Data\nThe "new" plan https://example.org/a', None)
    assert "no stored result" in read(worksheet("<row><c><f>40+2</f></c></row>")).warning
    flat = sample("marked.fods").replace(b"<table:table-cell/>", b'<table:table-cell formula="1"/>')
    assert "no stored result" in read(flat).warning


@pytest.mark.parametrize(
    ("stored", "shown"), [("PT08H30M00S", "08:30:00"), ("PT36H5M", "36:05:00"), ("P1D", "P1D")]
)
def test_a_time_that_is_stored_without_its_text_is_shown_as_one(stored, shown):
    cell = f'<table:table-cell office:value-type="time" office:time-value="{stored}"/>'
    flat = sample("marked.fods").replace(b"<table:table-cell/>", cell.encode())
    assert shown in read(flat).text.split()


@pytest.mark.parametrize("note", ["footnote", "endnote"])
def test_the_mark_of_a_note_parts_two_words(note):
    mark = f'<w:r><w:{note}Reference w:id="2"/></w:r>'
    body = f"<w:p>{run('tide')}{mark}{run('table')}{mark}{run('.')}</w:p>"
    assert read(docx(body)).text == "tide table."


def test_a_stray_cell_does_not_fill_the_text_with_tabs():
    text = read(worksheet('<row><c r="A1"><v>1</v></c><c r="XFD1"><v>2</v></c></row>')).text
    assert text.split() == ["Data", "1", "2"]
    assert len(text) < 300


@pytest.mark.parametrize(
    ("code", "value", "shown"),
    [
        (r"00000\-0000", 21341234, "02134-1234"),
        ('0#" "##" "##" "##" "##', 612345678, "06 12 34 56 78"),
        (r"[&lt;=9999999]###\-####;\(###\)\ ###\-####", 6175550100, "(617) 555-0100"),
        (r"[&lt;=9999999]###\-####;\(###\)\ ###\-####", 5550100, "555-0100"),
        ('"INV-"0000', 42, "INV-0042"),
        ("[$€-407] #,##0.00;[Red](#,##0.00)", -1234.5, "-€ 1234.50"),
        ("[h]:mm", 1.5, "36:00"),
        ("# ?/?", 1.5, "1.5"),
        ('0.00" CR";0.00" DR"', -5, "5.00 DR"),
        ('"Yes";"Yes";"No"', 0, "No"),
        ('"Yes";"Yes";"No"', 1, "Yes"),
        ('[=1]"open";[=2]"closed";General', 2, "closed"),
        ('0" kg";-0" kg";"-"', -5, "-5 kg"),
        ('"Due {%} "mmmm d", "yyyy', 44259, "Due {%} March 4, 2021"),
        ("yyyy", 44259, "2021"),
        ('"FY"yy', 44259, "FY21"),
        ("mm", 44259, "03"),
        ("mmmmm", 44259, "Mar"),
        ('"Due: "dd/mm/yyyy', 44259, "Due: 2021-03-04"),
        ("hh:mm dd/mm/yyyy", 44259.5, "2021-03-04 12:00"),
        (r"h:mm:ss\ AM/PM\ mmm\ d", 44259.5, "Mar 4 12:00:00"),
        ("h:mm AM/PM", 0.75, "18:00"),
        ("mm:ss", 125 / 86400, "02:05"),
        ("mm:ss", 3725 / 86400, "01:02:05"),
        (r"[$-409]mm:ss.00;@", 83.45 / 86400, "01:23.45"),
        ("hh:mm:ss.000", 44259.5 + 0.25 / 86400, "12:00:00.250"),
        ("ss.0", 9.58 / 86400, "09.6"),
        ('[$-411]ggge"年"m"月"d"日"', 44259, "2021-03-04"),
        ("[$-404]e/m/d", 44259, "2021-03-04"),
        ("0.00", -1e-13, "0.00"),
        ("0.0#", -1e-13, "0.0"),
        ("0.0%", -0.0001, "0.0%"),
        ("[mm]:ss", 0.1, "144:00"),
        ("0.0#", 3.14159, "3.14"),
        ("0.0#", 3, "3.0"),
        ("#.##", 2.675, "2.68"),
        (r"#\ ##0.00", 1234567.5, "1234567.50"),
        (r"##\,##\,##0", 1234567, "1234567"),
        ("### ### ###", 612345678, "612 345 678"),
    ],
)
def test_a_number_format_keeps_zeros_and_words(code, value, shown):
    assert read(xlsx([[value]], code)).text == f"Data\n{shown}"


def edited(data, old, new):
    with zipfile.ZipFile(io.BytesIO(data)) as archive:
        return zipped({name: archive.read(name).replace(old, new) for name in archive.namelist()})


@pytest.mark.parametrize(("number", "shown"), [(7, "1234.57"), (38, "1235"), (44, "1234.57")])
def test_built_in_formats_for_money_round_as_excel_does(number, shown):
    data = edited(xlsx([[1234.5678]]), b"<xf numFmtId='164'", b"<xf numFmtId='%d'" % number)
    assert read(data).text == f"Data\n{shown}"


def test_a_change_of_font_in_a_sheets_footer_splits_no_word():
    footer = b"<oddFooter>&amp;L&amp;14C&amp;10on&amp;Bfidential&amp;RPage&amp;P</oddFooter>"
    data = edited(xlsx([]), b"</sheetData>", b"</sheetData>" + footer)
    assert read(data).text == "Data\nConfidential Page"


def test_a_picture_in_a_cell_is_no_error():
    cells = '<c t="e" vm="1"><v>#VALUE!</v></c><c t="e"><v>#N/A</v></c>'
    assert read(worksheet(f"<row>{cells}</row>")).text == "Data\n\t#N/A"


@pytest.mark.parametrize(
    ("source", "text"),
    [
        (rb'50 {\field{\*\fldinst SYMBOL 109 \\f "Symbol" \\s 12}{\fldrslt}}g', "50 μg"),
        (rb"{\fonttbl{\f1\fcharset2 Symbol;}{\f2\fcharset128 M;}}{\f1 W}{\f2 \'83\\}", "Ωソ"),
        (rb"a\v b\v0 c{\deleted d}{\*\unknown {e\}}\bin1 }}f", "acf"),
        (rb"\uc2\u26481\'93\'8c!{\upr{?}{\*\ud{\uc0\u20140}}}", "東!京"),
        (rb"su{\footnote note}re", "note\nsure"),
        (rb"one\column two\zwnj s", "one\ntwo\u200cs"),
        (rb"{\dropcapli3 O\par}\pard nce", "Once"),
        (rb"{\field{\*\fldinst EQ \\f(1,2)}{\fldrslt half}}", "half"),
        (
            rb"\trowd\cellx900\cellx1800\intbl a\cell b\cell\row"
            rb"\trowd\trleft900\cellx1800\intbl c\cell\row",
            "a\tb\n\tc",
        ),
    ],
)
def test_rtf_markup_gives_what_the_final_text_shows(source, text):
    assert read(rb"{\rtf1 " + source + b"}").text == text


def test_a_long_rtf_file_loses_nothing_between_chunks():
    words = [f"é{number}" for number in range(40_000)]
    body = "".join(rf"{{\b\fs20 \'e9{word[1:]}}}{{\*\x {'0' * 40}}}\par " for word in words)
    assert read(rf"{{\rtf1 {body}}}".encode(), max_chars=None).text.split() == words


def emf(*pieces):
    """Each piece is text and its place. Every letter is 10 wide."""
    data = struct.pack("<II32x4s", 1, 44, b" EMF")
    for text, x, y in pieces:
        count = len(text)
        data += struct.pack(
            "<II28xiiIII16xI", 84, 76 + 6 * count, x, y, count, 76, 0, 76 + 2 * count
        )
        data += text.encode("utf-16-le") + struct.pack("<i", 10) * count
    return data


def test_the_text_of_a_drawing_is_joined_by_its_places():
    drawing = emf(("har", 5, 5), ("bour", 35, 5), ("fees", 90, 5), ("2021", 5, 40))
    assert read(drawing).text == "harbour fees\n2021"
    assert "harbour fees" in read(docx(paragraph("x"), [("image", "a.emf", drawing)])).text
    picture = rb"{\rtf1{\*\shppict{\pict\emfblip " + drawing.hex().encode() + b"}}}"
    assert read(picture).text == "harbour fees\n2021"
    packed = zlib.compress(drawing)
    stored = b"\x40\x3d\x1a\xf0" + struct.pack("<20xI24xIBB", len(drawing), len(packed), 0, 254)
    ole = olefile.OleFileIO(document := io.BytesIO(sample("marked.doc")))
    # The picture goes into the unused bytes between the file's header and its text.
    text = ole.openstream("WordDocument").read()
    ole.write_stream("WordDocument", text[:1700] + (stored + packed).ljust(300) + text[2000:])
    assert "harbour fees" in read(document.getvalue()).text


def test_a_chapter_is_named_by_the_table_of_contents():
    page = '<html xmlns="http://www.w3.org/1999/xhtml"><body><p>{}</p></body></html>'
    items = "".join(
        f'<item id="{name}" href="{name}.xhtml" media-type="application/xhtml+xml" {more}/>'
        for name, more in [("a", ""), ("b", ""), ("toc", 'properties="nav"')]
    )
    parts = {
        "mimetype": "application/epub+zip",
        "META-INF/container.xml": '<container><rootfile full-path="book.opf"/></container>',
        "book.opf": f'<package>{items}<itemref idref="a"/><itemref idref="b"/></package>',
        "a.xhtml": page.format("first"),
        "b.xhtml": page.format("second"),
        "toc.xhtml": page.format('<a href="a.xhtml">Ebb</a> <a href="b.xhtml#top">Flood</a>'),
    }
    parsed = read(zipped(parts))
    assert places(parsed)[:2] == [(None, "Ebb", "first"), (None, "Flood", "second")]
    assert parsed.sections[1].anchor == "b.xhtml"


def flat_text(body, styles=""):
    kind = "application/vnd.oasis.opendocument.text"
    start = f'<?xml version="1.0"?><office:document xmlns:office="o" office:mimetype="{kind}">'
    return read(f"{start}{styles}<body>{body}</body></office:document>".encode(), "a.fodt")


def test_opendocument_lists_and_headings_have_their_numbers():
    styles = """<outline-style name="O"><outline-level-style level="1" num-format="I"/>
        </outline-style><list-style name="L">
        <list-level-style-number level="1" num-format="1" num-suffix="." start-value="4"/>
        <list-level-style-number level="2" num-format="a" num-suffix=")" display-levels="2"/>
        </list-style><list-style name="B"><list-level-style-bullet level="1"/></list-style>"""
    body = """<h outline-level="1">Terms</h><list style-name="L" id="x">
        <list-item><p>pay</p><p>soon</p><list><list-item><p>cash</p></list-item></list></list-item>
        </list><list style-name="B"><list-item><p>dot</p></list-item></list>
        <list style-name="L" continue-list="x"><list-item><p>sign</p></list-item></list>
        <list style-name="L"><list-item start-value="9"><p><number>9.</number>new</p></list-item>
        </list><h outline-level="1">End</h>"""
    lines = ["I Terms", "4. pay", "soon", "4.a) cash", "dot", "5. sign", "9. new", "II End"]
    assert flat_text(body, styles).text.splitlines() == lines


def test_a_word_list_may_restart_override_a_level_or_follow_a_style():
    def level(kind):
        return (
            f'<w:lvl w:ilvl="0"><w:start w:val="1"/><w:numFmt w:val="{kind}"/>'
            '<w:lvlText w:val="%1."/></w:lvl>'
        )

    def numbered(key, shared, override=""):
        return (
            f'<w:num w:numId="{key}"><w:abstractNumId w:val="{shared}"/>'
            f'<w:lvlOverride w:ilvl="0">{override}</w:lvlOverride></w:num>'
        )

    numbering = (
        f'<w:numbering {WORD}><w:abstractNum w:abstractNumId="7"><w:styleLink w:val="S"/>'
        f'{level("upperRoman")}</w:abstractNum><w:abstractNum w:abstractNumId="8">'
        '<w:numStyleLink w:val="S"/></w:abstractNum>'
        + numbered(1, 7)
        + numbered(2, 7, '<w:startOverride w:val="5"/>')
        + numbered(3, 7, level("lowerLetter"))
        + numbered(4, 8)
        + "</w:numbering>"
    )
    body = "".join(f'<w:p><w:numId w:val="{key}"/>{run("x")}</w:p>' for key in "12345")
    parsed = read(docx(body, [("numbering", "numbering.xml", numbering)]))
    assert parsed.text.splitlines() == ["I. x", "V. x", "f. x", "I. x", "x"]


def odf_style(name, properties, parent=""):
    start = f'<style display-name="x" name="{name}" parent-style-name="{parent}">'
    return f"{start}<text-properties {properties}/></style>"


def test_an_opendocument_style_inherits_what_it_does_not_set():
    styles = [
        odf_style("Early", 'font-weight="bold"', "Greek"),
        odf_style("Greek", 'font-name="Symbol"'),
        odf_style("Level", 'text-position="0% 100%"', "Greek"),
        odf_style("Latin", 'font-name="Arial"', "Greek"),
        odf_style("Loop", 'font-name="Arial"', "Loop"),
    ]
    body = "".join(f'<p style-name="{name}">m</p>' for name in ("Early", "Level", "Latin", "Loop"))
    assert flat_text(body, "".join(styles)).text.split() == ["μ", "μ", "m", "m"]


@pytest.mark.parametrize("order", [1, -1])
def test_opendocument_styles_of_two_families_may_share_a_name(order):
    styles = [
        '<style name="Note" family="paragraph"/><style name="Sub" family="paragraph"'
        ' parent-style-name="Note"/>',
        '<style name="Note" family="text"><text-properties display="none"/></style>',
    ]
    body = (
        '<p style-name="Note">Dear<span style-name="Note"> x</span></p><p style-name="Sub">Ann</p>'
    )
    assert flat_text(body, "".join(styles[::order])).text == "Dear\nAnn"


def test_an_opendocument_styles_name_may_have_character_references():
    body = '<p>Dear<span style-name="Cach&#233;"> draft</span></p>'
    assert flat_text(body, odf_style("Cach&#233;", 'display="none"')).text == "Dear"


@pytest.mark.parametrize("kind", ["docx", "xlsx", "pptx", "odt", "ods"])
def test_any_letter_of_an_attribute_may_be_a_character_reference(kind):
    def referred(value):
        return re.sub(
            rb"&\w+;|&#\w+;|(\w)", lambda m: b"&#%d;" % m[1][0] if m[1] else m[0], value[0]
        )

    with zipfile.ZipFile(io.BytesIO(sample(f"marked.{kind}"))) as archive:
        parts = {name: archive.read(name) for name in archive.namelist()}
    for name in filter(lambda name: name.endswith((".xml", ".rels")), parts):
        declaration, end, rest = parts[name].rpartition(b"?>")
        parts[name] = declaration + end + re.sub(rb'(?<==")[^"]*"', referred, rest)
    assert read(zipped(parts), f"a.{kind}").text == read(sample(f"marked.{kind}")).text


def test_a_cell_style_with_a_fallback_counts_once():
    plain = "<xf numFmtId='0'/>"
    twice = (
        f"<mc:AlternateContent><mc:Choice Requires='x'>{plain}</mc:Choice>"
        f"<mc:Fallback>{plain}</mc:Fallback></mc:AlternateContent>"
    )
    with zipfile.ZipFile(io.BytesIO(xlsx([[0.25]], "0%"))) as archive:
        parts = {name: archive.read(name).decode() for name in archive.namelist()}
    assert plain in parts["xl/styles.xml"]
    parts["xl/styles.xml"] = parts["xl/styles.xml"].replace(plain, twice)
    assert read(zipped(parts), "a.xlsx").text == "Data\n25%"


def test_a_read_may_end_inside_an_opendocument_style():
    styles = odf_style("Greek", 'font-name="Symbol"') + (
        '<list-style name="L"><list-level-style-number level="1" num-format="I"/></list-style>'
    )
    body = '<list style-name="L"><list-item><p style-name="Greek">m</p></list-item></list>'
    for shift in range(len(styles) + 200):
        assert flat_text(body, " " * (2**16 - shift) + styles).text == "I μ"


def test_endless_opendocument_styles_do_not_fill_the_memory():
    styles, padding = Styles(), f'font-name="Symbol" x="{"x" * 2**16}"'
    tracemalloc.start()
    try:
        for number in range(3000):
            styles.learn(odf_style(number, padding))
        held, _ = tracemalloc.get_traced_memory()
    finally:
        tracemalloc.stop()
    assert held < 80 * 2**20
    assert styles.style("text", "0").look.font


def test_an_opendocument_footer_has_styles_of_its_own():
    hidden, plain = odf_style("P1", 'display="none"'), odf_style("P1", 'font-weight="bold"')
    footer = '<master-styles><footer><p style-name="P1">Harbour Ltd</p></footer></master-styles>'
    parts = {
        "mimetype": "application/vnd.oasis.opendocument.text",
        "content.xml": f'<content>{hidden}<p style-name="P1">draft</p><p>Dear Ann</p></content>',
        "styles.xml": f"<styles>{plain}{footer}</styles>",
    }
    assert read(zipped(parts), "a.odt").text == "Dear Ann\nHarbour Ltd"


def test_a_word_stays_whole_under_its_reading():
    pairs = ("東", "とう"), ("京", "きょう")
    in_odf = "<ruby><ruby-base>{}</ruby-base><ruby-text>{}</ruby-text></ruby>"
    in_rtf = r"{{\field{{\*\fldinst EQ \\* jc2 \\o\\ad(\\s\\up 9({1}),{0})}}}}"
    odf, rtf = ("".join(form.format(*pair) for pair in pairs) for form in (in_odf, in_rtf))
    rtf = "".join(c if c.isascii() else f"\\u{ord(c)}?" for c in rtf)
    found = flat_text(f"<p>{odf}</p>"), read(f"{{\\rtf1 {rtf}}}".encode())
    assert [each.text for each in found] == ["とう\nきょう\n東京"] * 2


def test_words_ruby_stays_whole_and_a_drop_down_list_gives_its_choice():
    ruby = "<w:r><w:ruby><w:rt><w:r><w:t>{}</w:t></w:r></w:rt><w:rubyBase><w:r><w:t>{}</w:t></w:r>"
    ruby += "</w:rubyBase></w:ruby></w:r>"
    entries = "".join(f'<w:listEntry w:val="{name}"/>' for name in ("Red", "Green", "Blue"))
    field = f'<w:p><w:r><w:ddList><w:result w:val="1"/>{entries}</w:ddList></w:r></w:p>'
    body = f"<w:p>{ruby.format('とう', '東')}{ruby.format('きょう', '京')}</w:p>{field}"
    assert read(docx(body)).text == "とう\nきょう\n東京\nGreen"


@pytest.mark.parametrize(
    ("code", "value", "shown"),
    [("0", 2.5, "3"), ("0.00", 1.005, "1.01"), ("0.00", -0.125, "-0.13"), ("0.0", 2.449, "2.4")],
)
def test_a_half_is_rounded_up_as_excel_shows_it(code, value, shown):
    cell = [[value]]
    assert read(xlsx(cell, code)).text.splitlines()[-1] == shown


def test_a_master_pages_sample_of_a_page_number_is_no_text():
    footer = "<master-styles><p>Acme <page-number>&lt;number&gt;</page-number></p></master-styles>"
    parts = {"mimetype": "application/vnd.oasis.opendocument.presentation"}
    parts |= {"content.xml": "<c><p>Slide</p></c>", "styles.xml": f"<s>{footer}</s>"}
    assert read(zipped(parts)).text == "Slide\nAcme"


def test_an_opendocument_that_is_encrypted_as_a_whole_opens_with_its_password():
    """As LibreOffice saves it since 24.8."""
    salt, vector = b"s" * 16, b"v" * 12
    kdf = Argon2id(salt=salt, length=32, iterations=3, lanes=4, memory_cost=64)
    key = kdf.derive(hashlib.sha256(b"harbour").digest())
    locked = AESGCM(key).encrypt(vector, zlib.compress(sample("marked.odt"), wbits=-15), None)
    manifest = f"""<manifest><file-entry full-path="encrypted-package"><encryption-data>
        <algorithm algorithm-name="#aes256-gcm"
         initialisation-vector="{b64encode(vector).decode()}"/>
        <start-key-generation start-key-generation-name="#sha256"/>
        <key-derivation argon2-iterations="3" argon2-memory="64" argon2-lanes="4" key-size="32"
         salt="{b64encode(salt).decode()}"/></encryption-data></file-entry></manifest>"""
    parts = {"mimetype": "application/vnd.oasis.opendocument.text"}
    data = zipped(parts | {"encrypted-package": vector + locked, "META-INF/manifest.xml": manifest})
    assert read(data, job=job(passwords=("wrong", "harbour"))).text == LETTER
    assert "extract.passwords" in read(data, job=job(passwords=("wrong",))).warning


@pytest.mark.parametrize("kind", ["doc", "rtf", "fodt"])
def test_numbers_ruby_and_a_merged_first_row_read_the_same_in_every_format(kind):
    lines = read(sample(f"listed.{kind}")).text.splitlines()
    items = [" ".join(line.split()).removeprefix("• ") for line in lines[:5]]
    assert items == ["III. Scope", "III.a) Quay", "III.b) Pier", "IV. Fees", "Aside"]
    assert lines[5:7] == ["とうきょう", "To 東京 by 𠮷 line"]
    assert lines[7:] == ["Port\t\tDue", "Oslo\tNorth\t70", "End"]


def test_a_flat_sheets_footer_has_no_samples_of_its_fields():
    footer = "<sheet-name>???</sheet-name>Why??? <page-number>1</page-number>"
    data = f"""<office:document><master-styles><p>{footer}</p></master-styles>
    <body><p>???</p></body></office:document>"""
    assert read(data.encode()).text == "Why???\n???"


@pytest.mark.parametrize(("prefix", "equals"), [("office", " = "), ("o", "=")])
def test_a_flat_file_is_known_whatever_its_prefix_and_spacing(prefix, equals):
    kind = "application/vnd.oasis.opendocument.spreadsheet"
    data = f"""<?xml version="1.0"?><{prefix}:document {prefix}:mimetype{equals}"{kind}">
    <{prefix}:body><table:table table:name="Voles"><table:table-row><table:table-cell>
    <text:p>dig</text:p></table:table-cell></table:table-row></table:table>
    </{prefix}:body></{prefix}:document>"""
    parsed = read(data.encode())
    assert [section.heading for section in parsed.sections] == ["Voles"]
    assert parsed.text.split() == ["Voles", "dig"]


def test_a_runs_format_lasts_to_its_end_wherever_a_long_part_is_divided():
    raised = f"<w:r><w:rPr>{UP}{'<w:b/>' * 40}</w:rPr><w:t>6</w:t></w:r>"
    markup = f"<w:p>{run('10')}{raised}{run(' to 7')}</w:p>" * 3000
    assert set(read(docx(markup)).text.splitlines()) == {"10⁶ to 7"}


def field(instruction, data=""):
    return (
        f'<w:r><w:fldChar w:fldCharType="begin">{data}</w:fldChar></w:r>'
        f"<w:r><w:instrText>{instruction}</w:instrText></w:r>"
        '<w:r><w:fldChar w:fldCharType="end"/></w:r>'
    )


def form():
    """LibreOffice saved the samples named "form" from this."""
    styles = "".join(
        f'<w:style w:type="{kind}" w:styleId="{name}"><w:name w:val="{name}"/>'
        f"<w:rPr>{properties}</w:rPr></w:style>"
        for kind, name, properties in [
            ("paragraph", "Heading 1", ""),
            ("paragraph", "Advice", "<w:vanish/>"),
            ("character", "Hint", "<w:vanish/>"),
            ("character", "Greek", '<w:rFonts w:ascii="Symbol" w:hAnsi="Symbol"/>'),
        ]
    )
    entries = '<w:result w:val="1"/><w:listEntry w:val="Red"/><w:listEntry w:val="Green"/>'
    shown, hint = '<w:vanish w:val="0"/>', '<w:rStyle w:val="Hint"/>'
    paragraphs = [
        '<w:pPr><w:pStyle w:val="Heading 1"/></w:pPr>' + run("Claim"),
        '<w:pPr><w:pStyle w:val="Advice"/></w:pPr>' + run("unseen") + run("Seen", shown),
        run("unseen", hint) + run("Filled", hint + shown),
        run("m", '<w:rStyle w:val="Greek"/>') + run("g/10") + run("6", '<w:position w:val="8"/>'),
        field("FORMDROPDOWN", f"<w:ffData><w:ddList>{entries}</w:ddList></w:ffData>"),
        field(r"EQ \* jc2 \* &quot;Font:M&quot; \* hps10 \o\ad(\s\up 9(とうきょう),東京)"),
        field("MACROBUTTON NoMacro Sign here"),
        '<w:pPr><w:framePr w:dropCap="drop" w:lines="3"/></w:pPr>' + run("O"),
        run("nce"),
    ]
    parts = [("styles", "styles.xml", f"<w:styles {WORD}>{styles}</w:styles>")]
    return docx("".join(f"<w:p>{each}</w:p>" for each in paragraphs), parts)


@pytest.mark.parametrize("kind", ["docx", "doc", "rtf", "odt"])
def test_styles_fields_and_a_large_initial_read_the_same_in_every_format(kind):
    parsed = read(form() if kind == "docx" else sample(f"form.{kind}"))
    lines = [
        "Claim",
        "Seen",
        "Filled",
        "μg/10⁶",
        "Green",
        "とうきょう",
        "東京",
        "Sign here",
        "Once",
    ]
    assert parsed.text.splitlines() == lines


def test_a_heading_in_rtf_may_be_known_by_its_style_alone():
    assert [each.heading for each in read(sample("form.rtf")).sections] == ["Claim"]


def test_an_opendocument_form_gives_its_labels_and_answers():
    controls = """<forms><fixed-text label="Name"/><text current-value="Ada"/>
        <password current-value="x"/><listbox><option label="Oslo"/>
        <option label="Bergen" current-selected="true"/></listbox></forms>"""
    assert flat_text(controls).text == "Name\nAda\nBergen"


def test_a_doc_shows_text_that_its_style_would_hide(corpus):
    text = read((corpus / "documents/doc/poi_53379.doc").read_bytes()).text
    assert "The molecular formula would be presented" in text


def test_an_opendocument_chart_is_on_its_slide_and_a_masters_prompts_are_no_text():
    pages = """<c><body><presentation><page><p>One <page-number>&lt;number&gt;</page-number></p>
        </page><page><frame><object href="./Object 1"/></frame></page></presentation></body></c>"""
    master = """<s><master-styles><frame class="title"><p>Click to edit</p></frame>
        <p>Acme <page-count>99</page-count><date>00/00/0000</date></p></master-styles></s>"""
    parts = {"mimetype": "application/vnd.oasis.opendocument.presentation", "content.xml": pages}
    parsed = read(zipped(parts | {"styles.xml": master, "Object 1/content.xml": "<p>Sales</p>"}))
    assert parsed.text == "One\nAcme\nSales"
    assert places(parsed) == [(1, None, "One"), (None, None, "Acme"), (2, None, "Sales")]


def test_opendocument_fields_hide_text_and_a_floating_frame_splits_no_word():
    body = """<p>har<frame anchor-type="char"><p>box</p></frame>bour<hidden-text is-hidden="true"
        >no</hidden-text></p><p>no<hidden-paragraph is-hidden="true"/>no</p>
        <p><hidden-paragraph is-hidden="false"/>fees</p>"""
    assert flat_text(body).text == "box\nharbour\nfees"


@pytest.mark.parametrize("name", ["art.doc", "art.rtf", "art.xls", "art.ppt.gz"])
def test_word_art_is_text(name):
    assert "Grand Fête" in read(sample(name)).text.splitlines()


def test_a_sheets_buttons_give_their_labels():
    shapes = """<xml><v:shape><v:textbox><div><font>Pay <b>now</b></font></div></v:textbox>
        <x:ClientData><x:Anchor>1, 2</x:Anchor></x:ClientData></v:shape></xml>"""
    with zipfile.ZipFile(io.BytesIO(xlsx([[1]]))) as archive:
        parts = {name: archive.read(name) for name in archive.namelist()}
    parts["xl/_rels/worksheet.xml.rels"] = links(("vmlDrawing", "shapes.vml"))
    assert read(zipped(parts | {"xl/shapes.vml": shapes})).text == "Data\n1\nPay now"


@pytest.mark.parametrize("encoding", ["utf-8", "utf-16", "utf-16-be"])
def test_a_package_is_known_by_its_list_of_types_in_any_encoding(encoding):
    with zipfile.ZipFile(io.BytesIO(docx(paragraph("Minutes")))) as package:
        parts = {name: package.read(name) for name in package.namelist()}
    parts["[Content_Types].xml"] = parts["[Content_Types].xml"].decode().encode(encoding)
    parsed = read(zipped(parts))
    assert parsed.media_type.endswith("wordprocessingml.document")
    assert parsed.text == "Minutes"


def test_a_picture_in_a_line_parts_the_words_beside_it():
    def around(placing):
        picture = f"<w:r><w:drawing><wp:{placing}><a:graphic/></wp:{placing}></w:drawing></w:r>"
        return docx(f"<w:p>{run('Click')}{picture}{run('Save')}</w:p>")

    assert read(around("inline")).text == "Click Save"
    assert read(around("anchor")).text == "ClickSave"
    assert read(rb"{\rtf1 Click{\pict\pngblip 00}Save}").text == "Click Save"


def test_a_picture_in_a_line_of_a_doc_parts_the_words_beside_it():
    old, new = ("Pay within".encode("utf-16-le"), "Pay\x01within".encode("utf-16-le"))
    assert old in (data := sample("marked.doc"))
    assert read(data.replace(old, new)).text == LETTER


@pytest.mark.parametrize(("since_1904", "day"), [(0, "2021-03-04"), (1, "2025-03-05")])
def test_a_charts_numbers_and_dates_read_as_they_are_shown(since_1904, day):
    lists = [("dd/mm/yyyy", 44259), ("General", 0.1 + 0.2), ("0%", 0.25), ("0", "#N/A")]
    numbers = "".join(
        f"<c:numCache><c:formatCode>{code}</c:formatCode><c:pt><c:v>{value}</c:v></c:pt></c:numCache>"
        for code, value in lists
    )
    chart = f'<c:chart><c:date1904 val="{since_1904}"/>{numbers}<c:v>007</c:v></c:chart>'
    text = read(docx("", [("chart", "chart.xml", chart)])).text
    assert text.split() == [day, "0.3", "25%", "#N/A", "007"]


def test_a_check_box_parts_the_words_beside_it():
    markup = run("Yes") + field(" FORMCHECKBOX ") + run("No")
    assert read(docx(f"<w:p>{markup}</w:p>")).text == "Yes No"


@pytest.mark.parametrize("kind", ["doc", "fodt"])
def test_struck_text_is_apart_from_what_replaces_it(kind):
    assert "Within 30 45 days of Monday Friday, noon." in read(sample(f"edited.{kind}")).text


def test_struck_text_is_apart_in_rtf_too():
    source = rb"{\rtf1 {\strike 30}45 \striked1 Mon\b day\striked0 Friday}"
    assert read(source).text == "30 45 Monday Friday"


@pytest.mark.parametrize(
    ("number", "value", "shown"),
    [(56, 44259, "2021-03-04"), (56, 0.75, "18:00"), (32, 0.75, "18:00"), (47, 0.001, "01:26.4")],
)
def test_built_in_formats_for_dates_and_times_give_no_serial_number(number, value, shown):
    data = edited(xlsx([[value]]), b"<xf numFmtId='164'", b"<xf numFmtId='%d'" % number)
    assert read(data).text == f"Data\n{shown}"


def with_part_changed(data, name, old, new):
    with zipfile.ZipFile(io.BytesIO(data)) as archive:
        parts = {each: archive.read(each).decode() for each in archive.namelist()}
    return zipped(parts | {name: parts[name].replace(old, new)})


def test_a_zero_that_stands_in_for_a_formulas_result_is_no_result():
    # As XlsxWriter, and so pandas, writes them.
    link = '<c r="A1"><f>HYPERLINK("https://example.org/a","Plan")</f><v>0</v></c>'
    given = '<c r="B1"><v>0</v></c><c r="C1"><f>3+4</f><v>7</v></c>'
    worked_out = worksheet(f'<row>{link}{given}<c r="D1"><f>40+2</f><v>0</v></c></row>')
    recalculate = '</sheets><calcPr fullCalcOnLoad="1"/>'
    parsed = read(with_part_changed(worked_out, "xl/workbook.xml", "</sheets>", recalculate))
    assert parsed.text == "Data\nPlan https://example.org/a\t0\t7"
    assert "no stored result" in parsed.warning
    sums = worksheet(f'<row><c r="A1"><f>40+2</f><v>0</v></c>{given}</row>')
    parsed = read(with_part_changed(sums, "xl/workbook.xml", "</sheets>", recalculate))
    assert parsed.text == "Data\n\t0\t7"
    assert "no stored result" in parsed.warning
    assert (read(worked_out).text, read(worked_out).warning) == ("Data\n0\t0\t7\t0", None)


def test_a_sheets_header_may_have_several_lines():
    header = (
        "</sheetData><headerFooter><oddHeader>&amp;CNorth_x000a_Quay</oddHeader></headerFooter>"
    )
    data = with_part_changed(xlsx([]), "xl/worksheet.xml", "</sheetData>", header)
    assert read(data).text == "Data\nNorth Quay"


@pytest.mark.parametrize("unit", ["USD", "CHF", "days", "h"])
def test_a_unit_without_quotes_does_not_make_a_number_a_date(unit):
    assert read(xlsx([[1234.5]], f"#,##0.00 {unit}")).text == f"Data\n1234.50 {unit}"


@pytest.mark.parametrize(
    ("section", "settings", "shown"),
    [
        ("", "", "default"),
        ('<w:titlePg w:val="0"/>', '<w:evenAndOddHeaders w:val="false"/>', "default"),
        ("<w:titlePg/>", "", "default first"),
        ("", "<w:evenAndOddHeaders/>", "default even"),
    ],
)
def test_a_header_that_is_switched_off_is_left_out(section, settings, shown):
    kinds = ("default", "first", "even")
    parts = [
        ("header", f"{kind}.xml", f"<w:hdr {WORD}>{paragraph(kind)}</w:hdr>") for kind in kinds
    ]
    parts.append(("settings", "settings.xml", f"<w:settings {WORD}>{settings}</w:settings>"))
    references = "".join(
        f'<w:headerReference w:type="{kind}" r:id="r{at}"/>' for at, kind in enumerate(kinds)
    )
    body = f'<w:sectPr xmlns:r="{OFFICE}">{references}{section}</w:sectPr>'
    assert read(docx(body, parts)).text.split() == shown.split()
