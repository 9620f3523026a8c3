"""Describe the API from the types that its routes take and give."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from http import HTTPStatus
from importlib import metadata
from typing import Any

import msgspec
from msgspec import Struct

Json = dict[str, Any]

_REFERENCE = "#/components/schemas/{name}"
_ID = {"name": "id", "in": "path", "required": True, "schema": {"type": "string"}}


class Refusal(Struct):
    """400: a faulty request. 401, 403: not allowed. 404: not there. 409: changed. 503: away."""

    error: str


@dataclass(frozen=True)
class Operation:
    """A GET. Its `result` is a type that is sent as JSON, or else a media type.

    `others` are the results, or None, for each further status that is no Refusal.
    """

    path: str
    handler: Callable[..., Any]
    parameters: type[Struct]
    result: Any
    others: Mapping[int, Any] = field(default_factory=dict)
    is_open: bool = False

    @property
    def name(self) -> str:
        return self.handler.__name__


def document(operations: Sequence[Operation], base: str | None) -> Json:
    types = [Refusal, *(each.result for each in operations if not isinstance(each.result, str))]
    schemas, components = msgspec.json.schema_components(types, ref_template=_REFERENCE)
    by_type = dict(zip(types, schemas, strict=True))

    def reply(result: Any, description: str | None) -> Json:
        is_json = result in by_type
        content = {"application/json": {"schema": by_type[result]}} if is_json else {result: {}}
        return {"description": description, "content": content if result else {}}

    def described(operation: Operation) -> Json:
        return {
            "operationId": operation.name,
            "summary": operation.handler.__doc__,
            "parameters": [_ID] * ("{id" in operation.path) + _parameters(operation.parameters),
            "responses": {
                **{
                    str(status): reply(result, HTTPStatus(status).phrase)
                    for status, result in {200: operation.result, **operation.others}.items()
                },
                "default": reply(Refusal, Refusal.__doc__),
            },
            "security": [] if operation.is_open else [{"token": []}],
        }

    return {
        "openapi": "3.1.0",
        "info": {"title": "esx", "version": metadata.version("esx-core")},
        "servers": [{"url": (base or "").rstrip("/")}],
        "paths": {each.path.replace(":path", ""): {"get": described(each)} for each in operations},
        "components": {
            "schemas": components,
            "securitySchemes": {"token": {"type": "http", "scheme": "bearer"}},
        },
    }


def _parameters(model: type[Struct]) -> list[Json]:
    schema = msgspec.json.schema_components([model])[1][model.__name__]
    return [
        {
            "name": name,
            "in": "query",
            "required": name in schema["required"],
            "description": described.pop("description", ""),
            "schema": described,
        }
        for name, described in schema["properties"].items()
    ]
