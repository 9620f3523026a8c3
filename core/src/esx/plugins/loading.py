"""Find and import a job's connector and plugins, and nothing else."""

import importlib
import importlib.util
import itertools
import os
from types import ModuleType
from typing import TYPE_CHECKING

from esx.errors import UsageError, describe, did_you_mean
from esx.job import Job, full_path
from esx.plugins.declarations import has_plan
from esx.plugins.scripts import load_script, script_fault
from esx.plugins.validation import HOOKS, declaration_errors, hook_errors, implemented

if TYPE_CHECKING:
    from importlib.metadata import EntryPoint


def installed(group: str) -> dict[str, "EntryPoint"]:
    # Slow to import, and workers are told their modules.
    from importlib.metadata import entry_points

    return {point.name: point for point in entry_points(group=f"esx.{group}")}


def load_connector(name: str) -> ModuleType:
    points = installed("connectors")
    if name not in points:
        raise _unknown("connector", name)
    label = f"Connector {name}"
    module = _import(_module_name(points[name]), label)
    try:
        mistake = next(itertools.chain(hook_errors(module), declaration_errors(module)), None)
    except Exception as error:
        mistake = describe(error)
    if mistake:
        raise UsageError(f"{label} is broken: {mistake}")
    return module


def resolve_plugin(name: str, folder: str | None) -> str:
    """Turn what a user typed into the full path of a script, or the name of a module."""
    if name.lower().endswith(".py") or os.sep in name:
        return full_path(name, folder)
    points = installed("plugins")
    if name in points:
        return _module_name(points[name])
    package = name.partition(".")[0]
    if not package or not importlib.util.find_spec(package):
        raise _unknown("plugin", name, " A script's name ends in .py.")
    return name


def load_plugin(name: str) -> ModuleType:
    """Load what `resolve_plugin` named, and check its hooks."""
    plugin = load_script(name) if os.path.isabs(name) else _import(name, f"Plugin {name}")
    if mistake := next(hook_errors(plugin), None):
        raise UsageError(mistake)
    if not implemented(plugin) and not has_plan(plugin):
        raise UsageError(
            f"Plugin {name} has no hooks. Put @hookimpl, from esx, on a top-level function"
            f" named one of: {', '.join(HOOKS)}."
        )
    return plugin


def load_plugins(job: Job) -> list[ModuleType]:
    """Call it through `job.shared`, so that a script runs once in each process and pass."""
    return [load_plugin(name) for name in dict.fromkeys(job.plugins)]


def _unknown(kind: str, name: str, advice: str = "") -> UsageError:
    known = sorted(installed(f"{kind}s"))
    return UsageError(
        f"There is no {kind} named {name!r}.{did_you_mean(name, known)}"
        f" Installed: {', '.join(known) or 'none'}.{advice}"
    )


def _module_name(point: "EntryPoint") -> str:
    return point.value.partition(":")[0].strip()


def _import(module: str, label: str) -> ModuleType:
    try:
        return importlib.import_module(module)
    except (Exception, SystemExit) as error:
        raise UsageError(
            f"{label} is broken: {script_fault(error, package_files(module))}"
        ) from error


def package_files(module: str) -> list[str]:
    """The source files of the package that holds a module, even if it cannot be imported."""
    package = module.partition(".")[0]
    spec = importlib.util.find_spec(package) if package else None
    if spec is None:
        return []
    folders = spec.submodule_search_locations or ()
    walked = (entry for folder in folders for entry in os.walk(folder))
    return [spec.origin or "", *(os.path.join(at, n) for at, _, names in walked for n in names)]
