"""What the embedded index and every cluster must do alike."""

from concurrent.futures import ThreadPoolExecutor
from functools import partial

import pytest

from esx import IndexPlan, Outcome, Plan, UsageError


@pytest.fixture(params=["local", "cluster"])
def place(request, writer):
    if request.param == "local":
        return partial(writer, "local")
    cluster = request.getfixturevalue("one_cluster")
    return partial(writer, cluster.url, name=cluster.new_name())


def test_writes_replacements_and_deletes_are_seen_at_once(place):
    job = place()
    assert job.write(job.put("a"), job.put("b"), job.put("é/ 東")) == [Outcome()] * 3
    outcomes = job.write(job.put("a", replaces=True), job.delete("b"), job.delete("never"))
    assert outcomes == [Outcome(), Outcome(), Outcome(missing=True)]
    assert job.ids() == ["a", "é/ 東"]
    assert job.target.count(job.index) == 2


def test_reading_only_creates_nothing(place):
    job = place(read_only=True)
    assert (job.target.count(job.index), job.ids()) == (0, [])
    assert job.target.identity(job.index) is None


def test_a_job_sees_and_touches_only_its_own(place):
    first, second = place(source="/one"), place(source="/two")
    first.write(first.put("a"), first.put("b"))
    taken, kept, free = second.write(
        second.put("a", guarded=True),
        second.delete("b", guarded=True),
        second.put("c", guarded=True),
    )
    assert "another job" in taken.error
    assert (kept, free) == (Outcome(missing=True), Outcome())
    assert (first.ids(), second.ids()) == (["a", "b"], ["c"])
    assert first.write(first.delete("a", guarded=True)) == [Outcome()]


def test_a_named_job_owns_its_former_sources(place):
    before = place(named=True, source="/old")
    before.write(before.put("a"))
    assert place(named=True, source="/new").ids() == ["a"]
    assert place(source="/old").ids() == []


def test_routed_documents_are_found_again(place, tmp_path):
    job = place(source=str(tmp_path))
    other = f"{job.index}-other"
    routed, misnamed = job.write(job.put("a", index=other), job.put("b", index="../Bad"))
    assert routed == Outcome()
    assert "not a valid index" in misnamed.error
    job.target.finish(complete=True)
    later = place(source=str(tmp_path))
    assert later.target.routed_indices() == [other]
    assert later.ids(other) == ["a"]
    assert later.write(later.delete("a", index=f"{other}2")) == [Outcome(missing=True)]
    assert later.target.identity(f"{other}2") is None


def test_a_bad_document_fails_alone(place):
    job = place()
    broken = job.put("broken")
    broken.source = b'{"a": '
    outcomes = job.write(job.put("a"), broken, job.put("\udcc4"), job.put("b"))
    assert [bool(outcome.error) for outcome in outcomes] == [False, True, True, False]
    assert job.ids() == ["a", "b"]


def test_jobs_may_create_and_fill_one_index_at_once(place):
    def fill(number):
        job = place(source=f"/{number}")
        for batch in range(3):
            job.write(*(job.put(f"{number}-{batch}-{n}") for n in range(20)))
        return job.target.count(job.index), job.target.identity(job.index)

    with ThreadPoolExecutor(4) as pool:
        [(count, _)] = set(pool.map(fill, range(4)))
    assert count == 60


def test_a_plan_checks_the_meta_before_it_is_replaced(place):
    def refuse(meta):
        raise UsageError(f"holds version {meta['version']}")

    place(Plan(index=IndexPlan(meta={"version": 1})))
    for read_only in (False, True):
        with pytest.raises(UsageError, match="version 1"):
            place(Plan(index=IndexPlan(meta={"version": 2}, check=refuse)), read_only=read_only)
