"""Group warnings by their cause, each with its cure."""

import re
from collections.abc import Iterable

from msgspec import Struct

_KEPT = 100


class Cause(Struct):
    """`count` resources have this warning. `example` is the first. Not all have a `cure`."""

    reason: str
    cure: str | None
    count: int
    example: str

    def __str__(self) -> str:
        return f"{self.reason} ({self.cure})" if self.cure else self.reason


class Causes:
    """A warning reads `[FILE WITHIN: ]what happened[ (what to do)]`, and `; ` joins several."""

    def __init__(self) -> None:
        self._causes: dict[str, Cause] = {}

    def add(self, uri: str, warning: str) -> list[Cause]:
        """Return the causes that it was counted under."""
        parts = {_key(part): part for part in _split(warning.replace(f": {uri}", ""))}
        for key, part in parts.items():
            if key not in self._causes and len(self._causes) < _KEPT:
                reason, cure = _reason_and_cure(part)
                self._causes[key] = Cause(reason, cure, 0, uri)
            if cause := self._causes.get(key):
                cause.count += 1
        return [self._causes[key] for key in parts if key in self._causes]

    def most_common(self) -> list[Cause]:
        return sorted(self._causes.values(), key=lambda cause: -cause.count)


def group_by_cause(notes: Iterable[tuple[str, str]], most: int) -> list[tuple[Cause, list[str]]]:
    """Each cause of these URIs and reasons, the commonest first, with the first `most` URIs."""
    causes, other = Causes(), Cause("for other reasons", None, 0, "")
    examples: dict[int, list[str]] = {}
    for uri, reason in notes:
        if not (found := causes.add(uri, reason)):
            other.count, other.example = other.count + 1, other.example or uri
        for cause in found or [other]:
            if len(uris := examples.setdefault(id(cause), [])) < most:
                uris.append(uri)
    return [(each, examples[id(each)]) for each in [*causes.most_common(), other] if each.count]


def _split(warning: str) -> list[str]:
    parts = re.split(r"; (?![^()]*\))", warning)
    return [
        re.sub(r"^[^:()]*\.\w{1,8}: ", "", part)
        for part in parts
        if not re.fullmatch(r"and \d+ more", part)
    ]


def _key(part: str) -> str:
    """Numbers, quoted names and addresses differ between files that share a cause."""
    return re.sub(r"""\d[\d,.]*|'[^']*'|"[^"]*"|\S*/\S*/\S*""", "", part)


def _reason_and_cure(part: str) -> tuple[str, str | None]:
    if advice := re.fullmatch(r"(.*) \(([^()]*(?:\([^()]*\)[^()]*)*)\)", part, re.DOTALL):
        reason, cure = advice.groups()
        return reason, f"raise {cure}" if re.fullmatch(r"limits\.\w+", cure) else cure
    if re.search("(?i)permission|denied", part):
        return part, "let the crawler read it, or exclude it"
    return part, None
