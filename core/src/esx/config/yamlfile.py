"""Read YAML that a user wrote, without YAML's guesses at types."""

import re
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import Any

from esx.config.keys import DEEPEST, KeyLines
from esx.errors import UsageError

_GUESSED_TYPES = ("int", "float", "bool", "timestamp", "value")
# Characters that aliases may add. A few nested ones can stand for billions.
_MOST_REPEATED = 1_000_000
# What pasting often brings along, and a reader cannot see or does not suspect.
_PASTING_FAULTS = {
    rb"(?m)^```": " Remove the lines of ```.",
    rb"(?m)^ *\t": " Indent with spaces, not tabs.",
    rb"\xc2\xa0": " It holds no-break spaces; replace them with plain ones.",
}


def read_yaml(
    data: bytes,
    where: str,
    *,
    scalar: Callable[[str], Any] = str,
    may_quote: bool = False,
    unique_keys: bool = False,
) -> Any:
    """Parse YAML, or raise a UsageError that starts with `where`.

    What YAML would take for a number, boolean or date is passed to `scalar` as it was written:
    otherwise a password 0123 would be 83, and the word `no` false. The parser's own message can
    repeat the file's text, so it is shown only with `may_quote`. With `unique_keys`, a key that
    is given twice is refused.
    """
    import yaml

    class Loader(getattr(yaml, "CSafeLoader", yaml.SafeLoader)):  # type: ignore[misc]
        pass

    for tag in _GUESSED_TYPES:
        Loader.add_constructor(f"tag:yaml.org,2002:{tag}", lambda _, node: scalar(node.value))
    try:
        _check(yaml.parse(data, Loader), where, KeyLines(where, unique=unique_keys))
        return yaml.load(data, Loader)
    except yaml.MarkedYAMLError as error:
        mark = error.problem_mark
        where += f", line {mark.line + 1}" if mark else ""
        if may_quote:
            raise UsageError(f"{where}: not valid YAML: {error.problem}.") from None
        where += f", column {mark.column + 1}" if mark else ""
        advice = _advice(data, f"{error.context} {error.problem}")
        raise UsageError(f"{where}: not valid YAML.{advice}") from None
    except yaml.YAMLError:
        raise UsageError(f"{where} is neither UTF-8 nor UTF-16. Save it as UTF-8.") from None


@dataclass
class _Node:
    """`size` and `height` are those that it has once its aliases are replaced."""

    anchor: str | None = None
    is_table: bool = False
    children: int = 0
    size: int = 1
    height: int = 0


def _check(events: Iterable[Any], where: str, keys: KeyLines) -> None:
    """Refuse repeated keys, deep nesting and aliases that multiply, before anything is built."""
    import yaml

    opened, repeated = [_Node()], 0
    anchors: dict[str | None, _Node] = {}
    for event in events:
        line, parent = event.start_mark.line + 1, opened[-1]
        if isinstance(event, yaml.CollectionStartEvent):
            opened.append(_Node(event.anchor, isinstance(event, yaml.MappingStartEvent)))
            keys.open(line, is_table=opened[-1].is_table)
            continue
        if isinstance(event, yaml.CollectionEndEvent):
            node, parent = opened.pop(), opened[-1]
            keys.close()
        elif isinstance(event, yaml.ScalarEvent):
            node = _Node(event.anchor, size=len(event.value) + 1)
            if parent.is_table and parent.children % 2 == 0 and event.value != "<<":
                keys.key(event.value, line)
            elif parent.is_table and parent.children % 2 == 0:
                keys.merge()
        elif isinstance(event, yaml.AliasEvent):
            node = anchors.get(event.anchor, _Node())
            repeated += node.size
            is_loop = any(each.anchor == event.anchor for each in opened)
            if is_loop or len(opened) + node.height > DEEPEST:
                raise UsageError(f"{where}, line {line}: nested over {DEEPEST} levels deep.")
            if repeated > _MOST_REPEATED:
                raise UsageError(
                    f"{where}, line {line}: aliases stand for over {_MOST_REPEATED:,} characters."
                )
        else:
            continue
        anchors[node.anchor] = node
        parent.children += 1
        parent.size += node.size
        parent.height = max(parent.height, node.height + 1)


def _advice(data: bytes, problem: str) -> str:
    if "depth" in problem:
        return f" It is nested over {DEEPEST} levels deep."
    if "escape" in problem or "hexdecimal" in problem:
        return " Within double quotes, a backslash must be doubled."
    if "alias" in problem:
        return " Put quotes around a value that starts with *."
    return next((advice for sign, advice in _PASTING_FAULTS.items() if re.search(sign, data)), "")
