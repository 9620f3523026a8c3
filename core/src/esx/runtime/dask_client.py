"""Connect to a Dask scheduler, or say in one line why not."""

import asyncio
from concurrent.futures import ThreadPoolExecutor
from typing import Any

from esx.errors import Unavailable, UsageError, describe
from esx.escapes import pip_install

CONNECT_SECONDS = 5


def connect(address: str) -> Any:
    try:
        import distributed
    except ImportError:
        raise UsageError(f"--dask needs another package: {pip_install('distributed')}") from None
    try:
        # Asked first, since a Client waits for ever on a server of another kind, and one that
        # fails to start stalls Python's exit. On a thread, since a notebook has a loop running.
        with ThreadPoolExecutor(1) as thread:
            kind = thread.submit(asyncio.run, _kind(distributed, address)).result()
        if kind != "Scheduler":
            raise UsageError(f"{address} is a Dask {kind.lower()}. Name its scheduler.")
        client: Any = distributed.Client
        return client(address, timeout=CONNECT_SECONDS, set_as_default=False, name="esx")
    except (OSError, MemoryError) as error:
        # Dask takes the first bytes of any other server's reply for a vast length.
        raise Unavailable(
            f"No Dask scheduler answers at {address}. Check the port, or start one: dask scheduler"
        ) from error
    except (ValueError, TypeError) as error:
        raise UsageError(
            f"Cannot use {address} as a Dask scheduler's address, such as tcp://HOST:8786:"
            f" {describe(error)}"
        ) from error


async def _kind(distributed: Any, address: str) -> str:
    security = distributed.Security().get_connection_args("client")
    server = distributed.rpc(address, timeout=CONNECT_SECONDS, connection_args=security)
    async with server, asyncio.timeout(CONNECT_SECONDS):
        return str((await server.identity())["type"])
