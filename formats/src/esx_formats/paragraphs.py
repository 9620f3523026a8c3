"""The text of one Office Open XML part, as the reader of the final document sees it.

Word, slides, charts and drawings use the same local names for paragraphs, runs and tables.
"""

import re
from collections.abc import Iterable
from contextlib import suppress

from esx_formats import tags
from esx_formats.lines import LEAST_SHIFT, LOWERED, RAISED, SEAM, SHIFTED, STRUCK, Lines
from esx_formats.number_formats import formatter
from esx_formats.symbols import Font, may_name_symbol_font, symbol_font
from esx_formats.word_fields import write_field
from esx_formats.word_styles import Properties, Styles

_SEPARATORS = {
    "br": "\n", "cr": "\n", "tab": "\t", "ptab": "\t", "noBreakHyphen": "-",
    # A picture or an object in the line.
    "inline": " ", "object": " ",
    # The mark of a note.
    "footnoteReference": SEAM, "endnoteReference": SEAM,
    # In an equation.
    "sup": "^", "sub": " ", "den": "/", "num": SEAM, "e": SEAM,
}  # fmt: skip
_ENDINGS = {"oMath": " ", "sup": " ", "sub": " ", "fName": " ", "den": SEAM, "e": SEAM}
# A chart's values, and old-style comments and their authors.
_VALUES = frozenset({"v", "text", "author"})
# How a chart's numbers are shown.
_OF_NUMBERS = ("formatCode", "date1904")
_ATTRIBUTES = {
    "docPr": "descr", "cNvPr": "descr", "comment": "author", "cmAuthor": "name", "author": "name",
    "textpath": "string",
}  # fmt: skip
# The copy of a text box for older programs, and what tracked changes removed or replaced.
_UNSEEN = frozenset({"Fallback", "del", "moveFrom", "rPrChange", "pPrChange", "tcPrChange"})
_OF_PARAGRAPH = frozenset({"pStyle", "numId", "ilvl", "outlineLvl"})
_SWITCHES = ("vanish", "strike", "dstrike")
_OF_RUN = frozenset({"rPr", "rStyle", "vertAlign", "position", "rFonts", "latin", *_SWITCHES})
_STRUCTURE = (
    "tr", "tc", "gridSpan", "gridBefore", "txbxContent", "bookmarkStart", "ph", "sym", "symEx",
    "framePr", "fldChar", "instrText", "vMerge", "sectPr",
    # The reading above a word; a drop-down list, the number of its choice, and its entries.
    "rt", "ddList", "result", "listEntry",
)  # fmt: skip
# Passed over by the pattern: the definition of a tab stop, and the start of a cell that has an end.
_ONLY_IF = {"tab": "(?![^<>]*pos)", "tc": "(?=[^<>]*+(?<=/))"}
_OPENINGS = "|".join(
    name + _ONLY_IF.get(name, "")
    for names in (
        ["t"],
        _STRUCTURE,
        _UNSEEN,
        _OF_PARAGRAPH,
        _SEPARATORS,
        _VALUES,
        _OF_NUMBERS,
        _ATTRIBUTES,
    )
    for name in names
    if name != "sym"
)
_ALL_OPENINGS = "|".join([*_OF_RUN, "sym", _OPENINGS])
_CLOSINGS = "|".join(
    ["p|tc|tr|sp|rt|txbxContent|comment|numCache|numLit", *sorted(_UNSEEN), *_ENDINGS]
)
# Most tags belong to runs, and few runs are special. So a run's tags are heeded only from one that
# may change what it says, up to the next run.
_REST_OF_RUN = rf"[^<]*+(?:<(?!{tags.PREFIX}(?:r|fld)[\s/>]|/{tags.PREFIX}p\s*>)[^<]*+)*+"
_NAMES_SYMBOL_FONT = "(?:[^<Sd]*+[Sd])+?(?:ymbol|ings)"
_SPECIAL = (
    r"""vertAlign|vanish|rStyle|position\s[^<=]*=.[1-9]|sym\b"""
    r"""|strike(?![^<]*="[0f])|dstrike(?![^<]*="[0f])"""
    r"""|rPr\s[^<]*e(?:(?<=baseline)(?!="0")|=.sngStrike|=.dblStrike)"""
    f"|rFonts{_NAMES_SYMBOL_FONT}|latin{_NAMES_SYMBOL_FONT}"
)
_OFF = ("0", "false", "off")
_BODY_LEVEL = "9"


def read_part(stretches: Iterable[str], lines: Lines, styles: Styles, *, headings: bool) -> None:
    reader = _Reader(lines, styles, headings)
    for stretch in stretches:
        reader.read(stretch)
        lines.write_some()


def read_template(stretches: Iterable[str], lines: Lines, *, margins: bool) -> None:
    """What a layout adds to its slides, without placeholders such as "Click to edit".

    A slide has its own copy of a footer that it shows, but a handout has only these `margins`.
    """
    pattern, shown = tags.pattern("t|sp|ph", "p|sp"), False
    for stretch in stretches:
        # Half of a master is the styles that follow its shapes.
        shapes, is_last, _ = stretch.partition("</p:spTree>")
        for closed, name, attributes, _, text in pattern.findall(shapes):
            if name == "ph":
                shown = margins and tags.attributes(attributes).get("type") in ("hdr", "ftr")
            elif name == "sp" or closed == "sp":
                shown = not closed
            elif shown and closed:
                lines.end_paragraph()
            elif shown:
                lines.add(tags.unescape(text))
        if is_last:
            return
        lines.write_some()


class _Reader:
    def __init__(self, lines: Lines, styles: Styles, headings: bool) -> None:
        self._lines, self._styles, self._headings = lines, styles, headings
        self._unseen = 0
        self._paragraph: Properties = {}
        self._run: Properties = {}
        # What each run starts with, by the paragraph's style.
        self._inherited: Properties = {}
        # That of the field that is open, until it proves to have a result.
        self._instruction: list[str] | None = None
        self._font: Font | None = None
        # The width of the present cell in each row that is open, after one for none.
        self._spans = [1]
        self._entries_to_pass = 0
        # The format of the list of a chart's numbers that is open.
        self._number_code: str | None = None
        self._since_1904 = False
        self._title: list[str] | None = None
        # The paragraphs that text boxes have interrupted.
        self._outer: list[Properties] = []

    def read(self, stretch: str) -> None:
        rest = re.match(_REST_OF_RUN, stretch) if self._run or self._font else None
        usual = tags.pattern(_OPENINGS, _CLOSINGS, or_else=(_SPECIAL, _REST_OF_RUN))
        found = usual.findall(stretch, rest.end() if rest else 0)
        if rest:
            self._read_run(rest[0], goes_on=rest.end() == len(stretch))
        last = found[-1][-1] if found else ""
        if last and stretch.endswith(last):
            self._read_tags(found[:-1])
            self._read_run(f"<{last}", goes_on=True)
        else:
            self._read_tags(found)

    def _read_run(self, markup: str, *, goes_on: bool = False) -> None:
        every = tags.pattern(_ALL_OPENINGS, _CLOSINGS, or_else=("(?!)", ""))
        self._read_tags(every.findall(markup))
        if not goes_on:
            self._run, self._font = {**self._inherited}, None

    def _read_tags(self, found: list[tuple[str, str, str, str, str, str]]) -> None:
        append = self._lines.pieces.append
        for closed, name, attributes, empty, text, special in found:
            if special:
                self._read_run(f"<{special}")
            elif self._unseen:
                self._unseen += (name in _UNSEEN and not empty) - (closed in _UNSEEN)
            elif name == "t":
                if empty:
                    continue
                if "&" in text:
                    text = tags.unescape(text)
                if self._run or self._font:
                    self._add(text)
                else:
                    append(text)
            elif closed == "p":
                self._end_paragraph()
            elif closed:
                self._close(closed)
            elif name in _OF_PARAGRAPH:
                self._paragraph[name] = value = tags.value(attributes)
                if name == "pStyle" and "vanish" in (style := self._styles.style(value)):
                    self._inherited = {"vanish": style["vanish"]}
                    self._run |= self._inherited
            elif name in _OF_RUN:
                if attributes or name in _SWITCHES:
                    self._format(name, attributes)
            else:
                self._open(name, attributes, bool(empty), text)

    def _is_shown(self) -> bool:
        return self._run.get("vanish", "off") in _OFF

    def _add(self, text: str) -> None:
        if self._is_shown():
            shown = text.translate(self._font) if self._font else text
            self._lines.add(shown, self._run.get("vertAlign"))

    def _format(self, name: str, attributes: str) -> None:
        if name == "rPr":
            if "Strike" in attributes and "noStrike" not in attributes:
                self._run["vertAlign"] = STRUCK
            if "baseline" in attributes:
                shift = tags.attributes(attributes).get("baseline", "").rstrip("%")
                if shift.strip("0"):
                    self._run["vertAlign"] = LOWERED if shift.startswith("-") else RAISED
        elif name in ("rFonts", "latin"):
            if self._font or may_name_symbol_font(attributes):
                fonts = tags.attributes(attributes)
                if font := fonts.get("ascii") or fonts.get("typeface"):
                    self._font = symbol_font(font)
        elif name == "rStyle":
            self._run.update(style := self._styles.style(tags.value(attributes)))
            self._format("rFonts", style.get("rFonts", ""))
        elif name in ("strike", "dstrike"):
            if tags.value(attributes) not in _OFF:
                self._run.setdefault("vertAlign", STRUCK)
        elif name == "position":
            if tags.number(tags.value(attributes)) >= LEAST_SHIFT:
                self._run.setdefault("vertAlign", SHIFTED)
        elif self._run.get(name) != STRUCK or tags.value(attributes) != "baseline":
            self._run[name] = tags.value(attributes)
            if name == "vanish" and not self._is_shown():
                self._paragraph["hidden"] = "on"

    def _open(self, name: str, attributes: str, empty: bool, text: str) -> None:
        lines = self._lines
        if name in _SEPARATORS:
            if not (empty and name in _ENDINGS):
                self._add(_SEPARATORS[name])
        elif name == "tc":
            self._close(name)
        elif name in _UNSEEN:
            self._unseen = int(not empty)
            if empty and name in ("del", "moveFrom"):
                self._paragraph["void"] = "on"
        elif name in ("fldChar", "instrText"):
            self._read_field(name, attributes, text)
        elif name in _STRUCTURE:
            self._open_structure(name, attributes, empty)
        elif name in _VALUES and text.strip():
            lines.add_line(self._value(tags.unescape(text)))
        elif name == "formatCode":
            self._number_code = tags.unescape(text)
        elif name == "date1904":
            self._since_1904 = tags.value(attributes) not in _OFF
        elif (key := _ATTRIBUTES.get(name)) and key in attributes:
            lines.add_line(tags.attributes(attributes).get(key, ""))

    def _value(self, text: str) -> str:
        if self._number_code is not None:
            with suppress(ValueError, OverflowError):
                return formatter(self._number_code, self._since_1904)(float(text))
        return text

    def _read_field(self, name: str, attributes: str, text: str) -> None:
        if name == "fldChar":
            if self._instruction and re.search("""["']end["']""", attributes):
                write_field(tags.unescape("".join(self._instruction)), self._lines)
            self._instruction = [] if "begin" in attributes else None
        elif self._instruction is not None and self._is_shown():
            self._instruction.append(text)

    def _open_structure(self, name: str, attributes: str, empty: bool) -> None:
        if name == "tr" and not empty:
            self._lines.start_row()
            self._spans.append(1)
        elif name == "gridSpan":
            self._spans[-1] = max(tags.number(tags.value(attributes)), 1)
        elif name == "sectPr" or (name == "vMerge" and tags.value(attributes) != "restart"):
            self._paragraph["void"] = "on"
        elif name == "gridBefore":
            self._lines.end_cell(tags.number(tags.value(attributes)))
        elif name == "txbxContent" and not empty:
            self._lines.start_aside()
            self._outer.append(self._paragraph)
            self._paragraph = {}
        elif name == "bookmarkStart":
            if (mark := tags.attributes(attributes).get("name", "")) != "_GoBack":
                self._paragraph.setdefault("anchor", mark)
        elif name == "ph" and tags.attributes(attributes).get("type") in ("title", "ctrTitle"):
            self._title = []
        elif name == "rt" and not empty:
            self._lines.start_aside()
        elif name in ("ddList", "result"):
            self._entries_to_pass = tags.number(tags.value(attributes))
        elif name == "listEntry":
            self._entries_to_pass -= 1
            if self._entries_to_pass == -1:
                self._add(tags.value(attributes))
        elif name in ("sym", "symEx"):
            self._symbol(tags.attributes(attributes))
        elif name == "framePr" and tags.attributes(attributes).get("dropCap", "none") != "none":
            self._paragraph["dropCap"] = "on"

    def _symbol(self, attributes: dict[str, str]) -> None:
        """In Word it is one character. On a slide it names the font of a run's symbols."""
        if "char" not in attributes:
            named = symbol_font(attributes.get("typeface", ""), private_only=True)
            self._font = self._font or named
        elif 0x20 <= (code := tags.number(attributes["char"], 16)) <= 0x10FFFF:
            self._add(chr(code).translate(symbol_font(attributes.get("font", "")) or {}))

    def _close(self, name: str) -> None:
        lines = self._lines
        if name == "tc":
            lines.end_cell(self._spans[-1])
            self._spans[-1] = 1
        elif name == "tr":
            lines.end_row()
            del self._spans[max(len(self._spans) - 1, 1) :]
        elif name == "sp" and self._title is not None:
            lines.name_section(" ".join(self._title).strip())
            self._title = None
        elif name == "txbxContent" and self._outer:
            lines.end_aside()
            self._paragraph = self._outer.pop()
        elif name == "rt":
            lines.end_aside()
        elif name == "comment":
            lines.end_paragraph()
        elif name in ("numCache", "numLit"):
            self._number_code = None
        elif name in _ENDINGS:
            lines.add(_ENDINGS[name])

    def _end_paragraph(self) -> None:
        lines, properties = self._lines, self._paragraph
        if not properties:
            text = lines.end_paragraph()
            if self._title is not None:
                self._title.append(text)
            return
        self._paragraph = {}
        if self._inherited:
            self._inherited, self._run = {}, {}
        # A large initial is stored as a paragraph of its own.
        if "dropCap" in properties:
            return
        if "pStyle" in properties:
            properties = self._styles.style(properties["pStyle"]) | properties
        is_heading = bool(lines.pieces) and properties.get("outlineLvl", _BODY_LEVEL) != _BODY_LEVEL
        if properties.get("numId", "0") != "0":
            self._number(properties)
        lines.end_paragraph(heading=is_heading and self._headings, anchor=properties.get("anchor"))

    def _number(self, properties: Properties) -> None:
        self._styles.numbering.number(
            self._lines.pieces,
            properties["numId"],
            tags.number(properties.get("ilvl", "0")),
            is_void="void" in properties,
            is_hidden="hidden" in properties or properties.get("vanish", "off") not in _OFF,
        )
