"""`esx.crawl`, from the places where people call it."""

import asyncio
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from importlib.resources import files

import pytest

from esx import Report, UsageError, crawl


def test_it_reports_what_the_command_reports(notes, tmp_path, esx, exported):
    settings = {"fs": {"includes": ["otters*"], "url": notes}}
    report = crawl(to=tmp_path / "api.ndjson", settings=settings, workers=1)
    printed = esx("crawl", notes, "--to", "cli.ndjson", "--set", "fs.includes=otters*", "--json")

    assert isinstance(report, Report)
    assert (report.indexed, report.skipped, report.ok) == (1, 1, True)
    assert {key for key, value in report.as_dict().items() if printed.json[key] != value} <= {
        "target",
        "started",
        "seconds",
    }
    assert exported(tmp_path / "api.ndjson").keys() == exported(tmp_path / "cli.ndjson").keys()


def test_a_script_needs_no_main_guard(notes, tmp_path):
    script = tmp_path / "plain.py"
    script.write_text(f"import esx\nprint('once')\nprint(esx.crawl({str(notes)!r}).indexed)")
    done = subprocess.run([sys.executable, script], capture_output=True, text=True)
    assert (done.stdout, done.stderr) == ("once\n2\n", "")


def test_threads_can_crawl_at_once(notes):
    with ThreadPoolExecutor() as threads:
        reports = threads.map(lambda name: crawl(notes, name=name, workers=1), ["one", "two"])
    assert [report.indexed for report in reports] == [2, 2]


def test_it_works_inside_a_running_event_loop_as_in_a_notebook(notes, capsys):
    async def cell():
        return crawl(notes, workers=1)

    assert asyncio.run(cell()).indexed == 2
    assert capsys.readouterr() == ("", "")


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"plugins": [print]}, "give the path of a script"),
        ({"plugins": sys}, "not a module"),
        ({"workers": 0}, "at least 1"),
        ({"settings": {"fs.include": "x"}}, "Did you mean fs.includes"),
    ],
)
def test_a_wrong_argument_is_a_usage_error(notes, options, message):
    with pytest.raises(UsageError, match=message):
        crawl(notes, **options)


@pytest.mark.parametrize(
    "package", ["esx", "esx_formats", "esx_fs", "esx_rss", "esx_csw", "esx_web", "esx_reindex"]
)
def test_the_packages_are_typed(package):
    assert (files(package) / "py.typed").is_file()
