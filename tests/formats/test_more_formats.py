"""Archives through libarchive, encrypted files, drawings, notebooks and photos."""

import io
import json
import struct
import sys

import pytest

from esx.formats import optional, recipe
from formats.documents import OFFICE, job, links, office, pdf, read, sample, zipped
from support.programs import missing


@pytest.fixture
def packed():
    libarchive = optional.load("libarchive") or missing("libarchive is not installed")

    def packed(members, kind="7zip", **options):
        buffer = io.BytesIO()
        with libarchive.custom_writer(buffer.write, kind, **options) as archive:
            for name, data in members.items():
                archive.add_file_from_memory(name, len(data), data)
        return buffer.getvalue()

    return packed


def test_a_7z_archive_gives_its_members_as_sections(packed):
    data = packed({"a/Договор.txt": b"first " * 30_000, "b.pdf": pdf("second")})
    parsed = read(zipped({"in.7z": data}), max_chars=None)
    assert parsed.text.split() == ["in.7z", "a/Договор.txt", *["first"] * 30_000, "b.pdf", "second"]
    assert read(data).sections[0].heading == "a/Договор.txt"
    assert "damaged" in read(data[:-40]).warning


@pytest.mark.parametrize(
    ("limit", "value"), [("archive_size", 100_000), ("archive_members", 2), ("archive_depth", 1)]
)
def test_the_limits_bind_a_7z_archive(packed, limit, value):
    data = packed({"a": b"kept", "b.mp4": bytes(200_000), "c": zipped({"d": b"beyond"})})
    parsed = read(data, job=job({limit: value}))
    assert ("kept" in parsed.text, "beyond" in parsed.text) == (True, False)
    assert f"limits.{limit}" in parsed.warning


def test_a_rar_archive_is_read(packed, corpus):
    parsed = read((corpus / "more/test-documents.rar").read_bytes())
    assert (parsed.media_type, parsed.warning) == ("application/vnd.rar", None)
    assert "Sample Word Document" in parsed.text


def test_a_missing_library_is_named_and_installing_it_concerns_the_file(packed, monkeypatch):
    data = packed({"a": b"inside"})
    with monkeypatch.context() as without:
        without.setitem(sys.modules, "libarchive", None)
        optional.load.cache_clear()
        parsed = read(data)
        before = recipe(parsed.media_type, parsed.traits, job())
    optional.load.cache_clear()
    assert "install libarchive" in parsed.warning
    assert recipe(parsed.media_type, parsed.traits, job()) != before


@pytest.mark.parametrize("cipher", ["zipcrypt", "aes256"])
def test_a_password_opens_a_zip(packed, cipher):
    data = packed({"a": b"inside"}, "zip", options=f"encryption={cipher}", passphrase="harbour")
    assert read(data, job=job(passwords=("wrong", "harbour"))).text == "a\ninside"
    for passwords in (), ("wrong",):
        assert "encrypted" in read(data, job=job(passwords=passwords)).warning


@pytest.mark.parametrize(
    ("encoding", "name"),
    [
        ("cp932", "請求書の控え"),
        ("gbk", "会议纪要"),
        ("cp866", "Договор аренды"),
        ("utf-8", "Café"),
    ],
)
def test_names_in_a_zip_are_read_in_the_code_page_of_whoever_packed_it(encoding, name):
    stored = f"{name}.txt".encode(encoding)
    data = zipped({"x" * len(stored): b"text"}).replace(b"x" * len(stored), stored)
    assert read(data).text == read(data, job=job(encoding=encoding)).text == f"{name}.txt\ntext"


@pytest.mark.parametrize(
    "name", ["locked.docx", "locked.doc", "locked.xls", "locked.odt", "locked.ods"]
)
@pytest.mark.parametrize("named", [True, False])
def test_a_password_opens_a_document(name, named):
    data, name = sample(name), name if named else "file"
    parsed = read(data, name, job=job(passwords=("wrong", "harbour")))
    assert "Crème brûlée Привет" in parsed.text
    assert (parsed.title, parsed.warning) == ("Café ledger", None)
    parsed = read(data, name, job=job(passwords=("wrong",)))
    assert "it is encrypted" in parsed.warning
    assert "unread" in parsed.traits


def test_a_workbook_that_is_only_protected_against_changes_needs_no_password():
    assert "Crème brûlée Привет" in read(sample("read-only.xls")).text


def test_a_binary_workbook_gives_cells_margins_and_comments():
    def record(kind, data=b""):
        return bytes([kind % 128 + 128, kind // 128, len(data)]) + data

    def text(*values):
        return b"".join(struct.pack("<I", len(each)) + each.encode("utf-16-le") for each in values)

    cells = record(7, struct.pack("<III", 0, 0, 0)) + record(
        2, struct.pack("<III", 2, 0, 42 * 4 + 2)
    )
    parts = {
        "book.bin": record(156, bytes(8) + text("r0", "Quay")),
        "_rels/book.bin.rels": links(
            ("worksheet", "a.bin"), ("sharedStrings", "b.bin"), ("styles", "c.bin")
        ),
        "a.bin": record(0) + cells + record(479, bytes(2) + text("&Lmasthead")),
        "b.bin": record(19, b"\0" + text("zip")),
        "c.bin": record(44, b"\xa4\0" + text("0000")) + record(617) + record(47, b"\0\0\xa4\0"),
        "_rels/a.bin.rels": links(("comments", "d.bin")),
        "d.bin": record(637, b"\0" + text("remark")),
    }
    data = office("book.bin", "application/vnd.ms-excel.sheet.binary.macroEnabled.main", parts)
    assert read(data).text == "Quay\nzip\t\t0042\nmasthead\nremark"


def test_a_visio_drawing_gives_each_page_with_its_shapes():
    listed = f'<a xmlns:r="{OFFICE}"><{{0}} ID="1" Name="Network"><Rel r:id="r0"/></{{0}}></a>'
    parts = {
        "_rels/.rels": links(("document", "main.xml")),
        "main.xml": "<a/>",
        "_rels/main.xml.rels": links(("pages", "pages.xml"), ("masters", "masters.xml")),
        "pages.xml": listed.format("Page"),
        "masters.xml": listed.format("Master"),
        "_rels/pages.xml.rels": links(("page", "page.xml")),
        "_rels/masters.xml.rels": links(("master", "master.xml")),
        "page.xml": '<a><Shape Master="1"><Text>fire<cp/>wall</Text></Shape>'
        '<Shape Master="1"/></a>',
        "master.xml": '<a><Shape ID="5"><Text>router</Text></Shape></a>',
    }
    parsed = read(office("main.xml", "application/vnd.ms-visio.drawing.main+xml", parts))
    assert parsed.text == "Network\nfirewall\nrouter"
    assert [(each.page, each.heading) for each in parsed.sections] == [(1, "Network")]


def test_an_xps_document_gives_its_pages_with_whole_words():
    def page(*runs):
        glyphs = '<Glyphs UnicodeString="{}" OriginX="{}" OriginY="{}" FontRenderingEmSize="10"/>'
        return f"<FixedPage>{''.join(glyphs.format(*run) for run in runs)}</FixedPage>"

    parts = {
        "_rels/.rels": links(("fixedrepresentation", "/all.fdseq")),
        "all.fdseq": '<a><DocumentReference Source="d/one.fdoc"/></a>',
        "d/one.fdoc": '<a><PageContent Source="1.fpage"/><PageContent Source="2.fpage"/></a>',
        "d/1.fpage": page(("har", 0, 9), ("bour", 16.5, 9), ("fees", 60, 9), ("due", 0, 30)),
        "d/2.fpage": page(("second", 0, 9)),
    }
    kind = "application/vnd.ms-package.xps-fixeddocumentsequence+xml"
    parsed = read(office("all.fdseq", kind, parts))
    assert parsed.text == "harbour fees\ndue\nsecond"
    assert [(each.offset, each.page) for each in parsed.sections] == [(0, 1), (17, 2)]
    del parts["d/2.fpage"]
    assert "pages are missing" in read(office("all.fdseq", kind, parts)).warning


@pytest.mark.parametrize("name", ["tides.ipynb", "file"])
def test_a_notebook_gives_its_cells_and_output_without_pictures(name):
    outputs = [
        {"text": ["\x1b[1mhigh\x1b[0m ", "water\n"]},
        {"data": {"image/png": "iVBORw0K" * 50, "text/plain": ["<Figure size 640x480>"]}},
        {"data": {"text/html": "<b>moored</b>", "text/plain": "<HTML object>"}},
    ]
    cells = [
        {"cell_type": "markdown", "source": ["# Café tides\n", "![a](data:image/png;base64,AAAA)"]},
        {"cell_type": "code", "source": "# no heading", "outputs": outputs},
    ]
    parsed = read(json.dumps({"cells": cells, "nbformat": 4}, indent=1).encode(), name)
    assert parsed.text == "# Café tides\n![a]()\n# no heading\nhigh water\nmoored"
    assert [(each.heading, each.anchor) for each in parsed.sections] == [
        ("Café tides", "Café-tides")
    ]


def exif():
    def directory(at, *entries):
        table, values, after = b"", b"", at + 6 + 12 * len(entries)
        for tag, kind, count, value in entries:
            place = (
                value.ljust(4, b"\0") if len(value) <= 4 else struct.pack("<I", after + len(values))
            )
            table += struct.pack("<HHI", tag, kind, count) + place
            values += value if len(value) > 4 else b""
        return struct.pack("<H", len(entries)) + table + bytes(4) + values

    def text(tag, value):
        return tag, 2, len(value) + 1, value + b"\0"

    angle = struct.pack("<6I", 33, 1, 30, 1, 0, 1)
    position = directory(200, text(1, b"S"), (2, 5, 3, angle), text(3, b"E"), (4, 5, 3, angle))
    camera = text(0x10F, b"Canon"), text(0x110, b"Canon EOS 40D")
    main = directory(8, *camera, text(0x132, b"2021:03:04 05:06:00"), (0x8825, 4, 1, b"\xc8"))
    return (b"II*\0\x08\0\0\0" + main).ljust(200, b"\0") + position


def jpeg():
    xmp = (
        b'http://ns.adobe.com/xap/1.0/\0<rdf:RDF xmlns:rdf="r" xmlns:dc="d" xmlns:p="p">'
        b'<rdf:Description p:City="Bergen"><dc:subject><rdf:li>quay</rdf:li></dc:subject>'
        b"</rdf:Description></rdf:RDF>"
    )
    iptc = b"Photoshop 3.0\x008BIM\4\4\0\0\0\0\0\x09\x1c\2\x19\0\4gull"
    segments = (0xE1, b"Exif\0\0" + exif()), (0xE1, xmp), (0xED, iptc)
    return b"\xff\xd8" + b"".join(struct.pack(">BBH", 255, a, len(b) + 2) + b for a, b in segments)


def heic():
    def box(kind, data):
        return struct.pack(">I", len(data) + 8) + kind + data

    item = b"\0\0\0\6Exif\0\0" + exif()
    listed = box(b"iinf", bytes(4) + b"\0\1" + box(b"infe", b"\2\0\0\0\0\1\0\0Exif\0"))
    places = box(b"iloc", bytes(4) + b"\x44\0" + struct.pack(">HHHHII", 1, 1, 0, 1, 208, len(item)))
    start = box(b"ftyp", b"heix\0\0\0\0mif1heix") + box(b"meta", bytes(4) + listed + places)
    return start + box(b"free", bytes(192 - len(start))) + box(b"mdat", item)


def test_a_photo_gives_its_date_place_camera_and_keywords():
    facts = "Position: -33.50000, 33.50000\nCamera: Canon EOS 40D"
    parsed = read(jpeg())
    assert parsed.text == f"Keywords: quay, gull\nPlace: Bergen\n{facts}"
    assert (parsed.keywords, parsed.date[:19]) == (["quay", "gull"], "2021-03-04T05:06:00")
    parsed = read(heic())
    assert (parsed.media_type, parsed.text, parsed.warning) == ("image/heic", facts, None)


def test_photos_in_an_archive_are_not_unpacked_for_their_metadata():
    data = zipped({"a.jpg": jpeg() + bytes(2**20), "b.txt": b"after"})
    parsed = read(data, job=job({"archive_size": 100_000}))
    assert {"Bergen", "Canon", "after"} <= set(parsed.text.split())
    assert parsed.warning is None
