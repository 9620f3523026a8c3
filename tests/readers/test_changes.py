"""A change of rights reaches the documents, whatever else goes wrong in that pass."""

import base64
import builtins
import os
import subprocess
import sys
from contextlib import contextmanager

import pytest
from embed.conftest import TOY, needing_vectors
from fs.remotes import unprivileged
from readers.people import ALICE, BOB, STAFF, alice, anybody, bob, carol, give, set_acl

from esx.folders.local import LocalStorage
from support import proxy as faults
from support.stores import lose_ledgers, numbered, write_plugin, write_tree

FAILS = """
@esx.hookimpl
def fetch(resource):
    if os.path.exists(resource.source + "/.fail"):
        raise OSError("the disk is failing")
"""


def but_readers(store):
    sources = store.sources()
    for source in sources:
        source["esx"] = {k: v for k, v in source["esx"].items() if not k.startswith("reader")}
    return sorted(sources, key=str)


def test_a_chmod_of_a_folder_changes_only_the_readers_and_reads_nothing(index, root, tmp_path):
    write_tree(root, {"hr/pay.txt": "text " * 5000, "menu.txt": "text"})
    plugins = [write_plugin(tmp_path / "fails.py", FAILS)]
    index.crawl(plugins=plugins)
    before = but_readers(index.store)
    assert index.shown(anybody) == ["menu.txt", "pay.txt"]

    (root / ".fail").touch()
    give(root / "hr", 0o750, gid=STAFF)
    assert index.crawl(plugins=plugins, dry_run=True).readers_changed == 1
    assert index.shown(anybody) == ["menu.txt", "pay.txt"]
    report = index.crawl(plugins=plugins)
    assert (report.ok, report.indexed, report.readers_changed) == (True, 0, 1)
    assert index.shown(anybody) == index.shown(carol) == ["menu.txt"]
    assert index.shown(alice) == ["menu.txt", "pay.txt"]
    assert but_readers(index.store) == before


def test_a_list_is_followed_when_it_is_set_and_when_its_folder_opens(local, root):
    write_tree(root, {"hr/pay.txt": "text"})
    give(root / "hr", 0o700, ALICE)
    local.crawl()
    set_acl(root / "hr/pay.txt", 0o644, group=4, users={BOB: 0})
    local.crawl()
    give(root / "hr", 0o755)
    local.crawl()
    shown = [local.shown(each) for each in (alice, bob, carol, anybody)]
    assert shown == [["pay.txt"], [], ["pay.txt"], []]


def test_a_file_that_fails_loses_readers_but_gains_none_until_it_is_read(local, root, tmp_path):
    write_tree(root, {"closing.txt": "text", "opening.txt": "text with a secret"})
    give(root / "opening.txt", 0o600, ALICE)
    plugins = [write_plugin(tmp_path / "fails.py", FAILS)]
    local.crawl(plugins=plugins)

    write_tree(root, {"opening.txt": "text for all", ".fail": ""})
    give(root / "opening.txt", 0o644, ALICE)
    give(root / "closing.txt", 0o600, ALICE)
    assert local.crawl(plugins=plugins).failed == 2
    assert (local.shown(bob), local.shown(alice)) == ([], ["closing.txt", "opening.txt"])

    (root / ".fail").unlink()
    local.crawl(plugins=plugins)
    assert (local.shown(bob), local.shown(bob, "secret")) == (["opening.txt"], [])


def test_a_file_swapped_for_a_link_after_its_listing_gets_the_targets_readers(local, top, tmp_path):
    write_tree(top, {"docs/mine.txt": "text", "secret.txt": "text of a secret"})
    give(top / "secret.txt", 0o600, ALICE)
    swaps = f"""
    @esx.hookimpl
    def fetch(resource):
        os.unlink(resource.uri)
        os.symlink({str(top / "secret.txt")!r}, resource.uri)
    """
    local.crawl(plugins=[write_plugin(tmp_path / "swaps.py", swaps)])
    assert (local.shown(alice, "secret"), local.shown(bob)) == (["mine.txt"], [])


@pytest.mark.parametrize("swapped", ["mine", "mine/a.txt"])
def test_a_link_that_stands_in_only_while_a_file_is_read_gives_its_readers(
    local, top, tmp_path, swapped
):
    write_tree(top, {"docs/mine/a.txt": "text", "hr/mine/a.txt": "text of a secret"})
    give(top / "hr", 0o700, ALICE)
    swaps = f"""
    @esx.hookimpl(wrapper=True)
    def extract(content):
        place, away, once = {[str(top / each) for each in (f"docs/{swapped}", "away", "once")]}
        if os.path.exists(once):
            return (yield)
        os.mkdir(once)
        os.rename(place, away)
        os.symlink({str(top / "hr" / swapped)!r}, place)
        documents = list((yield))
        os.unlink(place)
        os.rename(away, place)
        return documents
    """
    plugins = [write_plugin(tmp_path / "swaps.py", swaps)]
    local.crawl(plugins=plugins)
    assert (local.shown(alice, "secret"), local.shown(bob)) == (["a.txt"], [])
    local.crawl(plugins=plugins)
    assert (local.shown(None, "secret"), local.shown(bob)) == ([], ["a.txt"])


def test_a_link_that_stands_in_only_while_a_folder_is_opened_opens_nothing(local, top, monkeypatch):
    write_tree(top, {"docs/mine/a.txt": "text of a secret"})
    (top / "hr/mine").mkdir(parents=True)
    os.link(top / "docs/mine/a.txt", top / "hr/mine/a.txt")
    give(top / "hr", 0o700, ALICE)
    really_open = os.open

    def open_through_a_link(path, *arguments, **options):
        place = top / "hr/mine" if path == f"{top}/docs/mine/." else path
        return really_open(place, *arguments, **options)

    monkeypatch.setattr(os, "open", open_through_a_link)
    local.crawl()
    assert (local.shown(alice), local.shown(bob)) == (["a.txt"], [])


@contextmanager
def swapped_for_a_link(top, name):
    """Within the block, this name in docs leads to the same in hr."""
    place = top / "docs" / name
    place.rename(top / "away")
    place.symlink_to(top / "hr" / name)
    try:
        yield
    finally:
        place.unlink()
        (top / "away").rename(place)


def test_an_archive_is_read_from_the_file_that_was_opened(local, top, tmp_path):
    libarchive = pytest.importorskip("libarchive")
    for folder, text in (("docs", b"text"), ("hr", b"text of a secret")):
        (top / folder / "mine").mkdir(parents=True)
        with libarchive.file_writer(str(top / folder / "mine/a.7z"), "7zip") as archive:
            archive.add_file_from_memory("inner.txt", len(text), text)
    give(top / "hr", 0o700, ALICE)
    swaps = f"""
    @esx.hookimpl(wrapper=True)
    def parse(content):
        place, away = {[str(top / each) for each in ("docs/mine", "away")]}
        if content.name != "a.7z":
            return (yield)
        os.rename(place, away)
        os.symlink({str(top / "hr/mine")!r}, place)
        parsed = yield
        os.unlink(place)
        os.rename(away, place)
        return parsed
    """
    local.crawl(plugins=[write_plugin(tmp_path / "swaps.py", swaps)])
    assert (local.shown(bob, "secret"), local.shown(bob)) == ([], ["a.7z"])


@pytest.mark.parametrize("swapped", ["mine", "mine/.meta.yml"])
def test_a_link_that_stands_in_only_while_tags_are_opened_gives_its_readers(
    local, top, monkeypatch, swapped
):
    write_tree(top / "docs/mine", {"a.txt": "text", ".meta.yml": "content: text for all"})
    write_tree(top / "hr/mine", {".meta.yml": "content: text of a secret"})
    give(top / "docs/mine/.meta.yml", 0o600)
    give(top / "hr", 0o700, ALICE)

    def open_through_a_link(*arguments):
        with swapped_for_a_link(top, swapped):
            return builtins.open(*arguments)

    with monkeypatch.context() as patch:
        patch.setattr("esx_fs.tags.open", open_through_a_link, raising=False)
        local.crawl()
    assert (local.shown(alice, "secret"), local.shown(bob)) == (["a.txt"], [])
    local.crawl()
    assert (local.shown(None, "secret"), local.shown(bob, "all")) == ([], ["a.txt"])


def test_a_followed_link_has_the_readers_of_the_file_that_gave_its_status(
    local, top, tmp_path, monkeypatch
):
    write_tree(top, {"open.txt": "text", "hr/link.txt": "text of a secret"})
    (top / "docs/link.txt").symlink_to(top / "open.txt")
    give(top / "hr", 0o700, ALICE)
    swaps = f"""
    @esx.hookimpl
    def fetch(resource):
        os.unlink(resource.uri)
        os.symlink({str(top / "hr/link.txt")!r}, resource.uri)
    """
    really_stat = LocalStorage.stat

    def stat_through_a_link(storage, uri):
        with swapped_for_a_link(top, "link.txt"):
            return really_stat(storage, uri)

    monkeypatch.setattr(LocalStorage, "stat", stat_through_a_link)
    plugins = [write_plugin(tmp_path / "swaps.py", swaps)]
    local.crawl(plugins=plugins, settings={"fs.follow_symlinks": True})
    assert (local.shown(None, "secret"), local.shown(bob)) == (["link.txt"], [])


def test_text_that_a_file_no_longer_gives_gains_no_readers(local, root):
    settings = {"fs.remove_deleted": False, "fs.filters": ["secret"]}
    write_tree(root, {"a.txt": "text with a secret"})
    give(root / "a.txt", 0o600, ALICE)
    local.crawl(settings=settings)
    write_tree(root, {"a.txt": "text for all"})
    give(root / "a.txt", 0o644, ALICE)
    local.crawl(settings=settings)
    assert (local.shown(alice, "secret"), local.shown(bob, "secret")) == (["a.txt"], [])


@pytest.mark.parametrize("moved", ["docs/hr", "docs"])
def test_documents_that_are_kept_have_no_readers_while_their_files_are_away(local, top, moved):
    write_tree(top / "docs", numbered(25, "hr/"))
    local.crawl()
    (top / moved).rename(top / "private")
    assert not local.crawl().ok
    assert (len(local.shown(None)), local.shown(alice)) == (25, [])
    (top / "private").rename(top / moved)
    assert local.crawl().indexed == 0
    assert len(local.shown(anybody)) == 25


def test_a_folder_that_locks_the_crawler_out_locks_everyone_out(local, root, esx):
    def crawl():
        command = [*unprivileged(), sys.executable, "-m", "esx", "crawl", root, "--name", "docs"]
        return subprocess.run(command, env=esx.environment(), capture_output=True).returncode

    write_tree(root, {"hr/pay.txt": "text", "menu.txt": "text"})
    local.crawl()
    give(root / "hr", 0o700, ALICE)
    assert crawl() == 1
    assert (local.shown(None), local.shown(bob)) == (["menu.txt", "pay.txt"], ["menu.txt"])


def test_a_job_that_never_deletes_hides_what_has_gone_or_is_left_out(local, root):
    write_tree(root, dict.fromkeys(["gone.txt", "excluded.txt", "kept.txt"], "text"))
    local.crawl(settings={"fs.remove_deleted": False})
    (root / "gone.txt").unlink()
    local.crawl(settings={"fs.remove_deleted": False, "fs.excludes": ["excluded.txt"]})
    assert (len(local.shown(None)), local.shown(alice)) == (3, ["kept.txt"])


def test_two_files_with_one_id_give_the_readers_of_the_one_that_is_stored(local, root):
    write_tree(root, {"hr/plan.txt": "text of a secret"})
    give(root / "hr", 0o700, ALICE)
    settings = {"fs.filename_as_id": True}
    local.crawl(settings=settings)
    write_tree(root, {"open/plan.txt": "text for all"})
    local.crawl(settings=settings)
    assert local.shown(bob) == []
    (root / "hr/plan.txt").unlink()
    local.crawl(settings=settings)
    assert (local.shown(bob), local.shown(bob, "secret")) == (["plan.txt"], [])


@pytest.mark.extended
@pytest.mark.parametrize("fault", ["cut", "lose_reply"])
@pytest.mark.parametrize("mode", [0o755, 0o700])
def test_a_pass_that_ends_during_a_change_is_put_right_by_the_next(
    on_cluster, root, proxy, fault, mode
):
    write_tree(root, {"hr/pay.txt": "text"})
    store, settings = on_cluster.store, {"elasticsearch.retry_for": "0s"}
    front = proxy(store.cluster.url)
    store.to = f"{front.url}/{store.name}"
    give(root / "hr", mode)
    on_cluster.crawl(settings=settings)
    give(root / "hr", mode ^ 0o055)
    front.inject(getattr(faults, fault)(), path="_bulk")
    assert not on_cluster.crawl(settings=settings).ok
    front.heal()
    # Back again, so that only the ledger can tell that anything is amiss.
    give(root / "hr", mode if fault == "lose_reply" else mode ^ 0o055)
    assert on_cluster.crawl(settings=settings).ok
    assert bool(on_cluster.shown(bob)) == bool(os.stat(root / "hr").st_mode & 1)


def test_a_change_that_the_server_refuses_fails_the_run(on_cluster, root, proxy):
    write_tree(root, {"hr/pay.txt": "text"})
    front = proxy(on_cluster.store.cluster.url)
    on_cluster.store.to = f"{front.url}/{on_cluster.store.name}"
    on_cluster.crawl()
    give(root / "hr", 0o700)
    front.inject(faults.reject_items(code=400, type="mapper_exception"), path="_bulk", times=1)
    assert "keeps its former readers" in on_cluster.crawl().problems[0]
    assert on_cluster.crawl().ok
    assert on_cluster.shown(bob) == []


def test_a_change_keeps_a_stored_attachment_and_passes_no_pipeline_twice(on_each_cluster, root):
    index, cluster = on_each_cluster, on_each_cluster.store.cluster
    write_tree(root, {"hr/pay.txt": "text"})
    settings = {"fs.store_source": True}
    if "ingest-common" in cluster.modules:
        settings["elasticsearch.pipeline"] = pipeline = cluster.new_name()
        append = {"append": {"field": "passes", "value": "once"}}
        cluster.request("PUT", f"/_ingest/pipeline/{pipeline}", {"processors": [append]})
    index.crawl(settings=settings)
    before = but_readers(index.store)
    give(root / "hr", 0o700, ALICE)
    assert index.crawl(settings=settings).readers_changed == 1
    assert (index.shown(alice), index.shown(bob)) == (["pay.txt"], [])
    assert but_readers(index.store) == before
    asked = {"stored_fields": ["attachment"]}
    [hit] = cluster.request("POST", f"/{index.store.name}/_search", asked)["hits"]["hits"]
    assert base64.b64decode(*hit["fields"]["attachment"]) == b"text"


@pytest.mark.extended
def test_a_change_keeps_the_vectors_and_hides_hits_by_meaning(
    on_each_cluster, root, tmp_path, monkeypatch
):
    index = on_each_cluster
    needing_vectors(index.store.cluster)
    monkeypatch.setenv("TOY_LOG", str(log := tmp_path / "embedded.log"))
    write_tree(root, {"hr/rex.txt": "Our dog sleeps under the stairs."})
    index.crawl(plugins=[TOY], embed=True)
    give(root / "hr", 0o700, ALICE)
    log.write_text("")
    report = index.crawl(plugins=[TOY])
    assert (report.indexed, report.readers_changed, "stairs" in log.read_text()) == (0, 1, False)
    assert (index.shown(alice, "puppy"), index.shown(bob, "puppy")) == (["rex.txt"], [])


def test_files_are_read_again_for_a_mapping_that_stores_no_text(on_cluster, root):
    store = on_cluster.store
    mappings = {"dynamic": "true", "_source": {"excludes": ["content"]}}
    store.cluster.request("PUT", f"/{store.name}", {"mappings": mappings})
    write_tree(root, {"hr/pay.txt": "text"})
    on_cluster.crawl()
    give(root / "hr", 0o700, ALICE)
    assert on_cluster.crawl().indexed == 1
    assert (on_cluster.shown(alice), on_cluster.shown(bob)) == (["pay.txt"], [])


@pytest.mark.extended
@pytest.mark.parametrize(
    ("field", "shown"),
    [
        (None, ["pay.txt"]),
        ({"type": "text", "fields": {"keyword": {"type": "keyword"}}}, ["pay.txt"]),
        ({"type": "text"}, []),
        ({"type": "keyword", "normalizer": "lowercase"}, []),
    ],
)
def test_a_mapping_of_the_users_shows_the_right_documents_or_none(on_cluster, root, field, shown):
    store = on_cluster.store
    stamp = {"dynamic": False, "properties": {"readers": field} if field else {}}
    store.cluster.request("PUT", f"/{store.name}", {"mappings": {"properties": {"esx": stamp}}})
    write_tree(root, {"pay.txt": "text"})
    give(root / "pay.txt", 0o600, ALICE)
    on_cluster.crawl()
    assert (on_cluster.shown(alice), on_cluster.shown(bob)) == (shown, [])


@pytest.mark.extended
def test_a_change_finds_documents_that_a_rollover_left_behind(on_cluster, root):
    store = on_cluster.store
    first = {"aliases": {store.name: {"is_write_index": True}}}
    store.cluster.request("PUT", f"/{store.name}-000001", first)
    write_tree(root, {"hr/old.txt": "text"})
    on_cluster.crawl()
    store.cluster.request("POST", f"/{store.name}/_rollover")
    write_tree(root, {"hr/new.txt": "text"})
    on_cluster.crawl()
    give(root / "hr", 0o700, ALICE)
    assert on_cluster.crawl().readers_changed == 2
    assert (on_cluster.shown(alice), on_cluster.shown(bob)) == (["new.txt", "old.txt"], [])


def test_the_jobs_own_readers_come_and_go_without_a_read(local, root, esx_home):
    write_tree(root, {"pay.txt": "text"})
    give(root / "pay.txt", 0o600, ALICE)
    local.crawl()
    assert local.crawl(settings={"access.readers": ["everybody"]}).indexed == 0
    assert local.shown(anybody) == ["pay.txt"]
    lose_ledgers(esx_home)
    assert local.crawl().indexed == 0
    assert (local.shown(alice), local.shown(bob)) == (["pay.txt"], [])


def test_a_plugins_readers_outlast_a_chmod_a_failure_and_a_lost_ledger(
    local, root, tmp_path, esx_home
):
    narrows = f"""
@esx.hookimpl
def map(document, content):
    document.readers = content.resource.readers & esx.Readers.of("group:#{STAFF}")
"""
    plugins = [write_plugin(tmp_path / "narrows.py", FAILS + narrows)]
    write_tree(root, {"hr/pay.txt": "text"})

    def shown_after(mode):
        give(root / "hr", mode, ALICE)
        local.crawl(plugins=plugins)
        return [bool(local.shown(each)) for each in (alice, bob, carol)]

    assert shown_after(0o755) == [True, True, False]
    (root / ".fail").touch()
    lose_ledgers(esx_home)
    assert shown_after(0o700) == [True, False, False]
    (root / ".fail").unlink()
    assert shown_after(0o700) == [True, False, False]
    assert shown_after(0o755) == [True, True, False]
