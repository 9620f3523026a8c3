"""Bytes to text, in any common encoding."""

import codecs
import re
from contextlib import suppress

_BOMS = (codecs.BOM_UTF8, codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE, codecs.BOM_UTF32_BE)
_CONTROLS = bytes({*range(32)} - {*b"\a\b\t\n\v\f\r\x1a\x1b"})
_PLAIN = bytes({*range(1, 128)} - {0x1B})
# As in browsers: text with these labels is in practice written in their supersets.
_SUPERSETS = {
    "ascii": "cp1252",
    "iso8859-1": "cp1252",
    "gb2312": "gb18030",
    "gbk": "gb18030",
    "shift_jis": "cp932",
    "euc_kr": "cp949",
}
_SOUND_PER_STRAY = 4
_WEAK_EVIDENCE = 0.05


def decode_text(data: bytes, charset: str | None = None) -> str:
    """Decode bytes. `charset` is what a header claims; without one the encoding is detected."""
    if data.startswith(_BOMS):
        charset = None
    # Most text is UTF-8, whatever its label, and proving that is far quicker than detection.
    if b"\0" not in data[:1024] and b"\x1b$" not in data and not (charset and data.isascii()):
        text = data.decode(errors="replace")
        if (strays := text.count("\ufffd")) == 0 or _is_mostly_sound(text, strays):
            return text.removeprefix("\ufeff")
    if charset:
        with suppress(LookupError, ValueError):
            name = codecs.lookup(charset).name
            return data.decode(
                _SUPERSETS.get(name, name), "strict" if name == "utf-8" else "replace"
            )
    return data.decode(_guess(data), "replace").removeprefix("\ufeff")


def header_charset(content_type: str) -> str | None:
    found = content_type and re.search(r"(?i)charset\s*=\s*[\"']?([\w.:-]+)", content_type)
    return found[1] if found else None


def declared_xml_encoding(data: bytes) -> str | None:
    """The encoding, in lower case, that an XML declaration at the start of the bytes names."""
    declared = re.match(rb"\s*<\?xml[^<>]*encoding\s*=\s*[\"']([\w.:-]+)", data)
    return ascii_label(declared[1]) if declared else None


def ascii_label(label: bytes) -> str:
    """A file whose declaration can be read as ASCII is not in UTF-16, even if it says so."""
    name = label.decode().lower()
    return "utf-8" if name.startswith("utf-16") else name


def _guess(data: bytes) -> str:
    # One accent is no evidence at all. NULs and escapes mark the wide and the 7-bit encodings.
    odd = data.translate(None, _PLAIN)
    if len(odd) == 1 and not odd.isascii():
        return "cp1252"
    import chardet

    era = chardet.EncodingEra.MODERN_WEB
    ranked = chardet.detect_all(
        data, ignore_threshold=True, encoding_era=era, prefer_superset=True, compat_names=False
    )
    best = ranked[0]["confidence"]
    # A few accents are too little evidence against by far the commonest encoding.
    close = (guess["encoding"] for guess in ranked if guess["confidence"] >= best / 4)
    if best < _WEAK_EVIDENCE and "cp1252" in close:
        return "cp1252"
    return ranked[0]["encoding"] or "utf-8"


def _is_mostly_sound(text: str, strays: int) -> bool:
    """A pasted byte or a character cut in two does not make UTF-8 another encoding."""
    sound = len(text) - len(text.encode("ascii", "ignore")) - strays
    return sound >= _SOUND_PER_STRAY * strays or (sound > 0 and "\ufffd" not in text[:-1])


def is_text(head: bytes) -> bool:
    """Whether these bytes have a byte-order mark, or next to no control characters."""
    controls = len(head) - len(head.translate(None, _CONTROLS))
    return (controls * 100 <= len(head) and b"\0" not in head) or head.startswith(_BOMS)


def clean(text: str) -> str:
    """Normalise line ends, and drop what JSON or an index would refuse."""
    if "\r" in text:
        text = text.replace("\r\n", "\n").replace("\r", "\n")
    if "\0" in text:
        text = text.replace("\0", "")
    if not text.isascii():
        try:
            text.encode()
        except UnicodeEncodeError:
            text = text.encode("utf-16", "surrogatepass").decode("utf-16", "replace")
    return text
