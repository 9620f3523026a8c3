"""JSON that comes out as it went in, though Python's floats would round or respell its numbers."""

from collections.abc import Mapping
from typing import Any, Self

import msgspec


class _Spelt(float):
    """A float such as 1.10 that remembers its digits. Arithmetic on it gives a plain one."""

    text: str

    def __new__(cls, text: str) -> Self:
        number = super().__new__(cls, text)
        number.text = str(text)
        return number


def _read_float(text: str) -> float:
    number = float(text)
    return number if repr(number) == text else _Spelt(text)


def _write_other(value: Any) -> Any:
    if isinstance(value, _Spelt):
        return msgspec.Raw(value.text)
    if isinstance(value, Mapping):
        return dict(value)
    for kind in (float, int, str):
        if isinstance(value, kind):
            return kind(value)
    if hasattr(value, "tolist"):  # NumPy's arrays and numbers, such as an embedding.
        return value.tolist()
    raise TypeError(f"a {type(value).__name__} cannot be written as JSON")


decode = msgspec.json.Decoder(float_hook=_read_float).decode
encode = msgspec.json.Encoder(enc_hook=_write_other, decimal_format="number").encode
