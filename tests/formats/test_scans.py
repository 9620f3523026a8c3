"""Scans under the default settings, through real Tesseract."""

import io
import json
import os
import shutil
import sqlite3
import stat
from contextlib import closing

import pypdfium2
import pytest

import esx
from esx import Job
from esx.formats import TextCollector, cached_text
from formats.documents import job, pdf, read
from support.programs import require

LINES = "The harbour master keeps the ledger\nand counts every boat that comes in"


def sheet(text=LINES):
    page = pypdfium2.PdfDocument(pdf(text, size=20))[0]
    return page.render(2.5, crop=(0, 680, 200, 0), grayscale=True).to_pil().copy()


def saved(kind, first, *more, **options):
    buffer = io.BytesIO()
    first.save(buffer, kind, **({"save_all": True, "append_images": more} if more else options))
    return buffer.getvalue()


@pytest.fixture
def tesseract(tmp_path, monkeypatch):
    """Puts the real program behind a script that logs each page, and gives the log."""
    require("tesseract")
    script, log = tmp_path / "bin" / "tesseract", tmp_path / "pages.log"
    script.parent.mkdir()
    log.touch()
    sleep, real = shutil.which("sleep"), shutil.which("tesseract")
    page = f'[ "$1" = stdin ] && echo page >> {log} && {sleep} ${{PAUSE:-0}}'
    script.write_text(f'#!/bin/sh\n{page}\nexec {real} "$@"\n')
    script.chmod(0o755)
    monkeypatch.setenv("PATH", str(script.parent))
    return log


@pytest.fixture
def folder(tmp_path):
    (tmp_path / "scans").mkdir()
    return tmp_path / "scans"


def test_scans_are_read_by_default_and_photos_are_not():
    require("tesseract")
    parsed = read(saved("TIFF", sheet(), sheet("A second sheet of the same fax")))
    assert parsed.text == f"{LINES}\nA second sheet of the same fax"
    assert [section.page for section in parsed.sections] == [1, 2]
    assert read(saved("PDF", sheet(), resolution=180)).text.strip() == LINES
    assert read(saved("PNG", sheet())).text == ""


@pytest.mark.parametrize("angle", [90, 180, 270, 25, 200])
def test_a_scan_is_read_at_any_rotation(angle):
    require("tesseract")
    turned = sheet().rotate(angle, 3, expand=True, fillcolor=255)
    assert "harbour master keeps the ledger" in read(saved("TIFF", turned)).text


def test_pdf_pages_can_be_kept_from_ocr():
    parsed = read(saved("PDF", sheet()), job=job(ocr_pdf="never"))
    assert (parsed.text, "scanned pages were not read" in parsed.warning) == ("", True)


def test_a_copied_or_renamed_scan_is_recognised_once(folder, tesseract, esx_home):
    for name in "a.tif", "copy.tif":
        (folder / name).write_bytes(saved("TIFF", sheet()))
    assert esx.crawl(folder, workers=2).indexed == 2
    (folder / "a.tif").rename(folder / "b.tif")
    assert esx.crawl(folder, workers=1).indexed == 1
    assert tesseract.read_text() == "page\n"
    [cache] = esx_home.glob("jobs/*/cache")
    assert stat.S_IMODE(cache.stat().st_mode) == 0o700


def test_a_scans_text_is_kept_only_while_some_file_holds_it(folder, tesseract, esx_home):
    def kept():
        assert esx.crawl(folder, workers=1).ok
        [path] = esx_home.glob("jobs/*/cache/texts.sqlite")
        with closing(sqlite3.connect(path)) as database:
            return database.execute("SELECT count(*) FROM texts").fetchone()[0]

    for name in "a.tif", "copy.tif":
        (folder / name).write_bytes(saved("TIFF", sheet()))
    (folder / "other.tif").write_bytes(saved("TIFF", sheet("This is another sheet")))
    assert kept() == 2
    (folder / "a.tif").unlink()
    assert kept() == 2
    (folder / "other.tif").write_text("No scan any more")
    assert kept() == 1
    (folder / "copy.tif").unlink()
    assert kept() == 0


def test_installing_tesseract_has_the_scans_read_and_nothing_else(folder, tesseract, monkeypatch):
    (folder / "scan.tif").write_bytes(saved("TIFF", sheet()))
    (folder / "photo.png").write_bytes(saved("PNG", sheet()))
    with monkeypatch.context() as without:
        without.setenv("PATH", os.devnull)
        assert "install Tesseract" in read(saved("TIFF", sheet())).warning
        assert esx.crawl(folder, workers=1).ok
    report = esx.crawl(folder, workers=1)
    assert (report.indexed, report.unchanged, tesseract.read_text()) == (1, 1, "page\n")


def test_the_time_limit_is_for_one_page_of_a_scan(folder, tesseract, tmp_path, monkeypatch):
    monkeypatch.setenv("PAUSE", "1.5")
    (folder / "long.tif").write_bytes(
        saved("TIFF", *(sheet(f"This is sheet {n}") for n in "23456"))
    )
    out = tmp_path / "out.ndjson"
    assert esx.crawl(folder, to=out, workers=1, settings={"limits.time": "7s"}).ok
    assert json.loads(out.read_text())["_source"]["content"].endswith("This is sheet 6")


def test_the_cache_drops_its_oldest_texts_and_survives_damage(tmp_path, monkeypatch):
    monkeypatch.setattr("esx.formats.cache._LARGEST", 100_000)
    cached = TextCollector(Job(cache_folder=str(tmp_path)), None)
    (tmp_path / "texts.sqlite").write_bytes(b"not a database" * 100)
    for number in range(60):
        last = cached_text(cached, bytes([number]), lambda: os.urandom(4000).hex())
    assert cached_text(cached, bytes([59]), lambda: "again") == last
    assert cached_text(cached, bytes([0]), lambda: "again") == "again"
