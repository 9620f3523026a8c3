"""Undo, or refuse, what the shells and the quoting of Windows make of a path that a user wrote."""

import re
import sys

from esx.errors import UsageError

_RESPELLINGS = {
    # PowerShell's $PWD, on a share.
    r"(?i)^Microsoft\.PowerShell\.Core\\FileSystem::": "",
    r"^([A-Za-z]:)//+": r"\1/",
    # As Java writes it.
    r"(?i)^file:/(?=[a-z]:)": "file:///",
    # "C:\My Docs\" arrives as C:\My Docs"
    r'^([^"]+)"$': r"\1",
}
# What JSON and YAML make of \t, \N, \P and their like.
_FROM_AN_ESCAPE = r"[\x00-\x1f\x85\u2028\u2029]"


def as_meant(typed: str) -> str:
    """A path, or a pattern for paths. A URL, and any text on another system, stays as it is."""
    if sys.platform != "win32" or re.match(r"[\w+.-]{2,}://", typed):
        return typed
    for spelling, meant in _RESPELLINGS.items():
        typed = re.sub(spelling, meant, typed)
    # The rest is not shown, since it holds the later arguments, with any password.
    if found := re.match(r'([^"]*\\[^"]*)" ', typed):
        raise UsageError(
            f"The backslash after {found[1]} took the closing quote for a part of the path."
            " Leave that backslash out."
        )
    if re.search(_FROM_AN_ESCAPE, typed):
        raise UsageError(
            f"{typed!a} is no path. Within double quotes in a job file, a backslash must be"
            " doubled. Or write / for it."
        )
    return typed
