"""What a search needs of a document in order to show it, for all of its text or a part."""

from bisect import bisect_right
from collections.abc import Iterator
from datetime import UTC, datetime
from typing import Any

import msgspec
from msgspec import Struct

from esx.model import Section
from esx.readers import NOBODY, Readers, from_stored
from esx.sections import overlapping
from esx.targets.fields import SearchFields, first_text

#: The most characters in one part of a long text: about a printed page.
PART_LENGTH = 3000
_BREAKS = ("\n\n", ".\n", ". ", "。", "\n", " ")


class Excerpt(Struct, frozen=True, array_like=True):
    """`sections` count from the start of `text`. `type` and `date` are as the document has them."""

    id: str
    titles: list[str]
    location: str
    folder: str | None
    date: str | None
    type: str | None
    language: str | None
    text: str
    sections: list[Section]
    text_before: bool = False
    text_after: bool = False
    readers: Readers = NOBODY

    @classmethod
    def of(cls, id: str, source: dict[str, Any], fields: SearchFields) -> "Excerpt":
        texts = [text for text in fields.texts(source) if text]
        stamp = source.get("esx")
        stamp = stamp if isinstance(stamp, dict) else {}
        sections = []
        # With another length, an ingest pipeline has changed the text and moved its pages.
        if texts and stamp.get("sections") and stamp.get("length") == len(texts[0]):
            sections = [*read_sections(stamp["sections"]), Section(len(texts[0]))]
        return cls(
            id,
            fields.titles(source),
            first_text(source, fields.link, "esx.resource") or "",
            first_text(source, fields.folder) if fields.folder else None,
            first_text(source, *fields.date),
            first_text(source, *fields.type),
            first_text(stamp, "language"),
            "\n".join(texts),
            sections,
            readers=from_stored(stamp.get("readers"), stamp.get("reader_rules")),
        )

    def parts(self) -> Iterator["Excerpt"]:
        """The text in pieces, cut at sections where possible. A short text is its only piece."""
        start, length = 0, len(self.text)
        offsets = [section.offset for section in self.sections]
        while length - start > PART_LENGTH * 4 // 3:
            end = self._cut(start + PART_LENGTH // 3, start + PART_LENGTH, offsets)
            yield self.slice(start, end)
            start = end
        yield self.slice(start, length) if start else self

    def _cut(self, earliest: int, latest: int, offsets: list[int]) -> int:
        if (at := bisect_right(offsets, latest)) and offsets[at - 1] >= earliest:
            return offsets[at - 1]
        for mark in _BREAKS:
            if (found := self.text.rfind(mark, earliest, latest)) >= 0:
                return found + len(mark)
        return latest

    def slice(self, start: int, end: int) -> "Excerpt":
        return msgspec.structs.replace(
            self,
            text=self.text[start:end],
            sections=[
                msgspec.structs.replace(section, offset=max(section.offset - start, 0))
                for section in overlapping(self.sections, start, end)
            ],
            text_before=start > 0,
            text_after=end < len(self.text),
        )


def read_sections(stored: Any) -> list[Section]:
    try:
        return msgspec.convert(stored, list[Section])
    except msgspec.ValidationError:
        return []


def moment_of(date: str | None) -> datetime | None:
    """A document's ISO date in UTC. As on a cluster, one without a zone is in UTC already."""
    if not date:
        return None
    try:
        moment = datetime.fromisoformat(date + "-01-01"[max(len(date) - 4, 0) :])
        return moment.astimezone(UTC) if moment.tzinfo else moment.replace(tzinfo=UTC)
    except (ValueError, OverflowError):
        return None
