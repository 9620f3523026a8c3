"""OPML, the list of subscriptions that feed readers export."""

from pathlib import Path

from esx_rss import markup


def outlines(path: str) -> list[tuple[str, str | None]]:
    """The URL and name of each feed, at any depth. Bad XML raises a `SyntaxError`."""
    tree = markup.parse(markup.decode(Path(path).read_bytes()))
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
