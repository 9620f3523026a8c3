"""Make the `elasticsearch` client work with every supported server. Slow to import."""

import asyncio
import re
import ssl
from base64 import b64encode
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from typing import Any

from elastic_transport import (
    BaseNode,
    HttpHeaders,
    NodeConfig,
    NodeSelector,
    SerializerCollection,
    Transport,
    TransportApiResponse,
    TransportError,
    Urllib3HttpNode,
)
from elasticsearch import AsyncElasticsearch, Elasticsearch
from urllib3 import Timeout
from urllib3.exceptions import ConnectTimeoutError

from esx.cluster.connection import Connection
from esx.errors import UsageError

_CONNECT_SECONDS = 2
_CONNECTIONS = 32
_VENDOR_TYPE = re.compile(r"vnd\.elasticsearch\+([\w-]+); ?compatible-with=\d+")


class PortableTransport(Transport):
    """Speaks plain JSON, which all servers take, and fails over without repeating a request."""

    def perform_request(self, method: str, target: str, **options: Any) -> TransportApiResponse:
        given = options.get("headers")
        options["headers"] = headers = HttpHeaders(given if hasattr(given, "items") else None)
        for name in ("accept", "content-type"):
            if name in headers:
                headers[name] = _VENDOR_TYPE.sub(r"\1", headers[name])
        seconds = options.get("request_timeout")
        # urllib3 also sends the body under the connect timeout, so only a request without a
        # body gets the short one.
        if isinstance(seconds, int | float) and options.get("body") is None:
            options["request_timeout"] = Timeout(
                connect=min(seconds, _CONNECT_SECONDS), read=seconds
            )
        nodes_left = len(self.node_pool.all())
        while True:
            try:
                response = super().perform_request(method, target, **options)
                break
            except TransportError as error:
                nodes_left -= 1
                # This covers refused connections and unknown hosts: nothing was sent.
                if not nodes_left or not isinstance(error.__cause__, ConnectTimeoutError):
                    raise
        # The client refuses a server that lacks this header, as OpenSearch does.
        response.meta.headers["x-elastic-product"] = "Elasticsearch"
        response.meta.headers.pop("warning", None)
        return response


class _ThreadedTransport:
    """Makes the portable transport awaitable, which spares a second HTTP library."""

    def __init__(self, *arguments: Any, **options: Any) -> None:
        self._transport = PortableTransport(*arguments, **options)
        self._threads = ThreadPoolExecutor(_CONNECTIONS)

    def __getattr__(self, name: str) -> Any:
        return getattr(self._transport, name)

    async def perform_request(self, *arguments: Any, **options: Any) -> TransportApiResponse:
        send = partial(self._transport.perform_request, *arguments, **options)
        return await asyncio.get_running_loop().run_in_executor(self._threads, send)

    async def close(self) -> None:
        self._threads.shutdown(wait=False)
        self._transport.close()


class _StayWithNode(NodeSelector):
    """Keep to a node until it fails: taking turns would keep waiting for a dead one."""

    def __init__(self, node_configs: list[NodeConfig]) -> None:
        super().__init__(node_configs)
        self._chosen: BaseNode | None = None

    def select(self, nodes: Sequence[BaseNode]) -> BaseNode:
        self._chosen = chosen = next((node for node in nodes if node is self._chosen), nodes[0])
        return chosen


class _NamedCaNode(Urllib3HttpNode):
    """Trusts the user's CA as it is. Python 3.13 would refuse those that Elasticsearch 8 makes.

    Passing the client a context instead would make it trust the public CAs too.
    """

    def __init__(self, config: NodeConfig) -> None:
        super().__init__(config)
        assert self.pool
        context = self.pool.conn_kw["ssl_context"]
        context.verify_flags &= ~ssl.VERIFY_X509_STRICT
        context.verify_flags |= ssl.VERIFY_X509_PARTIAL_CHAIN


class _Verbatim(SerializerCollection):
    """Leaves bodies as bytes, so that msgspec decodes no more than is needed."""

    def dumps(self, data: Any, mimetype: str | None = None) -> bytes:
        return bytes(data)

    def loads(self, data: bytes, mimetype: str | None = None) -> Any:
        return data


def make_client(connection: Connection, *, verbatim: bool) -> Elasticsearch:
    client = Elasticsearch(transport_class=PortableTransport, **_client_options(connection))
    if verbatim:
        client.transport.serializers = _Verbatim()
    return client


def make_async_client(connection: Connection) -> AsyncElasticsearch:
    transport: Any = _ThreadedTransport
    return AsyncElasticsearch(transport_class=transport, **_client_options(connection))


def _client_options(connection: Connection) -> dict[str, Any]:
    options: dict[str, Any] = {}
    if connection.api_key:
        key_id, colon, key = connection.api_key.partition(":")
        options["api_key"] = (key_id, key) if colon else connection.api_key
    elif connection.login:
        # Left to encode the pair itself, the client takes only ASCII.
        pair = f"{connection.login[0]}:{connection.login[1] or ''}"
        options["basic_auth"] = b64encode(pair.encode(errors="surrogateescape")).decode()
    secure = [url.startswith("https:") for url in connection.urls]
    if any(secure):
        if not all(secure):
            raise UsageError(f"The nodes {connection.address} mix http and https. Use one of them.")
        options |= _tls_options(connection)
    return dict(
        hosts=list(connection.urls),
        node_selector_class=_StayWithNode,
        randomize_nodes_in_pool=False,
        dead_node_backoff_factor=30,
        max_dead_node_backoff=120,
        connections_per_node=_CONNECTIONS,
        request_timeout=connection.timeout,
        # The client would resend at once, even a request that must not run twice.
        max_retries=0,
        http_compress=connection.compress,
        **options,
    )


def _tls_options(connection: Connection) -> dict[str, Any]:
    if not connection.verify:
        return {"verify_certs": False, "ssl_show_warn": False}
    if not connection.ca_cert:
        return {}
    try:
        ssl.create_default_context(cafile=connection.ca_cert)
    except OSError as error:
        reason = (
            "it holds no PEM certificate" if isinstance(error, ssl.SSLError) else error.strerror
        )
        raise UsageError(f"Cannot use the CA file {connection.ca_cert}: {reason}.") from None
    return {"ca_certs": connection.ca_cert, "node_class": _NamedCaNode}
