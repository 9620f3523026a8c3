"""zip and tar, and files compressed with gzip, bzip2 or xz."""

import io
import struct
import zlib
from contextlib import suppress
from functools import partial
from importlib import import_module
from typing import IO, cast
from zipfile import ZIP_DEFLATED, BadZipFile, ZipInfo

from zlib_ng import zlib_ng

from esx import Parsed, decode_text, hookimpl
from esx.formats import (
    File,
    TextCollector,
    Unreadable,
    decode_as,
    encoding_of,
    read_member,
    types,
)

_DECOMPRESSORS = {types.GZIP: "gzip", types.BZIP2: "bz2", types.XZ: "lzma"}
_ENCRYPTED = 0x1
# Encrypted in either way, or a patch.
_UNUSUAL = 0x61
_UTF8_NAME = 0x800
_AES = 99
# A member's header ends with the sizes of the name and the extra fields that follow it.
_HEADER = struct.Struct("<26xHH")
_PROOF = 2**16


@hookimpl(trylast=True)
def parse(content: File) -> Parsed:
    _read(content, content.collector)
    return Parsed()


def _read(file: File, out: TextCollector) -> None:
    if file.media_type == types.ZIP:
        _read_zip(file, out)
    elif file.media_type == types.TAR:
        _read_tar(file.stream, out)
    else:
        with import_module(_DECOMPRESSORS[file.media_type]).open(file.stream) as unpacked:
            stream = out.limits.metered(unpacked)
            if b"ustar" in stream.peek()[257:263]:  # type: ignore[attr-defined]
                _read_tar(stream, out)
            else:
                read_member(out, file.label.rpartition(".")[0], partial(_opened, stream))


def _read_zip(file: File, out: TextCollector) -> None:
    entries = [entry for entry in file.zip.infolist() if not entry.is_dir()]
    if any(entry.compress_type == _AES for entry in entries) and out.passwords:
        from esx_formats.system_archive import read_archive

        read_archive(file)
        return
    out.limits.allows(members=len(entries))
    # One name has too few letters to tell its encoding, so all are judged together.
    unlabelled = b"\n".join(filter(None, map(_unlabelled_name, entries)))
    encoding = encoding_of(unlabelled, default=out.job.extract.encoding) if unlabelled else ""
    for entry in entries:
        if not _is_resource_fork(name := _name(entry, encoding)):
            out.write(name)
            read_entry(file, entry, out, name)


def read_entry(file: File, entry: ZipInfo, out: TextCollector, name: str | None = None) -> None:
    """Read a member of a zip as a file in its own right."""
    opener = partial(_open, file, entry)
    read_member(out, name or entry.filename, opener, size=entry.file_size, packed=True)


def open_entry(file: File, entry: ZipInfo, at_once: int = 2**15) -> IO[bytes]:
    """Open a member that is not encrypted. Up to the size `at_once`, it is unpacked whole."""
    is_plain = entry.compress_type == ZIP_DEFLATED and not entry.flag_bits & _UNUSUAL
    if is_plain and max(entry.file_size, entry.compress_size) <= at_once:
        data = _inflated(file.stream, entry)
        if len(data) == entry.file_size and zlib_ng.crc32(data) == entry.CRC:
            return io.BytesIO(data)
    # zipfile also says what is wrong with a member that is damaged.
    member = file.zip.open(entry)
    if is_plain:
        # Twice as fast as zipfile's own. If it renames the attribute, only the speed is lost.
        vars(member)["_decompressor"] = zlib_ng.decompressobj(-zlib_ng.MAX_WBITS)
    return member


def _inflated(stream: IO[bytes], entry: ZipInfo) -> bytes:
    """A document has dozens of small parts, and zipfile takes longer to open than to read them."""
    stream.seek(entry.header_offset)
    try:
        name_size, extra_size = _HEADER.unpack(stream.read(_HEADER.size))
        packed = stream.read(name_size + extra_size + entry.compress_size)[name_size + extra_size :]
        return zlib_ng.decompressobj(-zlib_ng.MAX_WBITS).decompress(packed, entry.file_size + 1)
    except (zlib_ng.error, struct.error):  # type: ignore[misc]
        return b""


def _open(file: File, entry: ZipInfo) -> IO[bytes]:
    if not entry.flag_bits & _ENCRYPTED:
        return open_entry(file, entry)
    for password in file.collector.passwords:
        # One wrong password in 256 passes the first check, but then fails to unpack.
        with suppress(RuntimeError, BadZipFile, zlib.error, OSError, EOFError):
            with file.zip.open(entry, pwd=password.encode()) as member:
                member.read(_PROOF)
            return file.zip.open(entry, pwd=password.encode())
    raise Unreadable("it is encrypted")


def _opened(stream: IO[bytes]) -> IO[bytes]:
    return stream


def _unlabelled_name(entry: ZipInfo) -> bytes:
    """The bytes of a name that is in the code page of whoever packed it. Empty for any other."""
    name = entry.orig_filename
    return b"" if entry.flag_bits & _UTF8_NAME or name.isascii() else name.encode("cp437")


def _name(entry: ZipInfo, encoding: str) -> str:
    if not (stored := _unlabelled_name(entry)):
        return entry.filename
    # Many programs add the name in UTF-8, after the checksum of the other.
    start = entry.extra.find(b"\x01" + zlib.crc32(stored).to_bytes(4, "little"))
    if start >= 4 and entry.extra[start - 4 : start - 2] == b"up":
        size = int.from_bytes(entry.extra[start - 2 : start], "little")
        stored, encoding = entry.extra[start + 5 : start + size], "utf-8"
    return decode_as(stored, encoding)


def _is_resource_fork(name: str) -> bool:
    return name.rpartition("/")[2].startswith("._")


def _read_tar(stream: IO[bytes], out: TextCollector) -> None:
    import tarfile

    with tarfile.open(
        fileobj=stream, mode="r:" if stream.seekable() else "r|", encoding="utf-8"
    ) as tar:
        while entry := tar.next():
            # tarfile would remember every header.
            tar.members.clear()  # type: ignore[attr-defined]
            if entry.isfile() and not _is_resource_fork(entry.name):
                stored = entry.name.encode(errors="surrogateescape")
                out.write(name := decode_text(stored, default=out.job.extract.encoding))
                member = cast(IO[bytes], tar.extractfile(entry))
                if entry.issparse() or not stream.seekable():
                    # The decompressor has counted all but the holes of a sparse file.
                    member = out.limits.metered(member, counted=entry.issparse())
                    if not out.limits.allows(size=entry.size):
                        return  # Even skipping it would mean unpacking it.
                read_member(out, name, partial(_opened, member))
