"""Find, check and call hooks."""

from esx.plugins.declarations import connector_sections
from esx.plugins.hooks import Hooks
from esx.plugins.loading import (
    installed,
    load_connector,
    load_plugin,
    resolve_plugin,
)
from esx.plugins.scripts import load_script, script_fault

__all__ = [
    "Hooks",
    "connector_sections",
    "installed",
    "load_connector",
    "load_plugin",
    "load_script",
    "resolve_plugin",
    "script_fault",
]
