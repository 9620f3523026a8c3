"""One hop of a request: its turn, its retries and its limits."""

import logging
import socket
import ssl
import threading
import time
import zlib
from collections.abc import Callable
from dataclasses import dataclass
from http.client import HTTPException, IncompleteRead

from esx.backoff import Backoff
from esx.errors import describe
from esx.http.cookies import Cookies
from esx.http.pacing import FetcherClosed, HostLimiter, HostUnavailable, Watchdog
from esx.http.response import Response, TooLarge
from esx.http.wire import body as bodies
from esx.http.wire.address import Origin, ParsedUrl
from esx.http.wire.connections import ConnectionPool, OriginConnection, most_in_use
from esx.http.wire.reply import Reply
from esx.job import Job
from esx.safe_text import safe
from esx.settings.units import Size

log = logging.getLogger("esx")

Accept = Callable[[Response], bool]

_REDIRECTS = (301, 302, 303, 307, 308)
_TRANSIENT_STATUSES = (408, 429, 500, 502, 503, 504)
_TRANSIENT_FAULTS = (ConnectionError, IncompleteRead, ssl.SSLEOFError)
FAULTS = (OSError, HTTPException, ValueError, zlib.error, HostUnavailable, FetcherClosed)
_FIRST_BACKOFF = 0.2
_NOTABLE_PAUSE = 10


@dataclass(slots=True)
class Request:
    """A request on its way through redirects. `url` is the current one, safe to show."""

    method: str
    url: str
    body: bytes | None
    accept: Accept | None
    max_size: int | None
    cookies: Cookies
    has_keys: bool = False
    spent: float = 0


class _StaleConnection(Exception):
    """The server dropped a kept connection just as it was used again."""


@dataclass(frozen=True, kw_only=True)
class Politeness:
    """How hard a host may be pressed. `Fetcher` describes each field."""

    per_host: int
    overall: int | None
    delay: float
    retries: int
    max_wait: float
    gives_up: bool
    max_unanswered: int | None


class Transport:
    """Sends one request to one address, from any thread. Redirects are left to `Fetcher`.

    `send` waits for a slot at the host, takes a pooled connection, and reads the reply within the
    job's limits on size and time. A dropped connection or a busy server is tried again after a
    pause, in the same slot. A pooled connection that the server had closed meanwhile is
    replaced without using up a retry.

    `send` raises one of `FAULTS`, which `cause` puts into words.
    """

    def __init__(self, job: Job, politeness: Politeness) -> None:
        self._limits = job.limits
        self._secrets = job.secrets
        self._politeness = politeness
        most = most_in_use()
        self._overall = threading.Semaphore(min(politeness.overall or most, most))
        self._closed = threading.Event()
        self._hosts: dict[tuple[str, int], HostLimiter] = {}
        self._pool = ConnectionPool(self._closed)
        self._watchdog = Watchdog(self._closed)

    def close(self) -> None:
        self._closed.set()
        for host in self._hosts.copy().values():
            host.wake()
        self._pool.close()

    def host(self, origin: Origin) -> HostLimiter:
        key, politeness = (origin.host, origin.port), self._politeness
        return self._hosts.get(key) or self._hosts.setdefault(
            key, HostLimiter(politeness.per_host, self._overall, politeness.delay, self._closed)
        )

    def send(self, request: Request, address: ParsedUrl, headers: dict[str, str]) -> Response:
        host, most = self.host(address.origin), self._politeness.max_unanswered
        with host.slot():
            if most is not None and host.unanswered >= most:
                raise HostUnavailable(
                    f"not tried: its host left {most} requests in a row unanswered"
                )
            try:
                response = self._with_retries(request, address, headers, host)
            except FAULTS:
                host.unanswered += 1
                raise
            host.unanswered = 0
            return response

    def _with_retries(
        self, request: Request, address: ParsedUrl, headers: dict[str, str], host: HostLimiter
    ) -> Response:
        backoff, failures = Backoff(self._closed, first=_FIRST_BACKOFF), 0
        while True:
            is_last = failures >= self._politeness.retries
            host.wait_until_due()
            try:
                response = self._exchange(request, address, headers, host)
            except _StaleConnection:
                continue
            except _TRANSIENT_FAULTS:
                if is_last:
                    raise
            else:
                if is_last or not self._is_worth_retrying(response):
                    return response
            backoff.wait(FetcherClosed())
            failures += 1

    def _is_worth_retrying(self, response: Response) -> bool:
        is_transient = response.status in _TRANSIENT_STATUSES
        return is_transient and response.retry_after <= self._politeness.max_wait

    def _exchange(
        self, request: Request, address: ParsedUrl, headers: dict[str, str], host: HostLimiter
    ) -> Response:
        connection = self._pool.take(address.origin)
        started = time.monotonic()
        deadline = started + self._limits.download_time - request.spent
        reply, is_reusable = None, False
        try:
            with self._watchdog.watching(connection.abort, deadline):
                reply = connection.send(
                    request.method, address.path, headers, request.body, deadline
                )
                response = self._response(request, reply)
                if wait := response.retry_after:
                    self._pause(host, address.origin, wait)
                is_reusable = self._read(request, connection, reply, response)
        except FAULTS as error:
            if not connection.was_aborted:
                if connection.was_used and reply is None and isinstance(error, _TRANSIENT_FAULTS):
                    raise _StaleConnection from None
                if connection.proxy and reply is None and isinstance(error, OSError):
                    error.add_note(f"through the proxy {connection.proxy.origin.authority}")
                raise
        finally:
            request.spent += time.monotonic() - started
            was_aborted = connection.was_aborted
            if reply:
                reply.close()
            if is_reusable and not was_aborted:
                self._pool.keep(connection)
            else:
                connection.close()
        # To a reader, an abort can look like the regular end of the reply.
        if was_aborted:
            raise TimeoutError
        return response

    def _pause(self, host: HostLimiter, origin: Origin, seconds: float) -> None:
        if seconds > self._politeness.max_wait and self._politeness.gives_up:
            return host.refuse(seconds)
        seconds = min(seconds, self._politeness.max_wait)
        if seconds >= _NOTABLE_PAUSE:
            log.info("Waiting %.0f s, as %s asks.", seconds, origin.authority)
        host.hold(seconds)

    def _response(self, request: Request, reply: Reply) -> Response:
        headers = reply.fields
        location = (headers.get("location") or None) if reply.status in _REDIRECTS else None
        reason = safe(reply.reason[:80], " ")
        if request.has_keys:
            headers = {name: self._secrets.redact(value) for name, value in headers.items()}
            reason = self._secrets.redact(reason)
        return Response(reply.status, request.url, headers, reason=reason, location=location)

    def _read(
        self, request: Request, connection: OriginConnection, reply: Reply, response: Response
    ) -> bool:
        """Fill in the body if it is wanted, and say whether the connection can be used again."""
        if response.location or (request.accept and not request.accept(response)):
            response.declined = not response.location
            connection.skip(reply)
            return reply.length == 0 and not reply.will_close
        limit, setting = self._limits.download_size, " (limits.download_size)"
        if request.max_size is not None and request.max_size < limit:
            limit, setting = Size(request.max_size), ""
        data = bodies.read(reply, response.headers.get("content-encoding", ""), limit)
        if data is None:
            raise TooLarge(f"{request.url}: larger than the limit of {limit}{setting}", response)
        response.data = data
        return not reply.will_close

    def cause(self, error: Exception) -> str:
        if self._closed.is_set():
            return "stopped before it finished"
        match error:
            case TimeoutError() if not error.errno:
                cause = f"not finished within {self._limits.download_time} (limits.download_time)"
            case ssl.SSLCertVerificationError():
                cause = (
                    f"the certificate is not trusted: {error.verify_message.rstrip('.')}"
                    " (SSL_CERT_FILE names a private authority)"
                )
            case socket.gaierror():
                cause = f"cannot find the host: {error.strerror}"
            case IncompleteRead():
                cause = "the reply was cut short"
            case zlib.error():
                cause = "the reply's compression is damaged"
            case OSError() | ValueError() | HostUnavailable():
                cause = getattr(error, "strerror", None) or str(error)
            case _:
                cause = f"not a valid HTTP reply ({describe(error)[:100]})"
        return ", ".join([cause, *getattr(error, "__notes__", ())])
