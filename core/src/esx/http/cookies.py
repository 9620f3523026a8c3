"""Cookies, as RFC 6265 has them, except that one without a Domain keeps to its port too."""

import time
from typing import NamedTuple

from esx.http.credentials import is_upgrade
from esx.http.response import seconds_of
from esx.http.wire.address import Origin, ParsedUrl

# Near to what browsers allow a site. Servers refuse a request whose headers grow much further.
_MOST_COOKIES = 150
_LONGEST_COOKIE = 4096


class _Place(NamedTuple):
    """Where a cookie goes: to a `domain` with its subdomains, or else to the one `origin`."""

    name: str
    path: str
    domain: str
    origin: Origin | None


class _Value(NamedTuple):
    pair: str
    is_secure: bool


class Cookies:
    """What servers have set. A request that is given a jar sends from it and adds to it.

    Give each request a `copy` if they run side by side. `a | b` has the cookies of both, with the
    values of `b`. `received` has only those that were set since the jar was made or copied.
    """

    def __init__(self) -> None:
        self._values: dict[_Place, _Value] = {}
        self._received: set[_Place] = set()

    def __len__(self) -> int:
        return len(self._values)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Cookies) and self._values == other._values

    def __or__(self, other: "Cookies") -> "Cookies":
        return self._of(self._values | other._values)

    def copy(self) -> "Cookies":
        return self._of(self._values)

    @property
    def received(self) -> "Cookies":
        return self._of({key: v for key, v in self._values.items() if key in self._received})

    def note(self, address: ParsedUrl, headers: dict[str, str]) -> None:
        """Take in a reply's Set-Cookie headers."""
        for line in headers["set-cookie"].split("\n") if "set-cookie" in headers else ():
            pair, *rest = map(str.strip, line.split(";"))
            parts = (part.partition("=") for part in rest)
            attributes = {name.strip().lower(): value.strip() for name, _, value in parts}
            place = _place(pair.partition("=")[0], attributes, address)
            if not (place and pair) or len(pair) > _LONGEST_COOKIE or "\0" in pair:
                continue
            if _has_expired(attributes):
                self._values.pop(place, None)
            elif place in self._values or len(self._values) < _MOST_COOKIES:
                self._values[place] = _Value(pair, address.origin.scheme == "https")
                self._received.add(place)

    def added_to(self, headers: dict[str, str], address: ParsedUrl) -> dict[str, str]:
        """A cookie replaces the one of its name that the headers hold."""
        if not self._values:
            return headers
        due = [place for place, value in self._values.items() if _is_due(place, value, address)]
        due.sort(key=lambda place: len(place.path))
        pairs = [*headers.get("Cookie", "").split(";"), *(self._values[key].pair for key in due)]
        latest = {pair.partition("=")[0]: pair for pair in map(str.strip, pairs) if pair}
        return headers | {"Cookie": "; ".join(latest.values())} if latest else headers

    @staticmethod
    def _of(values: dict[_Place, _Value]) -> "Cookies":
        jar = Cookies()
        jar._values = dict(list(values.items())[:_MOST_COOKIES])
        return jar


def _place(name: str, attributes: dict[str, str], address: ParsedUrl) -> _Place | None:
    """None if the cookie names a domain that its server may not speak for."""
    path, host = attributes.get("path", ""), address.origin.host
    if not path.startswith("/"):
        path = address.path.partition("?")[0].rpartition("/")[0] or "/"
    domain = attributes.get("domain", "").lstrip(".").lower()
    if "." in domain and _is_within(host, domain) and not host[-1].isdigit():
        return _Place(name, path, domain, None)
    return _Place(name, path, "", address.origin) if domain in ("", host) else None


def _has_expired(attributes: dict[str, str]) -> bool:
    if "max-age" not in attributes:
        date = seconds_of(attributes.get("expires", ""))
        return date is not None and date < time.time()
    try:
        return int(attributes["max-age"]) <= 0
    except ValueError:
        return False


def _is_due(place: _Place, value: _Value, address: ParsedUrl) -> bool:
    origin, path = address.origin, address.path.partition("?")[0]
    if value.is_secure and origin.scheme != "https":
        return False
    if not (path + "/").startswith(place.path.removesuffix("/") + "/"):
        return False
    if place.origin is None:
        return _is_within(origin.host, place.domain)
    return place.origin == origin or is_upgrade(place.origin, origin)


def _is_within(host: str, domain: str) -> bool:
    return f".{host}".endswith(f".{domain}")
