"""An alias whose documents are spread over several indices."""

import pytest

from esx import Outcome


@pytest.fixture
def alias(cluster):
    name = cluster.new_name()
    cluster.request("PUT", f"/{name}-000001", {"aliases": {name: {"is_write_index": True}}})
    return name


def places(cluster, alias):
    return sorted(
        (h["_id"], int(h["_index"][-6:]), h["_source"].get("n")) for h in cluster.hits(alias)
    )


@pytest.mark.parametrize("in_mid_run", [True, False])
def test_a_document_is_changed_in_the_index_that_holds_it(cluster, writer, alias, in_mid_run):
    job = writer(cluster.url, name=alias, named=True)
    job.write(job.put("a"), job.put("b"), job.put("c"))
    cluster.request("POST", f"/{alias}/_rollover")
    if not in_mid_run:
        job = writer(cluster.url, name=alias, named=True)
    outcomes = job.write(
        job.put("a", {"n": 1}, replaces=True), job.delete("b"), job.put("d"), job.delete("never")
    )
    assert outcomes == [Outcome()] * 3 + [Outcome(missing=True)]
    assert places(cluster, alias) == [("a", 1, 1), ("c", 1, None), ("d", 2, None)]
    assert (job.ids(), job.target.count(alias)) == (["a", "c", "d"], 3)


def test_a_document_in_two_indices_is_left_in_one(cluster, writer, alias):
    job = writer(cluster.url, name=alias)
    job.write(job.put("a"), job.put("b"))
    cluster.request("POST", f"/{alias}/_rollover")
    for id in "ab":
        cluster.request("PUT", f"/{alias}/_doc/{id}", job.put(id).source)
    job = writer(cluster.url, name=alias, named=False)
    assert job.write(job.put("a", {"n": 1}), job.delete("b")) == [Outcome()] * 2
    assert places(cluster, alias) == [("a", 2, 1)]


def test_an_older_index_keeps_what_is_blocked_or_another_jobs(cluster, writer, alias):
    other = writer(cluster.url, name=alias, source="/other")
    other.write(other.put("theirs"))
    job = writer(cluster.url, name=alias)
    job.write(job.put("a"))
    cluster.request("POST", f"/{alias}/_rollover")
    taken, spared = job.write(job.put("theirs", guarded=True), job.delete("theirs", guarded=True))
    assert "another job" in taken.error and spared == Outcome(missing=True)
    cluster.request("PUT", f"/{alias}-000001/_block/write")
    stuck, new = job.write(job.put("a", {"n": 1}, replaces=True), job.put("b"))
    assert f"{alias}-000001" in stuck.error and new == Outcome()
    assert places(cluster, alias) == [("a", 1, None), ("b", 2, None), ("theirs", 1, None)]
