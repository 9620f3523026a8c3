"""The samples are the flat files beside them, as LibreOffice saves them in each format."""

import pytest

from formats.documents import WORD, docx, paragraph, pdf, read, sample, xlsx, zipped

WORDS = {
    "letter": "harbour anchor tabulated boxed aside remark masthead colophon",
    "sheet": "Quay Jetty tabulated remark",
    "slides": "tabulated aside",
}
TYPES = {
    "letter.doc": "msword",
    "letter.docx": "wordprocessingml.document",
    "letter.odt": "opendocument.text",
    "letter.fodt": "opendocument.text",
    "letter.rtf": "rtf",
    "sheet.xls": "ms-excel",
    "sheet.xlsx": "spreadsheetml.sheet",
    "sheet.ods": "opendocument.spreadsheet",
    "sheet.fods": "opendocument.spreadsheet",
    "slides.ppt.gz": "ms-powerpoint",
    "slides.pptx": "presentationml.presentation",
    "slides.odp": "opendocument.presentation",
    "slides.fodp": "opendocument.presentation",
}


@pytest.mark.parametrize("name", TYPES)
def test_each_kind_of_text_is_found_once_whatever_the_name(name):
    parsed = read(sample(name), "WRONG.TXT")
    assert parsed.media_type.endswith(TYPES[name])
    assert "Crème brûlée Привет" in parsed.text
    words = WORDS[name.partition(".")[0]].split()
    assert {word: parsed.text.count(word) for word in words} == dict.fromkeys(words, 1)
    assert (parsed.title, parsed.author, parsed.keywords) == (
        "Café ledger",
        "Zoë Writer",
        ["tides"],
    )
    assert parsed.date.startswith("2021-03-04T05:06:00")
    assert parsed.warning is None


@pytest.mark.parametrize("name", [name for name in TYPES if not name.endswith("rtf")])
def test_a_file_that_was_cut_short_gets_a_warning(name):
    parsed = read(sample(name)[:1000], name.removesuffix(".gz"))
    assert "damaged" in parsed.warning
    assert "extract.tika" in parsed.warning
    assert "unread" in parsed.traits


def test_an_ole_folder_that_contains_itself_is_read_once():
    data = bytearray(sample("objects.ole"))
    entry = data.index("Pool\0".encode("utf-16-le"))
    first = data.index("Root Entry".encode("utf-16-le"))
    inner = data.index("_1\0".encode("utf-16-le"), first)
    data[inner + 76 : inner + 80] = ((entry - first) // 128).to_bytes(4, "little")
    assert read(bytes(data)).text.count("wrapped") == 1


def test_an_epub_gives_its_pages_and_metadata():
    parsed = read(sample("letter.epub"))
    assert parsed.text.startswith("Crème brûlée Привет\nharbour")
    assert (parsed.media_type, parsed.title) == ("application/epub+zip", "Café ledger")


def test_an_encrypted_opendocument_says_so():
    parts = {
        "mimetype": "application/vnd.oasis.opendocument.text",
        "META-INF/manifest.xml": "<manifest><file-entry><encryption-data/></file-entry></manifest>",
        "content.xml": b"\x8f\x01\x02",
    }
    assert "encrypted" in read(zipped(parts)).warning


@pytest.mark.parametrize(
    "kind",
    [
        "application/vnd.ms-word.document.macroEnabled",
        "application/vnd.ms-word.template.macroEnabledTemplate",
        "application/vnd.openxmlformats-officedocument.wordprocessingml.template",
    ],
)
def test_templates_and_files_with_macros_are_read(kind):
    assert read(docx(paragraph("un", "broken"), kind=kind)).text == "unbroken"


def test_charts_and_embedded_files_are_read():
    related = [
        ("endnotes", "endnotes.xml", f"<w:endnotes {WORD}>{paragraph('last')}</w:endnotes>"),
        ("chart", "chart.xml", "<chart><pt><v>north</v></pt><pt><v>south</v></pt></chart>"),
        ("package", "book.xlsx", xlsx([["cell"]])),
        ("oleObject", "object.bin", sample("objects.ole")),
        ("aFChunk", "chunk.pdf", pdf("imported")),
    ]
    parsed = read(docx(paragraph("body"), related))
    expected = {
        "body",
        "last",
        "north",
        "south",
        "cell",
        "portable",
        "Jetty",
        "wrapped",
        "imported",
    }
    assert expected <= set(parsed.text.split())
    assert parsed.warning is None


@pytest.mark.parametrize(
    ("code", "value", "shown"),
    [
        ("General", 0.30000000000000004, "0.3"),
        ("General", 4006381333931, "4006381333931"),
        ("#,##0.00", 1234.5, "1234.50"),
        ("#,##0", 1234567, "1234567"),
        ("00000", 501, "00501"),
        ("0.0%", 0.256, "25.6%"),
        ('0 "days"', 3, "3 days"),
        ("dd/mm/yyyy", 44259, "2021-03-04"),
        ("[$-409]mmmm d, yyyy", 44259, "March 4, 2021"),
        ("yyyy-mm-dd hh:mm", 44259.5, "2021-03-04 12:00"),
        ("yyyy-mm-dd", 1e12, "1000000000000"),
    ],
)
def test_cells_are_written_as_people_would_search_for_them(code, value, shown):
    assert read(xlsx([["label", value]], code)).text == f"Data\nlabel\t{shown}"


def test_long_documents_lose_nothing_between_chunks():
    words = [f"word{number}" for number in range(20_000)]
    text = read(docx("".join(paragraph(word[:3], word[3:]) for word in words)), max_chars=None).text
    assert text.split() == words
    assert read(xlsx([word] for word in words), max_chars=None).text.split() == ["Data", *words]


def test_rtf_follows_its_code_page_and_reads_embedded_files():
    embedded = b"{\\object{\\*\\objdata 0105" + pdf("inside").hex().encode() + b"}}"
    data = b"{\\rtf1\\ansi\\ansicpg1251 \\'e4\xe0 \\u-10179?\\u-8704?" + embedded + b"}"
    assert read(data).text.split() == ["да", "😀", "inside"]
