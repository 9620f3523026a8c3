"""Nothing that a reader is told depends on what they may not read."""

import shutil

import msgspec
import pytest
from readers.people import ALICE, alice, anybody, bob, give

import esx
from esx import Reader, Readers
from esx.retrieval.request import ReadRequest
from support.stores import write_plugin, write_tree

OPEN = {
    "menu.txt": "The canteen serves soup and bread on Monday.",
    "notes/walk.txt": "A walk by the harbour, with bread for the gulls.",
    "book.txt": "Chapter on bread. " + "Sailing takes patience. " * 400,
}
CLOSED = {
    "hr/layoffs.md": "Layoffs at the canteen are planned. Soup will end. Harbourmaster informed.",
    "hr/long.txt": "Bread and layoffs. " * 400,
    "hr/guls.txt": "guls " + " ".join(f"brea{letter}" for letter in "bcefghijlmn"),
}
QUERIES = (
    *("bread", "layoffs", "layofs", "canteen layoffs", "soup -layoffs", "harbour*", "guls"),
    *("breaz", "type:md", "when are the layoffs at the canteen planned", '"soup will end"'),
)


def answers(index, reader):
    def told(found):
        hits = sorted((hit.location, hit.passage, hit.exact) for hit in found)
        scores = [hit.score for hit in found]
        return hits, found.total, found.facets, found.corrected, found.nearest, scores

    return {query: told(index.search(reader, query)) for query in QUERIES}


def test_a_search_is_as_if_the_index_lacked_what_is_closed(index, root):
    write_tree(root, OPEN)
    index.crawl()
    expected = answers(index, bob)
    assert expected["guls"][3] == "gulls"
    write_tree(root, CLOSED)
    give(root / "hr", 0o700, ALICE)
    index.crawl()
    assert answers(index, bob) == answers(index, anybody) == expected
    own, whole = ([told[:-1] for told in answers(index, each).values()] for each in (alice, None))
    assert own == whole != [told[:-1] for told in expected.values()]
    assert len(index.search(bob, "")) == 0

    [hit] = index.search(alice, "harbourmaster")
    with index.searcher() as searcher:
        requests = (ReadRequest(hit.id, filter=esx.SearchFilter(reader=r)) for r in (alice, bob))
        assert [bool(searcher.read(each)) for each in requests] == [True, False]


def test_readers_are_no_text_to_search_and_no_document_can_name_its_own(index, root):
    write_tree(root, {"a.json": '{"title": "text", "esx.readers": "*", "esx": {"readers": ["*"]}}'})
    give(root / "a.json", 0o600, ALICE)
    assert index.crawl(settings={"fs.json_support": True}).ok
    assert (len(index.search(alice)), len(index.search(bob))) == (1, 0)
    assert [len(index.search(None, word)) for word in (str(ALICE), "user", "root")] == [0, 0, 0]


def test_status_and_why_tell_nothing_of_other_peoples_files(local, root, tmp_path):
    names = ("plain.txt", "bad.txt", "cut.txt", "left.out", "drafts/a.txt", "gone.txt")
    write_tree(root, {f"{at}/{name}": "text " * 9 for at in ("open", "hr") for name in names})
    write_tree(root, {"open/cut.txt": "text " * 30, "hr/cut.txt": "text " * 30})
    (root / "hr/link").symlink_to(root / "open")
    give(root / "hr", 0o700, ALICE)
    fails = """
    @esx.hookimpl
    def fetch(resource):
        if resource.uri.endswith("bad.txt"):
            raise OSError("a bad sector")
    """
    settings = {"fs.excludes": ["*.out", "drafts"], "fs.indexed_chars": 100}
    options = {"plugins": [write_plugin(tmp_path / "fails.py", fails)], "settings": settings}
    local.crawl(**options)
    (root / "hr/gone.txt").unlink()
    local.crawl(**options)

    [job] = esx.status(reader=bob)
    assert (job.documents, len(job.failed), len(job.truncated)) == (3, 1, 1)
    assert "hr" not in msgspec.json.encode(job).decode().replace(str(root), "")
    assert job.last_run.keys() == {"started", "seconds", "interrupted"}
    assert [len(job.failed) for job in esx.status("docs", reader=alice)] == [2]
    assert esx.status("other", reader=bob) == []

    def states(reader, folder):
        return [esx.why("docs", root / folder / name, reader=reader)[0].state for name in names[:5]]

    known = ["unchanged", "failed", "unchanged", "skipped", "skipped"]
    assert states(bob, "open") == states(alice, "hr") == known
    for name in (*names, "", "link/plain.txt", "no-such.txt"):
        place = str(root / "hr" / name)
        assert esx.why("docs", place, reader=bob) == [esx.Explanation(place, "never seen")]
    assert esx.why("docs", root, reader=bob)[0].documents == 3

    give(root, 0o700, ALICE)
    local.crawl(**options)
    assert esx.status(reader=bob) == []


def test_a_reason_does_not_name_the_file_that_has_the_same_id(local, root):
    write_tree(root, {"hr/plan.txt": "text"})
    give(root / "hr", 0o700, ALICE)
    local.crawl(settings={"fs.filename_as_id": True})
    write_tree(root, {"open/plan.txt": "text"})
    local.crawl(settings={"fs.filename_as_id": True})
    [answer], [job] = esx.why("docs", root / "open/plan.txt", reader=bob), esx.status(reader=bob)
    assert answer.reason == job.failed[0].reason == "the same id as another"


def test_a_reason_does_not_name_another_way_to_a_folder(local, top, root):
    write_tree(top, {"shared/a.txt": "text", "docs/hr/b.txt": "text"})
    (root / "hr/merger").symlink_to(top / "shared")
    (root / "open").mkdir()
    (root / "open/link").symlink_to(top / "shared")
    give(root / "hr", 0o700, ALICE)
    local.crawl(settings={"fs.follow_symlinks": True})
    [answer] = esx.why("docs", root / "open/link/a.txt", reader=bob)
    assert answer.reason == f"in {root}/open/link/: the same folder as another"


def test_a_place_in_a_query_does_not_tell_where_a_closed_link_leads(local, top, root):
    write_tree(top, {"docs/a.txt": "text", "hr/b.txt": "text"})
    for link in ("hr/link", "link"):
        (top / link).symlink_to(root)
    give(top / "hr", 0o700, ALICE)
    local.crawl()
    assert [local.shown(each, f"under:{top}/hr/link") for each in (alice, bob)] == [["a.txt"], []]
    assert local.shown(bob, f"under:{top}/link") == ["a.txt"]


def test_a_missing_index_is_no_fault_of_a_readers_request(local, root, esx_home):
    write_tree(root, {"a.txt": "text"})
    local.crawl()
    with local.searcher() as searcher:
        shutil.rmtree(esx_home)
        with pytest.raises(esx.Unavailable):
            searcher.search(esx.SearchRequest("text", esx.SearchFilter(reader=bob)))


def test_someone_whose_groups_are_unknown_is_kept_out_by_any_denial():
    readers = Readers.of("user:ann", "-group:interns", "*")
    assert Reader("bea", ()).may_read(readers) and Reader("ann").may_read(readers)
    assert not any(r.may_read(readers) for r in (Reader.of_account("no such"), Reader()))
    assert Reader.of_account("no such").may_read(Readers.of("user:no such"))


@pytest.mark.parametrize("name", ["#0", "a,user:root", "a;*", "*", "root\0"])
def test_a_name_cannot_pass_for_another(name):
    assert not Reader.of_account(name).may_read(Readers.of("user:root", "user:#0", "user:a"))
    assert not Reader("a", ()).may_read(Readers.of(f"user:{name}"))


def test_readers_that_name_nobody_are_refused(tmp_path):
    with pytest.raises(esx.UsageError, match=r"access.*'staff' names no reader: write user:NAME"):
        esx.crawl(tmp_path, settings={"access.readers": ["staff"]})
