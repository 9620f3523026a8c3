"""Whether a page is an empty shell that its scripts would fill. This runs beside the engine."""

import re
from enum import Enum, auto
from typing import NamedTuple

from esx import Content, decode_text, main_text, parse_html
from esx_web import stand_ins

UTF8 = "text/html; charset=utf-8"

# Each run of text, outside the parts that a shell has too.
_RUNS = (
    rb"(?is)<(?:(script|style|noscript|template|title|nav|header|footer|aside)\b"
    rb"(?:[^<]++|<(?!/\1))*+|!--.*?(?:-->|\Z)|(h1\b)?[^<>]*+>\s*+([^<]++))"
)
# Longer than a menu's label.
_SENTENCE = 60
# A character takes up to three bytes.
_MOST_PROSE = 3 * stand_ins.LONGEST
_MOST_LABELS = 300
_MEDIA = "video,audio,iframe,img:not([src*=load i],[src*=spin i],[src*=logo i],[src^=data])"


class _Amount(Enum):
    LABELS = auto()
    SOME = auto()
    MUCH = auto()


class Look(NamedTuple):
    text: str
    signs: stand_ins.Signs
    has_media: bool

    @property
    def is_blank(self) -> bool:
        return len(self.text) <= stand_ins.LONGEST and self.signs.is_unfilled(self.text)


def is_shell(data: bytes, content_type: str) -> bool:
    """Most pages are told from a shell without being parsed."""
    if not re.search(rb"<(?:script|SCRIPT|Script)", data):
        return False
    amount = _amount_of_text(data)
    if amount is _Amount.MUCH or (amount is _Amount.SOME and not stand_ins.may_be_unfilled(data)):
        return False
    look = look_at(data, content_type)
    signs = look.signs
    # A photo's page has no text, and is complete all the same.
    if look.has_media and not (
        look.text or signs.has_empty_mount_point or signs.has_empty_container
    ):
        return False
    return signs.has_scripts and look.is_blank and not signs.is_redirect(look.text)


def is_challenge(page: Content) -> bool:
    """A site that tests for robots does not want this one, so the test is not taken."""
    if has_prose(data := page.read()):
        return False
    text = look_at(data, page.headers.get("content-type", "")).text
    title = re.search(rb"(?i)<title>([^<]*)", data)
    fields = {"title": decode_text(title[1]) if title else "", "body": text}
    return len(text) <= stand_ins.LONGEST and stand_ins.is_challenge(data, fields, ())


def look_at(data: bytes, content_type: str) -> Look:
    tree, signs = parse_html(data, content_type=content_type), stand_ins.Signs()
    signs.note_scripts(tree)
    # In a shell these may be all the text there is, and would then pass for its content.
    tree.strip_tags(["noscript", "footer"])
    text = main_text(tree).text
    signs.note_mount_point(tree)
    return Look(text, signs, tree.css_first(_MEDIA) is not None)


def has_prose(data: bytes) -> bool:
    """Whether it has far more text than a shell or a notice."""
    return _amount_of_text(data) is _Amount.MUCH


def _amount_of_text(data: bytes) -> _Amount:
    prose, has_title = 0, False
    for count, found in enumerate(re.finditer(_RUNS, data)):
        if (size := len(found[3] or b"")) >= _SENTENCE:
            prose += size
        has_title = has_title or found[2] is not None
        if prose > _MOST_PROSE or count > _MOST_LABELS:
            return _Amount.MUCH
    return _Amount.SOME if prose or has_title else _Amount.LABELS
