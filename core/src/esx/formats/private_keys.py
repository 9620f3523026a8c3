"""Find private keys in a text, and take out just the keys."""

import re
from collections.abc import Iterator
from typing import Any

from msgspec.structs import replace

from esx.model import Parsed

_PLACEHOLDER = "[key left out]"
_HINTS = ("PRIVATE KEY", "Private-Lines:", "OpenVPN Static key", "AGE-SECRET-KEY-")
_START = (
    r"BEGIN (?:[A-Z\d]{1,12} ){0,3}PRIVATE KEY(?: BLOCK)?|BEGIN OpenVPN Static key V1"
    r"|Private-Lines: \d+|AGE-SECRET-KEY-(?=1)"
)
# A key's lines may be indented, quoted in a mail, or written as strings of a program.
_GAP = r"(?:[\s>\"',;#*]|\\+[nr]|\\|<br ?/?>|&#1[03];|\+(?=\s)|(?<=\s)//(?=\s)){1,200}+"
_LINE = r"[A-Za-z\d+/=]{20,}+"
_LAST_LINE = rf"[A-Za-z\d+/=]{{1,19}}+(?:(?<==)|(?=(?:{_GAP})?(?:-{{4}}|=|Private-MAC)))"
_LINES = rf"{_LINE}(?:{_GAP}{_LINE})*+(?:{_GAP}{_LAST_LINE}){{0,2}}"
_END = r"END (?:[A-Z\d]{1,12} ){0,3}PRIVATE KEY|END OpenVPN|Private-MAC|BEGIN "
# Room for headers such as DEK-Info, and for the longest keys.
_LONGEST_HEADER = 300
_LONGEST_KEY = 200_000

_KEY_FILE = re.compile(
    rb"(?:\xef\xbb\xbf)?\s*+(?:----+ ?BEGIN |Bag Attributes|PuTTY-User-Key-File)"
)
_NO_PROSE = rb"(?m)^(?:\xef\xbb\xbf)?[ \t]*+(?:----.*|[\w -]++[:=].*|Bag .*|\S*+)\s*?$"


def is_key_file(head: bytes) -> bool:
    """Whether a file holds a private key, and besides that only certificates and headers."""
    if not _KEY_FILE.match(head) or not any(_spans(head.decode("latin-1"))):
        return False
    return all(re.fullmatch(_NO_PROSE, line) for line in head.splitlines())


def _spans(text: str) -> Iterator[tuple[int, int]]:
    starts, ends, key_lines = map(re.compile, (_START, _END, _LINES))
    position = 0
    while start := starts.search(text, position):
        position = start.end()
        following = starts.search(text, position, position + _LONGEST_KEY)
        limit = following.start() if following else position + _LONGEST_KEY
        end = ends.search(text, position, limit)
        # Up to its end line, a key may be broken by headers or a page's footer. Without that
        # line, only what follows at once belongs to it.
        is_closed = end is not None and end[0] != "BEGIN "
        last_start = end.start() if end and is_closed else position + _LONGEST_HEADER
        while (lines := key_lines.search(text, position, limit)) and lines.start() < last_start:
            if not lines[0].isalpha() or not lines[0][1:].islower():
                yield lines.span()
            position = lines.end()
            if not is_closed and len(lines[0]) > 40:
                break


def _may_hold_key(text: str) -> bool:
    return len(text) > 40 and any(map(text.__contains__, _HINTS))


def _without(text: str, spans: list[tuple[int, int]]) -> str:
    starts = [0, *(end for _, end in spans)]
    ends = [*(start for start, _ in spans), len(text)]
    return _PLACEHOLDER.join(text[start:end] for start, end in zip(starts, ends, strict=True))


def remove_from_parsed(parsed: Parsed) -> Parsed | None:
    """A copy without the keys, whose sections still fit its text. None if there is no key."""
    if not _may_hold_key(parsed.text) or not (spans := list(_spans(parsed.text))):
        return None
    sections, shift, passed = [], 0, 0
    for section in parsed.sections:
        while passed < len(spans) and spans[passed][1] <= section.offset:
            shift += spans[passed][1] - spans[passed][0] - len(_PLACEHOLDER)
            passed += 1
        # A section that starts inside a key starts after it.
        is_inside = passed < len(spans) and spans[passed][0] < section.offset
        offset = spans[passed][0] + len(_PLACEHOLDER) if is_inside else section.offset
        sections.append(replace(section, offset=offset - shift))
    distinct = list({section.offset: section for section in sections}.values())
    return replace(parsed, text=_without(parsed.text, spans), sections=distinct)


def remove_from_fields(fields: dict[str, Any] | list[Any]) -> bool:
    """Take the keys out of a document's fields, at any depth. Say whether there were any."""
    removed = False
    for name, value in fields.items() if isinstance(fields, dict) else enumerate(fields):
        if isinstance(value, str):
            if _may_hold_key(value) and (spans := list(_spans(value))):
                fields[name], removed = _without(value, spans), True  # type: ignore[index]
        elif isinstance(value, (dict, list)):
            removed |= remove_from_fields(value)
    return removed
