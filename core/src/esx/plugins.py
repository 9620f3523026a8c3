"""Load a job's connector and plugins, and nothing else, into hook callers."""

import functools
import hashlib
import importlib
import importlib.util
import inspect
import itertools
import os
import sys
from collections.abc import Callable, Iterator, Sequence
from types import ModuleType
from typing import TYPE_CHECKING, Any

import pluggy

from esx import hookspecs
from esx.errors import UsageError, describe
from esx.job import full_path
from esx.settings import Settings
from esx.slips import HOOKS, declaration_slips, hook_slips, implemented, nearest

if TYPE_CHECKING:
    from importlib.metadata import EntryPoint

# Errors that point at the code that raised them, rather than at its source or input.
_BUGS = (ArithmeticError, AttributeError, ImportError, LookupError, NameError, TypeError)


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
        slip = next(itertools.chain(hook_slips(module), declaration_slips(module)), None)
    except Exception as error:
        slip = describe(error)
    if slip:
        raise UsageError(f"{label} is broken: {slip}")
    return module


def connector_sections(name: str, module: ModuleType) -> dict[str, type[Settings]]:
    """The sections of a job file that a connector declares, its own first."""
    return {name: getattr(module, "Settings", Settings), **getattr(module, "SECTIONS", {})}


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
    if slip := next(hook_slips(plugin), None):
        raise UsageError(slip)
    if not implemented(plugin):
        raise UsageError(
            f"Plugin {name} has no hooks. Put @hookimpl, from esx, on a top-level function"
            f" named one of: {', '.join(HOOKS)}."
        )
    return plugin


def load_script(path: str) -> ModuleType:
    """Run a user's Python file as a module. A fault in it is a UsageError that names its line."""
    path = os.path.abspath(path)
    name = "esx_script_" + hashlib.sha256(os.fsencode(path)).hexdigest()[:12]
    try:
        with open(path, "rb") as file:
            code = file.read()
    except OSError as error:
        raise UsageError(f"Cannot read {path}: {error.strerror}.") from None
    if b"\0" in code:
        raise UsageError(f"Cannot read {path}: save it as UTF-8 text.")
    module = sys.modules[name] = ModuleType(name)
    module.__file__ = path
    if os.path.dirname(path) not in sys.path:
        sys.path.append(os.path.dirname(path))
    try:
        # Not through importlib, whose bytecode cache misses an edit made within the second.
        exec(compile(code, path, "exec"), vars(module))
    except (Exception, SystemExit) as error:
        raise UsageError(script_fault(error, [path])) from error
    return module


def script_fault(error: BaseException, paths: Sequence[str]) -> str:
    """Describe an error, with the last line of these files that it passed through."""
    if isinstance(error, SyntaxError) and os.path.isfile(error.filename or ""):
        return f"{error.filename}, line {error.lineno}: {error.msg}"
    place, trace = "", error.__traceback__
    while trace:
        if (path := trace.tb_frame.f_code.co_filename) in paths:
            place = f"{path}, line {trace.tb_lineno}: "
        trace = trace.tb_next
    return place + describe(error)


class Hooks:
    """The hook callers of one job, from the core's defaults, a connector and plugins."""

    def __init__(self, defaults: ModuleType, connector: ModuleType, plugins: Sequence[str]) -> None:
        self.connector = connector
        self.plugin_names = list(dict.fromkeys(plugins))
        loaded = [load_plugin(name) for name in self.plugin_names]
        self._plugin_files = [plugin.__file__ for plugin in loaded if plugin.__file__]
        # pluggy calls the latest registration first.
        self._manager = manager = _manager([defaults, connector, *loaded])
        for hook in HOOKS:
            for found in getattr(manager.hook, hook).get_hookimpls():
                wraps = found.wrapper or found.hookwrapper
                lazy = found.plugin in loaded and inspect.isgeneratorfunction(found.function)
                if lazy and not wraps:
                    found.function = _passing_when_empty(found.function)
        self.discover = manager.hook.discover
        self.fetch = manager.hook.fetch
        self.extract = manager.hook.extract
        self.index = manager.hook.index
        self.extract_without_plugins = manager.subset_hook_caller("extract", loaded)
        self.map = _manager([*reversed(loaded), connector]).hook.map
        self._defaults = defaults

    def overridden(self, hook: str) -> bool:
        """Whether anything but the core implements a hook."""
        implementations = getattr(self._manager.hook, hook).get_hookimpls()
        return any(found.plugin is not self._defaults for found in implementations)

    def fingerprint(self) -> list[str | None]:
        """Hashes of the plugins' code, wherever it is kept."""
        from esx.fingerprints import code_digest

        return [code_digest(name) for name in self.plugin_names]

    def fault(self, error: BaseException) -> str:
        """Describe what a hook raised, with the line of the plugin or connector to blame."""
        suspects = _files(self.connector.__name__) if isinstance(error, _BUGS) else []
        return script_fault(error, [*self._plugin_files, *suspects])


def _passing_when_empty(generator: Callable[..., Any]) -> Callable[..., Iterator[Any] | None]:
    """A generator would win a first-result hook even for the items that it ignores."""

    @functools.wraps(generator)
    def call(*arguments: Any) -> Iterator[Any] | None:
        items = generator(*arguments)
        for first in items:
            return itertools.chain([first], items)
        return None

    return call


def _manager(modules: Sequence[ModuleType]) -> pluggy.PluginManager:
    manager = pluggy.PluginManager("esx")
    manager.add_hookspecs(hookspecs)
    for module in dict.fromkeys(modules):
        try:
            manager.register(module)
        except pluggy.PluginValidationError as error:
            raise UsageError(f"{module.__file__}: {str(error).splitlines()[-1]}") from None
    return manager


def _unknown(kind: str, name: str, advice: str = "") -> UsageError:
    known = sorted(installed(f"{kind}s"))
    return UsageError(
        f"There is no {kind} named {name!r}.{nearest(name, known)}"
        f" Installed: {', '.join(known) or 'none'}.{advice}"
    )


def _module_name(point: "EntryPoint") -> str:
    return point.value.partition(":")[0].strip()


def _import(module: str, label: str) -> ModuleType:
    try:
        return importlib.import_module(module)
    except (Exception, SystemExit) as error:
        raise UsageError(f"{label} is broken: {script_fault(error, _files(module))}") from error


def _files(module: str) -> list[str]:
    """The source files of the package that holds a module, even if it cannot be imported."""
    package = module.partition(".")[0]
    spec = importlib.util.find_spec(package) if package else None
    if spec is None:
        return []
    folders = spec.submodule_search_locations or ()
    walked = (entry for folder in folders for entry in os.walk(folder))
    return [spec.origin or "", *(os.path.join(at, n) for at, _, names in walked for n in names)]
