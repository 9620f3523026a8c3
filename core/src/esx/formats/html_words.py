"""Whether two pieces of text that touch in the markup are one word or two.

`<b>W</b>ort` is one word. A name and a job title in two `span` elements are two, but only a style
sheet says so, and that is seldom in the page. So the elements and the letters are evidence too.
"""

import re
from contextlib import suppress
from functools import cached_property
from itertools import islice
from operator import attrgetter

from selectolax.lexbor import LexborNode, SelectolaxError

from esx.formats.svg import starts_line

# To put between the pieces of a tree's text, in which the parser leaves none.
_SEAM = "\0"

# A first or last letter on its own is an initial or an ending, as in "<i>n</i>th".
# The test for a letter on each side comes first, since it is quick and most seams fail it.
_TOUCHING = re.compile(rf"{_SEAM}\w(?<=\w..)(?:(?<=\w\w..)|(?<=\d..))(?:(?=\w)|(?<=[\dA-Z]))")
_CODE = frozenset({"code", "pre", "kbd", "samp", "math"})
_CODE_DEPTH = 6
_STRUCK = frozenset({"del", "s", "strike"})
_BOX = r"(?i)display\s*:\s*(?:inline-)?(?:block|flex|grid|table|list-item|none)|float\s*:\s*[lr]"
_BOXES_INSIDE = r"(?i)display\s*:\s*(?:inline-)?(?:flex|grid)"
_MOST_RULES = 100
# Editors cut words into runs, and name those by number or for their looks.
_NAMES_A_RUN = (
    r"(?i)\d|bold|ital|strong|font|colou?r|light|mark|match|caps?\b|letter|char|initial|spell|gram"
    r"|style|underl|small|word|^.{0,2}$"
)


def join(root: LexborNode, styles: "Styles") -> str:
    """All the text in a tree, with a space wherever its markup alone parts two words."""
    text = root.text(separator=_SEAM)
    seams = [seam.start() for seam in _TOUCHING.finditer(text)]
    if not seams:
        return text.replace(_SEAM, "")
    pieces = text.split(_SEAM)
    nodes = filter(attrgetter("is_text_node"), root.traverse(include_text=True))
    # `node` has the piece at `index`.
    index, node, counted = 0, next(nodes, None), 0
    for seam in seams:
        if passed := text.count(_SEAM, counted, seam):
            index, node = index + passed, next(islice(nodes, passed - 1, None), None)
        following = next(nodes, None)
        # They differ only if a program has put that character into the tree.
        if node is None or following is None or node.text_content != pieces[index]:
            break
        left, right = _ending_at(node), _starting_at(following)
        if _are_apart(left, right, text[seam - 1], text[seam + 1], styles) and not _is_code(node):
            pieces[index] += " "
        index, node, counted = index + 1, following, seam + 1
    return "".join(pieces)


def _are_apart(
    left: list[LexborNode], right: list[LexborNode], last: str, first: str, styles: "Styles"
) -> bool:
    if any(node.tag in _STRUCK for node in left + right) or _starts_line(left, right):
        return True
    if first.isdigit() and last.isalpha() and _target(right):
        return True  # The mark of a note, which a book's reader raises by itself.
    if left and right:
        if (last.islower() and first.isupper()) or (last.isalpha() and first.isdigit()):
            return True
        targets = [_target(left), _target(right)]
        if all(targets) and targets[0] != targets[1]:
            return True
        if _names_a_thing(left[-1]) and _names_a_thing(right[-1]):
            return True
    return any(map(styles.is_box, left + right))


def _starts_line(left: list[LexborNode], right: list[LexborNode]) -> bool:
    """In a drawing, each line of a label is a `tspan`."""
    if not right or right[-1].tag != "tspan":
        return False
    return starts_line(right[-1].attributes, left[-1].attrs.get("y") if left else None)


def _ending_at(node: LexborNode) -> list[LexborNode]:
    """The elements that end where a piece of text ends, the innermost first."""
    found = []
    while node.next is None and (parent := node.parent) is not None:
        found.append(node := parent)
    return found


def _starting_at(node: LexborNode) -> list[LexborNode]:
    found = []
    while node.prev is None and (parent := node.parent) is not None:
        found.append(node := parent)
    return found


def _target(elements: list[LexborNode]) -> str | None:
    return next((node.attrs.get("href") for node in elements if node.tag == "a"), None)


def _names_a_thing(node: LexborNode) -> bool:
    if node.tag in ("time", "address", "cite", "data", "output") or "-" in (node.tag or ""):
        return True
    names = (node.attrs.get("class") or node.attrs.get("itemprop") or "").split()
    return bool(names) and not re.search(_NAMES_A_RUN, names[0])


def _is_code(node: LexborNode) -> bool:
    for _ in range(_CODE_DEPTH):
        if (parent := node.parent) is None:
            return False
        if (node := parent).tag in _CODE:
            return True
    return False


class Styles:
    """Which elements the page's own styles lay out as boxes. A rule is tried when it may matter."""

    def __init__(self, root: LexborNode) -> None:
        self._root = root
        # Now, since those inside the root are about to be taken out of the tree.
        self._sheets = root.parser.tags("style")
        self._boxes: set[int] = set()
        self._tried = 0

    def is_box(self, node: LexborNode) -> bool:
        parent = node.parent or node
        if "hidden" in (own := node.attributes) or re.search(_BOX, own.get("style") or ""):
            return True
        if re.search(_BOXES_INSIDE, parent.attributes.get("style") or ""):
            return True
        for each in (node, parent) if self._selectors else ():
            for name in (each.tag or "", each.id or "", *(each.attrs.get("class") or "").split()):
                for selector in self._selectors.pop(name, ()):
                    self._try(selector)
        return node.mem_id in self._boxes

    def _try(self, selector: str) -> None:
        self._tried += 1
        if self._tried <= _MOST_RULES:
            with suppress(SelectolaxError):
                self._boxes.update(node.mem_id for node in self._root.css(selector))

    @cached_property
    def _selectors(self) -> dict[str, list[str]]:
        """By the last tag, class or id that each names."""
        found: dict[str, list[str]] = {}
        sheet = "".join(style.text() for style in self._sheets)
        for rule in re.sub(r"(?s)/\*.*?(?:\*/|\Z)", "", sheet).split("}"):
            selectors, _, declarations = rule.rpartition("{")
            if "display" not in declarations and "float" not in declarations:
                continue
            if re.search(_BOX, declarations):
                for selector in selectors.rpartition("{")[2].split(","):
                    if ":" not in selector and (names := re.findall(r"[\w-]+", selector)):
                        found.setdefault(names[-1], []).append(selector)
                        if re.search(_BOXES_INSIDE, declarations):
                            found[names[-1]].append(f"{selector} > *")
        return found
