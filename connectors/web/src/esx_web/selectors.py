"""The CSS selectors of `web.fields`."""

import re

from selectolax.lexbor import LexborHTMLParser, LexborNode, SelectolaxError

from esx import html_text


def is_valid(selector: str) -> bool:
    try:
        select(LexborHTMLParser(""), selector)
    except SelectolaxError:
        return False
    return True


def select(tree: LexborHTMLParser, selector: str) -> list[str]:
    """The text of each match, or the attribute that a closing `::attr(name)` names."""
    attribute = None
    if suffix := re.search(r"::(?:attr\(\s*([^\s()]+)\s*\)|text)\s*$", selector):
        selector, attribute = selector[: suffix.start()], suffix[1]
    # A node comes once for each alternative that it matches.
    nodes = {node.mem_id: node for node in tree.css(selector)}.values()
    return [value for node in nodes if (value := _value(node, attribute))]


def _value(node: LexborNode, attribute: str | None) -> str:
    if attribute or node.tag == "meta":
        return (node.attributes.get(attribute or "content") or "").strip()
    return node.text().strip() if node.tag in ("title", "script") else html_text(node)
