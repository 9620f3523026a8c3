import os
import sqlite3
from contextlib import closing

import pytest

import esx
from support.stores import (
    ClusterStore,
    LocalStore,
    lose_ledgers,
    numbered,
    write_plugin,
    write_tree,
)


def test_a_dropped_index_is_filled_again(root, store, crawl):
    files = write_tree(root, numbered(3))
    crawl(store)
    store.drop()
    assert crawl(store).indexed == 3
    assert store.texts(root) == files


def test_an_index_recreated_by_hand_is_filled_again(root, cluster, crawl):
    store, files = ClusterStore(cluster), write_tree(root, numbered(3))
    crawl(store)
    store.drop()
    cluster.request("PUT", f"/{store.name}")
    assert crawl(store).ok
    assert store.texts(root) == files


def test_a_document_that_someone_deleted_comes_back(root, cluster, crawl):
    store, files = ClusterStore(cluster), write_tree(root, numbered(3))
    crawl(store)
    cluster.request("DELETE", f"/{store.name}/_doc/{next(iter(cluster.documents(store.name)))}")
    report = crawl(store)
    assert (report.indexed, report.unchanged) == (1, 2)
    assert store.texts(root) == files


def test_a_lost_ledger_is_rebuilt_without_reading_unchanged_files(root, store, crawl, esx_home):
    write_tree(root, numbered(4) | {os.fsdecode(b"\xc4.txt"): "kept", os.fsdecode(b"\xc5"): "gone"})
    crawl(store)
    lose_ledgers(esx_home)
    (root / "0000.txt").unlink()
    (root / os.fsdecode(b"\xc5")).unlink()
    write_tree(root, {"0001.txt": "edited"})
    report = crawl(store)
    assert (report.indexed, report.unchanged, report.deleted) == (1, 3, 2)
    assert len(store.sources()) == 4


def test_a_rebuilt_version_is_not_trusted_under_other_settings(root, local, crawl, esx_home):
    write_tree(root, {"a.txt": "abcdefghij"})
    crawl(local)
    lose_ledgers(esx_home)
    crawl(local, settings={"fs.indexed_chars": 4})
    assert local.texts(root) == {"a.txt": "abcd"}


def test_a_lost_ledger_still_finds_routed_documents(root, local, crawl, esx_home, tmp_path):
    plugin = write_plugin(
        tmp_path / "route.py",
        """
        @esx.hookimpl
        def map(document):
            document.index = "other" if "private" in document.fields["content"] else None
        """,
    )
    write_tree(root, {"a.txt": "public", "b.txt": "private"})
    crawl(local, plugins=[plugin])
    lose_ledgers(esx_home)
    (root / "b.txt").unlink()
    assert crawl(local, plugins=[plugin]).deleted == 1
    assert LocalStore(esx_home, "other").sources() == []


def test_a_damaged_ledger_is_rebuilt(root, local, crawl, esx_home):
    write_tree(root, numbered(2))
    crawl(local)
    next(esx_home.glob("jobs/*/ledger.sqlite")).write_bytes(b"not a database" * 100)
    (root / "0000.txt").unlink()
    report = crawl(local)
    assert (report.unchanged, report.deleted) == (1, 1)


@pytest.mark.parametrize("pattern", ["jobs/*/ledger.sqlite", "local/*.sqlite"])
def test_state_of_a_newer_format_is_refused_and_left_untouched(
    root, local, crawl, esx_home, pattern
):
    write_tree(root, numbered(2))
    crawl(local)
    path = next(esx_home.glob(pattern))
    with closing(sqlite3.connect(path)) as database:
        database.execute("PRAGMA user_version = 99")
    before = path.read_bytes()
    with pytest.raises(esx.UsageError, match="newer esx"):
        crawl(local, restart=True)
    assert path.read_bytes() == before


def test_what_was_written_through_another_ledger_is_noticed(root, store, tmp_path, monkeypatch):
    def crawl_with(home, **options):
        if store.to == "local":
            # One folder, alone and with another: two ledgers, and one owner.
            sources = [root, tmp_path / "more"] if home == "first" else [root]
            options["settings"] = {"elasticsearch.index": "docs", **options.get("settings", {})}
            return esx.crawl(sources, workers=1, **options)
        monkeypatch.setenv("ESX_HOME", str(tmp_path / home))
        return esx.crawl(root, to=store.to, workers=1, **options)

    (tmp_path / "more").mkdir()
    write_tree(root, {"a.txt": "moving", "z.txt": "a long text"})
    crawl_with("first")
    (root / "a.txt").rename(root / "b.txt")
    crawl_with("second", settings={"fs.indexed_chars": 6})
    (root / "b.txt").rename(root / "c.txt")
    assert crawl_with("first").ok
    assert store.texts(root) == {"c.txt": "moving", "z.txt": "a long text"}


def test_an_index_that_nobody_touched_is_not_read_back(root, store, crawl, monkeypatch):
    write_tree(root, numbered(3))
    crawl(store)
    (root / "0000.txt").unlink()
    monkeypatch.setattr("esx.engine.rebuild._compare", None)
    assert [crawl(store).deleted for _ in range(2)] == [1, 0]


def test_a_local_index_deleted_during_the_run_fails_it(root, local, crawl, tmp_path):
    code = f"@esx.hookimpl\ndef extract():\n    os.unlink({str(local.path)!r})"
    write_tree(root, numbered(1))
    report = crawl(local, plugins=[write_plugin(tmp_path / "vandal.py", code)])
    assert "replaced during the run" in report.problems[0]
