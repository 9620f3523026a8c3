"""Declare a function of the Windows API, so that its failure raises OSError."""

import ctypes
import sys
from typing import Any

assert sys.platform == "win32"

from ctypes.wintypes import BOOL, HANDLE  # noqa: E402

_FAILURES = (0, None, HANDLE(-1).value)


def declare(name: str, result: Any, *arguments: Any, library: str = "kernel32") -> Any:
    """For a function that fails with zero or an invalid handle."""
    function = ctypes.WinDLL(library, use_last_error=True)[name]
    function.restype, function.argtypes, function.errcheck = result, arguments, _check
    return function


def _check(result: Any, *_: object) -> Any:
    if result in _FAILURES:
        code = ctypes.get_last_error()
        # Without its full stop, as in Python's own errors.
        raise ctypes.WinError(code, ctypes.FormatError(code).rstrip(". \r\n"))
    return result


close_handle = declare("CloseHandle", BOOL, HANDLE)
