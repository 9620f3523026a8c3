"""The passages in a document's JSON: `esx.model`, and in `esx.passages` offsets and vectors."""

from collections.abc import Iterable, Iterator, Sequence
from typing import Any, NamedTuple
from urllib.parse import unquote

from msgspec import Raw, Struct, json

from esx.chunking import chunks
from esx.embedding.model import Model
from esx.embedding.passages import Span, cut, passage_text
from esx.model import Operation
from esx.targets.excerpts import Excerpt
from esx.targets.fields import SearchFields, first_text, texts_at

# Beside a longer main text, less than this is an author or a few tags, and no passage.
_LESSER_TEXT = 300
_LONGEST_TITLE = 300
_DECIMALS = 4
_OF_VECTORS = "model", "passage_count", "passages"
_members = json.Decoder(dict[str, Raw]).decode


class Passages(NamedTuple):
    """Spans of a document's searched text. `length` is that of its first field."""

    text: str
    spans: list[Span]
    length: int
    title: str = ""

    def for_model(self, span: Span) -> str:
        """The title goes with the first passage alone, so that a new one changes only that."""
        text = passage_text(self.text, span)
        is_first = span == self.spans[0] and self.title not in text
        return f"{self.title} {text}".rstrip() if is_first else text


class Embedded(NamedTuple):
    """A document as a target holds it."""

    id: str
    source: bytes
    vectors: Iterable[tuple[Span, Sequence[float]]]


class WriteBack(Operation):
    """A write of what the target itself gave, which no ingest pipeline may see a second time."""


class _Stamp(Struct):
    model: str | None = None
    passages: list[Raw] = []


class _Document(Struct):
    esx: _Stamp


def cut_document(source: bytes, fields: SearchFields) -> Passages:
    """Neither name nor place is in a passage, so a file that is renamed keeps its vectors."""
    values = json.decode(source)
    document = Excerpt.of("", values, fields)
    main, *others = [text for text in fields.texts(values) if text] or [""]
    length = len(main)
    text, starts = document.text, [section.offset for section in document.sections]
    if any(any(texts_at(values, path)) for path in fields.text):
        # A short first field, such as a summary or an identifier, means little alone.
        starts += [length] if length > _LESSER_TEXT else []
        if sum(len(each) for each in others if each != main) <= min(length, _LESSER_TEXT):
            text = main
    # The other fields of titles are stand-ins, such as a file's name.
    title = passage_text(first_text(values, *fields.title[:1]) or "", (0, _LONGEST_TITLE))
    title = "" if unquote(document.location).endswith(f"/{title}") else title
    # An entry of a feed may be a headline and no more.
    return Passages(text, cut(text, starts) or [(0, 0)] * bool(title), length, title)


def with_vectors(
    source: bytes, model: Model, passages: Passages, vectors: Sequence[bytes], merged: int = 1
) -> bytes:
    """`vectors` are float16, one for each span. So many in a row are `merged` into their mean."""
    import numpy as np

    # A cluster refuses a vector of zeros.
    rows = [(span, vector) for span, vector in zip(passages.spans, vectors, strict=True) if vector]
    stored = []
    for some in chunks(rows, merged):
        spans, parts = zip(*some, strict=True)
        total = np.frombuffer(b"".join(parts), "<f2").reshape(len(parts), -1).sum(0, np.float64)
        if norm := np.linalg.norm(total):
            vector = (total / norm).round(_DECIMALS).tolist()
            passage = {"start": spans[0][0], "end": spans[-1][1], model.field: vector}
            stored.append(Raw(json.encode(passage)))
    document = _members(source)
    stamp: dict[str, Any] = _members(document["esx"])
    if "length" in stamp and json.decode(stamp["length"]) != passages.length:
        stamp.pop("sections", None)  # An ingest pipeline has changed the text.
    stamp |= {"length": passages.length, "model": model.key}
    stamp |= {"passage_count": len(stored), "passages": stored}
    return json.encode(document | {"esx": stamp})


def without_vectors(source: bytes) -> bytes:
    document = _members(source)
    stamp = _members(document["esx"])
    kept = {name: value for name, value in stamp.items() if name not in _OF_VECTORS}
    return source if len(kept) == len(stamp) else json.encode(document | {"esx": kept})


def model_of(source: bytes) -> str | None:
    return json.decode(source, type=_Document).esx.model


def vectors_in(source: bytes, model: Model) -> Iterator[tuple[Span, list[float]]]:
    """Those of this model. One at a time, since a book's would fill memory as Python's floats."""
    stamp = json.decode(source, type=_Document).esx
    for each in stamp.passages if stamp.model == model.key else ():
        passage = json.decode(each)
        if len(vector := passage.get(model.field, ())) == model.dimensions:
            yield (passage["start"], passage["end"]), vector
