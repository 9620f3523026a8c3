"""Where a dump is: a local file, an fsspec URL, or a pipe."""

import os
import re
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from typing import IO, Any

from esx import EsxError, Secrets, UsageError, describe
from esx.opening import copy_permissions, replace_file

PIPE = "-"
_SUFFIX = re.compile(r"(?i)\.(ndjson|jsonl|json)(\.(?:gz|bz2|xz|zst|zip|lz4|7z))?(?:$|\?|::)")
_URL = re.compile(r"[A-Za-z][\w+]+(?:://|::)")
# Unless told this, sshfs accepts any host's key.
_OPTIONS = {"ssh": {"known_hosts": ()}, "sftp": {"known_hosts": ()}}


@dataclass(frozen=True)
class Place:
    """One file. `label` names it without any secret; `system` is None for this machine's."""

    path: str = field(repr=False)
    label: str
    system: Any = None
    secrets: Secrets = field(default_factory=Secrets, repr=False)

    def beside(self, suffix: str) -> "Place":
        path = self.path + suffix
        if path.startswith(("http://", "https://")):
            path = re.sub(r"(?=\?|$)", suffix, self.path, count=1)
        return Place(path, self.label + suffix, self.system, self.secrets)

    def open(self) -> IO[bytes]:
        if self.system:
            file: IO[bytes] = self.system.open(self.path, "rb")
            return file
        if self.path == PIPE:
            # Not sys.stdin, whose lock a waiting thread would hold as Python exits.
            return open(0, "rb", buffering=0, closefd=False)
        return open(self.path, "rb", buffering=0)

    @contextmanager
    def reporting(self, verb: str) -> Iterator[None]:
        try:
            yield
        except EsxError:
            raise
        except Exception as error:  # Each back end has errors of its own.
            absent = isinstance(error, FileNotFoundError)
            reason = getattr(error, "strerror", None) or describe(error)
            reason = "there is no such file or folder" if absent else self.secrets.redact(reason)
            kind = UsageError if absent or isinstance(error, PermissionError) else EsxError
            raise kind(f"Cannot {verb} {self.label}: {reason.rstrip('.')}.") from None


class Draft:
    """A hidden file, which takes the name of its place when it is published."""

    def __init__(self, place: Place) -> None:
        self._place = place
        self._path = re.sub(r"[^/\\]+$", r".\g<0>.unfinished", place.path)
        with place.reporting("write"):
            if place.system:
                self._file: IO[bytes] = place.system.open(self._path, "wb")
                return
            if os.path.exists(place.path) and not os.path.isfile(place.path):
                raise UsageError(f"Cannot write {place.label}: it is not a regular file.")
            self._file = open(self._path, "wb")  # noqa: SIM115
        # A dump that was made private stays private.
        with suppress(OSError):
            copy_permissions(place.path, self._path)

    def write(self, data: bytes) -> None:
        with self._place.reporting("write"):
            self._file.write(data)

    def finish(self) -> None:
        with self._place.reporting("write"):
            if not self._place.system:
                self._file.flush()
                os.fsync(self._file.fileno())
            self._file.close()

    def publish(self) -> None:
        system = self._place.system
        with self._place.reporting("write"):
            (system.mv if system else replace_file)(self._path, self._place.path)

    def close(self) -> None:
        """Remove what was not published."""
        system = self._place.system
        with suppress(Exception):
            self._file.close()
        with suppress(Exception):
            (system.rm_file if system else os.unlink)(self._path)


@dataclass(frozen=True)
class DumpFile:
    """`compression` is the suffix that asks for one. Only a pipe may have no `manifest`."""

    data: Place
    compression: str
    manifest: Place | None
    manifest_named: bool

    def manifests(self) -> Iterator[Place]:
        """Where to look, in order. The file may have been compressed or unpacked since its dump."""
        if self.manifest:
            yield self.manifest
        data, length = self.data, len(self.compression)
        if self.manifest and not self.manifest_named and not data.system:
            path, label = (name[: len(name) - length] for name in (data.path, data.label))
            for suffix in ("", ".gz", ".bz2", ".xz"):
                yield Place(path, label).beside(f"{suffix}.meta.json")


def as_dump(typed: str, manifest: str | None) -> DumpFile | None:
    """None if what was typed is not a file's name, and so must be a cluster's URL."""
    typed, compression = typed.strip(), ""
    if typed != PIPE:
        if not (suffix := _SUFFIX.search(typed)) or _names_an_index(typed, suffix[0].lower()):
            return None
        compression = (suffix[2] or "").lower()
    data = _place(typed)
    if manifest and manifest.strip() in (PIPE, typed):
        raise UsageError("A manifest needs a file of its own.")
    beside = None if typed == PIPE else data.beside(".meta.json")
    return DumpFile(data, compression, _place(manifest) if manifest else beside, bool(manifest))


def _names_an_index(typed: str, suffix: str) -> bool:
    """An index, too, may be called `logs.json`."""
    if re.match(r"(?i)https?://", typed):
        return suffix == ".json"
    if _URL.match(typed):
        return False
    has_folder = os.path.isdir(os.path.dirname(os.path.expanduser(typed)) or ".")
    like_a_host = re.match(r"[^/]*:\d+/|.*:.*@", typed) or (
        suffix == ".json" and typed.count("/") == 1
    )
    return bool(like_a_host) and not has_folder


def _place(typed: str) -> Place:
    if typed == PIPE:
        return Place(PIPE, "the pipe")
    if not _URL.match(typed):
        return Place(os.path.realpath(os.path.expanduser(typed)), typed)
    from fsspec.core import url_to_fs

    secrets = Secrets()
    label = secrets.hide(typed)
    options = {name: dict(own) for name, own in _OPTIONS.items() if f"{name}://" in typed}
    with Place(typed, label, None, secrets).reporting("reach"):
        try:
            system, path = url_to_fs(typed, **options)
        except (ImportError, ValueError) as error:
            raise UsageError(f"Cannot reach {label}: {secrets.redact(str(error))}") from None
    return Place(path, label, system, secrets)
