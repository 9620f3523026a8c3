"""Check values, as people write them, against a declaration of settings."""

import json
import re
from collections.abc import Iterable
from typing import Annotated, Any, TypeVar

import msgspec
from msgspec import inspect

from esx.errors import UsageError, did_you_mean
from esx.secrets import is_secret_name
from esx.settings.declaration import (
    Settings,
    bare_type,
    field_options,
    field_values,
    model_info,
    type_name,
)

S = TypeVar("S", bound=Settings)
_TRUTH = dict.fromkeys(("true", "yes", "on", "1"), True)
_TRUTH |= dict.fromkeys(("false", "no", "off", "0"), False)


class Typed(str):
    """A value from the command line or the environment, whose type its setting decides."""


class Repeated(list[Typed]):
    """The values of a `--set` key that was given more than once."""


def read(model: type[S], raw: object, section: str) -> S:
    """Validate one section, with errors that name the key."""
    shaped = _shape({} if raw is None else raw, model_info(model), section)
    try:
        settings = msgspec.convert(shaped, model, strict=False, dec_hook=lambda kind, v: kind(v))
    except msgspec.ValidationError as error:
        fault, _, where = str(error).partition(" - at `$")
        fault = re.sub(r", got `\w+`", "", fault).replace("`", "").replace(" | null", "")
        raise UsageError(f"Setting {section}{where.rstrip('`')}: {fault}") from None
    _check_bounds(settings, section)
    return settings


def unknown_key(key: str, known: Iterable[str], prefix: str = "") -> UsageError:
    # After a mistyped separator comes the value, which may be a password.
    key = re.sub(r"(?s)([:\s]).+", r"\1...", key)
    names = sorted(known)
    hint = did_you_mean(key, names, prefix) or (f" Known: {', '.join(names)}." if names else "")
    return UsageError(f"Unknown setting {prefix}{key}.{hint}")


def _check_bounds(settings: Settings, section: str) -> None:
    for field, value in field_values(settings):
        key = f"{section}.{field.encode_name}"
        if value is not None and (bounds := field_options(field).get("bounds")):
            plain = next(k for k in (int, float, str, list, tuple, dict) if isinstance(value, k))
            try:
                msgspec.convert(plain(value), Annotated[plain, bounds])
            except msgspec.ValidationError as error:
                raise UsageError(f"Setting {key}: {str(error).replace('`', '')}") from None
        for item in value if isinstance(value, list | tuple) else [value]:
            if isinstance(item, Settings):
                _check_bounds(item, key)


def _shape(value: Any, kind: inspect.Type, key: str) -> Any:
    """Bring a value as people write it into the shape that its type declares."""
    kind = bare_type(kind)
    if isinstance(kind, inspect.CollectionType):
        return [_shape(item, kind.item_type, key) for item in _items(value)]
    if isinstance(value, Repeated):
        value = value[-1]
    if isinstance(kind, inspect.StructType | inspect.DictType):
        return _shape_table(_from_json(value), kind, key)
    if isinstance(kind, inspect.AnyType):
        return _untyped(value, key.rpartition(".")[2])
    choices = kind.types if isinstance(kind, inspect.UnionType) else (kind,)
    if isinstance(value, str) and any(isinstance(each, inspect.BoolType) for each in choices):
        word = value.strip().lower()
        return _TRUTH.get(word, word)
    if isinstance(kind, inspect.LiteralType) and isinstance(value, str):
        for choice in kind.values:
            if str(choice).lower() == value.lower():
                return choice
        raise UsageError(f"Setting {key}: expected {type_name(kind)}, not {value!r}")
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
        # A comma in braces is a pattern's own, as in *.{doc,pdf} or \d{2,4}.
        items = re.split(r",(?![^{]*\})", value)
        return [Typed(item.strip()) for item in items if item.strip()]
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
