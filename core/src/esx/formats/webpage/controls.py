"""Take out the small controls that stand amid a page's text: permalinks, skip links, buttons."""

import re

from selectolax.lexbor import LexborHTMLParser, LexborNode

# Looking for a name in the source is far quicker than trying a selector on every element.
_SELECTORS = {
    b"lineno": ".lineno,.linenos",
    b"line-numbers-wrapper": ".line-numbers-wrapper",
    b"mw-editsection": ".mw-editsection",
}
# Icon fonts draw their signs at code points for private use.
_SIGN = r"[\s¶#§↩↑⚓🔗\u200b\ufe0e\ufe0f\ue000-\uf8ff]+"
_PHRASE = (
    r"\s*(?:(?:skip|jump)\s+(?:\w+\s+){0,3}(?:content|nav|navigation|main|search|footer|menu)"
    r"|(?:back|return|scroll|go)\s+to\s+(?:the\s+)?top|permalink(?:\s+to\s.*)?"
    r"|section\s+titled\s.*)\W*"
)
_LABEL = re.compile(f"{_SIGN}|{_PHRASE}", re.IGNORECASE)
_SKIP_TARGET = r"(?i)#(?:main|content|main[-_]?content|skip.*)"
_BUTTON = (
    r"(?i)copy(?!right)|clipboard|(?:back|scroll|\b[a-z]{2}|to)[-_]?top\b|toggle-?(?:nav|menu|side)"
)
_LONGEST_LABEL = 100


def remove(tree: LexborHTMLParser, body: LexborNode) -> None:
    classes = [selector for name, selector in _SELECTORS.items() if name in (tree.raw_html or b"")]
    first = body.css_first("a[href]")
    # In any language, a page's first link that leads to its content skips the menus.
    is_skip = first and re.fullmatch(_SKIP_TARGET, first.attrs.get("href") or "")
    if first and is_skip and len(first.text()) < _LONGEST_LABEL and not is_amid_text(first):
        first.decompose(recursive=False)
    for node in body.css(",".join(["a[href^='#']", "a.headerlink", "button", *classes])):
        if not _is_control(node):
            continue
        if node.id and node.attrs.get("href") == f"#{node.id}":
            # A permalink that is its own target gives its heading the anchor.
            node.inner_html = ""
        else:
            node.decompose(recursive=False)


def is_amid_text(node: LexborNode) -> bool:
    sides = node.prev, node.next
    return any(side and side.is_text_node and re.search(r"\w", side.text()) for side in sides)


def _is_control(node: LexborNode) -> bool:
    tag, text = node.tag, node.text()
    if tag == "a":
        return len(text) < _LONGEST_LABEL and bool(_LABEL.fullmatch(text))
    if tag == "button":
        # Others may be the questions of a folding list, or the names of tabs.
        names = f"{node.attrs.get('class')} {node.id}"
        is_known = re.search(_BUTTON, names) or _LABEL.fullmatch(text[:_LONGEST_LABEL])
        return len(text) < _LONGEST_LABEL and bool(is_known)
    # Some themes give such a name to the code that has the numbers.
    return not re.search(r"[^\W\d]", text) or "mw-editsection" in (node.attrs.get("class") or "")
