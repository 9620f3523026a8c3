"""Bounds on what one resource may unpack to."""

import io
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import IO, Any, cast

from esx.formats.warnings import Warnings
from esx.settings.builtin import Limits

# Detection looks at this much of a file, so a stream that cannot seek must buffer as much.
HEAD = 16 * 1024
_MESSAGES = {
    "archive_depth": "nested more than {} levels deep",
    "archive_size": "unpacks to more than {}",
    "archive_members": "holds more than {} files",
}


class StopReading(BaseException):
    """The cap or a limit is reached. Not an Exception, so that no library takes it for damage."""


class UnpackLimits:
    """Counts depth, members and unpacked bytes against the `limits.archive_*` settings.

    One count covers a resource and all the files inside it, since an archive bomb spreads its
    size over many small members. Passing a limit adds a warning that names the setting.
    """

    def __init__(self, settings: Limits, warnings: Warnings) -> None:
        self._settings = settings
        self._warnings = warnings
        self._unpacked = 0
        self._members = 0

    @property
    def depth(self) -> int:
        return len(self._warnings.path)

    def allows(self, *, size: int = 0, members: int = 0) -> bool:
        """Say whether what a file declares is within the limits, and warn if it is not."""
        if self._members + members > self._settings.archive_members:
            self._exceeded("archive_members")
        elif self._unpacked + size > self._settings.archive_size:
            self._exceeded("archive_size")
        else:
            return True
        return False

    def count_bytes(self, size: int) -> None:
        if not self.allows(size=size):
            raise StopReading
        self._unpacked += size

    def count_member(self) -> None:
        if not self.allows(members=1):
            raise StopReading
        self._members += 1

    def metered(self, stream: IO[bytes], *, counted: bool = True) -> IO[bytes]:
        """Count what is read from a decompressor, whose declared size may be false.

        The result cannot seek. Bytes that were counted before need `counted=False`.
        """
        meter = _Meter(stream, self.count_bytes if counted else None)
        return cast(IO[bytes], io.BufferedReader(meter, HEAD))

    @contextmanager
    def inside(self, name: str) -> Iterator[bool]:
        """Go a level down, and say whether that is within the limit."""
        allowed = self.depth < self._settings.archive_depth
        if not allowed:
            self._exceeded("archive_depth")
        self._warnings.path.append(name)
        try:
            yield allowed
        finally:
            self._warnings.path.pop()

    def _exceeded(self, limit: str) -> None:
        self._warnings.traits.add("limited")
        reason = _MESSAGES[limit].format(getattr(self._settings, limit))
        self._warnings.add_first(f"partly read: {reason} (raise limits.{limit})")


class _Meter(io.RawIOBase):
    def __init__(self, stream: IO[bytes], count: Callable[[int], None] | None) -> None:
        self._stream = stream
        self._count = count

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        data = self._stream.read(len(buffer))
        if self._count:
            self._count(len(data))
        buffer[: len(data)] = data
        return len(data)
