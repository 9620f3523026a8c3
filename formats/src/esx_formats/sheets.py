"""The cells of an xlsx workbook, streamed, so that a huge one costs no more than its start."""

import re
from collections.abc import Callable, Iterator
from contextlib import suppress
from datetime import datetime, timedelta
from functools import lru_cache, partial

from esx.formats import (
    Unreadable,
)
from esx_formats import tags
from esx_formats.elements import Element
from esx_formats.package import Package
from esx_formats.tags import ATTRIBUTES, PREFIX, unescape

# A cell's attributes without its place, its value, and its own rich text; or a row's start;
# or a page's header or footer.
_CELLS = (
    rf"""(?a)<{PREFIX}(?:c(?: r="[^"]*+"|(?=[\s>]))([^>]{{0,400}}+)(?<!/)>\s*+"""
    rf"(?:<{PREFIX}f{ATTRIBUTES}(?:/>|>[^<]*+<[^<>]*+>)\s*+|)"
    rf"(?:<{PREFIX}v{ATTRIBUTES}(?:/>|>([^<]*+)<[^<>]*+>)\s*+|)"
    rf"(?:<{PREFIX}is{ATTRIBUTES}>((?>(?:[^<]++|<(?!/?{PREFIX}is\b))*))|)"
    rf"|(row)\b|(?:odd|even|first)(?:Header|Footer){ATTRIBUTES}>([^<]*+))"
)
_RUNS = rf"(?a)<{PREFIX}(?:t{ATTRIBUTES}>([^<]*+)|(si)[\s/>]|(rPh)\b)"
_MARGIN_CODES = r'&(?:"[^"]*"|K[0-9A-Fa-f+-]{6}|\d+|[A-Za-z])'
_BUILT_IN_FORMATS = {
    1: "0", 2: "0.00", 3: "#,##0", 4: "#,##0.00", 9: "0%", 10: "0.00%", 14: "yyyy-mm-dd",
    15: "d-mmm-yy", 16: "d-mmm", 17: "mmm-yy", 18: "h:mm", 19: "h:mm:ss", 20: "h:mm",
    21: "h:mm:ss", 22: "yyyy-mm-dd h:mm", 45: "h:mm:ss", 46: "[h]:mm:ss", 47: "h:mm:ss",
    **dict.fromkeys((27, 28, 29, 30, 31, 36, 50, 51, 54, 57, 58), "yyyy-mm-dd"),
}  # fmt: skip
_DATE_CODES = {
    "yyyy": "%Y", "yy": "%y", "mmmm": "%B", "mmm": "%b", "mm": "%m", "m": "%m",
    "dddd": "%A", "ddd": "%a", "dd": "%d", "d": "%d",
}  # fmt: skip


class Workbook:
    """Writes a sheet as a line for each row, with its values formatted much as Excel shows them.

    A cell refers to text by its place in the table of shared strings. That table is read only as
    far as the cells need it.
    """

    def __init__(
        self, package: Package, root: Element, strings: str | None, styles: str | None
    ) -> None:
        self._package = package
        self._strings: list[str] = []
        self._unread_strings = self._read_strings(strings)
        since_1904 = any(p.get("date1904") in ("1", "true") for p in root.iter("{*}workbookPr"))
        self._epoch = datetime(1904, 1, 1) if since_1904 else datetime(1899, 12, 30)
        self._codes = _format_codes(package, styles)
        self._reader = lru_cache(4096)(self._new_reader)

    def read_sheet(self, part: str) -> None:
        with self._package.open(part) as stream:
            for stretch in tags.stretches(stream, whole="row"):
                self._package.out.write("\n".join(filter(None, self._lines(stretch))))

    def _lines(self, stretch: str) -> Iterator[str]:
        cells: list[str] = []
        reader = self._reader
        for attributes, value, inline, row, margin in re.findall(_CELLS, stretch):
            if value:
                try:
                    cells.append(reader(attributes)(value))
                except (ValueError, OverflowError):
                    cells.append(unescape(value))
            if inline:
                cells += _rich_texts(f"<si>{inline}")
            elif row or margin:
                yield "\t".join(filter(None, cells))
                cells.clear()
                if margin:
                    yield re.sub(_MARGIN_CODES, " ", unescape(margin)).replace("&&", "&").strip()
        yield "\t".join(filter(None, cells))

    def _new_reader(self, attributes: str) -> Callable[[str], str]:
        """What shows the value of a cell with these attributes."""
        cell = tags.attributes(attributes)
        kind = cell.get("t", "n")
        if kind == "s":
            return self._string
        if kind == "n":
            return _formatter(self._codes.get(cell.get("s", ""), ""), self._epoch)
        if kind == "b":
            return lambda value: {"0": "FALSE", "1": "TRUE"}.get(value, value)
        return unescape

    def _string(self, value: str) -> str:
        index = int(value)
        # Strings are mostly stored in the order of first use, so few are read ahead.
        while index >= len(self._strings):
            if (more := next(self._unread_strings, None)) is None:
                return ""
            self._strings += more
        return self._strings[index]

    def _read_strings(self, part: str | None) -> Iterator[list[str]]:
        if part:
            with self._package.open(part) as stream:
                yield from map(_rich_texts, tags.stretches(stream, whole="si"))


def _rich_texts(markup: str) -> list[str]:
    """The text of each `si` element."""
    # Text holds no "<" until it is unescaped. A phonetic reading is a word of its own.
    found = re.findall(_RUNS, markup)
    joined = "".join([text or ("<" if item else " " * bool(sound)) for text, item, sound in found])
    texts = joined.split("<")[1:]
    if "&" in joined or "_x" in joined:
        return [_without_codes(unescape(text)) for text in texts]
    return texts


def _without_codes(text: str) -> str:
    if "_x" in text:
        return re.sub("_x([0-9A-Fa-f]{4})_", lambda match: chr(int(match[1], 16)), text)
    return text


def _format_codes(package: Package, part: str | None) -> dict[str, str]:
    """The number format of each cell style."""
    codes = {str(key): code for key, code in _BUILT_IN_FORMATS.items()}
    styles: dict[str, str] = {}
    if not part:
        return styles
    pattern, of_cells = tags.pattern("xf|numFmt|cellXfs", "cellXfs"), False
    with package.open(part) as stream, suppress(Unreadable):
        for stretch in tags.stretches(stream):
            for closed, name, attributes, _, _ in pattern.findall(stretch):
                if closed:
                    return styles
                if name == "numFmt":
                    found = tags.attributes(attributes)
                    codes[found.get("numFmtId", "")] = found.get("formatCode", "")
                elif of_cells:
                    number = re.search(r"numFmtId\s*=\s*.(\d+)", attributes)
                    styles[str(len(styles))] = codes.get(number[1], "") if number else ""
                of_cells |= name == "cellXfs"
    return styles


def _formatter(code: str, epoch: datetime) -> Callable[[str], str]:
    """Show a number much as Excel does, but with no thousands separator, as people search."""
    code = re.sub(r'"[^"]*"|\[(?![hms]+\])[^\]]*\]|[_*].|\\|general', "", code.lower())
    code = code.partition(";")[0]
    if re.search("[ydhs]|mmm", code) and "[" not in code:
        return partial(_date, _date_pattern(code), epoch)
    digits = re.search(r"(0*)(?:\.(0*)(#*))?(%?)[^0#]*$", code) if "0" in code else None
    if digits is None or digits[3] or re.search(r"e[+-]|[/:]|,(?![0#])", code):
        return _general
    decimals = len(digits[2] or "")
    width = len(digits[1]) + (decimals and decimals + 1)
    layout = f"0{max(width, 1)}.{decimals}{digits[4] or 'f'}"
    return lambda value: format(float(value), layout)


def _general(value: str) -> str:
    return value if value.isdigit() and len(value) <= 15 else f"{float(value):.15g}"


def _date_pattern(code: str) -> str:
    clock = "%H:%M:%S" if "s" in code else "%H:%M" if "h" in code else ""
    day = re.split(r"h|m+:|s", code)[0]
    if re.search("mmm|ddd", day):
        day = re.sub("y+|m+|d+|%", lambda match: _DATE_CODES.get(match[0], ""), day)
    elif re.search("[yd]", day):
        day = "%Y-%m-%d"
    return f"{day.strip()} {clock}".strip()


def _date(pattern: str, epoch: datetime, value: str) -> str:
    with suppress(OverflowError):
        return (epoch + timedelta(seconds=round(float(value) * 86400))).strftime(pattern)
    return _general(value)
