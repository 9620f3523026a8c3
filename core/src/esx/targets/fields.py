"""Which of a document's fields are searched and shown."""

from typing import Any

from msgspec import Struct

from esx.plan import Plan


class SearchFields(Struct, frozen=True):
    """A connector's Layout, with the top-level fields that its mappings name. Indices store it."""

    title: tuple[str, ...]
    text: tuple[str, ...]
    link: str
    mapped: tuple[str, ...] = ()

    @classmethod
    def of(cls, plan: Plan) -> "SearchFields":
        mapped = tuple(sorted(plan.index.mappings.get("properties", ())))
        return cls(plan.layout.title, plan.layout.text, plan.layout.link, mapped)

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


def texts_at(value: Any, path: str) -> list[str]:
    """All text under a dotted path, which may pass through lists."""
    if isinstance(value, list):
        return [text for item in value for text in texts_at(item, path)]
    if not isinstance(value, dict):
        return []
    if path in value:
        return _texts_in(value[path])
    name, dot, rest = path.partition(".")
    return texts_at(value.get(name), rest) if dot else []


def _texts_in(value: Any) -> list[str]:
    texts, pending = [], [value]
    while pending:
        value = pending.pop()
        if isinstance(value, dict | list):
            pending += reversed(value.values() if isinstance(value, dict) else value)
        elif value is not None and not isinstance(value, bool):
            texts.append(str(value))
    return texts
