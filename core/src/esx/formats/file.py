"""One file being read: a resource itself, or something inside it."""

import io
from functools import cached_property
from typing import IO, TYPE_CHECKING, Any, Self, cast

from esx.formats import types
from esx.formats.text import header_charset
from esx.model import Content

if TYPE_CHECKING:
    from zipfile import ZipFile

HEAD = 16 * 1024
_IN_MEMORY = 16 * 2**20


class Unreadable(Exception):
    """Why a file cannot be read, worded to follow "cannot be read:"."""


class File:
    """Bytes, what others claim about them, and the metadata that a reader finds in them.

    `stream` is at its start, and may be readable only once: `rewound` gives random access.
    """

    def __init__(self, name: str, stream: IO[bytes], header: str = "") -> None:
        if stream.seekable():
            self.head = stream.read(HEAD)
            if len(self.head) < HEAD:
                stream = io.BytesIO(self.head)
            stream.seek(0)
        else:
            self.head = cast(io.BufferedReader, stream).peek(HEAD)[:HEAD]
        self.name = name
        self.stream = stream
        self.claimed_type = header.partition(";")[0].strip().lower()
        self.charset = header_charset(header)
        self.media_type = types.UNKNOWN
        self.metadata: dict[str, str] = {}
        self._spool: IO[bytes] | None = None

    @classmethod
    def of(cls, content: Content, stream: IO[bytes]) -> Self:
        return cls(content.name, stream, content.headers.get("content-type", ""))

    def rewound(self) -> IO[bytes]:
        if not self.stream.seekable():
            import shutil
            import tempfile

            self._spool = tempfile.SpooledTemporaryFile(_IN_MEMORY)  # noqa: SIM115
            shutil.copyfileobj(self.stream, self._spool)
            self.stream = self._spool
        self.stream.seek(0)
        return self.stream

    @cached_property
    def zip(self) -> "ZipFile":
        from zipfile import ZipFile

        return ZipFile(self.rewound())

    @cached_property
    def ole(self) -> Any:
        import olefile

        return olefile.OleFileIO(self.rewound())

    def describe(self, **values: str | None) -> None:
        """Note `title`, `author`, `date`, `keywords` or `language`. The first value stays."""
        for key, value in values.items():
            if value and value.strip("\0 \t\r\n"):
                self.metadata.setdefault(key, value)

    def close(self) -> None:
        if self._spool:
            self._spool.close()
