"""Give each entry an id that tells it from the others and survives its edits.

A new entry's id comes from the least that sets it apart, usually its guid, so it can be found
again with no record at all. Feeds that repeat guids or links need the record of earlier polls.
"""

import hashlib
from collections import Counter
from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

from esx_rss.fields import link
from esx_rss.parsing import ParsedFeed

Fields = dict[str, Any]

_MOST_REMEMBERED = 5000
_MOST_SCROLLED_OFF = 100


class EntryHashes(NamedTuple):
    """Short hashes of an entry's parts. A part that it lacks is empty."""

    guid: str
    link: str
    title: str
    date: str
    text: str


Ids = dict[EntryHashes, str]
MatchKey = Callable[[EntryHashes], object]


def identified(
    feed: ParsedFeed, made: list[Fields], record: str, warn: Callable[[str], None]
) -> tuple[dict[str, Fields], str]:
    """The entries by id, and the record for the next poll. Of true repeats, the first stays."""
    home = link(feed.channel).rstrip("/")
    entries: dict[EntryHashes, Fields] = {}
    for entry, fields in zip(feed.entries, made, strict=True):
        if any(hashes := _hashes(entry.parsed, fields, home)):
            entries.setdefault(hashes, fields)
        else:
            warn("entries with no guid, link, title, date or text were left out")
    rows = (row.split(",") for row in record.split())
    former = {EntryHashes(*hashes): key for key, *hashes in rows}
    ids = _recognised(list(entries), former)
    kept = set(ids.values())
    gone = {hashes: key for hashes, key in former.items() if key not in kept}
    all_entries = [*entries, *gone]
    ids |= _new_ids(
        [each for each in entries if each not in ids], all_entries, set(former.values())
    )
    guids = Counter(hashes.guid for hashes in all_entries)
    if any(hashes.guid and guids[hashes.guid] > 1 for hashes in entries):
        warn("several entries have the same guid, so they are told apart by link and title")
    remembered = [(each, ids[each]) for each in entries] + list(gone.items())[:_MOST_SCROLLED_OFF]
    record = " ".join(",".join((key, *hashes)) for hashes, key in remembered[:_MOST_REMEMBERED])
    return {ids[hashes]: fields for hashes, fields in entries.items()}, record


def _hashes(parsed: Fields, fields: Fields, home: str) -> EntryHashes:
    """Links are taken as the feed spells them, since a redirect changes what relative ones mean."""
    guid, title, date = parsed.get("id"), fields.get("title"), fields.get("publishedDate")
    page = link(parsed)
    page = "" if page.rstrip("/") == home else page
    files = [each.get("href") for each in parsed.get("links", ()) if each["rel"] == "enclosure"]
    files += [media.get("reference") for media in fields.get("medias", ())]
    if files and not (guid or page or title or date):
        page = files[0]
    # An entry may be nothing but a picture.
    texts = [fields.get("description") or parsed.get("summary"), fields.get("content"), *files]
    return EntryHashes(*map(_hashed, (guid, page, title, date, "\0".join(filter(None, texts)))))


def _hashed(text: str | None) -> str:
    return hashlib.sha256(text.encode(errors="replace")).hexdigest()[:16] if text else ""


def _recognised(present: list[EntryHashes], former: Ids) -> Ids:
    """Pair entries with former ones, by a key that no other entry of either poll has."""
    ids = {hashes: former[hashes] for hashes in present if hashes in former}
    unpaired = {hashes: key for hashes, key in former.items() if hashes not in ids}
    for match_key in _match_keys({hashes.guid for hashes in former}):
        if not unpaired or len(ids) == len(present):
            break
        before = _by_unique_key(list(former), match_key)
        for shared, new in _by_unique_key(present, match_key).items():
            old = before.get(shared)
            if old in unpaired and new not in ids and not _reuses_guid(old, new):
                ids[new] = unpaired.pop(old)
    return ids


def _match_keys(former_guids: set[str]) -> Iterator[MatchKey]:
    """Keys by which an edited entry is matched with its former self, the most reliable first.

    Each leaves out what one kind of edit changes: the first ignores the text, the second the date,
    and so on. A key is falsy for an entry that lacks the parts which make it meaningful.
    """
    yield lambda t: (t.title or t.date) and t._replace(text="")
    yield lambda t: t.title and t._replace(date="")
    yield lambda t: t.text and (t.guid or t.link or t.date) and t._replace(title="")
    yield lambda t: (t.guid or t.link) and (t.guid, t.link)
    # Some feeds number their entries by position.
    yield lambda t: t.link and t.guid in former_guids and t._replace(guid="")
    yield lambda t: t.guid


def _by_unique_key(entries: list[EntryHashes], match_key: MatchKey) -> dict[object, EntryHashes]:
    found = list(map(match_key, entries))
    uses = Counter(found)
    return {key: each for key, each in zip(found, entries, strict=True) if key and uses[key] == 1}


def _reuses_guid(old: EntryHashes, new: EntryHashes) -> bool:
    """Whether an entry with another link is another post. A daily post may keep its title."""
    parts = ("title", "date", "text")
    changed = {part for part in parts if getattr(old, part) != getattr(new, part)}
    kept = {part for part in parts if getattr(old, part)} - changed
    return old.link != new.link and bool(changed) and (not kept or changed == {"date", "text"})


def _new_ids(new: list[EntryHashes], all_entries: list[EntryHashes], taken: set[str]) -> Ids:
    uses = Counter(key for hashes in all_entries for key in _keys(hashes)) if new else Counter()
    ids = {}
    for hashes in new:
        least = next((key for key in _keys(hashes) if uses[key] == 1), hashes)
        key = _hashed(",".join(least))
        # An edited entry keeps the id that its first form gave it.
        while key in taken:
            key = _hashed(key)
        ids[hashes] = key
    return ids


def _keys(hashes: EntryHashes) -> list[tuple[str, ...]]:
    """The guid, then with the link, then with the title and date."""
    return [hashes[:count] for count in (1, 2, 4) if any(hashes[:count])]
