r"""Read a server's JSON, which may hold half a surrogate pair: `\ud83d`, from a text cut short."""

import re
from typing import Any

import msgspec

# The first two branches step over an escaped backslash and over a whole pair.
_ESCAPES = rb"(?i)\\\\|\\ud[89ab]..\\ud[c-f]..|(\\ud[89a-f]..)"


def decode(data: bytes, type: Any = Any) -> Any:
    """Half a pair stays as it is in a `msgspec.Raw`, and becomes U+FFFD in a string."""
    try:
        return msgspec.json.decode(data, type=type)
    except msgspec.DecodeError:
        masked = bytearray(re.sub(_ESCAPES, lambda m: rb"\ufffd" if m[1] else m[0], data))
    decoded = msgspec.json.decode(masked, type=type)
    # Each Raw is a view of this buffer, and a mask is as long as what it hides. So copying the
    # original bytes back restores them in every Raw.
    masked[:] = data
    return decoded
