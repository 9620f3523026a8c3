"""The reading of one resource: its text so far, its limits, and which reader gets each file."""

import errno
import io
import re
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from importlib import import_module
from typing import IO, Any, NoReturn, cast

from esx.errors import EsxError, describe
from esx.formats import types
from esx.formats.detect import detect
from esx.formats.file import HEAD, File, Unreadable
from esx.formats.options import goes_to_tika_first
from esx.formats.text import clean
from esx.job import Job
from esx.model import Parsed

_WARNINGS_SHOWN = 3
_LONGEST_VALUE = 2000
_LIMITS = {
    "archive_depth": "nested more than {} levels deep",
    "archive_size": "unpacks to more than {}",
    "archive_members": "holds more than {} files",
}


class Stop(BaseException):
    """The cap or a limit is reached. Not an Exception, so that no library takes it for damage."""


class Reading:
    def __init__(self, job: Job, max_chars: int | None) -> None:
        self.job = job
        self.room = max_chars
        self.traits: set[str] = set()
        self._parts: list[str] = []
        self._truncated = False
        self._warnings: dict[str, None] = {}
        self._path: list[str] = []
        self._unpacked = 0
        self._members = 0

    def parse(self, file: File) -> Parsed:
        try:
            file.media_type = detect(file)
            self.read(file)
        except Stop:
            pass
        finally:
            file.close()
        parsed = Parsed("".join(self._parts), file.media_type, truncated=self._truncated)
        if file.metadata:
            _add_metadata(parsed, file.metadata)
        if self._warnings:
            parsed.warning = "; ".join(list(self._warnings)[:_WARNINGS_SHOWN])
            if (more := len(self._warnings) - _WARNINGS_SHOWN) > 0:
                parsed.warning += f"; and {more} more"
        parsed.traits = frozenset(self.traits)
        return parsed

    def write(self, text: str | None) -> None:
        """Add text on a line of its own. At the cap, this ends the reading."""
        if not text or (text := clean(text)).isspace() or not text:
            return
        if self._parts and not self._parts[-1].endswith("\n"):
            text = "\n" + text
        if self.room is not None:
            if len(text) > self.room:
                self._parts.append(text[: self.room])
                self.cut()
            self.room -= len(text)
        self._parts.append(text)

    def cut(self) -> NoReturn:
        self._truncated = True
        raise Stop

    def warn(self, message: str, trait: str) -> None:
        self.traits.add(trait)
        place = "/".join(name[-80:] for name in self._path if name)
        line = clean(f"{place}: {message}" if place else message)
        self._warnings["".join(c if c.isprintable() else " " for c in line)] = None

    def read(self, file: File) -> None:
        """Give a file of known type to the reader for it, or to Tika."""
        if not file.head:
            return
        extract = self.job.extract
        module = types.reader(file.media_type)
        if file.media_type in types.OCR_IMAGES:
            self.traits.add("scan")
            module = "ocr" if extract.ocr else None
        if extract.tika and module not in (None, "text", "archive"):
            # Tika will need the bytes again if the reader fails.
            file.rewound()
        first = bool(extract.tika_for) and goes_to_tika_first(file.media_type, self.job)
        if first:
            if self._attempt("tika", file) is None:
                return
            file.rewound()
        if module is None and types.is_media(file.media_type):
            if file.media_type == "image/tiff":
                self.needs_ocr()
            return
        mark = len(self._parts), self.room
        fault = self._attempt(module, file) if module else f"no reader for {file.media_type}"
        if fault is None:
            return
        self.traits.add("unread")
        if module and not self._path:
            # Libraries report a failing disk as damage, but that fault may pass, and must raise.
            _drain(file.rewound())
        if extract.tika and not first and (module is None or file.stream.seekable()):
            own, own_room = self._parts[mark[0] :], self.room
            del self._parts[mark[0] :]
            self.room = mark[1]
            if self._attempt("tika", file) is None and (self._parts[mark[0] :] or not module):
                return
            self._parts[mark[0] :], self.room = own, own_room
        if module not in (None, "embedded") or file.media_type in types.FOR_TIKA:
            self.unreadable(fault)

    def unreadable(self, reason: str) -> None:
        advice = "Tika failed too" if self.job.extract.tika else "set extract.tika to try Tika"
        self.warn(f"cannot be read: {reason} ({advice})", "unread")

    def needs_ocr(self) -> None:
        self.warn("scanned pages were not read (set extract.ocr=true)", "scan")

    def member(
        self,
        name: str,
        opener: Callable[[], IO[bytes]],
        *,
        size: int = 0,
        packed: bool = False,
        header: str = "",
    ) -> None:
        """Read a file inside the current one. `packed` bytes count as they are unpacked."""
        self.traits.add("nested")
        if not self.expect(members=1):
            raise Stop
        self._members += 1
        # Pictures and films are not unpacked, so their size does not matter.
        if not types.is_media(types.by_name(name)) and not self.expect(size=size):
            return
        with self.inside(name) as allowed:
            if not allowed:
                return
            file = None
            try:
                with opener() as stream:
                    file = File(name, self.metered(stream) if packed else stream, header)
                    file.media_type = detect(file)
                    self.read(file)
                    if not file.head.strip(file.head[:1]):
                        # No reader wants filler, but a file that is full of it is a bomb.
                        _drain(file.stream)
            except Exception as error:
                self.unreadable(explain(error))
            finally:
                if file:
                    file.close()

    def attachment(self, name: str, data: bytes, header: str = "") -> None:
        self.member(name, lambda: io.BytesIO(data), header=header)

    @contextmanager
    def inside(self, name: str) -> Iterator[bool]:
        """Go a level down, and say whether that is within the limit."""
        allowed = len(self._path) < self.job.limits.archive_depth
        if not allowed:
            self._pass("archive_depth")
        self._path.append(name)
        try:
            yield allowed
        finally:
            self._path.pop()

    def metered(self, stream: IO[bytes], *, free: bool = False) -> IO[bytes]:
        """Count what is read from a decompressor, whose declared size may be a lie."""
        meter = _Meter(stream, None if free else self.charge)
        return cast(IO[bytes], io.BufferedReader(meter, HEAD))

    def charge(self, size: int) -> None:
        if not self.expect(size=size):
            raise Stop
        self._unpacked += size

    def expect(self, *, size: int = 0, members: int = 0) -> bool:
        """Say whether what a file declares is within the limits, and warn if it is not."""
        if self._members + members > self.job.limits.archive_members:
            self._pass("archive_members")
        elif self._unpacked + size > self.job.limits.archive_size:
            self._pass("archive_size")
        else:
            return True
        return False

    def _pass(self, limit: str) -> None:
        self.traits.add("limited")
        fact = _LIMITS[limit].format(getattr(self.job.limits, limit))
        self._warnings = {f"partly read: {fact} (raise limits.{limit})": None, **self._warnings}

    def _attempt(self, module: str, file: File) -> str | None:
        """Run a reader, and say why it failed if it did."""
        reader = import_module(f"esx.formats.{module}")
        try:
            reader.read(file, self)
        except Exception as error:
            return explain(error)
        except BaseException as error:
            # Each Rust library has a class of this name, and none is an Exception.
            if type(error).__name__ != "PanicException":
                raise
            return "it is damaged"
        return None


def explain(error: Exception) -> str:
    """Word a reader's fault for a warning, or raise it if the file is not to blame."""
    # Parsers raise OSError too: with no number, or EINVAL from a seek to a nonsense offset.
    from_system = isinstance(error, OSError) and error.errno not in (None, errno.EINVAL)
    if from_system or isinstance(error, EsxError | MemoryError | ImportError):
        raise error
    if isinstance(error, Unreadable):
        return str(error)
    if re.search("(?i)encrypt|password", str(error)):
        return "it is encrypted"
    return f"it is damaged or of an unusual kind, {describe(error)[:160]}"


def _drain(stream: IO[bytes]) -> None:
    while stream.read(2**20):
        pass


def _add_metadata(parsed: Parsed, metadata: dict[str, str]) -> None:
    from esx.formats.dates import iso_date

    values = {key: " ".join(clean(text[:_LONGEST_VALUE]).split()) for key, text in metadata.items()}
    parsed.title = values.get("title")
    parsed.author = values.get("author")
    parsed.language = values.get("language")
    parsed.date = iso_date(values["date"]) if "date" in values else None
    keywords = (word.strip() for word in re.split("[,;]", values.get("keywords", "")))
    parsed.keywords = list(dict.fromkeys(filter(None, keywords)))


class _Meter(io.RawIOBase):
    def __init__(self, stream: IO[bytes], charge: Callable[[int], None] | None) -> None:
        self._stream = stream
        self._charge = charge

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        data = self._stream.read(len(buffer))
        if self._charge:
            self._charge(len(data))
        buffer[: len(data)] = data
        return len(data)
