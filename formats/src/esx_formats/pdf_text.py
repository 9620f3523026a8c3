"""The text of a PDF page as it looks, where PDFium gives it as it was drawn."""

import ctypes
import math
import re
import unicodedata
from collections.abc import Callable, Iterable, Iterator
from functools import partial
from itertools import groupby, islice, pairwise
from operator import itemgetter
from typing import Any, NamedTuple, Protocol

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
_NAMELESS = re.compile(f"[{_CONTROLS}\ue000-\uf8ff\ufffd]")
_USUAL = bytes(range(0x20, 0x7F)).replace(b"`", b"") + b"\r\n"
# These tell whether a page needs any of the slow work on single glyphs.
_UNUSUAL = re.compile(f"[{''.join(_ACCENTS)}{_RIGHT_TO_LEFT}{_CONTROLS}\ue000-\uf8ff\ufffd]+")
_SYMBOLS, _LONGEST_FONT_NAME = "[\uf020-\uf0ff]", 128
_LOOSE_ACCENTS = "[{0}] ?(?:[{0}] ?)*".format("".join(_ACCENTS))
# A capital inside a word: a name such as JavaScript, or two words whose space is narrow.
# Or one after a digit, which may be the mark before a footnote or an author's address.
_CAPITAL = re.compile(r"[A-Z](?:(?<=[a-z][a-z].)(?=[a-z])|(?<=\d.)(?=[a-z]{2}))")
# Digits that may be a footnote's mark, an exponent or an index: Lindqvist1, 106, H2O.
_MARK = re.compile(
    r"[0-9](?:(?<=[^\W\d]{3}.)|(?<=(?<![\d.,])10.)|(?<=(?<![\d.,])10[-\u2212].)"
    r"|(?<=[^\W\d].)(?=\d?\r))\d?(?:,\d\d?)*+(?!\d)"
)
# Other marks, as in Smitha or 20205: PDFium ends the line where the text comes back down.
_COMES_BACK = re.compile(r"\r\n(?=[ ,;.)])(?<=\w\r\n)")
_LONGEST_MARK = 8
# PDFium puts spaces between letters that are set wide, but for kerned pairs and ligatures.
_LONE_LETTERS = re.compile(r" [^\W\d] [^\W\d] [^\W\d](?!\S)")
_SHORT_PIECES = re.compile(r"(?<!\S)\S{1,3}+(?: \S{1,3}+(?!\S)){3,}+")
_WIDEST_SPACING = 0.5
# An accent above a capital is drawn higher, and PDFium may move it to the end of the line.
_ACCENT_REACH = 100
_WORD = re.compile(r"^\w*")
_Span = tuple[int, int]
_MOST_COLUMNS = 6
_LINE = re.compile(r"\S[^\r\n]*")
_BREAKS_WORD = re.compile(r"[-\xad\u2010\ufffe](?<=[^\W\d_]{2}.)(?:(?<=\ufffe)| *(?:\r\n|\Z))\s*")
_REST_OF_WORD = re.compile(rf"([^\W\d_]{{2,}}+[.,;:!?)]*+)(?![{''.join(_ACCENTS)}\ufffe])\s*")
# What may stand between the two parts of a word that a page's end breaks.
_LONGEST_LABEL, _LONGEST_FOOTER = 40, 200
_CAPTION = re.compile(r"\w+\.? \d[\d.]*[:.]")
# Characters on either side of a hyphen in which another spelling of its word is looked for.
_EVIDENCE = 8000
_SPACE_PER_HEIGHT = 0.15
_SMALLER = 0.9
_SAMPLED = 8
_SENTENCE = 100


class _Box(Protocol):
    @property
    def left(self) -> float: ...
    @property
    def bottom(self) -> float: ...
    @property
    def right(self) -> float: ...
    @property
    def top(self) -> float: ...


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


class PageText(NamedTuple):
    text: str
    #: Whether most of it is in fonts that do not name letters.
    garbled: bool
    #: Where the next page has the rest of this page's last word, which is whole in `text`.
    taken: _Span | None


def upright_text_page(page: Any) -> Any:
    """PDFium orders text as the page is shown, which reverses the lines of a sideways one."""
    found, rotation = page.get_textpage(), raw.FPDFPage_GetRotation(page.raw)
    count = found.count_chars()

    def rotation_for(index: int) -> int:
        clockwise: float = raw.FPDFText_GetCharAngle(found.raw, index)
        return round(-clockwise / (math.pi / 2)) % 4

    # The spaces and line ends that PDFium adds have no angle.
    sample = (
        rotation_for(index)
        for index in range(0, count, count // _SAMPLED + 1)
        if not raw.FPDFText_IsGenerated(found.raw, index)
    )
    rotations = list(islice(sample, 2))
    if rotations.count(rotation) == len(rotations):
        return found
    rotations += sample
    wanted = max(rotations, key=rotations.count)
    if wanted == rotation or rotations.count(wanted) < 0.7 * len(rotations):
        return found
    found.close()
    raw.FPDFPage_SetRotation(page.raw, wanted)
    try:
        return page.get_textpage()
    finally:
        raw.FPDFPage_SetRotation(page.raw, rotation)


def page_text(page: Any, following: Callable[[], Any], taken: _Span | None) -> PageText:
    """`following` gives the next text page, or None. `taken` is from the page before."""
    text = page.get_text_range()
    letters = _Letters(_in_units(text))
    garbled = len(text) > _SENTENCE and _is_unmapped(page) and not detect_language(text)
    # Few characters of a Latin text can be unusual, and it is far quicker to search just those.
    rare = text.encode().translate(None, _USUAL).decode()
    unusual = "".join(_UNUSUAL.findall(rare))
    nameless = len(_NAMELESS.findall(unusual))
    garbled |= nameless > 3 and nameless * 3 > len("".join(text.split()))
    right_to_left = unusual and re.search(f"[{_RIGHT_TO_LEFT}]", unusual)
    if right_to_left or not (unusual and garbled):
        _mend(page, letters, unusual)
    if taken:
        letters.replace(*taken, "")
    taken = None if garbled or right_to_left else _complete_words(page, letters, following)
    if right_to_left:
        text = "\n".join(map(_line_text, _lines(page, letters)))
        # A vowel sign is drawn back over its letter, which PDFium takes for a gap.
        text = re.sub(" (?=[\u05b0-\u05bd\u064b-\u0652])", "", text)
    else:
        text = letters.joined()
    if nameless or right_to_left:
        text = re.sub(f"[{_CONTROLS}]", "", text)
    return PageText(_with_hyphens(text) if _LINE_END_HYPHEN in text else text, garbled, taken)


def _in_units(text: str) -> str:
    """PDFium counts in UTF-16, so a character beyond it is padded to two items."""
    if text.isascii() or len(text.encode("utf-16-le", "surrogatepass")) == 2 * len(text):
        return text
    return re.sub("[\U00010000-\U0010ffff]", "\\g<0>\0", text)


def _complete_words(page: Any, letters: _Letters, following: Callable[[], Any]) -> _Span | None:
    """Fetch the rest of each word that the end of a column or of the page breaks.

    Return where it was, if that is on the next page.
    """
    units, taken = letters.text, None
    hyphens = [each for each in _BREAKS_WORD.finditer(units) if _ends_body(page, each)]
    for hyphen in hyphens[-_MOST_COLUMNS:]:
        head, last = units[hyphen.start() - 2 : hyphen.start()], _glyph_at(page, hyphen.start() - 1)
        later = _paragraphs(page, _LINE.finditer(units, hyphen.end()), last)
        higher = [line for line, first in later if first.baseline > last.baseline]
        if rest := _rest_of_word(head, higher):
            letters.replace(*rest.span(), "")
        elif hyphen is hyphens[-1] and not any(map(_is_body, higher)) and (after := following()):
            # A running head is on both pages, with another number.
            repeated = set(map(_without_digits, units.splitlines()))
            lines = _LINE.finditer(_in_units(after.get_text_range()))
            own = (line for line in lines if _without_digits(line[0]) not in repeated)
            rest = _rest_of_word(head, (line for line, _ in _paragraphs(after, own, last)))
            taken = rest.span() if rest else None
        if rest:
            line_end = "\r\n" if hyphen.end() < len(units) else ""
            letters.replace(*hyphen.span(), _LINE_END_HYPHEN + rest[1] + line_end)
    return taken


def _rest_of_word(head: str, lines: Iterable[re.Match[str]]) -> re.Match[str] | None:
    """It begins the first of these lines that is no title or caption, or none of them."""
    for line in lines:
        rest = _REST_OF_WORD.match(line.string, line.start())
        if rest and rest[1][:2].isupper() == head.isupper() and not _must_be_typed(head, rest[1]):
            return rest
        if _is_body(line):
            break
    return None


def _is_body(line: re.Match[str]) -> bool:
    return len(line[0]) > _LONGEST_LABEL and not _CAPTION.match(line[0])


def _without_digits(line: str) -> str:
    return re.sub(r"\d+", "", line).strip()


def _paragraphs(
    page: Any, lines: Iterable[re.Match[str]], like: _Glyph
) -> Iterator[tuple[re.Match[str], _Glyph]]:
    """The first line and glyph of each paragraph whose letters have the size of this one."""
    height, above = like.top - like.bottom, None
    for line in lines:
        first = _glyph_at(page, line.start())
        is_apart = above is None or not 0 <= above.baseline - first.baseline < 1.5 * height
        if is_apart and abs(first.top - first.bottom - height) < height / 8:
            yield line, first
        # A hyphen may have joined several lines.
        above = _glyph_at(page, line.end() - 1)


def _ends_body(page: Any, hyphen: re.Match[str]) -> bool:
    """Whether no more than a footer or footnotes come after a hyphen at the end of a line."""
    units, (start, end) = hyphen.string, hyphen.span()
    if end == len(units):
        return True
    goes_on = not _must_be_typed(units[start - 2 : start], units[end : end + 2])
    is_short = len(units) - end < _LONGEST_FOOTER
    if goes_on and not is_short:
        return False
    last, then = _glyph_at(page, start - 1), _glyph_at(page, end)
    height, drop = last.top - last.bottom, last.baseline - then.baseline
    if goes_on:
        # Lines may be set wide, so the one above tells how far the next would be.
        above = max(units.rfind("\r", 0, start), units.rfind(_LINE_END_HYPHEN, 0, start), 1)
        return drop > 1.3 * max(_glyph_at(page, above - 1).baseline - last.baseline, 1.2 * height)
    is_note = then.top - then.bottom < _SMALLER * height
    return (is_note or is_short) and not 0 <= drop < 1.5 * height


def _is_unmapped(page: Any) -> bool:
    """Such a font's codes are passed on as letters, which is right for some and not for others."""
    count = page.count_chars()
    sample = range(0, count, count // _SAMPLED + 1)
    mapped = (at for at in sample if raw.FPDFText_HasUnicodeMapError(page.raw, at) != 1)
    half = (len(sample) + 1) // 2
    return len(list(islice(mapped, half))) < half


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


def _mend(page: Any, letters: _Letters, unusual: str) -> None:
    """Look at the glyphs where the text hints at a loose accent, a lost space or raised digits."""
    units, glyph, box = letters.text, partial(_glyph_at, page), partial(_box_at, page)
    if _LONE_LETTERS.search(units):
        for pieces in _SHORT_PIECES.finditer(units):
            if _LONE_LETTERS.search(pieces[0]):
                _close_up(*pieces.span(), letters, page)
    capitals = [found.start() for found in _CAPITAL.finditer(units)]
    for at in (at for at in capitals if not units[at - 1].isdigit()):
        first, second, third = map(box, range(at - 2, at + 1))
        # Less the gap before it, since all the letters of a heading may be set wide.
        if _gap(second, third) - max(_gap(first, second), 0) > _SPACE_PER_HEIGHT / 2:
            letters[at] = f" {units[at]}"
    for start, end in map(re.Match.span, _MARK.finditer(units)):
        _place_mark(start - (units[start - 1] in "-\u2212"), end, letters, page)
    for end in (found.start() for found in _COMES_BACK.finditer(units)):
        if end - 1 not in letters and (start := _start_of_mark(page, end)) < end:
            _place_mark(start, end, letters, page)
    for at in capitals:
        if units[at - 1].isdigit() and _is_raised(glyph(at - 1), glyph(at)):
            letters[at] = f" {units[at]}"
    for symbol in re.finditer(_SYMBOLS, units) if re.search(_SYMBOLS, unusual) else ():
        index = raw.FPDFText_GetCharIndexFromTextIndex(page.raw, symbol.start())
        letters[symbol.start()] = symbol[0].translate(_symbol_font(page.raw, index))
    for run in re.finditer(_LOOSE_ACCENTS, units) if re.search(_LOOSE_ACCENTS, unusual) else ():
        start, end = run.span()
        start -= units[start - 1 : start] == " "
        places = [at for at in range(start, end) if units[at] != " "]
        placed = [_place_accent(at, units, letters, page) for at in places]
        if all(placed) and " " in units[start:end]:
            # PDFium puts spaces around an accent that it has moved, even inside a word.
            inside = start > 0 and end < len(units) and not units[end].isspace()
            apart = inside and not -1 < _gap(box(start - 1), box(end)) < _SPACE_PER_HEIGHT
            letters.replace(start, end, " " if apart else "")


def _close_up(start: int, end: int, letters: _Letters, page: Any) -> None:
    """Make words of letters that are set wide. Between two words, the gap is wider still."""
    units = letters.text
    codes = [ord(each) for each in units[start:end] if each.isalpha()]
    if all(following - one == 1 for one, following in pairwise(codes)):
        return  # The alphabet, as over an index.
    gaps = {}
    for at in (at for at in range(start, end) if units[at] == " "):
        index = raw.FPDFText_GetCharIndexFromTextIndex(page.raw, at)
        if raw.FPDFText_IsGenerated(page.raw, index):
            left, right = _glyph_at(page, at - 1), _glyph_at(page, at + 1)
            if abs(left.baseline - right.baseline) > (left.top - left.bottom) / 20:
                return  # A formula.
            gaps[at] = _gap(left, right)
    usual = sorted(gaps.values())[len(gaps) // 2] if len(gaps) > 2 else 0
    # A longer word that is just as near shows that these are ordinary spaces.
    edges = [at for at in (start - 1, end) if 0 < at < len(units) - 1 and units[at] == " "]
    beside = (_gap(_box_at(page, at - 1), _box_at(page, at + 1)) for at in edges)
    if 0 < usual < _WIDEST_SPACING and all(abs(gap - usual) > usual / 4 for gap in beside):
        for at, gap in gaps.items():
            before, after = units[max(at - 2, start) : at], units[at + 1 : min(at + 3, end)]
            is_lone = len(before.strip()) == 1 or len(after.strip()) == 1
            if is_lone and gap < usual + _SPACE_PER_HEIGHT:
                letters[at] = ""


def _symbol_font(page: Any, index: int) -> Font:
    """Word names the characters of such a font by their codes, plus U+F000."""
    buffer = ctypes.create_string_buffer(_LONGEST_FONT_NAME)
    raw.FPDFText_GetFontInfo(page, index, buffer, _LONGEST_FONT_NAME, None)
    name = re.search(r"(?i)symbol|w(?:ing|eb)dings(?: ?[23])?", buffer.value.decode("latin-1"))
    return (name and symbol_font(re.sub(r" ?(\d)", r" \1", name[0]))) or {}


def _start_of_mark(page: Any, end: int) -> int:
    """Where the last glyphs that share a baseline begin."""
    last = _glyph_at(page, end - 1)
    for start in range(end - 1, max(end - _LONGEST_MARK, 0), -1):
        index = raw.FPDFText_GetCharIndexFromTextIndex(page.raw, start - 1)
        if abs(_baseline(page.raw, index) - last.baseline) > (last.top - last.bottom) / 10:
            return start
    return end


def _is_raised(mark: _Glyph, base: _Glyph) -> bool:
    height = base.top - base.bottom
    is_smaller = mark.top - mark.bottom < _SMALLER * height
    return is_smaller and height / 6 < mark.baseline - base.baseline < height


def _place_mark(start: int, end: int, letters: _Letters, page: Any) -> None:
    """Set raised digits apart. PDFium may also have ended the line where the text comes back."""
    units = letters.text
    before, last = _box_at(page, start - 1), _box_at(page, end - 1)
    height = before.top - before.bottom
    is_smaller = last.top - last.bottom < _SMALLER * height
    if not is_smaller or last.left < before.right - height / 4:
        return
    base, digit = _glyph_at(page, start - 1), _glyph_at(page, end - 1)
    if _is_raised(digit, base):
        raised = superscript(units[start:end], units[max(start - 4, 0) : start])
        letters.replace(start, end, raised)
    if units.startswith("\r\n", end) and end + 2 < len(units):
        following = _box_at(page, end + 2)
        if _is_level(base, following) and abs(gap := _gap(digit, following)) < 1:
            letters.replace(end, end + 2, " " * (gap > _SPACE_PER_HEIGHT))


def _place_accent(at: int, units: str, letters: _Letters, page: Any) -> bool:
    """Put an accent that is drawn by itself, as TeX does, on the letter that it lies over."""
    box = _box_at(page, at)
    x, y = (box.left + box.right) / 2, (box.bottom + box.top) / 2
    reach = 2 if units[at] == "`" else _ACCENT_REACH
    for near in (at + 1, *range(at - 1, max(at - reach, -1), -1), at + 2):
        if near < len(units) and units[near].isalpha() and units[near] not in _ACCENTS:
            under = _box_at(page, near)
            if under.left < x < under.right and under.bottom < y < under.top:
                accented = letters.get(near, units[near]).replace("ı", "i") + _ACCENTS[units[at]]
                letters[near] = unicodedata.normalize("NFC", accented)
                letters[at] = ""
                return True
    return False


def _gap(one: _Box, following: _Box) -> float:
    """The room between two glyphs, as a share of their height."""
    return (following.left - one.right) / (following.top - following.bottom or 1)


def _box_at(page: Any, position: int) -> _Box:
    """For where no more is needed: it takes half the calls of a whole glyph."""
    return _box(page.raw, raw.FPDFText_GetCharIndexFromTextIndex(page.raw, position))


def _box(page: Any, index: int) -> _Box:
    box: _Box = raw.FS_RECTF()
    raw.FPDFText_GetLooseCharBox(page, index, box)
    return box


def _glyph_at(page: Any, position: int) -> _Glyph:
    return _glyph(page.raw, raw.FPDFText_GetCharIndexFromTextIndex(page.raw, position))


def _glyph(page: Any, index: int) -> _Glyph:
    box, code = _box(page, index), raw.FPDFText_GetUnicode(page, index)
    text = _LINE_END_HYPHEN if code == 2 else chr(code) if code <= 0x10FFFF else ""
    return _Glyph(text, box.left, box.bottom, box.right, box.top, _baseline(page, index))


def _baseline(page: Any, index: int) -> float:
    x, y = ctypes.c_double(), ctypes.c_double()
    raw.FPDFText_GetCharOrigin(page, index, x, y)
    return y.value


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


def _is_level(one: _Box, other: _Box) -> bool:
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
