"""Send one HTTP request to a node of a cluster: TLS, login, compression and failing over."""

import gzip
import logging
import time
from base64 import b64encode
from collections.abc import Mapping

import urllib3
from urllib3 import BaseHTTPResponse, HTTPConnectionPool, Timeout
from urllib3.exceptions import ConnectTimeoutError, HTTPError
from urllib3.util import Url, parse_url

from esx.cluster.aws import Signer
from esx.cluster.connection import Connection
from esx.cluster.tls import tls_context
from esx.errors import UsageError

trace = logging.getLogger("esx_requests")

CONNECTIONS = 32
_CONNECT_SECONDS = 2
# Higher levels cost several times the CPU, and save a few percent.
_GZIP_LEVEL = 3


class Nodes:
    """Keeps to one node until it fails, as taking turns would keep waiting for a dead one.

    Threads may share it. It never repeats a request that a node may have received.
    """

    def __init__(self, connection: Connection) -> None:
        urls = [parse_url(url) for url in connection.urls]
        if len({url.scheme for url in urls}) > 1:
            raise UsageError(f"The nodes {connection.address} mix http and https. Use one of them.")
        self._connection = connection
        self._headers = _standing_headers(connection)
        self._signer = Signer(connection.aws) if connection.aws else None
        self._nodes = [(url, _pool(url, connection)) for url in urls]
        self._current = 0

    def send(
        self,
        method: str,
        target: str,
        headers: Mapping[str, str],
        body: bytes | None,
        timeout: float | None,
    ) -> BaseHTTPResponse:
        """`target` is a path and query, and header names are in lower case. Raises HTTPError."""
        headers = self._headers | dict(headers)
        if body and self._connection.compress:
            body = gzip.compress(body, _GZIP_LEVEL)
            headers["content-encoding"] = "gzip"
        # urllib3 also sends the body under the connect timeout, so only a request without a
        # body gets the short one.
        connect = timeout if body else min(timeout or _CONNECT_SECONDS, _CONNECT_SECONDS)
        limits = Timeout(connect=connect, read=timeout)
        for _ in self._nodes[1:]:
            try:
                return self._send_to_current(method, target, headers, body, limits)
            except ConnectTimeoutError:
                # This covers refused connections and unknown hosts: nothing was sent.
                continue
        return self._send_to_current(method, target, headers, body, limits)

    def close(self) -> None:
        for _, pool in self._nodes:
            pool.close()

    def _send_to_current(
        self, method: str, target: str, headers: dict[str, str], body: bytes | None, limits: Timeout
    ) -> BaseHTTPResponse:
        number, began = self._current, time.monotonic()
        url, pool = self._nodes[number]
        # Escaped as urllib3 will send it, which is what a signature must cover.
        whole = parse_url(url.url + target)
        if self._signer:
            headers = headers | self._signer.headers(method, whole.url, headers.get("host"), body)
        status = 0
        try:
            reply = pool.urlopen(
                method, whole.request_uri, body, headers, retries=False, timeout=limits
            )
            status = reply.status
        except OSError as error:
            raise HTTPError(error) from error
        finally:
            if (not status or status == 429 or status >= 500) and self._current == number:
                self._current = (number + 1) % len(self._nodes)
            seconds = time.monotonic() - began
            trace.info("%s %s [status:%s duration:%.3fs]", method, whole, status or "N/A", seconds)
        return reply


def _pool(url: Url, connection: Connection) -> HTTPConnectionPool:
    options = {}
    if url.scheme == "https":
        context = tls_context(connection)
        options = {"ssl_context": context, "cert_reqs": context.verify_mode}
        if not connection.verify:
            urllib3.disable_warnings(urllib3.exceptions.InsecureRequestWarning)
    return urllib3.connection_from_url(url.url, maxsize=CONNECTIONS, block=True, **options)


def _standing_headers(connection: Connection) -> dict[str, str]:
    headers = {"user-agent": "esx"}
    if connection.compress:
        headers["accept-encoding"] = "gzip"
    if key := connection.api_key:
        headers["authorization"] = f"ApiKey {_base64(key) if ':' in key else key}"
    elif login := connection.login:
        headers["authorization"] = "Basic " + _base64(f"{login[0]}:{login[1] or ''}")
    return headers | dict(connection.headers)


def _base64(text: str) -> str:
    return b64encode(text.encode(errors="surrogateescape")).decode()
