"""What a listing proves when folders are locked, unmounted, very deep or changing under it."""

import json
import os
import subprocess
import sys
from contextlib import closing

import pytest
from fs.remotes import unprivileged
from fs.trees import YEAR_2010, listing, write

import esx_fs
from esx import Incomplete, Resource
from esx.config.assemble import assemble
from esx.folders.walk import Walk
from support.programs import needed, posix_only, require, skip_on_windows


@pytest.fixture
def crawl_as_user(any_source, index, esx):
    def crawl():
        with needed():
            command = [*unprivileged(), sys.executable, "-m", "esx", "crawl", any_source]
        command += ["--to", index.url, "--json", "--workers", "1"]
        done = subprocess.run(command, env=esx.environment(), capture_output=True)
        return done.returncode, json.loads(done.stdout)

    return crawl


@pytest.fixture
def mount():
    """Mounts a small disk, and gives the function that unmounts it."""
    skip_on_windows("Wine cannot mount a disk")
    mounted = []

    def unmount(folder):
        subprocess.run([require("umount"), "-l", folder], check=True)
        mounted.remove(folder)

    def mount(folder):
        folder.mkdir(parents=True, exist_ok=True)
        command = [require("mount"), "-t", "tmpfs", "-o", "size=4m", "none", folder]
        if subprocess.run(command, capture_output=True).returncode:
            pytest.skip("this user may not mount a disk")
        mounted.append(folder)
        return lambda: unmount(folder)

    yield mount
    for folder in mounted[::-1]:
        unmount(folder)


def test_a_locked_folder_is_withdrawn_after_three_runs(root, index, crawl_as_user):
    write(root, ["a.txt", "locked/b.txt", "locked/deep/c.txt", "never/d.txt"])
    (root / "never").chmod(0)
    code, report = crawl_as_user()
    assert code == 0 and "never" in json.dumps(report)
    (root / "locked").chmod(0)
    for _ in range(2):
        assert (crawl_as_user()[0], len(index.files())) == (1, 3)
    crawl_as_user()
    assert index.files() == ["a.txt"]
    (root / "locked").chmod(0o755)
    assert (crawl_as_user()[0], len(index.files())) == (0, 3)
    (root / "never").chmod(0o755)


def test_a_remote_file_that_is_made_private_is_tried_again(root, over_ssh, index):
    url = over_ssh(write(root, ["a.txt", "b.txt"]))
    index.crawl(url)
    (root / "a.txt").chmod(0)
    report = index.crawl(url)
    assert (report.failed, report.unchanged) == (1, 1)


@pytest.mark.parametrize("place", ["inner/disk", ""])
@pytest.mark.parametrize("stray", [[], ["stray.txt"]])
def test_an_unmounted_disk_keeps_its_documents(root, source, index, mount, place, stray):
    write(root, ["a.txt", "b.txt", "c.txt"] if place else [])
    write(root / place, stray)
    unmount = mount(root / place)
    write(root / place, ["1.txt", "2.txt", "sub/3.txt"])
    index.crawl(source)
    (root / place / "1.txt").unlink()
    assert index.crawl(source).deleted == 1
    unmount()
    for _ in range(2):
        report = index.crawl(source)
        assert (report.deleted, report.exit_code) == (0, 1)
        assert "--allow-mass-delete" in report.problems[0]
    assert index.crawl(source, allow_mass_delete=True).deleted == 2
    assert index.crawl(source).ok


def test_a_disk_that_is_mounted_later_is_known_too(root, source, index, mount):
    write(root, ["a.txt", "disk/stray.txt"])
    os.utime(root / "disk", (YEAR_2010, YEAR_2010))
    index.crawl(source)
    unmount = mount(root / "disk")
    write(root, ["disk/b.txt"])
    index.crawl(source)
    unmount()
    assert index.crawl(source).exit_code == 1
    assert "disk/b.txt" in index.files()


def test_a_large_plain_folder_may_be_emptied(root, source, index):
    write(root, [f"{folder}/{n}.txt" for folder in "abc" for n in range(21)])
    index.crawl(source, index_content=False)
    for path in (root / "a").iterdir():
        path.unlink()
    report = index.crawl(source, index_content=False)
    assert (report.deleted, report.ok) == (21, True)


def test_a_disk_that_goes_during_the_walk_proves_nothing(root, source, mount):
    unmount = mount(root / "disk")
    write(root, ["disk/sub/a.txt"])
    with closing(assemble([source])[0]) as job:
        items = esx_fs.discover(source, job)
        next(items)
        unmount()
        assert Incomplete(f"{source}/disk/", "was unmounted while the crawl ran") in list(items)


@pytest.mark.parametrize("aged", [False, True])
@pytest.mark.parametrize("moved", ["m/n/o/a.txt", "m/n/o"])
def test_what_moves_into_a_folder_already_listed_is_found(root, any_source, moved, aged):
    write(root, ["first.txt", "m/n/o/a.txt"])
    if aged:
        os.utime(root, (YEAR_2010, YEAR_2010))
    with closing(assemble([any_source])[0]) as job:
        [source] = job.sources
        items = (i for i in esx_fs.discover(source, job) if isinstance(i, Resource))
        assert next(items).uri == f"{source}/first.txt"
        (root / moved).rename(root / "moved")
        expected = "moved" if moved.endswith(".txt") else "moved/a.txt"
        assert [item.uri for item in items] == [f"{source}/{expected}"]


@pytest.mark.parametrize("known", [False, True])
def test_a_file_that_moves_over_one_already_listed_is_read(
    root, any_source, index, monkeypatch, known
):
    def move_meanwhile(walk, folder, *rest):
        yield from visit(walk, folder, *rest)
        if folder.virtual == "/" and (root / "m/n/o/a.txt").exists():
            (root / "m/n/o/a.txt").replace(root / "first.txt")

    write(root, {"first.txt": "old", "other.txt": "same", "m/n/o/a.txt": "the moved one"})
    if known:
        index.crawl(any_source)
    visit = Walk._visit
    monkeypatch.setattr(Walk, "_visit", move_meanwhile)
    assert index.crawl(any_source).ok
    texts = {d["file"]["filename"]: d["content"] for d in index.documents().values()}
    assert texts == {"first.txt": "the moved one", "other.txt": "same"}
    assert index.crawl(any_source).indexed == 0


def test_a_marker_in_a_bare_mount_point_deletes_nothing(root, index, mount):
    write(root, ["a.txt", "disk/.fscrawlerignore"])
    unmount = mount(root / "disk")
    write(root, ["disk/b.txt"])
    index.crawl(root)
    unmount()
    assert not index.crawl(root).ok and index.files() == ["a.txt", "disk/b.txt"]


def test_a_folder_that_never_rests_does_not_hold_up_the_walk(root):
    write(root, ["0.txt"])
    with closing(assemble([str(root)])[0]) as job:
        for count, _ in enumerate(esx_fs.discover(root.as_posix(), job), 1):
            write(root, [f"{count}.txt"])
            os.utime(root, (count, count))
            assert count < 10


@posix_only("Wine is bound by the longest path of its host")
def test_folders_past_the_limit_of_depth_are_refused(root):
    descriptor = os.open(root, os.O_RDONLY)
    for depth in range(1, 5001):
        os.mkdir("d", dir_fd=descriptor)
        descriptor, outer = os.open("d", os.O_RDONLY, dir_fd=descriptor), descriptor
        os.close(outer)
        if depth in (1000, 5000):
            os.close(os.open("a.txt", os.O_CREAT, dir_fd=descriptor))
    os.close(descriptor)
    try:
        items = listing(root)
    finally:
        # Python's own removal is recursive.
        subprocess.run(["rm", "-rf", root / "d"], check=True)
    assert [i.uri for i in items if isinstance(i, Resource)] == [f"{root}/{'d/' * 1000}a.txt"]
    [gap] = (item for item in items if isinstance(item, Incomplete))
    assert "more than 1,000 folders deep" in gap.reason and not gap.expected
