"""Files that were dropped into a document as OLE objects."""

import re
import zlib
from contextlib import suppress
from typing import Any

from esx import Parsed, hookimpl
from esx.formats import (
    File,
    TextCollector,
    Unreadable,
    is_text,
    read_attachment,
    types,
)
from esx_formats.ole_streams import stream_of

_WHOLE_FILES = ("package", "contents", "package_stream")
_DOCUMENTS = ("worddocument", "workbook", "powerpoint document")
_ROOT_CHILD = 76
_DEFLATED_OBJECT = rb"(?s)\x11\x10(?<=\x10\x00..)(....)(....)(?=[\x48\x58\x68\x78])"
_WRAPPED_FILE = "\x01ole10native"
# A wrapper puts the file's name and paths before its bytes.
_WRAPPER_SIZE = 2048
_SIGNATURES = rb"%PDF-|PK\x03\x04|\xd0\xcf\x11\xe0|\{\\rtf"
# As Windows' packager writes it: the kind "embedded", a temporary path, and the file's size.
_STORED_FILE = rb"(?s)\0\0\0\x03\0..\0\0[^\0]++\0(....)"
_LABEL = rb"[^\0-\x1f\\/]{1,200}\.\w{2,5}(?=\0)"


@hookimpl(trylast=True)
def parse(content: File) -> Parsed:
    _read(content, content.collector)
    return Parsed()


def _read(file: File, out: TextCollector) -> None:
    """Read an OLE file that is no document itself."""
    if is_encrypted_package(file):
        read_encrypted_package(file)
    elif not read_objects(file, out):
        raise Unreadable(f"no reader for {file.media_type}")


def is_encrypted_package(file: File) -> bool:
    """An encrypted docx, xlsx or pptx is an OLE file, whatever its name."""
    return "ole" in vars(file) and bool(file.ole.exists("EncryptedPackage"))


def read_encrypted_package(file: File) -> None:
    from esx_formats import ooxml

    try:
        ooxml.parse(file)
    except Unreadable as error:
        # Raised, it would count as an OLE file of an unknown kind, which gets no warning.
        file.collector.warn_unreadable(str(error))


def read_objects(file: File, out: TextCollector) -> bool:
    """Read each embedded file, and say whether there was one."""
    found = False
    # In a damaged file a folder can contain itself.
    folders, seen = [(file.ole.root, list[str]())], {file.ole.root.sid}
    for folder, path in folders:
        if path and any(entry.name.lower() in _DOCUMENTS for entry in folder.kids):
            read_attachment(out, "", rooted_at(folder, file))
            found = True
            continue
        for entry in folder.kids:
            name, place = entry.name.lower(), [*path, entry.name]
            if entry.kids and entry.sid not in seen:
                seen.add(entry.sid)
                folders.append((entry, place))
            elif entry.size and (name == _WRAPPED_FILE or name in _WHOLE_FILES):
                data = stream_of(file, *place)
                found |= read_wrapped(data, out, labelled=name == _WRAPPED_FILE)
    return found


def read_slide_objects(slides: bytes, out: TextCollector) -> None:
    """PowerPoint keeps each object as a whole OLE file, deflated."""
    for match in re.finditer(_DEFLATED_OBJECT, slides):
        packed = memoryview(slides)[match.end() :][: int.from_bytes(match[1], "little")]
        if out.limits.allows(size=(size := int.from_bytes(match[2], "little"))):
            with suppress(zlib.error):
                data = zlib.decompressobj().decompress(packed, size + 1)
                out.limits.count_bytes(len(data))
                read_attachment(out, "", data)


def rooted_at(folder: Any, file: File) -> bytes:
    """Libraries open only a file's top document, so make a copy with this one on top."""
    data = file.rewound().read()
    at = (file.ole.first_dir_sector + 1) * file.ole.sectorsize + _ROOT_CHILD
    return b"".join((data[:at], folder.sid_child.to_bytes(4, "little"), data[at + 4 :]))


def read_wrapped(data: bytes, out: TextCollector, *, labelled: bool = True) -> bool:
    """Find a file by its stated size or its signature, or text as the longest run without a NUL."""
    label = re.search(_LABEL, data[:_WRAPPER_SIZE]) if labelled else None
    name = label[0].decode("cp1252", "replace") if label else ""
    out.write(name)
    if labelled and (stored := re.search(_STORED_FILE, data[:_WRAPPER_SIZE])):
        size = int.from_bytes(stored[1], "little")
        read_attachment(out, name, data[stored.end() : stored.end() + size])
        return True
    if signature := re.search(_SIGNATURES, data[:_WRAPPER_SIZE]):
        read_attachment(out, name, data[signature.start() :])
        return True
    if types.family(types.by_name(name)) in ("text", "html", "xml", "mail"):
        text = max(data.split(b"\0"), key=len)
        if is_text(text):
            read_attachment(out, name, text)
    return bool(signature or name)
