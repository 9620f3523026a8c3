"""SFTP through sshfs, with a limit on the server's silence."""

import asyncio
import errno
import os
import posixpath
import re
import stat
import time
from collections.abc import Awaitable, Callable, Sequence
from contextlib import suppress
from functools import partial
from typing import TypeVar, cast

import asyncssh
from sshfs.utils import wrap_exceptions

from esx import Job
from esx_fs.session import CHUNK, RemoteStatus, Session, Write
from esx_fs.sources import split
from esx_fs.ssh_login import abort, connect, options_for

T = TypeVar("T")

_REQUESTS_AT_ONCE = 256
_OWNERS = re.compile(rb"\S{10,11} +\S+ +(\S+) +(\S+) ")

_MISSING = (asyncssh.SFTPNoSuchFile, asyncssh.SFTPNoSuchPath)
_ABOUT_ONE_PATH = (*_MISSING, asyncssh.SFTPPermissionDenied, asyncssh.SFTPFailure)


class SshSession(Session):
    """A `Session` over SFTP, which uses the channels in sshfs's pool directly.

    sshfs's own `ls` has no owners' names, and its reads cannot tell a slow file from a stalled one.
    """

    def __init__(self, source: str, job: Job) -> None:
        origin, path = split(source)
        self.root = "." + path[2:] if f"{path}/".startswith("/~/") else path
        self._timeout: float = job.settings.timeout
        self._jumps: list[asyncssh.SSHClientConnection] = []
        self._fs = connect(origin, options_for(source, job), self._jumps)
        self._last_reply = time.monotonic()

    def stat(self, path: str) -> RemoteStatus:
        return _status(self._wait(lambda channel: channel.stat(path)), b"")

    def scan(self, path: str) -> list[tuple[str, RemoteStatus]]:
        async def ask(channel: asyncssh.SFTPClient) -> list[tuple[str, RemoteStatus]]:
            entries = []
            async for entry in channel.scandir(channel.encode(path)):
                self._last_reply = time.monotonic()
                if entry.filename not in (b".", b".."):
                    status = _status(entry.attrs, entry.longname or b"")
                    entries.append((cast(str, channel.decode(entry.filename)), status))
            if not entries:
                # OpenSSH leaves out what it cannot stat: in a folder of mode r--, everything.
                await channel.stat(f"{path}/.")
            return entries

        return self._wait(ask)

    def look_up(self, path: str) -> RemoteStatus:
        async def ask(channel: asyncssh.SFTPClient) -> RemoteStatus:
            status = _status(await channel.lstat(path), b"")
            needed = 0o111 if stat.S_ISDIR(status.st_mode) else 0o444
            if status.st_mode & needed == needed:
                return status
            # Owners matter then, and only a listing names them.
            folder, name = (path, ".") if stat.S_ISDIR(status.st_mode) else posixpath.split(path)
            with suppress(*_ABOUT_ONE_PATH):
                async for entry in channel.scandir(channel.encode(folder)):
                    self._last_reply = time.monotonic()
                    if entry.filename == channel.encode(name):
                        status = _status(entry.attrs, entry.longname or b"")
            return status

        return self._wait(ask)

    def read_link(self, path: str) -> str:
        return str(self._wait(lambda channel: channel.readlink(path)))

    def resolve(self, path: str) -> str:
        return str(self._wait(lambda channel: channel.realpath(path)))

    def disks(self, paths: Sequence[str]) -> list[str | None]:
        async def ask(channel: asyncssh.SFTPClient, path: str) -> str | None:
            try:
                disk = await channel.statvfs(path)
            except (*_ABOUT_ONE_PATH, asyncssh.SFTPOpUnsupported):
                return None
            # Some kinds of file system have no id. Their size is the next best thing.
            return f"id {disk.fsid}" if disk.fsid else f"size {disk.blocks}"

        return self._ask_each(ask, paths)

    def folder_times(self, paths: Sequence[str]) -> list[int | None]:
        async def ask(channel: asyncssh.SFTPClient, path: str) -> int | None:
            try:
                return _status(await channel.stat(path), b"").st_mtime_ns
            except _ABOUT_ONE_PATH as error:
                return None if isinstance(error, _MISSING) else 0

        return self._ask_each(ask, paths)

    def download(self, path: str, size: int, write: Write) -> None:
        async def ask(channel: asyncssh.SFTPClient) -> None:
            async with channel.open(path, "rb") as file:
                offset = 0
                # One byte more than was listed shows where the file ends, and saves a round trip.
                while True:
                    wanted = min(CHUNK, size - offset + 1) if offset <= size else CHUNK
                    chunk: bytes = await file.read(wanted, offset)
                    self._last_reply = time.monotonic()
                    write(chunk)
                    offset += len(chunk)
                    if not chunk or (offset == size and len(chunk) < wanted):
                        return

        self._wait(ask)

    def close(self) -> None:
        abort([self._fs.client, *self._jumps])

    def _ask_each(
        self, ask: Callable[[asyncssh.SFTPClient, str], Awaitable[T]], paths: Sequence[str]
    ) -> list[T]:
        """Many requests share one round trip."""

        async def ask_all(channel: asyncssh.SFTPClient, some: Sequence[str]) -> list[T]:
            return await asyncio.gather(*(ask(channel, path) for path in some))

        starts = range(0, len(paths), _REQUESTS_AT_ONCE)
        batches = (paths[start : start + _REQUESTS_AT_ONCE] for start in starts)
        return [reply for batch in batches for reply in self._wait(partial(ask_all, some=batch))]

    def _wait(self, ask: Callable[[asyncssh.SFTPClient], Awaitable[T]]) -> T:
        """A request may queue behind others on a slow line, so any answer restarts the clock."""

        async def on_a_channel() -> T:
            async with self._fs._pool.get() as channel:
                return await ask(channel)

        began = time.monotonic()
        future = asyncio.run_coroutine_threadsafe(_as_os_errors(on_a_channel), self._fs.loop)
        while (left := max(began, self._last_reply) + self._timeout - time.monotonic()) > 0:
            try:
                result: T = future.result(left)
            except TimeoutError:
                if future.done():
                    raise
            else:
                self._last_reply = time.monotonic()
                return result
        future.cancel()
        raise TimeoutError


async def _as_os_errors(request: Callable[[], Awaitable[T]]) -> T:
    try:
        result: T = await wrap_exceptions(request)()
    except (asyncssh.SFTPConnectionLost, asyncssh.SFTPNoConnection, asyncssh.DisconnectError):
        raise ConnectionError("the connection was lost") from None
    except asyncssh.SFTPError as error:
        raise OSError(errno.EIO, f"the server says: {error.reason}") from None
    except asyncssh.Error as error:
        raise ConnectionError(error.reason) from None
    return result


def _status(attributes: asyncssh.SFTPAttrs, line: bytes) -> RemoteStatus:
    """`line` is as `ls -l` prints it, which is the only place where SFTP 3 names an owner."""
    owners = [attributes.owner or attributes.uid, attributes.group or attributes.gid]
    if names := _OWNERS.match(line):
        owners = [os.fsdecode(name) for name in names.groups()]
    owner, group = (None if name is None else str(name) for name in owners)
    mode = attributes.permissions or 0
    return RemoteStatus(
        mode if stat.S_IFMT(mode) else mode | stat.S_IFREG,
        attributes.size or 0,
        (attributes.mtime or 0) * 10**9 + (attributes.mtime_ns or 0),
        permissions=attributes.permissions,
        owner=owner,
        group=group,
    )
