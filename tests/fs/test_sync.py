import hashlib
import json
import os
import shutil
import subprocess
import sys
import time

import pytest
from fs.remotes import unprivileged
from fs.trees import write

from esx import EsxError
from support.programs import needed, posix_only


def test_a_second_run_sends_only_what_changed(root, source, index):
    write(root, ["same.txt", "edited.txt", "gone.txt", "a/x.txt"])
    assert index.crawl(source).indexed == 4
    write(root, {"edited.txt": "restored from an older copy"}, modified=1000)
    (root / "gone.txt").unlink()
    (root / "a").rename(root / "b")
    report = index.crawl(source)
    assert (report.indexed, report.unchanged, report.deleted) == (2, 1, 2)
    assert index.files() == ["b/x.txt", "edited.txt", "same.txt"]


def test_an_edit_that_keeps_size_and_time_is_noticed(root, source, index):
    now = int(time.time()) + 60
    write(root, {"a.txt": "first", "b.txt": "still"}, modified=now)
    index.crawl(source)
    write(root, {"a.txt": "other"}, modified=now)
    report = index.crawl(source)
    assert (report.indexed, report.unchanged) == (1, 1)
    assert sorted(doc["content"] for doc in index.documents().values()) == ["other", "still"]


@pytest.mark.parametrize("lose_state", [False, True])
def test_a_deleted_folder_leaves_the_index(root, source, index, esx_home, lose_state):
    write(root, ["1.txt", "2.txt", "3.txt", "sub/4.txt", "sub/5.txt", "sub/6.txt"])
    index.crawl(source)
    shutil.rmtree(root / "sub")
    if lose_state:
        shutil.rmtree(esx_home)
    assert index.crawl(source).ok
    assert index.files() == ["1.txt", "2.txt", "3.txt"]


def test_an_empty_or_missing_root_deletes_nothing_until_confirmed(root, source, index):
    write(root, [f"{n}.txt" for n in range(100)])
    index.crawl(source)
    shutil.rmtree(root)
    report = index.crawl(source)
    assert report.exit_code == 1 and "There is no folder" in report.problems[0]
    root.mkdir()
    report = index.crawl(source)
    assert report.exit_code == 1 and "--allow-mass-delete" in report.problems[0]
    assert len(index.files()) == 100
    assert index.crawl(source, allow_mass_delete=True).deleted == 100


@pytest.mark.parametrize("mode", [0o000, 0o444])
def test_an_unreadable_folder_keeps_its_documents(root, source, index, esx, mode):
    write(root, ["gone.txt", "stays.txt", "locked/a.txt", "locked/deep/b.txt"])
    index.crawl(source)
    (root / "gone.txt").unlink()
    (root / "locked").chmod(mode)
    with needed():
        command = [*unprivileged(), sys.executable, "-m", "esx", "crawl", source, "--to", index.url]
    done = subprocess.run([*command, "--json"], env=esx.environment(), capture_output=True)
    (root / "locked").chmod(0o755)
    assert index.files() == ["locked/a.txt", "locked/deep/b.txt", "stays.txt"]
    assert done.returncode == 1
    assert "/locked/" in json.loads(done.stdout)["problems"][0]


@posix_only("names are not bytes on Windows")
def test_names_that_are_not_utf8_get_distinct_stable_ids(root, source, index):
    names = [os.fsdecode(b"\xc4.txt"), os.fsdecode(b"\xc5.txt")]
    write(root, [*names, "plain.txt"])
    assert index.crawl(source).ok
    ids = index.documents().keys()
    assert len(ids) == 3
    write(root, dict.fromkeys(names, "edited"))
    assert index.crawl(source).indexed == 2
    assert index.documents().keys() == ids
    for name in names:
        (root / name).unlink()
    assert index.crawl(source).deleted == 2


def test_a_followed_link_whose_target_is_away_keeps_its_documents(root, index, tmp_path):
    write(root, ["a.txt"])
    (root / "disk").symlink_to(write(tmp_path / "disk", ["b.txt"]))
    (root / "never").symlink_to(tmp_path / "never")
    (root / "circle").symlink_to("circle")
    assert index.crawl(root, follow_symlinks=True).ok
    (tmp_path / "disk").rename(tmp_path / "away")
    report = index.crawl(root, follow_symlinks=True)
    assert report.exit_code == 1 and "cannot be followed" in report.problems[0]
    assert index.files() == ["a.txt", "disk/b.txt"]


def test_remove_deleted_false_keeps_what_is_gone(root, index):
    write(root, ["a.txt", "sub/b.txt"])
    index.crawl(root, remove_deleted=False)
    shutil.rmtree(root / "sub")
    assert index.crawl(root, remove_deleted=False).ok
    assert index.files() == ["a.txt", "sub/b.txt"]


def test_a_new_exclusion_deletes_without_reading_the_rest_again(root, index):
    write(root, ["a.txt", "b.tmp", "old/c.txt"])
    index.crawl(root)
    report = index.crawl(root, excludes=["*.tmp", "old"])
    assert (report.indexed, report.deleted, index.files()) == (0, 2, ["a.txt"])


def test_files_that_share_a_name_as_id_are_reported(root, index):
    write(root, ["a/report.txt", "b/report.txt", "c d.txt"])
    report = index.crawl(root, filename_as_id=True)
    assert sorted(index.documents()) == ["c d.txt", "report.txt"]
    [failure] = report.failures
    assert all(f"{name}/report.txt" in str(failure).replace(os.sep, "/") for name in "ab")


@pytest.mark.parametrize("mapping", [None, {"type": "keyword"}])
def test_fscrawlers_own_documents_are_not_doubled(root, index_on_each, tmp_path, mapping):
    index, request = index_on_each, index_on_each.cluster.request
    write(root, ["a.txt"])
    properties = {"path": {"properties": {"real": mapping}}} if mapping else {}
    request("PUT", f"/{index.name}", {"mappings": {"properties": properties}})
    theirs = {"file": {"filename": "a.txt"}, "path": {"real": str(root / "a.txt")}}
    request("PUT", f"/{index.name}/_doc/9e3669d19b675bd57058fd4664205d2a", theirs)
    with pytest.raises(EsxError, match=r"FSCrawler.*To move over.*elasticsearch.index"):
        index.crawl(root)
    assert list(index.documents().values()) == [theirs]
    assert index.crawl(write(tmp_path / "doc", ["b.txt"])).indexed == 1


def test_fscrawlers_json_documents_are_known_by_their_ids(root, index):
    write(root, {"sub/a.json": '{"n": 1}'})
    digest = hashlib.md5(bytes(root / "sub/a.json")).digest()
    theirs = "".join(format(byte, "x") for byte in digest)
    index.cluster.request("PUT", f"/{index.name}/_doc/{theirs}", {"n": 1})
    with pytest.raises(EsxError, match="FSCrawler"):
        index.crawl(root, json_support=True)
