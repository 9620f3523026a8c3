"""Which fields of a cluster's index a search uses, whoever wrote its mapping."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import NamedTuple

from esx.cluster import Json, mapped_fields
from esx.embedding.model import Model
from esx.targets.cluster_analysis import STEMS, WORDS, is_under, stored_layouts
from esx.targets.cluster_vectors import VectorField
from esx.targets.fields import SearchFields, texts_at

#: For documents that esx did not write.
_USUAL = SearchFields(
    title=("title", "meta.title", "name", "subject", "headline", "file.filename"),
    text=("content", "body", "text", "description", "abstract", "message"),
    link="url",
)
_TEXT_TYPES = ("text", "match_only_text", "search_as_you_type")
_KEYWORD_TYPES = ("keyword", "wildcard")
_NUMBER_TYPES = ("long", "integer")


class TextField(NamedTuple):
    """A field that is searched. With `has_words`, it has esx's sub-field of folded words."""

    name: str
    type: str
    is_title: bool
    has_words: bool
    has_stems: bool
    has_positions: bool
    is_lesser: bool = False
    #: In how many languages a word's forms are guessed.
    most_languages: int | None = None

    @property
    def is_text(self) -> bool:
        return self.type in _TEXT_TYPES

    @property
    def is_split(self) -> bool:
        """Whether its words can be searched one by one."""
        return self.is_text or self.has_words

    @property
    def unstemmed(self) -> str:
        """The name under which its words are searched as they were written."""
        return f"{self.name}.words" if self.has_words else self.name

    @property
    def is_name(self) -> bool:
        """Whether it holds a file's name or folder as a single term."""
        return self.type == "keyword" and not self.has_words and self.is_title


@dataclass(frozen=True)
class ClusterFields:
    """`texts` has the most important first. The others are in the order in which they count."""

    layouts: tuple[SearchFields, ...]
    texts: tuple[TextField, ...]
    dates: tuple[str, ...]
    types: tuple[str, ...]
    locations: tuple[str, ...]
    folders: tuple[str, ...]
    language: str | None
    owner: str | None
    readers: str | None
    reader_rules: str | None
    model: Model | None
    vector: VectorField | None

    @classmethod
    def of(cls, mappings: Json) -> "ClusterFields":
        layouts = stored_layouts(mappings) or (_USUAL,)
        fields = dict(mapped_fields(mappings, objects_only=True))

        def keywords(paths: Iterable[str | None]) -> tuple[str, ...]:
            found = (_keyword(path, fields[path]) for path in paths if path and path in fields)
            return tuple(dict.fromkeys(filter(None, found)))

        def verbatim(path: str) -> str | None:
            """A normalizer could turn one person's name into another's."""
            return (
                None
                if "normalizer" in str(fields.get(path))
                else next(iter(keywords([path])), None)
            )

        model = Model.in_meta(mappings.get("_meta", {}))
        dates = dict.fromkeys(path for layout in layouts for path in layout.date)
        return cls(
            layouts,
            _text_fields(fields, layouts),
            tuple(p for p in dates if fields.get(p, {}).get("type") in ("date", "date_nanos")),
            keywords(path for layout in layouts for path in layout.type),
            keywords([*(layout.link for layout in layouts), "esx.resource"]),
            keywords(layout.folder for layout in layouts),
            next(iter(keywords(["esx.language"])), None),
            next(iter(keywords(["esx.owner"])), None),
            verbatim("esx.readers"),
            verbatim("esx.reader_rules"),
            model,
            VectorField.of(mappings, model) if model else None,
        )

    @property
    def knows_signs(self) -> bool:
        """Whether the index tells C++ from C."""
        return any(field.has_words for field in self.texts)

    def layout_of(self, source: Json) -> SearchFields:
        """Several connectors may have written to one index."""

        def fit(fields: SearchFields) -> int:
            paths = (*fields.title, *fields.text, fields.link)
            return len([path for path in paths if texts_at(source, path)])

        # Of two that fit alike, the later one may know more, as after an upgrade.
        return max(reversed(self.layouts), key=fit)


def _text_fields(fields: Json, layouts: tuple[SearchFields, ...]) -> tuple[TextField, ...]:
    titles = tuple(path for layout in layouts for path in layout.title)
    folders = tuple(layout.folder for layout in layouts if layout.folder)
    texts = tuple(path for layout in layouts for path in layout.text)
    found = []
    for name, field in fields.items():
        kind, top = field.get("type"), name.partition(".")[0]
        if kind in (*_TEXT_TYPES, *_KEYWORD_TYPES, *_NUMBER_TYPES) and field.get("index", True):
            is_title = is_under(name, titles)
            if is_title or is_under(name, texts + folders) or any(e.is_extra(top) for e in layouts):
                words = field.get("fields", {}).get("words", {}).get("analyzer") == WORDS
                stems = field.get("analyzer") == STEMS
                # A folder is weighed as text is, unless it can only be matched as a name.
                is_title |= name in folders and kind == "keyword" and not words
                positions = kind == "text" and field.get("index_options") not in ("docs", "freqs")
                found.append(TextField(name, kind, is_title, words, stems, positions))
    mains = [layout.text[0] for layout in layouts if layout.text]
    return tuple(
        sorted(
            found,
            key=lambda f: (f.name not in mains, not f.is_title, f.name not in texts, not f.is_text),
        )
    )


def _keyword(path: str, field: Json) -> str | None:
    """The name under which a field's whole value can be searched and counted."""
    if field.get("type") in _KEYWORD_TYPES:
        return path if field.get("index", True) and field.get("doc_values", True) else None
    inner = field.get("fields", {})
    return next((f"{path}.{name}" for name in inner if inner[name].get("type") == "keyword"), None)
