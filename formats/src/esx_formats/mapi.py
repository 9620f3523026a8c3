"""A message as Outlook stores it, in numbered properties: in a .msg file, a PST or winmail.dat."""

import io
from abc import ABC, abstractmethod
from collections.abc import Iterable

import esx
from esx.formats import File, TextCollector, decode_as, encoding_of, read_attachment, types
from esx_formats.code_pages import code_page
from esx_formats.file_times import file_time

#: The types of a property's value.
NUMBER, OBJECT, NARROW, WIDE, TIME, BINARY = 0x03, 0x0D, 0x1E, 0x1F, 0x40, 0x102
SUBJECT, TEXT_BODY, DATA, FILE_NAME, CODE_PAGE = 0x37, 0x1000, 0x3701, 0x3704, 0x3FFD

# When it was sent, delivered and made.
_TIMES = (0x39, 0xE06, 0x3007)
_SENDER, _SENDER_ADDRESSES, _ADDRESSES = 0xC1A, (0x5D01, 0xC1F), (0x39FE, 0x3003)
_RECIPIENTS = {"To": 0xE04, "Cc": 0xE03, "Bcc": 0xE02}
_RTF_BODY, _HTML_BODY, _HTML_CODE_PAGE = 0x1009, 0x1013, 0x3FDE
_NAMES, _MEDIA_TYPE = (0x3707, FILE_NAME, 0x3001), 0x370E
# A contact's company, job, address and telephone numbers.
_OF_CONTACT = (0x3A16, 0x3A17, 0x3A15, 0x3A08, 0x3A09, 0x3A1C)
_SAMPLE = 20_000


class Item(ABC):
    """A message, or one of its recipients or attachments. `parent` is the item that holds it."""

    parent: "Item | None" = None

    @abstractmethod
    def stored(self, number: int, kind: int) -> bytes:
        """A property's bytes. Empty if it has none of this type."""

    def recipients(self) -> Iterable["Item"]:
        return ()

    def attachments(self) -> Iterable["Item"]:
        return ()

    def message(self) -> "Item | None":
        """The message that an attachment is, if it is one."""
        return None

    def data(self) -> bytes:
        """The file that an attachment is."""
        return self.stored(DATA, BINARY)

    def text(self, *numbers: int) -> str:
        """The first of these properties that is there."""
        for number in numbers:
            if wide := self.stored(number, WIDE):
                return wide.decode("utf-16-le", "replace").rstrip("\0")
            if narrow := self.stored(number, NARROW).rstrip(b"\0"):
                return decode_as(narrow, "ascii" if narrow.isascii() else self._encoding(narrow))
        return ""

    def encoding(self, number: int) -> str | None:
        page = int.from_bytes(self.stored(number, NUMBER)[:4], "little")
        if not page and self.parent:
            return self.parent.encoding(number)
        return code_page(page) if page else None

    @property
    def subject(self) -> str:
        subject = self.text(SUBJECT)
        # In a PST, two characters may first tell the length of a prefix such as "RE: ".
        return subject[2:] if subject.startswith("\x01") else subject

    def _encoding(self, text: bytes) -> str:
        # A short string has too few letters to tell its encoding by itself.
        body = (self.parent or self).stored(TEXT_BODY, NARROW)[:_SAMPLE].replace(b"\0", b"")
        return encoding_of(text + b"\n" + body, self.encoding(CODE_PAGE))


def describe(file: File, message: Item) -> None:
    file.describe(title=message.subject, author=message.text(_SENDER, *_SENDER_ADDRESSES))
    for number in _TIMES:
        file.describe(date=file_time(message.stored(number, TIME)))


def read_message(message: Item, out: TextCollector, *, headers: bool = True) -> None:
    if headers:
        _read_headers(message, out)
    _read_body(message, out)
    for attachment in message.attachments():
        name, kind = attachment.text(*_NAMES), attachment.text(_MEDIA_TYPE).lower()
        if inner := attachment.message():
            out.limits.count_member()
            with out.limits.inside(name) as allowed, out.member(name or inner.subject):
                out.write(name)
                if allowed:
                    read_message(inner, out)
        elif kind == "multipart/signed":
            # The body and the attachments of a signed message are kept as they arrived.
            read_attachment(out, "", attachment.data(), types.MAIL)
        else:
            name = "" if name == "smime.p7m" else name
            out.write(name)
            if data := attachment.data():
                read_attachment(out, name, data)


def _read_headers(message: Item, out: TextCollector) -> None:
    shown = {"From": f"{message.text(_SENDER)} {message.text(*_SENDER_ADDRESSES)}"}
    shown |= {name: message.text(number) for name, number in _RECIPIENTS.items()}
    shown["Recipients"] = " ".join(each.text(*_ADDRESSES) for each in message.recipients())
    for name, value in {**shown, "Subject": message.subject}.items():
        if value.strip():
            out.write(f"{name}: {value.strip()}")
    for number in _OF_CONTACT:
        out.write(message.text(number))


def _read_body(message: Item, out: TextCollector) -> None:
    if (text := message.text(TEXT_BODY)).strip():
        out.write(text)
    elif page := message.stored(_HTML_BODY, BINARY) or message.text(_HTML_BODY):
        tree = esx.parse_html(page, message.encoding(_HTML_CODE_PAGE))
        out.write(esx.html_text(tree, consume=True))
    elif packed := message.stored(_RTF_BODY, BINARY):
        from compressed_rtf import decompress

        from esx_formats.rtf import read_rtf

        try:
            source = decompress(packed)
        except Exception:  # It raises no class of its own.
            out.warn_unreadable("its body is damaged")
        else:
            read_rtf(io.BytesIO(source), out)
