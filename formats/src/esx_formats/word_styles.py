"""What a Word document's styles and lists add to its text: headings, numbers and raised runs."""

import re
from functools import cached_property

from esx_formats import tags
from esx_formats.package import Package
from esx_formats.word_lists import Level, List, Numbering

_STYLE_TAGS = "name|basedOn|outlineLvl|numId|ilvl|vertAlign|vanish|rFonts"
# It starts with the capital, at which the search stops less often.
_STYLE_ID = re.compile(r"""Id(?<=styleId)\s*+=\s*+["']([^"'<]*+)""")
_LEVEL_TAGS = "lvl|lvlOverride|startOverride|start|numFmt|lvlText|isLgl"
_LIST = re.compile(
    rf"""<(?=.:[an]|.[^:]){tags.PREFIX}(num|abstractNum)\s[^<]*?[nN]umId\s*+=\s*+["']([^"'<]*+)"""
)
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
        found = _STYLE_ID.finditer(markup)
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
    def _definitions(self) -> dict[tuple[str, str], str]:
        """The markup of each list, by its kind and id, and by the style that it defines."""
        pieces = _LIST.split(self._package.markup(self._numbering) if self._package else "")
        found = {}
        for kind, key, markup in zip(pieces[1::3], pieces[2::3], pieces[3::3], strict=True):
            found[kind, tags.unescape(key)] = markup
            if "styleLink" in markup:
                found["style", _first("styleLink", markup)] = markup
        return found

    def _list(self, key: str) -> List | None:
        if (own := self._definitions.get(("num", key))) is None:
            return None
        shared = _first("abstractNumId", own)
        base = self._definitions.get(("abstractNum", shared), "")
        if "numStyleLink" in base:
            base = self._definitions.get(("style", _first("numStyleLink", base)), base)
        said: dict[int, Properties] = {}
        starts: dict[int, int] = {}
        level = -1
        for _, name, attributes, _, _ in tags.pattern(_LEVEL_TAGS).findall(base + own):
            if name in ("lvl", "lvlOverride"):
                level = tags.number(tags.attributes(attributes).get("ilvl", ""))
                if name == "lvl":
                    said[level] = {}
            elif name == "startOverride":
                starts[level] = tags.number(tags.value(attributes))
            elif level in said:
                said[level].setdefault(name, tags.value(attributes) if attributes else "")
        levels = {level: _level(each, starts.get(level)) for level, each in said.items()}
        return List(shared, levels, starts.keys() & levels.keys())


def _level(said: Properties, start: int | None) -> Level:
    start = tags.number(said.get("start", "")) if start is None else start
    return Level(start, said.get("numFmt", ""), said.get("lvlText", ""), "isLgl" in said)


def _first(name: str, markup: str) -> str:
    found = tags.pattern(name).search(markup)
    return tags.value(found[3]) if found else ""
