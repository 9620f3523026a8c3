"""Numbers that Python's floats would change, and those that JSON cannot hold."""

import math
from collections.abc import Mapping
from decimal import Decimal
from typing import Any, Self


class ExactFloat(float):
    """A float such as 1.10 that is written with its own digits. Arithmetic gives a plain one."""

    text: str

    def __new__(cls, text: str) -> Self:
        number = super().__new__(cls, text)
        number.text = str(text)
        return number


def non_finite_field(value: Any, *, exact: tuple[type, ...] = ()) -> str | None:
    """A sentence that names the first field that is NaN or infinite, if there is one.

    `exact` are the types of numbers that the caller writes with their own digits, such as 1e999.
    """
    found = _find(value, (str, int, *exact))
    return found and f"the field {found[0].lstrip('.')} is {found[1]}, which JSON cannot hold"


def _find(value: Any, sound: tuple[type, ...]) -> tuple[str, Any] | None:
    if value is None or isinstance(value, sound):
        return None
    if isinstance(value, float):
        return None if math.isfinite(value) else ("", value)
    if isinstance(value, Decimal):
        return None if value.is_finite() else ("", value)
    if isinstance(value, list | tuple | set | frozenset):
        for position, item in enumerate(value):
            if found := _find(item, sound):
                return f"[{position}]{found[0]}", found[1]
    elif isinstance(value, Mapping):
        for name, item in value.items():
            if found := _find(item, sound):
                return f".{name}{found[0]}", found[1]
    elif hasattr(value, "tolist"):  # NumPy's arrays and numbers.
        return _find(value.tolist(), sound)
    elif names := getattr(value, "__struct_fields__", getattr(value, "__dataclass_fields__", ())):
        return _find({name: getattr(value, name) for name in names}, sound)
    return None
