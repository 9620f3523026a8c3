"""Files that were dropped into a document as OLE objects."""

import re

from esx.formats import types
from esx.formats.file import File, Unreadable
from esx.formats.reading import Reading
from esx.formats.text import is_text

_WHOLE_FILES = ("package", "contents", "package_stream")
_WRAPPED_FILE = "\x01ole10native"
# A wrapper puts the file's name and paths before its bytes.
_WRAPPER_SIZE = 2048
_SIGNATURES = rb"%PDF-|PK\x03\x04|\xd0\xcf\x11\xe0|\{\\rtf"
_LABEL = rb"[^\0-\x1f\\/]{1,200}\.\w{2,5}(?=\0)"


def read(file: File, out: Reading) -> None:
    """Read an OLE file that is no document itself."""
    if file.ole.exists("EncryptedPackage"):
        out.unreadable("it is encrypted")
    elif not read_objects(file, out):
        raise Unreadable(f"no reader for {file.media_type}")


def read_objects(file: File, out: Reading) -> bool:
    """Read each embedded file, and say whether there was one."""
    found = False
    for path in file.ole.listdir():
        name = path[-1].lower()
        if name == _WRAPPED_FILE or name in _WHOLE_FILES:
            found |= read_wrapped(file.ole.openstream(path).read(), out, name == _WRAPPED_FILE)
    return found


def read_wrapped(data: bytes, out: Reading, labelled: bool = True) -> bool:
    """Find a file by its signature, or a text file as the longest run without a NUL."""
    label = re.search(_LABEL, data[:_WRAPPER_SIZE]) if labelled else None
    name = label[0].decode("cp1252", "replace") if label else ""
    out.write(name)
    if signature := re.search(_SIGNATURES, data[:_WRAPPER_SIZE]):
        out.attachment(name, data[signature.start() :])
        return True
    if types.reader(types.by_name(name)) in ("text", "html", "xml", "mail"):
        text = max(data.split(b"\0"), key=len)
        if is_text(text):
            out.attachment(name, text)
    return bool(signature or name)
