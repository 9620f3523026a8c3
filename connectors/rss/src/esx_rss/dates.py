"""An entry's date. feedparser takes unknown zones for UTC, and finds years in what has none."""

import re
from contextlib import suppress
from datetime import UTC, datetime
from email.utils import parsedate_to_datetime
from time import struct_time

from esx.formats import iso_time
from esx_rss.months import month_of

_STANDARD = re.compile(
    r"(?:Mon|Tue|Wed|Thu|Fri|Sat|Sun), \d\d? (\w{3}) [12]\d{3}"
    r" \d\d:\d\d(?::\d\d)? (?:[+-]\d{4}|GMT|UTC?|Z|[ECMP][SD]T)"
)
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
_ENGLISH = ("Jan", "Feb", "Mar", "Apr", "May", "Jun", "Jul", "Aug", "Sep", "Oct", "Nov", "Dec")
_WORD = r"[^\W\d_]+"
# The day, month and year, after a weekday in any language.
_WITH_MONTH_NAME = (
    rf"(?i)^(?:({_WORD})(?:-feira)?[.,\s]+(?:den |le |d\. )?)?"
    rf"(?:(\d\d?)(?:st|nd|rd|th|er|º)?[.\s-]+(?:de |of )?({_WORD})"
    rf"|({_WORD})\.?\s(\d\d?)(?:st|nd|rd|th)?)[.,\s-]+(?:de )?(\d{{4}}|\d\d)(?![\d:])"
)


def iso_date(text: str, guess: struct_time | None, language: str = "") -> str | None:
    """In UTC, which a date without a zone is taken to be in. `guess` is feedparser's reading."""
    guessed = guess and (*guess[:5], min(guess[5], 59))
    with suppress(ValueError, OverflowError):
        moment = _read(text, language)
        if moment is None and guessed and _is_credible(text, guessed):
            moment = datetime(*guessed)
        if moment and moment.year > 1:
            return iso_time(moment)
    return None


def _is_credible(text: str, moment: tuple[int, ...]) -> bool:
    """Whether feedparser read more of the text than some leading digits."""
    return str(moment[0]) in text and moment[1:] != (1, 1, 0, 0, 0)


def _read(text: str, language: str) -> datetime | None:
    with suppress(ValueError):
        # Go, and so Hugo, names the zone again after its offset.
        return datetime.fromisoformat(re.sub(r" ([+-]\d{4}) [A-Z\d+-]+$", r"\1", text))
    if (standard := _STANDARD.fullmatch(text)) and standard[1].title() in _ENGLISH:
        return parsedate_to_datetime(text)
    if re.search(r"(?<![\d.+-])000[01] \d\d:", text):
        raise ValueError("a program's way to say that there is no date")
    if re.fullmatch(r"\d{10}", text):
        return datetime.fromtimestamp(int(text), UTC)
    if numeric := re.search(r"(?<![\d./-])(\d\d?)([/-])(\d\d?)\2\d{4}", text):
        first, second = int(numeric[1]), int(numeric[3])
        if first != second and max(first, second) <= 12:
            raise ValueError("either number could be the month")
    from dateutil import parser

    text = re.sub(r"(\d{4})\s*年\s*(\d+)\s*月\s*(\d+)\s*日", r"\1-\2-\3 ", text)
    if named := re.match(_WITH_MONTH_NAME, text):
        if not (month := month_of(named[3] or named[4], named[1] or "", language)):
            raise ValueError("the month is in an unknown language")
        text = f"{named[2] or named[5]} {_ENGLISH[month - 1]} {named[6]}{text[named.end() :]}"
    else:
        # Tuesday in French, Spanish and Italian, which dateutil would take for March.
        text = re.sub(r"(?i)^mar\.? (?=\d+[./-]\d)", "", text)
    # The weekday may be in any language, and dateutil reads GMT+2 as two hours west.
    text = re.sub(r"^[^\W\d]+\.?,|(?:GMT|UTC)(?=[+-]\d)|\(.*\)$", "", text)
    # Templates add AM or PM to a time of 24 hours, which dateutil refuses.
    text = re.sub(r"(?i)(?<![\d:])((?:1[3-9]|2[0-3])(?::\d\d){1,2}) ?[ap]m\b", r"\1", text)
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
