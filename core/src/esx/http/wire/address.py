"""URLs and headers in the form in which they are sent."""

import re
from base64 import b64encode
from collections.abc import Mapping
from functools import lru_cache
from typing import NamedTuple
from urllib.parse import quote, unquote, urljoin, urlsplit

from esx.urls import DEFAULT_PORTS

Login = tuple[str, str | None]
_PUNCTUATION = "!\"#$%&'()*+,-./:;<=>?@[\\]^_`{|}~"
_SAFE_IN_PATH = "!$%&'()*+,/:;=?@[]^|~"


class Origin(NamedTuple):
    """Where to connect: checked, with the host in ASCII and the port filled in."""

    scheme: str
    host: str
    port: int

    @property
    def authority(self) -> str:
        host = f"[{self.host}]" if ":" in self.host else self.host
        return host if self.port == DEFAULT_PORTS[self.scheme] else f"{host}:{self.port}"


class ParsedUrl(NamedTuple):
    """`url` is as it was given, without its `login`; `path` includes the query."""

    url: str
    origin: Origin
    path: str
    login: Login | None


def parse(url: str) -> ParsedUrl:
    """Raises ValueError, with a message that repeats nothing of the URL."""
    try:
        parts = urlsplit(url)
        login, at, authority = parts.netloc.rpartition("@")
        origin = _origin(parts.scheme, authority)
        path = f"{parts.path or '/'}?{parts.query}" if parts.query else parts.path or "/"
        path = quote(path, _SAFE_IN_PATH)
    except (ValueError, KeyError):
        raise ValueError("not a valid http or https URL") from None
    if not at:
        return ParsedUrl(url, origin, path, None)
    user, _, password = login.partition(":")
    bare = parts._replace(netloc=authority).geturl()
    return ParsedUrl(bare, origin, path, (unquote(user), unquote(password)))


@lru_cache(maxsize=1024)
def _origin(scheme: str, authority: str) -> Origin:
    default_port = DEFAULT_PORTS[scheme]
    parts = urlsplit(f"//{authority}")
    host = parts.hostname or ""
    if not host.isascii():
        import idna

        host = idna.encode(host, uts46=True).decode()
    if not re.fullmatch(r"[\w.:%~-]+", host):
        raise ValueError(authority)
    return Origin(scheme, host, parts.port or default_port)


def resolve(base: str, location: str) -> str:
    """Where a Location header points. Its bytes arrive as Latin-1, but are mostly UTF-8."""
    raw = location.encode("latin-1")
    try:
        location = raw.decode()
    except UnicodeDecodeError:
        location = quote(raw, _PUNCTUATION)
    return urljoin(base, location).partition("#")[0]


def basic(login: Login) -> str:
    return "Basic " + b64encode(f"{login[0]}:{login[1] or ''}".encode()).decode()


def checked(headers: Mapping[str, str] | None) -> dict[str, str]:
    """Headers with one spelling for each name. Raises ValueError, which never shows a value."""
    result = {}
    for name, value in (headers or {}).items():
        if not re.fullmatch(r"[\w!#$%&'*+.^`|~-]+", name, re.ASCII):
            raise ValueError("a header's name may not hold spaces, colons or line breaks")
        if re.search(r"[\r\n\0]", value):
            raise ValueError(f"the value of the header {name} holds a line break or NUL: remove it")
        result[name.title()] = value.encode().decode("latin-1")
    return result
