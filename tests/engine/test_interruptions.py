import json
import random
import signal
import socket
import sqlite3
import threading
import time
from contextlib import closing, suppress

import psutil
import pytest

from esx.runtime.signals import Interrupted, stopping_on_signals
from support.stores import numbered, write_plugin, write_tree

# Notes each file that is read, and hangs on one while the file `hang` exists.
WITNESS = """
HERE = os.path.dirname(__file__)

@esx.hookimpl
def extract(content):
    with open(HERE + "/read.log", "a") as log:
        print(content.resource.uri, file=log)
    while content.name == "hang.txt" and os.path.exists(HERE + "/hang"):
        time.sleep(0.05)
"""


class Witness:
    def __init__(self, folder):
        self.plugin = write_plugin(folder / "witness.py", WITNESS)
        self.log = folder / "read.log"
        self.hang = folder / "hang"
        self.forget()

    def read(self):
        return set(self.log.read_text().splitlines())

    def forget(self):
        self.log.write_text("")


@pytest.fixture
def witness(tmp_path):
    return Witness(tmp_path)


def wait_until(condition):
    deadline = time.monotonic() + 60
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.002)


def acknowledged(home):
    """The files whose documents the ledger knows to be in the index."""
    for path in home.glob("jobs/*/ledger.sqlite"):
        with suppress(sqlite3.OperationalError), closing(sqlite3.connect(path)) as ledger:
            rows = ledger.execute("SELECT uri FROM resources WHERE version IS NOT NULL")
            return {uri.decode() for (uri,) in rows}
    return set()


def alive(processes):
    def runs(process):
        with suppress(psutil.NoSuchProcess):
            return process.status() != psutil.STATUS_ZOMBIE

    return [process for process in processes if runs(process)]


@pytest.mark.parametrize("seed", range(4))
def test_a_crawl_killed_at_any_moment_is_completed_by_the_next(
    esx, root, store, crawl, witness, seed
):
    """Each seed kills five runs, so each kind of target sees twenty."""
    chance, files = random.Random(seed), {}
    command = ("crawl", root, "--to", store.to, "--plugin", witness.plugin)
    for turn in range(5):
        # Every run has new files, edits and deletes to be killed in the middle of.
        for name in chance.sample(sorted(files), len(files) // 4):
            (root / name).unlink()
            del files[name]
        edits = dict.fromkeys(chance.sample(sorted(files), len(files) // 5), f"edit {turn}")
        files |= write_tree(root, numbered(80, f"{turn}/") | edits)
        witness.forget()
        process = esx.start(*command, "--set", "elasticsearch.bulk_size=5")
        moment = chance.randint(1, 80 + len(edits))
        wait_until(lambda: len(witness.read()) >= moment)  # noqa: B023
        time.sleep(chance.random() * 0.05)
        process.kill()
        process.wait()

        removed = chance.sample(sorted(files), 12)
        for name in removed:
            (root / name).unlink()
        restored = write_tree(root, {name: files[name] for name in removed[:6]})
        for name in removed[6:]:
            del files[name]
        done = acknowledged(esx.home) - {str(root / name) for name in (*restored, *edits)}
        witness.forget()
        assert crawl(store, plugins=[witness.plugin]).ok
        assert store.texts(root) == files
        assert not done & witness.read()


def test_a_run_killed_halfway_reads_only_the_rest(esx, root, local, crawl, witness):
    files = write_tree(root, numbered(1000) | {"hang.txt": "slow"})
    witness.hang.touch()
    process = esx.start("crawl", root, "--plugin", witness.plugin, "--workers", 2)
    wait_until(lambda: len(acknowledged(esx.home)) >= 500)
    process.kill()
    process.wait()
    witness.hang.unlink()
    witness.forget()
    done = len(acknowledged(esx.home))
    assert crawl(local, plugins=[witness.plugin]).unchanged >= done
    assert len(witness.read()) == len(files) - done
    assert local.texts(root) == files


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM, signal.SIGKILL])
def test_a_signal_leaves_no_worker_and_flushes_what_is_finished(esx, root, local, witness, number):
    write_tree(root, {"a.txt": "quick", "hang.txt": "slow"})
    witness.hang.touch()
    command = ("crawl", root, "--plugin", witness.plugin, "--workers", 2)
    process = esx.start(*command, "--set", "elasticsearch.flush_interval=1h")
    wait_until(lambda: len(witness.read()) == 2)
    second = esx(*command)
    assert second.returncode == 1
    assert "already running" in second.stderr
    assert esx("status", "--json").json[0]["state"] == "running"
    workers = psutil.Process(process.pid).children(recursive=True)
    assert workers
    process.send_signal(number)
    process.wait(30)
    wait_until(lambda: not alive(workers))
    if number != signal.SIGKILL:
        assert process.returncode == 130
        assert local.texts(root) == {"a.txt": "quick"}


def test_a_signal_that_a_wrapper_passes_on_counts_once():
    stop = threading.Event()
    with pytest.raises(Interrupted), stopping_on_signals(stop):
        signal.raise_signal(signal.SIGTERM)
        signal.raise_signal(signal.SIGTERM)
    with pytest.raises(KeyboardInterrupt), stopping_on_signals(threading.Event()):
        signal.raise_signal(signal.SIGINT)
        time.sleep(0.3)
        signal.raise_signal(signal.SIGINT)


def test_work_that_sends_nothing_outlasts_a_kill_too(esx, root, local, crawl, witness):
    files = write_tree(root, {"a.txt": "quick", "hang.txt": "slow"})
    crawl(local)
    witness.hang.touch()
    # The plugin has everything read again, and changes no document.
    process = esx.start("crawl", root, "--plugin", witness.plugin, "--workers", 2)
    wait_until(lambda: acknowledged(esx.home) == {str(root / "a.txt")})
    process.kill()
    process.wait()
    witness.hang.unlink()
    witness.forget()
    assert crawl(local, plugins=[witness.plugin]).unchanged == len(files)
    assert witness.read() == {str(root / "hang.txt")}


def test_an_interruption_before_the_pass_begins_is_reported_too(esx, root):
    with socket.create_server(("127.0.0.1", 0)) as silent:
        silent.settimeout(60)
        write_tree(root, numbered(1))
        to = f"http://127.0.0.1:{silent.getsockname()[1]}/docs"
        process = esx.start("crawl", root, "--to", to, "--json")
        with silent.accept()[0]:
            process.terminate()
            output, _ = process.communicate(timeout=30)
    assert (process.returncode, json.loads(output)["interrupted"]) == (130, True)
