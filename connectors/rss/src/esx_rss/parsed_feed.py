"""A feed as its parser found it, whatever its format."""

from typing import Any

from msgspec import Struct


class FeedEntry(Struct):
    """`parsed` is in feedparser's terms, and `extras` are finished fields."""

    parsed: dict[str, Any]
    extras: dict[str, Any]


class ParsedFeed(Struct):
    """`is_atom` also holds for JSON Feed, which likewise says whether a text is HTML."""

    channel: dict[str, Any]
    entries: list[FeedEntry]
    is_atom: bool
    schedule: dict[str, Any]
    warnings: list[str]
