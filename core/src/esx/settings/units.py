"""Durations and sizes, as people write them in settings."""

import re
from typing import Self

_SECONDS = {"w": 604800, "d": 86400, "h": 3600, "m": 60, "s": 1, "ms": 0.001}
_BYTES = {"tb": 2**40, "gb": 2**30, "mb": 2**20, "kb": 2**10, "b": 1}


def _parse(value: str | float, units: dict[str, float] | dict[str, int], example: str) -> float:
    match = re.fullmatch(r"(\d+\.?\d*|\.\d+)\s*([a-z]*)", str(value).strip().lower())
    if not match or (match[2] and match[2] not in units):
        raise ValueError(f"expected {example} ({', '.join(units)}), not {value!r}")
    return float(match[1]) * units.get(match[2], 1)


def _format(amount: float, units: dict[str, float] | dict[str, int], base: str) -> str:
    for unit, factor in units.items():
        if amount >= factor and (amount / factor).is_integer():
            return f"{int(amount / factor)}{unit}"
    return f"{amount:g}{base}"


class Duration(float):
    """Seconds, from a number or from text such as `15m`."""

    def __new__(cls, value: str | float) -> Self:
        return super().__new__(cls, _parse(value, _SECONDS, "a duration such as 15m"))

    def __str__(self) -> str:
        return _format(float(self), _SECONDS, "s")


class Size(int):
    """Bytes, from a number or from text such as `10mb`."""

    def __new__(cls, value: str | int) -> Self:
        # Elasticsearch and FSCrawler take 10m too.
        spelled = re.sub(r"(?i)(?<![a-z])([kmgt])\s*$", r"\1b", str(value))
        return super().__new__(cls, _parse(spelled, _BYTES, "a size such as 10mb"))

    def __str__(self) -> str:
        return _format(int(self), _BYTES, "b")
