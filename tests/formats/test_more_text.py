"""OCR through real Tesseract, and Tika's real parsers behind a small server."""

import gzip
import json
import shutil
import struct
import subprocess
import sys
import zlib
from pathlib import Path

import pypdfium2
import pytest

from esx import ItemError, UsageError
from esx.formats import check, recipe
from formats.documents import docx, job, paragraph, pdf, read, stream, zipped
from formats.peer import compiled, java
from support.loopback import Response
from support.programs import needed, require

# A dBASE table with one field and one row, which esx has no reader for.
TABLE = (
    b"\x03\x15\x03\x04\x01\0\0\0\x41\0\x0b\0" + bytes(20)
    + b"PLACE".ljust(11, b"\0") + b"C\0\0\0\0\x0a" + bytes(15) + b"\r lighthouse\x1a"
)  # fmt: skip


@pytest.fixture(scope="module")
def pixels():
    page = pypdfium2.PdfDocument(pdf("The harbour master\nkeeps the ledger", size=24))[0]
    bitmap = page.render(2, crop=(0, 600, 0, 0), grayscale=True)
    return bitmap.width, bitmap.height, bytes(bitmap.buffer)


@pytest.fixture
def scan(pixels):
    width, height, data = pixels
    entries = f"/Subtype/Image/Width {width}/Height {height}/ColorSpace/DeviceGray"
    image = stream(data, f"{entries}/BitsPerComponent 8")
    return pdf("typed page", b"612 0 0 192 0 600 cm/I Do", objects=[image])


@pytest.fixture
def picture(pixels):

    width, height, data = pixels
    rows = b"".join(b"\0" + data[y * width : (y + 1) * width] for y in range(height))
    chunks = [b"IHDR" + struct.pack(">IIB4x", width, height, 8), b"IDAT" + zlib.compress(rows)]
    return b"\x89PNG\r\n\x1a\n" + b"".join(
        struct.pack(">I", len(chunk) - 4) + chunk + struct.pack(">I", zlib.crc32(chunk))
        for chunk in [*chunks, b"IEND"]
    )


@pytest.fixture(scope="module")
def tika():
    with needed():
        classpath = compiled(Path(__file__).with_name("TikaServer.java"))
    command = [java(), "-XX:TieredStopAtLevel=1", "-cp", classpath, "TikaServer"]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as server:
        port = next(line for line in server.stdout if line.startswith(b"port ")).split()[1]
        yield f"http://127.0.0.1:{int(port)}"


def test_without_ocr_a_scan_names_the_setting_and_a_photo_does_not(scan, picture):
    parsed = read(zipped({"scan.pdf": scan}), job=job(ocr=False))
    assert "typed page" in parsed.text
    assert "extract.ocr" in parsed.warning
    assert "scan" in parsed.traits
    photo = read(picture)
    assert (photo.media_type, photo.warning, photo.traits) == ("image/png", None, {"scan"})


def test_ocr_reads_scanned_pages_pictures_and_pictures_in_documents(scan, picture):
    require("tesseract")
    check(job(ocr=True))
    for data in scan, picture, docx(paragraph("x"), [("image", "a.png", picture)]):
        parsed = read(data, job=job(ocr=True))
        assert "harbour master" in parsed.text
        assert parsed.warning is None
    assert "cannot be read" in read(picture[:60], job=job(ocr=True)).warning


def test_a_missing_language_or_program_is_refused(monkeypatch, tmp_path, picture):
    if shutil.which("tesseract"):
        with pytest.raises(UsageError, match="no language 'klingon'"):
            check(job(ocr=True, ocr_languages=("eng", "klingon")))
    monkeypatch.setenv("PATH", str(tmp_path))
    with pytest.raises(UsageError, match="install Tesseract"):
        check(job(ocr=True))
    with pytest.raises(ItemError):
        read(picture, job=job(ocr=True))


@pytest.mark.parametrize(
    "settings",
    [
        {"tika_for": ("pdf",)},
        {"tika": "localhost:9998"},
        {"tika": "http://localhost:port"},
        {"tika": "http://localhost", "tika_for": ("pfd",)},
    ],
)
def test_tika_settings_that_cannot_work_are_refused(settings):
    with pytest.raises(UsageError, match=r"extract\.tika"):
        check(job(**settings))


def test_only_files_that_hold_text_warn_of_a_missing_reader():
    assert "extract.tika" in read(TABLE, "places.dbf").warning
    program = read(b"\x7fELF\2\1\1" + bytes(100), "tool")
    assert (program.warning, program.traits) == (None, {"unread"})


def test_tika_reads_what_esx_cannot(tika):
    for data, name in (
        (TABLE, "é.dbf"),
        (zipped({"a.dbf": TABLE}), "a"),
        (gzip.compress(TABLE), "a"),
    ):
        parsed = read(data, name, job=job(tika=tika))
        assert "lighthouse" in parsed.text
        assert parsed.warning is None
    assert "Tika failed too" in read(b"%PDF-1.4\n\0", job=job(tika=tika)).warning


@pytest.mark.parametrize("choice", ["PDF", ".pdf", "application/pdf", "all"])
def test_chosen_types_go_to_tika_first(tika, choice):
    # Unlike esx, Tika keeps a hyphen at the end of a line.
    data = pdf("well-\nknown", objects=["<</Title(Ledger)>>"], trailer="/Info 4 0 R")
    assert "well-\n" not in read(data, job=job(tika=tika, tika_for=("docx",))).text
    parsed = read(data, job=job(tika=tika, tika_for=(choice,)))
    assert "well-\n" in parsed.text
    assert parsed.title == "Ledger"


def test_text_from_tika_is_capped(tika):
    parsed = read(b"word " * 5000, job=job(tika=tika, tika_for=("all",)), max_chars=50)
    assert (len(parsed.text), parsed.truncated) == (50, True)


def test_a_server_that_is_away_busy_or_untrusted_fails_the_item(site):
    away = site({})
    away.down()
    busy = site({"/rmeta/text": Response(503)})
    untrusted = site({"/rmeta/text": Response(200, b"[]")}, tls=True)
    for server in away, busy, untrusted:
        settings = job(tika=server.url.replace("://", "://user:hunter22@"))
        with pytest.raises(ItemError, match="Tika server") as caught:
            read(TABLE, "a.dbf", job=settings)
        assert "hunter22" not in str(caught.value)
        assert read(pdf("own"), job=settings).text == "own"
    assert untrusted.paths == []


def test_a_setting_concerns_only_the_files_that_it_could_change(scan):
    files = {
        "text": b"x",
        "pdf": pdf("x"),
        "scan": scan,
        "a.dbf": TABLE,
        "zip": zipped({"a": b"x"}),
    }
    results = {name: read(data, name) for name, data in files.items()}

    def concerned(changed):
        keys = {name: (each.media_type, each.traits) for name, each in results.items()}
        assert "hunter22" not in json.dumps([recipe(*key, changed) for key in keys.values()])
        return {name for name, key in keys.items() if recipe(*key, changed) != recipe(*key, job())}

    url = "http://user:hunter22@localhost"
    assert concerned(job(ocr=True)) == {"scan"}
    assert concerned(job(tika=url)) == {"a.dbf"}
    assert concerned(job(tika=url, tika_for=("pdf",))) == {"a.dbf", "pdf", "scan", "zip"}
    assert concerned(job({"archive_depth": 9})) == set()


def test_reading_text_loads_no_heavy_library():
    script = (
        "import sys, esx\n"
        "esx.parse(esx.Content(esx.Resource('a.txt'), data='é'.encode()), esx.Job())\n"
        "print(*sys.modules)"
    )
    loaded = subprocess.check_output([sys.executable, "-c", script], text=True).split()
    assert "esx.formats.text" in loaded
    assert not {"chardet", "lxml", "pypdfium2", "selectolax", "tika", "olefile"} & set(loaded)
