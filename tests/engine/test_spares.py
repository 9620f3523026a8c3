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
    CHANGE
    return esx.Plan()

@esx.hookimpl
def map(document):
    print("noise")
    document.fields["worker"] = {
        "is_copy": "esx.cli" in sys.modules,
        "leads_group": os.getpgrp() == os.getpid(),
        "zone": time.strftime("%Z"),
        "is_at_root": os.getcwd() == "/",
        "umask": os.umask(0o22),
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


@pytest.mark.parametrize(
    ("change", "seen"),
    [
        ("pass", {"is_copy": True, "zone": "UTC", "is_at_root": False}),
        ("os.environ['TZ'] = 'JST-9'", {"zone": "JST"}),
        ("os.chdir('/')", {"is_at_root": True}),
        ("os.umask(0o67)", {"umask": 0o67}),
    ],
)
def test_a_worker_has_the_surroundings_that_a_plugin_left(esx, root, tmp_path, change, seen):
    write_tree(root, {"a.txt": "pike"})
    code = DESCRIBE.replace("CHANGE", change)
    _, [document] = crawl(esx, root, tmp_path, code, "--workers", 1, env={"TZ": "UTC0"})
    assert document["worker"].items() >= (seen | {"leads_group": True, "temporary": "esx-"}).items()


def test_a_copy_outlasts_a_hangup_that_was_meant_for_the_command(esx, root, tmp_path):
    write_tree(root, {"bad.txt": "pike"})
    code = MISBEHAVE.format("import signal; signal.raise_signal(signal.SIGHUP)")
    report, _ = crawl(esx, root, tmp_path, code, "--workers", 1)
    assert (report["indexed"], report["failed"]) == (1, 0)


@pytest.mark.parametrize("closing", ["<&-", ">&-", "2>&-", "<&- >&- 2>&-"])
def test_a_crawl_needs_no_standard_stream(esx, root, tmp_path, closing):
    write_tree(root, {"a.txt": "pike"})
    out = tmp_path / "out.ndjson"
    command = [sys.executable, "-m", "esx", "crawl", root, "--to", out, "--json"]
    subprocess.run(
        ["sh", "-c", f'"$@" {closing}', "sh", *command], env=esx.environment(), check=True
    )
    assert json.loads(out.read_text())["_source"]["content"] == "pike"


def test_a_copy_that_died_while_it_waited_is_passed_over(esx, root, tmp_path):
    write_tree(root, {"a.txt": "pike"})
    report, _ = crawl(esx, root, tmp_path, KILL_THE_WAITING)
    assert (report["indexed"], report["failed"]) == (1, 0)


@pytest.mark.parametrize(
    ("fault", "reason"),
    [
        ("os.abort()", "crashed (Aborted)"),
        ("raise SystemExit(7)", "exit code 7"),
        ("raise KeyboardInterrupt", "was killed"),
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
