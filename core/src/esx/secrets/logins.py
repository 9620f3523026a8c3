"""The logins that were typed inside URLs, and which of them a URL is fetched with."""

import itertools
import re
from collections import defaultdict
from collections.abc import Iterable
from typing import NamedTuple
from urllib.parse import unquote

from esx.errors import UsageError
from esx.secrets.masking import MASK, find_login
from esx.secrets.recognition import is_random
from esx.urls import origin_of

_HOST = re.compile(r"(?:[\w-]+(?:\.[\w-]+)+|localhost|[\w-]+:\d+)(?:[:/]|$)")


class Login(NamedTuple):
    user: str
    password: str | None

    def account(self, url: str) -> str | None:
        """The user, unless that is a token: a random one, or any that HTTP sends alone."""
        is_alone = not self.password and url.lower().startswith(("http:", "https:", "feed:"))
        is_token = is_alone or is_random(self.user) or MASK in self.user
        return None if is_token else self.user or None


class SplitUrl(NamedTuple):
    """A URL without its login, and that login as it was typed, which stood at `offset`."""

    bare: str
    typed: str = ""
    offset: int = 0

    @property
    def with_login(self) -> str:
        login = f"{self.typed}@" if self.typed else ""
        return self.bare[: self.offset] + login + self.bare[self.offset :]

    @property
    def login(self) -> Login | None:
        user, colon, password = self.typed.partition(":")
        return Login(unquote(user), unquote(password) if colon else None) if self.typed else None


def split_login(url: str) -> SplitUrl:
    found = find_login(url)
    if not found:
        return SplitUrl(url)
    rest = url[found.end() :]
    end = len(re.split(r"::|[?\s]", rest, maxsplit=1)[0])
    later = re.finditer(r"(?<=[^/])@", rest[:end])
    if ":" in found[0] and any(_HOST.match(rest, at.end()) for at in later):
        raise UsageError(
            "A URL has two places where its password could end."
            " Write each @ and / in the password as %40 and %2F."
        )
    return SplitUrl(url[: found.start()] + rest, found[0][:-1], found.start())


def other_logins(urls: Iterable[SplitUrl]) -> list[list[SplitUrl]]:
    """For each URL that has a login, those that name the same place with another, or with none."""
    urls = list(urls)
    by_origin = defaultdict(list)
    for url in urls:
        by_origin[origin_of(url.bare)].append(url)
    return [
        [
            other
            for other in by_origin[origin_of(url.bare)]
            if other.typed != url.typed and _is_same_place(url, other)
        ]
        if url.typed
        else []
        for url in urls
    ]


def _is_same_place(one: SplitUrl, other: SplitUrl) -> bool:
    paths = (url.bare.partition("://")[2].partition("/")[2].rstrip("/") for url in (one, other))
    outer, inner = sorted(paths)
    if one.bare.lower().startswith("http"):
        return outer == inner
    # A folder holds those below it, and one user's view of it need not be another's.
    users = {url.login.user if url.login else None for url in (one, other)}
    is_inside = not outer or f"{inner}/".startswith(f"{outer}/")
    return outer == inner or (is_inside and len(users) > 1 and None not in users)


class Logins:
    """Logins by label. A connector may respell a label, so the nearest on its origin will do."""

    def __init__(self) -> None:
        self._by_origin: dict[str, dict[str, Login]] = {}

    def add(self, label: str, login: Login) -> None:
        self._by_origin.setdefault(_origin_with_user(label), {})[label] = login

    def of(self, url: str) -> Login | None:
        known = self._by_origin.get(_origin_with_user(url)) if self._by_origin else None
        if not known or url in known:
            return known[url] if known else None
        return known[max(known, key=lambda label: _parts_in_common(label, url))]


def _origin_with_user(url: str) -> str:
    user = re.match(r"[\w+.-]+://([^/?#@]*@)", url)
    return (user[1] if user else "") + origin_of(url)


def _parts_in_common(one: str, other: str) -> int:
    pairs = zip(*(re.split("/+", url)[2:] for url in (one, other)), strict=False)
    return len(list(itertools.takewhile(lambda pair: pair[0] == pair[1], pairs)))
