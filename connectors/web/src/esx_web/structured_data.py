"""What a page says of itself in JSON-LD."""

import html
import json
import re
from collections.abc import Iterator
from typing import Any

from selectolax.lexbor import LexborHTMLParser

_KEYS = {"description": "description", "created": "datePublished", "date": "dateModified"}
# These describe the whole site or its makers, and are the same on every page.
_NOT_THE_PAGE = r"WebSite|\w*(?:Organization|Business|List)|Corporation|Person|ImageObject|Brand"


def read(tree: LexborHTMLParser) -> dict[str, str]:
    """By the names that `html_metadata` gives."""
    found: dict[str, str] = {}
    for script in tree.tags("script"):
        if "ld+json" not in (script.attrs.get("type") or "").lower():
            continue
        try:
            # Line breaks within strings are common, though JSON forbids them.
            things = list(_things(json.loads(script.text(), strict=False)))
        except (ValueError, RecursionError):
            continue
        for thing in things:
            for name, key in _KEYS.items():
                if value := _text(thing.get(key)):
                    found.setdefault(name, value)
    return found


def _things(value: Any) -> Iterator[dict[str, Any]]:
    """Those at the top. What is nested, such as a comment, has dates of its own."""
    if isinstance(value, list):
        for item in value:
            yield from _things(item)
    elif isinstance(value, dict):
        names = re.findall(r"\w+", str(value.get("@type")))
        if not any(re.fullmatch(_NOT_THE_PAGE, name) for name in names):
            yield value
        yield from _things([value.get("@graph"), value.get("mainEntity")])


def _text(value: Any) -> str:
    if isinstance(value, list) and value:
        value = value[0]
    if isinstance(value, dict):
        value = value.get("@value")
    if not isinstance(value, str):
        return ""
    # JSON can spell half of a surrogate pair, which no index takes.
    return html.unescape(value).encode(errors="replace").decode()
