"""An embedded index that is changed, deleted or put back while it is being used."""

import os
import shutil
import sqlite3
from contextlib import closing, suppress
from importlib.util import find_spec

import pytest
from embed.conftest import TOY
from filelock import FileLock

import esx
from esx import SearchRequest
from esx.retrieval.local import LocalIndices
from esx.retrieval.local_view import LocalView
from esx.targets import word_files
from esx.targets.local_index import LocalIndex, delete_index, index_path, words_path
from esx.targets.word_index import WordIndex
from support.programs import WINDOWS

deletes_an_open_file = pytest.mark.skipif(WINDOWS, reason="Windows keeps a file that is open")
needs_vectors = pytest.mark.skipif(not find_spec("numkong"), reason="the extra embed is missing")


def write(writer, *, finish=True, name="docs", **texts):
    """None deletes."""
    job = writer(name=name)
    for id, text in texts.items():
        job.write(job.put(id, {"content": text}) if text else job.delete(id))
    job.target.finish(complete=finish)
    job.target.close()


def found(searcher, query):
    results = searcher.search(SearchRequest(query, all=True))
    assert results.total == len(results)
    return sorted(hit.id for hit in results)


@pytest.fixture
def searcher():
    with closing(esx.open_searcher()) as searcher:
        yield searcher


@pytest.fixture
def just_before(monkeypatch):
    """Have something happen once, before the next call of a function."""

    def just_before(owner, name, event):
        function = getattr(owner, name)

        def interrupted(*arguments):
            monkeypatch.setattr(owner, name, function)
            event()
            return function(*arguments)

        monkeypatch.setattr(owner, name, interrupted)

    return just_before


@deletes_an_open_file
def test_a_crawl_fails_if_another_job_made_its_index_again(writer, just_before, tmp_path):
    def make_again():
        delete_index("docs")
        write(writer, other="blue")

    (folder := tmp_path / "docs").mkdir()
    (folder / "a.txt").write_text("red")
    just_before(LocalIndex, "erase_deleted", make_again)
    report = esx.crawl(folder, to="local", workers=1)
    assert report.exit_code == 1 and "replaced during the run" in report.problems[0]
    assert esx.crawl(folder, to="local", workers=1).ok and esx.search("red").total == 1


@deletes_an_open_file
def test_a_job_does_not_write_on_once_its_file_is_put_back_from_a_backup(writer, tmp_path):
    write(writer, a="red")
    shutil.copy(index_path("docs"), tmp_path / "backup")
    job = writer()
    (tmp_path / "backup").replace(index_path("docs"))
    with pytest.raises(esx.Unavailable, match="replaced during the run"):
        job.write(job.put("b", {"content": "red"}))


@deletes_an_open_file
def test_a_search_goes_on_if_another_finds_the_index_made_again(writer, searcher, just_before):
    def make_again():
        delete_index("docs")
        write(writer, b="red")
        assert found(searcher, "red") == ["b"]

    write(writer, a="red")
    just_before(LocalView, "show", make_again)
    assert found(searcher, "red") == ["b"]


def test_a_search_passes_over_an_index_that_is_removed_as_it_begins(writer, searcher, just_before):
    write(writer, a="red")
    write(writer, name="other", b="red")
    just_before(LocalIndices, "_view", lambda: delete_index("other"))
    assert found(searcher, "red") == ["a"]


def read_only(monkeypatch, folder):
    """Modes would not stop root, as which tests often run."""
    access = os.access
    monkeypatch.setattr(
        os, "access", lambda path, mode: str(folder) not in str(path) and access(path, mode)
    )


def test_a_searcher_that_may_only_read_follows_a_crawl(writer, searcher, esx_home, monkeypatch):
    write(writer, a="red", b="red")
    os.utime(index_path("docs"), (0, 1e9))
    with monkeypatch.context() as patch:
        read_only(patch, esx_home)
        assert found(searcher, "red") == ["a", "b"]
    write(writer, a=None, c="red")
    read_only(monkeypatch, esx_home)
    assert found(searcher, "red") == ["b", "c"]


def test_words_that_are_deleted_as_a_writer_opens_them_are_rebuilt(writer, searcher, just_before):
    write(writer, a="red")
    write(writer, b="red", finish=False)
    # Whoever deletes the folder has got this far.
    just_before(word_files, "delete_unused", (words_path("docs") / "meta.json").unlink)
    assert found(searcher, "red") == ["a", "b"]


def test_private_words_miss_no_removal_that_a_crawl_forgets(
    writer, searcher, just_before, monkeypatch
):
    write(writer, a="red", b="red")
    write(writer, a="red again", finish=False)
    monkeypatch.setattr("esx.targets.word_index.is_writable", lambda _: False)
    just_before(word_files, "delete_unused", writer().target.publish)
    assert found(searcher, "red") == ["a", "b"]


def test_private_words_are_not_behind_a_crawl_that_has_ended(writer, searcher, monkeypatch):
    monkeypatch.setattr("esx.targets.word_index._REST", 3600)
    monkeypatch.setattr("esx.targets.word_index.is_writable", lambda _: False)
    write(writer, a="red", finish=False)
    assert found(searcher, "red") == ["a"]
    write(writer, b="red")
    assert found(searcher, "red") == ["a", "b"]


def test_a_document_that_is_replaced_during_a_rebuild_is_found(writer, searcher, just_before):
    write(writer, a="red", b="red")
    shutil.rmtree(words_path("docs"))
    job = writer()
    just_before(LocalIndex, "added", lambda: job.write(job.put("a", {"content": "red again"})))
    assert found(searcher, "red") == ["a", "b"]


def copy_database(source, target):
    with closing(sqlite3.connect(source)) as one, closing(sqlite3.connect(target)) as other:
        one.backup(other)


@needs_vectors
def test_an_open_searcher_drops_the_vectors_that_a_restore_undid(searcher, tmp_path, monkeypatch):
    def crawl(**texts):
        for name, text in texts.items():
            (folder / f"{name}.txt").write_text(text)
        assert esx.crawl(folder, to="local", workers=1, plugins=[TOY], embed=True).ok

    def nearest(query):
        return searcher.search(SearchRequest(query, mode="meaning"))[0].passage

    monkeypatch.setenv("TOY_LOG", str(tmp_path / "log"))
    (folder := tmp_path / "docs").mkdir()
    crawl(a="ship car")
    copy_database(index_path("docs"), tmp_path / "backup")
    crawl(b="dog")
    assert nearest("puppy") == "dog"
    copy_database(tmp_path / "backup", index_path("docs"))
    crawl(b="car")
    assert nearest("sedan") == "car"


def test_a_job_does_not_write_on_after_a_restore(writer, searcher, tmp_path):
    write(writer, a="red")
    copy_database(index_path("docs"), tmp_path / "backup")
    job = writer()
    job.write(job.put("b", {"content": "red"}))
    job.target.publish()
    copy_database(tmp_path / "backup", index_path("docs"))
    with pytest.raises(esx.Unavailable, match="replaced during the run"):
        job.write(job.put("c", {"content": "blue"}))
    write(writer, c="blue")
    assert (found(searcher, "red"), found(searcher, "blue")) == (["a"], ["c"])


def test_a_follower_does_not_go_on_after_a_restore(writer, searcher, tmp_path):
    def wait():
        copy_database(tmp_path / "backup", index_path("docs"))
        return next(rounds)

    write(writer, a="red")
    copy_database(index_path("docs"), tmp_path / "backup")
    write(writer, b="red")
    rounds = iter([True, False])
    with closing(LocalIndex("docs", create=False)) as record, suppress(esx.Unavailable):
        WordIndex(record).follow(wait)
    assert found(searcher, "red") == ["a"]


def test_a_job_waits_for_the_lock_of_words_that_a_restore_undid(
    writer, searcher, just_before, tmp_path
):
    write(writer, a="red")
    copy_database(index_path("docs"), tmp_path / "backup")
    write(writer, b="red")
    copy_database(tmp_path / "backup", index_path("docs"))
    with FileLock(f"{words_path('docs')}.lock") as lock:
        just_before(word_files, "activity", lock.release)
        write(writer, c="blue", finish=False)
    assert (found(searcher, "red"), found(searcher, "blue")) == (["a"], ["c"])


def test_words_are_not_taken_for_those_of_a_backup_that_went_another_way(writer, tmp_path):
    write(writer, a="red")
    copy_database(index_path("docs"), tmp_path / "monday")
    write(writer, b="red", c="red")
    copy_database(index_path("docs"), tmp_path / "tuesday")
    copy_database(tmp_path / "monday", index_path("docs"))
    write(writer, d="blue")
    copy_database(tmp_path / "tuesday", index_path("docs"))
    with closing(esx.open_searcher()) as searcher:
        assert (found(searcher, "red"), found(searcher, "blue")) == (["a", "b", "c"], [])


@needs_vectors
def test_a_job_goes_on_while_another_adds_the_first_vectors(writer, tmp_path, monkeypatch):
    monkeypatch.setenv("TOY_LOG", str(tmp_path / "log"))
    (folder := tmp_path / "docs").mkdir()
    (folder / "a.txt").write_text("red")
    job = writer()
    assert esx.crawl(folder, to="local", workers=1, plugins=[TOY], embed=True).ok
    job.write(job.put("b", {"content": "red"}))
    assert esx.search("red", mode="words").total == 2
