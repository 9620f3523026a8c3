"""winmail.dat: the wrapper (TNEF) in which Outlook sends a body and attachments."""

import struct

from esx import Parsed, hookimpl
from esx.formats import File, Unreadable
from esx_formats import mapi

_SIGNATURE = b"\x78\x9f\x3e\x22"

_NEW_ATTACHMENT, _PROPERTY_LISTS = 0x9002, (0x9003, 0x9005)
# The older attributes, and the properties that replaced them.
_ATTRIBUTES = {
    0x8004: (mapi.SUBJECT, mapi.NARROW),
    0x800C: (mapi.TEXT_BODY, mapi.NARROW),
    0x800F: (mapi.DATA, mapi.BINARY),
    0x8010: (mapi.FILE_NAME, mapi.NARROW),
    0x9007: (mapi.CODE_PAGE, mapi.NUMBER),
}
_OF_ATTACHMENT = 2
_MANY, _NAMED = 0x1000, 0x8000
_SIZED = (mapi.NARROW, mapi.WIDE, mapi.BINARY, mapi.OBJECT)
# Any other type takes four bytes.
_SIZES = {0x05: 8, 0x06: 8, 0x07: 8, 0x14: 8, mapi.TIME: 8, 0x48: 16}
_ID_SIZE = 16


class _Item(mapi.Item):
    def __init__(self, parent: mapi.Item | None = None) -> None:
        self.parent = parent
        self.properties: dict[tuple[int, int], bytes] = {}
        self.attached: list[_Item] = []
        self.damaged = False

    def stored(self, number: int, kind: int) -> bytes:
        return self.properties.get((number, kind), b"")

    def attachments(self) -> list["_Item"]:
        return self.attached

    def message(self) -> "_Item | None":
        inner = self.stored(mapi.DATA, mapi.OBJECT)[_ID_SIZE:]
        return _message(inner) if inner.startswith(_SIGNATURE) else None

    def data(self) -> bytes:
        return self.stored(mapi.DATA, mapi.OBJECT)[_ID_SIZE:] or super().data()


@hookimpl(trylast=True)
def parse(content: File) -> Parsed:
    message, out = _message(content.stream.read()), content.collector
    mapi.describe(content, message)
    mapi.read_message(message, out)
    if message.damaged:
        raise Unreadable("it is damaged")
    return Parsed()


def _message(data: bytes) -> _Item:
    message, at = _Item(), len(_SIGNATURE) + 2
    # Some senders add a line end.
    while at + 9 <= len(data):
        level, name, size = struct.unpack_from("<BH2xI", data, at)
        value, at = data[at + 9 : at + 9 + size], at + 11 + size
        message.damaged |= len(value) < size
        if name == _NEW_ATTACHMENT:
            message.attached.append(_Item(message))
        item = message.attached[-1] if level == _OF_ATTACHMENT and message.attached else message
        if name in _ATTRIBUTES:
            item.properties.setdefault(_ATTRIBUTES[name], value)
        elif name in _PROPERTY_LISTS:
            try:
                _add_properties(value, item)
            except struct.error:
                message.damaged = True
    return message


def _add_properties(data: bytes, item: _Item) -> None:
    at = 0

    def number() -> int:
        nonlocal at
        at += 4
        return int(struct.unpack_from("<I", data, at - 4)[0])

    def take(size: int) -> bytes:
        nonlocal at
        start, at = at, at + size + -size % 4
        return bytes(struct.unpack_from(f"{size}s", data, start)[0])

    for _ in range(number()):
        key, kind = divmod(number(), 0x10000)
        if key >= _NAMED:
            take(_ID_SIZE)
            take(number() if number() else 4)
        base = kind & ~_MANY
        for _ in range(number() if kind & _MANY or base in _SIZED else 1):
            item.properties[key, kind] = take(number() if base in _SIZED else _SIZES.get(base, 4))
