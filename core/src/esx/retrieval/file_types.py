"""One short name for a kind of file, whether a document gives its extension or its media type."""

from esx.formats.types import EXTENSIONS, UNKNOWN

#: Extensions that are other spellings of a commoner one.
_SAME = {
    "htm": "html",
    "xhtml": "html",
    "jpeg": "jpg",
    "tif": "tiff",
    "yml": "yaml",
    "markdown": "md",
    "text": "txt",
}


def type_name(stored: str | None) -> str | None:
    """`pdf` for both `PDF` and `application/pdf`."""
    value = (stored or "").partition(";")[0].strip().lower().lstrip("*.")
    if value == UNKNOWN:
        return None
    if "/" in value:
        value = next((name for name, known in EXTENSIONS.items() if known == value), value)
    return _SAME.get(value, value) or None


def spellings(typed: str) -> list[str]:
    """All that a document may have stored as its type, if this is its name."""
    name = type_name(typed) or typed
    media_type = EXTENSIONS.get(name)
    others = [other for other, same in _SAME.items() if same == name]
    media_types = {media_type, *map(EXTENSIONS.get, others)}
    return [name, *others, *sorted(m for m in media_types if m and type_name(m) == name)]
