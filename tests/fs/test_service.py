import json
import os
import signal
import subprocess
import sys
from contextlib import closing

import pytest
from fs.trees import wait_for, write

from esx import SearchRequest, Service, Unavailable, UsageError, status


def test_a_service_can_be_searched_once_it_has_started(root):
    write(root, {"a.txt": "apple"})
    with Service(root, workers=1) as service, closing(service.open_searcher()) as searcher:
        wait_for(lambda: service.last_report)
        assert searcher.search(SearchRequest("apple")).total == 1
        assert (service.last_report.indexed, service.progress) == (1, None)
        [job] = status(service.id)
        assert (job.name, job.state, job.service) == (service.name, "in sync", True)
        with pytest.raises(Unavailable, match="already running"):
            Service(root).start()
    assert [(job.state, job.service) for job in status(service.id)] == [("in sync", False)]


def test_a_service_is_running_only_while_it_has_work(root, tmp_path):
    (slow := tmp_path / "slow.py").write_text(
        "import os, time, esx\n"
        "@esx.hookimpl\n"
        "def map(document):\n"
        f"    while os.path.exists({str(hold := tmp_path / 'hold')!r}): time.sleep(0.05)\n"
    )
    write(root, {"a.txt": "apple"})
    with Service(root, workers=1, plugins=slow) as service:
        wait_for(lambda: status()[0].state == "in sync")
        for start_pass in (lambda: None, service.reload):
            hold.touch()
            write(root, {"a.txt": (root / "a.txt").read_text() + " pie"})
            start_pass()
            wait_for(lambda: status()[0].state == "running")
            hold.unlink()
            wait_for(lambda: status()[0].state == "in sync")


def test_a_service_raises_for_a_wrong_setting(root):
    with pytest.raises(UsageError, match="colour"):
        Service(root, settings={"fs.colour": 1})


@pytest.mark.skipif(not hasattr(signal, "SIGHUP"), reason="this system has no SIGHUP")
def test_sighup_reads_the_job_again_and_outlasts_a_broken_one(root, esx, tmp_path):
    write(root, ["a.txt", "b.md"])
    file, stats = tmp_path / "job.json", tmp_path / "job_stats.json"

    def define(*includes):
        file.write_text(json.dumps({"to": "local", "fs": {"url": str(root), "includes": includes}}))

    define("*.txt")
    process = esx.start("run", file, "--workers", 1)
    wait_for(stats.exists)
    file.write_text("{")
    process.send_signal(signal.SIGHUP)
    assert any("goes on as it was" in line for line in process.stderr)
    define("*.txt", "*.md")
    process.send_signal(signal.SIGHUP)
    wait_for(lambda: status()[0].documents == 2)
    process.terminate()
    assert process.wait() == 130


@pytest.mark.skipif(sys.platform != "linux", reason="it needs setsid")
def test_closing_its_terminal_stops_a_service(root, esx):
    write(root, ["a.txt"])
    window, terminal = os.openpty()
    command = ["setsid", "--ctty", sys.executable, "-m", "esx", "crawl", root, "--watch"]
    streams = dict.fromkeys(("stdin", "stdout", "stderr"), terminal)
    with subprocess.Popen(
        [*command, "--workers", "1"], env=esx.environment(), **streams
    ) as process:
        try:
            os.close(terminal)
            with open(window, "rb") as screen:
                assert any(b"Watching" in line for line in screen)
            assert process.wait(90) == 130
        finally:
            process.kill()
    assert status()[0].state == "in sync"
