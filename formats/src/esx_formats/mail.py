"""Internet mail, single or in an mbox, with its attachments."""

import re
from collections.abc import Iterator
from email.errors import HeaderParseError
from email.feedparser import BytesFeedParser
from email.header import decode_header
from email.message import Message
from typing import IO, cast

import esx
from esx import Parsed, decode_text, hookimpl
from esx.formats import (
    File,
    TextCollector,
    read_attachment,
    types,
)

_SHOWN = ("From", "To", "Cc", "Bcc", "Subject")
_CHUNK = 2**16
_ENCRYPTED = ("multipart/encrypted", "application/pkcs7-mime", "application/x-pkcs7-mime")
# Under a cap. Few mail servers accept a message this large.
_LARGEST_MESSAGE = 64 * 2**20


@hookimpl(trylast=True)
def parse(content: File) -> Parsed:
    _read(content, content.collector)
    return Parsed()


def _read(file: File, out: TextCollector) -> None:
    limit = -1 if out.remaining is None else _LARGEST_MESSAGE
    single = file.media_type == types.MAIL
    for data in [file.stream.read(limit)] if single else _split(file.stream, limit):
        cut = 0 < limit <= len(data)
        if data.startswith((b"\xff\xfe", b"\xfe\xff", b"\xef\xbb\xbf")):
            data = decode_text(data).encode()
        message = _parse(data.lstrip())
        if single:
            file.describe(title=_header(message, "Subject"), author=_header(message, "From"))
            file.describe(date=_header(message, "Date"), keywords=_header(message, "Keywords"))
        _read_message(message, out)
        if cut:
            out.truncate()


def _parse(data: bytes) -> Message:
    # Given all at once, the parser would hold several wide copies.
    parser = BytesFeedParser()
    for start in range(0, len(data), _CHUNK):
        parser.feed(data[start : start + _CHUNK])
    return parser.close()


def _split(stream: IO[bytes], limit: int) -> Iterator[bytes]:
    message, after_gap = bytearray(), False
    while line := stream.readline(2**20):
        if (after_gap and line.startswith(b"From ")) or 0 < limit <= len(message):
            yield bytes(message)
            message.clear()
        message += line
        after_gap = line.isspace()
    yield bytes(message)


def _header(message: Message, name: str) -> str:
    # The modern policy does this too, but at ten times the cost, and raises on odd addresses.
    values = [value for key, value in message.raw_items() if key.lower() == name.lower()]
    return ", ".join(_decode(value, message.get_content_charset()) for value in values)


def _decode(value: str, charset: str | None) -> str:
    text = " ".join(decode_text(value.encode(errors="surrogateescape"), charset).split())
    return re.sub(r"=\?[^?\s]+\?[bqBQ]\?[^?]*\?=(?: ?=\?[^?\s]+\?[bqBQ]\?[^?]*\?=)*", _words, text)


def _words(match: re.Match[str]) -> str:
    try:
        pieces = decode_header(match[0])
    except HeaderParseError:
        return match[0]
    return "".join(decode_text(p, label) if isinstance(p, bytes) else p for p, label in pieces)


def _read_message(message: Message, out: TextCollector) -> None:
    for name in _SHOWN:
        if value := _header(message, name):
            out.write(f"{name}: {value}")
    _read_part(message, out)


def _read_part(part: Message, out: TextCollector) -> None:
    kind = part.get_content_type()
    name = _decode(part.get_filename() or "", None)
    if kind in _ENCRYPTED and part.get_param("smime-type") != "signed-data":
        out.warn_unreadable("it is encrypted")
    elif part.is_multipart():
        children = cast(list[Message], part.get_payload())
        if kind == "multipart/alternative":
            # The last is the richest, and may have attachments of its own.
            bodies = [c for c in children if c.get_content_type() in (types.TEXT, types.HTML)]
            filled = [body for body in bodies if str(body.get_payload()).strip()]
            children = [c for c in children if c not in bodies or c in filled[-1:]]
        for child in children:
            if kind.startswith("message/"):
                with out.limits.inside(name) as allowed:
                    if allowed:
                        _read_message(child, out)
            else:
                _read_part(child, out)
    else:
        data = cast(bytes, part.get_payload(decode=True) or b"")
        charset = part.get_content_charset()
        if name or not (kind in (types.TEXT, types.HTML) or kind.startswith("multipart/")):
            out.write(name)
            # Mail programs often call any attachment plain text.
            claimed = "" if name and kind == types.TEXT else kind
            read_attachment(out, name, data, f"{claimed}; charset={charset or ''}")
        elif kind == types.HTML:
            out.write(esx.html_text(esx.parse_html(data, charset), consume=True))
        else:
            out.write(decode_text(data, charset))
