"""Keep out the values that a field's type would refuse, or silently misread."""

import re
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from datetime import datetime
from typing import Any

ISO_FORMAT = "strict_date_optional_time"

_ISO_DATE = re.compile(
    r"(\d{4})(?:[-/](\d\d?)(?:[-/](\d\d?))?|(\d\d)(\d\d))?"
    r"(?:[T ](\d\d)(?::?(\d\d)(?::?(\d\d)(?:[.,](\d{1,9})\d*)?)?)?)?"
    r" ?(Z|[+-](?:0\d|1[0-4])(?::?[0-5]\d)?)?",
    re.ASCII | re.IGNORECASE,
)
_MONTHS = ("jan", "feb", "mar", "apr", "may", "jun", "jul", "aug", "sep", "oct", "nov", "dec")
_ENGLISH_DATE = re.compile(
    rf"(?:(?P<before>\d\d?) )?(?P<month>(?:{'|'.join(_MONTHS)})[a-z]*)[.,]?"
    r"(?: (?P<after>\d\d?),?)? (?P<year>\d{4})",
    re.ASCII | re.IGNORECASE,
)
_ISO_NAMES = re.compile(r"(?:strict_)?(?:date|basic_date|year)(?:_\w+)?")
_NUMBER = re.compile(r"[+-]?(?:\d+\.?\d*|\.\d+)(?:[eE][+-]?\d+)?", re.ASCII)
_LARGEST = {"byte": 2**7, "short": 2**15, "integer": 2**31, "long": 2**63, "half_float": 65504}
_LARGEST |= {"float": int(3.4e38), "scaled_float": 2**63, "double": int(1.7e308)}
_STRPTIME = {"yyyy": "%Y", "uuuu": "%Y", "yy": "%y", "MMMM": "%B", "MMM": "%b", "SSS": "%f"}
_STRPTIME |= {"MM": "%m", "dd": "%d", "HH": "%H", "mm": "%M", "ss": "%S", "M": "%m", "d": "%d"}
_STRPTIME |= dict.fromkeys(("X", "XX", "XXX", "Z"), "%z")


class UnusableValue(Exception):
    """A value cannot be indexed, so its record is indexed without it."""


def check_for(schema: dict[str, Any]) -> Callable[[str], str] | None:
    """What values must pass for a field with this mapping."""
    kind = schema.get("type", "")
    if kind in ("date", "date_nanos"):
        return Date(schema.get("format", ISO_FORMAT).split("||"))
    if kind in _LARGEST:
        return Number(kind)
    return boolean if kind == "boolean" else None


@dataclass
class Date:
    """A date in one of `formats` stays as it is, and any other must be close to ISO 8601."""

    formats: list[str]

    def __call__(self, text: str) -> str:
        custom = [name for name in self.formats if not _ISO_NAMES.fullmatch(name)]
        fits = [_fits(name, text) for name in custom]
        if True in fits:
            return text
        with suppress(ValueError):
            return _iso_date(text)
        if None in fits:
            return text
        raise UnusableValue(f"{text[:60]!r} is not a date")


@dataclass
class Number:
    kind: str

    def __call__(self, text: str) -> str:
        if not _NUMBER.fullmatch(text) or not abs(float(text)) < _LARGEST[self.kind]:
            raise UnusableValue(f"{text[:60]!r} is not a number of type {self.kind}")
        return text


def boolean(text: str) -> str:
    word = {"1": "true", "0": "false"}.get(text, text.lower())
    if word not in ("true", "false"):
        raise UnusableValue(f"{text[:60]!r} is neither true nor false")
    return word


def _iso_date(text: str) -> str:
    """Servers refuse XML's 2006-03-26Z, and take 20060326 for milliseconds."""
    # FGDC writes a month as 200603. Other six digits could be a date with a short year.
    text = re.sub(r"^((?:1[89]|20)\d\d)(0[1-9]|1[0-2])$", r"\1-\2", text)
    if named := _ENGLISH_DATE.fullmatch(text):
        number = _MONTHS.index(named["month"][:3].lower()) + 1
        parts = named["year"], str(number), named["before"] or named["after"]
        text = "-".join(filter(None, parts))
    if not (match := _ISO_DATE.fullmatch(text)):
        raise ValueError(text)
    year, month, day, short_month, short_day, hour, minute, second, fraction, zone = match.groups()
    month, day = month or short_month, day or short_day
    clock = (int(hour or 0), int(minute or 0), int(second or 0))
    datetime(int(year), int(month or 1), int(day or 1), *clock)
    date = "-".join(part.zfill(2) for part in (year, month, day) if part)
    if not hour:
        return date
    if not day:
        raise ValueError(text)
    time = f"{hour}:{minute or '00'}:{second or '00'}" + (f".{fraction}" if fraction else "")
    return f"{date}T{time}{(zone or '').upper()}"


def _fits(pattern: str, text: str) -> bool | None:
    """Whether a java.time pattern reads this text; None if only the server can tell."""
    if pattern.startswith("epoch_"):
        return _NUMBER.fullmatch(text) is not None
    spelt = ""
    for run in re.finditer(r"'([^']*)'|([A-Za-z\[\]])\2*|.", pattern):
        if run[2] and run[0] not in _STRPTIME:
            return None
        spelt += _STRPTIME[run[0]] if run[2] else (run[1] or run[0]).replace("%", "%%")
    try:
        datetime.strptime(text, spelt)
    except (ValueError, re.error):
        return False
    return True
