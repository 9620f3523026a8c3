"""Keep-alive connections that another thread can abort at any stage."""

import re
import selectors
import socket
import sys
import threading
import time
from contextlib import suppress
from queue import SimpleQueue
from typing import Any

from esx.http.wire.address import Origin, basic
from esx.http.wire.reply import Reply
from esx.http.wire.routes import Routes

_MOST_IN_USE = 4096
_MOST_IDLE = 64
_REQUEST_HEAD = re.compile(r"[!-~]+ [!-~]+ HTTP/1\.1\r\n(?:[^\r\n]+\r\n)*\r\n")
# Unlike the default, these need no descriptor of their own.
_Selector = getattr(selectors, "PollSelector", selectors.SelectSelector)


def most_in_use() -> int:
    """How many connections may be busy at once. Each takes two file descriptors.

    They get half of those that the process may open, and idle ones a further eighth. The rest are
    for the ledger, the target and the workers' pipes.
    """
    if sys.platform == "win32":
        return _MOST_IN_USE
    import resource

    allowed = resource.getrlimit(resource.RLIMIT_NOFILE)[0]
    return _MOST_IN_USE if allowed == resource.RLIM_INFINITY else min(allowed // 4, _MOST_IN_USE)


def _request_head(method: str, target: str, headers: dict[str, str]) -> bytes:
    fields = "".join([f"{name}: {value}\r\n" for name, value in headers.items()])
    head = f"{method} {target} HTTP/1.1\r\n{fields}\r\n"
    if head.count("\n") != len(headers) + 2 or not _REQUEST_HEAD.fullmatch(head):
        raise ValueError("the request's method or a header holds a character that it may not")
    return head.encode("latin-1")


class OriginConnection:
    """A connection to one origin, opened by the first `send`."""

    def __init__(self, origin: Origin, routes: Routes) -> None:
        self.origin = origin
        self.was_aborted = False
        self.was_used = False
        self._deadline = 0.0
        self._handle: socket.socket | None = None
        self._lookup: SimpleQueue[Any] = SimpleQueue()
        self._routes = routes
        self.proxy = routes.proxy(origin)
        self._peer = self.proxy.origin if self.proxy else origin
        login = self.proxy and self.proxy.login
        self._proxy_headers = {"Proxy-Authorization": basic(login)} if login else {}
        self._socket: Any = None
        self._selector = _Selector()

    def send(
        self, method: str, path: str, headers: dict[str, str], body: bytes | None, deadline: float
    ) -> Reply:
        """Send a request and read the reply's headers."""
        self._deadline = deadline
        if self._socket is None:
            self._open()
        self._socket.settimeout(self._time_left())
        if self.proxy and self.origin.scheme == "http":
            path, headers = f"http://{self.origin.authority}{path}", headers | self._proxy_headers
        if body is not None or method in ("POST", "PUT", "PATCH"):
            headers = headers | {"Content-Length": str(len(body or b""))}
        return self._ask(method, path, {"Host": self.origin.authority} | headers, body)

    def _ask(
        self, method: str, target: str, headers: dict[str, str], body: bytes | None = None
    ) -> Reply:
        self._socket.sendall(_request_head(method, target, headers) + (body or b""))
        reply = Reply(self._socket, method=method)
        try:
            reply.begin()
        except BaseException:
            reply.close()
            raise
        return reply

    def skip(self, reply: Reply) -> None:
        """Leave a body unread, but keep the connection if all of it is here already."""
        if reply.length and reply.length <= 8192 and not reply.will_close:
            self._socket.settimeout(0.01)
            with suppress(OSError):
                reply.read1(reply.length)

    @property
    def is_open(self) -> bool:
        """An idle connection has something to read only if the server has ended it."""
        return not self._selector.select(0)

    def abort(self) -> None:
        """From any thread: make whatever is in progress fail now."""
        self.was_aborted = True
        self._lookup.put(TimeoutError())
        if handle := self._handle:
            with suppress(OSError):
                handle.shutdown(socket.SHUT_RDWR)

    def close(self) -> None:
        for each in filter(None, (self._socket, self._handle)):
            each.close()

    def _time_left(self) -> float:
        left = self._deadline - time.monotonic()
        if left <= 0 or self.was_aborted:
            raise TimeoutError
        return left

    def _open(self) -> None:
        tls = self._routes.tls
        self._socket = self._connect()
        if self._peer.scheme == "https":
            self._socket = tls().wrap_socket(self._socket, server_hostname=self._peer.host)
        if self.proxy and self.origin.scheme == "https":
            self._tunnel()
            if self._peer.scheme == "https":
                # The ssl module cannot put one TLS session inside another.
                from urllib3.util.ssltransport import SSLTransport

                self._socket = SSLTransport(self._socket, tls(), self.origin.host)
            else:
                self._socket = tls().wrap_socket(self._socket, server_hostname=self.origin.host)
        self._selector.register(self._socket.fileno(), selectors.EVENT_READ)

    def _tunnel(self) -> None:
        place = self.origin.authority + (":443" if self.origin.port == 443 else "")
        with self._ask("CONNECT", place, {"Host": place} | self._proxy_headers) as reply:
            if reply.status // 100 != 2:
                raise OSError(f"no tunnel was opened (HTTP {reply.status})")

    def _connect(self) -> socket.socket:
        *others, last = self._resolve()
        for number, address in enumerate(others):
            # An address that never answers must leave time for the rest.
            with suppress(OSError):
                return self._connect_to(
                    address, min(5, self._time_left() / (len(others) + 1 - number))
                )
        return self._connect_to(last, self._time_left())

    def _connect_to(self, address: Any, timeout: float) -> socket.socket:
        family, kind, protocol, _, place = address
        sock = socket.socket(family, kind, protocol)
        try:
            # TLS takes the socket over, so `abort` needs a descriptor of its own.
            former, self._handle = self._handle, sock.dup()
            if former:
                former.close()
            sock.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            sock.settimeout(timeout)
            sock.connect(place)
            sock.settimeout(self._time_left())
        except BaseException:
            sock.close()
            raise
        return sock

    def _resolve(self) -> list[Any]:
        _, host, port = self._peer
        with suppress(socket.gaierror):
            return socket.getaddrinfo(host, port, 0, socket.SOCK_STREAM, 0, socket.AI_NUMERICHOST)

        def look_up() -> None:
            try:
                self._lookup.put(socket.getaddrinfo(host, port, 0, socket.SOCK_STREAM))
            except OSError as error:
                self._lookup.put(error)

        # The resolver has no timeout and cannot be interrupted, only left behind.
        threading.Thread(target=look_up, name="esx-http-lookup", daemon=True).start()
        found: list[Any] | OSError = self._lookup.get()
        if isinstance(found, OSError):
            raise found
        return found


class ConnectionPool:
    """Idle connections, of which the least recently used is closed first."""

    def __init__(self, closed: threading.Event) -> None:
        self._closed = closed
        self._routes = Routes()
        self._idle: list[OriginConnection] = []
        self._most_idle = min(most_in_use() // 4, _MOST_IDLE)
        self._lock = threading.Lock()

    def take(self, origin: Origin) -> OriginConnection:
        while connection := self._pop(origin):
            if connection.is_open:
                return connection
            connection.close()
        return OriginConnection(origin, self._routes)

    def _pop(self, origin: Origin) -> OriginConnection | None:
        with self._lock:
            for place in reversed(range(len(self._idle))):
                if self._idle[place].origin == origin:
                    return self._idle.pop(place)
        return None

    def keep(self, connection: OriginConnection) -> None:
        connection.was_used = True
        with self._lock:
            self._idle.append(connection)
            if len(self._idle) > self._most_idle or self._closed.is_set():
                self._idle.pop(0).close()

    def close(self) -> None:
        with self._lock:
            while self._idle:
                self._idle.pop().close()
