"""Which origin may see which headers."""

from esx.http.wire.address import Origin, ParsedUrl, basic
from esx.secrets import Secrets

_PUBLIC_HEADERS = (
    "Accept",
    "Accept-Encoding",
    "Accept-Language",
    "Content-Type",
    "From",
    "User-Agent",
)


def public_headers(headers: dict[str, str]) -> dict[str, str]:
    """The headers that any host may see. Any other could be a key."""
    return {name: value for name, value in headers.items() if name in _PUBLIC_HEADERS}


def is_upgrade(old: Origin, new: Origin) -> bool:
    return (old.scheme, new.scheme) == ("http", "https") and old.host == new.host


class Credentials:
    """Private headers by origin. A host's https side inherits those of its http side."""

    def __init__(self, secrets: Secrets) -> None:
        self._secrets = secrets
        self._headers: dict[Origin, dict[str, str]] = {}
        self._upgraded_from: dict[Origin, Origin] = {}

    def add(self, origin: Origin, headers: dict[str, str]) -> None:
        self._headers[origin] = self._headers.get(origin, {}) | headers

    def note_redirect(self, old: Origin, new: Origin) -> None:
        if is_upgrade(old, new):
            self._upgraded_from[new] = old

    def typed(self, url: str, address: ParsedUrl) -> dict[str, str]:
        """The login that was typed inside this very URL, or another of its origin."""
        login = address.login or self._secrets.login(url)
        return {"Authorization": basic(login)} if login else {}

    def of(self, origin: Origin) -> dict[str, str]:
        plain = self._upgraded_from.get(origin)
        if plain is None and (origin.scheme, origin.port) == ("https", 443):
            plain = Origin("http", origin.host, 80)
        headers = (self.of(plain) if plain else {}) | self._headers.get(origin, {})
        if login := self._secrets.login(f"{origin.scheme}://{origin.authority}"):
            headers["Authorization"] = basic(login)
        return headers
