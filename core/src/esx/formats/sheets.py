"""The cells of an xlsx workbook, streamed, so that a huge one costs no more than its start."""

import re
from collections.abc import Callable, Iterator
from contextlib import suppress
from datetime import datetime, timedelta
from functools import partial

from esx.formats.package import Package
from esx.formats.xml import Element, batches

_MARGINS = tuple(
    f"{page}{end}" for page in ("odd", "even", "first") for end in ("Header", "Footer")
)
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
    def __init__(
        self, package: Package, root: Element, strings: str | None, styles: str | None
    ) -> None:
        self._package = package
        self._strings: list[str] = []
        self._unread_strings = self._read_strings(strings)
        since_1904 = any(p.get("date1904") in ("1", "true") for p in root.iter("{*}workbookPr"))
        self._epoch = datetime(1904, 1, 1) if since_1904 else datetime(1899, 12, 30)
        self._codes = _format_codes(package.tree(styles))
        self._formats: dict[str | None, Callable[[float], str]] = {}

    def read_sheet(self, part: str) -> None:
        out = self._package.out
        with self._package.open(part) as stream:
            for batch in batches(stream, ("row", *_MARGINS), whole=("row",)):
                out.write("\n".join(filter(None, map(self._line, batch))))

    def _line(self, node: Element) -> str:
        if not node.tag.endswith("row"):
            return re.sub(_MARGIN_CODES, " ", node.text or "").replace("&&", "&").strip()
        return "\t".join(filter(None, map(self._cell, node.iter("{*}v", "{*}is"))))

    def _cell(self, node: Element) -> str:
        if len(node):
            return _rich_text(node)
        value: str = node.text or ""
        cell = node.getparent()
        kind = cell.get("t")
        try:
            if kind == "s":
                return self._string(int(value))
            if kind is None or kind == "n":
                style = cell.get("s")
                if style not in self._formats:
                    self._formats[style] = _formatter(self._codes.get(style, ""), self._epoch)
                return self._formats[style](float(value))
        except (ValueError, OverflowError):
            return value
        return {"0": "FALSE", "1": "TRUE"}.get(value, value) if kind == "b" else value

    def _string(self, index: int) -> str:
        # Strings are mostly stored in the order of first use, so few are read ahead.
        while index >= len(self._strings):
            if (more := next(self._unread_strings, None)) is None:
                return ""
            self._strings += more
        return self._strings[index]

    def _read_strings(self, part: str | None) -> Iterator[list[str]]:
        if part:
            with self._package.open(part) as stream:
                for batch in batches(stream, ("si",), whole=("si",)):
                    yield [_rich_text(node) for node in batch]


def _rich_text(node: Element) -> str:
    if len(node) == 1 and not len(node[0]):
        text: str = node[0].text or ""
    else:
        runs = node.iter("{*}t")
        # A phonetic reading is a word of its own.
        text = "".join(" " * t.getparent().tag.endswith("rPh") + (t.text or "") for t in runs)
    if "_x" in text:
        return re.sub("_x([0-9A-Fa-f]{4})_", lambda match: chr(int(match[1], 16)), text)
    return text


def _format_codes(styles: Element) -> dict[str | None, str]:
    """The number format of each cell style."""
    codes = {str(key): code for key, code in _BUILT_IN_FORMATS.items()}
    for node in styles.iterfind("{*}numFmts/{*}numFmt"):
        codes[node.get("numFmtId")] = node.get("formatCode", "")
    cells = enumerate(styles.iterfind("{*}cellXfs/{*}xf"))
    return {str(index): codes.get(node.get("numFmtId"), "") for index, node in cells}


def _formatter(code: str, epoch: datetime) -> Callable[[float], str]:
    """Show a number much as Excel does, but with no thousands separator, as people search."""
    code = re.sub(r'"[^"]*"|\[(?![hms]+\])[^\]]*\]|[_*].|\\|general', "", code.lower())
    code = code.partition(";")[0]
    if re.search("[ydhs]|mmm", code) and "[" not in code:
        return partial(_date, _date_pattern(code), epoch)
    digits = re.search(r"(0*)(?:\.(0*)(#*))?(%?)[^0#]*$", code) if "0" in code else None
    if digits is None or digits[3] or re.search(r"e[+-]|[/:]|,(?![0#])", code):
        return "{:.15g}".format
    decimals = len(digits[2] or "")
    width = len(digits[1]) + (decimals and decimals + 1)
    return f"{{:0{max(width, 1)}.{decimals}{digits[4] or 'f'}}}".format


def _date_pattern(code: str) -> str:
    clock = "%H:%M:%S" if "s" in code else "%H:%M" if "h" in code else ""
    day = re.split(r"h|m+:|s", code)[0]
    if re.search("mmm|ddd", day):
        day = re.sub("y+|m+|d+|%", lambda match: _DATE_CODES.get(match[0], ""), day)
    elif re.search("[yd]", day):
        day = "%Y-%m-%d"
    return f"{day.strip()} {clock}".strip()


def _date(pattern: str, epoch: datetime, days: float) -> str:
    with suppress(OverflowError):
        return (epoch + timedelta(seconds=round(days * 86400))).strftime(pattern)
    return f"{days:.15g}"
