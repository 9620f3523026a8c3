"""Slides of PowerPoint 97 to 2003.

office-oxide knows their tables and raised text, but leaves out comments, footers and the text of
some shapes. Those are added from the file's own records.
"""

import struct
from collections.abc import Callable, Iterable
from contextlib import suppress
from dataclasses import dataclass, field

from esx.formats import TextCollector
from esx_formats.document_model import ModelWriter, read_model
from esx_formats.embedded import read_slide_objects
from esx_formats.lines import writing
from esx_formats.metafiles import read_drawings
from esx_formats.ppt_records import (
    CONTAINER,
    HEADER,
    NARROW_TEXT,
    SHAPE_PROPERTIES,
    WIDE_TEXT,
    end_of,
    records,
    shape_properties,
    text_of,
    within,
)
from esx_formats.ppt_tables import Cell, table_cells, with_tables
from esx_formats.word_art import word_art

_USER_EDIT, _SLIDE_LIST, _SLIDE_ENTRY, _SLIDE, _COMMENT, _MARGINS = (
    4085,
    4080,
    1011,
    1007,
    12000,
    4057,
)
_TEXT_KIND, _STRING, _TAG_DATA = 3999, 4026, 5003
_OBJECTS, _EMBEDDED, _OBJECT, _OBJECT_SHOWN = 1033, 4044, 4035, 3009
_GROUP, _PICTURE_SHOWN = 0xF003, 0x104
_PICTURE_LIST = (1035, 0xF000, 0xF001, 0xF007)
_TITLES = (0, 6)
_OF_SLIDES, _OF_NOTES = 0, 2


@dataclass
class _Slide:
    start: int | None = None
    title: str = ""
    texts: list[str] = field(default_factory=list)
    notes: int = 0
    tables: list[list[Cell]] = field(default_factory=list)
    # The numbers of those that it shows.
    pictures: list[int] = field(default_factory=list)
    objects: list[int] = field(default_factory=list)


class _Store:
    """A stream's pictures or embedded files. Each is read once, with the first slide to show it."""

    def __init__(self, stream: bytes, read: Callable[[bytes, TextCollector], None]) -> None:
        self._stream, self._read = stream, read
        #: By their numbers.
        self.starts: dict[int, int] = {}
        self._ends: dict[int, int] = {}

    def read(self, numbers: Iterable[int], out: TextCollector) -> None:
        for at in map(self.starts.get, numbers):
            if at is not None and at not in self._ends and at + 8 <= len(self._stream):
                self._ends[at] = end_of(self._stream, at)
                self._read(self._stream[at : self._ends[at]], out)

    def read_rest(self, out: TextCollector) -> None:
        done = 0
        for at, end in [*sorted(self._ends.items()), (len(self._stream), 0)]:
            self._read(self._stream[done:at], out)
            done = max(done, end)


def read_slides(data: bytes, stream: bytes, user: bytes, drawn: bytes, out: TextCollector) -> None:
    """`data` is the file, and the others its "PowerPoint Document", "Current User", "Pictures"."""
    # Under another name the pictures are not found, and so not copied into the model.
    entry = "Pictures\0".encode("utf-16-le").ljust(64, b"\0")
    sections = read_model(data.replace(entry, b"_" + entry[1:]))
    slides, shared = list[_Slide](), _Slide()
    pictures, objects = _Store(drawn, read_drawings), _Store(stream, read_slide_objects)
    with suppress(struct.error, KeyError):
        document, starts = _directory(stream, user)
        span = document + 8, end_of(stream, document)
        slides = _slides(stream, span, dict(starts), shared)
        for number, (at, _) in enumerate(within(stream, *span, *_PICTURE_LIST), 1):
            (pictures.starts[number],) = struct.unpack_from("<I", stream, at + 28)
        for at, _ in within(stream, *span, _OBJECTS, _EMBEDDED, _OBJECT):
            number, key = struct.unpack_from("<8xI4xI", stream, at)
            objects.starts[number] = starts.get(key, len(stream))
    with writing(out) as lines:
        writer = ModelWriter(lines, data)
        for index in range(max(len(sections), len(slides))):
            slide = slides[index] if index < len(slides) else _Slide()
            lines.start_section(index + 1, slide.title or None)
            writer.seen.clear()
            for section in sections[index : index + 1]:
                writer.write(with_tables(section.elements, slide.tables))
                writer.write((*(section.speaker_notes or ()), *section.margins))
            seen = "".join("".join(writer.seen).split())
            for line in dict.fromkeys("\n".join(slide.texts).splitlines()):
                # A star stands for a field, such as the slide's number.
                if any(part not in seen for part in "".join(line.split()).split("*")):
                    lines.add_line(line)
            lines.write_all()
            pictures.read(slide.pictures, out)
            objects.read(slide.objects, out)
        lines.start_section()
        lines.add_line("\n".join(shared.texts))
    pictures.read_rest(out)
    objects.read_rest(out)


def _slides(
    stream: bytes, document: tuple[int, int], starts: dict[int, int], shared: _Slide
) -> list[_Slide]:
    """The slides in their order. `shared` gets the header and footer that all of them have."""
    lists: dict[int, dict[int, _Slide]] = {_OF_SLIDES: {}, _OF_NOTES: {}}
    for kind, instance, start, end in records(stream, *document):
        if kind == _MARGINS:
            _gather(stream, start - 8, end, shared)
        elif kind == _SLIDE_LIST and instance in lists:
            # The text of a slide's placeholders follows its entry here.
            entries = [at for each, _, at, _ in records(stream, start, end) if each == _SLIDE_ENTRY]
            for at, following in zip(entries, [*entries[1:], end + 8], strict=False):
                key, number = struct.unpack_from("<I8xI", stream, at)
                slide = lists[instance][number] = _Slide(starts.pop(key, None))
                _gather(stream, at - 8, following - 8, slide)
                if slide.start is not None:
                    _gather(stream, slide.start, end_of(stream, slide.start), slide)
    for slide in lists[_OF_SLIDES].values():
        slide.texts += lists[_OF_NOTES].pop(slide.notes, _Slide()).texts
    return list(lists[_OF_SLIDES].values())


def _directory(stream: bytes, user: bytes) -> tuple[int, dict[int, int]]:
    """Where the document starts, and each other object. Every quick save adds newer copies."""
    tables: list[tuple[int, tuple[int, ...]]] = []
    (at,) = struct.unpack_from("<I", user, 16)
    (document,) = struct.unpack_from("<I", stream, at + 24)
    while HEADER(stream, at)[1] == _USER_EDIT:
        earlier, table = struct.unpack_from("<II", stream, at + 16)
        entry, end = table + 8, end_of(stream, table)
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
        version, kind, size = HEADER(stream, at)
        at += 8
        if version & CONTAINER == CONTAINER or kind == _TAG_DATA:
            # Strings elsewhere are the names of things.
            if kind in (_COMMENT, _MARGINS):
                strings_until = at + size
            elif kind == _GROUP and (cells := table_cells(stream, at, min(at + size, end))):
                slide.tables.append(cells)
            continue
        if kind == _TEXT_KIND:
            is_title = struct.unpack_from("<I", stream, at)[0] in _TITLES
        elif kind == SHAPE_PROPERTIES:
            slide.texts += word_art(stream[at - 8 : at + size])
            properties = shape_properties(stream, at, min(at + size, end))
            slide.pictures += filter(None, [properties.get(_PICTURE_SHOWN)])
        elif kind == _OBJECT_SHOWN:
            slide.objects += struct.unpack_from("<I", stream, at)
        elif kind == _SLIDE:
            (slide.notes,) = struct.unpack_from("<I", stream, at + 16)
        elif kind in (WIDE_TEXT, NARROW_TEXT) or (kind == _STRING and at < strings_until):
            slide.texts.append(text_of(stream, kind, at, min(at + size, end)))
            if is_title and kind != _STRING:
                slide.title = slide.title or slide.texts[-1]
        at += size
