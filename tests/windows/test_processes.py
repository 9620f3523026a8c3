"""Workers' limits, stopping, the console and the state folder."""

import os
import subprocess
import sys
import venv

import psutil
import pytest
from fs.trees import wait_for, write
from windows.console import own_console, press_ctrl_c

import esx as package
from esx_formats import ocr
from support.stores import write_plugin

PLUGIN = """
import subprocess, sys

@esx.hookimpl
def map(content):
    if content.name == "hang.txt":
        child = subprocess.Popen([sys.executable, "-c", "import time; time.sleep(600)"])
        with open(__file__ + ".new", "w") as file:
            print(os.getpid(), child.pid, file=file)
        os.replace(file.name, __file__ + ".pids")
        time.sleep(600)
    if content.name == "hoard.txt":
        hoard = b"x" * 400 * 2**20
        time.sleep(600)
    if content.name == "crash.txt":
        os._exit(-1073741819)
"""


@pytest.fixture
def plugin(tmp_path):
    return write_plugin(tmp_path / "faults.py", PLUGIN)


def hanging(plugin):
    """The worker that hangs, and its child."""
    wait_for((pids := plugin.with_suffix(".py.pids")).exists)
    return [int(pid) for pid in pids.read_text().split()]


def wait_until_ended(pids):
    wait_for(lambda: not any(map(psutil.pid_exists, pids)))


def test_a_worker_that_hangs_or_crashes_costs_one_file_and_leaves_nothing(root, plugin, esx_home):
    write(root, ["a.txt", "crash.txt", "hang.txt"])
    report = package.crawl(root, plugins=[plugin], workers=1, settings={"limits.time": "5s"})
    reasons = {os.path.basename(note.uri): note.reason for note in report.failures}
    assert "limits.time" in reasons["hang.txt"] and "0xC0000005" in reasons["crash.txt"]
    assert "a.txt" not in reasons
    wait_until_ended(hanging(plugin))
    assert list(esx_home.glob("jobs/*/scratch/*")) == []


def test_memory_is_limited_in_a_virtual_environment_too(root, plugin, esx, tmp_path):
    write(root, ["a.txt", "hoard.txt"])
    venv.create(tmp_path / "venv")
    sites = [path for path in sys.path if path.endswith("site-packages")]
    additions = "".join(f"import site; site.addsitedir({path!r})\n" for path in sites)
    (tmp_path / "venv/Lib/site-packages/esx.pth").write_text(additions)
    command = [tmp_path / "venv/Scripts/python.exe", "-m", "esx", "crawl", root, "--workers", "1"]
    command += ["--plugin", plugin, "--set", "limits.memory=200mb"]
    done = subprocess.run(command, env=esx.environment(), capture_output=True, text=True)
    assert "hoard.txt" in done.stderr and "limits.memory" in done.stderr, done.stderr


def test_workers_end_with_a_crawl_that_is_killed(root, plugin, esx):
    write(root, ["hang.txt"])
    crawl = esx.start("crawl", root, "--plugin", plugin, "--workers", 1)
    pids = hanging(plugin)
    crawl.kill()
    wait_until_ended(pids)


def test_ctrl_c_keeps_finished_work_and_ends_the_workers(root, plugin, esx, store):
    write(root, ["a.txt"])
    package.crawl(root, workers=1)
    write(root, ["hang.txt"])
    crawl = esx.start("crawl", root, "--plugin", plugin, "--workers", 1, **own_console())
    pids = hanging(plugin)
    press_ctrl_c(crawl)
    _, errors = crawl.communicate(timeout=90)
    assert crawl.returncode == 130 and "Interrupted." in errors and "Traceback" not in errors
    wait_until_ended(pids)
    assert list(store.texts(root)) == ["a.txt"]
    assert package.crawl(root, workers=1).ok


def test_output_is_unicode_and_survives_a_legacy_code_page(root, esx):
    write(root, {"東京.txt": "résumé of Ελλάδα"})
    package.crawl(root, workers=1)
    assert "東京.txt" in esx("search", "résumé").stdout
    legacy = esx("search", "résumé", env={"PYTHONIOENCODING": "cp437"})
    assert legacy.returncode == 0 and "??.txt" in legacy.stdout


def test_a_reader_that_leaves_early_gets_no_complaint(esx):
    process = esx.start("connectors")
    process.stdout.close()
    assert (process.stderr.read(), process.wait()) == ("", 1)


def test_state_is_in_the_local_profile_and_may_be_on_a_share(root, shared_root, monkeypatch):
    monkeypatch.delenv("ESX_HOME")
    assert os.path.samefile(package.home().parent, os.environ["LOCALAPPDATA"])
    assert package.home().name == "esx"
    monkeypatch.setenv("ESX_HOME", str(shared_root))
    assert package.crawl(write(root, ["a.txt"]), workers=1).indexed == 1


def test_a_job_may_have_the_name_of_a_device(root):
    package.crawl(write(root, ["a.txt"]), name="aux", workers=1)
    assert package.search("text", name="aux").total == 1


def test_tesseract_is_not_taken_from_the_folder_that_is_crawled(root, tmp_path, monkeypatch):
    write(tmp_path, ["Docs/tesseract.exe", "Tesseract-OCR/tesseract.exe"])
    monkeypatch.chdir(root)
    monkeypatch.setenv("PATH", ".")
    monkeypatch.setenv("PROGRAMFILES", str(tmp_path))
    assert ocr._program(package.Job()) == str(tmp_path / "Tesseract-OCR" / "tesseract.exe")
