"""Workers that were started ahead must behave as any others do."""

import json
import subprocess
import sys

import pytest

from support.stores import write_plugin, write_tree

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="elsewhere all start afresh")

DESCRIBE = """
import sys, tempfile

def plan(job):
    os.environ["SET_BY_PLAN"] = "yes"
    del os.environ["UNSET_BY_PLAN"]
    return esx.Plan()

@esx.hookimpl
def map(document):
    print("noise")
    document.fields["worker"] = {
        "is_copy": "esx.cli" in sys.modules,
        "leads_group": os.getpgrp() == os.getpid(),
        "variables": [name for name in os.environ if name.endswith("_BY_PLAN")],
        "temporary": os.path.basename(tempfile.gettempdir())[:4],
    }
"""
KILL_THE_WAITING = """
import psutil

def plan(job):
    for child in psutil.Process().children():
        child.kill()
        while child.status() != psutil.STATUS_ZOMBIE:
            time.sleep(0.01)
    return esx.Plan()
"""
MISBEHAVE = """
@esx.hookimpl
def extract(content):
    if content.name == "bad.txt":
        {}
"""


def crawl(esx, root, tmp_path, code, *options, env=None):
    plugin, out = write_plugin(tmp_path / "plugin.py", code), tmp_path / "out.ndjson"
    result = esx("crawl", root, "--plugin", plugin, "--to", out, "--json", *options, env=env)
    return result.json, [json.loads(line)["_source"] for line in out.read_text().splitlines()]


def test_a_copy_has_the_surroundings_of_a_fresh_worker(esx, root, tmp_path):
    write_tree(root, {"a.txt": "pike"})
    _, [document] = crawl(esx, root, tmp_path, DESCRIBE, "--workers", 1, env={"UNSET_BY_PLAN": "1"})
    assert document["worker"] == {
        "is_copy": True,
        "leads_group": True,
        "variables": ["SET_BY_PLAN"],
        "temporary": "esx-",
    }


def test_a_copy_that_died_while_it_waited_is_passed_over(esx, root, tmp_path):
    write_tree(root, {"a.txt": "pike"})
    report, _ = crawl(esx, root, tmp_path, KILL_THE_WAITING)
    assert (report["indexed"], report["failed"]) == (1, 0)


@pytest.mark.parametrize(
    ("fault", "reason"),
    [
        ("os.abort()", "crashed (Aborted)"),
        ("raise SystemExit(7)", "exit code 7"),
        ("time.sleep(600)", "limits.time"),
    ],
)
def test_a_copy_that_crashes_or_hangs_costs_one_file(esx, root, tmp_path, fault, reason):
    write_tree(root, {"bad.txt": "poison", "good.txt": "pike"})
    options = ("--workers", 1, "--set", "limits.time=3s")
    report, documents = crawl(esx, root, tmp_path, MISBEHAVE.format(fault), *options)
    [failure] = report["failures"]
    assert reason in failure["reason"]
    assert [document["content"] for document in documents] == ["pike"]


@pytest.mark.parametrize(("source", "indexed"), [("root", "1"), ("missing", "refused")])
def test_a_program_is_left_with_no_spare(esx, root, tmp_path, source, indexed):
    write_tree(root, {"a.txt": "pike"})
    program = """if True:
        import sys, esx, psutil
        try:
            print(esx.crawl(sys.argv[1], to=sys.argv[2]).indexed)
        except esx.EsxError:
            print("refused")
        print(psutil.Process().children())
    """
    place = root if source == "root" else tmp_path / source
    command = [sys.executable, "-c", program, place, tmp_path / "out.ndjson"]
    result = subprocess.run(
        command, env=esx.environment(), capture_output=True, text=True, check=True
    )
    assert (result.stdout.split(), result.stderr) == ([indexed, "[]"], "")
