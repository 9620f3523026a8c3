"""`--query` and `--fields`: take some documents, or some of each, without a script."""

import json
import logging
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self

import msgspec
from msgspec import Raw

from esx import UsageError
from esx.cluster import Index, Json, decode, mapped_fields
from esx_reindex.stored import is_under

_BRACE, _BRACKET = b"{["


def read_query(given: str | Mapping[str, Any]) -> Json:
    """From a query, a search's body, either as JSON or in `@FILE`, or a query string."""
    query: Any = given
    if isinstance(given, str):
        text = given.strip()
        if not text:
            raise UsageError("The query is empty. To take every document, leave it out.")
        # `@timestamp:>2020` is a query string.
        is_file = text.startswith("@") and (":" not in text or Path(text[1:]).is_file())
        if not (is_file or text.startswith(("{", "'{"))):
            return {"query_string": {"query": text}}
        try:
            query = json.loads(Path(text[1:]).read_bytes() if is_file else text)
        except OSError as error:
            raise UsageError(f"Cannot read {text[1:]}: {error.strerror}.") from None
        except ValueError as error:
            raise UsageError(f"The query is not JSON: {error}.") from None
    if isinstance(query, Mapping) and query.keys() == {"query"}:
        query = query["query"]
    if not isinstance(query, Mapping) or len(query) != 1:
        raise UsageError('Give one query, such as {"term": {"year": 2020}}, and nothing beside it.')
    return dict(query)


@dataclass(frozen=True)
class Fields:
    """Filters here and not on the server, which would write each number anew, as a double."""

    includes: tuple[str, ...]
    excludes: tuple[str, ...]

    @classmethod
    def read(cls, given: str | Sequence[str]) -> Self:
        listed = given.split(",") if isinstance(given, str) else given
        if not (names := [name.strip() for name in listed if name.strip()]):
            raise UsageError("Name the fields to keep, as in title,user.* or -body.")
        excludes = tuple(name[1:] for name in names if name.startswith("-"))
        return cls(tuple(name for name in names if not name.startswith("-")), excludes)

    def warn_of_unmapped(self, indices: Sequence[Index]) -> None:
        """It is probably misspelt, though a document may hold fields that are not mapped."""
        mapped = {name for index in indices for name, _ in mapped_fields(index.mappings)}
        for pattern in (*self.includes, *self.excludes) if mapped else ():
            if not any(is_under(name, (pattern,)) for name in mapped):
                logging.getLogger("esx").warning("The source maps no field %s.", pattern)

    def of(self, source: Raw) -> Raw:
        if memoryview(source)[0] != _BRACE:
            return source  # Not a document, as the target will say.
        return Raw(msgspec.json.encode(self._kept(source, "", not self.includes) or {}))

    def _kept(self, value: Raw, name: str, included: bool) -> Any:
        """None if nothing of it is kept."""
        if name and is_under(name, self.excludes):
            return None
        included = included or (bool(name) and is_under(name, self.includes))
        prefix = f"{name}." if name else ""
        deciding = self.excludes if included else self.includes
        first = memoryview(value)[0]
        if first not in (_BRACE, _BRACKET) or not any(_reaches(p, prefix) for p in deciding):
            return value if included else None
        kept: Any
        if first == _BRACKET:
            items = (self._kept(item, name, included) for item in decode(bytes(value), list[Raw]))
            kept = [item for item in items if item is not None]
        else:
            kept = {
                key: inner
                for key, item in decode(bytes(value), dict[str, Raw]).items()
                if (inner := self._kept(item, prefix + key, included)) is not None
            }
        return kept if kept or included else None


def _reaches(pattern: str, prefix: str) -> bool:
    """Whether it could match a name that starts so."""
    fixed, star, _ = pattern.partition("*")
    return fixed.startswith(prefix) or bool(star and prefix.startswith(fixed))
