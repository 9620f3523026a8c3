"""Crawls on a real scheduler with worker processes on loopback."""

import signal
import socket
import sys

import pytest
from framework.dask_cluster import DaskCluster, wait_until
from framework.test_connector_files import ONE_FILE

from esx import Unavailable, UsageError, crawl

# Holds one file on whichever worker takes it first, until the test lets go.
GATE = """
    import os, pathlib, time

    @hookimpl
    def map(content):
        gate = pathlib.Path(__file__).with_name("gate")
        if content.name == "025.txt" and "WORKER_NAME" in os.environ and not gate.exists():
            gate.write_text(os.environ["WORKER_NAME"])
            time.sleep(150)
"""
WITHOUT_ESX = "import sys; sys.modules['esx'] = None"
# Stands for a machine on which the share is not mounted.
BLIND = """
import os
sees = os.access
os.access = lambda path, mode: "/notes/" not in str(path) and sees(path, mode)
"""


@pytest.fixture(scope="module")
def running(tmp_path_factory):
    with DaskCluster(tmp_path_factory.mktemp("dask")) as cluster:
        yield cluster


@pytest.fixture
def dask(running):
    """The module's cluster, with just the workers `a` and `b`."""
    running.add_workers(*(name for name in "ab" if name not in running.workers))
    yield running
    for name in set(running.workers) - {"a", "b"}:
        running.kill(name)


@pytest.fixture
def many(notes):
    for number in range(60):
        (notes / f"{number:03}.txt").write_text(f"Note number {number}")
    return notes


def held_by(tmp_path):
    gate = tmp_path / "gate"
    return wait_until(lambda: gate.exists() and gate.read_text())


def stable(records):
    for record in records.values():
        record["_source"]["file"].pop("indexing_date")
    return records


def test_a_connector_may_be_one_file(dask, notes, script, tmp_path, exported):
    connector, out = script(ONE_FILE, "shelf.py"), tmp_path / "out.ndjson"
    settings = {"shelf.label": "blue"}
    assert crawl(notes, connector=connector, settings=settings, to=out, dask=dask.address).ok
    assert {record["_source"]["label"] for record in exported(out).values()} == {"blue BLUE"}


def test_documents_equal_a_local_runs_even_if_a_worker_is_killed(
    dask, many, script, esx, tmp_path, exported
):
    plugin = script(GATE)
    crawl(many, to=tmp_path / "local.ndjson", plugins=[plugin])
    arguments = ("--to", "dask.ndjson", "--plugin", plugin, "--dask", dask.address)

    process = esx.start("crawl", many, *arguments)
    victim = held_by(tmp_path)
    orphans = dask.children()
    dask.kill(victim)
    _, messages = process.communicate(timeout=120)

    assert process.returncode == 0, messages
    assert "distributed" not in messages
    local = stable(exported(tmp_path / "local.ndjson"))
    assert len(local) == 62
    assert stable(exported(tmp_path / "dask.ndjson")) == local
    assert len(orphans) == 2
    wait_until(lambda: not any(is_alive(child) for child in orphans))


def is_alive(process):
    return process.is_running() and process.status() != "zombie"


def test_the_rules_of_sync_are_the_same(dask, notes):
    assert crawl(notes, dask=dask.address).indexed == 2
    (notes / "otters.txt").unlink()
    (notes / "voles.txt").write_text("Voles dig.")

    report = crawl(notes, dask=dask.address)

    assert (report.indexed, report.unchanged, report.deleted, report.ok) == (1, 1, 1, True)
    assert crawl(notes).unchanged == 2


def test_limits_hold_for_each_file_and_cost_no_worker(dask, many, script):
    plugin = script("""
        import os, time

        @hookimpl
        def map(content):
            if content.name == "010.txt":
                time.sleep(100)
            if content.name == "020.txt":
                ballast = b"x" * 400_000_000
                time.sleep(100)
            if content.name == "030.txt":
                os.abort()
    """)
    limits = {"limits.time": "4s", "limits.memory": "250mb"}

    report = crawl(many, dask=dask.address, plugins=[plugin], settings=limits)

    reasons = {note.uri[-7:]: note.reason for note in report.failures}
    assert (report.indexed, report.failed) == (59, 3)
    assert "limits.time" in reasons["010.txt"]
    assert "limits.memory" in reasons["020.txt"]
    assert "crashed" in reasons["030.txt"]
    assert all(worker.poll() is None for worker in dask.workers.values())


def test_a_child_that_is_killed_from_outside_fails_nothing(dask, many, script, esx, tmp_path):
    process = esx.start("crawl", many, "--plugin", script(GATE), "--dask", dask.address)
    held_by(tmp_path)
    for child in dask.children():
        child.kill()
    _, messages = process.communicate(timeout=120)

    assert process.returncode == 0, messages
    assert "62 indexed" in messages


@pytest.mark.parametrize("ending", [signal.SIGINT, signal.SIGKILL])
def test_children_end_with_the_coordinator(dask, many, script, esx, tmp_path, ending):
    process = esx.start("crawl", many, "--plugin", script(GATE), "--dask", dask.address)
    held_by(tmp_path)
    assert dask.children()

    process.send_signal(ending)

    assert process.wait(60) == (130 if ending == signal.SIGINT else -ending)
    wait_until(lambda: not dask.children())
    report = crawl(many, plugins=[tmp_path / "hooks.py"])
    assert report.indexed + report.unchanged == 62


def test_unfit_workers_are_named_before_work_starts(dask, notes, install, tmp_path, esx_home):
    code = "from esx import hookimpl\n@hookimpl\ndef map(document): pass\n"
    install("tagger", code, group="plugins")
    (tmp_path / "esx_tagger.py").write_text(code + "# an older copy\n")
    dask.add_workers("stale", env={"PYTHONPATH": str(tmp_path)})
    dask.add_workers("bare", prelude=WITHOUT_ESX)

    with pytest.raises(UsageError) as refusal:
        crawl(notes, dask=dask.address, plugins=["tagger"])

    faults = sorted(str(refusal.value).split("On Dask ")[1:])
    assert faults[0].startswith("worker bare (tcp://127.0.0.1:")
    assert "esx is missing" in faults[0]
    assert faults[1].startswith("worker stale (")
    assert "plugin esx_tagger is not the same code" in faults[1]
    assert "a (tcp" in faults[2]
    assert "b (tcp" in faults[2]
    assert "plugin esx_tagger is missing" in faults[2]
    assert not esx_home.exists()


def test_a_worker_that_joins_late_is_checked_too(script, many, esx, tmp_path, install):
    install("gate", script(GATE).read_text(), group="plugins")
    with DaskCluster(tmp_path) as cluster:
        cluster.add_workers("first")
        process = esx.start("crawl", many, "--plugin", "gate", "--dask", cluster.address)
        cluster.kill(held_by(tmp_path / "site-packages"))
        cluster.add_workers("late", env={"PYTHONPATH": ""})
        _, messages = process.communicate(timeout=120)

    assert process.returncode == 1
    assert "On Dask worker late (" in messages
    assert "plugin esx_gate is missing" in messages


def test_a_worker_without_the_connector_is_named(dask, notes, install):
    install("lonely", "")
    with pytest.raises(UsageError, match=r"workers .*: connector lonely is missing"):
        crawl(notes, connector="lonely", dask=dask.address)


def test_downloads_reach_the_workers_without_a_shared_disk(dask, script, notes, tmp_path, exported):
    plugin = script("""
        import os

        @hookimpl
        def fetch(resource):
            assert "WORKER_NAME" not in os.environ
            download = Content(resource, b"Fetched by the coordinator")
            return Content(resource, location=download.path, temporary=True)

        @hookimpl
        def extract(content):
            yield Document("one", {"data": content.data.decode()})
    """)
    out = tmp_path / "out.ndjson"

    report = crawl(notes / "otters.txt", connector="rss", to=out, plugins=plugin, dask=dask.address)

    assert report.ok, report
    [record] = exported(out).values()
    assert record["_source"]["data"] == "Fetched by the coordinator"


def test_a_cluster_that_cannot_see_the_files_fails_them_and_one_that_goes_ends_the_run(
    notes, script, esx, tmp_path
):
    crawl(notes)
    (notes / "otters.txt").write_text("Otters float.")
    with DaskCluster(tmp_path) as cluster:
        cluster.add_workers("blind", prelude=BLIND)

        report = crawl(notes, dask=cluster.address)

        assert (report.failed, report.skipped, report.deleted) == (1, 0, 0)
        assert report.failures[0].reason.startswith("Dask worker blind (")

        (tmp_path / "seen").mkdir()
        (tmp_path / "seen" / "025.txt").write_text("Held.")
        process = esx.start("crawl", "seen", "--plugin", script(GATE), "--dask", cluster.address)
        held_by(tmp_path)
        cluster.scheduler.kill()
        _, messages = process.communicate(timeout=120)

    assert process.returncode == 1
    assert f"The Dask cluster at {cluster.address} failed" in messages
    assert "Traceback" not in messages


def test_a_scheduler_that_is_away_gets_one_line(notes):
    with socket.socket() as reserved:
        reserved.bind(("127.0.0.1", 0))
        address = f"tcp://127.0.0.1:{reserved.getsockname()[1]}"
        with pytest.raises(Unavailable, match=f"^No Dask scheduler answers at {address}"):
            crawl(notes, dask=address)


def test_a_server_of_another_kind_gets_one_line(notes, site):
    address = site({}).url.removeprefix("http://")
    with pytest.raises(Unavailable, match=f"^No Dask scheduler answers at {address}"):
        crawl(notes, dask=address)


def test_a_scheduler_without_esx_is_named(notes, tmp_path):
    with DaskCluster(tmp_path, prelude=WITHOUT_ESX) as cluster:
        cluster.add_workers("fit")
        with pytest.raises(UsageError, match=r"On the Dask scheduler at .*: esx is missing"):
            crawl(notes, dask=cluster.address)


def test_a_malformed_address_gets_one_line(notes, esx):
    result = esx("crawl", notes, "--dask", "carrier-pigeon://127.0.0.1:1")
    [line] = result.stderr.splitlines()
    assert "such as tcp://HOST:8786" in line
    assert result.returncode == 2


def test_a_missing_extra_gets_one_line(notes, monkeypatch):
    monkeypatch.setitem(sys.modules, "distributed", None)
    with pytest.raises(UsageError, match="pip install distributed"):
        crawl(notes, dask="tcp://127.0.0.1:1")
