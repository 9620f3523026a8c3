"""Python's names for the numbers that Windows gives to encodings."""

import codecs

_NAMED = {
    1200: "utf-16-le", 10000: "mac-roman", 10007: "mac-cyrillic", 10029: "mac-latin2",
    20127: "ascii", 20866: "koi8-r", 21866: "koi8-u", 50220: "iso2022-jp", 51932: "euc-jp",
    51949: "euc-kr", 54936: "gb18030",
}  # fmt: skip
_OF_CHARSET = {
    0: 1252, 77: 10000, 78: 932, 79: 949, 80: 936, 81: 950, 88: 10029, 89: 10007, 128: 932,
    129: 949, 130: 1361, 134: 936, 136: 950, 161: 1253, 162: 1254, 163: 1258, 177: 1255,
    178: 1256, 186: 1257, 204: 1251, 222: 874, 238: 1250, 254: 437, 255: 850,
}  # fmt: skip


def code_page(number: int | None) -> str:
    number = (number or 1252) & 0xFFFF
    name = f"iso8859-{number - 28590}" if 28590 < number < 28606 else f"cp{number}"
    try:
        return codecs.lookup(_NAMED.get(number, name)).name
    except LookupError:
        return "cp1252"


def charset_encoding(charset: int) -> str | None:
    """The encoding of a font's character set, or None if the font leaves it open."""
    return code_page(_OF_CHARSET[charset]) if charset in _OF_CHARSET else None
