"""Spell out file names that are not valid Unicode, so that they can be shown and stored."""

import json

_ESCAPED = "escaped:"


def printable(text: str) -> str:
    """Spell out what is not Unicode, keeping different texts different."""
    return text if text.isascii() else text.encode("utf-8", "backslashreplace").decode()


def stamp_uri(uri: str) -> str:
    """A URI as valid Unicode, from which `unstamp_uri` recovers it exactly."""
    if printable(uri) == uri and not uri.startswith(_ESCAPED):
        return uri
    return _ESCAPED + json.dumps(uri)


def unstamp_uri(text: str) -> str:
    return str(json.loads(text.removeprefix(_ESCAPED))) if text.startswith(_ESCAPED) else text
