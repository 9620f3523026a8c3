"""One file being read: a resource itself, or something inside it."""

import io
import os
from functools import cached_property
from typing import IO, TYPE_CHECKING, Any, Self, cast

from esx.formats import types
from esx.formats.collector import TextCollector
from esx.formats.limits import HEAD
from esx.formats.text import header_charset
from esx.formats.titles import is_placeholder_title
from esx.model import Content, Resource

if TYPE_CHECKING:
    from zipfile import ZipFile

_IN_MEMORY = 16 * 2**20


class Unreadable(Exception):
    """Why a file cannot be read, worded to follow "cannot be read:"."""


class File(Content, kw_only=True, dict=True):
    """The `content` that the `parse` hook is given, at any depth of an archive or mail.

    `read`, `open` and `path` work as for any content, and may be used before passing. `stream`
    copies nothing, but inside an archive it can be read only once, so it is for the reader that
    takes the file. `head` is the first bytes, and `label` the name, with any folders that the
    archive gives. `claimed_type` and `charset` come from an HTTP or mail header.
    """

    label: str
    stream: IO[bytes]
    head: bytes
    collector: TextCollector
    claimed_type: str
    charset: str | None
    media_type: str = types.UNKNOWN
    metadata: dict[str, str] = {}
    spooled: bool = False

    @classmethod
    def of(
        cls, content: Content, stream: IO[bytes], collector: TextCollector, label: str | None = None
    ) -> Self:
        """Begin to read content, given a stream at its start."""
        if stream.seekable():
            head = stream.read(HEAD)
            if len(head) < HEAD:
                stream = io.BytesIO(head)
            stream.seek(0)
        else:
            head = cast(io.BufferedReader, stream).peek(HEAD)[:HEAD]
        header = content.headers.get("content-type", "")
        return cls(
            content.resource,
            content.data,
            content.location,
            content.version,
            content.url,
            content.headers,
            context=content.context,
            on_open=content.on_open,
            label=content.name if label is None else label,
            stream=stream,
            head=head,
            collector=collector,
            claimed_type=header.partition(";")[0].strip().lower(),
            charset=header_charset(header),
        )

    @classmethod
    def nested(cls, name: str, stream: IO[bytes], header: str, collector: TextCollector) -> Self:
        content = Content(Resource(name), headers={"content-type": header} if header else {})
        return cls.of(content, stream, collector, name)

    @property
    def path(self) -> str:
        """A local file with these bytes, made on demand."""
        if self.location is None:
            import shutil
            import tempfile

            position = self.stream.tell() if self.stream.seekable() else 0
            descriptor, self.location = tempfile.mkstemp(os.path.splitext(self.name)[1][:16])
            self.temporary = True
            with open(descriptor, "wb") as copy:
                shutil.copyfileobj(self.rewound(), copy)
            self.stream.seek(position)
        return super().path

    def rewound(self) -> IO[bytes]:
        """The stream at its start, with random access. Call this before reading from `stream`."""
        if not self.stream.seekable():
            import shutil
            import tempfile

            source = self.stream
            spool = tempfile.SpooledTemporaryFile(_IN_MEMORY)  # noqa: SIM115
            try:
                shutil.copyfileobj(source, spool)
            except BaseException:
                spool.close()
                raise
            self.stream, self.spooled = spool, True
        self.stream.seek(0)
        return self.stream

    @cached_property
    def zip(self) -> "ZipFile":
        from zipfile import ZipFile

        return ZipFile(self.rewound())

    @cached_property
    def ole(self) -> Any:
        # Comes with esx-formats. Without it, detection tells these files by their names.
        import olefile

        return olefile.OleFileIO(self.rewound())

    def describe(self, **values: str | None) -> None:
        """Note metadata, by the names of `Parsed`'s fields. The first value stays."""
        for key, value in values.items():
            value = (value or "").strip("\0 \t\r\n")
            if value and not (key == "title" and self._is_placeholder(value)):
                self.metadata.setdefault(key, value)

    def _is_placeholder(self, title: str) -> bool:
        # A person typed a mail's subject, even if it is "Re: offer.docx" or "Presentation".
        return is_placeholder_title(title) and types.family(self.media_type) != "mail"

    def warn(self, message: str) -> None:
        self.collector.warn(message)

    def close(self) -> None:
        if self.spooled:
            self.stream.close()
        if self.temporary:
            Content.close(self)
