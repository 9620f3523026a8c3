import json
import shutil

import pytest

import esx
from support.stores import lose_ledgers, numbered, write_plugin, write_tree


def empty(folder):
    shutil.rmtree(folder)
    folder.mkdir()


def test_a_source_that_lists_nothing_loses_nothing_until_confirmed(root, store, crawl):
    write_tree(root, numbered(3))
    crawl(store)
    empty(root)
    write_tree(root, {".mounted-here": ""})
    for _ in range(2):
        report = crawl(store)
        assert (report.exit_code, report.withheld) == (1, 3)
        assert "--allow-mass-delete" in report.problems[0]
        assert len(store.sources()) == 3
    assert crawl(store, allow_mass_delete=True).deleted == 3
    assert store.sources() == []
    assert crawl(store).ok


def test_what_was_withheld_is_not_read_again_when_the_source_returns(root, local, crawl):
    write_tree(root, numbered(3))
    crawl(local)
    root.rename(root.with_name("away"))
    assert crawl(local, allow_mass_delete=True).exit_code == 1
    root.mkdir()
    assert crawl(local).exit_code == 1
    root.with_name("away").rename(root)
    report = crawl(local)
    assert (report.ok, report.indexed, report.unchanged) == (True, 0, 3)


@pytest.mark.parametrize(
    ("files", "removed", "withheld"), [(30, 20, False), (30, 21, True), (50, 25, False)]
)
def test_the_brake_needs_more_than_half_and_more_than_twenty(
    root, local, crawl, files, removed, withheld
):
    write_tree(root, numbered(files))
    crawl(local)
    for name in numbered(removed):
        (root / name).unlink()
    assert crawl(local).ok is not withheld
    assert len(local.sources()) == (files if withheld else files - removed)


def test_moving_everything_is_no_shrinking(root, local, crawl):
    write_tree(root, numbered(40, "a/"))
    crawl(local)
    (root / "a").rename(root / "b")
    assert crawl(local).ok
    assert local.texts(root) == numbered(40, "b/")


def test_a_former_mount_point_that_lists_nothing_is_spared_alone(
    root, local, crawl, tmp_path, esx_home
):
    plugin = write_plugin(
        tmp_path / "mount.py",
        """
        import pluggy

        @esx.hookimpl(wrapper=True)
        def discover(source):
            mounted = os.listdir(source + "/disk")
            return [*(yield), *([esx.Volume(source + "/disk/")] if mounted else [])]
        """,
    )
    write_tree(root, numbered(9) | numbered(2, "disk/"))
    crawl(local, plugins=[plugin])
    empty(root / "disk")
    (root / "0000.txt").unlink()
    report = crawl(local, plugins=[plugin])
    assert (report.exit_code, report.deleted, report.withheld) == (1, 1, 2)
    assert "mount point" in report.problems[0]
    lose_ledgers(esx_home)
    assert crawl(local, plugins=[plugin]).withheld == 2
    assert crawl(local, plugins=[plugin], allow_mass_delete=True).deleted == 2


def test_a_stray_file_does_not_make_a_mount_point_look_mounted(root, local, crawl, tmp_path):
    plugin = write_plugin(
        tmp_path / "mount.py",
        """
        @esx.hookimpl(wrapper=True)
        def discover(source):
            mounted = not os.path.exists(source + "/disk/stray.txt")
            return [*([esx.Volume(source + "/disk/")] if mounted else []), *(yield)]
        """,
    )
    write_tree(root, numbered(9) | numbered(2, "disk/"))
    crawl(local, plugins=[plugin])
    empty(root / "disk")
    write_tree(root, {"disk/stray.txt": "written while the disk was away"})
    assert [crawl(local, plugins=[plugin]).withheld for _ in range(2)] == [2, 2]
    assert crawl(local, plugins=[plugin], allow_mass_delete=True).deleted == 2
    write_tree(root, {"disk/more.txt": "it is an ordinary folder now"})
    crawl(local, plugins=[plugin])
    (root / "disk" / "more.txt").unlink()
    assert crawl(local, plugins=[plugin]).deleted == 1


def test_nothing_is_deleted_after_discover_raised(root, local, crawl, tmp_path):
    plugin = write_plugin(
        tmp_path / "flaky.py",
        """
        @esx.hookimpl
        def discover(source):
            if os.path.exists(source + "/0002.txt"):
                return
            yield esx.Resource(source + "/0000.txt")
            yield esx.Skipped("excluded", source + "/0001.txt")
            raise OSError("the share went away")
        """,
    )
    write_tree(root, numbered(3))
    crawl(local, plugins=[plugin])
    (root / "0002.txt").unlink()
    report = crawl(local, plugins=[plugin], allow_mass_delete=True)
    assert "the share went away" in report.problems[0]
    assert len(local.sources()) == 3


def test_an_export_of_an_emptied_source_leaves_the_earlier_one(root, tmp_path):
    export = tmp_path / "out.ndjson"
    write_tree(root, numbered(3))
    for _ in range(2):
        assert esx.crawl(root, to=export).indexed == 3
    assert set(json.loads(export.read_text().splitlines()[0])) == {"_index", "_id", "_source"}
    empty(root)
    assert esx.crawl(root, to=export).exit_code == 1
    assert len(export.read_text().splitlines()) == 3
    assert esx.crawl(root, to=export, allow_mass_delete=True).ok
    assert export.read_text() == ""


def test_excluding_a_mount_point_is_no_accident(root, local, crawl, tmp_path):
    plugin = write_plugin(
        tmp_path / "mounts.py",
        """
        @esx.hookimpl(wrapper=True)
        def discover(source, job):
            mounts = [] if job.settings.excludes else [esx.Volume(source + "/media/disk/")]
            return [*(yield), *mounts]
        """,
    )
    write_tree(root, numbered(3) | numbered(2, "media/disk/"))
    crawl(local, plugins=[plugin])
    report = crawl(local, plugins=[plugin], settings={"fs.excludes": ["/media"]})
    assert (report.ok, report.deleted) == (True, 2)
