"""What the word index holds for each document.

A short document is one entry. A long one has an entry for each part, by which it is ranked and
shown, and one for the whole, by which it is matched and counted. So only texts of like length are
ranked against each other, and a hit in a book costs no more than a hit in a note.
"""

from collections.abc import Iterator
from functools import cache

import tantivy
from msgspec import msgpack

from esx.paths import drive_of, folded, folder_of, to_uri
from esx.targets.analysis import index_terms
from esx.targets.excerpts import Excerpt, moment_of

#: The values of `kind`. The one entry that is a MARK says how far the index has got.
SHORT, PART, WHOLE, MARK = "short", "part", "whole", "mark"
#: The `language` of a document that names none.
NO_LANGUAGE = "?"
#: The `date` of a document that has none: before any other.
NO_DATE = -(2**50)

_LONGEST_TITLE, _LONGEST_TYPE = 2000, 250
# In bytes. tantivy drops a longer one.
_LONGEST_TERM = 65_530
# A document of fewer bytes is shown from the SQLite file, and its entry stores only its id.
_SMALL = 50_000
_encode = msgpack.Encoder().encode


@cache
def schema() -> tantivy.Schema:
    builder = tantivy.SchemaBuilder()
    for name in ("title", "text", "whole"):
        builder.add_text_field(name, tokenizer_name="whitespace")
    for name in ("kind", "language", "place", "owner", "readers"):
        builder.add_text_field(name, tokenizer_name="raw", index_option="basic")
    for name in ("type", "folder"):
        builder.add_text_field(name, fast=True, tokenizer_name="raw", index_option="basic")
    builder.add_integer_field("number", indexed=True, fast=True)
    for name in ("date", "year", "parts"):
        builder.add_integer_field(name, fast=True)
    builder.add_bytes_field("stored", stored=True)
    return builder.build()


def entries(
    number: int, owner: str | None, size: int, document: Excerpt
) -> Iterator[tantivy.Document]:
    """The entries of the document that has this number, owner and size in the SQLite file."""
    title = index_terms("\n".join(document.titles))
    folder = index_terms(document.folder or "")
    parts = list(document.parts())
    short = len(parts) == 1
    terms = [index_terms(part.text) for part in parts]
    terms[-1] += f" {folder}"
    for part, text in zip(parts, terms, strict=True):
        entry = _entry(SHORT if short else PART, number, document)
        entry.add_text("title", title if short else title[:_LONGEST_TITLE])
        entry.add_text("text", text)
        entry.add_integer("parts", len(parts))
        entry.add_bytes("stored", _encode(document.id if short and size < _SMALL else part))
        yield _with_filters(entry, owner, document) if short else entry
    if not short:
        entry = _entry(WHOLE, number, document)
        entry.add_text("title", title)
        entry.add_text("whole", " ".join(terms))
        yield _with_filters(entry, owner, document)


def _entry(kind: str, number: int, document: Excerpt) -> tantivy.Document:
    entry = tantivy.Document()
    entry.add_text("kind", kind)
    entry.add_integer("number", number)
    entry.add_text("language", document.language or NO_LANGUAGE)
    # Every entry has one, so that a search can tell that the reader may read them all.
    rules = document.readers.rules
    entry.add_text("readers", rules if 0 < len(rules.encode()) <= _LONGEST_TERM else " ")
    return entry


def _with_filters(
    entry: tantivy.Document, owner: str | None, document: Excerpt
) -> tantivy.Document:
    entry.add_text("owner", str(owner))
    places = [uri := to_uri(document.location)]
    if document.folder is not None:
        places.append(f"./{document.folder}")
        entry.add_text("folder", folder_of(document.location))
    if drive_of(uri):
        places += [folded(place) for place in places]
    for place in places:
        # With a slash at the end, one prefix finds both a place and all that is inside it.
        entry.add_text("place", f"{place}/")
    # Every document has one, so that the counts by type add up to the total.
    entry.add_text("type", (document.type or "")[:_LONGEST_TYPE] or " ")
    moment = moment_of(document.date)
    entry.add_integer("date", int(moment.timestamp()) if moment else NO_DATE)
    if moment:
        entry.add_integer("year", moment.year)
    return entry
