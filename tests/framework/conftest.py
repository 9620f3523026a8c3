import json
import os
import sys
import textwrap

import pytest


@pytest.fixture
def notes(tmp_path):
    folder = tmp_path / "notes"
    folder.mkdir()
    (folder / "otters.txt").write_text("Otters hold hands.")
    (folder / "herons.txt").write_text("Herons stand very still.")
    return folder


@pytest.fixture
def script(tmp_path):
    """Save a plugin, which may use esx's names without importing them."""

    def script(code, name="hooks.py"):
        path = tmp_path / name
        path.write_text("from esx import *\n" + textwrap.dedent(code).lstrip("\n"))
        return path

    return script


@pytest.fixture
def install(tmp_path, monkeypatch):
    """Make a module and its entry point visible, here and in subprocesses, as pip would."""
    site = tmp_path / "site-packages"
    site.mkdir()
    monkeypatch.syspath_prepend(site)
    monkeypatch.setenv("PYTHONPATH", str(site), prepend=os.pathsep)
    modules = []

    def install(name, code, group="connectors"):
        module = "esx_" + name.replace("-", "_")
        modules.append(module)
        (site / f"{module}.py").write_text(textwrap.dedent(code).lstrip("\n"))
        info = site / f"{module}-1.2.3.dist-info"
        info.mkdir(exist_ok=True)
        (info / "METADATA").write_text(f"Metadata-Version: 2.1\nName: esx-{name}\nVersion: 1.2.3\n")
        (info / "entry_points.txt").write_text(f"[esx.{group}]\n{name} = {module}\n")
        # Listings of a folder are cached by its time, which may not have ticked yet.
        os.utime(site, (0, len(modules)))
        return site / f"{module}.py"

    yield install
    for module in modules:
        sys.modules.pop(module, None)


@pytest.fixture
def exported():
    """The records of an NDJSON export, by id."""

    def exported(path):
        records = [json.loads(line) for line in path.read_text("utf-8").splitlines()]
        by_id = {record["_id"]: record for record in records}
        assert len(by_id) == len(records)
        return by_id

    return exported
