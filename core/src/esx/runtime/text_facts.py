"""What every document's text gets, whatever its connector: one form, sections and a language."""

import functools
import re
from collections import defaultdict
from collections.abc import Collection, Iterable, Sequence
from typing import Any

from msgspec import Struct

from esx import sections
from esx.formats.language import detect_language, language_code
from esx.formats.text import as_typed
from esx.model import Document, Parsed, Section
from esx.plan import Layout

#: By a field's name: whether its text is searched, and the paths that go on below it.
_Paths = dict[str, tuple[bool, "_Paths"]]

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
    _normalise(fields, False, _searched(layout.link, *layout.title, *layout.text, layout.folder))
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


@functools.lru_cache(maxsize=16)
def _searched(link: str, *paths: str | None) -> _Paths:
    return _as_tree(path for path in paths if path and path != link)


def _as_tree(paths: Iterable[str]) -> _Paths:
    """A dotted path leads through several objects, or is the name of one field."""
    below = defaultdict(list)
    for path in filter(None, paths):
        name, dot, rest = path.partition(".")
        below[path].append("")
        if dot:
            below[name].append(rest)
    return {name: ("" in rests, _as_tree(rests)) for name, rests in below.items()}


def _normalise(value: Any, is_searched: bool, below: _Paths) -> Any:
    """Change the searched text in place, and return the value."""
    if isinstance(value, str):
        return as_typed(value) if is_searched else value
    if isinstance(value, list):
        value[:] = [_normalise(item, is_searched, below) for item in value]
    elif isinstance(value, dict):
        for name in below.keys() & value.keys():
            value[name] = _normalise(value[name], *below[name])
    return value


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
