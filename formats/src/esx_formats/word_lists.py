"""The numbers that Word shows before the items of a list."""

import re
from collections.abc import Callable, Collection
from typing import NamedTuple

_LEVELS = 9
_ROMAN = (
    (1000, "m"), (900, "cm"), (500, "d"), (400, "cd"), (100, "c"), (90, "xc"), (50, "l"),
    (40, "xl"), (10, "x"), (9, "ix"), (5, "v"), (4, "iv"), (1, "i"),
)  # fmt: skip
_LARGEST_SPELT = 3999
_CYRILLIC = "абвгдежзиклмнопрстуфхцчшщыэюя"
_CIRCLED = "①②③④⑤⑥⑦⑧⑨⑩⑪⑫⑬⑭⑮⑯⑰⑱⑲⑳"
# A longer list goes on in digits.
_SIGNS = {
    "russianLower": _CYRILLIC,
    "russianUpper": _CYRILLIC.upper(),
    "decimalEnclosedCircle": _CIRCLED,
    "decimalEnclosedCircleChinese": _CIRCLED[:10],
    "ideographTraditional": "甲乙丙丁戊己庚辛壬癸",
    "ganada": "가나다라마바사아자차카타파하",
}
_HAN_KINDS = ("chineseCounting", "taiwaneseCounting", "japaneseCounting")
_HAN_DIGITS = ("", *"一二三四五六七八九")


class Level(NamedTuple):
    """`kind` is a name such as "lowerRoman". In `label`, %1 stands for the first level's number."""

    start: int
    kind: str
    label: str
    legal: bool


class List(NamedTuple):
    """Lists with the same `counter` number their items together, but for `restarted` levels."""

    counter: str
    levels: dict[int, Level]
    restarted: Collection[int] = ()


class Numbering:
    """Asks `define` about each list when its first item is met."""

    def __init__(self, define: Callable[[str], List | None]) -> None:
        self._define = define
        self._lists: dict[str, List] = {}
        self._counts: dict[str, dict[int, int]] = {}

    def number(
        self, pieces: list[str], key: str, level: int, *, is_void: bool, is_hidden: bool
    ) -> None:
        """Put an item's label before the pieces of its text.

        An empty item counts too, even a hidden one, which is how Word skips numbers. One that is
        void does not: it was deleted, ends a section or a page, or lies under a merged cell.
        """
        if pieces or not is_void:
            label = self.next_label(key, level)
            if label and (pieces or not is_hidden):
                pieces.insert(0, f"{label} ")

    def next_label(self, key: str, level: int) -> str:
        """Count an item of a list, and give its number, such as "2.1". A bullet gives nothing."""
        is_new = key not in self._lists
        if is_new:
            self._lists[key] = self._define(key) or List("", {})
        counter, levels, restarted = self._lists[key]
        counts = self._counts.setdefault(counter, {})
        for each in restarted if is_new else ():
            counts.pop(each, None)
        if level not in levels:
            return ""
        counts[level] = counts.get(level, levels[level].start - 1) + 1
        for deeper in range(level + 1, _LEVELS):
            counts.pop(deeper, None)
        if levels[level].kind == "bullet":
            return ""

        def number(match: re.Match[str]) -> str:
            if (outer := levels.get(index := int(match[1]) - 1)) is None:
                return ""
            kind = "decimal" if levels[level].legal else outer.kind
            return spelt(counts.setdefault(index, outer.start), kind)

        return re.sub("%([1-9])", number, levels[level].label[:200])


def spelt(count: int, kind: str) -> str:
    if kind == "none":
        return ""
    if 0 < count <= len(_SIGNS.get(kind, "")):
        return _SIGNS[kind][count - 1]
    if kind.startswith(_HAN_KINDS) and 0 < count < 100:
        tens, ones = divmod(count, 10)
        return _HAN_DIGITS[tens] * (tens > 1) + "十" * (tens > 0) + _HAN_DIGITS[ones]
    if not 0 < count <= _LARGEST_SPELT or not kind.endswith(("Letter", "Roman")):
        return f"{count:02}" if kind == "decimalZero" else str(count)
    text = ""
    if kind.endswith("Letter"):
        text = chr(ord("a") + (count - 1) % 26) * ((count + 25) // 26)
    else:
        for worth, letters in _ROMAN:
            text += letters * (count // worth)
            count %= worth
    return text.upper() if kind.startswith("upper") else text
