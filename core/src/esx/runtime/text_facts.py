"""What every document's text gets, whatever its connector: one form, sections and a language."""

import re
from collections.abc import Collection, Sequence
from typing import Any

from msgspec import Struct

from esx import sections
from esx.formats.language import detect_language, language_code
from esx.formats.text import as_typed
from esx.model import Document, Parsed, Section
from esx.plan import Layout

_NOTHING = Parsed()
_LONG = 10_000
_ADDRESS = r"[/\\]|[A-Za-z]:[/\\]|[a-z][\w+.-]{0,20}://"


class TextFacts(Struct, frozen=True, omit_defaults=True):
    """`length` lets a search notice that an ingest pipeline has changed the text since.

    It is also given for a long text, which a search ranks and loads with that in mind.
    """

    language: str | None = None
    sections: Sequence[Section] = ()
    length: int | None = None


def prepare(
    document: Document, parsed: Parsed | None, layout: Layout, mapped: Collection[str]
) -> TextFacts:
    """Bring the searched fields into the form that people type, and describe the first text.

    `mapped` are the connector's own top-level fields. Any other is searched as a whole.
    """
    parsed, fields = document.parsed or parsed or _NOTHING, document.fields
    text = _first_text(fields, layout.text)
    found = sections.realign(parsed.sections, parsed.text, text) if parsed.sections else []
    for path in (*layout.title, *layout.text, layout.folder):
        if path and path != layout.link:
            _normalise_under(fields, path)
    for name in fields.keys() - mapped:
        if name not in (layout.link, *layout.title, *layout.text):
            fields[name] = _normalised_extra(fields[name])
    if not text:
        return TextFacts()
    language = language_code(parsed.language) if text == parsed.text else None
    if found and _first_text(fields, layout.text) != text:
        text, found = sections.convert(found, text, as_typed)
    length = len(text) if found or len(text) > _LONG else None
    return TextFacts(language or detect_language(text), found, length)


def _normalise(value: Any, path: str) -> Any:
    """Change the text under a dotted path in place, and return the value."""
    if isinstance(value, str):
        return value if path else as_typed(value)
    if isinstance(value, list):
        value[:] = [_normalise(item, path) for item in value]
    elif isinstance(value, dict):
        _normalise_under(value, path)
    return value


def _normalise_under(fields: dict[str, Any], path: str) -> None:
    name, _, rest = (path, "", "") if path in fields else path.partition(".")
    value = fields.get(name)
    if value is not None and not (isinstance(value, str) and value.isascii()):
        fields[name] = _normalise(value, rest)


def _normalised_extra(value: Any) -> Any:
    """A plugin may have put an address here, which must still lead to its file."""
    if isinstance(value, str):
        return value if value.isascii() or re.match(_ADDRESS, value) else as_typed(value)
    if isinstance(value, list):
        return [_normalised_extra(item) for item in value]
    if isinstance(value, dict):
        return {key: _normalised_extra(item) for key, item in value.items()}
    return value


def _first_text(fields: dict[str, Any], paths: Sequence[str]) -> str:
    for path in paths:
        if (value := _at(fields, path)) not in (None, "", []):
            return value if isinstance(value, str) else ""
    return ""


def _at(value: Any, path: str) -> Any:
    if not isinstance(value, dict):
        return value if isinstance(value, list) else None
    if path in value:
        return value[path]
    name, dot, rest = path.partition(".")
    return _at(value.get(name), rest) if dot else None
