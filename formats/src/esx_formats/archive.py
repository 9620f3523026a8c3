"""zip and tar, and files compressed with gzip, bzip2 or xz."""

from functools import partial
from importlib import import_module
from typing import IO, TYPE_CHECKING, cast

from esx import Parsed, hookimpl
from esx.formats import (
    File,
    TextCollector,
    Unreadable,
    read_member,
    types,
)

if TYPE_CHECKING:
    from zipfile import ZipInfo

_DECOMPRESSORS = {types.GZIP: "gzip", types.BZIP2: "bz2", types.XZ: "lzma"}
_ENCRYPTED = 0x1
_UTF8_NAME = 0x800


@hookimpl(trylast=True)
def parse(content: File) -> Parsed:
    _read(content, content.collector)
    return Parsed()


def _read(file: File, out: TextCollector) -> None:
    if file.media_type == types.ZIP:
        entries = [entry for entry in file.zip.infolist() if not entry.is_dir()]
        out.limits.allows(members=len(entries))
        for entry in entries:
            if not _is_resource_fork(name := _name(entry)):
                out.write(name)
                read_entry(file, entry, out, name)
    elif file.media_type == types.TAR:
        _read_tar(file.stream, out)
    else:
        with import_module(_DECOMPRESSORS[file.media_type]).open(file.stream) as unpacked:
            stream = out.limits.metered(unpacked)
            if b"ustar" in stream.peek()[257:263]:  # type: ignore[attr-defined]
                _read_tar(stream, out)
            else:
                read_member(out, file.label.rpartition(".")[0], partial(_opened, stream))


def read_entry(file: File, entry: "ZipInfo", out: TextCollector, name: str | None = None) -> None:
    """Read a member of a zip as a file in its own right."""
    opener = partial(_open, file, entry)
    read_member(out, name or entry.filename, opener, size=entry.file_size, packed=True)


def _open(file: File, entry: "ZipInfo") -> IO[bytes]:
    if entry.flag_bits & _ENCRYPTED:
        raise Unreadable("it is encrypted")
    return file.zip.open(entry)


def _opened(stream: IO[bytes]) -> IO[bytes]:
    return stream


def _name(entry: "ZipInfo") -> str:
    if entry.flag_bits & _UTF8_NAME or entry.filename.isascii():
        return entry.filename
    try:
        # macOS and Linux write UTF-8 without saying so.
        return entry.filename.encode("cp437").decode()
    except UnicodeError:
        return entry.filename


def _is_resource_fork(name: str) -> bool:
    return name.rpartition("/")[2].startswith("._")


def _read_tar(stream: IO[bytes], out: TextCollector) -> None:
    import tarfile

    with tarfile.open(fileobj=stream, mode="r:" if stream.seekable() else "r|") as tar:
        while entry := tar.next():
            # tarfile would remember every header.
            tar.members.clear()  # type: ignore[attr-defined]
            if entry.isfile() and not _is_resource_fork(entry.name):
                out.write(entry.name)
                member = cast(IO[bytes], tar.extractfile(entry))
                if entry.issparse() or not stream.seekable():
                    # The decompressor has counted all but the holes of a sparse file.
                    member = out.limits.metered(member, counted=entry.issparse())
                    if not out.limits.allows(size=entry.size):
                        return  # Even skipping it would mean unpacking it.
                read_member(out, entry.name, partial(_opened, member))
