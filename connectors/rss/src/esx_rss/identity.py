"""What tells an entry from the others in its feed, and stays the same when it is edited."""

from collections import Counter
from collections.abc import Callable
from typing import Any

from esx_rss.fields import link
from esx_rss.parsing import ParsedFeed

Fields = dict[str, Any]


def keyed(feed: ParsedFeed, made: list[Fields], warn: Callable[[str], None]) -> dict[str, Fields]:
    """Give each entry the first of its keys that no other has. Of true repeats, the first stays."""
    home = link(feed.channel).rstrip("/")
    entries: dict[tuple[str, ...], Fields] = {}
    guids = []
    for entry, fields in zip(feed.entries, made, strict=True):
        keys = _keys(entry.parsed, fields, home)
        if not keys:
            warn("entries with no guid, link, title, date or text were left out")
        elif keys not in entries:
            entries[keys] = fields
            guids.append(entry.parsed.get("id"))
    if any(guid and count > 1 for guid, count in Counter(guids).items()):
        warn("several entries have the same guid, so they are told apart by link and title")
    uses = Counter(key for keys in entries for key in set(keys))
    return {
        next((key for key in keys if uses[key] == 1), keys[-1]): fields
        for keys, fields in entries.items()
    }


def _keys(parsed: Fields, fields: Fields, home: str) -> tuple[str, ...]:
    """From the key that survives the most edits to the one that tells the most entries apart.

    Links are taken as the feed spells them, since a redirect changes what relative ones mean.
    """
    page, guid = link(parsed), parsed.get("id")
    files = [
        link.get("href") or "" for link in parsed.get("links", ()) if link["rel"] == "enclosure"
    ]
    heading = "\0".join([page, fields.get("title", ""), fields.get("publishedDate", "")])
    files += [media.get("reference", "") for media in fields.get("medias", ())]
    # An entry may be nothing but a picture.
    full = "\0".join([heading, fields.get("description") or parsed.get("summary", ""), *files])
    if guid:
        return guid, f"{guid}\0{page}", f"{guid}\0{heading}", f"{guid}\0{full}"
    keys = [page] if page.rstrip("/") not in ("", home) else []
    if "title" in fields or "publishedDate" in fields:
        keys.append(heading)
    elif files:
        keys.append(files[0])
    return (*keys, full) if full.strip("\0") else ()
