"""What the `esx` object of a document says about its text: sections and language."""

from collections.abc import Sequence
from typing import Any

from msgspec import Struct

from esx import sections
from esx.model import Document, Parsed, Section


class TextFacts(Struct, frozen=True, omit_defaults=True):
    """`length` lets a search notice that an ingest pipeline has changed the text since."""

    language: str | None = None
    sections: Sequence[Section] = ()
    length: int | None = None


def of_document(document: Document, parsed: Parsed | None, paths: Sequence[str]) -> TextFacts:
    """Describe the first of the text fields at `paths`, as the hooks have left it."""
    parsed = document.parsed or parsed
    text = _first_text(document.fields, paths)
    if not parsed or not text:
        return TextFacts()
    if found := sections.realign(parsed.sections, parsed.text, text):
        return TextFacts(_code(parsed.language), found, len(text))
    return TextFacts(_code(parsed.language))


def _code(language: str | None) -> str | None:
    code = (language or "").replace("_", "-").partition("-")[0].lower()
    return code if len(code) == 2 and code.isalpha() else None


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
