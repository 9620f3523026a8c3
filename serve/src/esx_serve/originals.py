"""Send a document's file, whole or in part, so that nothing in it can run."""

import codecs
import mimetypes
import os
import re
from collections.abc import Iterator
from typing import IO
from urllib.parse import quote, unquote

from starlette.exceptions import HTTPException
from starlette.requests import Request
from starlette.responses import Response, StreamingResponse
from starlette.types import Receive, Scope, Send

from esx import DocumentText

_CHUNK = 2**18
#: A browser hands these to a viewer of its own, which does not work in a sandbox.
_PLAYED = ("application/pdf", "audio/", "video/")
#: A browser shows these. Any other file is saved.
_SHOWN = (*_PLAYED, "text/plain", "text/html", "image/")
_PLAIN = (".md", ".markdown", ".rst", ".log", ".yaml", ".yml", ".toml", ".ini")
_NO_SCRIPTS = "script-src 'none'; frame-ancestors 'none'"
_SANDBOX = (
    "default-src 'none'; style-src 'unsafe-inline'; img-src data:; frame-ancestors 'none'; sandbox"
)


class _FileReply(StreamingResponse):
    """Starlette's own takes a path, and would open whatever is there by then."""

    file: IO[bytes]

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        with self.file:
            await super().__call__(scope, receive, send)


def original_response(file: IO[bytes], document: DocumentText, request: Request) -> Response:
    """The response closes the file."""
    name = _file_name(document)
    media_type, head = _media_type(name, document.type), file.read(_CHUNK)
    size = file.seek(0, os.SEEK_END)
    wanted = _range(request, size)
    start, end = wanted or (0, size)
    if wanted and start >= end:
        file.close()
        raise HTTPException(
            416, "That is past the file's end.", {"Content-Range": f"bytes */{size}"}
        )
    is_shown = media_type.startswith(_SHOWN)
    is_utf8 = media_type.startswith("text/") and _is_utf8(head)
    headers = {
        "Content-Type": f"{media_type}; charset=utf-8" if is_utf8 else media_type,
        "Content-Length": str(end - start),
        "Content-Disposition": f"{'inline' if is_shown else 'attachment'};"
        f" filename*=UTF-8''{quote(name, safe='', errors='replace')}",
        "Accept-Ranges": "bytes",
        "Content-Security-Policy": _NO_SCRIPTS if media_type.startswith(_PLAYED) else _SANDBOX,
    }
    if wanted:
        headers["Content-Range"] = f"bytes {start}-{end - 1}/{size}"
    chunks = _chunks(file, start, start if request.method == "HEAD" else end)
    response = _FileReply(chunks, 206 if wanted else 200, headers)
    response.file = file
    return response


def _file_name(document: DocumentText) -> str:
    name = document.location.replace("\\", "/").rpartition("/")[2]
    return (unquote(name) if "://" in document.location else name) or "original"


def _media_type(name: str, kind: str | None) -> str:
    """By the name, or for a file without an extension by the `kind` that was detected."""
    name = name.lower() if "." in name else f"file.{kind}"
    guessed, compression = (
        ("text/plain", None) if name.endswith(_PLAIN) else mimetypes.guess_type(name)
    )
    # With its true type, a page of ours could be made to load it as a script or a style.
    is_code = re.search(r"script|/css", guessed or "")
    return "application/octet-stream" if compression or is_code or not guessed else guessed


def _is_utf8(head: bytes) -> bool:
    try:
        codecs.getincrementaldecoder("utf-8")().decode(head)
    except UnicodeDecodeError:
        return False
    return True


def _range(request: Request, size: int) -> tuple[int, int] | None:
    """One range of bytes. For several, or a faulty one, HTTP allows the whole file."""
    found = re.fullmatch(r"bytes=(\d{0,19})-(\d{0,19})", request.headers.get("range", ""))
    if not found or not any(found.groups()) or "if-range" in request.headers:
        return None
    first, last = found.groups()
    if not first:
        return max(size - int(last), 0), size
    if last and int(last) < int(first):
        return None
    return int(first), min(int(last) + 1, size) if last else size


def _chunks(file: IO[bytes], start: int, end: int) -> Iterator[bytes]:
    file.seek(start)
    while start < end and (chunk := file.read(min(_CHUNK, end - start))):
        start += len(chunk)
        yield chunk
