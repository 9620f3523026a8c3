"""The CSS selectors of `web.fields` and `web.remove`."""

import re

from msgspec.structs import replace
from selectolax.lexbor import LexborHTMLParser, LexborNode, SelectolaxError

from esx import Parsed, html_sections

_SUFFIX = r"::(?:attr\(\s*([^\s()]+)\s*\)|text)\s*$"


def is_valid(selector: str, *, with_suffix: bool = True) -> bool:
    try:
        LexborHTMLParser("").css(re.sub(_SUFFIX, "", selector) if with_suffix else selector)
    except SelectolaxError:
        return False
    return bool(selector.strip())


def select(tree: LexborHTMLParser, selector: str) -> list[str]:
    """The text of each match, or the attribute that a closing `::attr(name)` names."""
    return [value.text for value in _values(tree, selector)]


def select_with_sections(tree: LexborHTMLParser, selector: str) -> Parsed:
    """All the matches as one text."""
    values, sections, offset = _values(tree, selector), [], 0
    for value in values:
        sections += [replace(each, offset=each.offset + offset) for each in value.sections]
        offset += len(value.text) + 1
    return Parsed("\n".join(value.text for value in values), sections=sections)


def _values(tree: LexborHTMLParser, selector: str) -> list[Parsed]:
    attribute = None
    if suffix := re.search(_SUFFIX, selector):
        selector, attribute = selector[: suffix.start()], suffix[1]
    # A node comes once for each alternative that it matches.
    nodes = {node.mem_id: node for node in tree.css(selector)}.values()
    return [value for node in nodes if (value := _value(node, attribute)).text]


def _value(node: LexborNode, attribute: str | None) -> Parsed:
    if attribute or node.tag == "meta":
        return Parsed((node.attributes.get(attribute or "content") or "").strip())
    return Parsed(node.text().strip()) if node.tag in ("title", "script") else html_sections(node)
