"""Internet mail, single or in an mbox, with its attachments."""

import binascii
import re
from collections.abc import Iterator
from contextlib import nullcontext, suppress
from email.errors import HeaderParseError
from email.feedparser import BytesFeedParser
from email.header import decode_header
from email.message import Message
from email.policy import Compat32
from typing import IO, cast

import esx
from esx import Parsed, decode_text, hookimpl
from esx.formats import (
    File,
    TextCollector,
    html_charset,
    read_attachment,
    types,
)

_SHOWN = ("From", "To", "Cc", "Bcc", "Subject")
_CHUNK = 2**16
_SIGNATURES = ("application/pkcs7-signature", "application/x-pkcs7-signature")
_WITHOUT_TEXT = (*_SIGNATURES, "application/pgp-signature", "application/applefile")
# These hold only fields: who was not reached and why, or who has read the message.
_REPORTS = ("delivery-status", "disposition-notification", "feedback-report")
_SEPARATOR = rb"From (?:\S*+\s*+\Z|.{0,300}\d:\d\d)"
_HEADER_LINE = rb"[!-9;-~]++:|[ \t]++\S|>From "
_MAIL_HEADER = rb"(?i)(?:from|received|return-path|message-id|subject|content-type|x-[\w-]++):"
_APPLE_FLAGS = rb"(?s)(?:<\?xml[^<]*+(?:<!DOCTYPE plist[^<]*+)?)?<plist\b(?:(?!<plist\b).)*+\Z"
_CODING = "content-transfer-encoding"
# After Base64: a rule, or a line with several words.
_FOOTER = rb"\n(?=--|__|\*\*|\S{1,30}+ \S{1,30}+ \S)"
# Copies of the body for Gmail and for a watch.
_OTHER_BODIES = ("text/x-amp-html", "text/watch-html")
_UUENCODED = r"(?m)^begin [0-7]{3,4} (.+)\n((?:[ -`]++\n)++)end$"
# Thunderbird only flags a message that is deleted or moved, until its folder is compacted.
_EXPUNGED = r"(?i)[\da-f]{3}[89a-f]"
# Under a cap. Few mail servers accept a message this large.
_LARGEST_MESSAGE = 64 * 2**20


class _AsWritten(Compat32):
    """The default spoils 8-bit file names, and takes "base64 " for an unknown encoding."""

    def header_fetch_parse(self, name: str, value: str) -> str:
        return value.strip()


@hookimpl(trylast=True)
def parse(content: File) -> Parsed:
    _read(content, content.collector)
    return Parsed()


def _read(file: File, out: TextCollector) -> None:
    limit = -1 if out.remaining is None else _LARGEST_MESSAGE
    single = file.media_type != types.MBOX
    for data in [file.stream.read(limit)] if single else _split(file.stream, limit):
        cut = 0 < limit <= len(data)
        if data.startswith((b"\xff\xfe", b"\xfe\xff", b"\xef\xbb\xbf")):
            data = decode_text(data).encode()
        if file.media_type == types.EMLX:
            # Apple Mail puts the message's size before it, and its own flags after it. The size
            # is wrong once line ends have been converted.
            flags = re.search(_APPLE_FLAGS, data[-_CHUNK:])
            data = data[: -len(flags[0]) if flags else None].lstrip().lstrip(b"0123456789")
        message = _parse(data.lstrip())
        if not single and re.fullmatch(_EXPUNGED, _header(message, "X-Mozilla-Status")):
            continue
        if single:
            file.describe(title=_header(message, "Subject"), author=_header(message, "From"))
            file.describe(date=_header(message, "Date"), keywords=_header(message, "Keywords"))
        with nullcontext() if single else out.member(_header(message, "Subject") or "(no subject)"):
            _read_message(message, out)
        if cut:
            out.truncate()


def _parse(data: bytes) -> Message:
    # Given all at once, the parser would hold several wide copies.
    parser = BytesFeedParser(policy=_AsWritten())
    for start in range(0, len(data), _CHUNK):
        parser.feed(data[start : start + _CHUNK])
    return parser.close()


def _split(stream: IO[bytes], limit: int) -> Iterator[bytes]:
    """Some programs leave a "From " in the text as it is, so a mail's headers must follow it."""
    message = bytearray()
    # Where the next message starts, if they do.
    start = 0
    while line := stream.readline(2**20):
        if 0 < limit <= len(message):
            yield bytes(message)
            message.clear()
            start = 0
        if line.startswith(b"From ") and re.match(_SEPARATOR, line):
            start = len(message)
        elif start and re.match(_MAIL_HEADER, line):
            yield bytes(memoryview(message)[:start])
            del message[:start]
            start = 0
        elif start and not re.match(_HEADER_LINE, line):
            start = 0
        # A line of the text that starts with "From " has been given a ">".
        message += line[1:] if line.startswith(b">") and re.match(b">+From ", line) else line
    yield bytes(message)


def _header(message: Message, name: str) -> str:
    # The modern policy does this too, but at ten times the cost, and raises on odd addresses.
    values = [value for key, value in message.raw_items() if key.lower() == name.lower()]
    charset = message.get_content_charset() if values else None
    return ", ".join(_decode(value, charset) for value in values)


def _decode(value: str, charset: str | None) -> str:
    # The body's charset is a hint for raw bytes, and no more: it may be UTF-16.
    if not value.isascii() or "\x1b" in value:
        value = decode_text(value.encode(errors="surrogateescape"), charset)
    text = " ".join(value.split())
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


def _read_part(part: Message, out: TextCollector) -> bool:
    """Gives whether the part had a body with words in it."""
    kind = part.get_content_type()
    name = _decode(part.get_filename() or "", None)
    if kind == "multipart/encrypted" or "enveloped" in str(part.get_param("smime-type")).lower():
        out.warn_unreadable("it is encrypted", "only its recipient's key opens it")
    elif part.is_multipart():
        children = cast(list[Message], part.get_payload())
        if kind == "multipart/alternative":
            return _read_alternatives(children, out)
        if not kind.startswith("message/"):
            return sum(_read_part(child, out) for child in children) > 0
        for child in children:
            if kind.endswith(_REPORTS):
                out.write("\n".join(f"{key}: {_decode(said, None)}" for key, said in child.items()))
                _read_part(child, out)
            else:
                _read_forwarded(child, name, part, out)
    elif kind not in _WITHOUT_TEXT:
        data = _decoded(part)
        charset = part.get_content_charset()
        if name or not (kind in (types.TEXT, types.HTML) or kind.startswith("multipart/")):
            # These wrap the message itself, and no mail program shows their names.
            name = "" if name.lower() in ("smime.p7m", "winmail.dat") else name
            out.write(name)
            # Mail programs often call any attachment plain text.
            claimed = "" if name and kind == types.TEXT else kind
            read_attachment(out, name, data, f"{claimed}; charset={charset or ''}")
        elif kind == types.HTML:
            # Mail is often made from XML, and its `<title/>` would swallow the body.
            page = out.decode(data, charset or html_charset(data))
            tree = esx.parse_html(page, content_type=types.XHTML)
            out.write(text := esx.html_text(tree, consume=True))
            return bool(text.strip())
        else:
            _read_plain(text := out.decode(data, charset), part, out)
            return bool(text.strip())
    return False


def _decoded(part: Message) -> bytes:
    """A part's bytes. A server on the way may have padded a text's lines, or added a footer."""
    coding = str(part.get(_CODING)).lower()
    if coding in ("base64", "quoted-printable") and part.get_content_maintype() == "text":
        # Without the header, the library gives the bytes as they came.
        del part[_CODING]
        data = cast(bytes, part.get_payload(decode=True) or b"")
        part[_CODING] = coding
        if coding == "quoted-printable":
            return binascii.a2b_qp(re.sub(rb"=[ \t]++(?=\r?\n)", b"=", data))
        # The library stops at the first padding, and takes a footer for more of the code.
        code, *footer = re.split(_FOOTER, data, maxsplit=1)
        with suppress(binascii.Error):
            pieces = [binascii.a2b_base64(each) for each in re.findall(rb"[^=]++=*+", code)]
            return b"\n".join([b"".join(pieces), *footer])
    return cast(bytes, part.get_payload(decode=True) or b"")


def _read_alternatives(alternatives: list[Message], out: TextCollector) -> bool:
    """One body: the last that has words, which is the richest. Others may hold attachments."""
    had_body = False
    others = [each for each in alternatives if not _is_body(each) and not each.is_multipart()]
    for each in reversed(alternatives):
        if each.is_multipart() or (_is_body(each) and not had_body):
            had_body |= _read_part(each, out)
    for each in others:
        if not (had_body and each.get_content_type() in _OTHER_BODIES):
            _read_part(each, out)
    return had_body


def _is_body(part: Message) -> bool:
    is_attached = part.get_filename() or part.get_content_disposition() == "attachment"
    return part.get_content_type() in (types.TEXT, types.HTML) and not is_attached


def _read_forwarded(message: Message, name: str, holder: Message, out: TextCollector) -> None:
    encoded = str(holder.get(_CODING)).strip().lower() == "base64"
    if encoded and not message.keys():
        # The standard forbids it, so the parser has taken the Base64 for a body.
        message = _parse(binascii.a2b_base64(f"{message.get_payload()}=="))
    with out.limits.inside(name) as allowed, out.member(name or _header(message, "Subject")):
        out.write(name)
        if allowed:
            _read_message(message, out)


def _read_plain(text: str, part: Message, out: TextCollector) -> None:
    text = text.replace("\r\n", "\n").replace("\r", "\n")
    if str(part.get_param("format")).lower() == "flowed":
        text = _unflowed(text, delete_space=str(part.get_param("delsp")).lower() == "yes")
    # Before MIME, files were attached inside the text.
    pieces = re.split(_UUENCODED, text) if "\nend" in text else [text]
    out.write("".join(pieces[::3]))
    for name, lines in zip(pieces[1::3], pieces[2::3], strict=True):
        out.write(name)
        try:
            read_attachment(out, name, b"".join(map(binascii.a2b_uu, lines.splitlines())))
        except binascii.Error:
            out.warn_unreadable(f"{name} is damaged")


def _unflowed(text: str, *, delete_space: bool) -> str:
    """Join the lines that the sender's program broke, which end in a space (RFC 3676)."""
    pieces: list[str] = []
    open_depth = None
    for line in text.split("\n"):
        depth = len(line) - len(line.lstrip(">"))
        line = line[depth:].removeprefix(" ")
        if depth != open_depth or line == "-- ":
            pieces.append("\n" * bool(pieces) + ">" * depth + " " * bool(depth))
        flows = line.endswith(" ") and line != "-- "
        pieces.append(line[:-1] if flows and delete_space else line)
        open_depth = depth if flows else None
    return "".join(pieces)
