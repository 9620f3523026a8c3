"""Libraries that a reader can do without, because they need a package of the system."""

import functools
import importlib
from collections.abc import Iterable
from types import ModuleType
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from esx.formats.collector import TextCollector

_NEEDS = "needs:"


def optional_library(out: "TextCollector", name: str, advice: str) -> ModuleType | None:
    """Import a module, or warn with `advice` and have the file read again once it is there."""
    if (module := load(name)) is None:
        out.traits.add(_NEEDS + name)
        out.warn_unreadable(f"{name} is missing", advice)
    return module


def still_missing(traits: Iterable[str]) -> list[str]:
    """Of the libraries that a file was found to need."""
    needed = (trait.removeprefix(_NEEDS) for trait in traits if trait.startswith(_NEEDS))
    return sorted(name for name in needed if load(name) is None)


@functools.cache
def load(name: str) -> ModuleType | None:
    try:
        return importlib.import_module(name)
    except (ImportError, OSError, AttributeError, TypeError):
        # The last three are how ctypes fails on each system when the library is not there.
        return None
