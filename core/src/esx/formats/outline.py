"""Where each section of a resource's text starts, through all the files inside it."""

from collections.abc import Iterator
from contextlib import contextmanager

from msgspec.structs import replace

from esx.formats.text import clean
from esx.model import Section

#: Text after this many sections is kept, in one last section that names no place.
MOST_SECTIONS = 50_000
_LONGEST_HEADING = 200
_LONGEST_ANCHOR = 500
_NOWHERE = Section(0)


class Outline:
    """`place` is where the reader is. It becomes a section when text is written there."""

    def __init__(self) -> None:
        self.sections: list[Section] = []
        self.place = _NOWHERE
        # The place of the nested file that is being read, if any.
        self._member: Section | None = None

    def move(self, page: int | None, heading: str | None, anchor: str | None) -> None:
        heading = _one_line(heading)
        if member := self._member:
            # A link can only open the outer file, so inner pages are told in words.
            parts = member.heading, f"page {page}" if page else None, heading
            self.place = replace(member, heading=", ".join(filter(None, parts)) or None)
        else:
            usable = anchor and len(anchor) <= _LONGEST_ANCHOR and anchor.isprintable()
            self.place = Section(0, page, heading, anchor if usable else None)

    @contextmanager
    def member(self, name: str) -> Iterator[None]:
        outer, place = self._member, self.place
        names = outer.heading if outer else None, _one_line(name[-_LONGEST_HEADING:])
        heading = "/".join(filter(None, names)) or place.heading
        self.place = self._member = replace(place, heading=heading)
        try:
            yield
        finally:
            self._member, self.place = outer, place

    def text_at(self, offset: int) -> None:
        """Note that the text from this offset on belongs to the present place."""
        sections = self.sections
        if sections and sections[-1].offset == offset:
            sections.pop()
        place = self.place if len(sections) < MOST_SECTIONS else _NOWHERE
        last = sections[-1] if sections else _NOWHERE
        if (place.page, place.heading, place.anchor) != (last.page, last.heading, last.anchor):
            sections.append(replace(place, offset=offset))


def _one_line(heading: str | None) -> str | None:
    if not heading:
        return None
    return " ".join(clean(heading[: 4 * _LONGEST_HEADING]).split())[:_LONGEST_HEADING] or None
