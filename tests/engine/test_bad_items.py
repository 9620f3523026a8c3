import sys
import time

import pytest

from support.stores import numbered, write_plugin, write_tree

MISBEHAVE = """
@esx.hookimpl
def extract(content):
    if content.read() == b"poison":
        {}
"""


@pytest.mark.parametrize(
    ("fault", "settings", "reason"),
    [
        ("while True: pass", {"limits.time": "3s"}, "limits.time"),
        ("hoard = [b'x' * 2**20 * n for n in range(30)]; time.sleep(60)", {}, "limits.memory"),
        ("os.abort()", {}, "crashed"),
        ("1 / 0", {}, "line 7: ZeroDivisionError"),
    ],
)
def test_one_bad_file_is_named_and_the_others_are_indexed(
    root, local, crawl, tmp_path, fault, settings, reason
):
    plugin = write_plugin(tmp_path / "bad.py", MISBEHAVE.format(fault))
    files = write_tree(root, numbered(10) | {"0004.txt": "poison"})
    report = crawl(local, plugins=[plugin], settings={"limits.memory": "200mb"} | settings)
    assert (report.exit_code, report.indexed, report.failed) == (1, 9, 1)
    assert report.failures[0].uri.endswith("0004.txt")
    assert reason in report.failures[0].reason
    del files["0004.txt"]
    assert local.texts(root) == files


def test_a_file_that_was_never_read_is_indexed_by_name_on_the_third_run(
    root, local, crawl, tmp_path, monkeypatch
):
    cure = tmp_path / "cure"
    code = MISBEHAVE.format(f"os.path.exists({str(cure)!r}) or os.abort()")
    plugin = write_plugin(tmp_path / "bad.py", code)
    write_tree(root, {"a.txt": "poison"})
    assert [crawl(local, plugins=[plugin]).failed for _ in range(2)] == [1, 1]
    report = crawl(local, plugins=[plugin])
    assert (report.ok, report.warnings) == (True, 1)
    assert local.texts(root) == {"a.txt": ""}
    cure.touch()
    assert crawl(local, plugins=[plugin]).unchanged == 1
    tomorrow = time.time() + 25 * 3600
    monkeypatch.setattr(time, "time", lambda: tomorrow)
    assert crawl(local, plugins=[plugin]).warnings == 0
    assert local.texts(root) == {"a.txt": "poison"}


@pytest.mark.parametrize(
    "fault", ["os.abort()", "os.kill(os.getpid(), 9)", "raise OSError(5, 'I/O')"]
)
def test_text_that_was_read_outlasts_a_fault_and_is_read_again_when_it_passes(
    root, local, crawl, tmp_path, fault
):
    cure = tmp_path / "cure"
    code = MISBEHAVE.format(f"if not os.path.exists({str(cure)!r}): {fault}")
    plugin = write_plugin(tmp_path / "bad.py", code)
    write_tree(root, {"a.txt": "healthy"})
    crawl(local, plugins=[plugin])
    write_tree(root, {"a.txt": "poison"})
    assert [crawl(local, plugins=[plugin]).failed for _ in range(4)] == [1] * 4
    assert local.texts(root) == {"a.txt": "healthy"}
    cure.touch()
    assert crawl(local, plugins=[plugin]).ok
    assert local.texts(root) == {"a.txt": "poison"}


def test_a_worker_that_is_killed_from_outside_never_counts_against_a_file(
    root, local, crawl, tmp_path
):
    plugin = write_plugin(tmp_path / "bad.py", MISBEHAVE.format("os.kill(os.getpid(), 9)"))
    write_tree(root, {"a.txt": "poison"})
    assert [crawl(local, plugins=[plugin]).failed for _ in range(3)] == [1] * 3


@pytest.mark.skipif(sys.platform == "win32", reason="Windows has no such signals")
@pytest.mark.parametrize(("number", "cause"), [(9, "want of memory"), (15, "killed by SIGTERM")])
def test_only_the_signal_that_the_system_uses_suggests_a_want_of_memory(
    root, local, crawl, tmp_path, number, cause
):
    plugin = write_plugin(tmp_path / "bad.py", MISBEHAVE.format(f"os.kill(os.getpid(), {number})"))
    write_tree(root, {"a.txt": "poison"})
    [failure] = crawl(local, plugins=[plugin]).failures
    assert failure.reason.endswith(cause)


def test_a_worker_that_is_killed_while_idle_is_replaced(root, local, crawl, tmp_path):
    code = """
    import psutil

    @esx.hookimpl
    def discover(source):
        paths = sorted(os.path.join(source, name) for name in os.listdir(source))
        yield from (esx.Resource(path, "1") for path in paths[:-1])
        while not os.path.exists(source + ".read"):
            time.sleep(0.02)
        time.sleep(0.3)
        psutil.Process(int(open(source + ".read").read())).kill()
        yield esx.Resource(paths[-1], "1")

    @esx.hookimpl
    def map(content):
        if content.name == "0018.txt":
            with open(content.resource.source + ".read", "w") as file:
                file.write(str(os.getpid()))
    """
    files = write_tree(root, numbered(20))
    assert crawl(local, plugins=[write_plugin(tmp_path / "kill.py", code)]).ok
    assert local.texts(root) == files


def test_a_fault_that_may_pass_never_costs_a_file_its_text(root, local, crawl, tmp_path):
    code = MISBEHAVE.format("raise esx.ItemError('the server is away')")
    plugin = write_plugin(tmp_path / "away.py", code)
    write_tree(root, {"a.txt": "healthy"})
    crawl(local, plugins=[plugin])
    write_tree(root, {"a.txt": "poison"})
    assert [crawl(local, plugins=[plugin]).failed for _ in range(4)] == [1] * 4
    assert local.texts(root) == {"a.txt": "healthy"}


def test_a_module_in_the_current_folder_is_never_imported_by_a_worker(
    root, local, crawl, monkeypatch
):
    write_tree(root, {"pickle.py": "raise SystemExit(3)"})
    monkeypatch.chdir(root)
    assert crawl(local).indexed == 1


def test_a_full_disk_never_costs_a_file_its_text(root, local, crawl, tmp_path):
    write_tree(root, {"a.txt": "precious"})
    crawl(local)
    code = "@esx.hookimpl\ndef extract():\n    raise OSError(28, 'No space left on device')"
    plugin = write_plugin(tmp_path / "full.py", code)
    assert [crawl(local, plugins=[plugin]).failed for _ in range(3)] == [1, 1, 1]
    assert local.texts(root) == {"a.txt": "precious"}
