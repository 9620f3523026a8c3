"""The records of which a ppt file's streams are made."""

import struct
from collections.abc import Iterator

#: A record's version and instance, its kind, and the size of what follows these 8 bytes.
HEADER = struct.Struct("<HHI").unpack_from
CONTAINER = 0xF
WIDE_TEXT, NARROW_TEXT, SHAPE_PROPERTIES = 4000, 4008, 0xF00B


def records(stream: bytes, at: int, end: int) -> Iterator[tuple[int, int, int, int]]:
    """The kind, instance, start and end of each record at one level."""
    while at + 8 <= end:
        version, kind, size = HEADER(stream, at)
        yield kind, version >> 4, at + 8, min(at + 8 + size, end)
        at += 8 + size


def within(stream: bytes, at: int, end: int, *path: int) -> Iterator[tuple[int, int]]:
    """The start and end of each record that these kinds lead to."""
    for kind, _, start, stop in records(stream, at, end):
        if kind == path[0]:
            yield from within(stream, start, stop, *path[1:]) if path[1:] else [(start, stop)]


def end_of(stream: bytes, at: int) -> int:
    return min(at + 8 + int(HEADER(stream, at)[2]), len(stream))


def shape_properties(stream: bytes, start: int, end: int) -> dict[int, int]:
    """The numbers in a shape's table of properties, by their keys without flags."""
    count = min(HEADER(stream, start - 8)[0] >> 4, (end - start) // 6)
    listed = struct.iter_unpack("<HI", stream[start : start + 6 * count])
    return {key & 0x3FFF: value for key, value in listed}


def text_of(stream: bytes, kind: int, start: int, end: int) -> str:
    return stream[start:end].decode("latin-1" if kind == NARROW_TEXT else "utf-16-le", "replace")
