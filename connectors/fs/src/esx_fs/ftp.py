"""FTP through fsspec, with the faults of its listings mended."""

import errno
import ftplib
import re
import stat
import time
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import UTC, datetime, timedelta

from esx_fs.fsspec_session import FsspecSession, nanoseconds
from esx_fs.session import CHUNK, RemoteStatus, Write

_MONTHS = ("Jan", "Feb", "Mar", "Apr", "May", "Jun", "Jul", "Aug", "Sep", "Oct", "Nov", "Dec")


class FtpSession(FsspecSession):
    """fsspec's FTP lists a refused folder as empty, and lists a folder for each file it opens."""

    def stat(self, path: str) -> RemoteStatus:
        with self._control_connection():
            return super().stat(path)

    def scan(self, path: str) -> list[tuple[str, RemoteStatus]]:
        with self._control_connection() as ftp:
            if not (entries := super().scan(path)):
                lines: list[str] = []
                ftp.cwd(path)
                ftp.dir(lines.append)
                if not all(re.match(r"total |.* \.\.?$", line) for line in lines):
                    raise OSError(
                        errno.EIO, "the server's listing is broken or in an unknown format"
                    )
            # Without MLSD a listing has minutes at best, in an unknown time zone.
            now = datetime.now(UTC)
            days = [now + timedelta(days=offset) for offset in (-1, 0, 1)]
            today = tuple(
                f"{_MONTHS[day.month - 1]} {day.day:{pad}} " for day in days for pad in ("", "02")
            )
            for position, (name, status) in enumerate(entries):
                recent = (
                    stat.S_ISREG(status.st_mode)
                    and ":" in status.tag
                    and status.tag.startswith(today)
                )
                if recent and _just_written(ftp, f"{path.rstrip('/')}/{name}"):
                    # A version that never recurs, so that the next pass reads the file again.
                    entries[position] = name, status._replace(tag=f"{status.tag}-{time.time_ns()}")
            return entries

    def download(self, path: str, size: int, write: Write) -> None:
        with self._control_connection() as ftp:
            ftp.retrbinary(f"RETR {path}", write, CHUNK)

    def close(self) -> None:
        with self._lock:
            self._fs.ftp.close()

    @contextmanager
    def _control_connection(self) -> Iterator[ftplib.FTP]:
        with self._lock:
            if self._fs.ftp.sock is None:
                raise ConnectionError("the connection was lost")
            try:
                yield self._fs.ftp
            except ftplib.error_perm as error:
                raise PermissionError(errno.EACCES, str(error)) from None
            except Exception as error:
                # A reply that is still due would be taken for that of the next command.
                self.close()
                if isinstance(error, ftplib.Error):
                    raise ConnectionError(str(error)) from None
                raise


def _just_written(ftp: ftplib.FTP, path: str) -> bool:
    """Whether another edit might still fall in the same minute, even on a slow clock."""
    try:
        modified = nanoseconds(ftp.sendcmd(f"MDTM {path}")[4:].strip())
    except ftplib.error_perm:
        return True
    return not modified or modified > time.time_ns() - 600 * 10**9
