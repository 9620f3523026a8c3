"""Find the secrets in a URL, a connection string or a message, and mask them.

Pages and servers supply some of this text, so each pattern takes linear time.
"""

import hashlib
import re
from collections.abc import Callable, Iterable, Iterator
from functools import lru_cache
from typing import NamedTuple

from esx.secrets.recognition import is_random, is_secret, is_secret_name

MASK = "***"
MASKED = re.compile(r"\*\*\*[\da-f]{0,10}")
# A typed password may hold any character, even / or #, so it runs to the last @ that a host
# follows. `host:9200/a@b` is a port and a path.
LOGIN = re.compile(
    r"(?i)(?<=://)(?:[^/?#\s]*|[^/?#:@\s\[]*:(?!\d*(?:[/?#]|$)|:(?:\w+:/)?/)[^\s@]{0,512}+)@"
    r"(?=[\w.\[\]:%-]*+(?:[/?#\s'\",)]|$))"
)
# Azure writes `container@account`.
_AZURE = re.compile(r"(?i)\b(?:abfss?|wasbs?|az)://$")
# The second form is a parameter of a URL that is itself the value of a parameter.
_PARAMETER = re.compile(
    r"(?i)[?&;#]((?:[\w.\[\]-]|%5[BD]){1,100}+)=|%(?:3F|26)([\w.-]{1,100}+)(%3D)"
)
_VALUE_IN_URL = re.compile(r"[^&#]*")
_VALUE_IN_MESSAGE = re.compile(r"(?:[^&#\s'\"]++|'(?=\w))*+")
_UP_TO_NEXT_NAME = re.compile(r"[^;?]*")
_NESTED_VALUE = re.compile(r"(?:(?!%26|%23)[^&#\s'\"])*+")
_SETTING = re.compile(r"(?:^|(?<=[\s;,:]))([\w.-]{1,100}+)[ \t]{0,8}=[ \t]{0,8}")
_SETTING_VALUE = re.compile(r"""'(?:[^'\\]|\\.)*+'?|"[^"]*"?|\{(?:[^}]|\}\})*+\}?|\S*""")
_SETTING_VALUE_TO_SEMICOLON = re.compile(r"""'[^']*'?|"[^"]*"?|\{(?:[^}]|\}\})*+\}?|[^;]*""")
_PATH = re.compile(r"[^/?#]*+(/[^?#;&]*)")
_PATH_PART = re.compile(r"[^/.,:]+")
_CONNECTION_STRING = re.compile(r"[\w.: -]{1,100}=")


class Key(NamedTuple):
    """A secret, and where it starts in a text. One in a path has no name."""

    name: str
    value: str
    start: int


def find_login(url: str) -> re.Match[str] | None:
    """The `user:password@` of a URL."""
    return next(filter(_is_login, LOGIN.finditer(url)), None)


def _is_login(found: re.Match[str]) -> bool:
    scheme = found.string[max(found.start() - 9, 0) : found.start()]
    return ":" in found[0] or not _AZURE.search(scheme)


def may_have_parameter(text: str) -> bool:
    """A quick test, which spares most links the search for keys."""
    return "=" in text or "%" in text


def keys_in(source: str, *, in_path: bool = False) -> list[Key]:
    """The keys of a URL that has no login, or of a connection string such as `host=h pwd=p`."""
    if _CONNECTION_STRING.match(source):
        has_semicolons = re.match(r"[^=]*=[^=]*;", source)
        value = _SETTING_VALUE_TO_SEMICOLON if has_semicolons else _SETTING_VALUE
        return list(_named_keys(source, _SETTING, value))
    if "://" not in source:
        return []
    return [*(_path_keys(source) if in_path else ()), *_named_keys(source, _PARAMETER)]


def _named_keys(
    text: str, names: re.Pattern[str], values: re.Pattern[str] = _VALUE_IN_URL
) -> Iterator[Key]:
    position = 0
    while found := names.search(text, position):
        position, name = found.end(), found[1] or found[2]
        if not is_secret_name(name):
            continue
        # Judging the start alone keeps this linear, where one value holds many more names.
        pattern = values if found[1] else _NESTED_VALUE
        own = _UP_TO_NEXT_NAME.match(text, position + 1, position + 200)
        start = own and pattern.match(text, position, own.end())
        if start and start[0] and is_secret(name, start[0]):
            value = pattern.match(text, position)
            assert value
            if not MASKED.fullmatch(value[0]):
                yield Key(name, value[0], position)
            position = value.end()


def _path_keys(url: str) -> Iterator[Key]:
    if path := _PATH.match(url, url.index("://") + 3):
        for part in _PATH_PART.finditer(url, *path.span(1)):
            if is_random(part[0]):
                yield Key("", part[0], part.start())


def replaced(text: str, keys: Iterable[Key], mask: Callable[[Key], str]) -> str:
    parts: list[str] = []
    position = 0
    for key in keys:
        parts += text[position : key.start], mask(key)
        position = key.start + len(key.value)
    return "".join([*parts, text[position:]])


@lru_cache(maxsize=1024)
def mark(secret: str) -> str:
    """A short hash that tells secrets apart. It is slow, to hinder guessing."""
    data = secret.encode(errors="backslashreplace")
    return hashlib.pbkdf2_hmac("sha256", data, b"esx", 1000, 5).hex()


def marked(key: Key) -> str:
    return MASK + mark(key.value)


def redact(text: str, keep: Callable[[re.Match[str]], bool] | None = None) -> str:
    """Remove logins and keys from every URL in a message, but for the logins to `keep`."""
    if "@" in text:
        text = LOGIN.sub(lambda m: m[0] if not _is_login(m) or (keep and keep(m)) else "", text)
    if not may_have_parameter(text):
        return text
    return replaced(text, _named_keys(text, _PARAMETER, _VALUE_IN_MESSAGE), lambda _: MASK)


def typed_passwords(arguments: Iterable[str]) -> Iterator[str]:
    """The passwords on a command line, even where a URL's scheme is missing or mistyped."""
    for argument in arguments:
        before, at, _ = argument.rpartition("@")
        if at and (login := re.search(r"(?:\w:/++|^|=)[^/:=\s]*+:(?!/)", before)):
            yield before[login.end() :]
        if "://" not in argument:
            yield from (key.value for key in keys_in(argument))
