"""What a Word document's styles and lists add to its text: headings, numbers and raised runs."""

import re
from functools import cached_property

from esx_formats import tags
from esx_formats.package import Element, Package, local_name
from esx_formats.word_lists import Level, List, Numbering

_STYLE_TAGS = "name|basedOn|outlineLvl|numId|ilvl|vertAlign|vanish|rFonts"
_LONGEST_STYLE = 16 * 1024
_DEEPEST_STYLE = 20

#: The `val` of each property, by the name of its tag. A tag without one means "on".
#: `rFonts` has all its attributes.
Properties = dict[str, str]


class Styles:
    """Reads each of the two parts only when the text first refers to it."""

    def __init__(
        self, package: Package | None, styles: str | None = None, numbering: str | None = None
    ) -> None:
        self._package, self._styles, self._numbering = package, styles, numbering
        self._known: dict[str, Properties] = {}
        self.numbering = Numbering(self._list)

    def style(self, key: str, depth: int = 0) -> Properties:
        """A style's properties, with those that it inherits."""
        if key not in self._known:
            own = self._own_properties(key)
            base = own.get("basedOn") if depth < _DEEPEST_STYLE else None
            if re.fullmatch(r"(?i)heading ?\d|title", own.get("name", key)):
                own.setdefault("outlineLvl", "0")
            self._known[key] = (self.style(base, depth + 1) if base else {}) | own
        return self._known[key]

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
                is_font = match[2] == "rFonts"
                own.setdefault(match[2], match[3] if is_font else tags.value(match[3]))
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

    def _list(self, key: str) -> List | None:
        if (own := self._definitions.get(("num", key))) is None:
            return None
        shared = _child(own, "abstractNumId")
        base: Element = self._definitions.get(("abstract", shared), own)
        if style := _child(base, "numStyleLink"):
            base = self._definitions.get(("style", style), base)
        nodes = (*base.iter("{*}lvl"), *own.iter("{*}lvl"))
        levels = {tags.number(_attribute(node, "ilvl")): _level(node) for node in nodes}
        restarted = []
        for node in own.iter("{*}lvlOverride"):
            level = tags.number(_attribute(node, "ilvl"))
            if (start := _child(node, "startOverride")) and level in levels:
                levels[level] = levels[level]._replace(start=tags.number(start))
                restarted.append(level)
        return List(shared, levels, restarted)


def _level(node: Element) -> Level:
    children = list(node.iterchildren("{*}start", "{*}numFmt", "{*}lvlText", "{*}isLgl"))
    said = {local_name(child): _attribute(child, "val") for child in reversed(children)}
    start = tags.number(said.get("start", ""))
    return Level(start, said.get("numFmt", ""), said.get("lvlText", ""), "isLgl" in said)


def _attribute(node: Element, name: str) -> str:
    for key, value in node.items():
        if key.rpartition("}")[2] == name:
            return str(value)
    return ""


def _child(node: Element, name: str) -> str:
    child = next(node.iterchildren(f"{{*}}{name}"), None)
    return "" if child is None else _attribute(child, "val")
