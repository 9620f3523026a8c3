"""Word's fields that store no result, so that only their instruction tells what they show."""

import re

from esx_formats.lines import Lines
from esx_formats.symbols import symbol_font

_SYMBOL = r'\s*SYMBOL\s+(\d{1,5})\s.*?\\f\s*"([^"]*)"'
# A word with its reading above it.
_RUBY = r"\s*EQ\s.*?\\s\\up ?\d*\(([^()]*)\)[,;]([^()]*)\)"
_LONGEST = 500


def write_field(instruction: str, lines: Lines) -> None:
    if symbol := re.match(_SYMBOL, instruction[:_LONGEST]):
        lines.add(chr(int(symbol[1])).translate(symbol_font(symbol[2]) or {}))
    elif ruby := re.match(_RUBY, instruction[:_LONGEST]):
        lines.add_line(ruby[1])
        lines.add(ruby[2])
