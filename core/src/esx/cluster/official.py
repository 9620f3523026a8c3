"""The `elasticsearch` client for users' scripts, over esx's own connections. Slow to import."""

import asyncio
import re
import time
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from typing import Any, NamedTuple

import elastic_transport
from elastic_transport import ApiResponseMeta, BaseNode, HttpHeaders, Transport
from elasticsearch import AsyncElasticsearch, Elasticsearch
from urllib3.exceptions import HTTPError

from esx.cluster.connection import Connection
from esx.cluster.faults import timed_out
from esx.cluster.nodes import CONNECTIONS, Nodes

_VENDOR_TYPE = re.compile(r"vnd\.elasticsearch\+([\w-]+); ?compatible-with=\d+")


def make_client(connection: Connection) -> Elasticsearch:
    return Elasticsearch(**_options(connection))


def make_async_client(connection: Connection) -> AsyncElasticsearch:
    transport: Any = _ThreadedTransport
    return AsyncElasticsearch(transport_class=transport, **_options(connection))


class _Reply(NamedTuple):
    meta: ApiResponseMeta
    body: bytes


class _ThreadedTransport:
    """Makes a transport awaitable, which spares a second HTTP library."""

    def __init__(self, *arguments: Any, **options: Any) -> None:
        self._transport = Transport(*arguments, **options)
        self._threads = ThreadPoolExecutor(CONNECTIONS)

    def __getattr__(self, name: str) -> Any:
        return getattr(self._transport, name)

    async def perform_request(self, *arguments: Any, **options: Any) -> Any:
        send = partial(self._transport.perform_request, *arguments, **options)
        return await asyncio.get_running_loop().run_in_executor(self._threads, send)

    async def close(self) -> None:
        self._threads.shutdown(wait=False)
        self._transport.close()


def _options(connection: Connection) -> dict[str, Any]:
    nodes = Nodes(connection)

    class AllNodes(BaseNode):
        """To the client, the cluster is one node, which speaks as Elasticsearch does."""

        _CLIENT_META_HTTP_CLIENT = ("ur", "2")

        def perform_request(
            self,
            method: str,
            target: str,
            body: bytes | None = None,
            headers: HttpHeaders | None = None,
            request_timeout: Any = None,
        ) -> Any:
            # Plain JSON is the one type that all servers take.
            plain = {k.lower(): _VENDOR_TYPE.sub(r"\1", v) for k, v in (headers or {}).items()}
            if not isinstance(request_timeout, int | float | None):
                request_timeout = connection.timeout
            began = time.monotonic()
            try:
                reply = nodes.send(method, target, plain, body, request_timeout)
            except HTTPError as error:
                if timed_out(error):
                    raise elastic_transport.ConnectionTimeout(str(error), (error,)) from error
                raise elastic_transport.ConnectionError(str(error), (error,)) from error
            answered = HttpHeaders(reply.headers)
            # The client refuses a server that lacks this header, as OpenSearch does.
            answered["x-elastic-product"] = "Elasticsearch"
            answered.pop("warning", None)
            seconds = time.monotonic() - began
            meta = ApiResponseMeta(reply.status, "1.1", answered, seconds, self.config)
            return _Reply(meta, reply.data)

        def close(self) -> None:
            nodes.close()

    return {
        "hosts": connection.urls[0],
        "node_class": AllNodes,
        "request_timeout": connection.timeout,
        # The client would resend at once, even a request that must not run twice.
        "max_retries": 0,
    }
