"""What the server says of jobs that are in trouble, or that it has no record of."""

import os
import re
import shutil
import signal
from contextlib import closing

import anyio
import pytest
from embed.conftest import TOY
from mcp import Client
from serve.served import Served, wait_for

from esx import Service, crawl
from esx.ledger.workspace import Workspace
from esx_serve.access import Caller
from esx_serve.backend import Backend
from esx_serve.status import StatusReader
from esx_serve.tools import local_caller, make_server
from esx_serve.why import explain
from support.loopback import json_response
from support.programs import posix_only
from support.site import Site
from support.stores import write_plugin

OWNER = Caller(None, is_owner=True)


@pytest.fixture
def folder(tmp_path):
    (tmp_path / "bank/holes").mkdir(parents=True)
    (tmp_path / "bank/holes/0.txt").write_text("Voles dig.")
    return tmp_path / "bank"


def jobs_of(*services):
    return StatusReader(Backend(services, None, None, {})).of(OWNER).jobs


def why(place):
    with closing(Backend([], None, None, {})) as backend:
        [answer] = explain(str(place), jobs_of(), backend, OWNER)
    return answer


@pytest.mark.extended
def test_a_later_change_does_not_hide_deletes_that_were_withheld(folder):
    for number in range(300):
        (folder / f"holes/{number}.txt").write_text("Voles dig.")
    (folder / "kept.txt").write_text("Otters swim.")
    with Service(folder, workers=1) as service:
        wait_for(lambda: service.last_report)
        (folder / "holes").rename(folder.parent / "away")
        wait_for(lambda: service.last_report.withheld)
        (folder / "new.txt").write_text("Stoats run.")
        wait_for(lambda: service.last_report.indexed)

        [job] = jobs_of(service)

    assert (job.state, job.ok) == ("incomplete", False)
    assert "were not deleted" in str([job.changes, job.last_run])


@pytest.mark.parametrize("end", [SystemExit, MemoryError])
def test_a_job_whose_thread_has_ended_is_stopped(folder, end):
    def on_report(report):
        raise end

    with Service(folder, workers=1, on_report=on_report) as service:
        wait_for(lambda: service.error)

    assert [(job.state, job.ok) for job in jobs_of(service)] == [("stopped", False)]


def test_why_asks_the_index_about_what_another_machine_indexed(folder):
    crawl(folder, workers=1)
    for workspace in Workspace.all():
        shutil.rmtree(workspace.folder)

    places = [folder / "holes/0.txt", "0.txt", folder / "holes", folder / "1.txt"]
    assert [why(place).state for place in places] == ["indexed", "indexed", "folder", "never seen"]


def test_why_finds_a_name_that_starts_with_a_tilde(folder):
    (folder / "~draft.txt").write_text("Voles dig.")
    crawl(folder, workers=1)

    assert why("~draft.txt").state == "indexed"


def test_an_assistant_is_told_of_a_job_that_is_not_in_sync(folder):
    async def note():
        with closing(Backend([], None, None, {})) as backend:
            async with Client(make_server(backend, local_caller)) as client:
                found = await client.call_tool("search", {"query": "voles"})
        return found.structured_content["note"]

    crawl(folder, workers=1)
    assert anyio.run(note) is None
    folder.rename(folder.with_name("away"))
    assert "not in sync" in anyio.run(note)


def test_a_folder_inside_another_is_served_only_as_one_job(esx, folder):
    refused = esx("serve", folder / "holes", folder, "--port", 0)
    assert refused.returncode == 2 and "--name" in refused.stderr
    served = Served(esx, folder / "holes", folder, "--name", "both").wait_until_synced()
    assert served.json("/api/search", q="voles")["total"] == 1


def test_why_warns_if_the_index_is_lost(folder):
    from esx.targets.local_index import index_path

    crawl(folder, workers=1)
    index_path("bank").unlink()

    assert "cannot be found just now" in why(folder / "holes/0.txt").warning


@pytest.mark.extended
@pytest.mark.skipif(not hasattr(signal, "SIGHUP"), reason="this system has no SIGHUP")
def test_sighup_reads_the_job_again_and_searches_follow_it(esx, folder, tmp_path):
    def total(word):
        reply = served.get("/api/search", q=word)
        return reply.json()["total"] if reply.status == 200 else None

    def define(text):
        (settings / "job.yaml").write_text(f"to: local\n{text}")

    (settings := tmp_path / "job/_settings").mkdir(parents=True)
    (other := tmp_path / "moor").mkdir()
    (other / "a.txt").write_text("Curlews call.")
    define(f"fs.url: {folder}")
    served = Served(esx, settings)
    wait_for(lambda: total("voles") == 1)
    for text, word in [
        (f"fs.url: {other}", "curlews"),
        (f"fs.url: {folder}\nelasticsearch.index: second", "voles"),
    ]:
        define(text)
        served.process.send_signal(signal.SIGHUP)
        wait_for(lambda word=word: total(word) == 1)
    served.process.terminate()
    assert all(re.match(r"\d{4}-\d\d-\d\d ", line) for line in served.process.stderr)


def test_the_folder_of_a_job_is_not_taken_for_documents(esx, folder, tmp_path):
    (job := tmp_path / "jobs/voles").mkdir(parents=True)
    (job / "_settings.yaml").write_text(f"to: local\nfs.url: {folder}")
    refused = esx("serve", job, "--port", 0)
    assert refused.returncode == 2
    assert str(job / "_settings.yaml") in refused.stderr
    assert not esx("status", "--json").json


@pytest.mark.extended
def test_a_settings_file_among_documents_is_not_run(esx, folder):
    (folder / "_settings.yaml").write_text("plugins: [absent.py]")
    assert Served(esx, folder).wait_until_synced().json("/api/search", q="voles")["total"] == 1


@pytest.mark.extended
def test_the_first_pass_is_told_also_if_nothing_changed(esx, folder):
    esx("crawl", folder)
    served = Served(esx, folder, "--to", "local").wait_until_synced()
    served.process.terminate()
    assert "bank: 0 documents indexed, 1 unchanged." in served.process.stderr.read()


@pytest.mark.extended
def test_a_url_is_served_with_its_connector_though_it_ends_like_a_job_file(esx):
    feed = {"version": "https://jsonfeed.org/version/1.1", "title": "Bank"}
    feed["items"] = [{"id": "1", "title": "Voles", "content_text": "They dig."}]
    with Site({"/feed.json": json_response(feed)}) as site:
        served = Served(esx, "--connector", "rss", f"{site.url}/feed.json").wait_until_synced()
        assert served.json("/api/search", q="voles")["total"] == 1


@pytest.mark.extended
@posix_only("Windows has no pseudo-terminal of this kind")
def test_the_terminal_and_the_status_show_what_is_left_to_embed(esx, folder, monkeypatch):
    for number in range(1, 5_000):
        (folder / f"{number}.txt").write_text(f"Vole {number} digs.")
    monkeypatch.setenv("TOY_SECONDS", "0.05")
    monkeypatch.setenv("TOY_LOG", os.devnull)
    monkeypatch.setenv("TERM", "xterm")
    (esx.cwd / "job.yaml").write_text(f"to: local\nembed: true\nplugins: [{TOY}]\nfs.url: {folder}")
    main, side = os.openpty()
    served, shown = Served(esx, "job.yaml", stderr=side), b""
    os.close(side)
    with open(main, "rb", buffering=0) as terminal:
        while not re.search(rb"of about [\d,]+ passages, [^;]+ left", shown):
            shown += terminal.read(4096)
        [job] = served.json("/api/status")["jobs"]
        served.process.terminate()
        while b"Interrupted" not in shown:
            shown += terminal.read(4096)
    left = job["progress"]["remaining"]
    assert left["passages"] > 0 and left["seconds"] > 0


@pytest.mark.extended
def test_the_first_pass_of_a_service_knows_its_total(folder, tmp_path):
    for number in range(9_999):
        (folder / f"{number}.txt").touch()
    slow = write_plugin(tmp_path / "slow.py", "@esx.hookimpl\ndef map(): time.sleep(0.2)")
    with Service(folder, plugins=slow, workers=1) as service:
        left = wait_for(lambda: (now := service.progress.remaining) and not now.at_least and now)
    assert left.done + left.resources == 10_000
