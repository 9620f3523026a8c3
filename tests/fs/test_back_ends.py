import errno
import json
import threading
import zipfile
from urllib.parse import urlsplit

import pytest
from fs.trees import export, listed, listing, write
from fsspec.implementations.memory import MemoryFileSystem
from fsspec.registry import _registry
from pyftpdlib.authorizers import DummyAuthorizer
from pyftpdlib.filesystems import AbstractedFS
from pyftpdlib.handlers import FTPHandler
from pyftpdlib.ioloop import IOLoop
from pyftpdlib.servers import FTPServer

from esx import EsxError, UsageError, crawl

LOGIN = {"username": "ada", "password": "s3cret-word"}


@pytest.fixture
def ftp(root):
    """The address of a server for the root. It refuses to list a folder that holds `refuse`."""

    class Files(AbstractedFS):
        def listdir(self, path):
            if "refuse" in (names := super().listdir(path)):
                raise PermissionError(errno.EACCES, "Permission denied")
            return names

    class Handler(FTPHandler):
        authorizer = DummyAuthorizer()
        abstracted_fs = Files
        auth_failed_timeout = 0.01

    Handler.authorizer.add_user(*LOGIN.values(), str(root))
    server, done = FTPServer(("127.0.0.1", 0), Handler, IOLoop()), threading.Event()

    def serve():
        while not done.is_set():
            server.serve_forever(timeout=0.02, blocking=False)

    (thread := threading.Thread(target=serve)).start()
    yield f"127.0.0.1:{server.address[1]}"
    done.set()
    thread.join()
    server.close_all()


def write_zip(path, names):
    with zipfile.ZipFile(path, "w") as archive:
        for name, text in names.items():
            archive.writestr(zipfile.ZipInfo(name, (2010, 1, 1, 0, 0, 0)), text)
    return path


def test_an_ftp_folder_is_kept_in_step(root, ftp, index):
    write(root, ["a.txt", "b [1].txt", "sub/c.txt", "sub/d.txt", ".hidden"])
    (root / "empty").mkdir()
    url = f"ftp://{ftp}/"
    assert index.crawl(url, storage_options=LOGIN).indexed == 4
    write(root, {"a.txt": "edited"}, modified=1_300_000_000)
    (root / "sub/c.txt").unlink()
    report = index.crawl(url, storage_options=LOGIN)
    assert (report.indexed, report.unchanged, report.deleted, report.ok) == (1, 2, 1, True)
    [hit] = index.search({"match": {"content": "edited"}})
    assert hit["_source"]["file"]["url"] == f"ftp://{ftp}/a.txt"
    assert hit["_source"]["file"]["last_modified"] == "2011-03-13T07:06:40.000Z"


def test_an_ftp_folder_that_is_refused_keeps_its_documents(root, ftp, index):
    write(root, ["a.txt", "sub/b.txt"])
    index.crawl(f"ftp://{ftp}", storage_options=LOGIN)
    write(root, ["sub/refuse"])
    assert index.crawl(f"ftp://{ftp}", storage_options=LOGIN).exit_code == 1
    assert index.files() == ["a.txt", "sub/b.txt"]


def test_an_ftp_login_may_be_in_the_url_or_the_server_section(root, ftp):
    write(root, ["sub/a.txt"])
    expected = [f"ftp://{ftp}/sub/a.txt"]
    assert [item.uri for item in listing(f"ftp://ada:s3cret-word@{ftp}/sub/")] == expected
    server = LOGIN | {"protocol": "ftp", "hostname": "127.0.0.1", "port": ftp.partition(":")[2]}
    found = listing(url="/sub", **{f"server.{key}": value for key, value in server.items()})
    assert [item.uri for item in found] == expected
    with pytest.raises(UsageError, match="refused the login"):
        listing(f"ftp://ada:wrong@{ftp}/")


def test_a_zip_file_is_crawled_as_a_folder(tmp_path, index):
    path = write_zip(tmp_path / "a.zip", {"a.txt": "one", "sub/": "", "sub/b.txt": "two"})
    assert index.crawl(f"zip://::{path}").indexed == 2
    assert listed(f"zip://sub::{path.as_posix()}") == ["b.txt"]
    write_zip(path, {"a.txt": "uno", "sub/b.txt": "two"})
    report = index.crawl(f"zip://::{path}")
    assert (report.indexed, report.unchanged, index.files()) == (1, 1, ["a.txt", "sub/b.txt"])
    path.write_bytes(b"damaged")
    assert index.crawl(f"zip://::{path}").exit_code == 1
    assert len(index.files()) == 2


def test_a_password_in_a_chained_url_reaches_only_the_server(root, ftp, tmp_path):
    write_zip(root / "a.zip", {"sub/a.txt": "inside"})
    report, documents = export(f"zip://sub::ftp://ada:s3cret-word@{ftp}/a.zip", tmp_path)
    assert documents["a.txt"]["content"] == "inside"
    assert "s3cret" not in json.dumps([documents, report.as_dict()])


def test_a_missing_archive_is_named(tmp_path):
    with pytest.raises(EsxError, match=r"There is no folder or file zip://::.*/none.zip"):
        crawl(f"zip://::{tmp_path}/none.zip")


def test_a_missing_back_end_names_its_package():
    with pytest.raises(UsageError, match="pip install gcsfs"):
        listing("gs://bucket/folder", storage_options={"endpoint_url": "http://127.0.0.1:1"})


def test_an_azure_container_is_no_login(monkeypatch):
    class Azure(MemoryFileSystem):
        """Reads a URL as adlfs does."""

        protocol, store, pseudo_dirs = "abfs", {}, [""]

        @classmethod
        def _strip_protocol(cls, path):
            parts = urlsplit(path)
            return f"/{parts.username}{parts.path}" if parts.scheme else path.rstrip("/")

    monkeypatch.setitem(_registry, "abfs", Azure)
    Azure().pipe({"/scans/2024/a.txt": b"scanned", "/pay/2024/b.txt": b"paid"})
    url = "abfs://scans@acme.dfs.core.windows.net/2024"
    assert [item.uri for item in listing(url)] == [f"{url}/a.txt"]


def test_keys_with_empty_parts_are_listed_in_any_object_store(monkeypatch):
    class Store(MemoryFileSystem):
        """Like gcsfs and adlfs, it shows such keys only when all are listed."""

        protocol, store, pseudo_dirs = "gs", {}, [""]

        @classmethod
        def _strip_protocol(cls, path):
            return path.removeprefix("gs://").rstrip("/")

        def find(self, path, detail):
            return {key: self.info(key) for key in self.store}

    monkeypatch.setitem(_registry, "gs", Store)
    keys = ["a.txt", "d/a.txt", "d//a.txt", "d///e/b.txt"]
    Store().pipe({f"scans/{key}": b"text" for key in keys})
    assert sorted(i.uri for i in listing("gs://scans")) == sorted(f"gs://scans/{k}" for k in keys)


@pytest.mark.parametrize("refused", [["MLSD"], ["MLSD", "MDTM"]])
def test_an_edit_within_the_minute_is_seen_on_an_old_ftp_server(root, ftp, monkeypatch, refused):
    def versions():
        return {i.uri[-3:]: i.version for i in listing(f"ftp://{ftp}/", storage_options=LOGIN)}

    known = {name: it for name, it in FTPHandler.proto_cmds.items() if name not in refused}
    monkeypatch.setattr(FTPHandler, "proto_cmds", known)
    write(root, ["old"])
    write(root, ["new"], modified=None)
    first, second = versions(), versions()
    assert first["old"] == second["old"] and first["new"] != second["new"]
