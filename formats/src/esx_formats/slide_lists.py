"""The numbers that PowerPoint shows before the items of a list.

Few slides have any. So they are put into the markup of those that do, and the reader of
paragraphs need not heed each paragraph's level.
"""

import re
from collections.abc import Iterable, Iterator
from typing import NamedTuple

from esx_formats import tags
from esx_formats.word_lists import spelt

_NUMBERED = "buAutoNum"
_LEVELS = {f"lvl{level + 1}pPr": level for level in range(9)}
_OPENINGS = "|".join(["ph|pPr|t|buNone|buChar|buBlip", _NUMBERED, *_LEVELS])
_CLOSINGS = "p|txBody|lstStyle"
_KINDS = {
    "alphaLc": "lowerLetter", "alphaUc": "upperLetter",
    "romanLc": "lowerRoman", "romanUc": "upperRoman",
}  # fmt: skip
_LABELS = {"ParenBoth": "({})", "ParenR": "{})", "Period": "{}."}


class _Scheme(NamedTuple):
    """`name` is such as "alphaLcParenR"."""

    name: str
    start: int

    def label(self, position: int) -> str:
        shape = next((shape for end, shape in _LABELS.items() if self.name.endswith(end)), "{}")
        return shape.format(spelt(self.start + position, _KINDS.get(self.name[:7], "decimal")))


#: How each level of a text box is numbered, if it is.
_Style = dict[int, _Scheme | None]
#: Those of a layout's placeholders, by their index.
Placeholders = dict[str, _Style]


def numbered_placeholders(layout: str) -> Placeholders:
    lists = _Lists({})
    if _NUMBERED in layout:
        lists.labelled(layout)
    return lists.placeholders


def with_numbers(stretches: Iterable[str], layout: Placeholders) -> Iterator[str]:
    """A slide's markup, with each item's number as its first text. No `pPr` may be cut in two."""
    lists, has_numbers = _Lists(layout), bool(layout)
    for stretch in stretches:
        has_numbers = has_numbers or _NUMBERED in stretch
        yield lists.labelled(stretch) if has_numbers else stretch


class _Lists:
    def __init__(self, layout: Placeholders) -> None:
        self._layout = layout
        self.placeholders: Placeholders = {}
        self._start_box()

    def labelled(self, markup: str) -> str:
        return tags.pattern(_OPENINGS, _CLOSINGS).sub(self._read_tag, markup)

    def _start_box(self) -> None:
        self._index: str | None = None
        self._style: _Style = {}
        # The scheme of the last item at each level, and its position in its list.
        self._counts: dict[int, tuple[_Scheme | None, int]] = {}
        self._start_paragraph()

    def _start_paragraph(self) -> None:
        self._level, self._has_text = 0, False
        self._own: _Style = {}

    def _read_tag(self, tag: re.Match[str]) -> str:
        closed, name, source, _, text = tag.groups("")
        if name == "t":
            if text.strip() and not self._has_text:
                self._has_text = True
                if label := self._next_label():
                    return f"<a:t>{label} </a:t>{tag[0]}"
        elif closed == "p":
            # An empty item takes no number, but an empty line that is no item ends the list.
            if not self._has_text and not self._scheme():
                self._next_label()
            self._start_paragraph()
        elif closed == "lstStyle":
            self._style = self._style | self._own
            if self._index is not None and any(self._style.values()):
                self.placeholders[self._index] = self._style
            self._start_paragraph()
        elif closed:
            self._start_box()
        else:
            self._read_property(name, tags.attributes(source))
        return tag[0]

    def _read_property(self, name: str, said: dict[str, str]) -> None:
        if name == "ph":
            self._index = said.get("idx", "0")
            self._style = self._layout.get(self._index, {})
        elif name == "pPr":
            self._level = min(tags.number(said.get("lvl", "0")), len(_LEVELS) - 1)
        elif name in _LEVELS:
            self._level = _LEVELS[name]
        elif name == _NUMBERED:
            start = tags.number(said.get("startAt", "1"))
            self._own[self._level] = _Scheme(said.get("type", ""), start)
        else:
            self._own[self._level] = None

    def _scheme(self) -> _Scheme | None:
        return self._own.get(self._level, self._style.get(self._level))

    def _next_label(self) -> str:
        """A list goes on past deeper paragraphs. Any other that is not of its scheme ends it."""
        scheme = self._scheme()
        last, position = self._counts.get(self._level, (None, 0))
        position = position + 1 if scheme == last else 0
        self._counts = {level: at for level, at in self._counts.items() if level < self._level}
        self._counts[self._level] = scheme, position
        return scheme.label(position) if scheme else ""
