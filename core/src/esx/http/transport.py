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

from esx.errors import describe
from esx.http import body as bodies
from esx.http.address import Address, Origin
from esx.http.connections import Connection, Pool
from esx.http.pacing import Host, Refused, Stopped, Watchdog
from esx.http.reply import Reply
from esx.http.response import Response, TooLarge
from esx.job import Job
from esx.settings.units import Size

log = logging.getLogger("esx")

Accept = Callable[[Response], bool]

_REDIRECTS = (301, 302, 303, 307, 308)
_PASSING_STATUSES = (408, 429, 500, 502, 503, 504)
_PASSING_FAULTS = (ConnectionError, IncompleteRead, ssl.SSLEOFError)
FAULTS = (OSError, HTTPException, ValueError, zlib.error, Refused, Stopped)
_FIRST_BACKOFF = 0.2
_NOTABLE_PAUSE = 10


@dataclass(slots=True)
class Call:
    """A request on its way through redirects. `url` is the current one, safe to show."""

    method: str
    url: str
    body: bytes | None
    accept: Accept | None
    max_size: int | None
    has_keys: bool = False
    spent: float = 0


class _Stale(Exception):
    """The server dropped a kept connection just as it was used again."""


class Transport:
    def __init__(
        self, job: Job, per_host: int, delay: float, retries: int, max_wait: float, gives_up: bool
    ) -> None:
        self._limits = job.limits
        self._secrets = job.secrets
        self._per_host = per_host
        self._delay = delay
        self._retries = retries
        self._max_wait = max_wait
        self._gives_up = gives_up
        self._closed = threading.Event()
        self._hosts: dict[tuple[str, int], Host] = {}
        self._pool = Pool(self._closed)
        self._watchdog = Watchdog(self._closed)

    def close(self) -> None:
        self._closed.set()
        for host in self._hosts.copy().values():
            host.wake()
        self._pool.close()

    def host(self, origin: Origin) -> Host:
        key = origin.host, origin.port
        return self._hosts.get(key) or self._hosts.setdefault(
            key, Host(self._per_host, self._delay, self._closed)
        )

    def send(self, call: Call, address: Address, headers: dict[str, str]) -> Response:
        host, failures = self.host(address.origin), 0
        while True:
            is_last = failures >= self._retries
            try:
                with host:
                    response = self._exchange(call, address, headers, host)
            except _Stale:
                continue
            except _PASSING_FAULTS:
                if is_last:
                    raise
            else:
                is_passing = response.status in _PASSING_STATUSES
                if is_last or not is_passing or response.retry_after > self._max_wait:
                    return response
            if self._closed.wait(_FIRST_BACKOFF * 2**failures):
                raise Stopped
            failures += 1

    def _exchange(
        self, call: Call, address: Address, headers: dict[str, str], host: Host
    ) -> Response:
        connection = self._pool.take(address.origin)
        started = time.monotonic()
        deadline = started + self._limits.download_time - call.spent
        reply, is_reusable = None, False
        try:
            with self._watchdog.watching(connection.cut, deadline):
                reply = connection.send(call.method, address.path, headers, call.body, deadline)
                response = self._response(call, reply)
                if wait := response.retry_after:
                    self._pause(host, address.origin, wait)
                is_reusable = self._read(call, connection, reply, response)
        except FAULTS as error:
            if not connection.was_cut:
                if connection.was_used and reply is None and isinstance(error, _PASSING_FAULTS):
                    raise _Stale from None
                if connection.proxy and reply is None and isinstance(error, OSError):
                    error.add_note(f"through the proxy {connection.proxy.origin.authority}")
                raise
        finally:
            call.spent += time.monotonic() - started
            was_cut = connection.was_cut
            if reply:
                reply.close()
            if is_reusable and not was_cut:
                self._pool.keep(connection)
            else:
                connection.close()
        # To a reader, a cut can look like the regular end of the reply.
        if was_cut:
            raise TimeoutError
        return response

    def _pause(self, host: Host, origin: Origin, seconds: float) -> None:
        if seconds > self._max_wait and self._gives_up:
            return host.refuse(seconds)
        seconds = min(seconds, self._max_wait)
        if seconds >= _NOTABLE_PAUSE:
            log.info("Waiting %.0f s, as %s asks.", seconds, origin.authority)
        host.hold(seconds)

    def _response(self, call: Call, reply: Reply) -> Response:
        headers = reply.fields
        location = headers.get("location") or None if reply.status in _REDIRECTS else None
        reason = printable(reply.reason[:80])
        if call.has_keys:
            headers = {name: self._secrets.redact(value) for name, value in headers.items()}
            reason = self._secrets.redact(reason)
        return Response(reply.status, call.url, headers, reason=reason, location=location)

    def _read(self, call: Call, connection: Connection, reply: Reply, response: Response) -> bool:
        """Fill in the body if it is wanted, and say whether the connection can be used again."""
        if response.location or (call.accept and not call.accept(response)):
            response.declined = not response.location
            connection.skip(reply)
            return reply.length == 0 and not reply.will_close
        limit, setting = self._limits.download_size, " (limits.download_size)"
        if call.max_size is not None and call.max_size < limit:
            limit, setting = Size(call.max_size), ""
        data = bodies.read(reply, response.headers.get("content-encoding", ""), limit)
        if data is None:
            raise TooLarge(f"{call.url}: larger than the limit of {limit}{setting}", response)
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
            case OSError() | ValueError() | Refused():
                cause = getattr(error, "strerror", None) or str(error)
            case _:
                cause = f"not a valid HTTP reply ({describe(error)[:100]})"
        return ", ".join([cause, *getattr(error, "__notes__", ())])


def printable(text: str) -> str:
    return text if text.isprintable() else "".join(c if c.isprintable() else " " for c in text)
