"""Refuse a key that a file gives twice. Parsers let the last one win, without a word."""

from dataclasses import dataclass

from esx.errors import UsageError

#: Deeper nesting is no settings file, and would overflow the stack of whatever walks it.
DEEPEST = 100


@dataclass
class _Level:
    """A table or list that is open. The tables inside a list have no dotted name."""

    path: tuple[str, ...]
    lines: dict[tuple[str, ...], int]
    is_table: bool
    key: tuple[str, ...] = ()


class KeyLines:
    """Follows a file's tables, lists and keys as they come.

    With `unique`, no key may come twice, and `a.b` at the top is the same key as `b` inside `a`.
    """

    def __init__(self, where: str, *, unique: bool) -> None:
        self._where = where
        self._unique = unique
        self._open: list[_Level] = []

    def open(self, line: int, *, is_table: bool) -> None:
        if len(self._open) >= DEEPEST:
            raise UsageError(f"{self._where}, line {line}: nested over {DEEPEST} levels deep.")
        outer = self._open[-1] if self._open else None
        if outer and outer.is_table:
            self._open.append(_Level(outer.key, outer.lines, is_table))
        else:
            self._open.append(_Level((), {}, is_table))

    def close(self) -> None:
        del self._open[-1:]

    def merge(self) -> None:
        """YAML's `<<`, whose keys are there to be overridden."""
        level = self._open[-1]
        level.key = (*level.path, "<<", str(len(level.lines)))

    def key(self, name: str, line: int) -> None:
        level = self._open[-1]
        parts = name.split(".") if len(self._open) == 1 else [name]
        level.key = (*level.path, *parts)
        if self._unique and (first := level.lines.get(level.key)):
            lines = f"line {line}" if first == line else f"line {first} and line {line}"
            raise UsageError(
                f"{self._where}, {lines}: {'.'.join(level.key)[:200]} is given twice."
                " Keep one, with all that both should say."
            )
        level.lines[level.key] = line
