"""A request's filter and its query's restrictions, in the form that an index can apply."""

import os
import posixpath
import re
import sys
from dataclasses import dataclass
from datetime import UTC, date, datetime, timedelta
from typing import Literal
from unicodedata import normalize

from esx.errors import UsageError
from esx.escapes import printable
from esx.paths import absolute_uri, drive_of, folded, from_url, real_uri, to_uri
from esx.readers import Reader
from esx.retrieval.file_types import spellings
from esx.retrieval.query import Restriction
from esx.retrieval.request import SearchFilter
from esx.typed_paths import as_meant

_DAY = ("%Y-%m-%d", "%Y/%m/%d", "%Y.%m.%d", "%Y%m%d", "%d.%m.%Y", "%d %B %Y", "%d %b %Y")
_FORMATS = {
    "year": ("%Y",),
    "month": ("%Y-%m", "%Y/%m", "%B %Y", "%b %Y"),
    "day": (*_DAY, "%B %d %Y", "%b %d %Y"),
}


@dataclass(frozen=True)
class Condition:
    """A document's type is one of the `values`, or it lies in one of them.

    A place has no slash at its end. One that starts with "./" is a folder within a source.
    """

    key: Literal["type", "under"]
    values: tuple[str, ...]
    negated: bool = False


@dataclass(frozen=True)
class Scope:
    """`since` and `until` are whole seconds since 1970, and both are inside."""

    conditions: tuple[Condition, ...] = ()
    since: int | None = None
    until: int | None = None

    def __bool__(self) -> bool:
        return bool(self.conditions) or self.has_dates

    @property
    def has_dates(self) -> bool:
        return self.since is not None or self.until is not None


def scope_of(filter: SearchFilter, restrictions: tuple[Restriction, ...]) -> Scope:
    """A `type:` or `under:` in the query narrows the filter's, and never widens it."""

    def typed(key: str, *, negated: bool) -> list[str]:
        return [each.value for each in restrictions if (each.key, each.negated) == (key, negated)]

    conditions = [
        Condition("type", _types(list(filter.types))),
        Condition("type", _types(typed("type", negated=False))),
        Condition("type", _types(typed("type", negated=True)), negated=True),
        Condition("under", _places(list(filter.under), filter.reader)),
        Condition("under", _places(typed("under", negated=False), filter.reader)),
        Condition("under", _places(typed("under", negated=True), filter.reader), negated=True),
    ]
    since = None if filter.since is None else _period(filter.since)[0]
    until = None if filter.until is None else _period(filter.until)[1]
    if since is not None and until is not None and since > until:
        raise UsageError(f"Nothing can be dated since {filter.since} and until {filter.until}.")
    return Scope(tuple(each for each in conditions if each.values), since, until)


def _types(names: list[str]) -> tuple[str, ...]:
    listed = (name.strip() for each in names for name in printable(each).split(","))
    return tuple(dict.fromkeys(value for name in listed if name for value in spellings(name)))


def _places(typed: list[str], reader: Reader | None) -> tuple[str, ...]:
    from esx.secrets import redact

    places = []
    for place in map(as_meant, filter(None, typed)):
        if place.lower().startswith("file://"):
            # A document's location may be either.
            url = place.partition("#")[0]
            places.append(url)
            place = from_url(url)
        if origin := re.match(r"[a-zA-Z][\w+.-]*://[^/]*", place):
            # A location has no login, and a web address has its host in lower case.
            places += [redact(place), redact(origin[0].lower() + place[origin.end() :])]
        elif "\0" not in place:
            path = to_uri(os.path.expanduser(place)).replace(os.sep, "/")
            # The index may hold the paths of another system.
            places += [path] if drive_of(path) or path.startswith("/") else []
            given, real = absolute_uri(path), real_uri(path)
            places += [given, real] if real != given and _may_follow(given, reader) else [given]
            if not drive_of(path) and not re.match(r"/|\.\.?(?:/|$)", path):
                places += [f"./{posixpath.normpath(path)}", f"http://{path}", f"https://{path}"]
        else:
            places.append(place)
    if sys.platform == "win32":
        # The disk cannot tell the letter case of a folder that is gone, or lies within a source.
        places += [folded(place) for place in places if "://" not in place]
    # A Mac stores an accent in a name apart from its letter, and a keyboard types them as one.
    places += [normalize(form, place) for place in places for form in ("NFC", "NFD")]
    return tuple(dict.fromkeys(printable(place).rstrip("/") for place in places))


def _may_follow(path: str, reader: Reader | None) -> bool:
    """Hits must not tell anybody where a link leads that is closed to them."""
    if reader is None:
        return True
    from esx.folders import system_permissions

    permissions = system_permissions()
    ways = (permissions.way_into, permissions.of_file) if permissions else ()
    return any(reader.may_read(way(path)) for way in ways)


def _period(when: date | str) -> tuple[int, int]:
    """The first and the last second of a year, a month, a day or a moment."""
    text = " ".join(str(when).replace(",", " ").split())
    for unit, formats in _FORMATS.items():
        for format in formats:
            try:
                start = datetime.strptime(text, format).replace(tzinfo=UTC)
            except ValueError:
                continue
            return int(start.timestamp()), int(_last_day(start, unit).timestamp()) + 86_399
    try:
        moment = datetime.fromisoformat(text)
    except ValueError:
        unclear = re.fullmatch(r"\d\d?[/-]\d\d?[/-]\d+", text)
        fault = "could have its day or its month first" if unclear else "is not a date"
        raise UsageError(f"{text!r} {fault}. Write 2024-03-31, 2024-03 or 2024.") from None
    second = int((moment if moment.tzinfo else moment.replace(tzinfo=UTC)).timestamp())
    return second, second


def _last_day(start: datetime, unit: str) -> datetime:
    if unit == "day":
        return start
    if unit == "year" or start.month == 12:
        return start.replace(month=12, day=31)
    return start.replace(month=start.month + 1) - timedelta(days=1)
