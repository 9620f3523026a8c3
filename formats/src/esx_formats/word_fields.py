"""Word's fields that store no result, so that only their instruction tells what they show."""

import re
from collections.abc import Sequence

from esx_formats.lines import Lines
from esx_formats.symbols import symbol_font

_SYMBOL = r'\s*SYMBOL\s+(\d{1,5})\s.*?\\f\s*"([^"]*)"'
# A word with its reading above it.
_RUBY = r"(?i)\s*EQ\s.*?\\s\\(?:up|do) ?\d*\(([^()]*)\)[,;]([^()\\]*)\)"
# A fraction, a boxed word or the like: its parts stand in brackets, between switches.
_EQUATION, _SWITCHES = r"(?i)\s*EQ\s[^(]*(\(.*\))", r"(?i)(?:\\[a-z]+ ?-?\d*|[(),;])+"
_BUTTON = r"\s*MACROBUTTON\s+\S+\s+([^\\\0-\x1f]+?)\s*"
_LONGEST = 500
_UNTOUCHED = 25


def write_field(instruction: str, lines: Lines) -> None:
    instruction = instruction[:_LONGEST]
    if symbol := re.match(_SYMBOL, instruction):
        lines.add(chr(int(symbol[1])).translate(symbol_font(symbol[2]) or {}))
    elif ruby := re.match(_RUBY, instruction):
        lines.add_line(ruby[1])
        lines.add(ruby[2])
    elif equation := re.match(_EQUATION, instruction):
        lines.add(re.sub(_SWITCHES, " ", equation[1]))
    elif button := re.fullmatch(_BUTTON, instruction):
        lines.add(button[1])
    elif instruction.strip() == "FORMCHECKBOX":
        lines.add(" ")


def chosen(entries: Sequence[str], result: int, default: int) -> str:
    """What a drop-down list shows."""
    index = default if result == _UNTOUCHED else result
    return entries[index] if 0 <= index < len(entries) else ""
