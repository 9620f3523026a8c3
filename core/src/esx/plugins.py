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
from esx.settings import Settings

if TYPE_CHECKING:
    from importlib.metadata import EntryPoint

HOOKS = ("discover", "fetch", "extract", "map", "index")


def installed(group: str) -> dict[str, "EntryPoint"]:
    # Slow to import, and workers are told their modules.
    from importlib.metadata import entry_points

    return {point.name: point for point in entry_points(group=f"esx.{group}")}


def load_connector(name: str) -> ModuleType:
    points = installed("connectors")
    if name not in points:
        known = ", ".join(sorted(points)) or "none"
        raise UsageError(f"There is no connector named {name!r}. Installed: {known}.")
    return _import(points[name].module, f"Connector {name}")


def connector_sections(name: str, module: ModuleType) -> dict[str, type[Settings]]:
    """The sections of a job file that a connector declares, its own first."""
    return {name: getattr(module, "Settings", Settings), **getattr(module, "SECTIONS", {})}


def resolve_plugin(name: str, folder: str | None) -> str:
    """Turn what a user typed into the full path of a script, or the name of a module."""
    if name.lower().endswith(".py") or os.sep in name:
        return os.path.abspath(os.path.join(folder or "", os.path.expanduser(name)))
    points = installed("plugins")
    return points[name].module if name in points else name


def load_script(path: str) -> ModuleType:
    """Run a user's Python file as a module. A fault in it is a UsageError that names its line."""
    path = os.path.abspath(path)
    name = "esx_script_" + hashlib.sha256(os.fsencode(path)).hexdigest()[:12]
    try:
        with open(path, "rb") as file:
            code = file.read()
    except OSError as error:
        raise UsageError(f"Cannot read {path}: {error.strerror}.") from None
    module = sys.modules[name] = ModuleType(name)
    module.__file__ = path
    if os.path.dirname(path) not in sys.path:
        sys.path.append(os.path.dirname(path))
    try:
        # Not through importlib, whose bytecode cache misses an edit made within the second.
        exec(compile(code, path, "exec"), vars(module))
    except Exception as error:
        raise UsageError(script_fault(error, [path])) from error
    return module


def script_fault(error: BaseException, paths: Sequence[str]) -> str:
    """Describe an error, with the last line of these files that it passed through."""
    if isinstance(error, SyntaxError) and error.filename in paths:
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
        self._plugins = [_load_plugin(name) for name in dict.fromkeys(plugins)]
        self.plugin_files = [plugin.__file__ for plugin in self._plugins if plugin.__file__]
        # pluggy calls the latest registration first.
        self._manager = manager = _manager([defaults, connector, *self._plugins])
        for plugin in self._plugins:
            self._admit(plugin)
        self.discover = manager.hook.discover
        self.fetch = manager.hook.fetch
        self.extract = manager.hook.extract
        self.index = manager.hook.index
        self.extract_without_plugins = manager.subset_hook_caller("extract", self._plugins)
        self.map = _manager([*reversed(self._plugins), connector]).hook.map
        self._defaults = defaults

    def overridden(self, hook: str) -> bool:
        """Whether anything but the core implements a hook."""
        implementations = getattr(self._manager.hook, hook).get_hookimpls()
        return any(found.plugin is not self._defaults for found in implementations)

    def fingerprint(self) -> list[str]:
        """Hashes of the plugins' code, wherever it is kept."""
        hashes = []
        for plugin in self._plugins:
            package = os.path.dirname(plugin.__file__ or "") if hasattr(plugin, "__path__") else ""
            files = _python_files(package) if package else filter(None, [plugin.__file__])
            for path in files:
                with open(path, "rb") as file:
                    hashes.append(hashlib.file_digest(file, "sha256").hexdigest())
        return hashes

    def _admit(self, plugin: ModuleType) -> None:
        callers = self._manager.get_hookcallers(plugin)
        if not callers:
            raise UsageError(
                f"Plugin {_label(plugin)} has no hooks. Mark a function named"
                f" {', '.join(HOOKS)} with @hookimpl, from esx."
            )
        for found in (each for caller in callers for each in caller.get_hookimpls()):
            wraps = found.wrapper or found.hookwrapper
            lazy = found.plugin is plugin and inspect.isgeneratorfunction(found.function)
            if lazy and not wraps:
                if found.function.__name__ == "map":
                    raise UsageError(
                        f"Plugin {_label(plugin)}: map must edit its document, not yield."
                    )
                found.function = _passing_when_empty(found.function)  # type: ignore[misc]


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
    for module in modules:
        try:
            manager.register(module, name=_label(module))
            manager.check_pending()
        except pluggy.PluginValidationError as error:
            fault = str(error).splitlines()
            raise UsageError(
                f"{_label(module)}: {fault[-1].split(' in plugin ')[0]}. The hooks are "
                + ", ".join(f"{name}({_arguments(name)})" for name in HOOKS)
            ) from None
    return manager


def _arguments(hook: str) -> str:
    return ", ".join(inspect.signature(getattr(hookspecs, hook)).parameters)


def _label(module: ModuleType) -> str:
    script = module.__name__.startswith("esx_script_")
    return str(module.__file__) if script else module.__name__


def _load_plugin(name: str) -> ModuleType:
    if os.path.isabs(name):
        return load_script(name)
    if not name.partition(".")[0] or not importlib.util.find_spec(name.partition(".")[0]):
        known = ", ".join(sorted(installed("plugins"))) or "none"
        raise UsageError(
            f"There is no plugin named {name!r}. Installed: {known}. A script's name ends in .py."
        )
    return _import(name, f"Plugin {name}")


def _import(module: str, label: str) -> ModuleType:
    try:
        return importlib.import_module(module)
    except Exception as error:
        raise UsageError(f"{label} is broken: {describe(error)}") from error


def _python_files(folder: str) -> list[str]:
    found = (os.path.join(at, name) for at, _, names in os.walk(folder) for name in names)
    return sorted(path for path in found if path.endswith(".py"))
