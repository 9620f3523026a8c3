"""Keep a page's nesting within bounds. For many tags, the parser looks at every open element."""

import re
from itertools import accumulate

# As in Chrome and Safari, deeper elements become siblings. No text is lost.
_DEEPEST = 512
# A page with few tags parses in a fraction of a second, however they nest. One with many is always
# looked at closely, since stray end tags can hide its depth from a rough count.
_FEW_TAGS = 10_000
_MANY_TAGS = 40_000
_BLOCK = 8192
_TAG = re.compile(
    r"(?is)<(?:!--.*?(?:-->|\Z)|(script|style|textarea)\b.*?(?:</\1|\Z)|(/?[a-z][^\s/<>]*))"
)
_VOID = frozenset(
    "area base br col embed frame hr img input link meta param source track wbr".split()  # noqa: SIM905
)
# Each of these ends the last of its name, unless that lies outside the present list or table.
_END_IS_OPTIONAL = frozenset({"a", "dd", "dt", "li", "option", "p", "rp", "rt", "td", "th", "tr"})
_LISTS = frozenset({"dl", "ol", "table", "ul"})


def flattened(page: str) -> str:
    """The page, with an end tag before each start tag that would nest too deeply."""
    if len(page) < 3 * _FEW_TAGS or not _may_be_deep(page):
        return page
    inside: list[str] = []  # The innermost first.
    pieces: list[str] = []
    copied = 0
    for tag in _TAG.finditer(page):
        if (name := tag[2]) is None or (name := name.lower()) in _VOID:
            continue
        if name[0] == "/":
            if (name := name[1:]) in inside:
                del inside[: inside.index(name) + 1]
            continue
        if name in _END_IS_OPTIONAL and name in inside:
            depth = inside.index(name)
            if _LISTS.isdisjoint(inside[:depth]):
                del inside[: depth + 1]
        if len(inside) >= _DEEPEST:
            pieces += page[copied : tag.start()], f"</{inside.pop(0)}>"
            copied = tag.start()
        inside.insert(0, name)
    return "".join([*pieces, page[copied:]])


def _may_be_deep(page: str) -> bool:
    if (tags := page.count("<")) < _FEW_TAGS or tags >= _MANY_TAGS:
        return tags >= _MANY_TAGS
    blocks = (page[start : start + _BLOCK] for start in range(0, len(page), _BLOCK))
    return max(accumulate(part.count("<") - 2 * part.count("</") for part in blocks)) > _DEEPEST
