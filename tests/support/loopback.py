"""A threaded HTTP/1.1 server on loopback that can go down and come back on the same port."""

import json
import socket
import ssl
import sys
import threading
import time
from collections.abc import Callable, Iterable, Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from email.message import Message
from http.server import BaseHTTPRequestHandler
from socketserver import ThreadingTCPServer
from typing import Any, Self
from urllib.parse import parse_qsl


@dataclass
class Request:
    method: str
    target: str  # The path with its query string, as sent.
    headers: Message
    body: bytes
    time: float = field(default_factory=time.monotonic)
    status: int | None = None  # What was answered; None if the connection was cut instead.

    @property
    def path(self) -> str:
        return self.target.partition("?")[0]

    @property
    def query(self) -> dict[str, str]:
        return dict(parse_qsl(self.target.partition("?")[2], keep_blank_values=True))


@dataclass(frozen=True)
class Response:
    """A body that is an iterator of bytes is sent in chunks, and may be slow or endless."""

    status: int = 200
    headers: Mapping[str, str] = field(default_factory=dict)
    body: bytes | str | Iterable[bytes] = b""


def json_response(value: object, status: int = 200, headers: Mapping[str, str] = {}) -> Response:
    return Response(status, {"Content-Type": "application/json", **headers}, json.dumps(value))


class Loopback:
    """Subclasses answer in `respond`. Every request is logged in `requests`."""

    def __init__(self, tls: bool = False):
        self.requests: list[Request] = []
        self.port = 0
        self.ca_file: str | None = None
        self._server: _Server | None = None
        self._context = self._trust() if tls else None
        self.up()
        self.url = f"{'https' if tls else 'http'}://127.0.0.1:{self.port}"

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def respond(self, request: Request) -> Response | None:
        """The answer, or None to cut the connection without one."""
        raise NotImplementedError

    def up(self) -> None:
        if self._server is None:
            self._server = _Server(self.port, self._answer, self._context)
            self.port = self._server.server_address[1]
            threading.Thread(target=self._server.serve_forever, args=[0.02], daemon=True).start()

    def down(self) -> None:
        """Refuse new connections and cut the open ones."""
        server, self._server = self._server, None
        if server:
            server.shutdown()
            server.server_close()
            for connection in list(server.connections):
                with suppress(OSError):
                    connection.shutdown(socket.SHUT_RDWR)

    def close(self) -> None:
        self.down()
        if self.ca_file:
            self.ca_file = None
            self._ca.__exit__(None, None, None)

    def _answer(self, request: Request) -> Response | None:
        self.requests.append(request)
        response = self.respond(request)
        request.status = response.status if response else None
        return response

    def _trust(self) -> ssl.SSLContext:
        import trustme  # Slow to import, and few tests need it.

        authority = trustme.CA()
        self._ca = authority.cert_pem.tempfile()
        self.ca_file = self._ca.__enter__()
        context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
        authority.issue_cert("127.0.0.1", "localhost").configure_cert(context)
        return context


class _Server(ThreadingTCPServer):
    allow_reuse_address = True
    daemon_threads = True
    request_queue_size = 256

    def __init__(
        self,
        port: int,
        answer: Callable[[Request], Response | None],
        context: ssl.SSLContext | None,
    ):
        super().__init__(("127.0.0.1", port), _Handler)
        self.answer = answer
        self.context = context
        self.connections: set[socket.socket] = set()

    def get_request(self) -> tuple[socket.socket, Any]:
        connection, address = super().get_request()
        if self.context:
            # The handshake is left to the connection's thread, so that it cannot block accept.
            connection = self.context.wrap_socket(
                connection, server_side=True, do_handshake_on_connect=False
            )
        self.connections.add(connection)
        return connection, address

    def close_request(self, request: Any) -> None:
        self.connections.discard(request)
        super().close_request(request)

    def handle_error(self, request: Any, client_address: Any) -> None:
        # Clients that hang up or reject the certificate are what the tests are about.
        if not isinstance(sys.exception(), ConnectionError | ssl.SSLError):
            super().handle_error(request, client_address)


class _Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True
    server: _Server

    def serve(self) -> None:
        length = int(self.headers.get("Content-Length", 0))
        chunked = self.headers.get("Transfer-Encoding") == "chunked"
        body = b"".join(iter(self.read_chunk, b"")) if chunked else self.rfile.read(length)
        response = None
        if len(body) >= length:  # A client that died half way has asked for nothing.
            response = self.server.answer(Request(self.command, self.path, self.headers, body))
        if response is None:
            self.close_connection = True
        else:
            self.send(response)

    do_GET = do_HEAD = do_POST = do_PUT = do_DELETE = do_PATCH = do_OPTIONS = serve

    def read_chunk(self) -> bytes:
        size = int(self.rfile.readline().partition(b";")[0].strip() or b"0", 16)
        return self.rfile.read(size + 2)[:size]

    def send(self, response: Response) -> None:
        body = response.body.encode() if isinstance(response.body, str) else response.body
        headers = dict(response.headers)
        if not isinstance(body, bytes):
            headers["Transfer-Encoding"] = "chunked"
        elif int(headers.setdefault("Content-Length", str(len(body)))) != len(body):
            self.close_connection = True  # A deliberately wrong length: a truncated download.
        self.send_response_only(response.status)
        for name, value in headers.items():
            self.send_header(name, value)
        self.end_headers()
        if self.command == "HEAD" or response.status in (204, 304):
            return
        if isinstance(body, bytes):
            self.wfile.write(body)
        else:
            for chunk in filter(None, body):
                self.wfile.write(b"%x\r\n%s\r\n" % (len(chunk), chunk))
            self.wfile.write(b"0\r\n\r\n")

    def log_message(self, format: str, *args: Any) -> None:
        pass
