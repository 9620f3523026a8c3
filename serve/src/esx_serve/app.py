"""The application: its routes, behind one gate."""

import logging
import time
from collections.abc import AsyncIterator, Callable
from contextlib import AbstractAsyncContextManager, asynccontextmanager, nullcontext
from html import escape
from pathlib import Path

from starlette.applications import Starlette
from starlette.datastructures import MutableHeaders
from starlette.exceptions import HTTPException
from starlette.middleware import Middleware
from starlette.requests import Request
from starlette.responses import FileResponse, HTMLResponse, JSONResponse, Response
from starlette.routing import BaseRoute, Route
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from esx import UsageError, describe
from esx_serve.access import Policy
from esx_serve.api import Api
from esx_serve.backend import Backend
from esx_serve.extras import load_tools
from esx_serve.metrics import Metrics

log = logging.getLogger("esx")

_PAGE = Path(__file__).with_name("page")
# Not left to the system, where a program may have registered .js as something else.
_PAGE_TYPES = {
    ".html": "text/html",
    ".css": "text/css",
    ".js": "text/javascript",
    ".svg": "image/svg+xml",
}
_HEADERS = {
    "Content-Security-Policy": "default-src 'none'; script-src 'self'; style-src 'self';"
    " img-src 'self'; connect-src 'self'; base-uri 'none'; form-action 'self';"
    " frame-ancestors 'none'",
    "X-Content-Type-Options": "nosniff",
    "Referrer-Policy": "no-referrer",
    "Cross-Origin-Resource-Policy": "same-origin",
    # A cache on the way must not give one user's reply to the next.
    "Cache-Control": "no-store",
}


def make_app(backend: Backend, policy: Policy) -> Starlette:
    metrics = Metrics()
    mcp, running = _mcp(backend)
    routes: list[BaseRoute] = [*Api(backend, metrics).routes(), mcp]
    routes += [_file(path) for path in _PAGE.iterdir() if path.suffix in _PAGE_TYPES]

    @asynccontextmanager
    async def lifespan(app: Starlette) -> AsyncIterator[None]:
        async with running():
            yield

    app = Starlette(
        routes=routes,
        middleware=[Middleware(Gate, policy, metrics)],
        exception_handlers={HTTPException: _refusal},
        lifespan=lifespan,
    )
    app.router.redirect_slashes = False
    return app


class Gate:
    """Lets a request in or refuses it, and notes its `caller`. It also counts the replies."""

    def __init__(self, app: ASGIApp, policy: Policy, metrics: Metrics) -> None:
        self._app, self._policy, self._metrics = app, policy, metrics

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            return await self._app(scope, receive, send)
        request, began, has_begun = Request(scope), time.perf_counter(), False

        async def reply(message: Message) -> None:
            nonlocal has_begun
            if message["type"] == "http.response.start":
                has_begun, headers = True, MutableHeaders(scope=message)
                for name, value in _HEADERS.items():
                    headers.setdefault(name, value)
                route = getattr(scope.get("route"), "name", "none")
                self._metrics.count(route, message["status"], time.perf_counter() - began)
            await send(message)

        try:
            await (self._admit(request) or self._app)(scope, receive, reply)
        except Exception as error:
            if has_begun:
                raise
            if not isinstance(error, HTTPException):
                log.error("%s failed: %s", scope["path"], describe(error))
                log.debug("It failed here:", exc_info=True)
                error = HTTPException(500, "Something went wrong. The server's log says what.")
            await _refusal(request, error)(scope, receive, reply)

    def _admit(self, request: Request) -> Response | None:
        self._policy.check_site(request)
        if request.scope["path"] == "/health":
            return None
        request.state.caller = self._policy.caller(request)
        return self._policy.sign_in(request)


def _refusal(request: Request, error: Exception) -> Response:
    """A page for a person who followed a link, and JSON for a program."""
    assert isinstance(error, HTTPException)
    if "text/html" not in request.headers.get("accept", ""):
        return JSONResponse({"error": error.detail}, error.status_code, error.headers)
    page = (_PAGE / "refusal.html.in").read_text("utf-8").replace("MESSAGE", escape(error.detail))
    policy = {"Content-Security-Policy": "default-src 'none'; style-src 'unsafe-inline'"}
    return HTMLResponse(page, error.status_code, {**(error.headers or {}), **policy})


def _file(path: Path) -> Route:
    async def send_file(request: Request) -> Response:
        return FileResponse(path, media_type=_PAGE_TYPES[path.suffix])

    return Route("/" if path.name == "index.html" else f"/page/{path.name}", send_file, name="page")


def _mcp(backend: Backend) -> tuple[Route, Callable[[], AbstractAsyncContextManager[None]]]:
    """The route, and the context in which it works."""
    try:
        tools = load_tools()
    except UsageError as error:
        message = str(error)

        async def refuse(request: Request) -> Response:
            raise HTTPException(501, message)

        return Route("/mcp", refuse, methods=["GET", "POST"], name="mcp"), nullcontext
    endpoint, running = tools.over_http(backend)
    return Route("/mcp", endpoint, methods=["POST"], name="mcp"), running
