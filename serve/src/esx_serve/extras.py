"""The part that needs an extra."""

from importlib import import_module
from importlib.util import find_spec
from types import ModuleType

from esx import UsageError, pip_install


def load_tools() -> ModuleType:
    if find_spec("mcp") is None:
        raise UsageError(f"MCP needs another package: {pip_install('mcp>=2.4,<3')}")
    return import_module("esx_serve.tools")
