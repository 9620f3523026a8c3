"""The numbers that an OpenDocument text shows before its list items and headings."""

from dataclasses import dataclass

from esx_formats import tags
from esx_formats.odf_styles import OUTLINE, Styles
from esx_formats.word_lists import spelt

_KINDS = {
    "": "none", "a": "lowerLetter", "A": "upperLetter", "i": "lowerRoman", "I": "upperRoman",
    "一, 二, 三, ...": "chineseCounting", "甲, 乙, 丙, ...": "ideographTraditional",
    "①, ②, ③, ...": "decimalEnclosedCircle", "가, 나, 다, ...": "ganada",
    "а, б, .., аа, аб, ... (ru)": "russianLower",
    "А, Б, .., Аа, Аб, ... (ru)": "russianUpper",
}  # fmt: skip
_LEVELS = 10
_LONGEST_AFFIX = 100

Counts = dict[int, int]


@dataclass(slots=True)
class _List:
    style: str
    counts: Counts
    # Whether an item has begun, whose first paragraph takes the number.
    is_due: bool = False


class Numbering:
    def __init__(self, styles: Styles) -> None:
        self._styles = styles
        self._open: list[_List] = []
        # By a list's id, and by its style's name.
        self._earlier: dict[tuple[str, str], Counts] = {}
        self._headings: Counts = {}

    def start_list(self, source: str) -> None:
        found = tags.attributes(source)
        style = found.get("style-name", "")
        if self._open:
            outer = self._open[-1]
            self._open.append(_List(style or outer.style, outer.counts))
            return
        key = "id", found.get("continue-list", "")
        if "continue-list" not in found and found.get("continue-numbering") == "true":
            key = "style", style
        counts = self._earlier["style", style] = self._earlier.get(key, {})
        if "id" in found:
            self._earlier["id", found["id"]] = counts
        self._open.append(_List(style, counts))

    def end_list(self) -> None:
        del self._open[-1:]

    def start_item(self, source: str) -> None:
        if self._open:
            self._open[-1].is_due = True
            if "start-value" in source:
                start = tags.number(tags.attributes(source).get("start-value", ""))
                self._open[-1].counts[len(self._open)] = start - 1

    def label(self, outline_level: int = 0) -> str:
        """Count the paragraph that starts, and give its number if it has one."""
        if not self._open:
            return self._next(OUTLINE, self._headings, outline_level) if outline_level else ""
        inner = self._open[-1]
        is_due, inner.is_due = inner.is_due, False
        return self._next(inner.style, inner.counts, len(self._open)) if is_due else ""

    def _next(self, style: str, counts: Counts, level: int) -> str:
        levels = self._styles.levels(style)
        for deeper in range(level + 1, _LEVELS + 1):
            counts.pop(deeper, None)
        if level > _LEVELS or not (own := levels.get(level)):
            return ""
        counts[level] = counts.get(level, _start(own) - 1) + 1
        first = max(level - tags.number(own.get("display-levels", "1")), 0) + 1
        numbers = (
            spelt(counts.setdefault(at, _start(each)), _KINDS.get(each.get("num-format", ""), ""))
            for at in range(first, level + 1)
            if (each := levels.get(at))
        )
        before, after = (own.get(key, "")[:_LONGEST_AFFIX] for key in ("num-prefix", "num-suffix"))
        return f"{before}{'.'.join(filter(None, numbers))}{after}".strip()


def _start(level: dict[str, str]) -> int:
    return tags.number(level.get("start-value", "1"))
