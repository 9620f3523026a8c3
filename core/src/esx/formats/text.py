"""Bytes to text, and text to the one form in which it is indexed."""

import codecs
import re
import unicodedata
from itertools import islice

_BOMS = (codecs.BOM_UTF8, codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE, codecs.BOM_UTF32_BE)
_ASCII = bytes(range(128))
_CONTROLS = bytes({*range(32)} - {*b"\a\b\t\n\v\f\r\x1a\x1b"})
# Python's codecs of these names lack characters that the same standard has browsers decode.
_AS_IN_BROWSERS = {"gbk": "gb18030", "euc_jp": "euc_jis_2004", "iso2022_jp": "iso2022_jp_ext"}
# Rare encodings, such as HP Roman or DOS Hebrew, would win on a few bytes by chance.
_IN_USE = """
    ascii utf-8 utf-8-sig utf-16 utf-16-be utf-16-le utf-32 utf-32-be utf-32-le big5hkscs cp932
    cp949 euc_jis_2004 gb18030 iso2022_jp_2 iso2022_jp_2004 iso2022_jp_ext iso2022_kr cp874 cp1250
    cp1251 cp1252 cp1253 cp1254 cp1255 cp1256 cp1257 cp1258 koi8-r koi8-u iso8859-2 iso8859-5
    iso8859-6 iso8859-7 cp850 cp852 cp866 mac-roman mac-cyrillic
""".split()  # noqa: SIM905
# A sentence in the right encoding scores about 0.15, and UTF-8 taken for another about 0.01.
_LEAST_CONFIDENCE, _SURE = 0.025, 0.05
_FEW_BYTES = 3
_WORDS_SEEN, _WORDS_JUDGED, _LONGEST_WORD = 2000, 100, 20
# A byte that is no UTF-8 is nearly always Windows-1252: pasted in, or under a wrong label.
_STRAY_BYTES = {0xDC00 + n: bytes([n]).decode("cp1252", "replace") for n in range(0x80, 0x100)}
_DECLARED_IN_HTML = (
    rb"(?i)<(?:meta[^<>]{1,200}?charset|\?xml[^<>]{1,50}?encoding)\s*=\s*[\"']?\s*([\w.:-]+)"
)
# Soft hyphens and word joiners, which nobody sees; then the ligatures, letter shapes and radicals
# that fonts use in place of the letters that people type. A server's tokenizer keeps them all.
_UNSEEN = "\xad\u2060\ufeff"
_SHAPES = "\u0132\u0133\u2f00-\u2fd5\ufb00-\ufdfb\ufe70-\ufefc"
_NOT_TYPED = re.compile(f"[{_UNSEEN}{_SHAPES}](?:(?<=\xad)\n)?")
# It ends before ASCII or an ideograph if it can, where nothing composes.
_PIECE = re.compile(r"(?s).{1,1000}[^\0-\x7f\u3000-\u3002\u4e00-\u9fff]{0,1000}")


def decode_text(data: bytes, charset: str | None = None, default: str | None = None) -> str:
    """Decode bytes. `charset` is what a header claims, and `default` replaces detection."""
    return decode_as(data, encoding_of(data, charset, default)).removeprefix("\ufeff")


def decode_as(data: bytes, codec: str) -> str:
    """Decode bytes with the codec that `encoding_of` gave for them, or for more like them."""
    try:
        return data.decode(codec, "strict" if codec == "utf-8" else "replace")
    except UnicodeDecodeError:
        return data.decode(errors="surrogateescape").translate(_STRAY_BYTES)


def may_be_garbled(data: bytes, text: str, charset: str | None, default: str | None) -> bool:
    """Whether the user should hear that `decode_text` may have given wrong letters."""
    if text.isascii() or _is_utf8(data):
        return False
    if "\ufffd" in text:
        return True
    if default or charset:
        return not default and codec_for(charset) == "utf-8" and not data.startswith(_BOMS)
    if b"\0" in data or data.isascii():
        return False
    sound = data.decode(errors="ignore")
    strays = len(data) - len(sound.encode())
    letters = len(sound) - len(sound.encode("ascii", "ignore"))
    guess, confidence = _guess(data)
    if confidence < _LEAST_CONFIDENCE:
        # It was read as UTF-8, in which a few letters may be sound by chance.
        in_doubt = strays > max(letters, 1)
    else:
        in_doubt = confidence < _SURE or strays <= max(letters, _FEW_BYTES)
    return in_doubt and decode_as(data, guess) != decode_as(data, "utf-8")


def mixes_utf16(data: bytes) -> bool:
    """Whether lines end both in UTF-16 and not, as when PowerShell and cmd add to one log."""
    if b"\0" not in data or b"\r\0\n" not in data:
        return False
    return re.search(rb"\r\n(?<=[ -\xff]{2}\r\n)", data) is not None


def encoding_of(data: bytes, charset: str | None = None, default: str | None = None) -> str:
    """The name of the codec that `decode_text` uses."""
    named = codec_for(charset)
    if default and named in (None, "utf-8"):
        # UTF-8 is what servers and editors claim when they do not know.
        named = codec_for(default)
        if named and named.startswith(("utf-16", "utf-32")) and is_text(data) and _is_utf8(data):
            # The plain files beside the wide ones.
            named = None
    if data.startswith(_BOMS):
        named = None
    if _is_utf8(data) and not (named and data.isascii()):
        return "utf-8"
    if named:
        return named
    guess, confidence = _guess(data)
    return guess if confidence >= _LEAST_CONFIDENCE else "utf-8"


def _guess(data: bytes) -> tuple[str, float]:
    import chardet

    found = chardet.detect(
        data if _is_wide_or_escaped(data) else _telling_words(data),
        max_bytes=len(data),
        include_encodings=_IN_USE,
        prefer_superset=True,
        compat_names=False,
    )
    return found["encoding"] or "utf-8", found["confidence"]


def _telling_words(data: bytes) -> bytes:
    """The words with the most bytes that are not ASCII, a line each.

    Given all the text, chardet would judge the English around a Russian sentence, and rule out
    UTF-8 for one stray byte. A letter alone tells nothing: Italian "è" is Russian "и".
    """
    words = (
        data[max(rest.start() - _LONGEST_WORD, 0) : rest.start() + 1].split()[-1] + rest[1]
        for rest in islice(re.finditer(rb"[\x80-\xff](\S*)", data), _WORDS_SEEN)
    )
    distinct = [word for word in dict.fromkeys(words) if len(word) > 1]
    distinct.sort(key=lambda word: -len(word.translate(None, _ASCII)))
    return b"\n".join(distinct[:_WORDS_JUDGED])


def _is_utf8(data: bytes) -> bool:
    try:
        data.decode()
    except UnicodeDecodeError:
        return False
    return not _is_wide_or_escaped(data)


def _is_wide_or_escaped(data: bytes) -> bool:
    """UTF-16 and ISO-2022 can be valid UTF-8 too, but have NULs or escapes."""
    # One byte is found many times faster than two.
    return b"\0" in data[:1024] or (b"\x1b" in data and b"\x1b$" in data)


def codec_for(label: str | None) -> str | None:
    """The codec that a browser uses for a label; for one that browsers lack, Python's."""
    if not label:
        return None
    import webencodings

    known = webencodings.lookup(label)
    try:
        # Browsers refuse to read a few encodings that mail still uses.
        name = known.codec_info.name if known and known.name != "replacement" else label
        b"\xff".decode(name, "replace")
    except (LookupError, ValueError):
        return None
    return _AS_IN_BROWSERS.get(name, codecs.lookup(name).name)


def header_charset(content_type: str) -> str | None:
    found = content_type and re.search(r"(?i)charset\s*=\s*[\"']?([\w.:-]+)", content_type)
    return found[1] if found else None


def html_charset(data: bytes, content_type: str = "") -> str | None:
    """The encoding that a page's Content-Type header names, or else the page itself."""
    if charset := header_charset(content_type):
        return charset
    declared = re.search(_DECLARED_IN_HTML, data[:4096])
    return ascii_label(declared[1]) if declared else None


def declared_xml_encoding(data: bytes) -> str | None:
    """The encoding, in lower case, that an XML declaration at the start of the bytes names."""
    declared = re.match(rb"\s*<\?xml[^<>]*encoding\s*=\s*[\"']([\w.:-]+)", data)
    return ascii_label(declared[1]) if declared else None


def ascii_label(label: bytes) -> str:
    """A file whose declaration can be read as ASCII is not in UTF-16, even if it says so."""
    name = label.decode().lower()
    return "utf-8" if name.startswith("utf-16") else name


def is_text(head: bytes) -> bool:
    """Whether these bytes have a byte-order mark, or next to no control characters."""
    controls = len(head) - len(head.translate(None, _CONTROLS))
    return (controls * 100 <= len(head) and b"\0" not in head) or head.startswith(_BOMS)


def with_plain_line_ends(text: str) -> str:
    return text.replace("\r\n", "\n").replace("\r", "\n") if "\r" in text else text


def clean(text: str) -> str:
    """Normalise line ends and letters, and drop what JSON or an index would refuse."""
    text = with_plain_line_ends(text)
    if "\0" in text:
        text = text.replace("\0", "")
    if text.isascii():
        return text
    try:
        text.encode()
    except UnicodeEncodeError:
        text = text.encode("utf-16", "surrogatepass").decode("utf-16", "replace")
    return as_typed(text)


def as_typed(text: str) -> str:
    """The text as a person would type it in a query: composed (NFC), and in plain letters."""
    if text.isascii():
        return text
    # In the Latin script few characters can be at fault, and it is far quicker to check just those.
    others = text.encode(errors="surrogatepass").translate(None, _ASCII)
    if len(others) < len(text) and _are_typed(others.decode(errors="surrogatepass")):
        return text
    text = _NOT_TYPED.sub(_typed, text)
    # Sorting a run of combining marks takes quadratic time, so a long text goes in pieces.
    return "".join(unicodedata.normalize("NFC", piece) for piece in _PIECE.findall(text))


def _are_typed(characters: str) -> bool:
    """Whether these stay as they are, whatever ASCII stands between them."""
    if _NOT_TYPED.search(characters) or any(map(unicodedata.combining, characters)):
        return False
    return unicodedata.is_normalized("NFC", characters)


def _typed(found: re.Match[str]) -> str:
    return "" if found[0][0] in _UNSEEN else unicodedata.normalize("NFKC", found[0])
