"""Drives and shares, their names, and what a listing leaves out."""

import _winapi
import ctypes
import os
import stat
from pathlib import Path

import pytest
from fs.trees import listed, skipped, write

import esx
from esx.paths import to_path, to_uri
from esx.windows import files
from support.programs import missing


def crawl(*sources, **options):
    return esx.crawl(*sources, workers=1, **options)


def prefixed(path):
    text = str(path)
    return f"\\\\?\\UNC{text[1:]}" if text.startswith("\\") else f"\\\\?\\{text}"


def set_attributes(path, attributes):
    assert ctypes.windll.kernel32.SetFileAttributesW(str(path), attributes)


def test_a_file_has_its_path_url_and_link_and_is_found_by_them(any_root, store):
    write(any_root, {"Año 1/a #1.txt": "quarterly budget", "b.txt": "quarterly plan"})
    file = any_root / "Año 1" / "a #1.txt"
    assert crawl(any_root).indexed == 2
    [document] = [each for each in store.sources() if "budget" in each["content"]]
    assert (document["path"]["real"], document["path"]["virtual"]) == (str(file), "Año 1")
    assert (document["file"]["url"], document["file"]["filename"]) == (file.as_uri(), file.name)
    [hit] = esx.search("budget")
    assert (hit.location, hit.link) == (str(file), file.as_uri())
    assert set(esx.search("quarterly").facets["folder"]) == {str(any_root), str(file.parent)}

    def spellings(path):
        return str(path), str(path).upper(), path.as_posix(), path.as_uri()

    for place in (*spellings(file.parent), f"{file.parent}\\", "Año 1", "AÑO 1\\"):
        assert [each.id for each in esx.search("quarterly", under=[place])] == [hit.id], place
    assert esx.search(f'quarterly under:"{file.parent}"').total == 1
    for place in (*spellings(file), "Año 1\\a #1.txt", "año 1/A #1.TXT"):
        [answer] = esx.why(str(any_root), place)
        assert (answer.state, answer.uri) == ("indexed", str(file)), place
    assert esx.why("Docs", any_root / "none.txt")[0].state == "never seen"
    file.unlink()
    assert crawl(any_root).deleted == 1
    assert esx.why("Docs", file)[0].state == "deleted"


def test_every_spelling_of_a_folder_is_one_source(any_root, store):
    write(any_root, ["a.txt"])
    typed = str(any_root)
    assert crawl(typed.upper()).job == "Docs"
    spellings = [typed.lower(), f"{any_root.as_posix()}/", any_root.as_uri(), f"{typed}\\x\\.."]
    report = crawl(*spellings, prefixed(any_root))
    assert (report.indexed, report.unchanged) == (0, 1)
    [job] = esx.status()
    assert (job.state, len(store.sources())) == ("in sync", 1)


def test_a_folder_keeps_its_ids_when_its_letter_case_changes(root, store):
    write(root, ["a.txt"])
    crawl(root)
    before = set(store.documents())
    renamed = root.rename(root.with_name("away")).rename(root.with_name("DOCS"))
    assert crawl(renamed).unchanged == 1
    assert esx.search("text", under=[str(renamed)]).total == 1
    assert set(store.documents()) == before and len(esx.status()) == 1
    assert esx.why("Docs", renamed / "a.txt")[0].state == "unchanged"


def test_what_esx_writes_is_skipped_in_a_folder_whose_letter_case_changed(root):
    crawl(write(root, ["a.txt"]), to=root / "all.ndjson")
    renamed = root.rename(root.with_name("away")).rename(root.with_name("DOCS"))
    assert crawl(renamed, to=renamed / "all.ndjson").indexed == 1


def test_what_esx_writes_is_skipped_on_a_share_that_leads_elsewhere(shared_root, monkeypatch):
    write(shared_root, {"a.txt": "text", "all.ndjson": "{}"})
    monkeypatch.setenv("ESX_HOME", str(shared_root / "state"))
    assert crawl(shared_root, to=shared_root / "all.ndjson").indexed == 1


def test_a_file_or_folder_may_change_only_its_letter_case(root, store):
    crawl(write(root, ["a.txt", "sub/b.txt"]))
    for name in ("a.txt", "sub"):
        # In one step, Wine would change nothing.
        (root / name).rename(root / "away").rename(root / name.upper())
    assert crawl(root).ok and sorted(store.texts(root)) == ["A.TXT", "SUB/b.txt"]


def test_the_root_of_a_drive_is_a_source():
    if not (drive := os.environ.get("ESX_TEST_DRIVE")):
        missing("this test needs an empty drive: name one in ESX_TEST_DRIVE")
    write(Path(f"{drive}\\"), ["a.txt"])
    report = crawl(f"{drive.lower()}\\", drive, f"{drive}/")
    assert (report.indexed, report.job) == (1, drive[0])
    assert esx.why(report.job, f"{drive}\\A.txt")[0].state == "indexed"
    assert esx.search("text", under=[f"{drive}\\"])[0].location == f"{drive}\\a.txt"


def test_the_root_of_a_share_is_a_source(shared_root):
    write(shared_root, ["a.txt"])
    inside = shared_root.relative_to(shared_root.anchor)
    report = crawl(shared_root.anchor, settings={"fs.includes": [f"{inside}\\*"]})
    assert (report.indexed, report.job) == (1, shared_root.drive.rpartition("\\")[2])
    assert esx.search("text")[0].location == str(shared_root / "a.txt")


def test_long_paths_and_reserved_names_are_read_and_explained(any_root, store):
    deep = "/".join(["a long name for a folder"] * 14)
    names = ["nul", "con.txt", "aux/COM1.txt", "dot./a.txt", "space .txt ", f"{deep}/deep.txt"]
    write(Path(prefixed(any_root)), names)
    assert crawl(any_root).indexed == len(names)
    paths = {name: f"{any_root}\\" + name.replace("/", "\\") for name in names}
    found = {each["path"]["real"]: each["content"].strip() for each in store.sources()}
    assert found == {paths[name]: f"text of {name!a}" for name in names}
    for path in paths.values():
        assert esx.why("Docs", path)[0].state == "indexed", path
        # Wine would open some of these without the prefix.
        assert to_path(to_uri(path)) == prefixed(path)
    assert crawl(any_root).unchanged == len(names)
    assert crawl(paths[names[-1]], name="one").indexed == 1


def test_hidden_and_system_files_are_skipped_unless_wanted(root):
    write(root, ["a.txt", "secret.txt", "Thumbs.db", "AppData/b.txt", "With an icon/c.txt"])
    for name in ("secret.txt", "AppData"):
        set_attributes(root / name, stat.FILE_ATTRIBUTE_HIDDEN)
    for name in ("Thumbs.db", "With an icon"):
        set_attributes(root / name, stat.FILE_ATTRIBUTE_SYSTEM)
    assert listed(root) == ["With an icon/c.txt", "a.txt"]
    assert skipped(root) == {
        "secret.txt": "hidden (fs.hidden includes it)",
        "AppData/": "hidden (fs.hidden includes it)",
        "Thumbs.db": "a system file (fs.hidden includes it)",
    }
    assert len(listed(root, hidden=True)) == 5
    assert listed(root / "AppData") == ["b.txt"]
    assert len(listed(root / "secret.txt")) == 1
    assert len(listed(root, root / "AppData", root / "secret.txt")) == 4


def test_patterns_may_have_backslashes_and_spell_out_the_root(root):
    write(root, ["a.txt", "old/b.txt", "new/drafts/c.txt", "new/d.txt"])
    excludes = [f"{root}\\old".lower(), "new\\drafts\\*"]
    assert listed(root, excludes=excludes) == ["a.txt", "new/d.txt"]


def test_a_listing_of_many_pages_agrees_with_each_files_own_status(root):
    names = [f"{number:0150}" for number in range(400)]
    write(Path(prefixed(root)), names)
    entries, path = dict(files.entries_of(str(root))), prefixed(root / names[7])
    assert sorted(entries) == names
    assert entries[names[7]] == files.status_of(path)
    assert entries[names[7]].st_mtime_ns == os.stat(path).st_mtime_ns


@pytest.mark.parametrize(
    ("tag", "kind"),
    [
        (stat.IO_REPARSE_TAG_MOUNT_POINT, stat.S_IFLNK),
        (stat.IO_REPARSE_TAG_SYMLINK, stat.S_IFLNK),
        pytest.param(0x9000601A, stat.S_IFDIR, id="OneDrive"),
    ],
)
def test_only_a_reparse_point_that_leads_elsewhere_is_a_link(tag, kind):
    attributes = stat.FILE_ATTRIBUTE_DIRECTORY | stat.FILE_ATTRIBUTE_REPARSE_POINT
    entry = files._ENTRY.pack(0, 0, 0, 0, 0, attributes, 2, tag) + "j".encode("utf-16-le")
    assert [(name, each.st_mode) for name, each in files._unpacked(entry)] == [("j", kind)]


def test_a_junction_is_a_link(root, tmp_path):
    write(root, ["a.txt"])
    write(tmp_path / "outside", ["b.txt"])
    try:
        _winapi.CreateJunction(str(tmp_path / "outside"), str(root / "out"))
    except OSError as error:
        pytest.skip(f"Wine cannot make a junction: {error.strerror}")
    _winapi.CreateJunction(str(root), str(root / "loop"))
    assert listed(root) == ["a.txt"]
    assert skipped(root)["out"].startswith("a symbolic link")
    assert listed(root, follow_symlinks=True) == ["a.txt", "out/b.txt"]
