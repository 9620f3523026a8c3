"""An `AsyncElasticsearch` for async scripts, which needs no second HTTP library."""

import asyncio
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from typing import Any

from elasticsearch import AsyncElasticsearch, Elasticsearch


class _ThreadedTransport:
    def __init__(self, transport: Any, threads: int) -> None:
        self._transport = transport
        self._threads = ThreadPoolExecutor(threads)

    def __getattr__(self, name: str) -> Any:
        return getattr(self._transport, name)

    async def perform_request(self, *arguments: Any, **options: Any) -> Any:
        send = partial(self._transport.perform_request, *arguments, **options)
        return await asyncio.get_running_loop().run_in_executor(self._threads, send)


def awaitable(client: Elasticsearch, threads: int) -> AsyncElasticsearch:
    transport: Any = _ThreadedTransport(client.transport, threads)
    return AsyncElasticsearch(_transport=transport).options(
        headers=client._headers, request_timeout=client._request_timeout, max_retries=0
    )
