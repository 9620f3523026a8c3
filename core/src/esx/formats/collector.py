"""The text of one resource, gathered up to a cap."""

from typing import NamedTuple, NoReturn

from esx.formats.limits import StopReading, UnpackLimits
from esx.formats.text import clean
from esx.formats.warnings import Warnings
from esx.job import Job
from esx.model import Parsed


class Mark(NamedTuple):
    """A place in the text, to which the collector can go back."""

    parts: int
    remaining: int | None


class TextCollector:
    """Gathers the text of a resource and of every file inside it, in reading order.

    A reader writes as it goes, and need not watch the cap: `write` raises `StopReading` there,
    which ends all the readers that are running. `remaining` is the number of characters left,
    or None if there is no cap. Text that was written before a fault is kept.
    """

    def __init__(self, job: Job, max_chars: int | None) -> None:
        self.job = job
        self.remaining = max_chars
        self.truncated = False
        self._parts: list[str] = []
        self._warnings = Warnings()
        self.traits = self._warnings.traits
        self.limits = UnpackLimits(job.limits, self._warnings)

    def write(self, text: str | None) -> None:
        """Add text on a line of its own. At the cap, this ends the reading."""
        if not text or (text := clean(text)).isspace() or not text:
            return
        if self._parts and not self._parts[-1].endswith("\n"):
            text = "\n" + text
        if self.remaining is not None:
            if len(text) > self.remaining:
                self._parts.append(text[: self.remaining])
                self.truncate()
            self.remaining -= len(text)
        self._parts.append(text)

    def truncate(self) -> NoReturn:
        """End the reading here, and record that there was more text."""
        self.truncated = True
        raise StopReading

    def warn(self, message: str) -> None:
        self._warnings.add(message)

    def warn_unreadable(self, reason: str, advice: str = "") -> None:
        tika = "Tika failed too" if self.job.extract.tika else "set extract.tika to try Tika"
        self.traits.add("unread")
        self.warn(f"cannot be read: {reason} ({advice or tika})")

    def warn_scanned(self) -> None:
        self.traits.add("scan")
        self.warn("scanned pages were not read (set extract.ocr=true)")

    def mark(self) -> Mark:
        return Mark(len(self._parts), self.remaining)

    def roll_back(self, mark: Mark) -> list[str]:
        """Take out what was written since the mark. `restore` can put it back."""
        removed = self._parts[mark.parts :]
        del self._parts[mark.parts :]
        self.remaining = mark.remaining
        return removed

    def restore(self, removed: list[str]) -> None:
        self._parts += removed
        if self.remaining is not None:
            self.remaining -= sum(map(len, removed))

    def result(self, media_type: str) -> Parsed:
        return Parsed(
            "".join(self._parts),
            media_type,
            truncated=self.truncated,
            warning=self._warnings.summary(),
            traits=frozenset(self.traits),
        )
