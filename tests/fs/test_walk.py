import os
import subprocess
import sys
import time
import unicodedata
from types import SimpleNamespace

import psutil
import pytest
from fs.trees import export, listed, listing, skipped, write

import esx_fs
from esx import Incomplete, UsageError, Volume, crawl
from esx.config.assemble import assemble
from support.programs import WINDOWS, posix_only


def test_includes_and_excludes_work_as_in_the_manual(root, source):
    write(root, ["a.doc", "B.PDF", "c.txt", "Resume_david.pdf", "deep/d.pdf", "resumes/e.pdf"])
    patterns = {"includes": ["*.doc", "*.pdf"], "excludes": ["resume*"]}
    assert listed(source, **patterns) == ["B.PDF", "a.doc", "deep/d.pdf"]
    assert skipped(source, **patterns) == {
        "c.txt": "does not match *.doc or *.pdf (fs.includes)",
        "Resume_david.pdf": "excluded by the pattern resume* (fs.excludes)",
        "resumes/": "excluded by the pattern resume* (fs.excludes)",
    }


@pytest.mark.parametrize(
    ("pattern", "left_out"),
    [
        ("OLD", ["old/a.txt", "x/old/b.txt", "y/old"]),
        ("old/", ["old/a.txt", "x/old/b.txt"]),
        ("/old", ["old/a.txt"]),
        ("./old/*", ["old/a.txt"]),
        ("{root}/x/old", ["x/old/b.txt"]),
        ("x/old", ["x/old/b.txt"]),
        ("*/old/*", ["old/a.txt", "x/old/b.txt"]),
        ("**/b.*", ["x/old/b.txt"]),
        ("old/**/*.txt", ["old/a.txt", "x/old/b.txt"]),
        ("/x/**/b.txt", ["x/old/b.txt"]),
        ("{{a,b}}.{{txt,doc}}", ["old/a.txt", "x/old/b.txt"]),
        ("{root}/{{x,y}}/**/old", ["x/old/b.txt", "y/old"]),
        ("[ab].txt", ["old/a.txt", "x/old/b.txt"]),
        ("r [1].txt", ["r [1].txt"]),
        (unicodedata.normalize("NFD", "ÉTÉ*"), ["été.txt"]),
        ("docs", []),
    ],
)
def test_a_pattern_matches_names_or_paths(root, pattern, left_out):
    names = ["old/a.txt", "x/old/b.txt", "y/old", "r [1].txt", "été.txt"]
    write(root, names)
    assert listed(root, excludes=[pattern.format(root=root)]) == sorted({*names} - {*left_out})


def test_braces_in_a_pattern_may_be_those_of_a_name(root):
    write(root, ["{a,b}.txt", "{c}.txt", "c.txt"])
    assert listed(root, excludes=["{a,b}.txt", "{c}.txt"]) == ["c.txt"]


def test_an_include_can_name_a_folder_but_an_extension_never_does(root):
    write(root, ["reports/2020/a", "v1.2/README", "v1.2/b.txt", "c"])
    assert listed(root, includes=["Reports"]) == ["reports/2020/a"]
    assert listed(root, includes=["*.*"]) == ["v1.2/b.txt"]
    assert listed(root, includes=["/v1.2/*"]) == ["v1.2/README", "v1.2/b.txt"]


def test_hidden_files_and_clutter_are_skipped_with_a_reason(root, source):
    clutter = ["~$a.docx", ".~lock.a.odt#", "$RECYCLE.BIN/x.txt", ".Trash-1000/y.txt"]
    write(root, ["a.txt", ".env", ".ssh/id", "recycler", *clutter])
    assert listed(source) == ["a.txt", "recycler"]
    reasons = skipped(source)
    assert "fs.hidden" in reasons[".env"] and "fs.hidden" in reasons[".ssh/"]
    assert listed(source, hidden=True) == [".env", ".ssh/id", "a.txt", "recycler"]
    assert listed(source, hidden=True, excludes=[".ssh"]) == [".env", "a.txt", "recycler"]


@posix_only("no folder holds a pipe on Windows")
def test_a_pipe_is_skipped(root, source):
    os.mkfifo(root / "pipe")
    assert skipped(source) == {"pipe": "not a regular file"}


def test_own_state_and_output_are_never_indexed(root, monkeypatch):
    monkeypatch.setenv("ESX_HOME", str(root / "state"))
    write(root, ["a.txt"])
    if not WINDOWS:
        (root / "peek").symlink_to(root / "state")
    for _ in range(2):
        report = crawl(root, to=root / "out.ndjson", settings={"fs.follow_symlinks": True})
        assert (report.indexed, report.ok) == (1, True)


def test_ignore_above_skips_larger_files(root, source):
    write(root, {"fits.txt": "x" * 1024, "large.txt": "x" * 1025})
    assert skipped(source, ignore_above="1kb") == {"large.txt": "larger than 1kb (fs.ignore_above)"}


@pytest.mark.parametrize("follow", [False, True])
def test_looping_links_give_one_document(root, source, follow):
    write(root, ["d/a.txt"])
    (root / "d/loop").symlink_to("..")
    (root / "d/self").symlink_to(".")
    (root / "above").symlink_to("..")
    write(root.parent, ["outside.txt"])
    assert listed(source, follow_symlinks=follow) == ["d/a.txt"]


def test_followed_links_name_each_file_once(root, source, tmp_path):
    write(root, ["real/a.txt", ".store/b.txt"])
    outside = write(tmp_path / "outside", ["sub/c.txt", "d.txt"])
    lone = write(tmp_path / "lone", ["e.txt"])
    links = {
        "alias": root / "real",
        "a-again.txt": root / "real/a.txt",
        "b.txt": root / ".store/b.txt",
        "1-sub": outside / "sub",
        "2-all": outside,
        "0-d.txt": outside / "d.txt",
        "e1.txt": lone / "e.txt",
        "e2.txt": lone / "e.txt",
    }
    for name, target in links.items():
        (root / name).symlink_to(target)
    assert listed(source) == ["real/a.txt"]
    assert "fs.follow_symlinks" in skipped(source)["alias"]
    expected = ["1-sub/c.txt", "2-all/d.txt", "b.txt", "e1.txt", "real/a.txt"]
    assert listed(source, follow_symlinks=True) == expected


def test_nested_sources_list_each_file_once(root):
    write(root, ["a.txt", "sub/b.txt", ".private/c.txt"])
    (root / "link").symlink_to(root / ".private")
    others = [root / "sub", root / "a.txt", root / ".private"]
    for follow in (False, True):
        found = listed(root, *others, follow_symlinks=follow)
        assert found == [".private/c.txt", "a.txt", "sub/b.txt"]


def test_a_link_around_another_source_leaves_its_files_to_it(root, tmp_path):
    outer = write(tmp_path / "outer", ["a.txt", "inner/b.txt"])
    (root / "link").symlink_to(outer)
    found = listed(root, outer / "inner", follow_symlinks=True)
    assert found == [f"{outer}/inner/b.txt", "link/a.txt"]


def test_a_source_may_be_one_file_even_a_hidden_one(root, source, tmp_path):
    write(root, [".notes.txt", "other.txt"])
    _, documents = export(f"{source}/.notes.txt", tmp_path)
    assert list(documents) == [".notes.txt"]
    assert documents[".notes.txt"]["path"]["virtual"] == ""


def test_a_source_may_be_a_file_url(root):
    folder = write(root / "a b#c", ["x.txt"])
    path = folder.as_posix()
    for url in (folder.as_uri(), f"file://{folder}", f"FILE://localhost/{path.lstrip('/')}/"):
        assert [item.uri for item in listing(url)] == [f"{path}/x.txt"]


def test_a_missing_source_is_a_usage_error(source):
    with pytest.raises(UsageError, match=r"There is no folder or file .*docs.nowhere"):
        listing(f"{source}/nowhere")


@pytest.mark.parametrize(
    ("url", "message"),
    [
        ("nonsense://127.0.0.1/x", "No fsspec back end is known for nonsense://"),
        ("http://127.0.0.1/x", "--connector web"),
        ("zip://::ssh://127.0.0.1/a.zip", "SSH cannot be chained"),
        ("ssh://127.0.0.1:port/x", "ssh://USER@HOST:PORT/PATH"),
    ],
)
def test_a_url_that_cannot_work_is_refused(url, message):
    with pytest.raises(UsageError, match=message):
        listing(url)


def test_a_recent_coarse_time_is_not_trusted(root, source):
    def versions():
        return {item.uri[-3:]: item.version for item in listing(source)}

    write(root, ["old"])
    # As from a server whose clock runs a little fast.
    write(root, ["new"], modified=int(time.time()) + 60)
    first, second = versions(), versions()
    assert first["old"] == second["old"]
    assert first["new"] != second["new"]


@posix_only("a disk on a folder is a link on Windows")
def test_a_mount_point_is_announced_even_on_the_same_device(root, monkeypatch):
    write(root, ["bound/a.txt", "plain/b.txt"])
    table = [SimpleNamespace(mountpoint=str(root / "bound"), fstype="ext4", opts="rw")]
    monkeypatch.setattr(psutil, "disk_partitions", lambda all: table)
    assert [item for item in listing(root) if isinstance(item, Volume)] == [
        Volume(f"{root}/bound/")
    ]


def test_a_folder_that_vanishes_during_the_walk_proves_nothing(root):
    write(root, ["a/1.txt", "b/2.txt"])
    items = esx_fs.discover(root.as_posix(), assemble([str(root)])[0])
    first = next(items)
    other = root / ("b" if first.uri.endswith("1.txt") else "a")
    other.rename(root.parent / "away")
    [gap] = items
    assert isinstance(gap, Incomplete) and gap.expected
    assert (gap.scope, gap.reason) == (f"{other.as_posix()}/", "removed while the crawl ran")


def test_a_local_crawl_imports_no_remote_library():
    code = "import sys, esx_fs; print({'fsspec', 'asyncssh', 'psutil'} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", code], text=True) == "set()\n"
