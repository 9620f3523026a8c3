"""JSON that comes out as it went in, though Python's floats would round or respell its numbers."""

import json
from collections.abc import Mapping
from typing import Any

import msgspec

from esx import ExactFloat
from esx.cluster import non_finite_field


def _read_float(text: str) -> float:
    number = float(text)
    return number if repr(number) == text else ExactFloat(text)


def _write_other(value: Any) -> Any:
    if isinstance(value, ExactFloat):
        return msgspec.Raw(value.text)
    if isinstance(value, Mapping):
        return dict(value)
    for kind in (float, int, str):
        if isinstance(value, kind):
            return kind(value)
    if hasattr(value, "tolist"):  # NumPy's arrays and numbers, such as an embedding.
        return value.tolist()
    raise TypeError(f"a {type(value).__name__} cannot be written as JSON")


_decoder = msgspec.json.Decoder(float_hook=_read_float)
_encoder = msgspec.json.Encoder(enc_hook=_write_other, decimal_format="number")


def decode(text: bytes | msgspec.Raw) -> Any:
    try:
        return _decoder.decode(text)
    except msgspec.DecodeError:  # Only the slower library reads half a surrogate pair.
        return json.loads(bytes(text), parse_float=_read_float)


def encode(value: Any) -> bytes:
    try:
        return _encoder.encode(value)
    except UnicodeEncodeError:  # Half a surrogate pair can be written only as an escape.
        if isinstance(value, str):
            return json.dumps(value).encode()
        if isinstance(value, msgspec.Struct):
            return encode(msgspec.to_builtins(value))
        if isinstance(value, Mapping):
            pairs = (b"%b:%b" % (encode(str(key)), encode(item)) for key, item in value.items())
            return b"{%b}" % b",".join(pairs)
        return b"[%b]" % b",".join(map(encode, value))


def encode_document(source: dict[str, Any]) -> bytes:
    """Raises ValueError for NaN or an infinity, which would otherwise become null."""
    encoded = encode(source)
    if b"null" in encoded and (fault := non_finite_field(source, exact=(ExactFloat,))):
        raise ValueError(fault)
    return encoded
