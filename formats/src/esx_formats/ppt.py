"""Slides of PowerPoint 97 to 2003.

office-oxide knows their tables and raised text, but leaves out comments, footers and the text of
some shapes. Those are added from the file's own records.
"""

import struct
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, field

from esx.formats import TextCollector
from esx_formats.document_model import ModelWriter, read_model
from esx_formats.lines import writing
from esx_formats.word_art import word_art

_USER_EDIT, _SLIDE_LIST, _SLIDE_ENTRY, _SLIDE, _COMMENT, _MARGINS = (
    4085,
    4080,
    1011,
    1007,
    12000,
    4057,
)
_TEXT_KIND, _WIDE_TEXT, _NARROW_TEXT, _STRING, _TAG_DATA = 3999, 4000, 4008, 4026, 5003
_SHAPE_PROPERTIES = 0xF00B
_TITLES = (0, 6)
_OF_SLIDES, _OF_NOTES = 0, 2
_HEADER = struct.Struct("<HHI").unpack_from
_CONTAINER = 0xF


@dataclass
class _Slide:
    start: int | None = None
    title: str = ""
    texts: list[str] = field(default_factory=list)
    notes: int = 0


def read_slides(data: bytes, stream: bytes, user: bytes, out: TextCollector) -> None:
    """`data` is the file. The others are its streams "PowerPoint Document" and "Current User"."""
    # Under another name the pictures are not found, and so not copied into the model.
    entry = "Pictures\0".encode("utf-16-le").ljust(64, b"\0")
    sections = read_model(data.replace(entry, b"_" + entry[1:]))
    slides, shared = list[_Slide](), _Slide()
    with suppress(struct.error, KeyError):
        slides = _slides(stream, user, shared)
    with writing(out) as lines:
        writer = ModelWriter(lines, data)
        for index in range(max(len(sections), len(slides))):
            slide = slides[index] if index < len(slides) else _Slide()
            lines.start_section(index + 1, slide.title or None)
            writer.seen.clear()
            for section in sections[index : index + 1]:
                writer.write((*section.elements, *(section.speaker_notes or ()), *section.margins))
            seen = "".join("".join(writer.seen).split())
            for line in dict.fromkeys("\n".join(slide.texts).splitlines()):
                # A star stands for a field, such as the slide's number.
                if any(part not in seen for part in "".join(line.split()).split("*")):
                    lines.add_line(line)
            lines.write_some()
        lines.start_section()
        lines.add_line("\n".join(shared.texts))


def _slides(stream: bytes, user: bytes, shared: _Slide) -> list[_Slide]:
    """The slides in their order. `shared` gets the header and footer that all of them have."""
    document, starts = _directory(stream, user)
    lists: dict[int, dict[int, _Slide]] = {_OF_SLIDES: {}, _OF_NOTES: {}}
    for kind, instance, start, end in _records(stream, document + 8, _end(stream, document)):
        if kind == _MARGINS:
            _gather(stream, start - 8, end, shared)
        elif kind == _SLIDE_LIST and instance in lists:
            # The text of a slide's placeholders follows its entry here.
            entries = [
                at for each, _, at, _ in _records(stream, start, end) if each == _SLIDE_ENTRY
            ]
            for at, following in zip(entries, [*entries[1:], end + 8], strict=False):
                key, number = struct.unpack_from("<I8xI", stream, at)
                slide = lists[instance][number] = _Slide(starts.pop(key, None))
                _gather(stream, at - 8, following - 8, slide)
                if slide.start is not None:
                    _gather(stream, slide.start, _end(stream, slide.start), slide)
    for slide in lists[_OF_SLIDES].values():
        slide.texts += lists[_OF_NOTES].pop(slide.notes, _Slide()).texts
    return list(lists[_OF_SLIDES].values())


def _directory(stream: bytes, user: bytes) -> tuple[int, dict[int, int]]:
    """Where the document starts, and each other object. Every quick save adds newer copies."""
    tables: list[tuple[int, tuple[int, ...]]] = []
    (at,) = struct.unpack_from("<I", user, 16)
    (document,) = struct.unpack_from("<I", stream, at + 24)
    while _HEADER(stream, at)[1] == _USER_EDIT:
        earlier, table = struct.unpack_from("<II", stream, at + 16)
        entry, end = table + 8, _end(stream, table)
        while entry < end:
            count, first = divmod(struct.unpack_from("<I", stream, entry)[0], 2**20)
            tables.append((first, struct.unpack_from(f"<{count}I", stream, entry + 4)))
            entry += 4 + 4 * count
        if not 0 < earlier < at:
            break
        at = earlier
    starts: dict[int, int] = {}
    for first, table_starts in reversed(tables):
        starts.update(enumerate(table_starts, first))
    return starts[document], starts


def _gather(stream: bytes, at: int, end: int, slide: _Slide) -> None:
    """Note the text in a run of records, at any depth."""
    is_title, strings_until = False, 0
    while at + 8 <= end:
        version, kind, size = _HEADER(stream, at)
        at += 8
        if version & _CONTAINER == _CONTAINER or kind == _TAG_DATA:
            # Strings elsewhere are the names of things.
            if kind in (_COMMENT, _MARGINS):
                strings_until = at + size
            continue
        if kind == _TEXT_KIND:
            is_title = struct.unpack_from("<I", stream, at)[0] in _TITLES
        elif kind == _SHAPE_PROPERTIES:
            slide.texts += word_art(stream[at - 8 : at + size])
        elif kind == _SLIDE:
            (slide.notes,) = struct.unpack_from("<I", stream, at + 16)
        elif kind in (_WIDE_TEXT, _NARROW_TEXT) or (kind == _STRING and at < strings_until):
            encoding = "latin-1" if kind == _NARROW_TEXT else "utf-16-le"
            slide.texts.append(stream[at : min(at + size, end)].decode(encoding, "replace"))
            if is_title and kind != _STRING:
                slide.title = slide.title or slide.texts[-1]
        at += size


def _records(stream: bytes, at: int, end: int) -> Iterator[tuple[int, int, int, int]]:
    """The kind, instance, start and end of each record at one level."""
    while at + 8 <= end:
        version, kind, size = _HEADER(stream, at)
        yield kind, version >> 4, at + 8, min(at + 8 + size, end)
        at += 8 + size


def _end(stream: bytes, at: int) -> int:
    return min(at + 8 + int(_HEADER(stream, at)[2]), len(stream))
