"""Paths as shells, other programs and job files hand them over."""

import pytest
from fs.trees import listing, write

import esx
from esx.escapes import shell_word


def test_a_folder_is_found_however_another_program_spells_it(any_root):
    write(any_root, ["a.txt"])
    typed, url = str(any_root), any_root.as_uri()
    spellings = [f'{typed}"', f"Microsoft.PowerShell.Core\\FileSystem::{typed}"]
    if typed.startswith("\\"):
        spellings += [url.replace("//", "/////"), f"\\\\.\\UNC{typed[1:]}"]
    else:
        doubled = any_root.as_posix().replace("/", "//")
        spellings += [url.replace("///", "/"), f"\\\\.\\{typed}", doubled]
    assert esx.crawl(*reversed(spellings), workers=1).indexed == 1
    for place in spellings:
        assert esx.search("text", under=[place]).total == 1, place
        assert esx.why("Docs", place)[0].state == "folder", place
        if "//" in place or not place.startswith("file:"):
            assert [each.uri for each in listing(url=place)] == [f"{any_root.as_posix()}/a.txt"]


def test_what_a_shell_left_undone_is_refused_with_its_cause(root):
    with pytest.raises(esx.UsageError, match="closing quote") as raised:
        esx.crawl(f'{root}" --to https://ada:hunter22@127.0.0.1/docs')
    assert "hunter22" not in str(raised.value)
    with pytest.raises(esx.UsageError, match=r"fs\.includes"):
        esx.crawl(root / "*.txt")


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_a_job_file_may_be_saved_by_notepad_or_powershell(root, esx, store, encoding):
    write(root, ["año.txt", "old/tmp/b.txt"])
    text = f"to: local\nfs:\n  url: {root}\\\n  excludes: [old\\tmp]\n"
    (job := root.parent / "jobs/docs/_settings.yaml").parent.mkdir(parents=True)
    job.write_text(text, encoding)
    assert esx("run", "jobs/docs", "--loop", 1).returncode == 0
    assert list(store.texts(root)) == ["año.txt"]


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("a.yaml", r'fs: {url: Docs, excludes: ["old\tmp"]}'),
        ("a.yaml", r'fs: {url: "C:\Projects"}'),
        ("a.yaml", r'fs: {url: "C:\docs"}'),
        ("a.yaml", r'fs: {url: "C:\Users"}'),
        ("a.json", r'{"fs": {"url": "C:\users"}}'),
        ("a.json", r'{"fs": {"url": "Docs"}, "to": "out\new.ndjson"}'),
    ],
)
def test_a_backslash_that_was_read_as_an_escape_is_refused(root, name, text):
    (job := root.parent / name).write_text(text)
    with pytest.raises(esx.UsageError, match="must be doubled"):
        esx.crawl(job_file=job, to="local", workers=1)


def test_a_command_to_paste_is_quoted_for_both_shells():
    words = map(shell_word, ["año", "My Docs", "C:\\a.ndjson", "C:\\it's $5"])
    assert list(words) == ["año", '"My Docs"', "C:\\a.ndjson", "'C:\\it''s $5'"]
