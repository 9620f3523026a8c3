"""What OpenDocument's styles change in a text: what is raised, struck, hidden, numbered."""

import re
from typing import NamedTuple

from esx_formats import tags
from esx_formats.lines import LOWERED, RAISED, STRUCK
from esx_formats.symbols import Font, may_name_symbol_font, symbol_font

#: The name of the list style by which headings are numbered.
OUTLINE = "\0outline"
#: The attributes of each numbered level of a list style.
Levels = dict[int, dict[str, str]]

# Where a style starts: its kind, and its name in quotes.
_START = re.compile(
    rf"<{tags.PREFIX}((?:list-|outline-|)style)"
    r"""(?=\s[^<]*?(?<=[\s:])name\s*+=\s*+("[^"<]*+"|'[^'<]*+')|[\s>])"""
)
# Far quicker to search for than the pattern, and in few stretches of a long text.
_HINTS = ("style ", "family", "level-style")
_STRIKE = r"""line-through-style\s*=\s*["'](?!none)"""
_REST_OF_TAG = re.compile(rf"({tags.ATTRIBUTES})(/?)")
# In characters. A picture may follow a style, and no real document has this much in all.
_LONGEST_SOURCE, _MOST_HELD = 2**18, 2**26
_MOST_STRETCHES, _MOST_LEVELS, _MOST_NAMESAKES, _DEEPEST_STYLE = 4, 100, 8, 20


class Look(NamedTuple):
    """How the text directly inside an element is shown."""

    shown: bool = False
    position: str | None = None
    font: Font | None = None
    # Whether it is shown even amid hidden text.
    revealed: bool = False


class Style(NamedTuple):
    #: None if its text looks like that around it.
    look: Look | None = None
    #: A heading in such a style is not numbered with the outline.
    has_own_list: bool = False


class Styles:
    """A document has many styles and uses few, so each is parsed on its first use."""

    def __init__(self) -> None:
        # By kind and name: the markup from there to the next style, which may span stretches.
        # Each family may have a style of that name. The latest comes first.
        self._sources: dict[tuple[str, str], tuple[list[str], ...]] = {}
        self._last: list[str] = []
        self._held = 0
        self._styles: dict[tuple[str, str], Style] = {}
        self._lists: dict[str, Levels] = {}

    def learn(self, markup: str) -> None:
        """Note the styles in a stretch. They replace earlier ones of the same family and name."""
        if self._held > _MOST_HELD:
            return
        before, *found = _START.split(markup) if any(h in markup for h in _HINTS) else [markup]
        if 0 < len(self._last) < _MOST_STRETCHES:
            self._hold(before)
        for kind, name, source in zip(found[::3], found[1::3], found[2::3], strict=True):
            self._last = []
            self._hold(source)
            if kind == "outline-style":
                kind = "list-style"
                self._sources[kind, OUTLINE] = (self._last,)
            key = kind, tags.unescape(name[1:-1]) if name else ""
            self._sources[key] = (self._last, *self._sources.get(key, ())[:_MOST_NAMESAKES])
        if found:
            self._styles.clear()
            self._lists.clear()

    def _hold(self, markup: str) -> None:
        self._last.append(markup[:_LONGEST_SOURCE])
        self._held += len(self._last[-1])

    def copy(self) -> "Styles":
        other = Styles()
        other._sources = self._sources.copy()
        return other

    def style(self, family: str, name: str, depth: int = 0) -> Style:
        if (family, name) in self._styles:
            return self._styles[family, name]
        if ("style", name) not in self._sources or depth > _DEEPEST_STYLE:
            return Style()
        for pieces in self._sources["style", name]:
            source, children = _definition(pieces, "text-properties", 1)
            if (own := tags.attributes(source)).get("family", family) == family:
                break
        else:
            own, children = {}, []
        parent = own.get("parent-style-name")
        look, has_own_list = self.style(family, parent, depth + 1) if parent else Style()
        for properties in children:
            look = _changed(look, properties)
        self._styles[family, name] = Style(look, has_own_list or "list-style-name" in own)
        return self._styles[family, name]

    def levels(self, name: str) -> Levels:
        if name not in self._lists and ("list-style", name) in self._sources:
            numbered = "list-level-style-number|outline-level-style"
            _, children = _definition(self._sources["list-style", name][0], numbered, _MOST_LEVELS)
            found = map(tags.attributes, children)
            self._lists[name] = {tags.number(each.get("level", "")): each for each in found}
        return self._lists.get(name, {})


def _definition(pieces: list[str], wanted: str, most: int) -> tuple[str, list[str]]:
    """The attributes of a style, and those of the wanted tags inside it."""
    markup, children = "".join(pieces), list[str]()
    if not (start := _REST_OF_TAG.match(markup)) or start[2]:
        return start[1] if start else "", children
    for tag in tags.pattern(wanted, "style|list-style|outline-style").finditer(markup):
        if tag[1] or len(children) == most:
            break
        children.append(tag[3])
    return start[1], children


def _changed(look: Look | None, source: str) -> Look | None:
    """A style's look, from its parent's and its own text properties."""
    is_struck = "line-through" in source and re.search(_STRIKE, source)
    is_special = is_struck or "position" in source or "display" in source
    if not (look or is_special or may_name_symbol_font(source)):
        return None
    look, found = look or Look(True), tags.attributes(source)
    if "text-position" in found:
        shift = found["text-position"].partition(" ")[0].strip("0.%")
        position = LOWERED if shift.startswith(("sub", "-")) else RAISED if shift else None
        look = look._replace(position=position)
    if "text-line-through-style" in found and look.position in (None, STRUCK):
        look = look._replace(position=STRUCK if is_struck else None)
    if font := found.get("font-family") or found.get("font-name"):
        look = look._replace(font=symbol_font(re.sub(r"(?<=[a-z])\d+$", "", font)))
    if display := found.get("display"):
        look = look._replace(shown=display != "none", revealed=display == "true")
    return look
