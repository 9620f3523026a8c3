"""The file behind a document."""

import base64
import json
import os
from contextlib import closing

import pytest
from fs.conftest import openssh, over_ssh, user_home  # noqa: F401
from serve.served import Served

import esx
from esx import ItemError, Reader, UsageError

STAFF = Reader("ann", ())
_BODY = base64.encodebytes(bytes(range(256)) * 3).decode()
KEY = "-----{} PRIVATE KEY-----\n{}-----{} PRIVATE KEY-----".format("BEGIN", _BODY, "END")


def test_an_original_is_sent_whole_or_by_range(river):
    path, content = river.document("herons"), (river.folder / "reports/survey.pdf").read_bytes()

    def part(wanted):
        reply = river.get(f"{path}/original", {"Range": f"bytes={wanted}"})
        return reply.status, reply.data

    whole = river.get(f"{path}/original")
    assert (whole.data, whole.headers["Content-Type"]) == (content, "application/pdf")
    assert part("2-5") == (206, content[2:6])
    assert part("-7") == (206, content[-7:])
    assert part("9-") == part("9-999999") == (206, content[9:])
    assert part("0-1,4-5") == part("5-2") == (200, content)
    assert part(f"{len(content)}-")[0] == 416
    named = river.get(f"{river.document('receipts')}/original").headers
    assert named["Content-Disposition"] == "inline; filename*=UTF-8''caf%C3%A9%20%231.txt"
    assert named["Content-Type"] == "text/plain; charset=utf-8"


@pytest.mark.parametrize("word", ["lampreys", "pike"])
def test_html_and_svg_are_sent_into_a_sandbox(river, word):
    headers = river.get(f"{river.document(word)}/original").headers

    assert headers["Content-Security-Policy"].endswith("; sandbox")
    assert headers["X-Content-Type-Options"] == "nosniff"


@pytest.fixture
def note(tmp_path):
    for name, text in {"docs": "Voles dig.", "secret": "Moles dig."}.items():
        (tmp_path / name / "inner").mkdir(parents=True)
        (tmp_path / name / "inner/note.txt").write_text(text)
    return tmp_path / "docs/inner/note.txt"


def indexed(source, **options):
    """A function that reads the original of the one document about voles."""
    settings = {"access.readers": ["user:ann"], **options.pop("settings", {})}
    report = esx.crawl(source, workers=1, settings=settings, **options)
    with closing(esx.open_searcher(name=report.job)) as searcher:
        [hit] = searcher.search(esx.SearchRequest("voles"))
        document = searcher.read(esx.ReadRequest(hit.id))

    def read(reader=STAFF, **options):
        with esx.open_original(document, reader=reader, **options) as file:
            return file.read()

    return read


@pytest.mark.parametrize("swapped", ["inner/note.txt", "inner"])
@pytest.mark.parametrize("folder", ["secret", "absent"])
def test_a_link_that_was_swapped_in_is_not_followed(note, tmp_path, swapped, folder):
    read = indexed(tmp_path / "docs")
    (tmp_path / "docs" / swapped).rename(tmp_path / "away")
    (tmp_path / "docs" / swapped).symlink_to(tmp_path / folder / swapped)

    for reader in (STAFF, None):
        with pytest.raises(ItemError, match="A link has taken"):
            read(reader)


def test_a_link_that_the_crawl_followed_is_followed(note, tmp_path):
    (tmp_path / "links").mkdir()
    (tmp_path / "links/inner").symlink_to(note.parent)

    assert indexed(tmp_path / "links", settings={"fs.follow_symlinks": True})() == b"Voles dig."


def test_a_changed_file_is_only_for_the_owner_and_a_pipe_for_nobody(note, tmp_path):
    read = indexed(tmp_path / "docs")
    note.write_text("Voles dig deep.")

    assert read(None) == b"Voles dig deep."
    with pytest.raises(ItemError, match="has changed"):
        read()
    note.unlink()
    with pytest.raises(ItemError, match="no longer there"):
        read()
    os.mkfifo(note)
    with pytest.raises(ItemError):
        read(None)


@pytest.mark.parametrize(
    ("name", "text", "settings"),
    [
        ("voles.env", "PASSWORD=hunter2", {}),
        ("note.txt", "Voles dig.", {"tags.static_meta_filename": "tags.yml"}),
        ("voles.json", json.dumps({"title": "Voles", "key": KEY}), {"fs.json_support": True}),
    ],
    ids=["credentials", "hidden", "key"],
)
def test_what_was_kept_out_of_the_index_is_only_for_the_owner(
    note, tmp_path, monkeypatch, name, text, settings
):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "tags.yml").write_text("content: Voles, hidden")
    note.rename(note.with_name(name)).write_text(text)
    read = indexed(tmp_path / "docs", settings=settings)

    assert read(None) == text.encode()
    with pytest.raises(ItemError, match="kept out of the index"):
        read()


def test_the_ledger_decides_who_gets_an_original_whatever_a_document_says(note, tmp_path):
    with pytest.raises(UsageError, match="No job"):
        indexed(tmp_path / "docs")(Reader("bea", ()))


def test_a_document_cannot_name_another_file(note, tmp_path):
    (note.parent / ".meta.yml").write_text(f"path:\n  real: {tmp_path}/secret/inner/note.txt\n")

    read = indexed(tmp_path / "docs")

    assert "secret" in esx.search("voles")[0].location
    assert read() == b"Voles dig."


def test_a_name_that_is_not_unicode_is_found(note, tmp_path):
    note.rename(note.with_name(os.fsdecode(b"caf\xe9.txt")))

    assert indexed(tmp_path / "docs")() == b"Voles dig."


@pytest.mark.extended
def test_a_remote_original_needs_its_job_and_must_be_unchanged(note, tmp_path, over_ssh):  # noqa: F811
    for path in (note, tmp_path / "secret/inner/note.txt"):
        os.utime(path, (1e9, 1e9))
    source = over_ssh(tmp_path / "docs")
    read, jobs = indexed(source), [esx.Service(source).job]

    assert read(jobs=jobs) == b"Voles dig."
    with pytest.raises(UsageError, match="another machine"):
        read()
    note.write_text("Voles dig deep.")
    with pytest.raises(ItemError, match="has changed"):
        read(jobs=jobs)
    note.unlink()
    note.symlink_to(tmp_path / "secret/inner/note.txt")
    with pytest.raises(ItemError):
        read(jobs=jobs)


@pytest.mark.extended
def test_a_web_page_is_opened_where_it_is(esx, site):
    url = site({"/": "<title>Home</title><p>Voles dig."}).url + "/"
    assert esx("crawl", "--connector", "web", url, "--workers", 1).returncode == 0
    served = Served(esx)

    reply = served.get(f"{served.document('voles')}/original")

    assert (reply.status, reply.headers["Location"]) == (303, url)
