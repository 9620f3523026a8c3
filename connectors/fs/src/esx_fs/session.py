"""One open fsspec file system, and what its listings say in common terms."""

import errno
import ftplib
import re
import stat
import threading
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager, nullcontext, suppress
from datetime import UTC, datetime, timedelta
from typing import Any, NamedTuple, Protocol

from esx import Job, UsageError
from esx.folders import as_folder
from esx_fs.sources import is_object_store, login_for

Write = Callable[[bytes], object]
Info = dict[str, Any]

CHUNK = 2**20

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
_MONTHS = ("Jan", "Feb", "Mar", "Apr", "May", "Jun", "Jul", "Aug", "Sep", "Oct", "Nov", "Dec")
_PACKAGES = {"s3": "s3fs", "s3a": "s3fs", "smb": "smbprotocol", "gs": "gcsfs", "gcs": "gcsfs"}


class RemoteStatus(NamedTuple):
    """`st_mtime_ns` is 0 if unknown. `tag` is whatever else tells a file's versions apart."""

    st_mode: int
    st_size: int
    st_mtime_ns: int
    tag: str = ""
    permissions: int | None = None
    owner: str | None = None
    group: str | None = None


class Session(Protocol):
    """Safe to use from many threads. `root` is the source's own path in this file system."""

    root: str

    def stat(self, path: str) -> RemoteStatus: ...
    def scan(self, path: str) -> list[tuple[str, RemoteStatus]]: ...
    def resolve(self, path: str) -> str: ...
    def download(self, path: str, size: int, write: Write) -> None: ...
    def close(self) -> None: ...

    def look_up(self, path: str) -> RemoteStatus:
        """As `scan` would give it: a link is not followed, and owners have their names."""
        raise OSError(errno.ENOTSUP, "the server does not say who may read")

    def read_link(self, path: str) -> str:
        raise OSError(errno.ENOTSUP, "the server has no links")

    def disks(self, paths: Sequence[str]) -> list[str | None]:
        """For each path, a name for the disk that it is on, if the server tells."""
        return [None] * len(paths)

    def folder_times(self, paths: Sequence[str]) -> list[int | None]:
        """Each folder's time: None if it is gone, and 0 if only a new listing can show a change."""
        return [0] * len(paths)


def open_session(source: str, job: Job) -> Session:
    links = source.split("::")
    protocols = [link.partition("://")[0] if "://" in link else "file" for link in links]
    if {"ssh", "sftp"} & set(protocols[1:]):
        raise UsageError(f"{source}: SSH cannot be chained, as its host key would go unchecked.")
    for protocol in protocols:
        check_installed(protocol)
    match protocols:
        case ["ftp"]:
            return FtpSession(source, protocols, job)
        case ["s3" | "s3a"]:
            return S3Session(source, protocols, job)
        case [_] if is_object_store(source):
            return FlatSession(source, protocols, job)
    return FsspecSession(source, protocols, job)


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
            return _status(self._fs.info(path))

    def scan(self, path: str) -> list[tuple[str, RemoteStatus]]:
        with self._lock:
            infos = self._fs.ls(path, detail=True)
            self._fs.invalidate_cache(path)
        # Object stores may list a marker for the folder itself.
        named = ((info["name"].strip("/"), info) for info in infos)
        return [(n.rpartition("/")[2], _status(info)) for n, info in named if n != path.strip("/")]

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


class S3Session(FsspecSession):
    """A key may start with a slash or hold two in a row, which s3fs's own listing tidies away."""

    def scan(self, path: str) -> list[tuple[str, RemoteStatus]]:
        if not path:
            return super().scan(path)  # the buckets
        bucket, slash, key = path.partition("/")
        prefix = key + slash
        request = {"Bucket": bucket, "Prefix": prefix, "Delimiter": "/", **self._fs.req_kw}
        entries = []
        while True:
            page = self._fs.call_s3("list_objects_v2", **request)
            for folder in page.get("CommonPrefixes", ()):
                entries.append((folder["Prefix"][len(prefix) : -1], _status({"type": "directory"})))
            for file in page.get("Contents", ()):
                # The key that is the prefix itself only marks the folder.
                if name := file["Key"][len(prefix) :]:
                    entries.append((name, _status(file | {"type": "file", "size": file["Size"]})))
            if not page.get("IsTruncated"):
                return entries
            request["ContinuationToken"] = page["NextContinuationToken"]


class FlatSession(FsspecSession):
    """For Google's and Azure's stores, whose listings by folder leave out keys that hold `//`.

    All keys are listed at once. Each folder is handed out once, so a second look lists them anew.
    """

    def __init__(self, source: str, protocols: list[str], job: Job) -> None:
        super().__init__(source, protocols, job)
        self._folders: dict[str, dict[tuple[str, int], RemoteStatus]] = {}
        self._listing = threading.Lock()
        self._is_azure = protocols[0] not in ("gs", "gcs")

    def scan(self, path: str) -> list[tuple[str, RemoteStatus]]:
        if not self.root:
            return super().scan(path)  # every bucket
        with self._listing:
            if path not in self._folders:
                self._list_keys()
            if (entries := self._folders.pop(path, None)) is None:
                raise FileNotFoundError(errno.ENOENT, "it is gone")
        return [(name, status) for (name, _), status in entries.items()]

    def _list_keys(self) -> None:
        self._fs.invalidate_cache()
        prefix, folder = as_folder(self.root), _status({"type": "directory"})
        self._folders = {self.root: {}}
        keys = self._fs.find(self.root, detail=True)
        # The back end has filed the keys under tidied names, and would not find some again.
        self._fs.invalidate_cache()
        for key, info in keys.items():
            if not key.startswith(prefix):
                continue
            *parents, name = key[len(prefix) :].split("/")
            entries, path = self._folders[self.root], prefix
            for parent in parents:
                entries[parent, stat.S_IFDIR] = folder
                entries = self._folders.setdefault(path + parent, {})
                path += f"{parent}/"
            # A key that ends with a slash only marks a folder, and adlfs drops that slash.
            unsure = self._is_azure and not info["size"]
            if name and info["type"] == "file" and (not unsure or self._fs.isfile(key)):
                entries[name, stat.S_IFREG] = _status(info)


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
        modified = _nanoseconds(ftp.sendcmd(f"MDTM {path}")[4:].strip())
    except ftplib.error_perm:
        return True
    return not modified or modified > time.time_ns() - 600 * 10**9


def check_installed(protocol: str) -> None:
    import fsspec

    try:
        fsspec.get_filesystem_class(protocol)
    except ImportError as error:
        package = _PACKAGES.get(protocol)
        advice = f"pip install {package}" if package else str(error)
        raise UsageError(f"{protocol}:// needs another package: {advice}") from None
    except ValueError:
        raise UsageError(f"No fsspec back end is known for {protocol}://.") from None


def _status(info: Info) -> RemoteStatus:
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
        kind, int(info.get("size") or 0), _nanoseconds(when), tag, mode, owner, group
    )


def _nanoseconds(when: Any) -> int:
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
