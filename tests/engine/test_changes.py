import os
import shutil

import esx
from support.stores import ClusterStore, numbered, write_plugin, write_tree


def counts(report):
    assert report.ok, report
    return report.indexed, report.unchanged, report.deleted


def test_a_second_run_sends_only_what_changed_and_deletes_what_is_gone(root, store, crawl):
    write_tree(root, {"a.txt": "one", "b.txt": "two", "sub/c.txt": "three"})
    assert counts(crawl(store)) == (3, 0, 0)
    assert counts(crawl(store)) == (0, 3, 0)
    write_tree(root, {"a.txt": "edited", "d.txt": "new"})
    shutil.rmtree(root / "sub")
    assert counts(crawl(store)) == (2, 1, 1)
    assert store.texts(root) == {"a.txt": "edited", "b.txt": "two", "d.txt": "new"}


def test_an_edit_that_keeps_size_and_date_is_noticed(root, local, crawl):
    write_tree(root, {"a.txt": "one"})
    os.utime(root / "a.txt", (1_262_304_000, 1_262_304_000))
    crawl(local)
    write_tree(root, {"a.txt": "two"})
    os.utime(root / "a.txt", (1_262_304_000, 1_262_304_000))
    crawl(local)
    assert local.texts(root) == {"a.txt": "two"}


def test_a_setting_that_alters_documents_has_them_read_again_and_no_other_does(root, local, crawl):
    write_tree(root, {"a.txt": "abcdefghij"})
    crawl(local)
    report = crawl(local, settings={"fs.indexed_chars": 4})
    assert (report.indexed, report.truncated) == (1, 1)
    assert local.texts(root) == {"a.txt": "abcd"}
    assert local.sources()[0]["esx"]["truncated"] is True
    harmless = {"fs.indexed_chars": 4, "fs.update_rate": "1h", "elasticsearch.bulk_size": 7}
    assert counts(crawl(local, settings=harmless)) == (0, 1, 0)


def test_an_edited_plugin_has_documents_read_again(root, local, crawl, tmp_path):
    write_tree(root, {"a.txt": "one"})
    code = "@esx.hookimpl\ndef map(document): document.fields['tag'] = {!r}"
    plugin = write_plugin(tmp_path / "tag.py", code.format("red"))
    crawl(local, plugins=[plugin])
    assert counts(crawl(local, plugins=[plugin])) == (0, 1, 0)
    write_plugin(plugin, code.format("tan"))
    crawl(local, plugins=[plugin])
    assert local.sources()[0]["tag"] == "tan"


def test_restart_sends_everything_and_still_deletes_what_is_gone(root, store, crawl):
    write_tree(root, numbered(3))
    crawl(store)
    (root / "0000.txt").unlink()
    assert counts(crawl(store, restart=True)) == (2, 0, 1)
    assert len(store.sources()) == 2


def test_a_dry_run_lists_the_changes_and_writes_nothing(root, store, crawl, esx_home):
    write_tree(root, {"a.txt": "one", "b.txt": "two", "c.txt": "three"})
    assert crawl(store, dry_run=True).indexed == 3
    assert not esx_home.exists()
    assert store.sources() == []
    crawl(store)
    before = store.texts(root)
    write_tree(root, {"a.txt": "edited", "d.txt": "new"})
    (root / "b.txt").unlink()
    changes = crawl(store, dry_run=True).changes
    assert {(change.action, os.path.basename(change.uri)) for change in changes} == {
        ("change", "a.txt"),
        ("add", "d.txt"),
        ("delete", "b.txt"),
    }
    assert store.texts(root) == before
    assert counts(crawl(store)) == (2, 1, 1)


def test_jobs_that_share_an_index_and_a_default_name_leave_each_other_alone(tmp_path, store):
    news, manuals = tmp_path / "news/docs", tmp_path / "manuals/docs"
    for folder in (news, manuals):
        write_tree(folder, numbered(2))
        esx.crawl(folder, to=store.to)
    (news / "0000.txt").unlink()
    assert counts(esx.crawl(news, to=store.to)) == (0, 1, 1)
    assert set(store.texts(tmp_path)) == {
        "news/docs/0001.txt",
        "manuals/docs/0000.txt",
        "manuals/docs/0001.txt",
    }


def test_a_named_job_cleans_up_after_its_former_source(tmp_path, local):
    write_tree(tmp_path / "old", {"a.txt": "one"})
    write_tree(tmp_path / "new", {"b.txt": "two"})
    esx.crawl(tmp_path / "old", name="docs")
    assert not esx.crawl(tmp_path / "mistyped", name="docs").ok
    assert local.texts(tmp_path) == {"old/a.txt": "one"}
    assert counts(esx.crawl(tmp_path / "new", name="docs")) == (1, 0, 1)
    assert local.texts(tmp_path) == {"new/b.txt": "two"}


def test_an_append_only_job_deletes_nothing_until_it_stops_being_one(root, local, crawl):
    write_tree(root, numbered(2))
    crawl(local)
    (root / "0000.txt").unlink()
    assert counts(crawl(local, settings={"fs.remove_deleted": False})) == (0, 1, 0)
    assert counts(crawl(local)) == (0, 1, 1)


def test_a_document_follows_its_plugin_to_another_index(root, cluster, crawl, tmp_path):
    main, other = ClusterStore(cluster), ClusterStore(cluster)
    write_tree(root, {"a.txt": "public", "b.txt": "private"})
    plugin = write_plugin(
        tmp_path / "route.py",
        f"""
        @esx.hookimpl
        def map(document):
            if "private" in document.fields["content"]:
                document.index = {other.name!r}
        """,
    )
    crawl(main, plugins=[plugin])
    assert (set(main.texts(root)), set(other.texts(root))) == ({"a.txt"}, {"b.txt"})
    write_tree(root, {"b.txt": "public now"})
    crawl(main, plugins=[plugin])
    assert (set(main.texts(root)), set(other.texts(root))) == ({"a.txt", "b.txt"}, set())
