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


class Cookies:
    """Those that one request's redirects set, for the origin that set them.

    They last no longer, since a cookie from one page, for its language say, would change others.
    """

    def __init__(self) -> None:
        self._pairs: dict[Origin, list[str]] = {}

    def note_redirect(self, old: Origin, new: Origin, headers: dict[str, str]) -> None:
        lines = headers.get("set-cookie", "").split("\n")
        self._pairs.setdefault(old, []).extend(line.partition(";")[0] for line in lines)
        if is_upgrade(old, new):
            self._pairs.setdefault(new, []).extend(self._pairs[old])

    def added_to(self, headers: dict[str, str], origin: Origin) -> dict[str, str]:
        if not any(self._pairs.get(origin, ())):
            return headers
        pairs = map(str.strip, [*headers.get("Cookie", "").split(";"), *self._pairs[origin]])
        latest = {pair.partition("=")[0]: pair for pair in pairs if pair}
        return headers | {"Cookie": "; ".join(latest.values())}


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
