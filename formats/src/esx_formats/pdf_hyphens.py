"""Words that the end of a line, a column or a page of a PDF breaks."""

import re
from collections.abc import Callable, Iterable, Iterator
from typing import Any

from esx_formats.pdf_glyphs import (
    LINE_END_HYPHEN,
    SMALLER,
    Glyph,
    Letters,
    Span,
    glyph_at,
    in_units,
)
from esx_formats.pdf_letters import ACCENTS

_WORD = re.compile(r"^\w*")
_MOST_COLUMNS = 6
_LINE = re.compile(r"\S[^\r\n]*")
# A pattern that begins with one character is the quicker to find.
_LAST_HYPHEN = re.compile(r"- *(?:\r|\Z)")
_BREAKS_WORD = re.compile(r"[-\xad\u2010\ufffe](?<=[^\W\d_]{2}.)(?:(?<=\ufffe)| *(?:\r\n|\Z))\s*")
# Browsers break words with a hyphen that PDFium does not know for one.
_UNMARKED_HYPHEN = re.compile(r"\u2010(?<=[^\W\d_].) *\r?\n(?=\w)")
_REST_OF_WORD = re.compile(rf"([^\W\d_]{{2,}}+[.,;:!?)]*+)(?![{''.join(ACCENTS)}\ufffe])\s*")
# What may stand between the two parts of a word that a page's end breaks.
_LONGEST_LABEL, _LONGEST_FOOTER = 40, 200
_CAPTION = re.compile(r"\w+\.? \d[\d.]*[:.]")
# Characters on either side of a hyphen in which another spelling of its word is looked for.
_EVIDENCE = 8000


def complete_words(page: Any, letters: Letters, following: Callable[[], Any]) -> Span | None:
    """Fetch the rest of each word that the end of a column or of the page breaks.

    Return where it was, if that is on the next page.
    """
    units, taken = letters.text, None
    if not (_LAST_HYPHEN.search(units) or any(each in units for each in "\xad\u2010\ufffe")):
        return None
    hyphens = [each for each in _BREAKS_WORD.finditer(units) if _ends_body(page, each)]
    for hyphen in hyphens[-_MOST_COLUMNS:]:
        head, last = units[hyphen.start() - 2 : hyphen.start()], glyph_at(page, hyphen.start() - 1)
        later = _paragraphs(page, _LINE.finditer(units, hyphen.end()), last)
        higher = [line for line, first in later if first.baseline > last.baseline]
        if rest := _rest_of_word(head, higher):
            letters.replace(*rest.span(), "")
        elif hyphen is hyphens[-1] and not any(map(_is_body, higher)) and (after := following()):
            # A running head is on both pages, with another number.
            repeated = set(map(_without_digits, units.splitlines()))
            lines = _LINE.finditer(in_units(after.get_text_range()))
            own = (line for line in lines if _without_digits(line[0]) not in repeated)
            rest = _rest_of_word(head, (line for line, _ in _paragraphs(after, own, last)))
            taken = rest.span() if rest else None
        if rest:
            line_end = "\r\n" if hyphen.end() < len(units) else ""
            letters.replace(*hyphen.span(), LINE_END_HYPHEN + rest[1] + line_end)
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
    page: Any, lines: Iterable[re.Match[str]], like: Glyph
) -> Iterator[tuple[re.Match[str], Glyph]]:
    """The first line and glyph of each paragraph whose letters have the size of this one."""
    height, above = like.top - like.bottom, None
    for line in lines:
        first = glyph_at(page, line.start())
        is_apart = above is None or not 0 <= above.baseline - first.baseline < 1.5 * height
        if is_apart and abs(first.top - first.bottom - height) < height / 8:
            yield line, first
        # A hyphen may have joined several lines.
        above = glyph_at(page, line.end() - 1)


def _ends_body(page: Any, hyphen: re.Match[str]) -> bool:
    """Whether no more than a footer or footnotes come after a hyphen at the end of a line."""
    units, (start, end) = hyphen.string, hyphen.span()
    if end == len(units):
        return True
    goes_on = not _must_be_typed(units[start - 2 : start], units[end : end + 2])
    is_short = len(units) - end < _LONGEST_FOOTER
    if goes_on and not is_short:
        return False
    last, then = glyph_at(page, start - 1), glyph_at(page, end)
    height, drop = last.top - last.bottom, last.baseline - then.baseline
    if goes_on:
        # Lines may be set wide, so the one above tells how far the next would be.
        above = max(units.rfind("\r", 0, start), units.rfind(LINE_END_HYPHEN, 0, start), 1)
        return drop > 1.3 * max(glyph_at(page, above - 1).baseline - last.baseline, 1.2 * height)
    is_note = then.top - then.bottom < SMALLER * height
    return (is_note or is_short) and not 0 <= drop < 1.5 * height


def with_hyphens(text: str, others: list[str]) -> str:
    """Keep the hyphens that were typed, and join the words that were broken.

    Where the page does not show which it is, the other spelling is added to `others`.
    """
    text = _UNMARKED_HYPHEN.sub(LINE_END_HYPHEN, text) if "\u2010" in text else text
    if LINE_END_HYPHEN not in text:
        return text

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

    lowered = text.lower().replace("\u2010", "-")
    return re.sub(LINE_END_HYPHEN, resolve, text)


def _must_be_typed(head: str, tail: str) -> bool:
    """No typesetter breaks a word after one letter, at a digit, or where its case changes."""
    if len(head) < 2 or len(tail) < 2 or not (head[-1] + tail[0]).isalpha():
        return True
    return head[-1].isupper() != tail[0].isupper()
