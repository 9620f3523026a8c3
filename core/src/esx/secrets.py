"""Keep passwords and keys out of everything that esx shows or stores."""

import re
from collections.abc import Iterable
from urllib.parse import unquote

from esx.errors import UsageError

MASK = "***"
_NAMES = (
    r"(?:[\w.-]*(?:password|passwd|passphrase|secret|token|api[_-]?key|auth[_-]?key|"
    r"access[_-]?key|account[_-]?key|subscription[_-]?key|passkey|signature|credential|"
    r"authorization|cookie)s?|key|pass|pwd|sig|auth)"
)
# A typed password may hold any character, even / or #, so it runs to the last @ that a host
# follows. `host:9200/a@b` is a port and a path.
_LOGIN = (
    r"(?i)(?<=://)(?:[^/?#\s]*|[^/?#:@\s\[]*:(?!\d*(?:[/?#]|$)|:(?:\w+:/)?/)[^\s@]*)@"
    r"(?=[\w.\[\]:%-]*(?:[/?#\s'\",)]|$))"
)
_SECOND_HOST = r"^(?:(?!::)[^?\s])*[^/]@(?:[\w-]+(?:\.[\w-]+)+|localhost|[\w-]+:\d+)(?:[:/]|$)"
_PARAMETER = rf"(?i)([?&;]{_NAMES}=)([^&#\s'\"]+)"
# Shorter secrets cannot be told from ordinary words in a message.
_SHORTEST = 4


def is_secret_name(name: str) -> bool:
    return re.fullmatch(_NAMES, name, re.IGNORECASE) is not None


def redact(text: str) -> str:
    """Remove logins and keys from every URL in a message."""
    return re.sub(_PARAMETER, rf"\1{MASK}", re.sub(_LOGIN, "", text))


def typed_passwords(arguments: Iterable[str]) -> list[str]:
    """The password of each `user:password@host`, even where the scheme is missing or mistyped."""
    login = r"(?:\w+:/+|^|=)[^/:=\s]*:(?!/)(.+)@"
    return [found[1] for argument in arguments if (found := re.search(login, argument))]


class Secrets:
    """What a job's user typed in confidence."""

    def __init__(self) -> None:
        self._values: set[str] = set()
        self._logins: dict[str, tuple[str, str | None]] = {}
        self._queries: dict[str, str] = {}

    def add(self, values: Iterable[str | None]) -> None:
        self._values.update(value for value in values if value and len(value) >= _SHORTEST)

    def hide(self, url: str) -> str:
        """Return a URL that is safe to show and store, and remember what was taken from it."""
        if "://" not in url or url in self._queries:
            return url
        login = re.search(_LOGIN, url)
        if login and ":" in login[0] and re.search(_SECOND_HOST, url[login.end() :]):
            raise UsageError(
                "A URL has two places where its password could end."
                " Write each @ and / in the password as %40 and %2F."
            )
        bare = url[: login.start()] + url[login.end() :] if login else url
        public = masked = re.sub(_PARAMETER, rf"\1{MASK}", bare)
        if public != bare:
            self.add(value for _, value in re.findall(_PARAMETER, bare))
            # Private feeds often differ in nothing but their keys.
            number = 1
            while self._queries.setdefault(public, bare) != bare:
                number += 1
                public = masked.replace(MASK, f"{MASK}{number}")
        if login:
            user, colon, password = login[0][:-1].partition(":")
            credentials = (unquote(user), unquote(password) if colon else None)
            self._logins[public] = credentials
            self._logins.setdefault(_origin(public), credentials)
            self.add([password, unquote(password)])
        return public

    def reveal(self, url: str) -> str:
        """Put the keys that `hide` masked back into a URL's query, to send a request."""
        return self._queries.get(url, url)

    def login(self, url: str) -> tuple[str, str | None] | None:
        """The user and password typed for this URL, or else for its scheme, host and port."""
        return self._logins.get(url) or self._logins.get(_origin(url))

    def redact(self, text: str) -> str:
        text = redact(text)
        for value in sorted(self._values, key=len, reverse=True):
            if value in text:
                text = re.sub(rf"(?<![^\W_]){re.escape(value)}(?![^\W_])", MASK, text)
        return text


def _origin(url: str) -> str:
    scheme, _, rest = url.lower().partition("://")
    host = re.split("[/?#]", rest, maxsplit=1)[0]
    return f"{scheme}://{host.removesuffix({'http': ':80', 'https': ':443'}.get(scheme, ''))}"
