"""Keep feedparser from mixing up the authors of one entry or feed."""

import re

# A pattern serves where there is no tree, since feedparser also reads malformed XML.
_TAGS = (
    rb"(?s)<(?:!\[CDATA\[.*?(?:\]\]>|\Z)|!--.*?(?:-->|\Z)"
    rb"|(?P<end>/?)(?:[\w.-]++:)?(?:(?P<holder>entry|item|source)|(?P<author>author|creator))"
    rb"(?:\s[^<>]*+)?(?<!/)>(?=[^<]*+(?P<in_parts><\w)?))"
)


def keep_authors_apart(data: bytes) -> bytes:
    """Add nameless authors, to take what feedparser carries from one author to another.

    It writes each author in parts over the first one too, and starts it as a copy of the last.
    """
    if b"author" not in data:
        return data
    # For each open element that can have authors, where its first one starts.
    firsts: list[int | None] = [None]
    added: dict[int, bytes] = {}
    for tag in re.finditer(_TAGS, data):
        if tag["holder"] and not tag["end"]:
            firsts.append(None)
        elif tag["holder"] and len(firsts) > 1:
            firsts.pop()
        elif tag["author"] and not tag["end"]:
            if (first := firsts[-1]) is None:
                firsts[-1] = tag.start()
            elif tag["in_parts"]:
                added |= {first: b"<author><name/></author>", tag.start(): b"<author/>"}
    starts = sorted(added)
    pieces = zip([0, *starts], [*starts, None], strict=True)
    return b"".join(added.get(start, b"") + data[start:end] for start, end in pieces)
