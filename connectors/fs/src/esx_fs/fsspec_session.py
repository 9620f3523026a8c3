"""Any fsspec file system, and what its listings say in common terms."""

import ftplib
import stat
import threading
from contextlib import AbstractContextManager, nullcontext, suppress
from datetime import UTC, datetime
from typing import Any

from esx import Job, UsageError, pip_install
from esx_fs.session import CHUNK, RemoteStatus, Session, Write
from esx_fs.sources import login_for

Info = dict[str, Any]

_KINDS = {"file": stat.S_IFREG, "directory": stat.S_IFDIR}
# fsspec leaves the names of these to each back end.
_TIMES = (
    "mtime",
    "LastModified",
    "last_modified",
    "updated",
    "modify",
    "modified",
    "date_time",
    "created",
)
_TAGS = ("ETag", "etag", "generation", "CRC", "sha", "md5Hash", "content_hash", "modify")
_PACKAGES = {"s3": "s3fs", "s3a": "s3fs", "smb": "smbprotocol", "gs": "gcsfs", "gcs": "gcsfs"}


class FsspecSession(Session):
    """A `Session` on any back end. Those that are not asynchronous take one request at a time."""

    def __init__(self, source: str, protocols: list[str], job: Job) -> None:
        from fsspec.core import url_to_fs

        options = dict(job.settings.storage_options)
        # In a chain, each back end's options go under its name, and the last one has the server.
        last = options
        if len(protocols) > 1:
            last = options[protocols[-1]] = dict(options.get(protocols[-1], {}))
        user, password = login_for(source, job)
        names = ("key", "secret") if protocols[-1] in ("s3", "s3a") else ("username", "password")
        last.update(
            {name: value for name, value in zip(names, (user, password), strict=True) if value}
        )
        if protocols[-1] in ("ftp", "smb"):
            last.setdefault("timeout", float(job.settings.timeout))
        if protocols[-1] == "smb":
            last.setdefault("share_access", "rwd")
        # A cached instance would bring back a dead connection, or an earlier pass's listings.
        last["skip_instance_cache"] = options["skip_instance_cache"] = True
        try:
            self._fs, self.root = url_to_fs(job.secrets.reveal(source), **options)
        except TypeError as error:
            raise UsageError(f"{source}: check fs.storage_options: {error}") from None
        except ftplib.error_perm as error:
            raise UsageError(f"{source} refused the login: {error}") from None
        self._lock: AbstractContextManager[object] = (
            nullcontext() if self._fs.async_impl else threading.RLock()
        )

    def stat(self, path: str) -> RemoteStatus:
        with self._lock:
            return status_from(self._fs.info(path))

    def scan(self, path: str) -> list[tuple[str, RemoteStatus]]:
        with self._lock:
            infos = self._fs.ls(path, detail=True)
            self._fs.invalidate_cache(path)
        # Object stores may list a marker for the folder itself.
        named = ((info["name"].strip("/"), info) for info in infos)
        return [
            (n.rpartition("/")[2], status_from(info)) for n, info in named if n != path.strip("/")
        ]

    def resolve(self, path: str) -> str:
        return path

    def download(self, path: str, size: int, write: Write) -> None:
        with self._lock:
            if self._fs.async_impl and size <= CHUNK:
                write(self._fs.cat_file(path))
                return
            with self._fs.open(path, "rb") as file:
                while chunk := file.read(CHUNK):
                    write(chunk)

    def close(self) -> None:
        if close := getattr(self._fs, "close", None):
            with suppress(Exception):
                close()


def check_installed(protocol: str) -> None:
    import fsspec

    try:
        fsspec.get_filesystem_class(protocol)
    except ImportError as error:
        package = _PACKAGES.get(protocol)
        advice = pip_install(package) if package else str(error)
        raise UsageError(f"{protocol}:// needs another package: {advice}") from None
    except ValueError:
        raise UsageError(f"No fsspec back end is known for {protocol}://.") from None


def status_from(info: Info) -> RemoteStatus:
    # With no way to resolve links, following them could go round for ever.
    kind = 0 if info.get("islink") else _KINDS.get(info["type"], 0)
    when = next((info[key] for key in _TIMES if info.get(key)), None)
    mode = info.get("mode", info.get("unix.mode"))
    if isinstance(mode, str):
        kind = 0 if mode.startswith("l") else kind
        mode = int(mode, 8) if mode.removeprefix("0o").isdigit() else None
    owner, group = (
        next((str(info[key]) for key in keys if info.get(key) is not None), None)
        for keys in (
            ("unix.owner", "uname", "uid", "unix.uid"),
            ("unix.group", "gname", "gid", "unix.gid"),
        )
    )
    tag = next((str(info[key]) for key in _TAGS if info.get(key) is not None), "")
    return RemoteStatus(
        kind, int(info.get("size") or 0), nanoseconds(when), tag, mode, owner, group
    )


def nanoseconds(when: Any) -> int:
    try:
        if isinstance(when, str):
            # FTP writes 20240131235959.
            when = datetime.fromisoformat(f"{when[:8]}T{when[8:]}" if when[:9].isdigit() else when)
        elif isinstance(when, tuple):
            when = datetime(*when)
        if isinstance(when, datetime):
            when = when.replace(tzinfo=when.tzinfo or UTC).timestamp()
        return round(when * 10**6) * 1000 if when else 0
    except (ValueError, OverflowError):
        return 0
