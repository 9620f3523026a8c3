"""Office parts give the same text however their XML is spelt, and wherever a read ends."""

import io
import re
import zipfile
from pathlib import Path

import pytest
from lxml import etree

from esx_formats import tags
from formats.documents import docx, paragraph, read, xlsx, zipped

BODY = (
    '<w:p><w:pPr><w:tabs><w:tab w:val="left" w:pos="9"/></w:tabs></w:pPr>'
    '<w:r><w:t xml:space="preserve">R&amp;D é&#233;&#xE9; 日</w:t><w:t/><w:tab/>'
    "<w:t>a<!-- <w:t>no</w:t> -->b<?no <w:t>no?><![CDATA[<w:t>&amp;<!--]]>c</w:t ></w:r></w:p >"
    "<w:p><w:docPr name='a > b' title=' descr=\"no\"' descr = 'it&apos;s &amp;lt; 1/2'/></w:p>"
    "<w:Choice><w:t>box</w:t></w:Choice><w:Fallback><w:t>no</w:t></w:Fallback><w:Fallback/>"
    "<w:p><w:t>es</w:t></w:p>"
)
BODY_TEXT = "R&D ééé 日\tab<w:t>&amp;<!--c\nit's &lt; 1/2\nboxes"
ROWS = (
    '<row r="1"><c r="A1" s="1"/><c r="B1"></c><c t=\'s\' r="C1">\n <v>0</v>\n</c>'
    '<c r="D1" t="inlineStr"><is/></c><c s = "1"><f t="shared" si="0"/><v>0.5</v></c>'
    '<c t="str"><f>IF(A1>1,"a")</f><v>x &lt; é</v></c><c t="b"><v>1</v></c></row><row/>'
    '<row><c t="inlineStr"><v/><is><r><t>in</t></r><r><t>line_x0021_</t></r></is></c></row>'
)
ROWS_TEXT = "Data\n\t\tR&D <1>\t\t50%\tx < é\tTRUE\ninline!"


def respelt(data, change):
    """The same file, with each part that holds text changed."""
    with zipfile.ZipFile(io.BytesIO(data)) as archive:
        parts = {name: archive.read(name).decode() for name in archive.namelist()}
    chosen = r"(document|worksheet|sharedStrings|styles)\.xml$"
    return zipped({k: change(v) if re.search(chosen, k) else v for k, v in parts.items()})


def workbook(padding=""):
    rows = f"{padding}<sheetData>{ROWS}</sheetData>"
    data = xlsx([["R&D <1>"]], "0%")
    return respelt(data, lambda xml: re.sub("<sheetData>.*</sheetData>", rows, xml))


def prefixed(prefix):
    def change(xml):
        xml = re.sub(r"xmlns(:w)?=", f"xmlns:{prefix}=" if prefix else "xmlns=", xml)
        tag = r"(<!\[CDATA\[.*?]]>)|(</?)(?:w:)?(?=\w)"
        return re.sub(tag, lambda match: match[1] or match[2] + (prefix and f"{prefix}:"), xml)

    return change


def encoded(encoding, label):
    declaration = f'<?xml version="1.0" encoding="{label}"?>\r\n'
    return lambda xml: (declaration + xml).encode(encoding, "xmlcharrefreplace")


@pytest.mark.parametrize(
    "change",
    [
        *map(prefixed, ("", "w", "c", "t", "row", "ns-0.é")),
        *(encoded(name, "UTF-16") for name in ("utf-16", "utf-16-le", "utf-16-be", "utf-8")),
        encoded("utf-8-sig", "UTF-8"),
        encoded("cp1252", "windows-1252"),
    ],
)
def test_the_spelling_of_the_xml_does_not_matter(change):
    for data, text in (docx(BODY), BODY_TEXT), (workbook(), ROWS_TEXT):
        parsed = read(respelt(data, change))
        assert (parsed.text, parsed.warning) == (text, None)


def test_a_read_may_end_at_any_byte():
    for shift in range(len(BODY) + 150):
        assert read(docx(" " * (2**16 - shift) + BODY)).text == BODY_TEXT
    for shift in range(len(ROWS) + 150):
        assert read(workbook(" " * (2**16 - shift))).text == ROWS_TEXT


def test_text_and_comments_may_be_longer_than_a_read():
    long = "word " * 100_000
    body = f"<!--{paragraph('no') * 20_000}-->" + paragraph(long, f"<![CDATA[{long}<]]>")
    assert read(docx(body), max_chars=None).text == f"{long}{long}<"
    assert read(xlsx([["a", long, "b"]]), max_chars=None).text == f"Data\na\t{long}\tb"


def test_a_part_that_was_cut_short_keeps_its_start():
    parsed = read(respelt(docx(paragraph("kept") + paragraph("lost")), lambda xml: xml[:-45]))
    assert parsed.text == "kept"
    assert "damaged" in parsed.warning


def test_a_declared_entity_is_not_expanded():
    entity = '<!DOCTYPE d [<!ENTITY e "no">]>'
    assert read(respelt(docx(paragraph("a&e;b")), lambda xml: entity + xml)).text == "ab"


@pytest.mark.parametrize("name", ["letter.docx", "sheet.xlsx", "slides.pptx", "tricky"])
def test_the_patterns_find_the_tags_that_lxml_finds(name):
    samples = Path(__file__).with_name("samples")
    data = docx(BODY * 500) if name == "tricky" else (samples / name).read_bytes()
    compared = 0
    with zipfile.ZipFile(io.BytesIO(data)) as archive:
        for part in (archive.read(each) for each in archive.namelist() if each.endswith(".xml")):
            root = etree.fromstring(part, etree.XMLParser(remove_comments=True, remove_pis=True))
            expected = [
                (local(node.tag), {local(k): v for k, v in node.items()}, node.text or "")
                for node in root.iterdescendants()
            ]
            found = [
                (tag, attributes_of(attributes), "" if empty else tags.unescape(text))
                for stretch in tags.stretches(io.BytesIO(part))
                for _, tag, attributes, empty, text in tags.pattern(r"[\w.-]+").findall(stretch)
            ]
            assert found[1:] == expected
            compared += len(expected)
    assert compared > 100


def attributes_of(source):
    """To lxml, a namespace's declaration is no attribute."""
    return tags.attributes(re.sub(r'xmlns(:\w+)?="[^"]*"', "", source))


def local(name):
    return etree.QName(name).localname
