r"""Convert between a local file's path, its URI and its `file:` URL.

A URI is an absolute path with forward slashes, so that code about folders serves every system.
On POSIX it is the path itself.

    path                   URI                    URL
    /srv/a b.pdf           /srv/a b.pdf           file:///srv/a%20b.pdf
    c:\docs\a.pdf          C:/docs/a.pdf          file:///C:/docs/a.pdf
    \\Files\Share\a.pdf    //files/share/a.pdf    file://files/share/a.pdf
"""

import os
import re
import sys
from collections.abc import Iterable, Iterator
from functools import lru_cache
from unicodedata import normalize
from urllib.parse import quote, unquote

__all__ = ["from_url", "is_local", "native_path", "real_uri", "to_path", "to_uri", "to_url"]

_WINDOWS = sys.platform == "win32"
# An index that was written on Windows may be searched from any system.
_WINDOWS_PATH = re.compile(r"[A-Za-z]:(?!//)[\\/]|\\\\" + ("|//" if _WINDOWS else ""))
_DRIVE = re.compile(r"[A-Za-z]:(?!//)(?=/|$)|//[^/]+/[^/]+")
# Unless a path starts with \\?\, Windows refuses one that is long, drops a dot or space from the
# end of a name, and takes some names for devices.
_DEVICE = r"(?i:con|conin\$|conout\$|prn|aux|nul|(?:com|lpt)[0-9¹²³]) *(?:[./]|$)"
_NEEDS_PREFIX = rf"[. ](?:/|$)|/{_DEVICE}"
_LONGEST = 240


def is_local(uri: str) -> bool:
    """Whether a URI is a path on this system, rather than a URL or a key."""
    return bool(_DRIVE.match(uri)) if _WINDOWS else uri.startswith("/") and uri[1:2] != "/"


def to_uri(path: str) -> str:
    """The URI of an absolute path. The disk is not consulted, and other text stays as it is."""
    if not _WINDOWS_PATH.match(path):
        return path
    uri = re.sub(r"(?i)^//[?.]/(?=[a-z]:)|(?<=^//)[?.]/UNC/", "", path.replace("\\", "/"))
    drive = drive_of(uri)
    rest = uri[len(drive) :]
    # Windows reports these parts in whatever letter case they were typed.
    if drive.startswith("//"):
        return drive.lower() + ("" if rest == "/" else rest)
    return drive.upper() + rest


def to_path(uri: str) -> str:
    """The path by which the system opens a local URI, however long or oddly named it is."""
    if not (_WINDOWS and (drive := drive_of(uri))):
        return uri
    path = native_path(f"{uri}/" if uri == drive else uri)
    length = len(uri.encode("utf-16-le", "surrogatepass")) // 2
    if uri.startswith(("//?/", "//./")) or not (length > _LONGEST or re.search(_NEEDS_PREFIX, uri)):
        return path
    return f"\\\\?\\UNC{path[1:]}" if uri.startswith("//") else f"\\\\?\\{path}"


def native_path(uri: str) -> str:
    """A URI as users of this system write it. Any other URI stays as it is."""
    return uri.replace("/", "\\") if _WINDOWS and is_local(uri) else uri


def to_url(uri: str) -> str:
    """The `file:` URL of a local URI."""
    try:
        escaped = quote(os.fsencode(uri))
    except UnicodeEncodeError:
        escaped = quote(uri)  # It is another machine's file, which this locale cannot spell.
    if not (drive := drive_of(uri)):
        return f"file://{escaped}"
    return f"file:{escaped}" if drive.startswith("//") else f"file:///{drive}{escaped[4:]}"


def from_url(url: str, *, escaped: bool = True) -> str:
    """The path in a `file:` URL. One that was typed may not be `escaped`, and may be relative."""
    path = re.sub(r"(?i)^\w+:(?://(?:localhost(?=/))?)?", "", url)
    if escaped:
        path = unquote(path, errors="surrogateescape")
    if not _WINDOWS:
        return path
    if re.match(r"/?[A-Za-z]:", path):
        return to_uri(path.removeprefix("/"))
    # Firefox writes five slashes before a server.
    path = re.sub("^///", "//", path)
    return to_uri(path if path.startswith(("/", "\\", ".", "~")) else f"//{path}")


def real_uri(path: str, folders: dict[str, str] | None = None) -> str:
    """The one URI of a file: links are resolved, and names are spelled as the disk has them.

    For many paths at one moment, pass each the same `folders`, to look at a folder only once.
    """
    typed = absolute_uri(path)
    # On Windows a name that is no link may still stand for another, as a short one does.
    if folders is not None and not _WINDOWS and not os.path.islink(typed):
        folder, name = os.path.split(typed)
        if folder not in folders:
            folders[folder] = real_uri(folder).rstrip("/") + "/"
        return folders[folder] + _stored_name(folders[folder], name)
    real = resolved(typed)
    # A DFS share leads to one server today, and to another tomorrow.
    leaves_share = _WINDOWS and typed.startswith("//") and drive_of(real) != drive_of(typed)
    return as_on_disk(typed if leaves_share else real)


def real_path(path: str | os.PathLike[str]) -> str:
    """As `os.path.realpath`, but it stays on a share as a source does, so that the two compare."""
    return native_path(real_uri(os.fspath(path))) if _WINDOWS else os.path.realpath(path)


def absolute_uri(path: str) -> str:
    """The URI of a path that may start at the working folder."""
    if _WINDOWS and os.path.isabs(joined := os.path.join(os.getcwd(), path)):
        # There `abspath` would also change the names that need a prefix.
        return to_uri(os.path.normpath(to_uri(joined)))
    return to_uri(os.path.abspath(path))


def resolved(uri: str) -> str:
    """The URI that links lead to, which need not exist."""
    try:
        return to_uri(os.path.realpath(to_path(uri)))
    except OSError:
        # Some drivers of Windows cannot tell a file's final path, or not a long one.
        folder, _, name = uri.rpartition("/")
        return uri if uri == drive_of(uri) else f"{resolved(folder).rstrip('/')}/{name}"


def leads_to(link: str, source: str) -> bool:
    """Whether a link still leads to a source, however the letter case of that is spelled."""
    return real_uri(link) == as_on_disk(source)


def folder_of(location: str) -> str:
    """The folder that holds a URI or a path, spelled in the same way."""
    return location[: max(to_uri(location).rfind("/"), 0)] or "/"


def drive_of(uri: str) -> str:
    """`C:` or `//server/share`, above which there is no folder. Empty for any other URI."""
    found = _DRIVE.match(uri)
    return found[0] if found else ""


def as_on_disk(uri: str) -> str:
    """A URI with each name as its folder has it, where the disk accepts other spellings too."""
    place = drive_of(uri) if _WINDOWS else ""
    for name in uri[len(place) :].split("/")[1:]:
        place += f"/{_stored_name(f'{place}/', name)}"
    return place


def as_listed(uri: str, sources: Iterable[str]) -> Iterator[str]:
    """Where letter case is ignored: a source as its job spells it, then the disk's names."""
    actual = as_on_disk(uri)
    for source in sources:
        is_near = folded(actual).startswith(folded(source))
        if is_near and actual.startswith(root := as_on_disk(source)):
            yield source + actual[len(root) :]


def names_a_device(name: str) -> bool:
    """Such as `nul` or `aux.txt`, on Windows."""
    return _WINDOWS and bool(re.match(_DEVICE, name))


def folded(name: str) -> str:
    """What two spellings have in common on a disk that ignores letter case."""
    return normalize("NFC", name.lower())


def _stored_name(folder: str, name: str) -> str:
    others = {name.swapcase(), normalize("NFC", name), normalize("NFD", name)} - {name}
    if not any(os.path.lexists(to_path(folder + other)) for other in others):
        return name
    try:
        os.lstat(to_path(folder + name))
        names = _spellings(folder, os.stat(to_path(folder)).st_mtime_ns).get(folded(name), [name])
    except OSError:
        return name
    return name if name in names else names[0]


@lru_cache(maxsize=32)
def _spellings(folder: str, modified: int) -> dict[str, list[str]]:
    """Kept while the folder is unchanged, since a shell may name thousands of files in it."""
    names: dict[str, list[str]] = {}
    for name in os.listdir(to_path(folder)):
        names.setdefault(folded(name), []).append(name)
    return names
