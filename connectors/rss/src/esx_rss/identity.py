"""Give each entry an id that tells it from the others and survives its edits.

A new entry's id comes from the least that sets it apart, usually its guid. Edits, and feeds that
repeat guids or links, need the record of earlier polls. Each document carries its own row of that
record, so it outlasts the ledger.
"""

import re
from collections import Counter
from collections.abc import Callable, Iterator
from itertools import chain, product
from typing import Any, NamedTuple

from esx_rss import first_text
from esx_rss.fields import link, texts
from esx_rss.parsed_feed import FeedEntry, ParsedFeed
from esx_rss.record import EntryHashes, Ids, Record, hashed, note

Fields = dict[str, Any]
MatchKey = Callable[[EntryHashes], object]


class Identified(NamedTuple):
    key: str
    note: str
    guid: str
    link: str
    fields: Fields


def identified(
    feed: ParsedFeed, made: list[Fields], memo: dict[str, Any], warn: Callable[[str], None]
) -> tuple[list[Identified], dict[str, str]]:
    """The entries, and the memo for the next poll. Of true repeats, the first stays."""
    home, record = link(feed.channel).rstrip("/"), Record.of(memo)
    entries: dict[EntryHashes, Fields] = {}
    addresses, guid_of = [], {}
    for entry, fields in zip(feed.entries, made, strict=True):
        if any(hashes := _hashes(entry, fields, home, feed.is_atom)):
            entries.setdefault(hashes, fields)
            guid_of[hashes] = entry.parsed.get("id") or ""
            if record.ids and hashes not in record.ids:
                addresses += [entry.parsed.get("id") or "", link(entry.parsed)]
        else:
            warn("entries with no guid, link, title, date or text were left out")
    former = _respelt(record.ids, addresses, list(entries)) if addresses else record.ids
    ids = _recognised(list(entries), former) if former else {}
    kept = set(ids.values())
    gone = {hashes: key for hashes, key in former.items() if key not in kept}
    all_entries = [*entries, *gone]
    ids |= _new_ids([each for each in entries if each not in ids], all_entries, record)
    guids = Counter(hashes.guid for hashes in all_entries)
    if any(hashes.guid and guids[hashes.guid] > 1 for hashes in entries):
        warn("several entries have the same guid, so they are told apart by link and title")
    present = {hashes: ids[hashes] for hashes in entries}
    own_guids = (hashes for hashes, key in gone.items() if key == hashed(hashes.guid))
    found = [
        Identified(key, note(hashes, key), guid_of[hashes], hashes.link, entries[hashes])
        for hashes, key in present.items()
    ]
    return found, record.memo(present, gone, own_guids)


def _respelt(former: Ids, addresses: list[str], present: list[EntryHashes]) -> Ids:
    """The former entries, with their guids and links as the feed now spells them."""
    in_use = {part for hashes in present for part in hashes[:2]}
    now = {
        old: hashed(address)
        for address in addresses
        for old in map(hashed, _spellings(address))
        if old not in in_use
    }
    respelt: Ids = {}
    for old, key in former.items():
        new = old._replace(guid=now.get(old.guid, old.guid), link=now.get(old.link, old.link))
        respelt[old if new in former or new in respelt else new] = key
    return respelt


def _spellings(address: str) -> list[str]:
    """A site that moves to https or `www` often rewrites every guid and link in its feed."""
    if not (url := re.fullmatch(r"(?s)https?://(?:www\.)?(.*?)/?", address)):
        return []
    forms = product(("http://", "https://"), ("", "www."), (url[1],), ("", "/"))
    return list(map("".join, forms))


def _hashes(entry: FeedEntry, fields: Fields, home: str, is_atom: bool) -> EntryHashes:
    """Links are taken as the feed spells them, since a redirect changes what relative ones mean."""
    parsed = entry.parsed
    guid, title, date = parsed.get("id"), fields.get("title"), fields.get("publishedDate")
    page = link(parsed)
    page = "" if page.rstrip("/") == home else page
    files = [each.get("href") for each in parsed.get("links", ()) if each["rel"] == "enclosure"]
    files += [media.get("reference") for media in fields.get("medias", ())]
    if files and not (guid or page or title or date):
        page = files[0]
    description, content = fields.get("description"), fields.get("content")
    if not (title or date):
        description, content = texts(entry, is_atom, first_text.html_text)
    # An entry may be nothing but a picture.
    text = "\0".join(filter(None, [description or parsed.get("summary"), content, *files]))
    return EntryHashes(*map(hashed, (guid, page, title, date, text)))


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
    # Others make new guids when their software changes, or at every request.
    yield lambda t: t.link and t.title and t.date and t._replace(guid="")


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


def _new_ids(new: list[EntryHashes], all_entries: list[EntryHashes], record: Record) -> Ids:
    if not new:
        return {}
    keys = {hashes: _keys(hashes) for hashes in all_entries}
    uses = Counter(chain.from_iterable(map(keys.__getitem__, all_entries)))
    ids, taken = {}, set(record.ids.values())
    for hashes in new:
        least = next((key for key in keys[hashes] if uses[key] == 1), hashes)
        key = hashed(",".join(least))
        # An edited entry keeps the id that its first form gave it.
        while key in taken or record.is_anothers(hashes, key):
            key = hashed(key)
        ids[hashes] = key
    return ids


def _keys(hashes: EntryHashes) -> list[tuple[str, ...]]:
    """The guid, then with the link, then with the title and date."""
    return [hashes[:count] for count in (1, 2, 4) if any(hashes[:count])]
