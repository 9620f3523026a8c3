"""Outlook's stores of mail, PST and OST, through libpff."""

import ctypes
import sys
from collections.abc import Iterator
from contextlib import suppress
from typing import Any

from esx import Parsed, hookimpl
from esx.formats import File, TextCollector, optional_library
from esx_formats import mapi

_INSTALL = "pip install libpff-python, or install esx with its extra [pst]"
_METHOD, _IS_MESSAGE = 0x3705, 5


class _Item(mapi.Item):
    def __init__(self, records: Any, item: Any, out: TextCollector, parent: Any = None) -> None:
        self._item, self._out, self.parent = item, out, parent
        self._entries = {(entry.entry_type, entry.value_type): entry for entry in records.entries}

    @classmethod
    def of(cls, item: Any, out: TextCollector, parent: "_Item | None" = None) -> "_Item":
        return cls(item.get_record_set(0), item, out, parent)

    def stored(self, number: int, kind: int) -> bytes:
        entry = self._entries.get((number, kind))
        return (entry.data or b"") if entry else b""

    def recipients(self) -> Iterator["_Item"]:
        table = self._item.recipients
        for records in table.record_sets if table is not None else ():
            yield _Item(records, None, self._out, self)

    def attachments(self) -> Iterator["_Item"]:
        for index in range(getattr(self._item, "number_of_attachments", 0)):
            yield _Item.of(self._item.get_attachment(index), self._out, self)

    def message(self) -> "_Item | None":
        if self.stored(_METHOD, mapi.NUMBER)[:1] != bytes([_IS_MESSAGE]):
            return None
        _load_attached_message(self._item)
        if self._item.number_of_sub_items:
            return _Item.of(self._item.get_sub_item(0), self._out, self)
        self._out.warn_unreadable("a message that is attached to another was left out")
        return None

    def data(self) -> bytes:
        if self.stored(_METHOD, mapi.NUMBER)[:1] == bytes([_IS_MESSAGE]):
            return b""
        if not (size := self._item.size) or not self._out.limits.allows(size=size):
            return b""
        self._out.limits.count_bytes(size)
        return bytes(self._item.read_buffer(size))


def _load_attached_message(attachment: Any) -> None:
    """Make the message a sub-item of its attachment, which libpff does when it is first opened.

    The Python module has no method for that, so the C function inside it is called. That takes
    the handle with which the Python object starts. A build that hides the function does nothing.
    """
    with suppress(AttributeError):
        library = ctypes.PyDLL(sys.modules["pypff"].__file__)
        handle = ctypes.c_void_p.from_address(id(attachment) + object.__basicsize__)
        message = ctypes.byref(ctypes.c_void_p())
        if library.libpff_attachment_get_item(handle, message, None) == 1:
            library.libpff_item_free(message, None)


@hookimpl(trylast=True)
def parse(content: File) -> Parsed:
    out = content.collector
    if not (pypff := optional_library(out, "pypff", _INSTALL)):
        return Parsed()
    store = pypff.file()
    store.open_file_object(content.rewound())
    try:
        # In a damaged file a folder can contain itself.
        folders, seen = [(store.root_folder, "")], set()
        while folders:
            folder, path = folders.pop()
            if folder.identifier not in seen:
                seen.add(folder.identifier)
                _read_folder(folder, path, out)
                inner = [(each, f"{path}/{each.name}".lstrip("/")) for each in folder.sub_folders]
                folders += reversed(inner)
    finally:
        store.close()
    return Parsed()


def _read_folder(folder: Any, path: str, out: TextCollector) -> None:
    out.section(heading=path)
    out.write(folder.name)
    for index in range(folder.number_of_sub_messages):
        out.limits.count_member()
        try:
            message = _Item.of(folder.get_sub_message(index), out)
            with out.member(f"{folder.name}/{message.subject}"):
                mapi.read_message(message, out)
        except OSError as error:
            if error.errno:
                raise
            out.warn_unreadable(f"a message in {path} is damaged")
