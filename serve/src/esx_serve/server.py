"""Listen on a port, and run the application there."""

import errno
import logging
import signal
import socket
from collections.abc import Callable

import uvicorn
from starlette.types import ASGIApp

from esx import UsageError

_USUAL_PORT = 8765
# Room for the longest query, in a script that takes 12 bytes a letter in a URL.
_LONGEST_HEAD = 2**18


def listen(host: str, port: int | None) -> socket.socket:
    """Without a `port`, the usual one or, if that is taken, any."""
    host = host.strip("[]")
    family = socket.AF_INET6 if ":" in host else socket.AF_INET
    try:
        listener = socket.create_server(
            (host, _USUAL_PORT if port is None else port), family=family
        )
    except OSError as error:
        if port is None and error.errno == errno.EADDRINUSE:
            return listen(host, 0)
        reason = (error.strerror or str(error)).partition(" (while")[0]
        raise UsageError(
            f"Cannot listen on {host}, port {port or _USUAL_PORT}: {reason}."
            " Choose another --host or --port."
        ) from None
    # Else a reply's body waits 40 ms for its head to be acknowledged.
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    return listener


def address_of(listener: socket.socket) -> str:
    host, port = listener.getsockname()[:2]
    host = {"0.0.0.0": "127.0.0.1", "::": "::1"}.get(host, host)
    return f"http://[{host}]:{port}/" if ":" in host else f"http://{host}:{port}/"


def run(app: ASGIApp, listener: socket.socket, on_ready: Callable[[], None]) -> None:
    """Serve until Ctrl-C or SIGTERM, which is raised again at the end."""

    class Server(uvicorn.Server):
        async def startup(self, sockets: list[socket.socket] | None = None) -> None:
            await super().startup(sockets)
            on_ready()

    # A terminal that is closed stops it in good order too, unless it runs under nohup.
    if hasattr(signal, "SIGHUP") and signal.getsignal(signal.SIGHUP) == signal.SIG_DFL:
        signal.signal(signal.SIGHUP, lambda *_: signal.raise_signal(signal.SIGTERM))
    errors = logging.getLogger("uvicorn.error")
    errors.parent = logging.getLogger("esx")
    config = uvicorn.Config(
        app,
        http="h11",
        ws="none",
        log_config=None,
        log_level="error",
        # An address may hold the token, and what someone searched for.
        access_log=False,
        proxy_headers=False,
        server_header=False,
        h11_max_incomplete_event_size=_LONGEST_HEAD,
        timeout_graceful_shutdown=3,
    )
    Server(config).run([listener])
