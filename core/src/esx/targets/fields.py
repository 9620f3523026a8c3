"""Which of a document's fields are searched and shown."""

from typing import Any

from msgspec import Struct

from esx.plan import Plan


class SearchFields(Struct, frozen=True):
    """A connector's Layout, with the top-level fields that its mappings name. Indices store it.

    The defaults are the usual names, for documents that were stored without these three.
    """

    title: tuple[str, ...]
    text: tuple[str, ...]
    link: str
    mapped: tuple[str, ...] = ()
    date: tuple[str, ...] = (
        *("meta.date", "file.last_modified", "publishedDate", "last_modified", "modified", "date"),
    )
    type: tuple[str, ...] = ("file.extension", "file.content_type", "content_type")
    folder: str | None = "path.virtual"

    @classmethod
    def of(cls, plan: Plan) -> "SearchFields":
        mapped = tuple(sorted(plan.index.mappings.get("properties", ())))
        layout = plan.layout
        return cls(
            layout.title, layout.text, layout.link, mapped, layout.date, layout.type, layout.folder
        )

    def titles(self, source: dict[str, Any]) -> list[str]:
        return [text for path in self.title for text in texts_at(source, path)]

    def texts(self, source: dict[str, Any]) -> list[str]:
        found = [text for path in self.text for text in texts_at(source, path)]
        for name, value in source.items():
            if self.is_extra(name):
                found += _texts_in(value)
        return found

    def is_extra(self, name: str) -> bool:
        """Whether a top-level field is one that a plugin, or the document itself, added."""
        return not (name in self.mapped or name in self.text or name in self.title or name == "esx")


def first_text(source: dict[str, Any], *paths: str) -> str | None:
    """The first text under the first of these paths that has any."""
    for path in paths:
        if found := texts_at(source, path):
            return found[0]
    return None


def texts_at(value: Any, path: str) -> list[str]:
    """All text under a dotted path, which may pass through lists."""
    while isinstance(value, dict):
        if path in value:
            value = value[path]
            return [value] if isinstance(value, str) else _texts_in(value)
        name, dot, path = path.partition(".")
        value = value.get(name) if dot else None
    if isinstance(value, list):
        return [text for item in value for text in texts_at(item, path)]
    return []


def _texts_in(value: Any) -> list[str]:
    texts, pending = [], [value]
    while pending:
        value = pending.pop()
        if isinstance(value, dict | list):
            pending += reversed(value.values() if isinstance(value, dict) else value)
        elif value is not None and not isinstance(value, bool):
            texts.append(str(value))
    return texts
