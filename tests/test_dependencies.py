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
# Loaded by name, since they may be missing; but olefile, which is declared for the core's `File`.
INDIRECT = {"libarchive-c", "libpff-python", "pycld2", "olefile"}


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
def test_a_distribution_declares_just_the_libraries_that_it_imports(package):
    declared = {canonicalize_name(each.name) for each in requirements(package)}
    providers = packages_distributions()
    modules = set(imported(package)) - sys.stdlib_module_names - OPTIONAL
    libraries = {
        module: set(map(canonicalize_name, providers.get(module, [module])))
        for module in modules
        if not module.startswith("esx")
    }
    assert [module for module, names in libraries.items() if declared.isdisjoint(names)] == []
    assert declared.difference(INDIRECT, *libraries.values()) == set()
