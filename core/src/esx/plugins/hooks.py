"""Call the hooks of one job."""

import functools
import inspect
import itertools
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import closing
from types import ModuleType
from typing import Any

import pluggy
from msgspec.structs import replace

from esx import hookspecs
from esx.errors import UsageError
from esx.job import Job
from esx.model import Content, Document
from esx.plugins.loading import load_plugins, package_files
from esx.plugins.scripts import is_script_module, script_digest, script_fault
from esx.plugins.validation import HOOKS

# Errors that point at the code that raised them, rather than at its source or input.
_BUGS = (ArithmeticError, AttributeError, ImportError, LookupError, NameError, TypeError)


class Hooks:
    """The hook callers of one job, from the core's defaults, a connector and plugins."""

    def __init__(self, defaults: ModuleType, connector: ModuleType, job: Job) -> None:
        self.connector = connector
        self.plugin_names = list(dict.fromkeys(job.plugins))
        loaded = job.shared(load_plugins)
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
        self.takes_cursors = any("cursor" in f.argnames for f in self.discover.get_hookimpls())
        self.fetch = manager.hook.fetch
        self.extract = manager.hook.extract
        self.index = manager.hook.index
        self.extract_without_plugins = manager.subset_hook_caller("extract", loaded)
        self.map = _manager([*reversed(loaded), connector]).hook.map
        self.plugin_fetches = any(found.plugin in loaded for found in self.fetch.get_hookimpls())
        self._defaults = defaults
        self._plugin_extracts = any(
            found.plugin in loaded and not (found.wrapper or found.hookwrapper)
            for found in self.extract.get_hookimpls()
        )

    def extract_page(self, content: Content, job: Job) -> Iterable[Any]:
        """`extract` for a site: a plugin may give the documents, but not steer the crawl.

        The page's links, and whether it may be indexed at all, are still the connector's word.
        """
        if not self._plugin_extracts:
            return self.extract(content=content, job=job)  # type: ignore[no-any-return]
        with closing(replace(content, warnings=[], temporary=False)) as copy:
            own = list(self.extract_without_plugins(content=copy, job=job))
        items = list(self.extract(content=content, job=job))
        if page := next((item for item in own if isinstance(item, Document)), None):
            for document in (item for item in items if isinstance(item, Document)):
                document.dropped = document.dropped or page.dropped
                document.likeness = document.likeness or page.likeness or page.duplicate_key
        return [*(item for item in own if not isinstance(item, Document)), *items]

    def overridden(self, hook: str) -> bool:
        """Whether anything but the core implements a hook."""
        implementations = getattr(self._manager.hook, hook).get_hookimpls()
        return any(found.plugin is not self._defaults for found in implementations)

    def fingerprint(self) -> list[str | None]:
        """Hashes of the plugins' code, wherever it is kept, and of a connector that is a script."""
        from esx.plugins.digests import code_digest

        return [
            *map(code_digest, self.plugin_names),
            *filter(None, [script_digest(self.connector)]),
        ]

    def fault(self, error: BaseException) -> str:
        """Describe what a hook raised, with the line of the plugin or connector to blame."""
        suspects = []
        if isinstance(error, _BUGS):
            name, file = self.connector.__name__, self.connector.__file__ or ""
            suspects = [file] if is_script_module(self.connector) else package_files(name)
        return script_fault(error, [*self._plugin_files, *suspects])


@functools.lru_cache(256)
def parse_hook(modules: tuple[ModuleType, ...]) -> Callable[..., Any]:
    """The caller of `parse` that asks these modules, the last one first."""
    return _manager(modules).hook.parse


def embed_hook(modules: Sequence[ModuleType]) -> Callable[..., Any]:
    """The caller of `embed` that asks these modules, the last one first."""
    return _manager(modules).hook.embed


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
