"""The items of a text's lists have the numbers that a word processor shows."""

import pytest

from formats.documents import WORD, docx, read, sample


def item(text="", properties=""):
    run = f"<w:r><w:t>{text}</w:t></w:r>" if text else ""
    return f'<w:p><w:pPr><w:numId w:val="1"/>{properties}</w:pPr>{run}</w:p>'


def listed(body, kind="decimal", start=1):
    numbering = (
        f'<w:numbering {WORD}><w:abstractNum w:abstractNumId="7"><w:lvl w:ilvl="0">'
        f'<w:start w:val="{start}"/><w:numFmt w:val="{kind}"/><w:lvlText w:val="%1."/></w:lvl>'
        '</w:abstractNum><w:num w:numId="1"><w:abstractNumId w:val="7"/></w:num></w:numbering>'
    )
    return read(docx(body, [("numbering", "numbering.xml", numbering)])).text


@pytest.mark.parametrize(
    ("properties", "rest"),
    [
        ("", "2.\n3. Pier"),
        ("<w:rPr><w:vanish/></w:rPr>", "3. Pier"),
        ('<w:rPr><w:del w:id="1"/></w:rPr>', "2. Pier"),
        ('<w:rPr><w:moveFrom w:id="1"/></w:rPr>', "2. Pier"),
        ("<w:sectPr></w:sectPr>", "2. Pier"),
    ],
)
def test_an_empty_item_counts_unless_it_is_deleted_or_ends_a_section(properties, rest):
    assert listed(item("Quay") + item("", properties) + item("Pier")) == f"1. Quay\n{rest}"


def test_a_column_of_empty_items_numbers_the_rows():
    rows = [('<w:vMerge w:val="restart"/>', "Quay"), ("<w:vMerge/>", "Pier"), ("", "Dock")]
    table = "".join(
        f"<w:tr><w:tc>{merged}{item()}</w:tc><w:tc><w:p><w:t>{text}</w:t></w:p></w:tc></w:tr>"
        for merged, text in rows
    )
    assert listed(table) == "1.\tQuay\n\tPier\n2.\tDock"


def test_an_empty_item_counts_in_a_doc():
    assert read(sample("edited.doc")).text.startswith("1. Quay\n2.\n3. Pier\n")


@pytest.mark.parametrize(
    ("kind", "start", "shown"),
    [
        ("chineseCountingThousand", 3, "三"),
        ("chineseCounting", 10, "十"),
        ("japaneseCounting", 21, "二十一"),
        ("russianUpper", 4, "Г"),
        ("decimalEnclosedCircle", 2, "②"),
        ("decimalEnclosedCircle", 21, "21"),
        ("ganada", 2, "나"),
    ],
)
def test_a_list_counts_in_its_own_script(kind, start, shown):
    assert listed(item("Quay"), kind, start) == f"{shown}. Quay"


@pytest.mark.parametrize("kind", ["doc", "fodt"])
def test_other_formats_count_in_those_scripts_too(kind):
    assert "第十二章 Tides\n\u0431) Docks" in read(sample(f"edited.{kind}")).text
