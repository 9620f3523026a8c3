"""A loopback proxy that puts faults, TLS and authentication in front of a real server.

proxy = Proxy(cluster.url)
fault = proxy.inject(status(503), path="_bulk", nth=2)
...  # crawl to proxy.url
assert fault.fired
"""

import base64
import gzip
import json
import re
import threading
import time
from collections.abc import Callable, Container, Mapping
from dataclasses import dataclass, replace
from typing import Any
from urllib.parse import unquote

import urllib3

from support.loopback import Loopback, Request, Response, json_response

Forward = Callable[[Request], Response]
# An action may pass the request on, changed or not. Returning None cuts the connection.
Action = Callable[[Request, Forward], Response | None]

# The Elasticsearch client rejects replies without this.
PRODUCT = {"X-Elastic-Product": "Elasticsearch"}
NOT_FORWARDED = {"host", "connection", "content-length", "transfer-encoding", "accept-encoding"}


@dataclass
class Fault:
    action: Action
    method: str | None
    path: str
    when: Callable[[Request], object] | None
    nth: Container[int] | None
    times: int | None
    matched: int = 0
    fired: int = 0

    def is_due(self, request: Request) -> bool:
        if self.method not in (None, request.method) or not re.search(self.path, request.target):
            return False
        if self.when and not self.when(request):
            return False
        self.matched += 1
        spent = self.times is not None and self.fired >= self.times
        return not spent and (self.nth is None or self.matched in self.nth)


class Proxy(Loopback):
    """With `basic_auth` or `api_key` (as sent, encoded), other requests get a 401."""

    def __init__(
        self,
        upstream: str,
        *,
        tls: bool = False,
        basic_auth: tuple[str, str] | None = None,
        api_key: str | None = None,
        upstream_ca: str | None = None,
    ):
        self.upstream = upstream.rstrip("/")
        self.faults: list[Fault] = []
        self.forwarded: list[Request] = []  # What reached the server, as it reached it.
        self._credentials = [f"ApiKey {api_key}"] if api_key else []
        if basic_auth:
            self._credentials.append("Basic " + _base64(":".join(basic_auth)))
        self._lock = threading.Lock()
        self._timers: list[threading.Timer] = []
        self._http = urllib3.PoolManager(
            maxsize=16, retries=False, timeout=120, ca_certs=upstream_ca
        )
        super().__init__(tls)

    def inject(
        self,
        action: Action,
        *,
        method: str | None = None,
        path: str = "",
        when: Callable[[Request], object] | None = None,
        larger_than: int | None = None,
        nth: int | Container[int] | None = None,
        times: int | None = None,
    ) -> Fault:
        """Apply `action` to matching requests: all, the `nth` (from 1), or the first `times`.

        `path` is a regular expression, searched for in the path and query. Where several
        faults are due for one request, the first injected acts.
        """

        def matches(request: Request) -> object:
            big = larger_than is None or len(plain_body(request)) > larger_than
            return big and (when is None or when(request))

        fault = Fault(action, method, path, matches, [nth] if isinstance(nth, int) else nth, times)
        self.faults.append(fault)
        return fault

    def heal(self) -> None:
        self.faults.clear()

    def outage(self, seconds: float) -> Action:
        """An action: go down, as a restarting server does, and come back after a while."""

        def act(request: Request, forward: Forward) -> None:
            self.down()
            timer = threading.Timer(seconds, self.up)
            self._timers.append(timer)
            timer.start()

        return act

    def close(self) -> None:
        for timer in self._timers:
            timer.cancel()
        super().close()
        self._http.clear()

    def respond(self, request: Request) -> Response | None:
        if self._credentials and request.headers.get("Authorization") not in self._credentials:
            challenge = {"WWW-Authenticate": 'Basic realm="security"'}
            refuse = status(401, "security_exception", "unable to authenticate", challenge)
            return refuse(request, self._forward)
        with self._lock:
            due = [fault for fault in self.faults if fault.is_due(request)]
            if due:
                due[0].fired += 1
        try:
            return due[0].action(request, self._forward) if due else self._forward(request)
        except urllib3.exceptions.HTTPError:
            return None  # The real server is down, so look down too.

    def _forward(self, request: Request) -> Response:
        headers = {k.lower(): v for k, v in request.headers.items()}
        headers = {k: v for k, v in headers.items() if k not in NOT_FORWARDED}
        if self._credentials:
            del headers["authorization"]
        if auth := urllib3.util.parse_url(self.upstream).auth:
            headers["authorization"] = "Basic " + _base64(unquote(auth))
        self.forwarded.append(request)
        url, body = self.upstream + request.target, request.body or None
        reply = self._http.request(request.method, url, body=body, headers=headers)
        kept = {k: v for k, v in reply.headers.items() if k.lower() not in NOT_FORWARDED}
        return Response(reply.status, kept, reply.data)


def status(
    code: int,
    type: str = "injected_exception",
    reason: str = "refused by the test proxy",
    headers: Mapping[str, str] = {},
) -> Action:
    """Answer with an error and pass nothing on."""
    cause = {"type": type, "reason": reason}
    body = {"error": {"root_cause": [cause], **cause}, "status": code}
    if code == 413:  # Real servers refuse these before they have anything to say.
        return lambda request, forward: Response(code, headers)
    return lambda request, forward: json_response(body, code, PRODUCT | dict(headers))


def cut() -> Action:
    """Close the connection; the server never sees the request."""
    return lambda request, forward: None


def lose_reply() -> Action:
    """Let the server do the work, then close the connection."""

    def act(request: Request, forward: Forward) -> None:
        forward(request)

    return act


def delay(seconds: float) -> Action:
    def act(request: Request, forward: Forward) -> Response:
        time.sleep(seconds)
        return forward(request)

    return act


def rewrite(change: Callable[[Any], Any]) -> Action:
    """Pass the parsed reply through `change`, which returns a new one or edits it in place."""

    def act(request: Request, forward: Forward) -> Response:
        response = forward(request)
        parsed = json.loads(response.body)
        changed = change(parsed)
        return replace(response, body=json.dumps(parsed if changed is None else changed))

    return act


@dataclass(frozen=True)
class BulkItem:
    position: int
    operation: str
    meta: dict[str, Any]
    lines: bytes

    @property
    def id(self) -> str | None:
        return self.meta.get("_id")

    @property
    def source(self) -> Any:
        return json.loads(self.lines.split(b"\n")[1] or b"null")


def bulk_items(request: Request) -> list[BulkItem]:
    """The items of a bulk request; none for any other request."""
    if not request.path.endswith("/_bulk"):
        return []
    items: list[BulkItem] = []
    lines = iter(plain_body(request).split(b"\n"))
    for line in filter(bytes.strip, lines):
        [(operation, meta)] = json.loads(line).items()
        source = b"" if operation == "delete" else next(lines) + b"\n"
        items.append(BulkItem(len(items), operation, meta, line + b"\n" + source))
    return items


def reject_items(
    chosen: Callable[[BulkItem], object] = lambda item: True,
    code: int = 429,
    type: str = "es_rejected_execution_exception",
    reason: str = "rejected by the test proxy",
) -> Action:
    """Fail the chosen items of a bulk request, and pass only the others on."""

    def failure(item: BulkItem) -> dict[str, Any]:
        outcome = {"_index": item.meta.get("_index"), "_id": item.id, "status": code}
        return {item.operation: outcome | {"error": {"type": type, "reason": reason}}}

    def act(request: Request, forward: Forward) -> Response:
        items = bulk_items(request)
        rejected = {item.position for item in items if chosen(item)}
        if not rejected:
            return forward(request)
        answers = iter(())
        if body := b"".join(item.lines for item in items if item.position not in rejected):
            response = forward(_whole_reply_request(request, body))
            if response.status != 200:
                return response
            answers = iter(json.loads(response.body)["items"])
        merged = [failure(item) if item.position in rejected else next(answers) for item in items]
        return json_response({"took": 1, "errors": True, "items": merged}, headers=PRODUCT)

    return act


def plain_body(request: Request) -> bytes:
    return gzip.decompress(request.body) if _is_gzip(request) else request.body


def _whole_reply_request(request: Request, body: bytes) -> Request:
    # filter_path could leave items out of the reply, and then positions would not line up.
    target = re.sub(r"filter_path=[^&]*&?", "", request.target).rstrip("?&")
    return replace(request, target=target, body=gzip.compress(body) if _is_gzip(request) else body)


def _is_gzip(request: Request) -> bool:
    return request.headers.get("Content-Encoding") == "gzip"


def _base64(text: str) -> str:
    return base64.b64encode(text.encode()).decode()
