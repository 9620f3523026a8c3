"""The words of an embedded index are derived from its SQLite file, and put themselves right."""

import gc
import os
import shutil
import signal
import sqlite3
import subprocess
import sys
import tarfile
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import pytest
import tantivy
from compat import STORED

import esx
from esx import SearchRequest
from esx.retrieval.local_query import LocalQueries
from esx.targets.word_index import WordIndex
from support.programs import WINDOWS


def ids(query):
    return sorted(hit.id for hit in esx.search(query, all=True))


def filled(writer, **texts):
    job = writer()
    job.write(*(job.put(id, {"content": text}) for id, text in texts.items()))
    job.target.finish(complete=True)
    job.target.close()


def overwrite(file, *, keep_time=False):
    before = file.stat()
    with file.open("r+b") as stream:
        stream.write(b"\xff" * (before.st_size // 2))
    later = before.st_mtime_ns + (0 if keep_time else 10**10)
    os.utime(file, ns=(later, later))


DAMAGE = {
    "gone": shutil.rmtree,
    "no meta": lambda words: (words / "meta.json").write_text("{"),
    "a file gone": lambda words: [file.unlink() for file in words.glob("*.pos")],
    "cut short": lambda words: [os.truncate(file, 9) for file in words.glob("*.idx")],
    "overwritten": lambda words: [overwrite(file) for file in words.glob("*.idx")],
    "rotten": lambda words: [overwrite(file, keep_time=True) for file in words.glob("*.store")],
}


@pytest.mark.parametrize("damage", DAMAGE)
def test_damaged_words_are_rebuilt(writer, esx_home, damage):
    filled(writer, a="red fox", b="red hen")
    DAMAGE[damage](esx_home / "local" / "docs.words")
    assert (ids("red"), ids('"red fox"')) == (["a", "b"], ["a"])


def test_a_rebuild_starts_afresh_though_old_files_cannot_be_deleted(writer, esx_home, monkeypatch):
    filled(writer, a="red")
    # A linked folder is one that rmtree leaves as it is.
    words = esx_home / "local" / "docs.words"
    words.symlink_to(words.rename(esx_home / "elsewhere"))
    monkeypatch.setattr("esx.targets.word_index._VERSION", "later")
    assert esx.search("red").total == 1


def test_a_commit_that_broke_off_costs_no_rebuild(writer, esx_home):
    filled(writer, a="red")
    words = esx_home / "local" / "docs.words"
    meta, segments = (words / "meta.json").read_bytes(), set(words.glob("*.term"))
    job = writer()
    job.write(job.put("b", {"content": "red"}))
    job.target.close()
    assert ids("red") == ["a", "b"]
    # The last step of a commit is to replace this file.
    (words / "meta.json").write_bytes(meta)
    assert ids("red") == ["a", "b"]
    assert segments < set(words.glob("*.term"))


@pytest.mark.skipif(WINDOWS, reason="Windows has no limit on the size of a process's files")
def test_a_disk_that_fills_up_costs_no_words(writer, esx_home):
    filled(writer, a="red")
    segments = set((esx_home / "local" / "docs.words").glob("*.term"))
    job = writer()
    texts = (os.urandom(2000).hex(" ", 4) for _ in range(190))
    job.write(*(job.put(str(number), {"content": text}) for number, text in enumerate(texts)))
    job.target.close()
    limit = "import resource; resource.setrlimit(resource.RLIMIT_FSIZE, (40_000, 40_000))"
    search = [sys.executable, "-c", f"import esx; {limit}; esx.search('red')"]
    refused = subprocess.run(search, capture_output=True, text=True, check=False)
    assert "Cannot update the word index" in refused.stderr
    assert segments <= set((esx_home / "local" / "docs.words").glob("*.term"))
    assert esx.search("red").total == 1


def test_words_that_are_behind_catch_up(writer):
    filled(writer, a="red fox", b="red hen")
    job = writer()
    job.write(job.delete("a"), job.put("b", {"content": "hen"}), job.put("c", {"content": "red"}))
    job.target.close()
    assert ids("red") == ["c"]


@pytest.mark.parametrize("starts", [True, False])
def test_a_search_that_is_far_behind_has_another_process_catch_up(writer, monkeypatch, starts):
    filled(writer, a="red")
    job = writer()
    job.write(*(job.put(str(number), {"content": "red"}) for number in range(300)))
    job.target.close()
    if starts:
        monkeypatch.setattr(WordIndex, "_write", lambda *_: pytest.fail("The search wrote."))
    else:
        monkeypatch.setattr("esx.targets.word_follower._PROGRAM", "import os; os.read(0, 1)")
    assert esx.search("red").total == 301


def test_a_search_lets_go_of_its_words_without_a_garbage_collection(writer, request):
    filled(writer, a="the red fox ran far")
    gc.collect()
    gc.disable()
    request.addfinalizer(gc.enable)
    for query in ("red", "where did the red fox run", "rde fxo", '"red fox" -hen'):
        esx.search(query)
    assert not [each for each in gc.get_objects() if isinstance(each, LocalQueries)]


def test_a_busy_searcher_leaves_the_words_to_the_crawl(writer, monkeypatch):
    monkeypatch.setattr("esx.targets.word_index._REST", 3600)
    filled(writer, a="red")
    job = writer()
    with closing(esx.open_searcher()) as searcher:
        totals = []
        for id in "bc":
            job.write(job.put(id, {"content": "red"}))
            totals.append(searcher.search(SearchRequest("red")).total)
        job.target.finish(complete=True)
        assert [*totals, searcher.search(SearchRequest("red")).total] == [2, 2, 3]


@pytest.mark.parametrize("restored", ["docs.words", "docs.sqlite"])
def test_either_half_may_be_put_back_from_a_backup(writer, esx_home, tmp_path, restored):
    filled(writer, a="red", b="red")
    shutil.copytree(esx_home / "local", tmp_path / "backup")
    filled(writer, a="green")
    place = esx_home / "local" / restored
    shutil.rmtree(place) if place.is_dir() else place.unlink()
    (tmp_path / "backup" / restored).rename(place)
    filled(writer, b="blue", c="blue")
    red, green = ([], ["a"]) if restored == "docs.words" else (["a"], [])
    assert (ids("red"), ids("green"), ids("blue")) == (red, green, ["b", "c"])


def test_the_words_go_when_their_file_is_deleted(writer, esx_home):
    filled(writer, a="secret")
    (esx_home / "local" / "docs.sqlite").unlink()
    writer(name="other")
    assert not (esx_home / "local" / "docs.words").exists()


def test_an_open_searcher_follows_jobs_that_write_at_once(writer):
    filled(writer, first="anchor")

    def write(number):
        job = writer(source=f"/{number}")
        for batch in range(4):
            texts = (f"{number}-{batch}-{n}" for n in range(200))
            job.write(*(job.put(id, {"content": "common " + "filler " * 450}) for id in texts))
        job.target.finish(complete=True)

    with closing(esx.open_searcher()) as searcher, ThreadPoolExecutor() as threads:
        writes = [threads.submit(write, number) for number in range(2)]
        while not all(each.done() for each in writes):
            assert searcher.search(SearchRequest("anchor")).total == 1
        assert [each.exception() for each in writes] == [None, None]
        assert searcher.search(SearchRequest("common")).total == 1600


def test_a_home_that_cannot_be_written_is_searched_and_left_alone(writer, esx_home, monkeypatch):
    filled(writer, a="red")
    job = writer()
    job.write(job.put("b", {"content": "red"}))
    job.target.close()

    def state():
        return {path: path.stat().st_mtime_ns for path in [esx_home, *esx_home.rglob("*")]}

    before, access = state(), os.access
    # Modes would not stop root, as which tests often run.
    monkeypatch.setattr(
        os, "access", lambda path, mode: str(esx_home) not in str(path) and access(path, mode)
    )
    assert ids("red") == ["a", "b"]
    assert state() == before


def format_1(esx_home):
    with tarfile.open(STORED / "crawls.tar.gz") as archive:
        [member] = [each for each in archive if each.name.endswith("local/papers.sqlite")]
        path = esx_home / "local" / "papers.sqlite"
        path.parent.mkdir(parents=True)
        path.write_bytes(archive.extractfile(member).read())
    return path


KILLED_AT = """
import os, sys, esx
from esx.targets.local_index import LocalIndex
rows = LocalIndex.rows
def dying(self, statement, *values):
    found = rows(self, statement, *values)
    if statement.startswith(sys.argv[1]):
        os.kill(os.getpid(), 9)
    return found
LocalIndex.rows = dying
esx.search("word")
"""


@pytest.mark.parametrize(
    "statement", ["DROP TABLE words", "PRAGMA user_version =", "SELECT fields"]
)
def test_a_migration_from_format_1_survives_a_kill(esx_home, tmp_path, statement):
    path = format_1(esx_home)

    def stored():
        with closing(sqlite3.connect(path)) as database:
            [(format,)] = database.execute("PRAGMA user_version")
            return format, database.execute("SELECT * FROM documents").fetchall()

    format, documents = stored()
    killed = subprocess.run([sys.executable, "-c", KILLED_AT, statement], check=False)
    assert (format, killed.returncode) == (1, 9 if WINDOWS else -signal.SIGKILL)
    [hit] = esx.search("creme")
    assert (hit.title, hit.type) == ("café.txt", "txt")
    assert stored() == (2, documents)


def files_with(esx_home, text):
    files = (file for file in (esx_home / "local").rglob("*") if file.is_file())
    return [file.name for file in files if text in file.read_bytes()]


def has_term(esx_home, term):
    """Terms are stored compressed. This counts those of deleted entries too."""
    searcher = tantivy.Index.open(str(esx_home / "local" / "docs.words")).searcher()
    return searcher.doc_freq("text", term) > 0


def test_deleted_and_replaced_text_leaves_the_files(writer, esx_home):
    others = {str(number): "red" for number in range(20)}
    filled(writer, a="zqxjkvw " + "filler " * 9000, b="wvkjxqz", **others)
    before = set((esx_home / "local" / "docs.words").glob("*.term"))
    assert files_with(esx_home, b"zqxjkvw") and has_term(esx_home, "wvkjxqz")
    # While a reader has the file open, SQLite keeps its log.
    with closing(esx.open_searcher()) as searcher:
        assert searcher.search(SearchRequest("red")).total == 20
        job = writer()
        job.write(job.put("c", {"content": "zqxjkvw"}))
        job.write(job.delete("a"), job.delete("c"), job.put("b", {"content": "red"}))
        job.target.finish(complete=True)
        deadline = time.monotonic() + 60
        while WINDOWS and files_with(esx_home, b"zqxjkvw") and time.monotonic() < deadline:
            # There the files go with the first run after tantivy has let go of them.
            searcher.search(SearchRequest("red"))
            filled(writer)
        assert files_with(esx_home, b"zqxjkvw") == files_with(esx_home, b"wvkjxqz") == []
        assert not any(file.exists() for file in before) and not has_term(esx_home, "wvkjxqz")
        assert searcher.search(SearchRequest("red")).total == 21


def test_a_large_index_erases_deleted_words_once_a_day(writer, esx_home):
    filled(writer, a="secret", **{str(number): "red" for number in range(5001)})
    filled(writer, a="public")
    assert has_term(esx_home, "secret") and ids("secret") == []
    os.utime(esx_home / "local" / "docs.words" / "clean", (0, time.time() - 90_000))
    filled(writer)
    assert not has_term(esx_home, "secret") and ids("public") == ["a"]


def test_what_format_1_left_in_free_pages_goes_at_the_first_crawl(writer, esx_home):
    path = format_1(esx_home)
    with closing(sqlite3.connect(path)) as database:
        database.execute("PRAGMA secure_delete = OFF")
        database.execute("CREATE TABLE gone AS SELECT ?", ["zqxjkvw " * 90_000])
        database.execute("DROP TABLE gone")
    assert len(esx.search("creme")) == 1 and files_with(esx_home, b"zqxjkvw")
    writer(name="papers").target.finish(complete=True)
    assert len(esx.search("creme")) == 1 and not files_with(esx_home, b"zqxjkvw")
