"""Group warnings by their cause, each with its cure."""

import re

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

    def add(self, uri: str, warning: str) -> None:
        parts = {_key(part): part for part in _split(warning.replace(f": {uri}", ""))}
        for key, part in parts.items():
            if key not in self._causes and len(self._causes) < _KEPT:
                reason, cure = _reason_and_cure(part)
                self._causes[key] = Cause(reason, cure, 0, uri)
            if cause := self._causes.get(key):
                cause.count += 1

    def most_common(self) -> list[Cause]:
        return sorted(self._causes.values(), key=lambda cause: -cause.count)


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
