"""What the distributions declare. scripts/test-lowest shows that the lower bounds are true."""

import ast
import sys
import tomllib
from importlib.metadata import packages_distributions
from pathlib import Path

import pytest
from packaging.requirements import Requirement
from packaging.utils import canonicalize_name

ROOT = Path(__file__).resolve().parents[1]
WHEEL = tomllib.loads((ROOT / "pyproject.toml").read_text("utf-8"))["tool"]["hatch"]["build"]
PACKAGES = WHEEL["targets"]["wheel"]["packages"]
# Imported only where another package has brought them: esx-formats, or the user's back end.
OPTIONAL = {"olefile", "smbclient", "smbprotocol"}


def requirements(package):
    file = (ROOT / package).parents[1] / "pyproject.toml"
    project = tomllib.loads(file.read_text("utf-8"))["project"]
    groups = [project["dependencies"], *project.get("optional-dependencies", {}).values()]
    return [Requirement(each) for group in groups for each in group if not each.startswith("esx-")]


def imported(package):
    for file in (ROOT / package).rglob("*.py"):
        for node in ast.walk(ast.parse(file.read_bytes())):
            if isinstance(node, ast.Import):
                yield from (alias.name.partition(".")[0] for alias in node.names)
            elif isinstance(node, ast.ImportFrom) and node.module:
                yield node.module.partition(".")[0]


@pytest.mark.parametrize("package", PACKAGES)
def test_every_dependency_has_a_lower_bound(package):
    assert [str(each) for each in requirements(package) if ">=" not in str(each.specifier)] == []


@pytest.mark.parametrize("package", PACKAGES)
def test_every_library_that_is_imported_is_declared_there_or_by_the_core(package):
    declared = {
        canonicalize_name(each.name) for p in (package, PACKAGES[0]) for each in requirements(p)
    }
    providers = packages_distributions()
    undeclared = {
        module
        for module in imported(package)
        if module in providers
        and module not in sys.stdlib_module_names
        and not module.startswith("esx")
        and declared.isdisjoint(map(canonicalize_name, providers[module]))
    }
    assert undeclared <= OPTIONAL
