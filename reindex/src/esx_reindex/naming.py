"""Which target each source index goes to."""

import re
from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass

from esx import UsageError
from esx.cluster import Index
from esx_reindex.address import is_pattern


def own_name(index: Index) -> str:
    """The name under which it is written to."""
    return index.data_stream or index.name


def grouped(indices: Iterable[Index]) -> dict[str, list[Index]]:
    groups = defaultdict(list)
    for index in indices:
        groups[own_name(index)].append(index)
    return dict(groups)


@dataclass(frozen=True)
class TargetNames:
    """No `target` keeps each name, and a plain one takes every index.

    A `*` in it stands for what the `*` of the `source` matched, or else for the whole name.
    """

    source: str
    target: str | None

    def __call__(self, name: str) -> str:
        if self.target is None or "*" not in self.target:
            # An alias that was named alone is copied to an index of its name.
            return self.target or (name if is_pattern(self.source) else self.source)
        first, *pieces = self.target.split("*")
        matched = self._matched(name) or [name]
        if len(matched) != len(pieces):
            raise UsageError(
                f"Cannot tell what {name} becomes in {self.target}."
                " Give the target as many * as the source."
            )
        return first + "".join(part + piece for part, piece in zip(matched, pieces, strict=True))

    def alias(self, name: str) -> str:
        """An alias that the source's pattern matches is renamed as an index would be."""
        renamed = "*" in (self.target or "") and self._matched(name)
        return self(name) if renamed else name

    def check_distinct(self, names: Iterable[str]) -> None:
        taken: dict[str, str] = {}
        for name in names if "*" in (self.target or "") else ():
            if (other := taken.setdefault(self(name), name)) != name:
                raise UsageError(f"Both {other} and {name} would become {self(name)}.")

    def _matched(self, name: str) -> list[str]:
        for pattern in self.source.split(","):
            if found := re.fullmatch("(.*?)".join(map(re.escape, pattern.split("*"))), name):
                return list(found.groups())
        return []
