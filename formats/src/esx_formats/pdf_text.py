"""The text of a PDF page as it looks, where PDFium gives it as it was drawn."""

import ctypes
import re
import unicodedata
from collections.abc import Callable, Iterator
from itertools import groupby
from operator import itemgetter
from typing import Any, NamedTuple

from pypdfium2 import raw

from esx.formats import detect_language, superscript
from esx_formats.symbols import Font, symbol_font

# PDFium's mark for a hyphen at the end of a line, whether it was typed or breaks a word.
_LINE_END_HYPHEN = "\ufffe"
_ACCENTS = dict(zip("`´ˆ˜¯˘˙¨˚˝ˇ¸˛", "\u0300\u0301\u0302\u0303\u0304\u0306\u0307\u0308\u030a\u030b\u030c\u0327\u0328", strict=True))  # fmt: skip  # noqa: E501
_RIGHT_TO_LEFT = "\u0590-\u065f\u066e-\u06ef\u06fa-\u08ff\ufb1d-\ufdff\ufe70-\ufefc"
_PHRASE = f"[{_RIGHT_TO_LEFT}]++(?:[ \u200c]++[{_RIGHT_TO_LEFT}]++)*+"
_PARTS = re.compile("[^ \u200c]+|.")
_CONTROLS = "\0-\x08\x0b\x0c\x0e-\x1f\x7f-\x9f"
# One search tells whether a page needs any of the slow work on single glyphs.
_UNUSUAL = re.compile(f"[{''.join(_ACCENTS)}{_RIGHT_TO_LEFT}{_CONTROLS}\ue000-\uf8ff\ufffd]")
_SYMBOLS, _LONGEST_FONT_NAME = "[\uf020-\uf0ff]", 128
_LOOSE_ACCENTS = f" ?(?:[{''.join(_ACCENTS)}] ?)+"
# A capital inside a word: a name such as JavaScript, or two words whose space is narrow.
_GLUED = re.compile("[A-Z](?<=[a-z][a-z].)(?=[a-z])")
# Digits that may be a footnote's mark, an exponent or an index: Lindqvist1, 106, H2O.
_MARK = re.compile(
    r"[0-9](?:(?<=[^\W\d]{3}.)|(?<=(?<![\d.,])10.)|(?<=(?<![\d.,])10[-\u2212].)"
    r"|(?<=[^\W\d].)(?=\d?\r))\d?(?:,\d\d?)*+(?!\d)"
)
# Other marks, as in Smitha or 20205: PDFium ends the line where the text comes back down.
_COMES_BACK = re.compile(r"\r\n(?=[ ,;.)])(?<=\w\r\n)")
# A mark before a footnote or an author's address.
_LEADING_MARK = re.compile(r"[A-Z](?<=\d[A-Z])(?=[a-z]{2})")
_LONGEST_MARK = 8
# An accent above a capital is drawn higher, and PDFium may move it to the end of the line.
_ACCENT_REACH = 100
_WORD = re.compile(r"^\w*")
# Characters on either side of a hyphen in which another spelling of its word is looked for.
_EVIDENCE = 8000
_SPACE_PER_HEIGHT = 0.15
_SMALLER = 0.9
_SAMPLED = 8
_SENTENCE = 100


class _Glyph(NamedTuple):
    text: str
    left: float
    bottom: float
    right: float
    top: float
    baseline: float


class _Letters(dict[int, str]):
    """What takes the place of some of a text's characters, by their positions."""

    def __init__(self, text: str) -> None:
        self.text = text

    def replace(self, start: int, end: int, new: str) -> None:
        self.update(dict.fromkeys(range(start, end), "") | {start: new})

    def joined(self) -> str:
        pieces, done = list[str](), 0
        for at in sorted(self):
            pieces += self.text[done:at], self[at]
            done = at + 1
        return "".join([*pieces, self.text[done:]]).replace("\0", "")


def page_text(page: Any) -> tuple[str, bool]:
    """The text of a text page, and whether most of it is in fonts that do not name letters."""
    text = page.get_text_range()
    garbled = len(text) > _SENTENCE and _is_unmapped(page) and not detect_language(text)
    if _UNUSUAL.search(text):
        nameless = len(re.findall(f"[{_CONTROLS}\ue000-\uf8ff\ufffd]", text))
        garbled |= nameless > 3 and nameless * 3 > len("".join(text.split()))
        if re.search(f"[{_RIGHT_TO_LEFT}]", text):
            text = "\n".join(map(_line_text, _lines(page, _mends(page, text, unusual=True))))
            # A vowel sign is drawn back over its letter, which PDFium takes for a gap.
            text = re.sub(" (?=[\u05b0-\u05bd\u064b-\u0652])", "", text)
        elif not garbled:
            text = _mends(page, text, unusual=True).joined()
        text = re.sub(f"[{_CONTROLS}]", "", text)
    else:
        text = _mends(page, text, unusual=False).joined()
    return (_with_hyphens(text) if _LINE_END_HYPHEN in text else text), garbled


def _is_unmapped(page: Any) -> bool:
    """Such a font's codes are passed on as letters, which is right for some and not for others."""
    count = page.count_chars()
    sample = range(0, count, count // _SAMPLED + 1)
    unmapped = sum(raw.FPDFText_HasUnicodeMapError(page.raw, at) == 1 for at in sample)
    return unmapped * 2 > len(sample)


def _with_hyphens(text: str) -> str:
    """Keep the hyphens that were typed, and join the words that were broken.

    Where the page does not show which it is, the other spelling follows on a last line.
    """
    others: list[str] = []

    def resolve(hyphen: re.Match[str]) -> str:
        at = hyphen.start()
        head = _WORD.findall(text[max(at - 40, 0) : at][::-1])[0][::-1]
        tail = _WORD.findall(text[at + 1 : at + 40])[0]
        first, second = head.lower(), tail.lower()
        nearby = lowered[max(at - _EVIDENCE, 0) : at + _EVIDENCE]
        if _must_be_typed(head, tail) or f"{first}-{second}" in nearby:
            return "-"
        if first + second in nearby:
            return ""
        typed = all(len(part) > 3 and f" {part} " in nearby for part in (first, second))
        others.append(head + tail if typed else f"{head}-{tail}")
        return "-" if typed else ""

    lowered = text.lower()
    resolved = re.sub(_LINE_END_HYPHEN, resolve, text)
    return f"{resolved}\n{' '.join(dict.fromkeys(others))}" if others else resolved


def _must_be_typed(head: str, tail: str) -> bool:
    """No typesetter breaks a word after one letter, at a digit, or where its case changes."""
    if len(head) < 2 or len(tail) < 2 or not (head[-1] + tail[0]).isalpha():
        return True
    return head[-1].isupper() != tail[0].isupper()


def _mends(page: Any, text: str, unusual: bool) -> _Letters:
    """Look at the glyphs where the text hints at a loose accent, a lost space or raised digits."""
    # PDFium counts in UTF-16, so a character beyond it is padded to two items here.
    units = text
    if len(text.encode("utf-16-le", "surrogatepass")) != 2 * len(text):
        units = re.sub("[\U00010000-\U0010ffff]", "\\g<0>\0", text)
    letters = _Letters(units)

    def glyph(position: int) -> _Glyph:
        return _glyph(page.raw, raw.FPDFText_GetCharIndexFromTextIndex(page.raw, position))

    for capital in _GLUED.finditer(units):
        first, second, third = map(glyph, range(capital.start() - 2, capital.end()))
        # Less the gap before it, since all the letters of a heading may be set wide.
        if _gap(second, third) - max(_gap(first, second), 0) > _SPACE_PER_HEIGHT / 2:
            letters[capital.start()] = f" {capital[0]}"
    for start, end in map(re.Match.span, _MARK.finditer(units)):
        _place_mark(start - (units[start - 1] in "-\u2212"), end, letters, glyph)
    for end in (found.start() for found in _COMES_BACK.finditer(units)):
        if end - 1 not in letters and (start := _start_of_mark(end, glyph)) < end:
            _place_mark(start, end, letters, glyph)
    for capital in _LEADING_MARK.finditer(units):
        if _is_raised(glyph(capital.start() - 1), glyph(capital.start())):
            letters[capital.start()] = f" {capital[0]}"
    for symbol in re.finditer(_SYMBOLS, units) if unusual else ():
        index = raw.FPDFText_GetCharIndexFromTextIndex(page.raw, symbol.start())
        letters[symbol.start()] = symbol[0].translate(_symbol_font(page.raw, index))
    for run in re.finditer(_LOOSE_ACCENTS, units) if unusual else ():
        places = [at for at in range(*run.span()) if units[at] != " "]
        placed = [_place_accent(at, units, letters, glyph) for at in places]
        if all(placed) and " " in run[0]:
            # PDFium puts spaces around an accent that it has moved, even inside a word.
            start, end = run.span()
            inside = start > 0 and end < len(units) and not units[end].isspace()
            apart = inside and not -1 < _gap(glyph(start - 1), glyph(end)) < _SPACE_PER_HEIGHT
            letters.replace(start, end, " " if apart else "")
    return letters


def _symbol_font(page: Any, index: int) -> Font:
    """Word names the characters of such a font by their codes, plus U+F000."""
    buffer = ctypes.create_string_buffer(_LONGEST_FONT_NAME)
    raw.FPDFText_GetFontInfo(page, index, buffer, _LONGEST_FONT_NAME, None)
    name = re.search(r"(?i)symbol|w(?:ing|eb)dings(?: ?[23])?", buffer.value.decode("latin-1"))
    return (name and symbol_font(re.sub(r" ?(\d)", r" \1", name[0]))) or {}


def _start_of_mark(end: int, glyph: Callable[[int], _Glyph]) -> int:
    """Where the last glyphs that share a baseline begin."""
    last = glyph(end - 1)
    for start in range(end - 1, max(end - _LONGEST_MARK, 0), -1):
        if abs(glyph(start - 1).baseline - last.baseline) > (last.top - last.bottom) / 10:
            return start
    return end


def _is_raised(mark: _Glyph, base: _Glyph) -> bool:
    height = base.top - base.bottom
    is_smaller = mark.top - mark.bottom < _SMALLER * height
    return is_smaller and height / 6 < mark.baseline - base.baseline < height


def _place_mark(start: int, end: int, letters: _Letters, glyph: Callable[[int], _Glyph]) -> None:
    """Set raised digits apart. PDFium may also have ended the line where the text comes back."""
    units = letters.text
    base, digit = glyph(start - 1), glyph(end - 1)
    height = base.top - base.bottom
    is_smaller = digit.top - digit.bottom < _SMALLER * height
    if not is_smaller or digit.left < base.right - height / 4:
        return
    if _is_raised(digit, base):
        raised = superscript(units[start:end], units[max(start - 4, 0) : start])
        letters.replace(start, end, raised)
    if units.startswith("\r\n", end) and end + 2 < len(units):
        following = glyph(end + 2)
        if _is_level(base, following) and abs(gap := _gap(digit, following)) < 1:
            letters.replace(end, end + 2, " " * (gap > _SPACE_PER_HEIGHT))


def _place_accent(at: int, units: str, letters: _Letters, glyph: Callable[[int], _Glyph]) -> bool:
    """Put an accent that is drawn by itself, as TeX does, on the letter that it lies over."""
    box = glyph(at)
    x, y = (box.left + box.right) / 2, (box.bottom + box.top) / 2
    reach = 2 if units[at] == "`" else _ACCENT_REACH
    for near in (at + 1, *range(at - 1, max(at - reach, -1), -1), at + 2):
        if near < len(units) and units[near].isalpha() and units[near] not in _ACCENTS:
            under = glyph(near)
            if under.left < x < under.right and under.bottom < y < under.top:
                accented = letters.get(near, units[near]).replace("ı", "i") + _ACCENTS[units[at]]
                letters[near] = unicodedata.normalize("NFC", accented)
                letters[at] = ""
                return True
    return False


def _gap(one: _Glyph, following: _Glyph) -> float:
    """The room between two glyphs, as a share of their height."""
    return (following.left - one.right) / (following.top - following.bottom or 1)


def _glyph(page: Any, index: int) -> _Glyph:
    box = raw.FS_RECTF()
    raw.FPDFText_GetLooseCharBox(page, index, box)
    code = raw.FPDFText_GetUnicode(page, index)
    text = _LINE_END_HYPHEN if code == 2 else chr(code) if code <= 0x10FFFF else ""
    x, y = ctypes.c_double(), ctypes.c_double()
    raw.FPDFText_GetCharOrigin(page, index, x, y)
    return _Glyph(text, box.left, box.bottom, box.right, box.top, y.value)


def _glyphs(page: Any, mends: _Letters) -> Iterator[_Glyph]:
    """The letters of a ligature share one box. Right to left, PDFium gives them in reverse."""
    characters = [_glyph(page.raw, index) for index in range(page.count_chars())]
    for position, mended in mends.items():
        index = raw.FPDFText_GetCharIndexFromTextIndex(page.raw, position)
        characters[index] = characters[index]._replace(text=mended)
    for box, group in groupby(filter(itemgetter(0), characters), key=lambda glyph: glyph[1:]):
        text = "".join(glyph.text for glyph in group)
        is_reversed = len(text) > 1 and re.fullmatch(f"[{_RIGHT_TO_LEFT}]+", text)
        yield _Glyph(text[::-1] if is_reversed else text, *box)


def _lines(page: Any, mends: _Letters) -> Iterator[list[list[_Glyph]]]:
    """Each line as its runs. PDFium ends a line wherever right-to-left text is drawn in pieces."""
    line: list[list[_Glyph]] = []
    for is_break, glyphs in groupby(_glyphs(page, mends), key=lambda glyph: "\n" in glyph.text):
        if not is_break:
            run = list(glyphs)
            if line and not _is_level(line[-1][0], run[0]):
                yield line
                line = []
            line.append(run)
    yield line


def _is_level(one: _Glyph, other: _Glyph) -> bool:
    height = one.top - one.bottom
    beside = one.right <= other.left + height / 4 or other.right <= one.left + height / 4
    return beside and abs(one.bottom - other.bottom) < height / 4 < one.right - one.left + height


def _words_in_order(run: list[_Glyph]) -> list[_Glyph]:
    """Amid other text, PDFium starts right-to-left phrases, and Persian words, from the left."""
    letters, ordered = "".join(glyph.text[0] for glyph in run), list(run)
    for phrase in re.finditer(_PHRASE, letters):
        start, end = phrase.span()
        parts = [run[slice(*each.span())] for each in _PARTS.finditer(letters, start, end)]
        lefts = [part[0].left for part in parts if part[0].text not in " \u200c"]
        if lefts == sorted(lefts):
            ordered[start:end] = (glyph for part in reversed(parts) for glyph in part)
    return ordered


def _line_text(runs: list[list[_Glyph]]) -> str:
    if any(re.match(f"[{_RIGHT_TO_LEFT}]", glyph.text) for run in runs for glyph in run):
        runs = sorted(map(_words_in_order, runs), key=lambda run: -max(g.right for g in run))
    text, last = [], None
    for run in runs:
        for glyph in run:
            # Where runs or directions meet, the space is missing or on the wrong side.
            if last and (glyph is run[0] or last.text.isascii() != glyph.text.isascii()):
                gap = max(last.left - glyph.right, glyph.left - last.right)
                letters = (last.text + glyph.text).isalnum() or glyph is run[0]
                if letters and gap > (glyph.top - glyph.bottom) * _SPACE_PER_HEIGHT:
                    text.append(" ")
            text.append(glyph.text)
            last = glyph
    return "".join(text)
