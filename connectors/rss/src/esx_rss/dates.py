"""An entry's date. feedparser takes unknown zones for UTC, and finds years in what has none."""

import re
from contextlib import suppress
from datetime import UTC, datetime
from time import struct_time

_STANDARD = r"(?:\w{3}, )?\d\d? [A-Za-z]{3} \d{4} \d\d:\d\d(?::\d\d)? (?:[+-]\d{4}|GMT|UTC?|Z)"
_HOURS_EAST = {
    -10: "HST",
    -9: "AKST",
    -8: "PST PT AKDT",
    -7: "PDT MST MT",
    -6: "MDT CST CT",
    -5: "CDT EST ET",
    -4: "EDT AST",
    -3: "ADT BRT",
    0: "UT WET",
    1: "BST CET MET MEZ WEST WAT",
    2: "CEST MEST MESZ EET SAST",
    3: "EEST MSK EAT",
    5.5: "IST",
    7: "ICT WIB",
    8: "AWST HKT SGT",
    9: "JST KST",
    9.5: "ACST",
    10: "AEST",
    10.5: "ACDT",
    11: "AEDT",
    12: "NZST",
    13: "NZDT",
}


def iso_date(text: str, guess: struct_time | None) -> str | None:
    """In UTC, which a date without a zone is taken to be in. `guess` is feedparser's reading."""
    guessed = guess and (*guess[:5], min(guess[5], 59))
    with suppress(ValueError, OverflowError):
        moment = None if guessed and re.fullmatch(_STANDARD, text) else _read(text)
        if moment is None and guessed and _has_year(text, guessed[0]):
            moment = datetime(*guessed)
        if moment and moment.year > 1:
            moment = moment.astimezone(UTC).replace(tzinfo=None) if moment.tzinfo else moment
            return moment.isoformat(timespec="seconds") + "Z"
    return None


def _has_year(text: str, year: int) -> bool:
    # A zone may carry a date over New Year.
    return any(str(year + step) in text for step in (0, -1, 1))


def _read(text: str) -> datetime | None:
    with suppress(ValueError):
        return datetime.fromisoformat(text)
    if re.fullmatch(r"\d{10}", text):
        return datetime.fromtimestamp(int(text), UTC)
    if numeric := re.search(r"(?<![\d./-])(\d\d?)([/-])(\d\d?)\2\d{4}", text):
        first, second = int(numeric[1]), int(numeric[3])
        if first != second and max(first, second) <= 12:
            raise ValueError("either number could be the month")
    from dateutil import parser

    # The weekday may be in any language, and dateutil reads GMT+2 as two hours west.
    text = re.sub(r"^[^\W\d]+\.?,|(?:GMT|UTC)(?=[+-]\d)|\(.*\)$", "", text)
    zones = {
        name: int(3600 * hours) for hours, names in _HOURS_EAST.items() for name in names.split()
    }
    with suppress(ValueError, OverflowError):
        moment: datetime = parser.parse(
            text,
            default=datetime(1, 1, 1),
            dayfirst=re.match(r"\s*\d\d?\.\d\d?\.", text) is not None,
            tzinfos=lambda name, offset: zones.get(name, 0) if offset is None else offset,
        )
        return moment
    return None
