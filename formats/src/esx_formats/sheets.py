"""The cells of an xlsx workbook, streamed, so that a huge one costs no more than its start."""

import re
from collections.abc import Callable, Iterator
from functools import lru_cache
from itertools import compress
from operator import call, itemgetter

from esx_formats import tags
from esx_formats.cells import NO_RESULT, Cell, margin_text, write_rows
from esx_formats.lines import Runs, one_line
from esx_formats.number_formats import BUILT_IN, formatter, general
from esx_formats.package import Element, Package
from esx_formats.symbols import Font, may_name_symbol_font, symbol_font
from esx_formats.tags import ATTRIBUTES, PREFIX, unescape

# A cell's column, its other attributes, its formula, its value, and its own rich text;
# or a row's start; or a page's header or footer. Empty cells that name their place are skipped.
# The usual `<v>` and `</c>` are tried first, which saves a fifth of the time.
_CELLS = (
    rf"""(?a)<{PREFIX}(?:c(?> r="([A-Z]{{1,3}}+)\d*+"|(?=[\s>/]))"""
    r"([^>]{0,400}+)(?(1)(?<!/))>\s*+"
    rf"(?:(?=<v>)|<{PREFIX}f{ATTRIBUTES}(?:/>|>([^<]*+)<[^<>]*+>)\s*+|)"
    rf"(?:<(?:v|{PREFIX}v{ATTRIBUTES})(?:/>|>([^<]*+)<[^<>]*+>)\s*+|)"
    rf"(?:</c>|<{PREFIX}is{ATTRIBUTES}>((?>(?:[^<]++|<(?!/?{PREFIX}is\b))*))|)"
    rf"|(row)\b|(?:odd|even|first)(?:Header|Footer){ATTRIBUTES}>([^<]*+))"
)
# A cell as nearly all programs write it: its column, row, other attributes and value.
_USUAL_CELLS = (
    r'<c r="([A-Z]{1,3}+)([0-9]++)"([^>]{0,400}+)><(?:v|f[^<>]*+>(?:[^<]*+</f>|)<v)>([^<]++)</v>'
)
_STAND_IN = "</f><v>0</v></c>"
_RUNS = rf"(?a)<{PREFIX}(?:t{ATTRIBUTES}>([^<]*+)|(si)[\s/>]|(rPh)\b)"
_PLACE = r"""\sr\s*=\s*["']([A-Za-z]{0,3})[^"']*["']"""
_LITERAL = r'"((?:[^"]|"")*+)"'
_LINK = rf"(?i)\s*=?HYPERLINK\(\s*{_LITERAL}\s*(?:[,;]\s*{_LITERAL}\s*)?\)\s*"
_MARGINS = 6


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
        self._1904 = any(p.get("date1904") in ("1", "true") for p in root.iter("{*}workbookPr"))
        # A program that cannot work formulas out asks Excel to, and may store 0 for each.
        self._has_stand_ins = any(
            each.get("fullCalcOnLoad") in ("1", "true") for each in root.iter("{*}calcPr")
        )
        self._styles = _CellStyles(package.markup(styles))
        self._reader = lru_cache(4096)(self._new_reader)

    def read_sheet(self, part: str) -> None:
        out, margins, is_usual = self._package.out, list[str](), True
        with self._package.open(part) as stream:
            for stretch in tags.stretches(stream, whole="row"):
                rows, _, rest = stretch.partition("</sheetData>")
                if cells := is_usual and self._usual_cells(rows):
                    write_rows(cells, out)
                    stretch = rest
                elif "</c>" in rows:
                    is_usual = False
                write_rows(self._cells(stretch, margins), out)
        for margin in dict.fromkeys(margins):
            out.write(margin)

    def _usual_cells(self, rows: str) -> Iterator[Cell] | None:
        """What `_cells` gives, in half the time. None if any cell is written in another way."""
        if self._has_stand_ins and _STAND_IN in rows:
            if "HYPERLINK" in rows:
                return None
            self._package.out.warn(NO_RESULT)
            # Without a value or an end, such a cell is neither found nor counted.
            rows = rows.replace(_STAND_IN, "</f>")
        found = re.findall(_USUAL_CELLS, rows)
        if not found or len(found) != rows.count("</c>"):
            return None
        letters, numbers, attributes, values = (map(itemgetter(at), found) for at in range(4))
        try:
            texts = list(map(call, map(self._reader, attributes), values))
        except (ValueError, OverflowError, IndexError):
            return None
        return compress(zip(numbers, map(_column, letters), texts, strict=True), texts)

    def _cells(self, stretch: str, margins: list[str]) -> list[Cell]:
        cells: list[Cell] = []
        reader, row, column = self._reader, 0, -1
        for letters, attributes, formula, value, inline, start, margin in re.findall(
            _CELLS, stretch
        ):
            if start:
                row, column = row + 1, -1
                continue
            if letters:
                column = _column(letters)
            elif margin:
                if len(margins) < _MARGINS:
                    margins.append(margin_text(_plain(margin)))
                continue
            elif "r" in attributes and (place := re.search(_PLACE, attributes)):
                column, attributes = _column(place[1].upper()), attributes.replace(place[0], "")
            else:
                column += 1
            if value and not (formula and value == "0" and self._has_stand_ins):
                try:
                    text = reader(attributes)(value)
                except (ValueError, OverflowError, IndexError):
                    text = _plain(value)
            elif inline:
                text = " ".join(_rich_texts(f"<si>{inline}"))
            else:
                text = formula and self._without_result(unescape(formula), attributes)
            if text:
                cells.append((row, column, text))
        return cells

    def _without_result(self, formula: str, attributes: str) -> str:
        """Programs that write workbooks often leave it to Excel to work the formulas out."""
        if link := re.fullmatch(_LINK, formula):
            return one_line(f"{link[2] or ''} {link[1]}".replace('""', '"').strip())
        # With this type, the result is stored, and is an empty string.
        if tags.attributes(attributes).get("t") != "str":
            self._package.out.warn(NO_RESULT)
        label = re.fullmatch(rf"(?is)\s*=?HYPERLINK\(.*[,;]\s*{_LITERAL}\s*\)\s*", formula[:2000])
        return one_line(label[1].replace('""', '"')) if label else ""

    def _new_reader(self, attributes: str) -> Callable[[str], str]:
        """What shows the value of a cell with these attributes."""
        cell = tags.attributes(attributes)
        kind = cell.get("t", "n")
        code, font = self._styles.get(cell.get("s", "0"))
        if kind == "n":
            show = formatter(code, self._1904)
            return _general if show is general else lambda value: show(float(value))
        if kind == "e" and "vm" in cell:
            # The cell shows a picture or a linked value. The error is for older programs.
            return lambda _: ""
        if kind == "b":
            return lambda value: {"0": "FALSE", "1": "TRUE"}.get(value, value)
        text = self._string if kind == "s" else _plain
        return (lambda value: text(value).translate(font)) if font else text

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


@lru_cache(16384)
def _column(letters: str) -> int:
    number = 0
    for letter in letters:
        number = 26 * number + ord(letter) - 64
    return number - 1


def _general(value: str) -> str:
    return value if value.isdigit() and len(value) <= 15 else f"{float(value):.15g}"


def _plain(escaped: str) -> str:
    text = unescape(escaped)
    if "_x" in text:
        text = re.sub("_x([0-9A-Fa-f]{4})_", lambda match: chr(int(match[1], 16)), text)
    return one_line(text)


def _rich_texts(markup: str) -> list[str]:
    """The text of each `si` element."""
    if "vertAlign" in markup or may_name_symbol_font(markup):
        return _formatted_texts(markup)
    # Text holds no "<" until it is unescaped. A phonetic reading is a word of its own.
    found = re.findall(_RUNS, markup)
    joined = "".join([text or ("<" if item else " " * bool(sound)) for text, item, sound in found])
    texts = joined.split("<")[1:]
    if any(mark in joined for mark in ("&", "_x", "\n", "\t", "\r")):
        return list(map(_plain, texts))
    return texts


def _formatted_texts(markup: str) -> list[str]:
    texts, runs = [], Runs()
    position = font = None
    for _, name, attributes, empty, text in tags.pattern("t|si|r|rPh|vertAlign|rFont").findall(
        markup
    ):
        if name == "vertAlign":
            position = tags.value(attributes)
        elif name == "rFont":
            font = symbol_font(tags.value(attributes))
        elif name == "t":
            if not empty:
                shown = re.sub(r"\S+", lambda word: _plain(word[0]), text)
                runs.add(shown.translate(font) if font else shown, position)
        else:
            position = font = None
            if name == "si":
                texts.append(one_line(runs.take()))
            elif name == "rPh":
                runs.add(" ")
    return [*texts, one_line(runs.take())][1:]


class _CellStyles:
    """A workbook has many styles that no value has, so each is parsed on its first use."""

    def __init__(self, markup: str) -> None:
        if "Choice" in markup:
            # A style is known by its place, and one with a fallback is written twice.
            markup = "".join(re.split(rf"</?{tags.PREFIX}Choice\b[^<>]*+(?<!/)>", markup)[::2])
        definitions, _, rest = markup.partition("cellXfs")
        styles = tags.pattern("xf").findall(rest.partition("cellXfs")[0])
        self._sources: dict[str, str] = {str(at): tag[2] for at, tag in enumerate(styles)}
        self._codes: dict[str, str] = {}
        self._fonts: dict[str, Font | None] = {}
        has_symbols = may_name_symbol_font(definitions)
        end = len(definitions) if has_symbols else definitions.rfind("numFmts") + 1
        for _, name, source, _, _ in tags.pattern("numFmt|font|name").findall(definitions, 0, end):
            if name == "numFmt":
                found = tags.attributes(source)
                self._codes[found.get("numFmtId", "")] = found.get("formatCode", "")
            elif name == "font":
                self._fonts[str(len(self._fonts))] = None
            else:
                self._fonts[str(len(self._fonts) - 1)] = symbol_font(tags.value(source))

    def get(self, key: str) -> tuple[str, Font | None]:
        """A style's number format, and its font if that is one of symbols."""
        found = tags.attributes(self._sources.get(key, ""))
        number = found.get("numFmtId", "")
        code = self._codes.get(number, BUILT_IN.get(tags.number(number), "") if number else "")
        return code, self._fonts.get(found.get("fontId", ""))
