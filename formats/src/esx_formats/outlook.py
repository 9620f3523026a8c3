"""Outlook messages. Each property is a stream of an OLE file, named for its number and type."""

from collections.abc import Iterator
from functools import cached_property
from typing import Any

from esx import Parsed, hookimpl
from esx.formats import File
from esx_formats import mapi
from esx_formats.embedded import rooted_at
from esx_formats.ole_streams import stream_of

_TABLE = "__PROPERTIES_VERSION1.0"
_INNER = f"__SUBSTG1.0_{mapi.DATA:04X}{mapi.OBJECT:04X}"


class _Folder(mapi.Item):
    def __init__(self, file: File, entry: Any, parent: "_Folder | None" = None) -> None:
        self._file, self.parent = file, parent
        self._path: list[str] = [*parent._path, entry.name] if parent else []
        self._entries = {child.name.upper(): child for child in entry.kids}

    def stored(self, number: int, kind: int) -> bytes:
        if kind not in (mapi.NUMBER, mapi.TIME):
            return self._stream(f"__SUBSTG1.0_{number:04X}{kind:04X}")
        return self._small_values.get(number << 16 | kind, b"")

    def recipients(self) -> Iterator["_Folder"]:
        return self._folders("__RECIP")

    def attachments(self) -> Iterator["_Folder"]:
        return self._folders("__ATTACH")

    def message(self) -> "_Folder | None":
        inner = next(self._folders(_INNER), None)
        return inner if inner and any(name.startswith("__") for name in inner._entries) else None

    def data(self) -> bytes:
        # A document that was dropped into the body is a folder of the message's own file.
        entry = self._entries.get(_INNER)
        return rooted_at(entry, self._file) if entry and entry.kids else super().data()

    @cached_property
    def _small_values(self) -> dict[int, bytes]:
        """These have no stream: they are rows of 16 bytes, after a header of 8, 24 or 32."""
        table = self._stream(_TABLE)
        rows = (table[at : at + 16] for at in range(len(table) % 16, len(table), 16))
        return {int.from_bytes(row[:4], "little"): row[8:] for row in rows}

    def _folders(self, prefix: str) -> Iterator["_Folder"]:
        found = (entry for name, entry in self._entries.items() if name.startswith(prefix))
        return (_Folder(self._file, entry, self) for entry in found)

    def _stream(self, name: str) -> bytes:
        entry = self._entries.get(name)
        return stream_of(self._file, *self._path, entry.name) if entry else b""


@hookimpl(trylast=True)
def parse(content: File) -> Parsed:
    message = _Folder(content, content.ole.root)
    mapi.describe(content, message)
    mapi.read_message(message, content.collector)
    return Parsed()
