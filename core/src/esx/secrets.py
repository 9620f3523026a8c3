"""Keep passwords and keys out of everything that esx shows or stores."""

import re
from collections.abc import Iterable
from urllib.parse import unquote

from esx.errors import UsageError
from esx.urls import origin_of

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
    """The passwords and keys that a job's user typed.

    `hide` turns a typed URL into the form that is shown and stored, and remembers the rest.
    `reveal` and `login` give that back for a request. `redact` masks all of it in a message.
    """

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
            self._logins.setdefault(origin_of(public), credentials)
            self.add([password, unquote(password)])
        return public

    def reveal(self, url: str) -> str:
        """Put the keys that `hide` masked back into a URL's query, to send a request."""
        return self._queries.get(url, url)

    def keys_of(self, source: str) -> "Keys":
        """The keys that `hide` masked in this URL, for use with the links that it leads to."""
        return Keys(self, source)

    def login(self, url: str) -> tuple[str, str | None] | None:
        """The user and password typed for this URL, or else for its scheme, host and port."""
        return self._logins.get(url) or self._logins.get(origin_of(url))

    def redact(self, text: str) -> str:
        text = redact(text)
        for value in sorted(self._values, key=len, reverse=True):
            if value in text:
                text = re.sub(rf"(?<![^\W_]){re.escape(value)}(?![^\W_])", MASK, text)
        return text


class Keys:
    """The keys that were typed in one source's URL. A site may repeat them in all its links.

    `by_name` has the real value of each, by its parameter's name.
    """

    def __init__(self, secrets: Secrets, source: str) -> None:
        self._secrets = secrets
        self._source = source
        typed = secrets.reveal(source)
        pairs = zip(_query(typed), _query(source), strict=False)
        self._masked = {real: masked for real, masked in pairs if real != masked}
        self._real = {masked: real for real, masked in self._masked.items()}
        # One mask may cover several parameters, on sites that separate them with semicolons.
        shown, parts = (re.split("[?&;#]", url) for url in (source, typed))
        hidden = (part.partition("=") for part in parts if part not in shown)
        self.by_name = {name: value for name, _, value in hidden if value}

    def mask(self, url: str) -> str:
        """A link with these keys masked as they are in the source, so that it can be stored."""
        return _replace_parameters(url, self._masked)

    def for_request(self, url: str) -> str:
        """For a link in which these keys are masked: a URL that `Secrets.reveal` can restore."""
        if url == self._source:
            return url
        real = _replace_parameters(url, self._real)
        for name, value in self.by_name.items():
            real = real.replace(f"{name}={MASK}", f"{name}={value}")
        return url if real == url else self._secrets.hide(real)


def _query(url: str) -> list[str]:
    return url.partition("?")[2].split("&")


def _replace_parameters(url: str, replacements: dict[str, str]) -> str:
    if not replacements or "?" not in url:
        return url
    return f"{url.partition('?')[0]}?{'&'.join(replacements.get(p, p) for p in _query(url))}"
