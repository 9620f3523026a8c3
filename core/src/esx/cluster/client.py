"""A connected cluster."""

import logging
import threading
import time
from collections.abc import Callable, Mapping
from contextlib import suppress
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, Self, TypeVar
from urllib.parse import quote, urlencode

import msgspec

from esx.backoff import Backoff
from esx.cluster.connection import Connection
from esx.cluster.decoding import decode
from esx.cluster.faults import Refusal, explain, explain_reply, not_a_cluster
from esx.errors import Unavailable

if TYPE_CHECKING:
    from elasticsearch import AsyncElasticsearch, Elasticsearch

    from esx.cluster.nodes import Nodes

T = TypeVar("T")
_FIRST_CONTACT_RETRY, _FIRST_CONTACT_TIMEOUT = 1.0, 5.0
_FIRST_DELAY, _LONGEST_DELAY = 0.05, 2.0
_SECONDS_BETWEEN_WARNINGS = 30


@dataclass(frozen=True)
class ServerInfo:
    """`version` is empty where it means nothing (serverless) or the user may not ask for it."""

    opensearch: bool = False
    serverless: bool = False
    version: tuple[int, ...] = ()
    cluster_uuid: str | None = None


def path(*parts: str) -> str:
    """Join and escape the parts of a request's path."""
    return "".join(f"/{quote(part, safe=',*')}" for part in parts)


def _query(params: Mapping[str, Any]) -> str:
    def spelled(value: Any) -> str:
        if isinstance(value, list | tuple):
            return ",".join(map(spelled, value))
        return str(value).lower() if isinstance(value, bool) else str(value)

    return urlencode({k: spelled(v) for k, v in params.items()}, safe=",*", quote_via=quote)


class Cluster:
    """Sends requests to a cluster, and retries those whose fault may pass.

    Threads may share one. Making one does not connect; call `info` first, to fail fast.
    """

    def __init__(self, connection: Connection) -> None:
        self.connection = connection
        #: None until a first scroll has been tried.
        self.has_scroll: bool | None = None
        self._aborted = threading.Event()
        self._lock = threading.Lock()
        self._nodes: Nodes | None = None
        self._client: Elasticsearch | None = None
        self._info: ServerInfo | None = None
        self._quiet_until = 0.0

    @property
    def client(self) -> "Elasticsearch":
        """An ordinary client. It never retries; `explain` restates its exceptions."""
        from esx.cluster.official import make_client

        with self._lock:
            self._client = self._client or make_client(self.connection)
            return self._client

    def async_client(self) -> "AsyncElasticsearch":
        """A new client like `client`, for coroutines. The caller closes it."""
        from esx.cluster.official import make_async_client

        return make_async_client(self.connection)

    def info(self) -> ServerInfo:
        """Ask the server what it is, once. One that is down is not waited for."""
        # A node that accepts connections and then hangs must not hide the healthy ones.
        for _ in self.connection.urls[1:]:
            with suppress(Unavailable):
                self._info = self._info or self._identify()
        if self._info is None:
            seconds = min(_FIRST_CONTACT_RETRY, self.connection.retry_for)
            self._info = self.retrying(self._identify, self._backoff(seconds, None))
        return self._info

    def request(
        self,
        method: str,
        path: str,
        body: Any = None,
        *,
        params: Mapping[str, Any] | None = None,
        type: Any = Any,
        retry: bool = True,
        timeout: float | None = None,
    ) -> Any:
        """Send JSON, or NDJSON if `body` is bytes, and decode the reply as `type`.

        Raises Refusal if the server says no, and Unavailable once `retry_for` has passed. A lost
        reply makes a request run twice: turn `retry` off where that would do harm.
        """
        from urllib3.exceptions import HTTPError

        headers = {"accept": "application/json"}
        if isinstance(body, bytes):
            headers["content-type"] = "application/x-ndjson"
        elif body is not None:
            headers["content-type"] = "application/json"
            body = msgspec.json.encode(body)
        target = f"{path}?{_query(params)}" if params else path
        nodes, seconds = self._connected(), timeout or self.connection.timeout

        def send() -> Any:
            try:
                reply = nodes.send(method, target, headers, body, seconds)
            except HTTPError as error:
                raise explain(error, self.connection) from None
            if method == "HEAD" and (reply.status == 404 or reply.status < 300):
                return reply.status != 404
            if reply.status >= 300:
                raise explain_reply(reply.status, reply.data, self.connection)
            try:
                return reply.data if type is bytes else decode(reply.data, type)
            except ValueError as error:
                raise Unavailable(
                    f"{self.connection.address} sent a reply that cannot be read: {error}."
                ) from None

        return self.retrying(send) if retry else send()

    def retrying(self, attempt: Callable[[], T], backoff: Backoff | None = None) -> T:
        """Call `attempt` until it stops raising Unavailable, or the backoff gives up."""
        backoff = backoff or self.backoff()
        while True:
            try:
                return attempt()
            except Unavailable as fault:
                backoff.wait(fault)

    def backoff(self) -> Backoff:
        """The delays for a request that the caller retries itself, until `retry_for` or `abort`."""
        return self._backoff(self.connection.retry_for, self._announce)

    def abort(self) -> None:
        """From any thread: end all waiting. From now on, each request is tried only once."""
        self._aborted.set()

    def close(self) -> None:
        with self._lock:
            nodes, client, self._nodes, self._client = self._nodes, self._client, None, None
        if nodes:
            nodes.close()
        if client:
            client.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def _backoff(self, seconds: float, on_retry: Callable[[Exception], None] | None) -> Backoff:
        return Backoff(
            self._aborted,
            first=_FIRST_DELAY,
            longest=_LONGEST_DELAY,
            jitter=True,
            give_up_after=seconds,
            on_retry=on_retry,
        )

    def _announce(self, fault: Exception) -> None:
        # A busy server refuses every batch of every thread, so warn only now and then.
        with self._lock:
            if time.monotonic() < self._quiet_until:
                return
            self._quiet_until = time.monotonic() + _SECONDS_BETWEEN_WARNINGS
        logging.getLogger("esx").warning(
            "%s Retrying for up to %gs.", fault, self.connection.retry_for
        )

    def _connected(self) -> "Nodes":
        from esx.cluster.nodes import Nodes

        with self._lock:
            self._nodes = self._nodes or Nodes(self.connection)
            return self._nodes

    def _identify(self) -> ServerInfo:
        if self.connection.is_aws_serverless:
            # It has no page that says what it is.
            return ServerInfo(opensearch=True, serverless=True)
        timeout = min(_FIRST_CONTACT_TIMEOUT, self.connection.timeout)
        try:
            reply = self.request("GET", "/", type=bytes, retry=False, timeout=timeout)
        except Refusal as refusal:
            if refusal.status == 403:
                return ServerInfo()
            if refusal.status == 401 or refusal.status < 400:
                raise
            raise not_a_cluster(self.connection, f"HTTP {refusal.status}") from None
        try:
            about = msgspec.json.decode(reply)
            version = about["version"]
            number = tuple(map(int, version["number"].partition("-")[0].split(".")))
        except (ValueError, LookupError, TypeError, AttributeError):
            raise not_a_cluster(self.connection, "it reports no version") from None
        serverless = version.get("build_flavor") == "serverless"
        return ServerInfo(
            opensearch="opensearch"
            in f"{version.get('distribution')}{about.get('tagline')}".lower(),
            serverless=serverless,
            version=() if serverless else number,
            cluster_uuid=about.get("cluster_uuid"),
        )
