"""How a file of Word 97 to 2003 stores its text and the properties of that text ([MS-DOC]).

The text lies in pieces, anywhere in the main stream. Properties belong to stretches of that stream,
and the tables that say where everything is are in a second stream.
"""

import struct
from bisect import bisect_right
from collections.abc import Callable, Iterator
from contextlib import suppress
from functools import cached_property
from itertools import accumulate
from typing import NamedTuple

from esx.formats import Unreadable
from esx_formats.word_art import word_art
from esx_formats.word_fields import chosen
from esx_formats.word_lists import Level, List

#: How the main stream starts. Word 6 and 95 have other numbers.
SIGNATURE = b"\xec\xa5"
#: The value of each property, by its code.
Properties = dict[int, bytes]

#: Tables, by their place in the file's header.
RUNS, PARAGRAPHS = 12, 13
_STYLES, _COMMENTS, _COMMENT_STARTS, _FONTS, _PIECES, _AUTHORS = 1, 4, 5, 15, 33, 36
_BOOKMARKS, _BOOKMARK_STARTS, _SHAPES, _LISTS, _LIST_USES = 21, 22, 50, 73, 74
_PLACES, _LENGTHS = 154, 76
_PAGE = 512
_ENCRYPTED = 0x100
_NARROW = 0x40000000
_VALUE_SIZES = (1, 1, 2, 4, 2, 2, 0, 3)
CELL_EDGES, OUTLINE_LEVEL = 0xD608, 0x2640
# The properties that do not fit their page are in a third stream.
_ELSEWHERE = (0x6646, 0x646B)
# After a quick save a piece may have one property of its own, under a short code.
_SHORT_CODES = {0x0C: 0x260A, 0x18: 0x2416, 0x19: 0x2417, 0x41: 0x0800, 0x5C: 0x083C, 0x68: 0x2A48}
_HEADING_STYLES = (*range(1, 10), 62)
_DEEPEST_STYLE = 20
_FIELD_HEADER, _DROP_DOWN = 72, 2
_KINDS = {
    1: "upperRoman", 2: "lowerRoman", 3: "upperLetter", 4: "lowerLetter", 22: "decimalZero",
    23: "bullet", 255: "none", 18: "decimalEnclosedCircle", 28: "decimalEnclosedCircleChinese",
    24: "ganada", 30: "ideographTraditional", 58: "russianLower", 59: "russianUpper",
    **dict.fromkeys((11, 33, 35, 37, 39), "chineseCounting"),
}  # fmt: skip
_PLACEHOLDERS = {level: f"%{level + 1}" for level in range(9)}


class _Piece(NamedTuple):
    start: int
    length: int
    offset: int
    width: int
    properties: bytes


class WordFile:
    """`stream` gives a stream of the OLE file by its name."""

    def __init__(self, main: bytes, stream: Callable[[str], bytes]) -> None:
        flags = _number(main, 10)
        if flags & _ENCRYPTED:
            raise Unreadable("it is encrypted")
        self._main, self._stream = main, stream
        self._tables = stream(f"{flags >> 9 & 1}Table")
        self._pieces = list(self._read_pieces())
        self._known_styles: dict[int, Properties] = {}
        #: Where the body, footnotes, margins, macros, comments, endnotes and text boxes end.
        self.ends = list(accumulate(struct.unpack_from("<8I", main, _LENGTHS)))

    def text(self) -> str:
        """All the text, with an item for each UTF-16 unit, since positions count those."""
        texts = []
        for piece in self._pieces:
            size = piece.length * piece.width
            data = self._main[piece.offset : piece.offset + size].ljust(size, b"\0")
            text = data.decode("cp1252" if piece.width == 1 else "utf-16-le", "replace")
            if len(text) != piece.length:
                text = "".join(map(chr, struct.unpack(f"<{piece.length}H", data)))
            texts.append(text)
        return "".join(texts)

    def stretches(self, table: int) -> Iterator[tuple[int, bytes]]:
        """Where in the text each of the `RUNS` or `PARAGRAPHS` ends, and its packed properties."""
        ends, packed = self._read_pages(table)
        for start, length, offset, width, own in self._pieces:
            first = bisect_right(ends, offset)
            last = bisect_right(ends, offset + length * width - 1)
            for end, properties in zip(ends[first:last], packed[first:last], strict=True):
                yield start + (end - offset) // width, properties + own
            yield start + length, (packed[last] if last < len(packed) else b"\0\0") + own

    def properties(self, packed: bytes) -> Properties:
        found = _unpacked(packed)
        for code in _ELSEWHERE:
            if code in found:
                at = _number(found[code], size=4)
                found |= _unpacked(self._data[at + 2 : at + 2 + _number(self._data, at)])
        return found

    def style(self, number: int, depth: int = 0) -> Properties:
        """A style's properties, with those that it inherits."""
        if number not in self._known_styles:
            own, base = self._own_style(number)
            inherited = (
                self.style(base, depth + 1) if own is not None and depth < _DEEPEST_STYLE else {}
            )
            self._known_styles[number] = inherited | (own or {})
        return self._known_styles[number]

    @cached_property
    def fonts(self) -> dict[int, str]:
        table, at, names = self._table(_FONTS), 4, list[str]()
        while at < len(table):
            name = table[at + 40 : at + 1 + table[at]].decode("utf-16-le", "replace")
            names.append(name.partition("\0")[0])
            at += 1 + table[at]
        return dict(enumerate(names))

    @cached_property
    def lists(self) -> dict[str, List]:
        """By the number with which a paragraph names its list."""
        found: dict[str, List] = {}
        # The text matters more than its numbers.
        with suppress(struct.error):
            shared, uses = self._list_levels(), self._table(_LIST_USES)
            count = _number(uses, size=4)
            at = 4 + 16 * count
            for number, (key, changes) in enumerate(struct.iter_unpack("<I8xB3x", uses[4:at]), 1):
                levels, restarted, at = dict(shared.get(key, {})), [], at + 4
                for _ in range(changes):
                    start, flags = struct.unpack_from("<IB", uses, at)
                    level, at = flags & 15, at + 8
                    if flags & 0x20:
                        levels[level], at = _level(uses, at)
                    elif flags & 0x10 and level in levels:
                        levels[level] = levels[level]._replace(start=start)
                    restarted += [level] if flags & 0x10 else []
                found[str(number)] = List(str(key), levels, restarted)
        return found

    def comment_authors(self) -> dict[int, str]:
        """By where each comment starts in the text."""
        table, at, names = self._table(_AUTHORS), 0, dict[int, str]()
        while at < len(table):
            names[len(names)], at = _string(table, at)
        marks, starts = self._table(_COMMENTS), self._table(_COMMENT_STARTS)
        count = len(marks) // 34
        authors = (_number(marks, 4 + 4 * count + 30 * each + 20) for each in range(count))
        return {
            self.ends[3] + _number(starts, 4 * each, 4): names.get(author, "")
            for each, author in enumerate(authors)
        }

    def bookmarks(self) -> list[tuple[int, str]]:
        """Where each starts in the text, and its name."""
        starts = self._table(_BOOKMARK_STARTS)
        names = _strings(self._table(_BOOKMARKS), 0)
        return [(_number(starts, 4 * each, 4), name) for each, name in enumerate(names)]

    def word_art(self) -> list[str]:
        """Of the shapes that float, and of those that stand in a line."""
        return list(dict.fromkeys([*word_art(self._table(_SHAPES)), *word_art(self._data)]))

    def choice(self, at: int) -> str:
        """What the form field whose data are at this place shows, if it is a drop-down list."""
        data = self._data[at : at + _number(self._data, at, 4)]
        flags = _number(data, _FIELD_HEADER)
        if flags & 3 != _DROP_DOWN:
            return ""
        # Its name, its default, and five texts about it. A NUL follows each string.
        at = _string(data, _FIELD_HEADER + 6)[1] + 2
        default, at = _number(data, at), at + 2
        for _ in range(5):
            at = _string(data, at)[1] + 2
        return chosen(list(_strings(data, at)), flags >> 2 & 31, default)

    @cached_property
    def _data(self) -> bytes:
        return self._stream("Data")

    def _table(self, number: int) -> bytes:
        start, size = struct.unpack_from("<II", self._main, _PLACES + 8 * number)
        return self._tables[start : start + size]

    def _read_pieces(self) -> Iterator[_Piece]:
        table, at, shared = self._table(_PIECES), 0, dict[int, bytes]()
        while table[at] == 1:
            end = at + 3 + _number(table, at + 1)
            shared[2 * len(shared) + 1], at = table[at + 3 : end], end
        count = _number(table, at + 1, 4) // 12
        starts = struct.unpack_from(f"<{count + 1}I", table, at + 5)
        # Pieces that overlap, in a damaged file, must not multiply its size.
        if starts[0] or starts[-1] > len(self._main) or list(starts) != sorted(starts):
            raise Unreadable("it is damaged")
        for number in range(count):
            place, own = struct.unpack_from("<2xIH", table, at + 9 + 4 * count + 8 * number)
            offset, width = ((place ^ _NARROW) // 2, 1) if place & _NARROW else (place, 2)
            code = 0 if own & 1 else _SHORT_CODES.get(own >> 1 & 0x7F)
            properties = struct.pack("<HB", code, own >> 8) if code else shared.get(own, b"")
            yield _Piece(
                starts[number], starts[number + 1] - starts[number], offset, width, properties
            )

    def _read_pages(self, number: int) -> tuple[list[int], list[bytes]]:
        """Where in the main stream each stretch ends. A paragraph's properties follow its style."""
        table, ends, packed = self._table(number), list[int](), list[bytes]()
        count = len(table) // 8
        with suppress(struct.error, IndexError):
            for index in dict.fromkeys(struct.unpack_from(f"<{count}I", table, 4 * count + 4)):
                page = self._main[index * _PAGE : (index + 1) * _PAGE]
                count = page[_PAGE - 1]
                bounds, step = (
                    struct.unpack_from(f"<{count}I", page, 4),
                    1 if number == RUNS else 13,
                )
                places = page[4 * count + 4 :: step][:count]
                found = {place: _on_page(page, 2 * place, number) for place in set(places)}
                if len(places) == count:
                    ends += bounds
                    packed += map(found.__getitem__, places)
        # In a damaged file they may go backwards.
        return list(accumulate(ends, max)), packed

    @cached_property
    def _styles(self) -> tuple[int, dict[int, bytes]]:
        """Where the name of a style starts, and each style's bytes."""
        table, styles = self._table(_STYLES), dict[int, bytes]()
        at = 2 + _number(table)
        while at < len(table):
            end = at + 2 + _number(table, at)
            styles[len(styles)], at = table[at + 2 : end], end
        return _number(table, 4), styles

    def _own_style(self, number: int) -> tuple[Properties | None, int]:
        at, styles = self._styles
        if not (style := styles.get(number)):
            return None, 0
        base, kind = divmod(_number(style, 2), 16)
        own: Properties = (
            {OUTLINE_LEVEL: b"\0"} if _number(style) & 0xFFF in _HEADING_STYLES else {}
        )
        at = _string(style, at)[1] + 2
        # One of paragraphs has two lists of properties, and the first starts with its number.
        for skipped in {1: (2, 0), 2: (0,)}.get(kind, ()):
            size = _number(style, at)
            own |= _unpacked(style[at + 2 + skipped : at + 2 + size])
            at += 2 + size + size % 2
        return own, base

    def _list_levels(self) -> dict[int, dict[int, Level]]:
        table, found = self._table(_LISTS), dict[int, dict[int, Level]]()
        # The levels follow the table.
        at = _number(self._main, _PLACES + 8 * _LISTS, 4) + (end := 2 + 28 * _number(table))
        for key, flags in struct.iter_unpack("<I22xBx", table[2:end]):
            levels = found[key] = {}
            for level in range(1 if flags & 1 else 9):
                levels[level], at = _level(self._tables, at)
        return found


def _on_page(page: bytes, at: int, table: int) -> bytes:
    if table == RUNS:
        return page[at + 1 : at + 1 + page[at]] if at else b""
    if not at:
        return b"\0\0"
    if page[at]:
        return page[at + 1 : at + 2 * page[at]]
    return page[at + 2 : at + 2 + 2 * page[at + 1]]


def _unpacked(packed: bytes) -> Properties:
    found, at = {}, 0
    while at + 2 < len(packed):
        code = packed[at] | packed[at + 1] << 8
        at += 2
        if code == CELL_EDGES:
            size, at = max(_number(packed, at) - 1, 0), at + 2
        elif not (size := _VALUE_SIZES[code >> 13]):
            size, at = packed[at], at + 1
        found[code] = packed[at : at + size]
        at += size
    return found


def _level(data: bytes, at: int) -> tuple[Level, int]:
    start, kind, flags, *sizes = struct.unpack_from("<IBB18xBB", data, at)
    label, end = _string(data, at + 28 + sum(sizes))
    return Level(start, _KINDS.get(kind, ""), label.translate(_PLACEHOLDERS), bool(flags & 4)), end


def _string(data: bytes, at: int) -> tuple[str, int]:
    """A string that starts with its length, and where it ends."""
    end = at + 2 + 2 * _number(data, at)
    return data[at + 2 : end].decode("utf-16-le", "replace"), end


def _strings(data: bytes, at: int) -> Iterator[str]:
    """A table of strings, which starts with a mark, their count and an unused size."""
    count, at = _number(data, at + 2), at + 6
    for _ in range(count):
        if at < len(data):
            text, at = _string(data, at)
            yield text


def _number(data: bytes, at: int = 0, size: int = 2) -> int:
    return int.from_bytes(data[at : at + size], "little")
