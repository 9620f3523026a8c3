"""A reply as it arrives on a connection."""

import re
from http.client import (
    BadStatusLine,
    HTTPException,
    HTTPResponse,
    IncompleteRead,
    RemoteDisconnected,
)

_LONGEST_HEAD = 256 * 1024
_STATUS_LINE = re.compile(r"HTTP/1\.(\d) +([1-9]\d\d)\b(.*)")
_SINGLE = ("location", "content-type", "etag", "date", "last-modified", "retry-after")


class Reply(HTTPResponse):
    """Reads the head into `fields`, under lower-case names, and leaves the body to its base.

    The base class reads heads with the e-mail parser, which is slow, drops every header after an
    odd one, and takes a head that was cut off for a whole reply with an empty body.
    """

    fields: dict[str, str]
    _method: str

    def begin(self) -> None:
        self._bytes_left = _LONGEST_HEAD
        if not self.fp.peek(1):
            raise RemoteDisconnected("the server closed the connection without a reply")
        minor = self._read_head()
        while self.status < 200:  # Early Hints, for one, come before the real reply.
            minor = self._read_head()
        has_body = self._method != "HEAD" and self.status not in (204, 304)
        self.chunked = has_body and "chunked" in self.fields.get("transfer-encoding", "").lower()
        self.chunk_left = None
        if has_body:
            self.length = None if self.chunked else self._stated_length()
        else:
            self.length = 0
        connection = self.fields.get("connection", "").lower()
        is_kept = "close" not in connection if minor else "keep-alive" in connection
        self.will_close = not is_kept or (self.length is None and not self.chunked)

    def _read_head(self) -> int:
        """Set the status and fields, and return HTTP's minor version."""
        line = self._line() or self._line()
        if not (start := _STATUS_LINE.match(line)):
            raise BadStatusLine("no status line")
        self.status, self.reason = int(start[2]), start[3].strip()
        self.fields = {}
        fields = self.fields
        name = ""
        while line := self._line():
            if line[0] in " \t" and name:
                fields[name] += " " + line.strip(" \t")
                continue
            name, _, value = line.partition(":")
            name, value = name.strip().lower(), value.strip(" \t")
            if name in fields and name not in _SINGLE:
                # In these two, a comma does not end a value.
                separator = "\n" if name in ("x-robots-tag", "set-cookie") else ", "
                value = f"{fields[name]}{separator}{value}"
            fields[name] = value
        return int(start[1])

    def _line(self) -> str:
        line = self.fp.readline(self._bytes_left)
        self._bytes_left -= len(line)
        if not line.endswith(b"\n"):
            raise (
                IncompleteRead(b"")
                if self._bytes_left
                else HTTPException("its headers are too long")
            )
        return line[:-1].decode("latin-1").replace("\r", "")

    def _read_next_chunk_size(self) -> int:
        """The base class takes -1 to mean all that follows, and would hold it in memory."""
        size: int = super()._read_next_chunk_size()  # type: ignore[misc]
        if size < 0:
            raise HTTPException("a chunk's size is negative")
        return size

    def _stated_length(self) -> int | None:
        if "content-length" not in self.fields:
            return None
        length, *others = {part.strip() for part in self.fields["content-length"].split(",")}
        if others or not length.isdecimal():
            raise HTTPException("its Content-Length is not one number")
        return int(length)
