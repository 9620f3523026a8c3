"""The fields of a document, and their mapping."""

from collections.abc import Mapping
from typing import Any

from esx import IndexPlan, Layout, UsageError

_KEYWORD = {"type": "keyword", "ignore_above": 8191}
_TEXT = {"type": "text"}
_LABEL = {"type": "text", "fields": {"keyword": {"type": "keyword", "ignore_above": 256}}}
_PROPERTIES: dict[str, Any] = {
    "url": _KEYWORD,
    "title": _LABEL,
    "body": _TEXT,
    "checksum": _KEYWORD,
    "content_type": _KEYWORD,
    "description": _TEXT,
    "headings": _TEXT,
    "language": _KEYWORD,
    "last_modified": {"type": "date"},
}
#: Where a page states them, with the name that `html_metadata` has for each.
DATES = {"date_modified": "date", "date_published": "created"}
_NOT_FROM_THE_PAGE = ("url", "checksum", "content_type", "last_modified", "esx")


def index_plan(extra: Mapping[str, str]) -> IndexPlan:
    # Left to guess, a cluster would take the first price or date for the type of all.
    dates = {name: {"type": "date"} for name in DATES}
    return IndexPlan(mappings={"properties": dates | dict.fromkeys(extra, _LABEL) | _PROPERTIES})


def layout(extra: Mapping[str, str]) -> Layout:
    text = ("body", "description", *(name for name in extra if name not in _PROPERTIES))
    return Layout(text=text, date=(*(name for name in DATES if name not in extra), "last_modified"))


def check(extra: Mapping[str, str]) -> None:
    for name, selector in extra.items():
        if name in _NOT_FROM_THE_PAGE or not name.strip() or name[0] == "_" or "." in name:
            raise UsageError(f"Setting web.fields: a field cannot be named {name!r}.")
        from esx_web.selectors import is_valid

        if not is_valid(selector):
            raise UsageError(f"Setting web.fields.{name}: {selector!r} is not a CSS selector.")


def check_removals(selectors: tuple[str, ...]) -> None:
    for selector in selectors:
        from esx_web.selectors import is_valid

        if not is_valid(selector, with_suffix=False):
            raise UsageError(f"Setting web.remove: {selector!r} is not a CSS selector.")
