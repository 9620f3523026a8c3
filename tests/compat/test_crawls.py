"""Ledgers, indices and exports that 0.1.0 wrote open whole, and their jobs carry on.

A later release may read and send everything again, and may add fields. It may not change an id,
double a document or lose one.
"""

import getpass
import json
import shutil
from contextlib import ExitStack, closing

import pytest

from compat import STORED, indices
from compat.sources import FOLDER, JOBS, NEWS_JOB, Web, entry, files
from esx import Reader, SearchFilter, SearchRequest, open_searcher, status
from esx.testing import Conformance

FINISHED = ["papers", "letters", "harbour.test", "news", "geodata"]


@pytest.fixture
def old(unpack, recorded):
    """Installs the state, and gives what 0.1.0 answered about it."""
    unpack("crawls")
    return recorded("crawls.json")


@pytest.fixture
def web(tmp_path, name):
    """Puts the sources of the job `name` where they were."""
    with ExitStack() as stack:
        if JOBS[name].in_folder:
            if FOLDER.resolve() != FOLDER:
                pytest.skip(f"{FOLDER} leads elsewhere on this system, so its owner would differ")
            stack.enter_context(files())
            for left in ("papers.ndjson", "letters_status.json"):
                shutil.copyfile(STORED / left, FOLDER / left)
        (tmp_path / "news.json").write_text(NEWS_JOB)
        yield stack.enter_context(Web())


def succeed(result):
    assert result.returncode == 0, result
    return result.json


def narrowed(now, then):
    """`now` without the keys that have been added since `then`."""
    if isinstance(now, dict) and isinstance(then, dict):
        return {key: narrowed(now[key], then[key]) for key in then if key in now}
    if isinstance(now, list) and isinstance(then, list) and len(now) == len(then):
        return list(map(narrowed, now, then))
    return now


def local_documents():
    return Conformance().documents()


def holding(word, documents):
    return {key for key, fields in documents.items() if word in str(fields).lower()}


def test_status_lists_every_job_as_it_was(esx, old):
    with files():
        shutil.copyfile(STORED / "papers.ndjson", FOLDER / "papers.ndjson")
        now = {job["name"]: job for job in esx("status", "--json").json}
    then = {job["name"]: job for job in old["status"]}
    assert now.keys() == JOBS.keys()
    assert narrowed(now, then) == then


@pytest.mark.parametrize("name", [name for name, job in JOBS.items() if job.places])
def test_why_gives_the_same_answers(esx, old, name):
    for place, then in old["why"][name].items():
        if then["state"] != "skipped":
            del then["reason"]  # Not stored, so its words are free to change.
        assert narrowed(succeed(esx("why", name, place, "--json")), then) == then


def test_the_local_indices_hold_every_document(old):
    now = local_documents()
    assert now.keys() == old["documents"].keys()
    assert narrowed(now, old["documents"]) == old["documents"]


def test_search_finds_the_same_documents(esx, old):
    def named(hits):
        return [(hit["index"], hit["id"], hit["title"], hit["location"]) for hit in hits]

    for query, then in old["search"].items():
        assert len(then) == 1, query
        assert named(succeed(esx("search", query, "--json"))) == named(then)


@pytest.mark.parametrize("name", FINISHED)
def test_a_rerun_keeps_every_id_and_then_follows_a_removal(esx, old, web, name):
    job, ids = JOBS[name], old["documents"].keys()
    assert succeed(job.run(esx, web))["deleted"] == 0
    assert local_documents().keys() == ids
    # One more would mean that the job did not find its ledger.
    assert len(esx("status", "--json").json) == len(JOBS)

    web.remove(job)
    [removed] = holding(job.word, old["documents"])
    gone = set() if name == "news" else {removed}  # A feed's entries outlive it.
    assert succeed(job.run(esx, web))["deleted"] == len(gone)
    assert local_documents().keys() == ids - gone
    assert len(succeed(esx("search", job.word, "--json"))) == 1 - len(gone)


@pytest.mark.parametrize("name", ["papers", "harbour.test", "geodata"])
def test_what_went_before_the_upgrade_is_deleted_by_the_first_run(esx, old, web, name):
    job = JOBS[name]
    web.remove(job)
    assert succeed(job.run(esx, web))["deleted"] == 1
    assert local_documents().keys() == old["documents"].keys() - holding(job.word, old["documents"])


@pytest.mark.parametrize("name", ["news"])
def test_a_feeds_memo_still_tells_an_edit_from_a_new_entry(esx, old, web, name):
    web.entries["ferry"] = entry("Ferry running", "Fog in the sound.")
    succeed(JOBS[name].run(esx, web))
    now = local_documents()
    assert now.keys() == old["documents"].keys()
    assert holding("ferry running", now) == holding("ferry cancelled", old["documents"]) != set()


@pytest.mark.parametrize("name", ["news"])
def test_a_feed_that_gets_a_second_login_keeps_its_ids(esx, old, web, name, tmp_path):
    job = json.loads(NEWS_JOB)
    [feed] = job["rss"]["feeds"]
    urls = [feed["url"].replace("//", f"//{user}:secret-word@") for user in ("alice", "bob")]
    job["rss"]["feeds"] = [feed | {"url": url} for url in urls]
    (tmp_path / "news.json").write_text(json.dumps(job))
    succeed(JOBS[name].run(esx, web))
    assert local_documents().keys() == old["documents"].keys()


@pytest.mark.parametrize("name", ["harbour.test"])
def test_a_seed_that_has_begun_to_redirect_elsewhere_changes_nothing(esx, old, web, name):
    web.routes["http://harbour.test/"] = (301, {"Location": "http://pier.test/"}, "")
    assert JOBS[name].run(esx, web).returncode == 1
    assert local_documents().keys() == old["documents"].keys()


@pytest.mark.parametrize("name", ["pier"])
def test_a_killed_crawl_is_finished(esx, old, web, name):
    assert succeed(JOBS[name].run(esx, web))["deleted"] == 0
    assert sorted(local_documents()) == old["ids_when_finished"] != sorted(old["documents"])
    assert [job["state"] for job in succeed(esx("status", name, "--json"))] == ["in sync"]


@pytest.mark.parametrize("name", ["export"])
def test_an_export_is_replaced_by_one_with_the_same_ids(esx, old, web, name):
    def identities():
        lines = map(json.loads, (FOLDER / "papers.ndjson").read_text("utf-8").splitlines())
        return sorted((x["_index"], x["_id"], x["_source"]["esx"]["owner"]) for x in lines)

    then = identities()
    assert succeed(JOBS[name].run(esx, web))["indexed"] == len(then) > 0
    assert identities() == then


@pytest.mark.parametrize("name", FINISHED)
def test_a_lost_ledger_is_rebuilt_from_old_documents(esx, recorded, cluster, web, name):
    job, alias = JOBS[name], cluster.new_name()
    [index] = recorded("cluster.json.gz")[name].values()
    [alias_options] = index["aliases"].values()
    indices.restore(cluster, {f"{alias}_1": index | {"aliases": {alias: alias_options}}})
    url, then = f"{cluster.url}/{alias}", index["documents"]
    [removed] = holding(job.word, then)
    assert [hit["id"] for hit in succeed(esx("search", job.word, "--in", url, "--json"))] == [
        removed
    ]

    # Only the index can tell that the item was ever there.
    web.remove(job)
    gone = set() if name == "news" else {removed}
    assert succeed(job.run(esx, web, url))["deleted"] == len(gone)
    assert cluster.documents(alias).keys() == then.keys() - gone


@pytest.mark.parametrize("name", ["papers", "geodata"])
def test_old_documents_have_no_readers_until_their_job_has_run(esx, old, web, name):
    def seen():
        request = SearchRequest(JOBS[name].word, SearchFilter(reader=reader))
        with closing(open_searcher()) as searcher:
            return len(searcher.search(request)), [job.name for job in status(reader=reader)]

    reader = Reader.of_account(getpass.getuser())
    assert seen() == (0, [])
    succeed(JOBS[name].run(esx, web))
    assert seen() == (1, [name])


@pytest.mark.parametrize("name", ["papers"])
def test_one_ordinary_run_brings_old_documents_up_to_date(esx, old, web, name):
    def caps(documents):
        files = {key: fields["file"] for key, fields in documents.items() if "file" in fields}
        return {
            key: file["indexed_chars"] for key, file in files.items() if "papers" in file["url"]
        }

    then = caps(local_documents())
    assert set(then.values()) == {100_000}
    first = succeed(JOBS[name].run(esx, web))
    assert (first["indexed"], first["deleted"]) == (len(then), 0)
    assert caps(local_documents()) == dict.fromkeys(then, 10_000_000)
    assert succeed(JOBS[name].run(esx, web))["indexed"] == 0
