import json
import os

import pytest

from esx import UsageError
from esx.lookup import search
from support.programs import posix_only


@pytest.fixture
def out(tmp_path):
    (tmp_path / "out").mkdir()
    return tmp_path / "out" / "docs.JSONL"


def read(path):
    return [json.loads(line) for line in path.read_bytes().splitlines()]


def export(job, *operations, complete=True):
    job.write(*operations)
    job.target.finish(complete=complete)
    job.target.close()


def test_an_export_has_one_line_for_each_live_document(writer, out):
    job = writer(out)
    odd = 'x","_source":'
    indented = job.put("d")
    indented.source = b'{\r\n "n": 4\n}'
    job.write(job.put("a", {"n": 1}), job.put("b"), job.put(odd), job.put("a", index="other"))
    job.write(job.put("a", {"n": 2}, replaces=True), job.delete("b"), job.delete(odd))
    export(job, job.put(odd, {"n": 3}), indented)
    assert [(line["_index"], line["_id"], line["_source"].get("n")) for line in read(out)] == [
        ("other", "a", None),
        ("docs", "a", 2),
        ("docs", odd, 3),
        ("docs", "d", 4),
    ]
    assert os.listdir(out.parent) == [out.name]


def test_an_incomplete_export_is_kept_only_where_there_was_none(writer, out):
    for id in ("first", "second"):
        job = writer(out)
        export(job, job.put(id), complete=False)
    assert [line["_id"] for line in read(out)] == ["first"]
    assert os.listdir(out.parent) == [out.name]


def test_a_killed_runs_leftover_is_not_exported(writer, out):
    (out.parent / f".{out.name}.partial").write_text('{"_id": "half')
    job = writer(out)
    assert {str(path) for path in out.parent.iterdir()} <= set(job.target.files)
    export(job, job.put("a"))
    assert [line["_id"] for line in read(out)] == ["a"]


@posix_only("Windows has no file modes")
def test_a_private_export_stays_private(writer, out):
    out.touch(mode=0o600)
    export(writer(out))
    assert out.stat().st_mode & 0o777 == 0o600


def test_a_second_writer_is_refused_and_harms_nothing(writer, out):
    job = writer(out)
    job.write(job.put("a"))
    with pytest.raises(UsageError, match="Another run"):
        writer(out, name="other")
    export(job)
    assert len(read(out)) == 1


def test_a_dry_run_writes_nothing(writer, out):
    job = writer(out, read_only=True)
    job.target.finish(complete=True)
    assert os.listdir(out.parent) == []


def test_a_missing_folder_and_a_search_are_refused(writer, out):
    with pytest.raises(UsageError, match="no folder"):
        writer(out.parent / "missing" / "x.ndjson")
    with pytest.raises(UsageError, match="cannot be searched"):
        search("word", target=str(out))
