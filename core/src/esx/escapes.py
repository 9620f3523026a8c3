"""Spell out file names that are not valid Unicode, or that a shell would take apart."""

import json
import re
import shlex
import sys

_ESCAPED = "escaped:"


def printable(text: str) -> str:
    """Spell out what is not Unicode, keeping different texts different."""
    return text if text.isascii() else text.encode("utf-8", "backslashreplace").decode()


def shell_word(text: str) -> str:
    """One argument of a command that the user may paste."""
    if sys.platform != "win32":
        return shlex.quote(text)
    if re.search('[$`"]', text):
        return "'" + text.replace("'", "''") + "'"
    # Only these quotes serve both PowerShell and cmd.
    return text if re.fullmatch(r"[\w.:\\/-]+", text) else f'"{text}"'


def pip_install(requirement: str) -> str:
    """The command that adds it here. A bare `pip` may be another Python's, which lacks esx."""
    return f"{shell_word(sys.executable)} -m pip install {shell_word(requirement)}"


def stamp_uri(uri: str) -> str:
    """A URI as valid Unicode, from which `unstamp_uri` recovers it exactly."""
    if printable(uri) == uri and not uri.startswith(_ESCAPED):
        return uri
    return _ESCAPED + json.dumps(uri)


def unstamp_uri(text: str) -> str:
    return str(json.loads(text.removeprefix(_ESCAPED))) if text.startswith(_ESCAPED) else text
