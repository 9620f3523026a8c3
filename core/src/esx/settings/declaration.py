"""Declare settings once; list and fingerprint them from that declaration."""

import functools
from collections.abc import Iterator
from typing import Any, NamedTuple

import msgspec
from msgspec import inspect

from esx.secrets import is_secret_name


class Settings(msgspec.Struct, frozen=True):
    """A section of a job file. Annotate each field with `setting(...)` and give it a default."""


def setting(
    description: str, *, alters: bool = True, secret: bool = False, **bounds: Any
) -> msgspec.Meta:
    """Describe a field: `depth: Annotated[int, setting("Links to follow.", ge=0)] = 3`.

    A change to a setting has every resource read again, unless it never `alters` a document.
    A `secret` is kept out of messages and state.
    """
    extra: dict[str, Any] = {"alters": alters and not secret, "secret": secret}
    # Kept aside, since msgspec itself allows no bounds on a type such as `int | None`.
    extra["bounds"] = msgspec.Meta(**bounds) if bounds else None
    return msgspec.Meta(description=description, extra=extra)


@functools.lru_cache(64)
def model_info(model: type[Settings]) -> inspect.Type:
    """Inspecting a model takes a millisecond, and a job's start needs it some twenty times."""
    return inspect.type_info(model)


class Declared(NamedTuple):
    key: str
    type: str
    default: str
    description: str


def declared(model: type[Settings], section: str) -> Iterator[Declared]:
    """List a section's settings for people."""
    yield from _declared(model_info(model), section)


def altering(settings: Settings) -> dict[str, Any]:
    """The values that shape documents. Defaults are left out, so a new setting costs no re-read."""
    return {
        field.name: altering(value) if isinstance(value, Settings) else value
        for field, value in field_values(settings)
        if field_options(field).get("alters", True) and value != _default(field)
    }


def secret_values(value: object, secret: bool = False) -> Iterator[str]:
    """Every password and key within some settings."""
    if isinstance(value, Settings):
        for field, item in field_values(value):
            yield from secret_values(item, secret or field_options(field).get("secret", False))
    elif isinstance(value, dict):
        # A secret table mixes passwords with plain options, which messages may well mention.
        for name, item in value.items():
            yield from secret_values(item, is_secret_name(str(name)))
    elif isinstance(value, list | tuple):
        for item in value:
            yield from secret_values(item, secret)
    elif secret and isinstance(value, str):
        yield value


def has_secret(settings: Settings) -> bool:
    """Whether any secret setting is given. Every header counts, since any could be a key."""
    return any(
        has_secret(value)
        if isinstance(value, Settings)
        else value and field_options(field).get("secret")
        for field, value in field_values(settings)
    )


def field_values(settings: Settings) -> Iterator[tuple[inspect.Field, Any]]:
    info = model_info(type(settings))
    assert isinstance(info, inspect.StructType)
    return ((field, getattr(settings, field.name)) for field in info.fields)


def field_options(field: inspect.Field) -> dict[str, Any]:
    return getattr(field.type, "extra", None) or {}


def _default(field: inspect.Field) -> Any:
    return field.default if field.default_factory is msgspec.NODEFAULT else field.default_factory()


def bare_type(kind: inspect.Type) -> inspect.Type:
    """The type without its description, and without the choice of null."""
    if isinstance(kind, inspect.Metadata):
        return bare_type(kind.type)
    if isinstance(kind, inspect.UnionType):
        choices = [choice for choice in kind.types if not isinstance(choice, inspect.NoneType)]
        if len(choices) == 1:
            return bare_type(choices[0])
    return kind


def _declared(info: inspect.Type, section: str) -> Iterator[Declared]:
    for field in info.fields if isinstance(info, inspect.StructType) else ():
        key, kind = f"{section}.{field.encode_name}", bare_type(field.type)
        if isinstance(kind, inspect.StructType):
            yield from _declared(kind, key)
            continue
        schema = getattr(field.type, "extra_json_schema", None) or {}
        default = "required" if field.required else _show(_default(field))
        yield Declared(key, type_name(kind), default, schema.get("description", ""))
        if isinstance(kind, inspect.CollectionType):
            yield from _declared(bare_type(kind.item_type), f"{key}[]")


def _show(value: Any) -> str:
    if isinstance(value, list | tuple | dict):
        return ", ".join(map(str, value))
    return "" if value is None else str(value).lower() if isinstance(value, bool) else str(value)


def type_name(kind: inspect.Type) -> str:
    kind = bare_type(kind)
    if isinstance(kind, inspect.LiteralType):
        return " or ".join(map(str, kind.values))
    if isinstance(kind, inspect.UnionType):
        return " or ".join(type_name(k) for k in kind.types if not isinstance(k, inspect.NoneType))
    if isinstance(kind, inspect.CustomType):
        return kind.cls.__name__.lower()
    if isinstance(kind, inspect.CollectionType):
        return "list"
    names: dict[type, str] = {
        inspect.BoolType: "boolean",
        inspect.IntType: "integer",
        inspect.FloatType: "number",
        inspect.StrType: "text",
    }
    return names.get(type(kind), "table")
