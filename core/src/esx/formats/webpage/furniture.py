"""Take the menus, headers, footers and cookie banners out of a page.

A name alone proves little: a restaurant has a `menu`, and a `header` that was never closed holds
the whole page. So an element goes only if its place or its text agrees with its name, and never if
it holds the main content or most of the page's prose. In doubt it stays.
"""

import re
from enum import Enum, auto
from functools import cached_property
from itertools import islice
from operator import attrgetter
from typing import NamedTuple

from selectolax.lexbor import LexborHTMLParser, LexborNode

from esx.formats.webpage import controls, landmarks
from esx.formats.webpage.landmarks import Kind

# More text than this, links apart, is prose. Less is a label, or a notice that asks for JavaScript.
_PROSE = 200
_AMPLE = 5 * _PROSE
_SENTENCE = 60
_LABEL = 30
_LONGEST_BANNER = 2000
_MOST_BYLINE_LINKS = 10
_DEEPEST = 64
# A table with more rows, or with headers, holds data and does not lay out the page.
_MOST_LAYOUT_ROWS = 12
_TEXT = frozenset(
    """a b blockquote br button code dl em figure h1 h2 h3 h4 h5 h6 hr i img label li ol p pre
    script select span strong style svg ul""".split()  # noqa: SIM905
)
_INLINE = frozenset({"a", "b", "button", "em", "i", "label", "span", "strong"})
_NEVER_FURNITURE = frozenset({"h1", "h2", "h3", "h4", "h5", "h6", "pre", "code", "-comment"})
_SELDOM_FURNITURE = _NEVER_FURNITURE | {"b", "blockquote", "br", "dl", "em", "figure", "i", "img"}
_NOT_PROSE = "a[href],button,label,select,style"
_NOT_PROSE_OR_NAV = f":is(nav,{_NOT_PROSE}):not(nav *)"
_BUTTONS = "button,[role=button],[type=submit],[type=button],[onclick],a[href^='#'],a[class*=btn]"
_CREDIT = r"(?i)©|\(c\)\s*\d|copyright\s+\d|all\s+rights\s+reserved|powered\s+by\s+(?-i:[A-Z])"
_STAMP = (
    r"(?i)^\W*(?:updated|edited)\b|last\s+(?:updated|modified|edited)"
    r"|(?:built|made|created|generated)\s+(?:with|using)\s+(?-i:[A-Z])"
)
_OFFER = r"(?i)^tel:|\.(?:pdf|docx?|xlsx?|pptx?|od[tsp]|csv|zip)(?:$|[?#])"
_PRICE = r"[$€£¥]\s?\d|\d\s?(?:[$€£¥]|(?:EUR|USD|GBP|CHF|kr)\b)"
_ASKS = r"accept|agree|allow|consent|got it|akzept|zustimm|verstanden|acept|accett|aceit|\bok\b"
_HEADINGS = "h1,h2,h3,h4,h5,h6"


class _Place(Enum):
    #: The page marks its main content, and this is not in it.
    BESIDE = auto()
    UNKNOWN = auto()
    MAIN = auto()
    #: In an article or section, whose header and footer are part of it.
    ARTICLE = auto()


class _Size(NamedTuple):
    """Characters, without white space. `linked` are those of links and controls."""

    own: int
    linked: int

    @property
    def is_mostly_links(self) -> bool:
        return self.linked > 0 and self.own < _PROSE and self.own <= max(self.linked, _LABEL // 2)


def remove_furniture(tree: LexborHTMLParser) -> None:
    if body := tree.body:
        tree.strip_tags(["script"])
        controls.remove(tree, body)
        _Page(body).tidy()


class _Page:
    def __init__(self, body: LexborNode) -> None:
        self._body = body
        found = body.css("main,[role=main],article,h1")
        mains = [node for node in found if node.tag == "main" or node.attrs.get("role") == "main"]
        # Pages from before that element existed say the same with an id, though less reliably.
        self._has_main = bool(mains)
        if not mains and (named := body.css("#content,#main,#main-content,#page-content")):
            mains = [node for node in named if node.id == named[0].id]
        lengths = {node.mem_id: _length_up_to(node, _AMPLE) for node in mains[:_DEEPEST]}
        self._mains = {key for key, length in lengths.items() if length}
        # Measuring a large menu link by link is slow, and beside ample content it is needless.
        self._has_ample_main = max(lengths.values(), default=0) > _AMPLE
        content = [node for node in mains if node.mem_id in self._mains]
        if not (content and self._has_main):
            content += [node for node in found if node.tag == "article"]
        #: The content, and all that lies around it.
        self._holders = _with_ancestors(content)
        self._titles = _titles(found, content)
        self._title_holders = _with_ancestors(self._titles)
        self._furniture: list[LexborNode] = []

    def tidy(self) -> None:
        self._walk(self._body, _Place.BESIDE if self._mains else _Place.UNKNOWN, 0)
        spared = self._all_under_the_title()
        for node in self._furniture:
            if node.mem_id not in spared:
                node.decompose(recursive=False)

    def _all_under_the_title(self) -> set[int]:
        """If the title would stand alone, the links or the dialog below it are the content."""
        found: set[int] = set()
        if len(self._titles) != 1 or self._has_ample_main:
            return found
        furniture = {node.mem_id for node in self._furniture}
        node: LexborNode | None = self._titles[0]
        while node is not None and node.tag not in ("body", "header"):
            if (following := node.next) is None:
                node = node.parent
            elif (node := following).mem_id not in furniture:
                if not node.is_comment_node and node.text(strip=True):
                    return set()
            elif landmarks.kinds_of(node, node.tag or "")[0] in (Kind.NAVIGATION, Kind.DIALOG):
                found.add(node.mem_id)
        return found

    def _walk(self, parent: LexborNode, place: _Place, depth: int) -> None:
        is_beside = place is _Place.BESIDE
        skipped = _NEVER_FURNITURE if is_beside else _SELDOM_FURNITURE
        for node in parent.iter():
            tag = node.tag or ""
            if node.mem_id not in self._holders:
                if tag in skipped:
                    continue
                kind, by_id = landmarks.kinds_of(node, tag)
                # Only beside the content can an element be furniture without a name that says so.
                is_suspect = kind or by_id or is_beside or tag == "noscript"
                if is_suspect and self._is_furniture(node, kind, by_id, place):
                    self._furniture.append(node)
                    continue
                if tag in _TEXT or (tag == "table" and not _is_layout(node, place)):
                    continue
            if depth < _DEEPEST:
                self._walk(node, self._place_within(node, tag, place), depth + 1)

    def _place_within(self, node: LexborNode, tag: str, place: _Place) -> _Place:
        if tag == "article" or (tag == "section" and node.mem_id not in self._holders):
            return _Place.ARTICLE
        if node.mem_id in self._mains:
            return _Place.MAIN if self._has_main else _Place.UNKNOWN
        if place is not _Place.BESIDE or node.mem_id in self._holders:
            return place
        # A header that stays for its title may hold the site's menus too. A byline has few links.
        if node.mem_id in self._title_holders and len(node.css("a[href]")) > _MOST_BYLINE_LINKS:
            return place
        # What stays beside the main content is prose, whose links are part of it, or a wrapper.
        children = list(islice(node.iter(), 2))
        is_wrapper = len(children) == 1 and children[0].tag == "div"
        return place if is_wrapper and not node.text(deep=False).strip() else _Place.UNKNOWN

    def _is_furniture(self, node: LexborNode, kind: Kind, by_id: Kind, place: _Place) -> bool:
        if node.tag == "noscript":
            is_page = node.css_first(_HEADINGS) and "javascript" not in node.text().lower()
            return not is_page and sum(_size(node)) < _PROSE
        if by_id > kind:
            is_within = place in (_Place.MAIN, _Place.ARTICLE)
            if not landmarks.is_id_of_heading(node) or (not is_within and _size(node).own < _LABEL):
                kind = by_id
        if not kind and place is not _Place.BESIDE:
            return False
        if kind is Kind.NAVIGATION:
            is_plain = self._has_ample_main and place is _Place.BESIDE and not _has_prose(node)
            return is_plain or not self._is_the_content(node, _size(node))
        if node.mem_id in self._title_holders or _is_amid_text(node):
            return False
        if kind in (Kind.HEADER, Kind.FOOTER, Kind.MAYBE_MENU) and landmarks.is_part_of_item(node):
            place, kind = _Place.ARTICLE, Kind.HEADER if kind is Kind.MAYBE_MENU else kind
        size = _size(node, _NOT_PROSE_OR_NAV if self._has_ample_main else _NOT_PROSE)
        if _is_cookie_banner(node, kind, place, size):
            return True
        return _fits(node, kind, place, size) and not self._is_the_content(node, size, kind)

    def _is_the_content(self, node: LexborNode, size: _Size, kind: Kind = Kind.NONE) -> bool:
        """Whether it has most of the page's prose, as when its end tag is missing."""
        if size.own < _PROSE and (self._mains or not size.own or not node.css_first("p,h1")):
            return False
        rest = self._own_text - size.own
        if size.own < _PROSE:
            footer = None if kind is Kind.FOOTER else self._body.css_first("footer")
            if footer is None or (footer.parent or footer).mem_id == node.mem_id:
                return rest <= 0
            return rest <= _size(footer).own
        # On a short page, a true footer is often the longest text.
        is_footer = kind is Kind.FOOTER and size.own < _LONGEST_BANNER
        return rest < (1 if is_footer else size.own)

    @cached_property
    def _own_text(self) -> int:
        return _size(self._body).own


def _fits(node: LexborNode, kind: Kind, place: _Place, size: _Size) -> bool:
    """Whether an element's place and text are those of the furniture that it seems to be."""
    is_within = place in (_Place.MAIN, _Place.ARTICLE)
    match kind:
        case Kind.FOOTER if place is _Place.ARTICLE:
            return size.own < _PROSE and _has_credit(node) if size.own else not _offers(node)
        case Kind.FOOTER if place is _Place.MAIN:
            return _is_the_sites_footer(node, size) if size.own else not _offers(node)
        case Kind.FOOTER:
            return True
        case Kind.HEADER if is_within:
            if size.own or _is_folded_question(node):
                return False
            return not node.css_first(f"{_HEADINGS},time,[rel=author]")
        case Kind.HEADER:
            return size.own < _PROSE
        case Kind.DIALOG if place is _Place.BESIDE:
            # The site's help or search box. A longer one may hold a profile or a product.
            return size.own < _PROSE
        case Kind.MENU:
            return size.own < (_PROSE if size.linked else _LABEL) and not _has_prose(node)
        case Kind.CONTENTS if place is not _Place.BESIDE:
            # One that only repeats this page's headings. A list of chapters is what its page says.
            return size.is_mostly_links and not node.css_first("a[href]:not([href*='#'])")
        case Kind.MAYBE_MENU if place is not _Place.BESIDE:
            if size.own < _PROSE and _has_credit(node):
                return True
            return size.is_mostly_links and not _has_facts(node, size)
        case Kind.SEARCH if place is not _Place.BESIDE:
            # Without a box to type in, it holds results, or describes a function of that name.
            return size.own < _LABEL and node.css_first("input,button") is not None
    if place is not _Place.BESIDE or node.tag in ("article", "figure"):
        return False
    if size.own >= _PROSE:
        return False
    if kind in (Kind.MAYBE_MENU, Kind.SEARCH, Kind.CONTENTS) or size.is_mostly_links:
        return True
    return _has_credit(node) and not (node.css_first(_HEADINGS) and _has_prose(node))


def _is_the_sites_footer(node: LexborNode, size: _Size) -> bool:
    """Inside `main`, a footer more often holds a source, a total or a number to call."""
    # Footnotes are a list, or link back to their marks.
    is_note = node.css_first("ol,a[href^='#']") or re.match(r"\s*[*†‡]", node.text())
    if size.own >= _PROSE or is_note:
        return False
    if landmarks.is_of_the_site(node) or _has_credit(node) or re.search(_STAMP, node.text()):
        return True
    is_menu = len(node.css("a[href],button")) > (1 if size.is_mostly_links else 2)
    return is_menu and not _has_facts(node, size)


def _is_cookie_banner(node: LexborNode, kind: Kind, place: _Place, size: _Size) -> bool:
    """A recipe and a privacy policy speak of cookies too, but ask for no consent."""
    is_beside = place is _Place.BESIDE
    if not (is_beside or kind in (Kind.CONSENT, Kind.MAYBE_CONSENT, Kind.DIALOG)):
        return False
    if size.own > _LONGEST_BANNER or node.css_first("article"):
        return False
    if kind is Kind.CONSENT:
        if is_beside or (size.own < _PROSE and (place is _Place.UNKNOWN or node.css(_BUTTONS))):
            return True
    elif size.own > 3 * _PROSE:
        return False
    if "cookie" not in (text := node.text().lower()):
        return False
    buttons = node.css(_BUTTONS)
    asks = re.search(_ASKS, text) or (kind is Kind.CONSENT and len(buttons) > 1)
    return bool(asks and buttons) or (is_beside and kind is Kind.MAYBE_CONSENT)


def _is_layout(table: LexborNode, place: _Place) -> bool:
    is_outside = place in (_Place.BESIDE, _Place.UNKNOWN)
    is_data = not is_outside or table.css_first("th") is not None
    return not is_data and len(table.css("tr")) <= _MOST_LAYOUT_ROWS


def _titles(found: list[LexborNode], content: list[LexborNode]) -> list[LexborNode]:
    """The `h1` elements that may be the page's title. Any other is the site's name."""
    if own := [title for node in content[:_DEEPEST] if (title := node.css_first("h1"))]:
        return own
    titles = [node for node in found if node.tag == "h1"][:_DEEPEST]
    return [node for node in titles if _size(node).own] or titles[-1:]


def _with_ancestors(nodes: list[LexborNode]) -> set[int]:
    found: set[int] = set()
    node: LexborNode | None
    for node in nodes:
        while node is not None and node.mem_id not in found:
            found.add(node.mem_id)
            node = node.parent
    return found


def _size(node: LexborNode, not_prose: str = _NOT_PROSE) -> _Size:
    total = _length(node)
    linked = min(sum(map(_length, node.css(not_prose))), total) if total else 0
    return _Size(total - linked, linked)


def _length(node: LexborNode) -> int:
    return len("".join(node.text().split()))


def _length_up_to(node: LexborNode, enough: int) -> int:
    length = 0
    for text in filter(None, map(attrgetter("text_content"), node.traverse(include_text=True))):
        if (length := length + len(text.strip())) > enough:
            break
    return length


def _is_folded_question(header: LexborNode) -> bool:
    """One button, which says more than "Menu"."""
    tags = [control.tag for control in header.css(_NOT_PROSE)]
    return tags == ["button"] and len(header.text().split()) > 1


def _has_credit(node: LexborNode) -> bool:
    return re.search(_CREDIT, node.text()) is not None


def _is_amid_text(node: LexborNode) -> bool:
    return node.tag in _INLINE and controls.is_amid_text(node)


def _has_prose(node: LexborNode) -> bool:
    return any(_size(paragraph).own >= _SENTENCE for paragraph in node.css("p"))


def _has_facts(node: LexborNode, size: _Size) -> bool:
    """A wiki's box of facts, a list of dishes and a figure with a link may be mostly links too."""
    has_figure = size.own and len(node.css("a")) == 1 and re.search(r"\d", node.text(deep=False))
    has_table = node.css_first("th + td")
    return bool(has_figure or has_table or re.search(_PRICE, node.text()) or _offers(node))


def _offers(node: LexborNode) -> bool:
    """Whether most of its links are documents or numbers to call, and not the site's pages."""
    links = node.css("a[href]")
    return 2 * sum(bool(re.search(_OFFER, a.attrs.get("href") or "")) for a in links) > len(links)
