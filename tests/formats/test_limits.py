import bz2
import gzip
import io
import lzma
import random
import subprocess
import sys
import tarfile
import zipfile

import pytest

from esx.formats import recipe
from formats.documents import docx, job, paragraph, pdf, read, tarred, xlsx, zipped

MEMBERS = {"notes/a.txt": b"first", "b.dat": pdf("second"), "c.zip": zipped({"d": b"third"})}
PACKERS = {
    "zip": zipped,
    "tar": tarred,
    **{kind: lambda members, kind=kind: tarred(members, kind) for kind in ("gz", "bz2", "xz")},
}


@pytest.mark.parametrize("kind", PACKERS)
def test_an_archive_gives_its_members_names_and_text(kind):
    parsed = read(PACKERS[kind](MEMBERS))
    assert parsed.text.split() == ["notes/a.txt", "first", "b.dat", "second", "c.zip", "d", "third"]
    assert parsed.warning is None


@pytest.mark.parametrize("module", [gzip, bz2, lzma])
def test_a_compressed_file_is_read_as_what_it_holds(module):
    assert read(module.compress(docx(paragraph("inside")))).text == "inside"


@pytest.mark.parametrize("kind", ["tar", "gz"])
def test_an_archive_that_was_cut_short_keeps_its_start(kind):
    noise = random.Random(0).randbytes(200_000)
    parsed = read(PACKERS[kind]({"a": b"kept", "b": noise, "c": b"lost"})[:150_000])
    assert "kept" in parsed.text
    assert "damaged" in parsed.warning


@pytest.mark.parametrize("kind", ["zip", "gz"])
@pytest.mark.parametrize(
    ("limit", "value", "more"),
    [
        ("archive_depth", 2, {"b": zipped({"c": zipped({"d": b"beyond"})})}),
        ("archive_members", 2, {"b": b"x", "c": b"beyond"}),
        ("archive_size", 100_000, {"b": b" " * 200_000 + b"beyond"}),
    ],
)
def test_a_limit_keeps_the_text_so_far_and_names_its_setting(kind, limit, value, more):
    data, strict = PACKERS[kind]({"a": b"kept", **more}), job({limit: value})
    parsed = read(data, job=strict, max_chars=None)
    assert "kept" in parsed.text
    assert "beyond" not in parsed.text
    assert f"limits.{limit}" in parsed.warning
    key = parsed.media_type, parsed.traits
    assert recipe(*key, strict) != recipe(*key, job())
    assert "beyond" in read(data, max_chars=None).text


@pytest.mark.parametrize(
    "bomb",
    [
        zipped({"zeros": bytes(2**21)}),
        zipped({f"zeros{number}": bytes(2**18) for number in range(8)}),
        gzip.compress(b"a" * 2**21),
        gzip.compress(bytes(2**21)),
        docx(" " * 2**21),
    ],
    ids=["zip", "many", "gzip", "gzip of zeros", "docx"],
)
def test_a_bomb_is_refused(bomb):
    parsed = read(bomb, job=job({"archive_size": 2**20}), max_chars=None)
    assert "limits.archive_size" in parsed.warning


def test_an_encrypted_member_is_named():
    data = bytearray(zipped({"locked.txt": b"x", "open.txt": b"kept"}))
    data[data.index(b"PK\x01\x02") + 8] |= 1
    parsed = read(bytes(data))
    assert parsed.warning.startswith("locked.txt: cannot be read: it is encrypted")
    assert "kept" in parsed.text


def test_a_hostile_member_name_stays_on_one_plain_line():
    assert read(zipped({"a\n\x1b[2J.pdf": b"%PDF-1.4\n\0"})).warning.isprintable()


MEASURE = """
import sys
from esx import Content, Job, Resource, parse
parsed = parse(Content(Resource("big"), location=sys.argv[1]), Job(), max_chars=100_000)
peak = next(line for line in open("/proc/self/status") if line.startswith("VmHWM"))
print(len(parsed.text), parsed.truncated, int(peak.split()[1]) // 1024)
"""


def write_big(path, kind):
    """Only the start of the 500 MB is real: the rest is a hole, so that the test is quick."""
    start = {"html": b"<html><p>", "xml": b"<?xml version='1.0'?><a>", "rtf": b"{\\rtf1 "}
    text = start.get(kind, b"") + b"many words on a line\n" * 150_000
    if kind == "xlsx":
        path.write_bytes(xlsx([f"name {row}", row, "same"] for row in range(100_000)))
    elif kind == "zip":
        with zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED, compresslevel=1) as archive:
            archive.writestr("a.txt", text * 40)
    else:
        header = tarfile.TarInfo("a.txt")
        header.size = 490 * 2**20
        with io.FileIO(path, "w") as file:
            file.write(header.tobuf() + text if kind == "tar" else text)
            file.truncate(500 * 2**20)


@pytest.mark.skipif(sys.platform != "linux", reason="reads peak memory from /proc")
@pytest.mark.parametrize("kind", ["text", "html", "xml", "rtf", "tar", "zip", "xlsx"])
def test_memory_does_not_grow_with_the_file(tmp_path, kind):
    write_big(tmp_path / "big", kind)
    output = subprocess.check_output([sys.executable, "-c", MEASURE, tmp_path / "big"], text=True)
    length, truncated, megabytes = output.split()
    assert (length, truncated) == ("100000", "True")
    assert int(megabytes) < 100
