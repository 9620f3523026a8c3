"""Connect to an SSH server, through any jump hosts, and only if its key is known."""

import os
import shlex
from collections.abc import Sequence
from typing import Any
from urllib.parse import urlsplit

import asyncssh
from fsspec.asyn import get_loop, sync
from sshfs import SSHFileSystem
from sshfs.utils import wrap_exceptions

from esx import Job, UsageError, full_path
from esx_fs.settings import ServerSettings
from esx_fs.sources import login_for

# sshfs keeps two of these for commands. Each other one is a process on the server.
_SESSIONS = 2 + 4
_MOST_JUMPS = 10


class _HostKeyRecorder(asyncssh.SSHClient):
    """Refuses a host key that known_hosts lacks, and keeps it for the error message."""

    seen: tuple[str, int, asyncssh.SSHKey] | None = None

    def validate_host_public_key(
        self, host: str, addr: str, port: int, key: asyncssh.SSHKey
    ) -> bool:
        self.seen = host, port, key
        return False


def options_for(source: str, job: Job) -> dict[str, Any]:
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


def connect(origin: str, options: dict[str, Any], jumps: list[asyncssh.SSHClientConnection]) -> Any:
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
            abort(jumps)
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
    connect_to = wrap_exceptions(asyncssh.connect)
    jumps.append(await connect_to(jump.hostname, ignore_encrypted=True, **onward))
    return jumps[-1]


def abort(connections: Sequence[asyncssh.SSHClientConnection]) -> None:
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
