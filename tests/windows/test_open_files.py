"""Files that another program holds open."""

import _winapi
import ctypes
import msvcrt
import os
from contextlib import contextmanager

import pytest
from fs.trees import write

import esx
from esx.targets import word_files
from esx.windows import files


def crawl(*sources, **options):
    return esx.crawl(*sources, workers=1, **options)


@contextmanager
def held(path):
    handle = _winapi.CreateFile(str(path), _winapi.GENERIC_READ, 0, 0, _winapi.OPEN_EXISTING, 0, 0)
    try:
        yield
    finally:
        _winapi.CloseHandle(handle)


def test_a_held_file_keeps_its_document_and_is_tried_on_every_run(root, store):
    write(root, {"a.txt": "first", "b.txt": "free"})
    crawl(root)
    write(root, {"a.txt": "second"})
    with held(root / "a.txt"):
        # A file that may not be read loses its document on the third run.
        for _ in range(3):
            report = crawl(root)
            assert report.exit_code == 1
            assert "another program has it open" in report.failures[0].reason
            assert store.texts(root) == {"a.txt": "first", "b.txt": "free"}
    assert crawl(root).ok
    assert store.texts(root)["a.txt"] == "second"


def test_a_file_that_is_soon_released_is_read_at_once(root, monkeypatch):
    write(root, {"a.txt": "saved"})
    (holder := held(root / "a.txt")).__enter__()
    monkeypatch.setattr(files.time, "sleep", lambda _: holder.__exit__(None, None, None))
    assert esx.Content(esx.Resource("a"), location=str(root / "a.txt")).read() == b"saved"


def test_a_file_may_be_renamed_and_deleted_while_it_is_read(root):
    write(root, {"a.txt": "saved"})
    with esx.Content(esx.Resource("a"), location=str(root / "a.txt")).open() as stream:
        (root / "a.txt").rename(root / "b.txt").unlink()
        assert stream.read() == b"saved"


def test_a_locked_part_of_a_file_is_no_want_of_permission(root):
    write(root, {"a.txt": "mailbox"})
    with (root / "a.txt").open("r+b") as file:
        msvcrt.locking(file.fileno(), msvcrt.LK_NBLCK, 4)
        report = crawl(root)
    if report.indexed and not report.warnings:
        pytest.skip("Wine lets a locked part of a file be read")
    assert report.failures[0].reason == "another program has locked a part of it"


def test_an_export_is_replaced_unless_it_stays_open(root):
    write(root, ["a.txt"])
    export = root / "all.ndjson"
    crawl(root, to=export)
    first = export.read_bytes()
    write(root, ["b.txt"])
    with export.open("rb"):
        report = crawl(root, to=export)
    assert report.exit_code == 1 and "another program has it open" in report.problems[0]
    assert export.read_bytes() == first
    assert crawl(root, to=str(export).upper()).ok
    assert len(export.read_bytes().splitlines()) == 2
    assert sorted(os.listdir(root)) == ["a.txt", "all.ndjson", "b.txt"]


def test_a_search_that_reads_during_a_commit_does_not_fail_the_crawl(root, esx_home, monkeypatch):
    def closing_at_first_refusal(error):
        reader.close()
        return is_in_use(error)

    crawl(write(root, ["a.txt"]))
    is_in_use = word_files.is_in_use
    monkeypatch.setattr(word_files, "is_in_use", closing_at_first_refusal)
    with (esx_home / "local/docs.words/meta.json").open("rb") as reader:
        assert crawl(write(root, ["b.txt"])).ok and reader.closed
    assert esx.search("text").total == 2


def test_a_rebuild_waits_for_a_search_that_reads_the_old_words(root, esx_home, monkeypatch):
    crawl(write(root, ["a.txt"]))
    assert esx.search("text").total == 1
    monkeypatch.setattr("esx.targets.word_index._VERSION", "later")
    with (esx_home / "local/docs.words/meta.json").open("rb") as reader:
        monkeypatch.setattr("esx.targets.word_index.time.sleep", lambda _: reader.close())
        assert esx.search("text").total == 1 and reader.closed


def access_list(path):
    descriptor, size = ctypes.create_string_buffer(4096), ctypes.c_ulong()
    files._get_security(str(path), 4, descriptor, len(descriptor), ctypes.byref(size))
    return descriptor.raw[: size.value]


def test_a_private_export_stays_private(root, tmp_path):
    (export := tmp_path / "all.ndjson").touch()
    usual, descriptor = access_list(export), ctypes.c_void_p()
    convert = ctypes.windll.advapi32.ConvertStringSecurityDescriptorToSecurityDescriptorW
    assert convert("D:P(A;;FA;;;BA)(A;;FA;;;OW)", 1, ctypes.byref(descriptor), None)
    files._set_security(str(export), 4, descriptor)
    private = access_list(export)
    assert crawl(write(root, ["a.txt"]), to=export).ok
    assert access_list(export) == private != usual
