"""Who may ask, and as whom."""

import hmac
import ipaddress
import re
import secrets
import socket
from dataclasses import dataclass, field
from urllib.parse import urlencode, urlsplit

from starlette.exceptions import HTTPException
from starlette.requests import Request
from starlette.responses import RedirectResponse, Response

from esx import Reader, UsageError

_LOOPBACK = ("localhost", "127.0.0.1", "::1")
_LONGEST_NAME = 256
_NO_TOKEN = "This needs the token. Open the link that esx serve printed when it started."


@dataclass(frozen=True)
class Caller:
    """The owner sees everything. Others see what their `user`, or else everybody, may read.

    `base` is the address of the page, as they reach it.
    """

    base: str | None
    is_owner: bool = False
    user: str | None = None

    def reader(self) -> Reader | None:
        """It may ask a directory server for the user's groups, so call it in a thread."""
        if self.is_owner:
            return None
        return Reader.of_account(self.user) if self.user else Reader()


@dataclass(frozen=True)
class Policy:
    """`hosts` are the names by which the server may be asked. With `any_address`, so is any IP."""

    token: str = field(repr=False)
    hosts: frozenset[str]
    any_address: bool
    url: str | None
    user_header: str | None
    public: bool

    @classmethod
    def of(
        cls, token: str | None, host: str, url: str | None, user_header: str | None, public: bool
    ) -> "Policy":
        """From the command's options. An unset shell variable must not open anything."""
        if token is not None and not re.fullmatch(r"[!-~]+", token):
            raise UsageError("ESX_SERVE_TOKEN must be ASCII without spaces, and not empty.")
        if user_header is not None and not re.fullmatch(r"[\w-]+", user_header, re.ASCII):
            raise UsageError("--user-header takes a header's name, such as X-Remote-User.")
        if not (host := host.strip("[] ").lower()):
            raise UsageError("--host is empty. For every address of this machine, give 0.0.0.0.")
        hosts = {*_LOOPBACK, host}
        if url is not None:
            if not (name := _host_in(url)) or not re.fullmatch(r"(?i)https?://[^?#\s]+", url):
                raise UsageError("--url takes an address, such as https://search.example.org/.")
            hosts.add(_as_sent(name))
            url = url.rstrip("/") + "/"
        if any_address := host in ("0.0.0.0", "::"):
            hosts |= {socket.gethostname().lower(), socket.getfqdn().lower()}
        token = token or secrets.token_hex(24)
        return cls(token, frozenset(hosts), any_address, url, user_header, public)

    def check_site(self, request: Request) -> None:
        """A page of another site must not reach us through its visitor's browser."""
        host = request.headers.get("host", "")
        name = _host_in(f"//{host}")
        if not (name in self.hosts or (self.any_address and _is_address(name))):
            raise HTTPException(403, "This server is not known by that name. Start it with --url.")
        own = {f"http://{host}".lower(), f"https://{host}".lower()}
        own |= {_origin(self.url)} if self.url else set()
        origins = request.headers.getlist("origin")
        # A picture or a script is fetched without an Origin. A link may be followed from anywhere.
        is_embedded = request.headers.get("sec-fetch-site") in ("cross-site", "same-site") and (
            request.headers.get("sec-fetch-dest") != "document"
        )
        if is_embedded or any(origin.lower() not in own for origin in origins):
            raise HTTPException(403, "Requests from other sites are refused.")

    def caller(self, request: Request) -> Caller:
        base = self.url or f"http://{request.headers['host']}/"
        if not self._has_token(request):
            # The metrics count everybody's requests.
            if self.public and request.scope["path"] != "/metrics":
                return Caller(base)
            raise _unauthorised(_NO_TOKEN)
        if not self.user_header:
            return Caller(base, is_owner=True)
        # Of two, one may be the visitor's own, which the proxy failed to remove.
        names = request.headers.getlist(self.user_header)
        if len(names) != 1 or not (user := _user_name(names[0])):
            raise HTTPException(403, f"The request must name one user in {self.user_header}.")
        return Caller(base, user=user)

    def sign_in(self, request: Request) -> Response | None:
        """Move the token of the printed link into a cookie, and out of the address bar."""
        if request.url.path != "/" or not _same(request.query_params.get("token"), self.token):
            return None
        rest = urlencode([row for row in request.query_params.multi_items() if row[0] != "token"])
        response = RedirectResponse(f"./?{rest}" if rest else "./", 303)
        secure = (self.url or "").startswith("https") and request.url.hostname not in _LOOPBACK
        response.set_cookie(_cookie_name(request), self._cookie, httponly=True, secure=secure)
        return response

    @property
    def _cookie(self) -> str:
        return hmac.new(self.token.encode(), b"cookie", "sha256").hexdigest()

    def _has_token(self, request: Request) -> bool:
        """A wrong one is an error even under --public, or a program would miss documents."""
        scheme, _, bearer = request.headers.get("authorization", "").partition(" ")
        given = bearer.strip() if scheme.lower() == "bearer" else request.query_params.get("token")
        if given is None:
            return _same(request.cookies.get(_cookie_name(request)), self._cookie)
        if not _same(given, self.token):
            raise _unauthorised("That token is wrong, or from an earlier start of esx serve.")
        return True


def _unauthorised(message: str) -> HTTPException:
    return HTTPException(401, message, {"WWW-Authenticate": "Bearer"})


def _same(given: str | None, secret: str) -> bool:
    return given is not None and hmac.compare_digest(given.encode(), secret.encode())


def _cookie_name(request: Request) -> str:
    """A browser keeps one set of cookies for all the ports of a host."""
    return f"esx-{request.scope['server'][1]}"


def _user_name(value: str) -> str | None:
    """Proxies send UTF-8, which Starlette has read as Latin-1."""
    # What is not UTF-8 stays unprintable, and no other kind of space is dropped: two names must
    # never become one.
    name = value.encode("latin-1").decode(errors="surrogateescape").strip(" \t")
    return name if name.isprintable() and len(name) <= _LONGEST_NAME else None


def _host_in(url: str) -> str | None:
    try:
        parts = urlsplit(url)
        is_plain = re.fullmatch(r"[\w.:\[\]-]+", parts.netloc) and parts.port != 0
    except ValueError:
        return None
    return parts.hostname if is_plain and (parts.scheme or url == f"//{parts.netloc}") else None


def _as_sent(name: str) -> str:
    try:
        return name.encode("idna").decode()
    except UnicodeError:
        return name


def _origin(url: str) -> str:
    """As a browser writes it: in ASCII, and without the scheme's own port."""
    parts = urlsplit(url.lower())
    usual = ":443" if parts.scheme == "https" else ":80"
    name = parts.hostname or ""
    return f"{parts.scheme}://{parts.netloc.removesuffix(usual).replace(name, _as_sent(name))}"


def _is_address(name: str | None) -> bool:
    try:
        ipaddress.ip_address(name or "")
    except ValueError:
        return False
    return True
