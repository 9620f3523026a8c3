"""What is remembered of a feed's entries from one poll to the next."""

import hashlib
import re
from collections.abc import Iterable
from typing import Any, NamedTuple

_MOST_REMEMBERED = 5000
_MOST_SCROLLED_OFF = 100
# Older entries take a fifth of the room: enough to notice that a guid is used again.
_MOST_RETIRED = 2000
_ROW = r"[\da-f]{16}(?:,[\da-f]*){5}"


class EntryHashes(NamedTuple):
    """Short hashes of an entry's parts. A part that it lacks is empty."""

    guid: str
    link: str
    title: str
    date: str
    text: str


Ids = dict[EntryHashes, str]


class Record(NamedTuple):
    """`retired` has the start of each older entry's id, link and title, the latest first."""

    ids: Ids
    retired: list[str]

    @classmethod
    def of(cls, memo: dict[str, Any]) -> "Record":
        """A note is the row that was stored with a document. It is newer than the ledger's."""
        notes = [row[0] for note in memo.get("notes", ()) if (row := re.match(_ROW, note))]
        rows = (row.split(",") for row in [*memo.get("entries", "").split(), *notes])
        by_id = {key: EntryHashes(*hashes) for key, *hashes in rows}
        return cls({hashes: key for key, hashes in by_id.items()}, memo.get("retired", "").split())

    def memo(self, present: Ids, gone: Ids, own_guids: Iterable[EntryHashes]) -> dict[str, str]:
        """For the next poll. `own_guids` are the entries whose id comes from their guid alone."""
        scrolled_off, own = list(gone.items()), set(own_guids)
        rows = [*present.items(), *scrolled_off[:_MOST_SCROLLED_OFF]][:_MOST_REMEMBERED]
        older = [_retired(*each) for each in scrolled_off[_MOST_SCROLLED_OFF:] if each[0] in own]
        retired = list(dict.fromkeys(older + self.retired))[:_MOST_RETIRED]
        return {"entries": " ".join(note(*each) for each in rows), "retired": " ".join(retired)}

    def is_anothers(self, hashes: EntryHashes, key: str) -> bool:
        """Whether this id belongs to a retired entry with another link and another title."""
        if not self.retired:
            return False
        start, link, title = _retired(hashes, key).split(",")
        former = [each.split(",") for each in self.retired if each.startswith(start)]
        return bool(link) and any(link != old[1] and title != old[2] for old in former)


def hashed(text: str | None) -> str:
    return hashlib.sha256(text.encode(errors="replace")).hexdigest()[:16] if text else ""


def note(hashes: EntryHashes, key: str) -> str:
    return ",".join((key, *hashes))


def _retired(hashes: EntryHashes, key: str) -> str:
    return f"{key[:10]},{hashes.link[:4]},{hashes.title[:4]}"
