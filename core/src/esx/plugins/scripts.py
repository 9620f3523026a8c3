"""Run a user's Python file, and name the line at fault."""

import hashlib
import os
import sys
from collections.abc import Sequence
from types import ModuleType

from esx.errors import UsageError, describe

_PREFIX = "esx_script_"
_DIGEST = "__esx_digest__"


def load_script(path: str) -> ModuleType:
    """Run a user's Python file as a module. A fault in it is a UsageError that names its line."""
    path = os.path.abspath(path)
    name = _module_name(path)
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
        sys.modules.pop(name, None)
        raise UsageError(script_fault(error, [path])) from error
    return module


def is_script_module(module: ModuleType) -> bool:
    return module.__name__.startswith(_PREFIX)


def loaded_script(path: str) -> ModuleType | None:
    return sys.modules.get(_module_name(os.path.abspath(path)))


def load_script_once(path: str) -> ModuleType:
    """Run it again only after an edit, since objects of a replaced class cannot be pickled."""
    from esx.plugins.digests import code_digest

    module, digest = loaded_script(path), code_digest(os.path.abspath(path))
    if module is None or digest is None or script_digest(module) != digest:
        module = load_script(path)
        vars(module)[_DIGEST] = digest
    return module


def script_digest(module: ModuleType) -> str | None:
    """A hash of the code that `load_script_once` ran."""
    return vars(module).get(_DIGEST)


def _module_name(path: str) -> str:
    return _PREFIX + hashlib.sha256(os.fsencode(path)).hexdigest()[:12]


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
