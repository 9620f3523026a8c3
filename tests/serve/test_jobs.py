"""What the server says of jobs that are in trouble, or that it has no record of."""

import re
import shutil
import signal
from contextlib import closing

import pytest
from serve.served import Served, wait_for

from esx import Service, crawl
from esx.ledger.workspace import Workspace
from esx_serve.access import Caller
from esx_serve.backend import Backend
from esx_serve.status import StatusReader
from esx_serve.why import explain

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
