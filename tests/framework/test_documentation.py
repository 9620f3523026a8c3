"""The docs cover every hook and setting, and imports run in the order that they describe."""

import inspect
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from esx import Plan, hookspecs, model
from esx.config.assemble import TOP_KEYS
from esx.plugins import connector_sections, load_connector
from esx.plugins.validation import HOOKS
from esx.settings import declared
from esx.settings.builtin import CORE_SECTIONS

ROOT = Path(__file__).resolve().parents[2]
CONNECTORS = sorted(path.parent.name for path in ROOT.glob("connectors/*/pyproject.toml"))


def page(name):
    return (ROOT / "docs" / name).read_text("utf-8")


def python_blocks(name):
    return re.findall(r"(?ms)^```python\n(.*?)^```", page(name))


def test_every_hook_is_documented_with_its_arguments():
    specs = {name: spec for name, spec in vars(hookspecs).items() if hasattr(spec, "esx_spec")}
    assert tuple(specs) == HOOKS
    for name, spec in specs.items():
        assert spec.__doc__
        assert f"## `{name}({', '.join(inspect.signature(spec).parameters)})`" in page("hooks.md")


@pytest.mark.parametrize("kind", [Plan, model.Resource, model.Document, model.Incomplete])
def test_every_field_that_a_connector_sets_is_documented(kind):
    mentioned = set(re.findall(r"\w+", " ".join(re.findall("`([^`\n]+)`", page("hooks.md")))))
    assert set(kind.__struct_fields__) - mentioned == set()


def test_every_setting_has_a_description():
    sections = [*CORE_SECTIONS.items()]
    for name in CONNECTORS:
        sections += connector_sections(name, load_connector(name)).items()
    rows = [row for key, settings in sections for row in declared(settings, key)]
    assert {row.key.partition(".")[0] for row in rows} >= set(CONNECTORS)
    assert [row.key for row in rows if not row.description] == []


def test_the_settings_reference_is_up_to_date():
    script = [sys.executable, "-Xutf8", ROOT / "scripts/settings-reference"]
    generated = subprocess.run(script, capture_output=True, encoding="utf-8", check=True).stdout
    advice = "run .venv/bin/python scripts/settings-reference > docs/settings.md"
    assert page("settings.md") == generated, advice
    assert all(f"`{key}`" in generated for key in TOP_KEYS)


@pytest.mark.parametrize(
    ("name", "folder"), [("tutorial.md", "esx-mbox"), ("plugins.md", "plugins")]
)
def test_the_code_in_the_guides_is_the_tested_code(name, folder):
    code = "".join(path.read_text() for path in (ROOT / "examples" / folder).rglob("*.py"))
    blocks = [block for block in python_blocks(name) if "esx.crawl(" not in block]
    assert blocks
    assert [block for block in blocks if block not in code] == []


def lint_imports(**options):
    program = Path(sys.executable).with_name("lint-imports")
    command = [program, "--no-cache", ROOT / ".importlinter"]
    return subprocess.run(command, capture_output=True, text=True, **options)


def test_imports_run_one_way():
    result = lint_imports()
    assert result.returncode == 0, result.stdout + result.stderr


@pytest.mark.parametrize("forbidden", ["sqlite3", "threading", "queue"])
def test_an_import_against_the_order_is_caught(tmp_path, forbidden):
    shutil.copytree(ROOT / "core/src/esx", tmp_path / "esx")
    shutil.copytree(ROOT / "connectors/fs/src/esx_fs", tmp_path / "esx_fs")
    (tmp_path / "esx/formats/stray.py").write_text("import esx.engine.run, esx_rss")
    (tmp_path / "esx/engine/stray.py").write_text(f"import {forbidden}, esx.engine.other")
    (tmp_path / "esx/engine/other.py").write_text("import esx.engine.stray")
    (tmp_path / "esx/http/wire/stray.py").write_text("import esx.job")
    (tmp_path / "esx_fs/stray.py").write_text("import esx.http.wire, esx_web")

    result = lint_imports(cwd=tmp_path)

    assert "Contracts: 0 kept" in result.stdout
    assert f"esx.engine.stray -> {forbidden}" in result.stdout
