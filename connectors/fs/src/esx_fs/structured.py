"""Read a file whose structure is to become fields."""

import json
import math
from decimal import Decimal
from typing import Any, NoReturn

import esx
from esx import Content, ExactFloat, ItemError

Fields = dict[str, Any]


def read_json(content: Content, encoding: str | None) -> Fields:
    def refuse(constant: str) -> NoReturn:
        raise json.JSONDecodeError(f"{constant} is no number", text, text.rfind(constant))

    def table(pairs: list[tuple[str, Any]]) -> Fields:
        fields = dict(pairs)
        if len(fields) < len(pairs) and (lost := [k for k, v in pairs if fields[k] != v]):
            content.warn(f"the key {lost[0]} is repeated, and only its last value is indexed")
        return fields

    def number(digits: str) -> float:
        value = float(digits)
        if repr(value) == digits:
            return value
        if math.isinf(value):
            too_large.append(digits)
        elif Decimal(repr(value)) == Decimal(digits):
            return value
        return ExactFloat(digits)

    text = esx.decode_text(content.read(), default=encoding)
    too_large: list[str] = []
    try:
        fields = json.loads(
            text, parse_constant=refuse, parse_float=number, object_pairs_hook=table
        )
    except json.JSONDecodeError as error:
        place = f"line {error.lineno}, column {error.colno}"
        raise ItemError(f"not valid JSON at {place}: {error.msg}") from None
    except (ValueError, ArithmeticError, RecursionError) as error:
        raise ItemError(f"not usable JSON: {error}") from None
    if not isinstance(fields, dict):
        raise ItemError("not a JSON object: fs.json_support needs one {...} in each file")
    if too_large:
        _refuse_infinite(fields, "")
    return fields


def read_xml(content: Content) -> Fields:
    """The root's attributes and children are the fields, and a repeated name is a list."""
    try:
        fields = _element(esx.parse_xml(content.read()))
    except SyntaxError as error:
        raise ItemError(f"not valid XML: {error.msg}") from None
    return fields if isinstance(fields, dict) else {"$": fields}


def _element(element: Any) -> Fields | str:
    # A comment has a function for a tag.
    children = [(child.tag, _element(child)) for child in element if isinstance(child.tag, str)]
    pieces = (element.text, *(child.tail for child in element))
    text = " ".join(filter(None, (piece.strip() for piece in pieces if piece)))
    by_name: dict[str, list[Any]] = {}
    for name, value in (*element.attrib.items(), *children):
        by_name.setdefault(name.rpartition("}")[2], []).append(value)
    if not by_name:
        return text
    fields = {name: _alike(values) if values[1:] else values[0] for name, values in by_name.items()}
    return fields | {"$": text} if text else fields


def _alike(values: list[Any]) -> list[Any]:
    """A server takes no list that mixes text with objects."""
    if all(isinstance(value, str) for value in values):
        return values
    return [value if isinstance(value, dict) else {"$": value} for value in values]


def _refuse_infinite(value: object, path: str) -> None:
    if isinstance(value, ExactFloat) and math.isinf(value):
        raise ItemError(
            f"the field {path} holds {value.text[:40]}, which is too large for an index"
        )
    if isinstance(value, dict):
        for name, item in value.items():
            _refuse_infinite(item, f"{path}.{name}" if path else name)
    elif isinstance(value, list):
        for item in value:
            _refuse_infinite(item, path)
