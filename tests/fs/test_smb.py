from contextlib import closing

import pytest
import smbclient
from fs.remotes import Relay
from fs.trees import export, listing, write

from esx import EsxError, UsageError
from esx.config.assemble import assemble


@pytest.fixture
def colleague(samba):
    """Opens a file of the share, over a connection of its own."""
    connections = {}
    login = {"username": samba.user, "password": samba.password, "port": samba.port}
    yield lambda name, **options: smbclient.open_file(
        rf"\\127.0.0.1\files\{name}", connection_cache=connections, **login, **options
    )
    smbclient.reset_connection_cache(connection_cache=connections)


def test_a_share_is_kept_in_step(root, samba, index):
    large = "word " * 500_000
    write(root, {"a.txt": "one", "é #.txt": "two", "sub/large.txt": large})
    assert index.crawl(samba.url(), indexed_chars=-1).indexed == 3
    assert max(len(d["content"].split()) for d in index.documents().values()) == 500_000
    write(root, {"a.txt": "uno"}, modified=1_300_000_000)
    (root / "sub/large.txt").unlink()
    report = index.crawl(samba.url(), indexed_chars=-1)
    assert (report.indexed, report.unchanged, report.deleted, report.ok) == (1, 1, 1, True)
    [hit] = index.search({"match": {"content": "uno"}})
    assert hit["_source"]["file"]["url"] == f"smb://127.0.0.1:{samba.port}/files/a.txt"
    assert hit["_source"]["file"]["last_modified"] == "2011-03-13T07:06:40.000Z"


def test_forbidden_and_open_files_fail_alone(root, samba, index, colleague):
    write(root, [f"{n}.txt" for n in range(30)])
    for n in range(3):
        (root / f"{n}.txt").chmod(0)
    with colleague("3.txt", mode="r+b"), colleague("4.txt", mode="r+b", share_access="r"):
        report = index.crawl(samba.url())
    assert (report.indexed, report.failed, report.problems) == (26, 4, [])
    reasons = {failure.uri.rpartition("/")[2]: failure.reason for failure in report.failures}
    assert "Permission denied" in reasons["0.txt"] and "another program" in reasons["3.txt"]
    assert index.crawl(samba.url()).indexed == 1


def test_others_can_save_a_file_while_it_is_read(root, samba, colleague):
    from esx_fs.smb import SmbSession

    write(root, {"a.txt": "old"})
    job = assemble([samba.url()])[0]

    def save(chunk):
        with colleague("a.txt", mode="r+b", share_access="r") as file:
            file.write(b"new")

    with closing(SmbSession(job.sources[0], job)) as session:
        session.download("/files/a.txt", 3, save)
    assert (root / "a.txt").read_text() == "new"


def test_a_wrong_password_share_or_port_is_named(samba):
    with pytest.raises(UsageError, match="refused the login"):
        listing(samba.url().replace("tr0ut", "trout"))
    with pytest.raises(UsageError, match="There is no folder or file"):
        listing(samba.url("-old"))
    with pytest.raises(UsageError, match="names no share"):
        listing(samba.url().removesuffix("files"))
    with pytest.raises(EsxError, match="the connection was refused"):
        listing(samba.url(port=1))


def test_a_cut_connection_is_made_again(root, samba, tmp_path):
    write(root, {f"{n}.txt": f"{n:5}" * 4000 for n in range(20)})
    with closing(Relay(samba.port)) as relay:
        relay.cut_after = 100_000
        report, documents = export(samba.url(port=relay.port), tmp_path)
    assert (relay.cuts, report.ok, len(documents)) == (1, True, 20)


def test_a_silent_server_times_out(root, samba):
    write(root, [f"{n:0100}.txt" for n in range(100)])
    with closing(Relay(samba.port)) as relay:
        relay.stall_after = 10_000
        with pytest.raises(EsxError, match="timed out after 1s"):
            listing(samba.url(port=relay.port), timeout="1s")


def test_a_large_folder_that_turns_empty_may_be_a_disk(root, samba, index, tmp_path):
    write(root, [f"{folder}/{n}.txt" for folder in ("disk/in", "a", "b") for n in range(21)])
    write(root, ["small/a.txt"])
    options = {"index_content": False}
    index.crawl(samba.url(), **options)
    (root / "disk/in").rename(tmp_path / "away")
    (root / "small/a.txt").unlink()
    for deleted in (1, 0):
        report = index.crawl(samba.url(), **options)
        assert (report.deleted, report.exit_code) == (deleted, 1)
    assert index.crawl(samba.url(), allow_mass_delete=True, **options).deleted == 21
    assert index.crawl(samba.url(), **options).ok
