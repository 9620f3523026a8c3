"""OPML, the list of subscriptions that feed readers export."""

from esx_rss import markup


def is_list(text: str) -> bool:
    head = text[:8192].lower()
    before, found, _ = head.partition("<opml")
    return bool(found) and not any(root in before for root in ("<rss", "<feed", "<rdf", "<html"))


def outlines(text: str) -> list[tuple[str, str | None]]:
    """The URL and name of each feed, at any depth. Bad XML raises a `SyntaxError`."""
    tree = markup.parse(text)
    if tree.root is None or not tree.sound:
        raise SyntaxError(tree.fault)
    found = []
    for outline in tree.root.iter("{*}outline"):
        attributes = {name.lower(): value.strip() for name, value in outline.attrib.items()}
        if url := attributes.get("xmlurl"):
            name = attributes.get("title") or attributes.get("text") or ""
            # Readers use the URL, keys and all, as the name of a feed that has none.
            found.append((url, None if "://" in name else name or None))
    return found
