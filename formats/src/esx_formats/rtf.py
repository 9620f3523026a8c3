"""Rich Text Format.

The libraries for it lose headers, notes and comments, or cannot tell deleted, hidden and raised
text from the rest.
"""

import re
from contextlib import suppress
from typing import IO, NamedTuple

from esx import Parsed, hookimpl
from esx.formats import File, TextCollector
from esx_formats.code_pages import charset_encoding, code_page
from esx_formats.embedded import read_wrapped
from esx_formats.lines import LEAST_SHIFT, LOWERED, RAISED, SHIFTED, STRUCK, Lines, writing
from esx_formats.metafiles import read_metafile
from esx_formats.rtf_tokens import BINARY, CLOSE, OPEN, OPTIONAL, TEXT, Tokens, unescaped
from esx_formats.symbols import Font, symbol_font
from esx_formats.word_fields import chosen, write_field

_CHARACTERS = {
    "line": "\n", "tab": "\t", "emdash": "\u2014", "endash": "\u2013", "emspace": " ",
    "enspace": " ", "qmspace": " ", "bullet": "\u2022", "lquote": "\u2018", "rquote": "\u2019",
    "ldblquote": "\u201c", "rdblquote": "\u201d", "~": "\xa0", "_": "-", "nestcell": " ",
    "column": "\n", "zwnj": "\u200c", "zwj": "\u200d",
}  # fmt: skip
_PARAGRAPH_ENDS = frozenset({"par", "sect", "page", "\n", "\r"})
_POSITIONS = {"super": RAISED, "sub": LOWERED, "nosupersub": None}
_STRIKES = ("strike", "striked")
# Groups whose text stands beside the paragraph that holds them.
_ASIDES = frozenset(
    """header headerl headerr headerf footer footerl footerr footerf footnote annotation atnauthor
    shptxt dptxbxtext""".split()  # noqa: SIM905
)
# Groups whose text is not shown, but tells something.
_PROPERTIES, _TIMES = ("title", "author", "keywords"), ("revtim", "creatim")
_GATHERED = frozenset(
    {"fonttbl", "info", "fldinst", "bkmkstart", "objdata", "pict", "ffl", *_PROPERTIES, *_TIMES}
)
_SKIPPED = frozenset(
    """colortbl stylesheet listtable listoverridetable revtbl filetbl rsidtbl sp shprslt nonshppict
    nonesttables pntxtb pntxta xe tc template pngblip jpegblip dibitmap wbitmap macpict
    objclass objname""".split()  # noqa: SIM905
)
# Any other optional group is skipped.
_ENTERED = frozenset({"shpinst", "shppict", "do", "ud", "formfield", *_ASIDES, *_GATHERED})
_TIME_PARTS = ("yr", "mo", "dy", "hr", "min")
_OF_RUN = frozenset({"f", "plain", "uc", "v", "deleted", "up", *_POSITIONS, *_STRIKES})
_OF_LAYOUT = frozenset(
    {"pard", "intbl", "outlinelevel", "s", "dropcapli", "cell", "row", "trowd", "trleft", "cellx"}
)
# A drop-down list's choice, and its default.
_CHOICES = ("ffres", "ffdefres")
# The one property of a shape that a reader sees as text.
_WORD_ART_NAME, _LONGEST_NAME = "gtextUNICODE", 40
_WORD_ART = rb"\s*\{\\sn " + _WORD_ART_NAME.encode()
_HEADING_STYLE = rb"\{\\s(\d{1,5})[\\ ][^{};]{0,2000} (?i:heading \d|title);"
_WORDS = {"u", "upr", "ansicpg", "mac", "pc", "pca", "deff", "fcharset", *_TIME_PARTS, *_CHOICES}
_WORDS |= {*_CHARACTERS, *_PARAGRAPH_ENDS, *_ASIDES, *_GATHERED, *_SKIPPED, *_OF_RUN, *_OF_LAYOUT}
_BODY_LEVEL = 9
_MOST_COLUMNS = 128
_DEEPEST = 10_000
_BATCH = 2**15


class _State(NamedTuple):
    """What a group inherits, and what its end restores."""

    font: int | None = None
    position: str | None = None
    hidden: bool = False
    deleted: bool = False
    # How many characters follow each Unicode one, for older programs.
    stand_ins: int = 1
    # The kind of the group whose text is being gathered, and that text.
    gathering: tuple[str, list[str]] | None = None
    asides: int = 0
    in_table: bool = False
    is_heading: bool = False


class _Table:
    def __init__(self) -> None:
        self.in_row = False
        # The left edge of this row, and the right edges of its cells.
        self.edges = [0]


@hookimpl(trylast=True)
def parse(content: File) -> Parsed:
    read_rtf(content.stream, content.collector, content)
    return Parsed()


def read_rtf(stream: IO[bytes], out: TextCollector, described: File | None = None) -> None:
    with writing(out) as lines:
        reader = _Reader(Tokens(stream, filter(str.isalpha, _WORDS)), lines, out)
        reader.read()
    reader.read_objects()
    if described:
        found = reader.properties
        described.describe(**{key: found.get(key) for key in _PROPERTIES})
        for time in (found.get(kind, "").split()[:5] for kind in _TIMES):
            if len(time) >= 3:
                described.describe(date="{:0>4}-{:0>2}-{:0>2}T{:0>2}:{:0>2}".format(*time, 0, 0))


class _Reader:
    def __init__(self, tokens: Tokens, lines: Lines, out: TextCollector) -> None:
        self._tokens, self._lines, self._out = tokens, lines, out
        self._state, self._outer = _State(), list[_State]()
        self._encoding = "cp1252"
        self._default_font: int | None = None
        self._encodings: dict[int | None, str] = {}
        self._symbols: dict[int | None, Font] = {}
        self._stand_ins = 0
        self._anchor: str | None = None
        self._heading_styles: set[int] = set()
        self._is_initial = False
        # A field that has shown no result yet: its depth, its instruction and any list's choice.
        self._field: tuple[int, str, str] | None = None
        self._entries: list[str] = []
        self._choices = dict.fromkeys(_CHOICES, 0)
        self._table = _Table()
        self._interrupted: list[_Table] = []
        self._objects: list[tuple[str, bytes]] = []
        self._unchecked = 0
        self.properties: dict[str, str] = {}

    def read(self) -> None:
        for kind, number, data in self._tokens:
            if kind == TEXT:
                self._text(data)
            elif kind in (OPEN, OPTIONAL):
                self._open(data.decode())
            elif kind == CLOSE:
                self._close()
                if not self._outer:
                    return
            elif kind == "u":
                self._add(chr((number or 0) & 0xFFFF))
                self._stand_ins = self._state.stand_ins
            elif kind in _OF_RUN:
                self._format(kind, number)
            elif kind in _OF_LAYOUT:
                self._lay_out(kind, number or 0)
            elif kind == BINARY:
                if self._state.gathering:
                    self._add(data.hex())
            else:
                self._control(kind, number)

    def read_objects(self) -> None:
        objects, self._objects = self._objects, []
        for kind, data in objects:
            (read_metafile if kind == "pict" else read_wrapped)(data, self._out)

    def _open(self, optional: str) -> None:
        self._stand_ins = 0
        if (optional and optional not in _ENTERED) or len(self._outer) > _DEEPEST:
            self._tokens.skip_group()
            return
        self._outer.append(self._state)
        if optional:
            self._control(optional, None)

    def _close(self) -> None:
        self._stand_ins = 0
        inner, self._state = self._state, self._outer.pop() if self._outer else _State()
        if inner.gathering and inner.gathering is not self._state.gathering:
            self._use(inner.gathering[0], "".join(inner.gathering[1]))
        if self._field and len(self._outer) < self._field[0]:
            (_, instruction, choice), self._field = self._field, None
            write_field(instruction, self._lines)
            self._lines.add(choice)
        for _ in range(inner.asides - self._state.asides):
            self._lines.end_aside()
            self._table = self._interrupted.pop()

    def _text(self, data: bytes) -> None:
        data = unescaped(data)
        if self._stand_ins:
            data, self._stand_ins = data[self._stand_ins :], max(self._stand_ins - len(data), 0)
        if not data:
            return
        font, gathering = self._state.font, self._state.gathering
        font = self._default_font if font is None else font
        if gathering and gathering[0] == "fonttbl":
            if symbols := symbol_font(data.decode("latin-1").partition(";")[0]):
                self._symbols[font] = symbols
        elif font in self._symbols and not gathering:
            self._add(data.decode("latin-1"))
        else:
            self._add(data.decode(self._encodings.get(font, self._encoding), "replace"))

    def _add(self, text: str) -> None:
        state = self._state
        if state.gathering:
            state.gathering[1].append(text)
        elif not (state.hidden or state.deleted):
            symbols, self._field = self._symbols.get(state.font), None
            self._lines.add(text.translate(symbols) if symbols else text, state.position)
            self._unchecked += len(text)
            if self._unchecked > _BATCH:
                self._unchecked = 0
                self._lines.write_some()

    def _format(self, word: str, number: int | None) -> None:
        state = self._state
        if word == "f":
            state = _State(number, *state[1:])
        elif word == "plain":
            state = _State(None, None, False, False, *state[4:])
        elif word == "uc":
            state = state._replace(stand_ins=max(number or 0, 0))
        elif word == "v":
            state = state._replace(hidden=number != 0)
        elif word == "deleted":
            state = state._replace(deleted=number != 0)
        elif word in _STRIKES:
            if state.position == (STRUCK if number == 0 else None):
                state = state._replace(position=None if number == 0 else STRUCK)
        elif word == "up":
            if state.position in (None, SHIFTED):
                is_shifted = number is None or number >= LEAST_SHIFT
                state = state._replace(position=SHIFTED if is_shifted else None)
        else:
            state = state._replace(position=_POSITIONS[word] if number != 0 else None)
        self._state = state

    def _control(self, word: str, number: int | None) -> None:
        state = self._state
        if word in _PARAGRAPH_ENDS:
            # A large initial is stored as a paragraph of its own.
            if not (state.gathering or self._is_initial):
                self._end_paragraph()
        elif word in _CHARACTERS:
            self._add(_CHARACTERS[word])
        elif word in _CHOICES:
            self._choices[word] = number or 0
        elif word == "sp" and re.match(_WORD_ART, self._tokens.ahead(_LONGEST_NAME)):
            self._state = state._replace(gathering=(word, []))
        elif word in _SKIPPED:
            if word == "stylesheet":
                self._heading_styles = set(
                    map(int, re.findall(_HEADING_STYLE, self._tokens.ahead()))
                )
            self._tokens.skip_group()
            # What was gathered of a bitmap is of no use.
            self._state = state._replace(gathering=None)
            self._close()
        elif word in _GATHERED:
            if word == "pict" and not state.gathering:
                self._add(" ")
            self._state = state._replace(gathering=(word, []))
        elif word == "upr":
            # Text for older programs, which is followed by its copy in Unicode.
            self._state = state._replace(gathering=(word, []))
        elif word == "ud" and len(self._outer) > 1:
            self._state = state._replace(gathering=self._outer[-2].gathering)
        elif word in _ASIDES and state.asides < _DEEPEST:
            self._state = state._replace(asides=state.asides + 1, position=None, in_table=False)
            self._lines.start_aside()
            self._interrupted.append(self._table)
            self._table = _Table()
        elif word in _TIME_PARTS and state.gathering:
            self._add(f" {number}")
        elif word == "fcharset" and (encoding := charset_encoding(number or 0)):
            self._encodings[state.font] = encoding
        elif word in ("ansicpg", "mac", "pc", "pca"):
            self._encoding = code_page({"mac": 10000, "pc": 437, "pca": 850}.get(word, number))
        elif word == "deff":
            self._default_font = number

    def _use(self, kind: str, text: str) -> None:
        """Act on the text of a group that is not shown."""
        if kind in _PROPERTIES or kind in _TIMES:
            self.properties[kind] = text
        elif kind == "bkmkstart" and text != "_GoBack":
            self._anchor = self._anchor or text
        elif kind == "fldinst":
            if not (self._state.hidden or self._state.deleted or self._state.gathering):
                self._field = len(self._outer), text, chosen(self._entries, *self._choices.values())
            self._entries, self._choices = [], dict.fromkeys(_CHOICES, 0)
        elif kind == "sp":
            self._lines.add_line(text.removeprefix(_WORD_ART_NAME))
        elif kind == "ffl":
            self._entries.append(text)
        elif kind in ("objdata", "pict") and not self._state.deleted:
            with suppress(ValueError):
                self._objects.append((kind, bytes.fromhex(text.replace(" ", ""))))

    def _lay_out(self, word: str, number: int) -> None:
        table = self._table
        if word == "pard":
            self._state, self._is_initial = _State(*self._state[:-2]), False
        elif word == "intbl":
            self._state = self._state._replace(in_table=True)
        elif word == "outlinelevel":
            self._state = self._state._replace(is_heading=number < _BODY_LEVEL)
        elif word == "s":
            if number in self._heading_styles:
                self._state = self._state._replace(is_heading=True)
        elif word == "dropcapli":
            self._is_initial = number > 0
        elif word == "trowd":
            table.edges = [0]
        elif word == "trleft":
            table.edges[0] = number
        elif word == "cellx":
            if len(table.edges) < _MOST_COLUMNS:
                table.edges.append(number)
        elif word == "cell":
            self._set_row(True)
            self._lines.end_cell()
        else:
            self._set_row(False)
            self._lines.write_some()

    def _set_row(self, wanted: bool) -> None:
        """A paragraph says only at its end whether it is in a table."""
        table, lines = self._table, self._lines
        if table.in_row != wanted:
            text = lines.take()
            if wanted:
                lines.start_row()
            else:
                lines.end_row(table.edges)
            lines.add(text)
            table.in_row = wanted

    def _end_paragraph(self) -> None:
        self._set_row(self._state.in_table)
        self._lines.end_paragraph(heading=self._state.is_heading, anchor=self._anchor)
        self._anchor = None
        if not self._state.in_table:
            self._lines.end_table()
            if self._objects and not self._interrupted:
                self._lines.write_all()
                self.read_objects()
