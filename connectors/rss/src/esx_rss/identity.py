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


class Traits(NamedTuple):
    """Short hashes of an entry's parts. A part that it lacks is empty."""

    guid: str
    link: str
    title: str
    date: str
    text: str


Ids = dict[Traits, str]
Likeness = Callable[[Traits], object]


def identified(
    feed: ParsedFeed, made: list[Fields], record: str, warn: Callable[[str], None]
) -> tuple[dict[str, Fields], str]:
    """The entries by id, and the record for the next poll. Of true repeats, the first stays."""
    home = link(feed.channel).rstrip("/")
    entries: dict[Traits, Fields] = {}
    for entry, fields in zip(feed.entries, made, strict=True):
        if any(traits := _traits(entry.parsed, fields, home)):
            entries.setdefault(traits, fields)
        else:
            warn("entries with no guid, link, title, date or text were left out")
    rows = (row.split(",") for row in record.split())
    former = {Traits(*traits): key for key, *traits in rows}
    ids = _recognised(list(entries), former)
    kept = set(ids.values())
    gone = {traits: key for traits, key in former.items() if key not in kept}
    everyone = [*entries, *gone]
    ids |= _new_ids([each for each in entries if each not in ids], everyone, set(former.values()))
    guids = Counter(traits.guid for traits in everyone)
    if any(traits.guid and guids[traits.guid] > 1 for traits in entries):
        warn("several entries have the same guid, so they are told apart by link and title")
    remembered = [(each, ids[each]) for each in entries] + list(gone.items())[:_MOST_SCROLLED_OFF]
    record = " ".join(",".join((key, *traits)) for traits, key in remembered[:_MOST_REMEMBERED])
    return {ids[traits]: fields for traits, fields in entries.items()}, record


def _traits(parsed: Fields, fields: Fields, home: str) -> Traits:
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
    return Traits(*map(_hashed, (guid, page, title, date, "\0".join(filter(None, texts)))))


def _hashed(text: str | None) -> str:
    return hashlib.sha256(text.encode(errors="replace")).hexdigest()[:16] if text else ""


def _recognised(present: list[Traits], former: Ids) -> Ids:
    """Pair entries with former ones, by a likeness that neither shares with a third."""
    ids = {traits: former[traits] for traits in present if traits in former}
    unpaired = {traits: key for traits, key in former.items() if traits not in ids}
    for likeness in _likenesses({traits.guid for traits in former}):
        if not unpaired or len(ids) == len(present):
            break
        before = _by_likeness(list(former), likeness)
        for shared, new in _by_likeness(present, likeness).items():
            old = before.get(shared)
            if old in unpaired and new not in ids and not _reuses_guid(old, new):
                ids[new] = unpaired.pop(old)
    return ids


def _likenesses(former_guids: set[str]) -> Iterator[Likeness]:
    """What an edit leaves as it was, surest first. Each is false where it would prove nothing."""
    yield lambda t: (t.title or t.date) and t._replace(text="")
    yield lambda t: t.title and t._replace(date="")
    yield lambda t: t.text and (t.guid or t.link or t.date) and t._replace(title="")
    yield lambda t: (t.guid or t.link) and (t.guid, t.link)
    # Some feeds number their entries by position.
    yield lambda t: t.link and t.guid in former_guids and t._replace(guid="")
    yield lambda t: t.guid


def _by_likeness(entries: list[Traits], likeness: Likeness) -> dict[object, Traits]:
    found = list(map(likeness, entries))
    uses = Counter(found)
    return {key: each for key, each in zip(found, entries, strict=True) if key and uses[key] == 1}


def _reuses_guid(old: Traits, new: Traits) -> bool:
    """Whether an entry with another link is another post. A daily post may keep its title."""
    parts = ("title", "date", "text")
    changed = {part for part in parts if getattr(old, part) != getattr(new, part)}
    kept = {part for part in parts if getattr(old, part)} - changed
    return old.link != new.link and bool(changed) and (not kept or changed == {"date", "text"})


def _new_ids(new: list[Traits], everyone: list[Traits], taken: set[str]) -> Ids:
    uses = Counter(key for traits in everyone for key in _keys(traits)) if new else Counter()
    ids = {}
    for traits in new:
        least = next((key for key in _keys(traits) if uses[key] == 1), traits)
        key = _hashed(",".join(least))
        # An edited entry keeps the id that its first form gave it.
        while key in taken:
            key = _hashed(key)
        ids[traits] = key
    return ids


def _keys(traits: Traits) -> list[tuple[str, ...]]:
    """The guid, then with the link, then with the title and date."""
    return [traits[:count] for count in (1, 2, 4) if any(traits[:count])]
