"""Text, numbers and links as feeds write them, in the form that the index takes."""

import html
import re
from collections.abc import Callable, Iterable
from contextlib import suppress
from typing import Any
from urllib.parse import urljoin

from esx import html_text

ToText = Callable[[str], str]

_MARKUP = r"(?i)</[a-z]\w*\s*>|<(?:br|hr|img|p)(?:\s[^<>]*)?/?>"
_ACTIVE_SCHEMES = ("javascript:", "vbscript:", "data:", "file:")


def plain(text: str, is_html: bool | None = None, to_text: ToText = html_text) -> str:
    """Plain text. RSS does not say what is HTML, and `Vec<T>` in a title is not."""
    if "<" in text and (is_html or re.search(_MARKUP, text)):
        return to_text(text)
    if "&" in text:
        text = re.sub(r"&#?\w+;", lambda entity: html.unescape(entity[0]), text)
    return " ".join(text.split())


def distinct(texts: Iterable[str]) -> list[str]:
    return list(dict.fromkeys(filter(None, map(plain, texts))))


def whole_number(text: str | None) -> int | None:
    """A count, or a time such as 1:02:03 in seconds. Anything else would fail the document."""
    if not (text := (text or "").strip()):
        return None
    if ":" in text and re.fullmatch(r"\d{1,3}(?::\d\d){1,2}", text):
        return sum(int(part) * 60**place for place, part in enumerate(reversed(text.split(":"))))
    if "," in text and re.fullmatch(r"\d{1,3}(?:,\d{3})+", text):
        text = text.replace(",", "")
    match = re.fullmatch(r"(\d{1,18})(?:\.\d*)?(?:px)?", text)
    return int(match[1]) if match else None


def absolute(link: str | None, base: str) -> str | None:
    """A link that is safe to show as one."""
    if not (link := (link or "").strip()):
        return None
    if link.startswith(("http://", "https://")):
        return link
    with suppress(ValueError):
        link = urljoin(base, link)
        if not re.sub(r"[\0- ]", "", link).lower().startswith(_ACTIVE_SCHEMES):
            return link
    return None


def present(fields: dict[str, Any]) -> dict[str, Any]:
    return {name: value for name, value in fields.items() if value or value == 0}
