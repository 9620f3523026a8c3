"""The text of one resource, gathered up to a cap."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from itertools import pairwise
from typing import NamedTuple, NoReturn

from esx.formats.limits import StopReading, UnpackLimits
from esx.formats.outline import Outline
from esx.formats.registry import reads_scans
from esx.formats.text import clean, decode_text, may_be_garbled, mixes_utf16
from esx.formats.warnings import Warnings
from esx.job import Job
from esx.model import Parsed, Section


class Mark(NamedTuple):
    """A place in the text, to which the collector can go back."""

    parts: int
    length: int
    sections: int
    place: Section


class Removed(NamedTuple):
    """What was taken out by going back to a mark."""

    parts: list[str]
    sections: list[Section]
    place: Section


class TextCollector:
    """Gathers the text of a resource and of every file inside it, in reading order.

    A reader writes as it goes, and need not watch the cap: `write` raises `StopReading` there,
    which ends all the readers that are running. `remaining` is the number of characters left,
    or None if there is no cap. Text that was written before a fault is kept.
    """

    def __init__(self, job: Job, max_chars: int | None, passwords: Sequence[str] = ()) -> None:
        self.job = job
        # Of the resource that is read.
        self.uri = ""
        self.version: str | None = None
        self._passwords = passwords
        self._max_chars = max_chars
        self._length = 0
        self._outline = Outline()
        self.truncated = False
        self._parts: list[str] = []
        self._warnings = Warnings()
        self.traits = self._warnings.traits
        self.limits = UnpackLimits(job.limits, self._warnings)

    @property
    def remaining(self) -> int | None:
        return None if self._max_chars is None else self._max_chars - self._length

    @property
    def passwords(self) -> tuple[str, ...]:
        """What to try on an encrypted file. Ask only on meeting one."""
        self.traits.add("encrypted")
        return (*self._passwords, *self.job.extract.passwords)

    def decode(self, data: bytes, charset: str | None = None) -> str:
        """Bytes as text, by the job's encoding, with a warning if letters may be wrong."""
        default = self.job.extract.encoding
        text = decode_text(data, charset, default)
        if not text.isascii() and mixes_utf16(data):
            self.warn("some letters may be wrong, as it mixes UTF-16 with another encoding")
        # The bytes may end inside a character, beyond the cap.
        elif may_be_garbled(data, text[: self.remaining], charset, default):
            self.warn("some letters may be wrong (set extract.encoding to the file's encoding)")
        return text

    def section(
        self, *, page: int | None = None, heading: str | None = None, anchor: str | None = None
    ) -> None:
        """Say where the text that is written next lies. With no arguments: nowhere special."""
        self._outline.move(page, heading, anchor)

    @contextmanager
    def member(self, name: str) -> Iterator[None]:
        """Put what is written meanwhile under the name of a nested file."""
        with self._outline.member(name):
            # A container lists a file's name just before its text.
            if name and self._parts and self._parts[-1] == (listed := clean(name)):
                self._outline.text_at(self._length - len(listed))
            yield

    def write(self, text: str | None, sections: Sequence[Section] = ()) -> None:
        """Add text on a line of its own. At the cap, this ends the reading.

        `sections` start within this text, and their offsets count from its start.
        """
        if not text:
            return
        self._write(text[: sections[0].offset] if sections else text)
        for section, following in pairwise([*sections, Section(len(text))]) if sections else ():
            self.section(page=section.page, heading=section.heading, anchor=section.anchor)
            self._write(text[section.offset : following.offset])

    def _write(self, text: str) -> None:
        if not text or (text := clean(text)).isspace() or not text:
            return
        if self._parts and not self._parts[-1].endswith("\n"):
            self._append("\n")
        if self.remaining != 0:
            self._outline.text_at(self._length)
        self._append(text)

    def _append(self, text: str) -> None:
        kept = text[: self.remaining]
        self._parts.append(kept)
        self._length += len(kept)
        if len(kept) < len(text):
            self.truncate()

    def truncate(self) -> NoReturn:
        """End the reading here, and record that there was more text."""
        self.truncated = True
        raise StopReading

    def warn(self, message: str) -> None:
        self._warnings.add(message)

    def warn_unreadable(self, reason: str, advice: str = "") -> None:
        tika = "Tika failed too" if self.job.extract.tika else "set extract.tika to try Tika"
        self.traits.add("unread")
        if reason == "it is encrypted":
            self.traits.add("encrypted")
            advice = advice or "add its password to extract.passwords"
        self.warn(f"cannot be read: {reason} ({advice or tika})")

    def warn_scanned(self, pages: str = "scanned pages") -> None:
        self.traits.add("scan")
        extract = self.job.extract
        if not extract.ocr:
            advice = "extract.ocr is off"
        elif reads_scans(self.job):
            advice = f"extract.ocr_pdf is {extract.ocr_pdf}"
        else:
            advice = "install Tesseract with the languages of extract.ocr_languages"
        self.warn(f"{pages} were not read ({advice})")

    def mark(self) -> Mark:
        outline = self._outline
        return Mark(len(self._parts), self._length, len(outline.sections), outline.place)

    def roll_back(self, mark: Mark) -> Removed:
        """Take out what was written since the mark. `restore` can put it back."""
        outline = self._outline
        removed = Removed(
            self._parts[mark.parts :], outline.sections[mark.sections :], outline.place
        )
        del self._parts[mark.parts :], outline.sections[mark.sections :]
        self._length, outline.place = mark.length, mark.place
        return removed

    def restore(self, removed: Removed) -> None:
        self._parts += removed.parts
        self._length += sum(map(len, removed.parts))
        self._outline.sections += removed.sections
        self._outline.place = removed.place

    def result(self, media_type: str) -> Parsed:
        return Parsed(
            "".join(self._parts),
            media_type,
            truncated=self.truncated,
            warning=self._warnings.summary(),
            traits=frozenset(self.traits),
            sections=self._outline.sections,
        )
