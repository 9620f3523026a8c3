import sqlite3
from contextlib import closing

import pytest

from esx import IndexPlan, Layout, Plan, UsageError, search


def query(path, statement):
    with closing(sqlite3.connect(path)) as database, database:
        return database.execute(statement).fetchall()


def test_a_delete_leaves_no_word_behind_even_after_the_layout_changed(writer):
    first = writer()
    first.write(first.put("a", {"title": "Café", "content": "C++ 東京", "extra": [{"x": 1}]}))
    assert search("café").total == 1
    first.write(first.put("a", {"title": "ﬁne", "content": "text"}), first.put("b", {"n": "b"}))
    second = writer(plan=Plan(layout=Layout(title=("content",), text=("n",))))
    second.write(second.delete("a"), second.put("b", {"n": "only"}))
    assert search("café OR c++ OR 東京 OR 1 OR fine OR text OR b").total == 0
    assert [hit.id for hit in search("only")] == ["b"]


def test_a_recreated_index_has_a_new_identity(writer, esx_home):
    job = writer()
    identity = job.target.identity("docs")
    job.target.close()
    again = writer()
    assert again.target.identity("docs") == identity
    again.target.close()
    (esx_home / "local" / "docs.sqlite").unlink()
    assert writer().target.identity("docs") != identity


def test_a_newer_format_is_refused_and_left_untouched(writer, esx_home):
    writer().target.close()
    path = esx_home / "local" / "docs.sqlite"
    query(path, "PRAGMA user_version = 99")
    before = path.read_bytes()
    with pytest.raises(UsageError, match="newer esx"):
        writer()
    with pytest.raises(UsageError, match="newer esx"):
        search("word", limit=1)
    assert path.read_bytes() == before


def test_a_damaged_file_is_named(writer, esx_home):
    writer().target.close()
    (esx_home / "local" / "docs.sqlite").write_bytes(b"not a database" * 100)
    with pytest.raises(UsageError, match=r"docs\.sqlite is damaged"):
        writer()


def test_search_finds_an_index_by_its_job_or_lists_those_there_are(writer):
    with pytest.raises(UsageError, match="no local index yet"):
        search("word", limit=5)
    for job in (writer(name="One"), writer(name="two", plan=Plan(index=IndexPlan(name="maps")))):
        job.write(job.put("a", {"content": "word"}))
    assert {hit.index for hit in search("word", limit=5)} == {"one", "maps"}
    assert [hit.index for hit in search("word", name="Two", target="local", limit=5)] == ["maps"]
    with pytest.raises(UsageError, match="There are: maps, one"):
        search("word", name="three", target="local", limit=5)
