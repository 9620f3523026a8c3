"""The YAML of a mapping file, read so that each fault can say where it is."""

import re
from typing import Any

import yaml

import esx


class Bare(str):
    """A scalar that YAML would take for a number, boolean or date: `with: no` means the word."""


class Section:
    """Keys and values at one `place` in a file. Faults are gathered, to be reported together."""

    def __init__(self, values: Any, place: str, faults: list[str]) -> None:
        self.place = place
        self.faults = faults
        self.values: dict[str, Any] = {}
        if isinstance(values, dict):
            self.values = {str(key): value for key, value in values.items() if value is not None}
        elif values is not None:
            self.fault("expected keys and values")

    def __contains__(self, key: str) -> bool:
        return key in self.values

    def fault(self, message: str) -> None:
        self.faults.append(f"{self.place}: {message}" if self.place else message)

    def section(self, key: str) -> "Section":
        return Section(self.values.get(key), self._inside(key), self.faults)

    def sections(self, key: str) -> list["Section"]:
        return [Section(item, self._inside(key), self.faults) for item in self._items(key)]

    def text(self, key: str, default: str = "") -> str:
        value = self.values.get(key, default)
        if not isinstance(value, str):
            self.fault(f"{key} must be text; put it in quotes")
        return str(value) if isinstance(value, str) else default

    def texts(self, key: str) -> list[str]:
        return [str(item) for item in self._items(key)]

    def flag(self, key: str, default: bool = False) -> bool:
        word = self.text(key, str(default)).lower()
        if word not in ("true", "yes", "on", "false", "no", "off"):
            self.fault(f"{key} must be true or false, not {word!r}")
        return word in ("true", "yes", "on")

    def pattern(self, key: str, default: str = "") -> re.Pattern[str]:
        text = self.text(key, default)
        try:
            return re.compile(re.sub(r"\\Q(.*?)(?:\\E|$)", lambda q: re.escape(q[1]), text))
        except re.error as error:
            self.fault(f'{key} "{text}" is not a regular expression: {error}')
            return re.compile("")

    def _items(self, key: str) -> list[Any]:
        value = self.values.get(key, [])
        return value if isinstance(value, list) else [value]

    def _inside(self, key: str) -> str:
        return f"{self.place}.{key}" if self.place else key


def read_yaml(data: bytes, where: str) -> Any:
    return esx.read_yaml(data, where, scalar=Bare, may_quote=True)


def typed(value: Any) -> Any:
    """Plain JSON, with numbers and booleans as YAML reads them, for the server."""
    if isinstance(value, dict):
        # `term_vector: yes` is one of several words.
        return {str(k): str(v) if k == "term_vector" else typed(v) for k, v in value.items()}
    if isinstance(value, list):
        return list(map(typed, value))
    if isinstance(value, Bare):
        plain = yaml.safe_load(f"[{value}]")[0] if value != "=" else None
        return plain if isinstance(plain, bool | int | float) else str(value)
    return value
