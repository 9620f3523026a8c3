"""The name under which a browser would save a download."""

import re
from contextlib import suppress
from email.errors import HeaderParseError
from email.header import decode_header
from email.message import Message
from email.utils import collapse_rfc2231_value
from urllib.parse import unquote_to_bytes

from esx import decode_text


def from_header(content_disposition: str) -> str | None:
    headers = Message()
    headers["Content-Disposition"] = content_disposition
    parameters = headers.get_params([], "content-disposition")
    # `filename*`, which names its encoding, comes as a tuple. It wins over the plain one.
    names = sorted((v for k, v in parameters if k == "filename"), key=lambda v: isinstance(v, str))
    if not names:
        return None
    name = _plain(names[0]) if isinstance(names[0], str) else collapse_rfc2231_value(names[0])
    return name.replace("\\", "/").rpartition("/")[2].strip() or None


def _plain(name: str) -> str:
    """Servers send other alphabets raw, with percent signs, or as in mail."""
    if re.search(r"(?i)=\?.+\?[bq]\?.*\?=", name):
        with suppress(HeaderParseError):
            return "".join(
                part if isinstance(part, str) else decode_text(part, charset)
                for part, charset in decode_header(name)
            )
    # A header's bytes arrive as Latin-1.
    return decode_text(unquote_to_bytes(name.encode("latin-1", "replace")), "utf-8")
