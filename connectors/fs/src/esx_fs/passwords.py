"""Passwords kept in files: `FILE.password`, then `.password` in each folder up to the root."""

import os
from contextlib import suppress

import esx
from esx import Job, Resource, UsageError, full_path
from esx.folders import Amend, as_folder, file_status
from esx.paths import to_path, to_uri
from esx_fs.settings import FsSettings
from esx_fs.sources import is_remote

_SUFFIX = ".password"
_LARGEST = 2**16


def check(job: Job, sources: list[str]) -> None:
    settings: FsSettings = job.settings
    if settings.password_folder:
        if not os.path.isdir(folder := full_path(settings.password_folder, job.folder)):
            raise UsageError(f"Setting fs.password_folder: there is no folder {folder}.")
    elif settings.password_files and any(map(is_remote, sources)):
        raise UsageError("Password files are read on this machine. Set fs.password_folder.")


def passwords_for(resource: Resource, job: Job) -> list[str]:
    """Each line of each password file that concerns a resource, the nearest first."""
    if not job.settings.reads_password_files:
        return []
    found: list[str] = []
    for path in _files_for(resource.uri, resource.source, job):
        # Without its password, a file is indexed by name and with a warning.
        with suppress(OSError), open(to_path(path), "rb") as file:
            lines = esx.decode_text(file.read(_LARGEST)).splitlines()
            found += [spelling for line in lines for spelling in (line, line.strip()) if spelling]
    return list(dict.fromkeys(found))


def versioner(source: str, job: Job) -> Amend:
    """Makes a new or edited password file count as a change to the files that it concerns."""
    of_folders: dict[str, int] = {}

    def amend(resource: Resource) -> None:
        own, *shared = _files_for(resource.uri, source, job)
        if shared[0] not in of_folders:
            of_folders[shared[0]] = sum(map(_change_time, shared))
        if resource.version and (times := of_folders[shared[0]] + _change_time(own)):
            resource.version += f"-{times}"

    return amend


def _files_for(uri: str, source: str, job: Job) -> list[str]:
    root = source.rpartition("/")[0] + "/" if uri == source else as_folder(source)
    path, mirror = uri[len(root) :], job.settings.password_folder
    base = as_folder(to_uri(full_path(mirror, job.folder))) if mirror else root
    names = path.split("/")
    folders = ("".join(f"{name}/" for name in names[:depth]) for depth in range(len(names)))
    return [base + place + _SUFFIX for place in (path, *reversed(list(folders)))]


def _change_time(path: str) -> int:
    try:
        return file_status(path).st_ctime_ns
    except (OSError, ValueError):
        return 0
