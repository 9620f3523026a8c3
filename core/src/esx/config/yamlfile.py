"""Read YAML that a user wrote, without YAML's guesses at types."""

import re
from collections.abc import Callable
from typing import Any

from esx.errors import UsageError

_GUESSED_TYPES = ("int", "float", "bool", "timestamp", "value")
# What pasting often brings along, and a reader cannot see or does not suspect.
_PASTING_FAULTS = {
    rb"(?m)^```": " Remove the lines of ```.",
    rb"(?m)^ *\t": " Indent with spaces, not tabs.",
    rb"\xc2\xa0": " It holds no-break spaces; replace them with plain ones.",
}


def read_yaml(
    data: bytes, where: str, *, scalar: Callable[[str], Any] = str, may_quote: bool = False
) -> Any:
    """Parse YAML, or raise a UsageError that starts with `where`.

    What YAML would take for a number, boolean or date is passed to `scalar` as it was written:
    otherwise a password 0123 would be 83, and the word `no` false. The parser's own message can
    repeat the file's text, so it is shown only with `may_quote`.
    """
    import yaml

    class Loader(getattr(yaml, "CSafeLoader", yaml.SafeLoader)):  # type: ignore[misc]
        pass

    for tag in _GUESSED_TYPES:
        Loader.add_constructor(f"tag:yaml.org,2002:{tag}", lambda _, node: scalar(node.value))
    try:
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


def _advice(data: bytes, problem: str) -> str:
    if "alias" in problem:
        return " Put quotes around a value that starts with *."
    return next((advice for sign, advice in _PASTING_FAULTS.items() if re.search(sign, data)), "")
