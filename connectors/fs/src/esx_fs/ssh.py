"""SFTP through sshfs, with host keys checked and with a limit on the server's silence."""

import asyncio
import errno
import os
import posixpath
import re
import shlex
import stat
import time
from collections.abc import Awaitable, Callable, Coroutine, Sequence
from contextlib import suppress
from typing import Any, TypeVar
from urllib.parse import urlsplit

import asyncssh
from fsspec.asyn import get_loop, sync
from sshfs import SSHFileSystem
from sshfs.utils import wrap_exceptions

from esx import Job, UsageError, full_path
from esx_fs.session import CHUNK, RemoteStatus, Session, Write
from esx_fs.settings import ServerSettings
from esx_fs.sources import login_for, split

T = TypeVar("T")

# sshfs keeps two of these for commands. Each other one is a process on the server.
_SESSIONS = 2 + 4
_REQUESTS_AT_ONCE = 256
_MOST_JUMPS = 10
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
        self._fs = _connect(origin, _options(source, job), self._jumps)
        self._last_reply = time.monotonic()

    def stat(self, path: str) -> RemoteStatus:
        async def ask() -> RemoteStatus:
            async with self._fs._pool.get() as channel:
                return _status(await channel.stat(path), b"")

        return self._wait(ask())

    def scan(self, path: str) -> list[tuple[str, RemoteStatus]]:
        async def ask() -> list[tuple[str, RemoteStatus]]:
            entries = []
            async with self._fs._pool.get() as channel:
                async for entry in channel.scandir(channel.encode(path)):
                    self._last_reply = time.monotonic()
                    if entry.filename not in (b".", b".."):
                        status = _status(entry.attrs, entry.longname or b"")
                        entries.append((channel.decode(entry.filename), status))
                if not entries:
                    # OpenSSH leaves out what it cannot stat: in a folder of mode r--, everything.
                    await channel.stat(f"{path}/.")
            return entries

        return self._wait(ask())

    def look_up(self, path: str) -> RemoteStatus:
        async def ask() -> RemoteStatus:
            async with self._fs._pool.get() as channel:
                status = _status(await channel.lstat(path), b"")
                needed = 0o111 if stat.S_ISDIR(status.st_mode) else 0o444
                if status.st_mode & needed == needed:
                    return status
                # Owners matter then, and only a listing names them.
                folder, name = (
                    (path, ".") if stat.S_ISDIR(status.st_mode) else posixpath.split(path)
                )
                with suppress(*_ABOUT_ONE_PATH):
                    async for entry in channel.scandir(channel.encode(folder)):
                        self._last_reply = time.monotonic()
                        if entry.filename == channel.encode(name):
                            status = _status(entry.attrs, entry.longname or b"")
                return status

        return self._wait(ask())

    def read_link(self, path: str) -> str:
        async def ask() -> str:
            async with self._fs._pool.get() as channel:
                return str(await channel.readlink(path))

        return self._wait(ask())

    def resolve(self, path: str) -> str:
        async def ask() -> str:
            async with self._fs._pool.get() as channel:
                return str(await channel.realpath(path))

        return self._wait(ask())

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
        async def ask() -> None:
            async with self._fs._pool.get() as channel, channel.open(path, "rb") as file:
                offset = 0
                # One byte more than was listed shows where the file ends, and saves a round trip.
                while True:
                    wanted = min(CHUNK, size - offset + 1) if offset <= size else CHUNK
                    chunk = await file.read(wanted, offset)
                    self._last_reply = time.monotonic()
                    write(chunk)
                    offset += len(chunk)
                    if not chunk or (offset == size and len(chunk) < wanted):
                        return

        self._wait(ask())

    def close(self) -> None:
        _abort([self._fs.client, *self._jumps])

    def _ask_each(
        self, ask: Callable[[asyncssh.SFTPClient, str], Awaitable[T]], paths: Sequence[str]
    ) -> list[T]:
        """Many requests share one round trip."""

        async def ask_all(some: Sequence[str]) -> list[T]:
            async with self._fs._pool.get() as channel:
                return await asyncio.gather(*(ask(channel, path) for path in some))

        starts = range(0, len(paths), _REQUESTS_AT_ONCE)
        batches = (paths[start : start + _REQUESTS_AT_ONCE] for start in starts)
        return [reply for batch in batches for reply in self._wait(ask_all(batch))]

    def _wait(self, request: Coroutine[Any, Any, T]) -> T:
        """A request may queue behind others on a slow line, so any answer restarts the clock."""
        began = time.monotonic()
        future = asyncio.run_coroutine_threadsafe(_as_os_errors(request), self._fs.loop)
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


async def _as_os_errors(request: Coroutine[Any, Any, T]) -> T:
    try:
        result: T = await wrap_exceptions(lambda: request)()
    except (asyncssh.SFTPConnectionLost, asyncssh.SFTPNoConnection, asyncssh.DisconnectError):
        raise ConnectionError("the connection was lost") from None
    except asyncssh.SFTPError as error:
        raise OSError(errno.EIO, f"the server says: {error.reason}") from None
    except asyncssh.Error as error:
        raise ConnectionError(error.reason) from None
    return result


class _HostKeyRecorder(asyncssh.SSHClient):
    """Refuses a host key that known_hosts lacks, and keeps it for the error message."""

    seen: tuple[str, int, asyncssh.SSHKey] | None = None

    def validate_host_public_key(
        self, host: str, addr: str, port: int, key: asyncssh.SSHKey
    ) -> bool:
        self.seen = host, port, key
        return False


def _options(source: str, job: Job) -> dict[str, Any]:
    server: ServerSettings = job.sections["server"]
    user, password = login_for(source, job)
    options: dict[str, Any] = {
        # sshfs would trust any host. This is asyncssh's way to say "the usual files".
        "known_hosts": _file(server.known_hosts, "known_hosts", job) if server.known_hosts else (),
        "connect_timeout": float(job.settings.timeout),
        "max_sessions": _SESSIONS,
    }
    if user:
        options["username"] = user
    if server.pem_path:
        key = _file(server.pem_path, "pem_path", job)
        options |= {"client_keys": [key], "passphrase": password, "agent_path": None}
    else:
        options["ignore_encrypted"] = True
    if password:
        options["password"] = password
        if not server.pem_path:
            # An agent with many keys could use up the server's allowed attempts first.
            options["preferred_auth"] = "password,keyboard-interactive,publickey"
    return options | dict(job.settings.storage_options)


def _file(path: str, setting: str, job: Job) -> str:
    if not os.path.exists(path := full_path(path, job.folder)):
        raise UsageError(f"server.{setting}: there is no file {path}.")
    return path


def _connect(
    origin: str, options: dict[str, Any], jumps: list[asyncssh.SSHClientConnection]
) -> Any:
    try:
        address = urlsplit(origin)
        if address.port:
            options["port"] = address.port
    except ValueError:
        address = None
    if not address or not address.hostname:
        raise UsageError(f"{origin} is no address. Use ssh://USER@HOST:PORT/PATH.")
    recorder = _HostKeyRecorder()
    try:
        options["client_factory"] = lambda: recorder
        try:
            options["tunnel"] = sync(get_loop(), _tunnel, address.hostname, options, jumps)
            return SSHFileSystem(address.hostname, skip_instance_cache=True, **options)
        except BaseException:
            _abort(jumps)
            raise
    except asyncssh.HostKeyNotVerifiable as error:
        raise UsageError(
            _untrusted_key_message(origin, recorder, options["known_hosts"], error)
        ) from None
    except PermissionError as error:
        if not isinstance(error.__cause__, asyncssh.PermissionDenied):
            raise
        raise UsageError(
            f"{origin} refused the login: {error}."
            " Check server.username, and server.password, server.pem_path or your agent."
        ) from None
    except (asyncssh.KeyImportError, asyncssh.KeyEncryptionError) as error:
        raise UsageError(
            f"The private key for {origin} cannot be read: {error}."
            " Its passphrase goes in server.password."
        ) from None
    except asyncssh.KeyExchangeFailed as error:
        raise UsageError(f"{origin}: {error.reason}. Its host key may have changed.") from None
    except asyncssh.Error as error:
        raise ConnectionError(error.reason) from None
    except (TypeError, ValueError) as error:
        raise UsageError(f"{origin}: check ~/.ssh and fs.storage_options: {error}") from None


async def _tunnel(
    host: str, options: dict[str, Any], jumps: list[asyncssh.SSHClientConnection], depth: int = 0
) -> asyncssh.SSHClientConnection | None:
    """Connect to a host's ProxyJump, if any. asyncssh would not check it by our known hosts."""
    chosen = {
        key: options[key] for key in ("config", "port", "username", "tunnel") if key in options
    }
    route = asyncssh.SSHClientConnectionOptions(
        host=host, client_keys=None, known_hosts=None, **{"config": (), **chosen}
    ).tunnel
    if not isinstance(route, str):
        return None
    if depth == _MOST_JUMPS:
        raise ValueError(f"ProxyJump leads through more than {_MOST_JUMPS} hosts")
    before, _, last = route.rpartition(",")
    jump = urlsplit("//" + last.strip().removeprefix("ssh://"))
    shared = ("config", "known_hosts", "client_factory", "connect_timeout", "passphrase")
    own = {"port": jump.port, "username": jump.username, "tunnel": before}
    onward = {key: options[key] for key in shared if key in options}
    onward |= {key: value for key, value in own.items() if value}
    onward["tunnel"] = await _tunnel(jump.hostname or "", onward, jumps, depth + 1)
    connect = wrap_exceptions(asyncssh.connect)
    jumps.append(await connect(jump.hostname, ignore_encrypted=True, **onward))
    return jumps[-1]


def _abort(connections: Sequence[asyncssh.SSHClientConnection]) -> None:
    for connection in connections:
        get_loop().call_soon_threadsafe(connection.abort)


def _untrusted_key_message(
    origin: str, recorder: _HostKeyRecorder, file: object, error: Exception
) -> str:
    if recorder.seen is None:
        return f"The host key of {origin} is not trusted: {error}."
    host, port, key = recorder.seen
    known = shlex.quote(str(file)) if file else "~/.ssh/known_hosts"
    return (
        f"The host key of {host}:{port}, needed for {origin}, is not in {known}:"
        " the host is unknown, or its key has changed."
        f" Its fingerprint is {key.get_fingerprint()} ({key.get_algorithm()}). If that is right,"
        f" trust it with: ssh-keyscan -p {port} {shlex.quote(host)} >> {known}"
    )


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
