"""Find and import a job's connector and plugins, and nothing else."""

import functools
import importlib
import importlib.util
import itertools
import os
import re
import sys
from types import ModuleType
from typing import TYPE_CHECKING, Any

from esx.errors import UsageError, describe, did_you_mean
from esx.job import Job, full_path
from esx.plugins.declarations import has_plan
from esx.plugins.scripts import load_script, load_script_once, loaded_script, script_fault
from esx.plugins.validation import HOOKS, declaration_errors, hook_errors, implemented

if TYPE_CHECKING:
    from importlib.metadata import EntryPoint


def installed(group: str) -> dict[str, "EntryPoint"]:
    return {point.name: point for point in entry_points_of(group)}


def entry_points_of(group: str) -> list["EntryPoint"]:
    folders = tuple((folder, _modified(folder)) for folder in sys.path)
    return list(_entry_points(folders).select(group=f"esx.{group}"))


@functools.lru_cache(maxsize=1)
def _entry_points(folders: object) -> Any:
    """This reads a file of each package, so it is kept while the folders are unchanged."""
    # Slow to import, and workers are told their modules.
    from importlib.metadata import entry_points

    return entry_points()


def _modified(folder: str) -> int | None:
    try:
        return os.stat(folder or ".").st_mtime_ns
    except (OSError, ValueError):
        return None


def is_script(typed: str) -> bool:
    return typed.lower().endswith(".py") or os.sep in typed or "/" in typed


def connector_name(typed: str) -> str:
    """A connector that is one file is named after it, less any `esx_`."""
    if not is_script(typed):
        return typed
    stem = os.path.splitext(os.path.basename(typed))[0].removeprefix("esx_")
    return re.sub(r"[^\w-]+", "_", stem)


def load_connector(name: str) -> ModuleType:
    """Load an installed connector by its name, or a script by its path, and check it."""
    label = f"Connector {name}"
    if is_script(name):
        module = load_script_once(name)
        if not implemented(module) and not any(hook_errors(module)):
            raise _without_hooks(label)
    elif name in (points := installed("connectors")):
        module = _import(_module_name(points[name]), label)
    else:
        raise _unknown("connector", name, " A script's name ends in .py.")
    try:
        mistake = next(itertools.chain(hook_errors(module), declaration_errors(module)), None)
    except Exception as error:
        mistake = describe(error)
    if mistake:
        raise UsageError(f"{label} is broken: {mistake}")
    return module


def connector_module(job: Job) -> ModuleType:
    """The module of a job's connector, in any process."""
    name = job.connector_module
    if os.path.isabs(name):
        return loaded_script(name) or load_script(name)
    return importlib.import_module(name)


def resolve_plugin(name: str, folder: str | None) -> str:
    """Turn what a user typed into the full path of a script, or the name of a module."""
    if is_script(name):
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
        raise _without_hooks(f"Plugin {name}")
    return plugin


def load_plugins(job: Job) -> list[ModuleType]:
    """Call it through `job.shared`, so that a script runs once in each process and pass."""
    return [load_plugin(name) for name in dict.fromkeys(job.plugins)]


def plugins_by_name(job: Job) -> dict[str, ModuleType]:
    return dict(zip(dict.fromkeys(job.plugins), job.shared(load_plugins), strict=True))


def _without_hooks(label: str) -> UsageError:
    return UsageError(
        f"{label} has no hooks. Put @hookimpl, from esx, on a top-level function"
        f" named one of: {', '.join(HOOKS)}."
    )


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
