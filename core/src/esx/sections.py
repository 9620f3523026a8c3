"""Keep sections true to a text that is cut or rewritten."""

from bisect import bisect_left, bisect_right
from collections.abc import Callable, Sequence
from itertools import pairwise
from operator import attrgetter

from msgspec.structs import replace

from esx.model import Section

# A shorter text could be found by chance, on another page.
_DISTINCTIVE = 32
# Each miss searches the rest of the text, so a text that was rewritten throughout is given up.
_MOST_MISSES = 50
_OFFSET = attrgetter("offset")


def within(sections: Sequence[Section], length: int) -> list[Section]:
    """The sections that are left when their text is cut to this length."""
    return [section for section in sections if section.offset < length]


def overlapping(sections: list[Section], start: int, end: int) -> list[Section]:
    """The sections of a range of the text. The first may begin before it."""
    first = max(bisect_right(sections, start, key=_OFFSET) - 1, 0)
    return sections[first : bisect_left(sections, end, key=_OFFSET)]


def convert(
    sections: Sequence[Section], text: str, change: Callable[[str], str]
) -> tuple[str, list[Section]]:
    """Change a text piece by piece, and move its sections with it."""
    pieces = [change(text[: sections[0].offset] if sections else text)]
    moved, length = [], len(pieces[0])
    for section, following in pairwise([*sections, Section(len(text))]):
        if piece := change(text[section.offset : following.offset]):
            moved.append(replace(section, offset=length))
            pieces.append(piece)
            length += len(piece)
    return "".join(pieces), moved


def realign(sections: Sequence[Section], old: str, new: str) -> list[Section]:
    """Move the sections of `old` to where their text is in `new`.

    Text that cannot be traced to one section gets a section that names no place.
    """
    if not sections or old.startswith(new):
        return within(sections, len(new))
    if sections[0].offset:
        sections = [Section(0), *sections]
    moved: list[Section] = []
    lost: list[Section] = []
    position = misses = 0

    def place_gap(end: int) -> None:
        # One edited section between two that were found can only be itself.
        if new[position:end].strip():
            moved.append(replace(lost[0], offset=position) if len(lost) == 1 else Section(position))
        lost.clear()

    for section, following in pairwise([*sections, Section(len(old))]):
        text = old[section.offset : following.offset].strip()
        start = _find(text, new, position) if misses < _MOST_MISSES else -1
        if start < 0:
            lost.append(section)
            misses += 1
            continue
        place_gap(start)
        moved.append(replace(section, offset=start))
        position = start + len(text)
    if not moved:
        return []
    place_gap(len(new))
    return moved


def _find(text: str, within: str, start: int) -> int:
    if len(text) >= _DISTINCTIVE:
        return within.find(text, start)
    # A short text counts only where it is due: next, after a line end or two.
    return within.find(text, start, start + len(text) + 2) if text else -1
