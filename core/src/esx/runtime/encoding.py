"""Turn a document into the stamped JSON that a target stores."""

import functools
import hashlib
from collections.abc import Mapping
from pathlib import PurePath
from typing import Any

import msgspec

from esx.errors import ItemError
from esx.escapes import printable
from esx.job import SourceIdentity
from esx.model import Document, Stamp
from esx.numbers import ExactFloat, non_finite_field
from esx.readers import from_stored
from esx.runtime.messages import Entry
from esx.runtime.text_facts import TextFacts


class Encoder:
    def __init__(self, own_index: str, pipeline: str | None) -> None:
        self._own_index = own_index
        # A pipeline changes what is stored, though not what is sent.
        self._pipeline = pipeline
        self._encode = msgspec.json.Encoder(enc_hook=_plain).encode

    def entry(self, document: Document, key: str, stamp: Stamp, facts: TextFacts) -> Entry:
        if document.id is None or document.id == "":
            raise ItemError("a document has no id")
        # As when an export is crawled: a second stamp would make the JSON ambiguous. And a cluster
        # would take a field such as "esx.readers" for part of ours.
        for name in [name for name in document.fields if f"{name}.".startswith("esx.")]:
            document.fields[f"esx_source{name[3:]}"] = document.fields.pop(name)
        fields = document.fields
        try:
            body = self._encode(fields)
        except UnicodeEncodeError:
            fields = _printable(fields)
            body = self._encode(fields)
        if b"null" in body and (fault := non_finite_field(fields)):
            raise ItemError(fault)
        for path in document.volatile:
            fields = _without(fields, path)
        hashed = hashlib.sha256(self._encode(fields) if document.volatile else body)
        hashed.update(self._encode((self._pipeline, stamp.truncated, stamp.warning)))
        former_digest = document.content_key and hashed.hexdigest()[:20]
        if stamp.account or stamp.unlinked:
            # These must reach the index even if nothing else has changed.
            hashed.update(self._encode((stamp.account, stamp.unlinked)))
        # The members of this object continue those of the stamp.
        is_described = facts.language or facts.sections or facts.length
        about_text = b"," + self._encode(facts)[1:-1] if is_described else b""
        hashed.update(about_text)
        stamp.note = document.note
        stamp.index = document.index if document.index != self._own_index else None
        stamp.content_key = None if stamp.index or document.verbatim_id else document.content_key
        stamp.own_id = stamp.content_key and key
        hashed.update(f"{stamp.note or ''}{stamp.content_key or ''}".encode())
        stamp.digest = hashed.hexdigest()[:20]
        glue = b',"esx":' if document.fields else b'"esx":'
        source = b"".join(
            (memoryview(body)[:-1], glue, self._encode(stamp)[:-1], about_text, b"}}")
        )
        return Entry(
            stamp.index or "",
            key,
            stamp.digest,
            source,
            document.duplicate_key,
            document.verbatim_id,
            stamp.content_key,
            former_digest,
            from_stored(stamp.readers, stamp.reader_rules).rules,
            stamp.readers_from,
        )


def stored_id(document: Document, source: str, identity: SourceIdentity) -> str:
    given = str(document.id)
    if document.verbatim_id:
        return printable(given)
    if identity.spelling != source:
        given = given.replace(source, identity.spelling, 1)
    return _generated_id(identity.owner, given)


def _generated_id(owner: str, key: str) -> str:
    """Ids from one folder start alike. Wholly random ones dirty a B-tree page for each write."""
    scoped = f"{owner}\0{key}".encode("utf-8", "surrogatepass")
    return _start_of_ids(scoped.rpartition(b"/")[0]) + hashlib.sha256(scoped).hexdigest()[:24]


@functools.lru_cache(maxsize=16)
def _start_of_ids(folder: bytes) -> str:
    return hashlib.sha256(folder).hexdigest()[:8]


def _without(fields: dict[str, Any], path: str) -> dict[str, Any]:
    name, _, rest = path.partition(".")
    copy = dict(fields)
    if not rest:
        copy.pop(name, None)
    elif isinstance(copy.get(name), dict):
        copy[name] = _without(copy[name], rest)
    return copy


def _plain(value: Any) -> Any:
    """The encoder takes no subclasses, and libraries' "smart" strings are just that."""
    if isinstance(value, ExactFloat):
        return msgspec.Raw(value.text)
    for kind in (str, int, float):
        if isinstance(value, kind):
            return "".join(value) if isinstance(value, str) else kind(value)
    if isinstance(value, PurePath):
        return str(value)
    if isinstance(value, Mapping):
        return dict(value)
    if hasattr(value, "tolist"):
        return value.tolist()
    raise TypeError(f"a field holds a {type(value).__name__}, which is not JSON")


def _printable(value: Any) -> Any:
    if isinstance(value, dict):
        return {_printable(key): _printable(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [_printable(item) for item in value]
    if isinstance(value, PurePath):
        value = str(value)
    return printable(value) if isinstance(value, str) else value
