"""Cut the text of an encoded document that its target has refused as too large."""

import hashlib
from collections.abc import Sequence
from typing import Any

import msgspec

WARNING = "its text was cut, since the server refused the whole document as too large"
# A server that refuses a text this short has another reason.
_SHORTEST = 1000


def shortened(source: bytes, text_paths: Sequence[str]) -> tuple[bytes, str] | None:
    """The document with half of its longest text, and its digest. None if that cannot help."""
    fields = msgspec.json.decode(source)
    places = [place for path in text_paths if (place := _find(fields, path))]
    if not places:
        return None
    holder, name = max(places, key=lambda place: len(place[0][place[1]]))
    length = len(holder[name]) // 2
    if length < _SHORTEST:
        return None
    holder[name] = holder[name][:length]
    stamp = fields["esx"]
    if "length" in stamp and holder is places[0][0] and name == places[0][1]:
        stamp["length"] = length
        stamp["sections"] = [each for each in stamp.get("sections", ()) if each["offset"] < length]
    # With a digest of its own, the whole text is tried again whenever the resource is next read.
    digest = hashlib.sha256(f"{stamp['digest']} {length}".encode()).hexdigest()[:20]
    stamp |= {"digest": digest, "truncated": True, "warning": with_warning(stamp.get("warning"))}
    stamp.pop("settings", None)
    return msgspec.json.encode(fields), digest


def with_warning(others: str | None) -> str:
    return WARNING if not others else others if WARNING in others else f"{WARNING}; {others}"


def _find(fields: Any, path: str) -> tuple[dict[str, str], str] | None:
    """The object that holds a text at a dotted path, and the text's key in it."""
    if not isinstance(fields, dict):
        return None
    if isinstance(fields.get(path), str):
        return fields, path
    name, dot, rest = path.partition(".")
    return _find(fields.get(name), rest) if dot else None
