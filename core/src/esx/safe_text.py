"""Make untrusted text safe to show."""

import re

# Control codes, the marks that reorder text, and what is not Unicode.
_UNSAFE = "[\x00-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ud800-\udfff]"


def safe(text: str, replacement: str = "\ufffd") -> str:
    """One line that a terminal shows rather than obeys.

    A line end or tab becomes a space, and any other unsafe character `replacement`. So offsets
    into the text stay valid.
    """
    return re.sub(_UNSAFE, lambda match: " " if match[0].isspace() else replacement, text)


def safe_lines(text: str) -> str:
    """As `safe`, for a text that has lines of its own, such as a traceback."""
    return "\n".join(map(safe, text.split("\n")))
