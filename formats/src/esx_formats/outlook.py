"""Outlook messages. Each property is a stream of an OLE file, named for its number and type."""

from contextlib import suppress
from datetime import UTC, datetime, timedelta
from typing import Any

import esx
from esx import Parsed, decode_text, hookimpl
from esx.formats import (
    File,
    TextCollector,
    read_attachment,
)

_SENT, _DELIVERED, _CREATED = "0039", "0E06", "3007"
_SUBJECT, _SENDER, _TO, _CC, _BCC = "0037", "0C1A", "0E04", "0E03", "0E02"
_SENDER_ADDRESSES, _ADDRESSES = ("5D01", "0C1F"), ("39FE", "3003")
_TEXT_BODY, _RTF_BODY, _HTML_BODY = "1000", "1009", "1013"
_DATA, _FILE_NAMES = "3701", ("3707", "3704", "3001")
_UNICODE, _BYTES, _BINARY, _FOLDER, _TIME = "001F", "001E", "0102", "000D", "0040"


class _Folder:
    """A message, or one of its recipients or attachments."""

    def __init__(self, ole: Any, entry: Any, path: list[str]) -> None:
        self._ole, self._path = ole, path
        self._entries = {child.name.upper(): child for child in entry.kids}

    def folders(self, prefix: str) -> list["_Folder"]:
        found = (entry for name, entry in self._entries.items() if name.startswith(prefix))
        return [_Folder(self._ole, entry, [*self._path, entry.name]) for entry in found]

    def stream(self, name: str) -> bytes:
        entry = self._entries.get(name)
        return self._ole.openstream([*self._path, entry.name]).read() if entry else b""

    def data(self, number: str, kind: str = _BINARY) -> bytes:
        return self.stream(f"__SUBSTG1.0_{number}{kind}")

    def time(self, number: str) -> str | None:
        """Times have no stream of their own: they follow their tag in a table of 16-byte rows."""
        table = self.stream("__PROPERTIES_VERSION1.0")
        at = table.find(bytes.fromhex(number + _TIME)[::-1])
        if at >= 0 and at % 16 == 0:
            ticks = int.from_bytes(table[at + 8 : at + 16], "little")
            with suppress(OverflowError):
                return (datetime(1601, 1, 1, tzinfo=UTC) + timedelta(0, ticks // 10**7)).isoformat()
        return None

    def text(self, *numbers: str) -> str:
        for number in numbers:
            if wide := self.data(number, _UNICODE):
                return wide.decode("utf-16-le", "replace").rstrip("\0")
            if narrow := self.data(number, _BYTES).rstrip(b"\0"):
                # A short string has too few letters to tell its encoding by itself.
                sample = self.data(_TEXT_BODY, _BYTES)[:20_000].replace(b"\0", b"")
                if number == _TEXT_BODY or narrow.isascii():
                    sample = b""
                return decode_text(narrow + b"\n\x1a" + sample).partition("\n\x1a")[0]
        return ""


@hookimpl(trylast=True)
def parse(content: File) -> Parsed:
    _read(content, content.collector)
    return Parsed()


def _read(file: File, out: TextCollector) -> None:
    message = _Folder(file.ole, file.ole.root, [])
    file.describe(title=message.text(_SUBJECT), author=message.text(_SENDER, *_SENDER_ADDRESSES))
    file.describe(date=message.time(_SENT) or message.time(_DELIVERED) or message.time(_CREATED))
    _read_message(message, out)


def _read_message(message: _Folder, out: TextCollector) -> None:
    sender = f"{message.text(_SENDER)} {message.text(*_SENDER_ADDRESSES)}"
    recipients = " ".join(each.text(*_ADDRESSES) for each in message.folders("__RECIP"))
    shown = {"From": sender, "To": message.text(_TO), "Cc": message.text(_CC)}
    shown |= {"Bcc": message.text(_BCC), "Recipients": recipients}
    for name, value in {**shown, "Subject": message.text(_SUBJECT)}.items():
        if value.strip():
            out.write(f"{name}: {value.strip()}")
    out.write(_body(message))
    for attachment in message.folders("__ATTACH"):
        name = attachment.text(*_FILE_NAMES)
        out.write(name)
        if data := attachment.data(_DATA):
            read_attachment(out, name, data)
        for inner in attachment.folders(f"__SUBSTG1.0_{_DATA}{_FOLDER}"):
            with out.limits.inside(name) as allowed:
                if allowed:
                    _read_message(inner, out)


def _body(message: _Folder) -> str:
    if (text := message.text(_TEXT_BODY)).strip():
        return text
    if page := message.data(_HTML_BODY) or message.text(_HTML_BODY):
        return esx.html_text(esx.parse_html(page), consume=True)
    if packed := message.data(_RTF_BODY):
        from compressed_rtf import decompress

        from esx_formats.rtf import rtf_text

        return rtf_text(decompress(packed).decode("latin-1"))
    return ""
