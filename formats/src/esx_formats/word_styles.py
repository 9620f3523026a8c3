"""What a Word document's styles and lists add to its text: headings, numbers and raised runs."""

import re
from functools import cached_property
from typing import NamedTuple

from esx_formats import tags
from esx_formats.package import Element, Package

_STYLE_TAGS = "name|basedOn|outlineLvl|numId|ilvl|vertAlign|vanish"
_LONGEST_STYLE = 16 * 1024
_DEEPEST_STYLE = 20
_LEVELS = 9
_ROMAN = (
    (1000, "m"), (900, "cm"), (500, "d"), (400, "cd"), (100, "c"), (90, "xc"), (50, "l"),
    (40, "xl"), (10, "x"), (9, "ix"), (5, "v"), (4, "iv"), (1, "i"),
)  # fmt: skip
_LARGEST_SPELT = 3999

#: The `val` of each property, by the name of its tag. A tag without one means "on".
Properties = dict[str, str]


class _Level(NamedTuple):
    start: int
    kind: str
    label: str
    legal: bool


class Styles:
    """Reads each of the two parts only when the text first refers to it."""

    def __init__(
        self, package: Package | None, styles: str | None = None, numbering: str | None = None
    ) -> None:
        self._package, self._styles, self._numbering = package, styles, numbering
        self._known: dict[str, Properties] = {}
        self._levels: dict[str, tuple[str, dict[int, _Level]]] = {}
        self._counts: dict[str, dict[int, int]] = {}

    def style(self, key: str, depth: int = 0) -> Properties:
        """A style's properties, with those that it inherits."""
        if key not in self._known:
            own = self._own_properties(key)
            base = own.get("basedOn") if depth < _DEEPEST_STYLE else None
            if re.fullmatch(r"(?i)heading ?\d|title", own.get("name", key)):
                own.setdefault("outlineLvl", "0")
            self._known[key] = (self.style(base, depth + 1) if base else {}) | own
        return self._known[key]

    def next_label(self, key: str, level: int) -> str:
        """Count an item of a list, and give its number, such as "2.1". A bullet gives nothing."""
        shared, levels = self._list(key)
        if level not in levels:
            return ""
        counts = self._counts.setdefault(shared, {})
        counts[level] = counts.get(level, levels[level].start - 1) + 1
        for deeper in range(level + 1, _LEVELS):
            counts.pop(deeper, None)
        if levels[level].kind == "bullet":
            return ""

        def number(match: re.Match[str]) -> str:
            if (outer := levels.get(index := int(match[1]) - 1)) is None:
                return ""
            kind = "decimal" if levels[level].legal else outer.kind
            return spelt(counts.setdefault(index, outer.start), kind)

        return re.sub("%([1-9])", number, levels[level].label[:200])

    @cached_property
    def _source(self) -> tuple[str, dict[str, int]]:
        # The part is long and few styles are used, so only their places are noted here.
        markup = self._package.markup(self._styles) if self._package else ""
        found = re.finditer(r"""styleId\s*=\s*["']([^"'<]*)""", markup)
        return markup, {tags.unescape(match[1]): match.end() for match in found}

    def _own_properties(self, key: str) -> Properties:
        markup, starts = self._source
        own: Properties = {}
        if (start := starts.get(key)) is not None:
            pattern = tags.pattern(_STYLE_TAGS, "style")
            for match in pattern.finditer(markup, start, start + _LONGEST_STYLE):
                if match[1]:
                    break
                own.setdefault(match[2], tags.value(match[3]))
        return own

    @cached_property
    def _definitions(self) -> dict[tuple[str, str], Element]:
        if not self._package:
            return {}
        root = self._package.tree(self._numbering)
        found = {("num", _attribute(node, "numId")): node for node in root.iterchildren("{*}num")}
        for node in root.iterchildren("{*}abstractNum"):
            found["abstract", _attribute(node, "abstractNumId")] = node
            found["style", _child(node, "styleLink")] = node
        return found

    def _list(self, key: str) -> tuple[str, dict[int, _Level]]:
        """The name of a list's counters, which several lists may share, and its levels."""
        if key not in self._levels:
            self._levels[key] = self._start_list(key)
        return self._levels[key]

    def _start_list(self, key: str) -> tuple[str, dict[int, _Level]]:
        if (own := self._definitions.get(("num", key))) is None:
            return "", {}
        shared = _child(own, "abstractNumId")
        base: Element = self._definitions.get(("abstract", shared), own)
        if style := _child(base, "numStyleLink"):
            base = self._definitions.get(("style", style), base)
        levels = {
            tags.number(_attribute(node, "ilvl")): _Level(
                tags.number(_child(node, "start")),
                _child(node, "numFmt"),
                _child(node, "lvlText"),
                node.find("{*}isLgl") is not None,
            )
            for node in (*base.iter("{*}lvl"), *own.iter("{*}lvl"))
        }
        for node in own.iter("{*}lvlOverride"):
            level = tags.number(_attribute(node, "ilvl"))
            if (start := _child(node, "startOverride")) and level in levels:
                levels[level] = levels[level]._replace(start=tags.number(start))
                self._counts.get(shared, {}).pop(level, None)
        return shared, levels


def spelt(count: int, kind: str) -> str:
    if kind == "none":
        return ""
    if not 0 < count <= _LARGEST_SPELT or not kind.endswith(("Letter", "Roman")):
        return f"{count:02}" if kind == "decimalZero" else str(count)
    text = ""
    if kind.endswith("Letter"):
        text = chr(ord("a") + (count - 1) % 26) * ((count + 25) // 26)
    else:
        for worth, letters in _ROMAN:
            text += letters * (count // worth)
            count %= worth
    return text.upper() if kind.startswith("upper") else text


def _attribute(node: Element, name: str) -> str:
    return next((value for key, value in node.items() if key.rpartition("}")[2] == name), "")


def _child(node: Element, name: str) -> str:
    child = next(node.iterchildren(f"{{*}}{name}"), None)
    return "" if child is None else _attribute(child, "val")
