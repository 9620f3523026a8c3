"""A web site on loopback whose pages a test can change between crawls."""

import hashlib
import mimetypes
from collections.abc import Callable, Mapping
from email.utils import formatdate
from typing import Any

from support.loopback import Loopback, Request, Response

__all__ = ["Request", "Response", "Site", "redirect"]

Page = bytes | str | int | tuple[int, Mapping[str, str], Any] | Response | None
Route = Page | Callable[[Request], Page]

FIRST_MODIFIED = 1_700_000_000


def redirect(location: str, status: int = 302) -> Response:
    return Response(status, {"Location": location})


class Site(Loopback):
    """Serves `routes`, looked up by path with its query string, then by path, then as "*".

    A route is a body, a status, `(status, headers, body)`, a Response, None to cut the
    connection, or a function from the Request to one of those. Anything else is a 404.
    With `etag` or `last_modified`, pages carry that validator and can be answered with a 304.
    """

    def __init__(
        self,
        routes: dict[str, Route] | None = None,
        *,
        etag: bool = False,
        last_modified: bool = False,
        tls: bool = False,
    ):
        self.routes = {} if routes is None else routes
        self.etag = etag
        self.last_modified = last_modified
        self._versions: dict[str, tuple[str, int]] = {}
        super().__init__(tls)

    @property
    def paths(self) -> list[str]:
        """What was asked for, in order, with query strings."""
        return [request.target for request in self.requests]

    def respond(self, request: Request) -> Response | None:
        keys = (request.target, request.path, "*")
        route = next((self.routes[key] for key in keys if key in self.routes), 404)
        page = route(request) if callable(route) else route
        match page:
            case None:
                return None
            case int():
                page = Response(page)
            case str() | bytes():
                page = Response(body=page)
            case tuple():
                page = Response(*page)

        body = page.body.encode() if isinstance(page.body, str) else page.body
        headers = dict(page.headers)
        if not any(name.lower() == "content-type" for name in headers):
            guessed = mimetypes.guess_type(request.path)[0] or "text/html"
            charset = "; charset=utf-8" if isinstance(page.body, str) else ""
            headers["Content-Type"] = guessed + charset
        if page.status == 200 and isinstance(body, bytes):
            headers = self._validators(request, body) | headers
        if page.status == 200 and self._is_fresh(request, headers):
            return Response(304, headers)
        return Response(page.status, headers, body)

    def _validators(self, request: Request, body: bytes) -> dict[str, str]:
        digest = hashlib.sha256(body).hexdigest()[:16]
        known, modified = self._versions.get(request.target, (digest, FIRST_MODIFIED))
        # A made-up clock, because two edits within one real second would look alike.
        modified += 3600 * (known != digest)
        self._versions[request.target] = digest, modified
        validators = {"ETag": f'"{digest}"'} if self.etag else {}
        if self.last_modified:
            validators["Last-Modified"] = formatdate(modified, usegmt=True)
        return validators

    def _is_fresh(self, request: Request, headers: Mapping[str, str]) -> bool:
        if self.etag and "If-None-Match" in request.headers:
            return request.headers["If-None-Match"] == headers.get("ETag")
        if self.last_modified and "If-Modified-Since" in request.headers:
            return request.headers["If-Modified-Since"] == headers.get("Last-Modified")
        return False
