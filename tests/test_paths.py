"""Paths, URIs and URLs. What only Windows can show is in tests/windows."""

import os
import sys

import pytest

from esx import paths


@pytest.mark.parametrize(
    ("path", "uri", "url"),
    [
        ("/srv/a b#1.pdf", "/srv/a b#1.pdf", "file:///srv/a%20b%231.pdf"),
        ("/srv/a\\b", "/srv/a\\b", "file:///srv/a%5Cb"),
        ("c:\\Docs\\é 1.pdf", "C:/Docs/é 1.pdf", "file:///C:/Docs/%C3%A9%201.pdf"),
        ("C:\\", "C:/", "file:///C:/"),
        ("\\\\?\\C:\\docs\\nul", "C:/docs/nul", "file:///C:/docs/nul"),
        ("\\\\Files\\Share\\A.pdf", "//files/share/A.pdf", "file://files/share/A.pdf"),
        ("\\\\?\\UNC\\files\\share\\", "//files/share", "file://files/share"),
    ],
)
def test_a_path_of_any_system_has_one_uri_and_one_url(path, uri, url):
    assert paths.to_uri(path) == paths.to_uri(uri) == uri
    assert paths.to_url(uri) == url
    if paths.is_local(uri):
        assert paths.from_url(url) == uri


@pytest.mark.parametrize("uri", ["ssh://host/a\\b", "c://host/a", "urn:a:b", "a/b", "", "C:a"])
def test_what_is_no_absolute_path_is_left_alone(uri):
    assert not paths.is_local(uri)
    assert paths.to_uri(uri) == paths.to_path(uri) == paths.native_path(uri) == uri


@pytest.mark.skipif(sys.platform != "linux", reason="needs a disk that tells letter case apart")
def test_folders_that_differ_only_in_letter_case_stay_apart(tmp_path):
    for name in ("docs", "DOCS"):
        (tmp_path / name).mkdir()
    for name in ("docs", "DOCS", "Docs"):
        assert paths.real_uri(str(tmp_path / name)) == os.path.realpath(tmp_path / name)


@pytest.mark.skipif(sys.platform == "win32", reason="links need a privilege there")
def test_remembered_folders_change_no_real_uri(tmp_path, monkeypatch):
    (tmp_path / "folder").mkdir()
    (tmp_path / "folder/a.xml").touch()
    (tmp_path / "linked").symlink_to("folder")
    (tmp_path / "folder/b.xml").symlink_to("../linked/a.xml")
    monkeypatch.chdir(tmp_path)
    typed = ["/", ".", "linked", "linked/", "linked/a.xml", "linked/b.xml", "linked/../none/c.xml"]
    typed.append(f"/{tmp_path}/folder")
    folders = {}
    assert [paths.real_uri(path, folders) for path in typed] == list(map(paths.real_uri, typed))
