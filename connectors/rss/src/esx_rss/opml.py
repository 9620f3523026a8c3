"""OPML, the list of subscriptions that feed readers export."""

import re
from typing import NamedTuple

from esx_rss import markup
from esx_rss.values import distinct


class Outline(NamedTuple):
    """`categories` are the folders that a feed is in, and those that it names itself."""

    url: str
    name: str | None
    categories: tuple[str, ...]


def is_list(text: str) -> bool:
    head = text[:8192].lower()
    before, found, _ = head.partition("<opml")
    return bool(found) and not any(root in before for root in ("<rss", "<feed", "<rdf", "<html"))


def outlines(text: str) -> list[Outline]:
    """Each feed once, from any depth. Bad XML raises a `SyntaxError`."""
    tree = markup.parse(text)
    if tree.root is None or not tree.sound:
        raise SyntaxError(tree.fault)
    found: dict[str, Outline] = {}
    for outline in tree.root.iter("{*}outline"):
        attributes = _attributes(outline)
        if url := attributes.get("xmlurl"):
            first = found.get(url) or Outline(url, _name(attributes) or None, ())
            categories = [*first.categories, *_folders(outline)]
            categories += re.split("[,/]", attributes.get("category", ""))
            found[url] = first._replace(categories=tuple(distinct(categories)))
    return list(found.values())


def _folders(outline: markup.Element) -> list[str]:
    """The outermost first."""
    around = map(_attributes, outline.iterancestors("{*}outline"))
    return [_name(each) for each in around if not each.get("xmlurl")][::-1]


def _attributes(outline: markup.Element) -> dict[str, str]:
    return {name.lower(): value.strip() for name, value in outline.attrib.items()}


def _name(attributes: dict[str, str]) -> str:
    name = attributes.get("title") or attributes.get("text") or ""
    # Readers use the URL, keys and all, as the name of a feed that has none.
    return "" if "://" in name else name
