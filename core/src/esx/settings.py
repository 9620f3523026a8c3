"""Declare settings once; validate, list and fingerprint them from that declaration."""

import json
import re
from collections.abc import Iterable, Iterator
from typing import Annotated, Any, NamedTuple, TypeVar

import msgspec
from msgspec import inspect

from esx.errors import UsageError
from esx.secrets import is_secret_name


class Settings(msgspec.Struct, frozen=True):
    """A section of a job file. Annotate each field with `setting(...)` and give it a default."""


S = TypeVar("S", bound=Settings)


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


class Declared(NamedTuple):
    key: str
    type: str
    default: str
    description: str


class Typed(str):
    """A value from the command line or the environment, whose type its setting decides."""


class Repeated(list[Typed]):
    """The values of a `--set` key that was given more than once."""


def read(model: type[S], raw: object, section: str) -> S:
    """Validate one section, with errors that name the key."""
    shaped = _shape({} if raw is None else raw, inspect.type_info(model), section)
    try:
        settings = msgspec.convert(shaped, model, strict=False, dec_hook=lambda kind, v: kind(v))
    except msgspec.ValidationError as error:
        fault, _, where = str(error).partition(" - at `$")
        fault = re.sub(r", got `\w+`", "", fault).replace("`", "").replace(" | null", "")
        raise UsageError(f"Setting {section}{where.rstrip('`')}: {fault}") from None
    _check_bounds(settings, section)
    return settings


def unknown_key(key: str, known: Iterable[str], prefix: str = "") -> UsageError:
    import difflib

    # After a mistyped separator comes the value, which may be a password.
    key = re.sub(r"(?s)([:\s]).+", r"\1...", key)
    names = sorted(known)
    nearest = difflib.get_close_matches(key.lower(), names, n=1, cutoff=0.5)
    hint = f"Did you mean {prefix}{nearest[0]}?" if nearest else f"Known: {', '.join(names)}."
    return UsageError(f"Unknown setting {prefix}{key}. {hint if names else ''}".strip())


def declared(model: type[Settings], section: str) -> Iterator[Declared]:
    """List a section's settings for people."""
    yield from _declared(inspect.type_info(model), section)


def altering(settings: Settings) -> dict[str, Any]:
    """The values that shape documents. Defaults are left out, so a new setting costs no re-read."""
    return {
        field.name: altering(value) if isinstance(value, Settings) else value
        for field, value in _values(settings)
        if _extra(field).get("alters", True) and value != _default(field)
    }


def secret_values(value: object, secret: bool = False) -> Iterator[str]:
    """Every password and key within some settings."""
    if isinstance(value, Settings):
        for field, item in _values(value):
            yield from secret_values(item, secret or _extra(field).get("secret", False))
    elif isinstance(value, dict):
        # A secret table mixes passwords with plain options, which messages may well mention.
        for name, item in value.items():
            yield from secret_values(item, is_secret_name(str(name)))
    elif isinstance(value, list | tuple):
        for item in value:
            yield from secret_values(item, secret)
    elif secret and isinstance(value, str):
        yield value


def _check_bounds(settings: Settings, section: str) -> None:
    for field, value in _values(settings):
        key = f"{section}.{field.encode_name}"
        if value is not None and (bounds := _extra(field).get("bounds")):
            plain = next(k for k in (int, float, str, list, tuple, dict) if isinstance(value, k))
            try:
                msgspec.convert(plain(value), Annotated[plain, bounds])
            except msgspec.ValidationError as error:
                raise UsageError(f"Setting {key}: {str(error).replace('`', '')}") from None
        for item in value if isinstance(value, list | tuple) else [value]:
            if isinstance(item, Settings):
                _check_bounds(item, key)


def _values(settings: Settings) -> Iterator[tuple[inspect.Field, Any]]:
    info = inspect.type_info(type(settings))
    assert isinstance(info, inspect.StructType)
    return ((field, getattr(settings, field.name)) for field in info.fields)


def _extra(field: inspect.Field) -> dict[str, Any]:
    return getattr(field.type, "extra", None) or {}


def _default(field: inspect.Field) -> Any:
    return field.default if field.default_factory is msgspec.NODEFAULT else field.default_factory()


def _bare(kind: inspect.Type) -> inspect.Type:
    """The type without its description, and without the choice of null."""
    if isinstance(kind, inspect.Metadata):
        return _bare(kind.type)
    if isinstance(kind, inspect.UnionType):
        choices = [choice for choice in kind.types if not isinstance(choice, inspect.NoneType)]
        if len(choices) == 1:
            return _bare(choices[0])
    return kind


def _shape(value: Any, kind: inspect.Type, key: str) -> Any:
    """Bring a value as people write it into the shape that its type declares."""
    kind = _bare(kind)
    if isinstance(kind, inspect.CollectionType):
        return [_shape(item, kind.item_type, key) for item in _items(value)]
    if isinstance(value, Repeated):
        value = value[-1]
    if isinstance(kind, inspect.StructType | inspect.DictType):
        return _shape_table(_from_json(value), kind, key)
    if isinstance(kind, inspect.AnyType):
        return _untyped(value, key.rpartition(".")[2])
    if isinstance(kind, inspect.BoolType) and isinstance(value, str):
        word = value.strip().lower()
        return {"yes": True, "on": True, "no": False, "off": False}.get(word, word)
    if isinstance(kind, inspect.LiteralType) and isinstance(value, str):
        for choice in kind.values:
            if str(choice).lower() == value.lower():
                return choice
        raise UsageError(f"Setting {key}: expected {_type_name(kind)}, not {value!r}")
    if isinstance(kind, inspect.StrType) and type(value) in (int, float):
        return str(value)
    return str(value) if isinstance(value, Typed) else value


def _shape_table(value: Any, kind: inspect.StructType | inspect.DictType, key: str) -> Any:
    if not isinstance(value, dict):
        raise UsageError(f"Setting {key}: expected keys and values, such as {key}.NAME=VALUE")
    if isinstance(kind, inspect.DictType):
        return {k: _shape(item, kind.value_type, f"{key}.{k}") for k, item in value.items()}
    fields = {field.encode_name: field.type for field in kind.fields}
    for name in value:
        if name not in fields:
            raise unknown_key(str(name), fields, f"{key}.")
    return {k: _shape(v, fields[k], f"{key}.{k}") for k, v in value.items() if v is not None}


def _items(value: Any) -> list[Any]:
    if isinstance(value, Repeated):
        return [item for typed in value for item in _items(typed)]
    value = _from_json(value)
    if isinstance(value, Typed):
        return [Typed(item.strip()) for item in value.split(",") if item.strip()]
    return list(value) if isinstance(value, list | tuple) else [value]


def _from_json(value: Any) -> Any:
    if isinstance(value, Typed) and value.lstrip().startswith(("[", "{")):
        try:
            return json.loads(value)
        except ValueError:
            return value  # a pattern such as [ab]*.txt
    return value


def _untyped(value: Any, name: str) -> Any:
    """Read a value that no declaration covers, such as an option of another library."""
    if isinstance(value, Repeated):
        value = value[-1]
    if isinstance(value, dict):
        return {key: _untyped(item, str(key)) for key, item in value.items()}
    if not isinstance(value, Typed):
        return value
    if is_secret_name(name) or "user" in name:
        return str(value)
    try:
        return json.loads(value)
    except ValueError:
        return str(value)


def _declared(info: inspect.Type, section: str) -> Iterator[Declared]:
    for field in info.fields if isinstance(info, inspect.StructType) else ():
        key, kind = f"{section}.{field.encode_name}", _bare(field.type)
        if isinstance(kind, inspect.StructType):
            yield from _declared(kind, key)
            continue
        schema = getattr(field.type, "extra_json_schema", None) or {}
        default = "required" if field.required else _show(_default(field))
        yield Declared(key, _type_name(kind), default, schema.get("description", ""))
        if isinstance(kind, inspect.CollectionType):
            yield from _declared(_bare(kind.item_type), f"{key}[]")


def _show(value: Any) -> str:
    if isinstance(value, list | tuple | dict):
        return ", ".join(map(str, value))
    return "" if value is None else str(value).lower() if isinstance(value, bool) else str(value)


def _type_name(kind: inspect.Type) -> str:
    kind = _bare(kind)
    if isinstance(kind, inspect.LiteralType):
        return " or ".join(map(str, kind.values))
    if isinstance(kind, inspect.UnionType):
        return " or ".join(_type_name(k) for k in kind.types if not isinstance(k, inspect.NoneType))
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
