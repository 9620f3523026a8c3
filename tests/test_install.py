"""Both ways of installing give an esx that works with no checkout in sight."""

import json
import os
import shutil
import subprocess
import sys
import tomllib
from pathlib import Path

import pytest
from formats.documents import pdf

from support.programs import require

ROOT = Path(__file__).resolve().parents[1]
UV = [sys.executable, "-m", "uv"]
PINS = ["-c", ROOT / "constraints.txt"]
DOCUMENT_LIBRARIES = {
    "compressed-rtf", "esx-formats", "libarchive-c", "office-oxide", "olefile", "pypdfium2",
    "msoffcrypto-tool", "tika",
}  # fmt: skip
LOAD_PLUGINS = """
from importlib.metadata import entry_points
for group in ("esx.connectors", "esx.commands", "esx.formats"):
    for point in entry_points(group=group):
        point.load()
        print(point.name)
"""


def run(*command, cwd=ROOT, env=None):
    env = {name: value for name, value in (env or os.environ).items() if name != "PYTHONPATH"}
    done = subprocess.run(command, cwd=cwd, env=env, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


@pytest.fixture
def venv(tmp_path):
    run(*UV, "venv", "-p", sys.executable, tmp_path / "venv")
    return tmp_path / "venv"


def assert_works(venv, esx):
    folder = esx.cwd / "notes"
    folder.mkdir()
    (folder / "plain.txt").write_text("Otters hold hands.")
    (folder / "page.html").write_text("<html><title>Page</title><p>Herons stand still.</p></html>")
    (folder / "paper.pdf").write_bytes(pdf("Newts wait."))
    outside = {"cwd": esx.cwd, "env": esx.environment()}

    summary = run(venv / "bin/esx", "crawl", folder, "--to", "out.ndjson", "--json", **outside)

    assert json.loads(summary)
    written = (esx.cwd / "out.ndjson").read_text()
    assert "Otters hold hands." in written
    assert "Herons stand still." in written
    assert "Newts wait." in written
    plugins = run(venv / "bin/python", "-c", LOAD_PLUGINS, **outside).split()
    assert {"fs", "rss", "csw", "web", "reindex", "serve"} <= set(plugins)


def install_new_connectors(venv, esx):
    """The scaffold and the tutorial's package install with pip."""
    outside = {"cwd": esx.cwd, "env": esx.environment()}
    pip = [sys.executable, "-m", "pip", "--python", venv, "install", "--no-index"]
    run(venv / "bin/esx", "new-connector", "my-notes", **outside)
    shutil.copytree(ROOT / "examples/esx-mbox", esx.cwd / "esx-mbox")
    run(*UV, "pip", "install", "-p", venv, *PINS, "hatchling", "pytest")
    # With no index to ask, this fails if either package would look esx up there.
    run(
        *pip, "--no-build-isolation", "--force-reinstall", "./esx-my-notes", "./esx-mbox", **outside
    )


def assert_new_connectors_work(venv, esx):
    """They crawl, and pass their tests."""
    outside = {"cwd": esx.cwd, "env": esx.environment()}

    def command(*arguments):
        return json.loads(run(venv / "bin/esx", *arguments, "--json", **outside))

    folder = esx.cwd / "things"
    (folder / "deep").mkdir(parents=True)
    (folder / "deep/voles.txt").write_text("Voles dig.")
    (folder / "inbox.mbox").write_text("From ada\nSubject: Weirs\n\nSalmon leap.\n")
    assert command("crawl", "--connector", "mbox", folder, "--name", "mail")["indexed"] == 1
    assert [hit["title"] for hit in command("search", "salmon", "--name", "mail")] == ["Weirs"]
    crawl = ("crawl", "--connector", "my-notes", folder)
    assert command(*crawl)["indexed"] == 2
    assert [hit["title"] for hit in command("search", "voles", "--name", "things")] == ["voles.txt"]
    assert command(*crawl, "--set", "my-notes.pattern=*.txt")["deleted"] == 1
    assert command("why", "things", folder / "inbox.mbox")["reason"] == "does not match *.txt"
    tests = run(venv / "bin/pytest", "esx-my-notes", "esx-mbox", **outside)
    assert "22 passed" in tests


def assert_crawls_a_feed_without_document_libraries(venv, esx, site):
    feed = b"<rss><channel><item><guid>1</guid><title>Eels</title></item></channel></rss>"
    url = site({"/feed": (200, {"Content-Type": "application/rss+xml"}, feed)}).url + "/feed"
    outside = {"cwd": esx.cwd, "env": esx.environment()}

    run(venv / "bin/esx", "crawl", "--connector", "rss", url, "--to", "feed.ndjson", **outside)

    assert "Eels" in (esx.cwd / "feed.ndjson").read_text()
    listed = json.loads(run(*UV, "pip", "list", "-p", venv, "--format", "json"))
    assert not {package["name"] for package in listed} & DOCUMENT_LIBRARIES


@pytest.mark.extended
def test_pip_installs_the_last_commit_from_git(venv, esx):
    require("git")
    if not (ROOT / ".git").exists():
        pytest.skip("this is not a git checkout")
    # pip would spend most of a minute on the dependencies, which uv links from its cache.
    run(*UV, "pip", "install", "-p", venv, *PINS, "-r", "pyproject.toml")
    run(sys.executable, "-m", "pip", "--python", venv, "install", *PINS, f"git+{ROOT.as_uri()}")
    assert_works(venv, esx)
    install_new_connectors(venv, esx)
    assert_new_connectors_work(venv, esx)


@pytest.mark.extended
def test_the_cores_wheel_works_alone_and_all_work_together(venv, esx, site, tmp_path):
    project = tomllib.loads((ROOT / "pyproject.toml").read_text(encoding="utf-8"))
    packages = project["tool"]["hatch"]["build"]["targets"]["wheel"]["packages"]
    for package in packages:
        member = (ROOT / package).parents[1]
        run(*UV, "build", "--wheel", "-p", sys.executable, "-o", tmp_path / "dist", member)
    wheels = list((tmp_path / "dist").glob("*.whl"))
    assert len(wheels) == len(packages)
    run(*UV, "pip", "install", "-p", venv, *PINS, *(tmp_path / "dist").glob("esx_core-*.whl"))
    install_new_connectors(venv, esx)
    run(*UV, "pip", "install", "-p", venv, *PINS, *(tmp_path / "dist").glob("esx_rss-*.whl"))
    assert_crawls_a_feed_without_document_libraries(venv, esx, site)

    outside = {"cwd": esx.cwd, "env": esx.environment()}
    (esx.cwd / "papers").mkdir()
    paper = esx.cwd / "papers/weir.pdf"
    paper.write_bytes(pdf("Lampreys climb."))
    crawl = (venv / "bin/esx", "crawl", "--connector", "my-notes", paper.parent, "--json")
    run(*crawl, **outside)
    assert "install esx-formats" in run(
        venv / "bin/esx", "why", "papers", paper, "--json", **outside
    )

    run(*UV, "pip", "install", "-p", venv, *PINS, *(tmp_path / "dist").glob("esx_formats-*.whl"))
    assert json.loads(run(*crawl, **outside))["indexed"] == 1
    assert "weir.pdf" in run(venv / "bin/esx", "search", "lampreys", "--name", "papers", **outside)
    assert_new_connectors_work(venv, esx)

    run(*UV, "pip", "install", "-p", venv, *PINS, *wheels)
    assert_works(venv, esx)
