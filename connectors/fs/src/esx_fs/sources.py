"""Give each source one stable spelling. A file's URI is its source and its path from there."""

import logging
import os
import posixpath
import re
import sys
from urllib.parse import unquote

from esx import Job, UsageError, full_path
from esx.folders import Filters, Selection
from esx.paths import from_url, is_local, native_path, real_uri, to_path, to_uri
from esx_fs.settings import FsSettings, ServerSettings

_JOB_FILE_ROOT = "/tmp/es"
_OBJECT_STORES = ("s3", "s3a", "gs", "gcs", "abfs", "abfss", "az")
# fsspec chains back ends with two colons, as in zip://::ftp://host/a.zip or zip://::/a.zip.
_CHAIN = r"(?!ssh:|sftp:)(?:[\w+.-]+(?:://(?:(?!::)[^\[])*)?::(?=/|[\w+.-]+:[:/]))+"
_ORIGIN = rf"{_CHAIN}(?:[\w+.-]+://[^/]*)?|[\w+.-]+://[^/]*"


def is_remote(uri: str) -> bool:
    return not is_local(uri)


def is_ssh(uri: str) -> bool:
    return uri.startswith(("ssh://", "sftp://"))


def is_object_store(uri: str) -> bool:
    """There a key is any text, so `a//b` and `a/b` are two files."""
    return uri.partition("://")[0] in _OBJECT_STORES and "::" not in uri


def split(uri: str) -> tuple[str, str]:
    """The scheme and host, if any, and the path. A name may hold ? and #, so this is no URL."""
    origin = re.match(_ORIGIN, uri) if is_remote(uri) else None
    return (origin[0], uri[origin.end() :]) if origin else ("", uri)


def path_of(uri: str) -> str:
    return split(uri)[1]


def sources_of(job: Job) -> list[str]:
    """What a job crawls, less the sources that the walk of another one reaches."""
    sources = [_on_server(source, job, job.folder) for source in job.sources] or [_configured(job)]
    for source in filter(is_local, sources) if sys.platform == "win32" else ():
        if "*" in source:
            raise UsageError(
                f"{native_path(source)} is a pattern, which no shell of Windows expands."
                " Name its folder, and choose the files with --set fs.includes=PATTERN."
            )
    known = set(sources)
    return [source for source in sources if not _is_nested(source, known, job)]


def selection_of(job: Job) -> Selection:
    fs: FsSettings = job.settings
    tags = job.sections["tags"].meta_filename
    sidecars = {"*.password": "holds a password"}
    if tags:
        sidecars[tags] = "holds tags for its folder (tags.meta_filename)"
    return Selection(
        includes=fs.includes,
        excludes=fs.excludes,
        hidden=fs.hidden,
        follow_symlinks=fs.follow_symlinks,
        ignore_above=fs.ignore_above,
        section="fs",
        sidecars=sidecars,
    )


def canonical(source: str, folder: str | None = None) -> str:
    scheme, separator, rest = source.partition("://")
    if not separator or not re.fullmatch(r"[\w+.:-]{2,}", scheme):
        return _real(source, folder)
    scheme = scheme.lower()
    if scheme in ("file", "local"):
        literal = _real(from_url(source, escaped=False), folder)
        return literal if os.path.exists(to_path(literal)) else _real(from_url(source), folder)
    if "::" in re.sub(r"\[.*?\]", "", source) and scheme not in ("ssh", "sftp"):
        chain, _, last = source.rpartition("::")
        return f"{chain}::{last if '://' in last else _real(last, folder)}"
    if scheme in ("http", "https"):
        raise UsageError(f"{source} is no folder. For a site, add --connector web, rss or csw.")
    host, slash, path = rest.partition("/")
    if scheme in ("ssh", "sftp") and (not slash or f"{path}/".startswith("~/")):
        # The home folder's parent is not the root, so it must not be tidied away.
        return f"{scheme}://{host}/~/{posixpath.normpath(path[2:].lstrip('/'))}".removesuffix("/.")
    return f"{scheme}://{host}" + (
        posixpath.normpath(f"/{path.lstrip('/')}") if path or slash else ""
    )


def locate(typed: str) -> str:
    """The URI of a file from its `file.url`, or from its path."""
    if "://" not in typed:
        return typed
    if is_object_store(typed):
        return _unquoted(typed)
    try:
        if not typed.lower().startswith("file:"):
            return canonical(_unquoted(typed))
        # A hit's link ends in its page or anchor, but a # that was typed may be part of a name.
        return canonical(re.sub(r"(\.[A-Za-z]\w*)#[^/#]+$", r"\1", typed))
    except UsageError:
        return typed


def login_for(source: str, job: Job) -> tuple[str | None, str | None]:
    """A user and password from the URL, or else from `server`, unless that is for another host."""
    server: ServerSettings = job.sections["server"]
    # Of a chain, only the last link has a server.
    link = source if is_ssh(source) else source.rpartition("::")[2]
    if (
        server.hostname
        and _host(server).lower() != re.sub(r"^.*://|:\d+$", "", split(link)[0]).lower()
    ):
        server = ServerSettings()
    user, password = job.secrets.login(source) or (None, None)
    return user or server.username, password or server.password


def account_for(source: str, job: Job) -> str | None:
    """The user that the job logs in as."""
    if not is_remote(source):
        return None
    user = login_for(source, job)[0] or job.settings.storage_options.get("username")
    return str(user) if user else None


def links_of(job: Job, sources: list[str]) -> dict[str, str]:
    """The path in `fs.url`, by the source that its symbolic links lead to."""
    url: str | None = job.settings.url
    if not url or job.sources or is_remote(sources[0]):
        return {}
    typed = from_url(url, escaped=False) if url.lower().startswith("file://") else url
    path = to_uri(full_path(typed, job.folder))
    return {sources[0]: path} if path != sources[0] == real_uri(path) else {}


def _real(path: str, folder: str | None) -> str:
    return real_uri(full_path(path, folder))


def _unquoted(text: str) -> str:
    return unquote(text, errors="surrogateescape")


def _configured(job: Job) -> str:
    url: str | None = job.settings.url
    if url is None:
        url = _JOB_FILE_ROOT if job.folder else "."
    elif not url.strip():
        raise UsageError("fs.url is empty. Name a folder, a file or a URL.")
    source = _on_server(job.secrets.hide(url), job, job.folder)
    if job.sections["server"].hostname and not is_remote(source):
        logging.getLogger("esx").warning(
            "%s is read on this machine. To use server.hostname, set server.protocol.", source
        )
    return source


def _on_server(place: str, job: Job, folder: str | None) -> str:
    """A bare path is on the machine that the `server` section names, or else on this one."""
    server: ServerSettings = job.sections["server"]
    if server.protocol == "local" or "://" in place:
        return canonical(place, folder)
    if not server.hostname:
        raise UsageError(f"server.protocol is {server.protocol}: set server.hostname too.")
    port = f":{server.port}" if server.port != 22 else ""
    if server.protocol == "ssh" and not place.startswith(("/", "~")):
        place = f"~/{place}"
    return canonical(f"{server.protocol}://{_host(server)}{port}/{place}")


def _host(server: ServerSettings) -> str:
    host = (server.hostname or "").strip().strip("[]")
    return f"[{host}]" if host.count(":") > 1 else host


def _is_nested(source: str, known: set[str], job: Job) -> bool:
    return any(
        Filters(selection_of(job), path_of(outer)).reaches(source[slash.end() :])
        for slash in re.finditer("/", source.removesuffix("/"))
        for outer in known & {source[: slash.start()], source[: slash.end()]}
    )
