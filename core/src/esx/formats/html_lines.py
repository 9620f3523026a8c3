"""Lay an HTML tree out as lines of text, and find where its headings start.

Asking for each node's text would be slow. So marks are put into the tree around the elements that
matter, the parser gives all the text at once, and the marks are then turned into lines and tabs.
"""

import re
from collections.abc import Callable
from functools import cache
from itertools import islice

from selectolax.lexbor import LexborHTMLParser, LexborNode

from esx.formats import html_words
from esx.formats.superscripts import superscript
from esx.model import Section

# Noncharacters, since the white space in the source means next to nothing.
_BREAK = "\ufdd0"
_ROW, _CELL, _ROW_END = "\ufdd2", "\ufdd3", "\ufdd4"
_PRE, _PRE_END = "\ufdd5", "\ufdd6"
_HEADING, _HEADING_END = "\ufdd7", "\ufdd8"
_READING, _READING_END = "\ufdd9", "\ufdda"
_KEPT_SPACE, _KEPT_TAB = "\ufddb", "\ufddc"
_OTHER_SPACES = (
    "\t\n\v\f\r\x1c\x1d\x1e\x1f\x85\xa0\u1680\u2000\u2001\u2002\u2003\u2004\u2005\u2006\u2007"
    "\u2008\u2009\u200a\u2028\u2029\u202f\u205f\u3000"
)

_BLOCKS = frozenset(
    """address article aside blockquote button caption center dd details dialog div dl dt fieldset
    figcaption figure footer form header hgroup legend li main menu nav noscript ol option p section
    select summary text ul""".split()  # noqa: SIM905
)
_SVG_TEXT = "text"
_UNSEEN = frozenset({"script", "style", "template", "title", "iframe", "noembed", "noframes", "rp"})
_HEADINGS = frozenset({"h1", "h2", "h3", "h4", "h5", "h6"})
_PREFORMATTED = frozenset({"pre", "textarea", "listing", "xmp", "plaintext"})
_INLINE_BOXES = frozenset({"img", "input", "label", "svg"})
_WRAPPERS = frozenset({"a", "b", "em", "font", "i", "small", "span", "strong"})
# These get marks inside them, and the others around them, where the root has no room for any.
_MARKED_INSIDE = _HEADINGS | {"table", "ruby"}
_MARKED = _MARKED_INSIDE | _BLOCKS | _UNSEEN | _PREFORMATTED | _INLINE_BOXES | {"br", "hr", "sup"}
_MARKED |= {"math"}
# A table with a longer cell lays out a page, and holds no records.
_LONGEST_CELL = 2000
_WIDEST_SPAN = 50
_ANCHOR_DEPTH = 5
_SIGN = re.compile(r"\s*[^\w\s]{0,2}\s*")


def _for_text(method: Callable[[LexborNode, str], None]) -> Callable[[LexborNode, str], None]:
    """Cython compiles a method for each type that it takes. Choosing one is half of a call."""
    return getattr(method, "__signatures__", {}).get("str", method)  # type: ignore[no-any-return]


_insert_before = _for_text(LexborNode.insert_before)
_insert_after = _for_text(LexborNode.insert_after)
_insert_child = _for_text(LexborNode.insert_child)


def lay_out(root: LexborNode) -> tuple[str, list[Section]]:
    """The text of a tree, which is spoilt by this, and a section for each heading."""
    if root.tag in _UNSEEN:
        return "", []
    styles = html_words.Styles(root)
    anchors = _mark(root)
    text = html_words.join(root, styles)
    if root.tag in _PREFORMATTED:
        text = f"{_PRE}{text}{_PRE_END}"
    if _ROW in text:
        text = re.sub(f"{_ROW}([^{_ROW}{_ROW_END}]*){_ROW_END}", _row, text)
        text = text.replace(_ROW, _BREAK).replace(_CELL, _BREAK).replace(_ROW_END, _BREAK)
    if _PRE in text:
        text = re.sub(f"{_PRE}([^{_PRE_END}]*)", _preformatted, text).replace(_PRE_END, _BREAK)
    lines = text.split(_BREAK)
    if _READING in text:
        lines = [part for line in lines for part in _with_readings_below(line)]
    text = _BREAK.join(filter(None, map(str.strip, lines)))
    # This is quicker than splitting the text into words.
    for space in _OTHER_SPACES:
        text = text.replace(space, " ")
    text = re.sub("   *", " ", text).replace(_BREAK, "\n")
    text = text.replace(_KEPT_SPACE, " ").replace(_KEPT_TAB, "\t")
    return _with_sections(text, anchors) if anchors else (text, [])


def _mark(root: LexborNode) -> list[str | None]:
    """Return the anchor of each heading."""
    # Walking is quicker than a selector with this many names.
    names = _tag_names() | {root.parser.create_node(_SVG_TEXT).tag_id: _SVG_TEXT}
    nodes = [(names[node.tag_id], node) for node in root.traverse() if node.tag_id in names]
    # Anchors are found by position, which the marks would upset.
    anchors = [_anchor(node) for tag, node in nodes if tag in _HEADINGS]
    if nodes and nodes[0][1].mem_id == root.mem_id and root.tag not in _MARKED_INSIDE:
        del nodes[0]
    if root.tag in ("tr", "tbody", "thead", "tfoot"):
        _mark_rows([root] if root.tag == "tr" else [row for row in root.iter() if row.tag == "tr"])
    for tag, node in reversed(nodes):
        if tag in _BLOCKS:
            _insert_before(node, _BREAK)
            _insert_after(node, _BREAK)
        elif tag in _HEADINGS:
            _mark_heading(node)
        elif tag == "table":
            _wrap(node, _BREAK, _BREAK)
            for group in node.iter():
                _mark_rows([row for row in group.iter() if row.tag == "tr"])
        elif tag == "ruby":
            _mark_ruby(node)
        elif tag in _UNSEEN:
            node.decompose(recursive=False)
        elif tag == "sup":
            _mark_superscript(node)
        elif tag == "math":
            for token in node.css("mi,mn,mtext,annotation"):
                _insert_before(token, " ")
            _insert_after(node, " ")
        elif tag in _PREFORMATTED:
            _insert_before(node, _PRE)
            _insert_after(node, _PRE_END)
        else:
            _insert_before(node, " " if tag in _INLINE_BOXES else _BREAK)
            if tag == "label":
                _insert_after(node, " ")
    return anchors


@cache
def _tag_names() -> dict[int, str]:
    """By the parser's numbers, which are quicker to get than names. Only HTML's are fixed."""
    tree = LexborHTMLParser("")
    return {tree.create_node(name).tag_id: name for name in _MARKED - {_SVG_TEXT}}


def _wrap(node: LexborNode, start: str, end: str) -> None:
    if first := node.first_child:
        _insert_before(first, start)
    else:
        _insert_child(node, start)
    _insert_child(node, end)


def _anchor(heading: LexborNode) -> str | None:
    """The fragment that leads to a heading: its own, or that of what it begins or follows."""
    if own := heading.id:
        return own
    # The selector also finds empty names, and the heading itself if it has one.
    inner = next(filter(_name, heading.css("[id],a[name]") if _has_elements(heading) else ()), None)
    if inner is not None and not _is_reference(inner):
        return _name(inner)
    node, before = heading, None
    for _ in range(_ANCHOR_DEPTH):
        earlier = node.prev
        while earlier is not None and _is_blank(earlier):
            before, earlier = before or _name(earlier), earlier.prev
        parent = node.parent
        if earlier is not None or parent is None or parent.tag in ("body", "main"):
            break
        if name := _name(parent):
            return name
        node = parent
    return before


def _has_elements(node: LexborNode) -> bool:
    """Far quicker than a selector, which is compiled for each call."""
    return any(node.iter())


def _name(node: LexborNode) -> str | None:
    if not node.is_element_node:
        return None
    return node.id or (node.attributes.get("name") if node.tag == "a" else None)


def _is_reference(node: LexborNode) -> bool:
    """A footnote's mark has an id too, but that is for the way back. An icon's is for styles."""
    if node.tag in ("sup", "svg", "img"):
        return True
    href = node.attributes.get("href")
    return bool(href) and href != f"#{_name(node)}" and bool(node.text().strip())


def _is_blank(node: LexborNode) -> bool:
    if node.is_element_node:
        return node.tag in ("a", "span", "p", "div") and node.first_child is None
    return not node.is_text_node or node.is_empty_text_node


def _mark_heading(node: LexborNode) -> None:
    for link in node.css("a[href*='#']") if _has_elements(node) else ():
        # The sign of a heading's link to itself, such as a pilcrow.
        if _SIGN.fullmatch(label := link.text()) and label != node.text():
            link.decompose(recursive=False)
    _wrap(node, _BREAK + _HEADING, _HEADING_END + _BREAK)


def _mark_rows(rows: list[LexborNode]) -> None:
    # By column, the number of the last row that a cell from above covers.
    covered: dict[int, int] = {}
    for number, row in enumerate(rows):
        column = skipped = 0
        for cell in [cell for cell in row.iter() if cell.tag in ("td", "th")]:
            while covered and covered.get(column + skipped, -1) >= number:
                skipped += 1
            _insert_before(cell, _CELL * (skipped + 1))
            column, attributes = column + skipped, cell.attributes
            width = _span(attributes["colspan"], _WIDEST_SPAN) if "colspan" in attributes else 1
            if "rowspan" in attributes and column < _WIDEST_SPAN:
                last = number + _span(attributes["rowspan"], 2**16) - 1
                covered |= dict.fromkeys(range(column, column + width), last)
            column, skipped = column + 1, width - 1
        _wrap(row, _ROW, _ROW_END)


def _span(written: str | None, most: int) -> int:
    number = re.match(r"\s*([0-9]{1,9})", written or "")
    return min(max(int(number[1]), 1), most) if number else 1


def _row(row: re.Match[str]) -> str:
    """A row is a line, with a tab before each cell but the first."""
    if _HEADING in row[1] or _PRE in row[1]:
        return row[0]
    line = " ".join(row[1].replace(_BREAK, " ").split())
    line = line.replace(f" {_CELL}", _CELL).replace(f"{_CELL} ", _CELL).replace(_CELL, "", 1)
    has_long_cell = len(line) > _LONGEST_CELL and max(map(len, line.split(_CELL))) > _LONGEST_CELL
    if has_long_cell or _CELL not in line:
        return row[0]
    return _BREAK + line.rstrip(_CELL).replace(_CELL, _KEPT_TAB) + _BREAK


def _preformatted(block: re.Match[str]) -> str:
    lines = map(str.rstrip, block[1].replace(_PRE, "\n").replace(_BREAK, "\n").split("\n"))
    text = _BREAK + _BREAK.join(lines)
    return text.replace(" ", _KEPT_SPACE).replace("\t", _KEPT_TAB)


def _mark_ruby(ruby: LexborNode) -> None:
    """A word's reading is printed above it. Between its letters, it would break the word."""
    readings = [node for node in ruby.iter() if node.tag in ("rt", "rtc")]
    if reading := "".join(node.text() for node in readings).strip():
        _insert_child(ruby, f"{_READING}{' '.join(reading.split(_BREAK))}{_READING_END}")
    for node in readings:
        node.decompose(recursive=False)


def _with_readings_below(line: str) -> list[str]:
    parts = re.split(f"[{_READING}{_READING_END}]", line)
    return ["".join(parts[::2]), " ".join(parts[1::2])]


def _mark_superscript(node: LexborNode) -> None:
    """10<sup>6</sup> is not 106, and a footnote's number is no part of the name before it."""
    pieces = [each for each in islice(node.traverse(include_text=True), 8) if each.is_text_node]
    if len(pieces) == 1:
        # A footnote's mark mostly stands in a link.
        while node.prev is None and (outer := node.parent) is not None and outer.tag in _WRAPPERS:
            node = outer
        before = node.prev
        while before is not None and before.last_child is not None:
            before = before.last_child
        written = pieces[0].text_content or ""
        pieces[0].replace_with(superscript(written, (before and before.text_content) or ""))
    else:
        _insert_before(node, " ")


def _with_sections(text: str, anchors: list[str | None]) -> tuple[str, list[Section]]:
    start, *rest = text.split(_HEADING)
    if len(rest) != len(anchors):
        # Only a page that holds the noncharacter, or a heading in an odd place, comes here.
        anchors = [None] * len(rest)
    parts = [start] if start else []
    sections, length, used = [], len(start), set()
    for part, anchor in zip(rest, anchors, strict=True):
        heading, _, following = part.partition(_HEADING_END)
        heading, following = heading.strip(), following.lstrip("\n").replace(_HEADING_END, "")
        if heading:
            # A browser goes to the first element with an id.
            own = None if anchor in used else anchor
            sections.append(Section(length, None, " ".join(heading.split()), own))
            used.add(anchor)
        parts.append(f"{heading}\n{following}" if heading else following)
        length += len(parts[-1])
    return "".join(parts).rstrip("\n"), sections
