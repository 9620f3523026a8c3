"""The routes for programs."""

from collections.abc import Mapping
from typing import Any

import anyio
import msgspec
from msgspec import Struct
from starlette.exceptions import HTTPException
from starlette.requests import Request
from starlette.responses import RedirectResponse, Response
from starlette.routing import Match, Route
from starlette.types import Scope

import esx
from esx import DocumentText, EsxError, Explanation, Hit, ItemError, Unavailable, UsageError
from esx_serve import openapi
from esx_serve.access import Caller
from esx_serve.backend import Backend
from esx_serve.faults import NO_DOCUMENT, message_for
from esx_serve.metrics import METRICS_TYPE, Metrics
from esx_serve.originals import original_response
from esx_serve.parameters import (
    DocumentParameters,
    NoParameters,
    OriginalParameters,
    SearchParameters,
    WhyParameters,
    read_parameters,
)
from esx_serve.status import Status, StatusReader
from esx_serve.why import explain

# More would only take turns at the interpreter, each with its memory.
_SEARCHES_AT_ONCE = 4
_OTHERS_AT_ONCE = 8


class Found(Struct):
    """One page of hits. `total` and `facets` count all that were found.

    `corrected` is the query that was searched, if a spelling was changed. `nearest` says that no
    document has all that the query requires. `left_out` says that a search by meaning alone passed
    over documents without vectors. `without_meaning` says that a model could not be had, or that a
    search by meaning alone had to go by words.
    """

    total: int
    hits: tuple[Hit, ...]
    facets: Mapping[str, Mapping[str, int]]
    corrected: str | None
    nearest: bool
    left_out: bool
    without_meaning: bool


class Health(Struct):
    status: str


class _Route(Route):
    def matches(self, scope: Scope) -> tuple[Match, Scope]:
        """Starlette decodes a path first, and would take an id's own `%2Foriginal` for ours."""
        if self.path.endswith("/original") and not scope["raw_path"].endswith(b"/original"):
            return Match.NONE, {}
        return super().matches(scope)


class Api:
    def __init__(self, backend: Backend, metrics: Metrics) -> None:
        self._backend, self._metrics = backend, metrics
        self._status = StatusReader(backend)
        self._operations = [
            openapi.Operation("/api/search", self.search, SearchParameters, Found),
            openapi.Operation(
                "/api/documents/{id:path}/original",
                self.original,
                OriginalParameters,
                "*/*",
                {206: "*/*", 303: None},
            ),
            openapi.Operation(
                "/api/documents/{id:path}", self.document, DocumentParameters, DocumentText
            ),
            openapi.Operation("/api/status", self.status, NoParameters, Status),
            openapi.Operation("/api/why", self.why, WhyParameters, list[Explanation]),
            openapi.Operation("/metrics", self.metrics, NoParameters, "text/plain"),
            openapi.Operation("/openapi.json", self.description, NoParameters, dict[str, Any]),
        ]

    def routes(self) -> list[Route]:
        return [*map(self._route, self._operations), Route("/health", self.health)]

    def search(self, request: Request, given: SearchParameters) -> Found:
        """Find documents."""
        found = self._backend.search(given.request(_caller(request).reader()))
        return Found(
            found.total,
            found.hits,
            found.facets,
            found.corrected,
            found.nearest,
            found.left_out,
            found.without_meaning,
        )

    def document(self, request: Request, given: DocumentParameters) -> DocumentText:
        """A document's text and sections, or a range of them."""
        document = self._read(request, given, _caller(request).reader())
        if _caller(request).is_owner:
            return document
        return msgspec.structs.replace(document, owner=None, resource=None)

    def original(self, request: Request, given: OriginalParameters) -> Response:
        """The file itself, whole or by Range. For a web page, a redirect to it."""
        reader = _caller(request).reader()
        document = self._read(request, DocumentParameters(given.index, length=0), reader)
        try:
            return original_response(self._backend.original(document, reader), document, request)
        except UsageError as error:
            if document.link and esx.is_http(document.link):
                return RedirectResponse(document.link, 303)
            raise HTTPException(404, str(error)) from None

    def status(self, request: Request, given: NoParameters) -> Status:
        """Each job's progress and last run, and what failed or was not read."""
        return self._status.of(_caller(request))

    def why(self, request: Request, given: WhyParameters) -> list[Explanation]:
        """Why something is in the index, or is not."""
        caller = _caller(request)
        return explain(given.place, self._status.of(caller).jobs, self._backend, caller)

    def metrics(self, request: Request, given: NoParameters) -> Response:
        """Figures for Prometheus."""
        jobs = self._status.of(_caller(request)).jobs
        return Response(self._metrics.exposition(jobs), media_type=METRICS_TYPE)

    def description(self, request: Request, given: NoParameters) -> dict[str, Any]:
        """This document."""
        health = openapi.Operation(
            "/health", self.health, NoParameters, Health, {503: Health}, is_open=True
        )
        return openapi.document([*self._operations, health], _caller(request).base)

    async def health(self, request: Request) -> Response:
        """Whether the server answers, and every job that it started is still at work."""
        if any(service.error for service in self._backend.services):
            return _json(Health("a job has stopped"), 503)
        return _json(Health("ok"))

    def _read(
        self, request: Request, given: DocumentParameters, reader: esx.Reader | None
    ) -> DocumentText:
        document = self._backend.read(given.request(request.path_params["id"], reader))
        if document is None:
            raise HTTPException(404, NO_DOCUMENT)
        return document

    def _route(self, operation: openapi.Operation) -> Route:
        """Each has threads of its own, so that slow downloads cannot hold up searches."""
        is_search = operation.parameters is SearchParameters
        threads = anyio.CapacityLimiter(_SEARCHES_AT_ONCE if is_search else _OTHERS_AT_ONCE)

        async def endpoint(request: Request) -> Response:
            try:
                given = read_parameters(request, operation.parameters)
                run = anyio.to_thread.run_sync
                result = await run(operation.handler, request, given, limiter=threads)
            except EsxError as error:
                raise HTTPException(_code(error), message_for(error, _caller(request))) from None
            return result if isinstance(result, Response) else _json(result)

        return _Route(operation.path, endpoint, name=operation.name)


def _caller(request: Request) -> Caller:
    caller: Caller = request.state.caller
    return caller


def _code(error: EsxError) -> int:
    codes = {UsageError: 400, ItemError: 409, Unavailable: 503}
    return next((code for kind, code in codes.items() if isinstance(error, kind)), 502)


def _json(value: object, status: int = 200) -> Response:
    return Response(msgspec.json.encode(value), status, media_type="application/json")
