"""Whether a page is an empty shell that its scripts would fill. This runs beside the engine."""

import re
from typing import NamedTuple

from esx import Content, decode_text, main_text, parse_html
from esx_web import stand_ins

UTF8 = "text/html; charset=utf-8"

# Runs of text that are too long for a menu's labels, outside the parts that a shell has too.
_PROSE = (
    rb"(?is)<(script|style|noscript|template|nav|header|footer|aside)\b.*?(?:</\1|\Z)"
    rb"|<!--.*?(?:-->|\Z)|>\s*+([^<]{60,})"
)
# A character takes up to three.
_MOST_BYTES = 3 * stand_ins.LONGEST


class Look(NamedTuple):
    text: str
    signs: stand_ins.Signs

    @property
    def is_blank(self) -> bool:
        return len(self.text) <= stand_ins.LONGEST and self.signs.is_unfilled(self.text)


def is_shell(data: bytes, content_type: str) -> bool:
    """Most pages are told from a shell without being parsed."""
    if not re.search(rb"<(?:script|SCRIPT|Script)", data) or has_prose(data):
        return False
    look = look_at(data, content_type)
    return look.signs.has_scripts and look.is_blank and not look.signs.is_redirect(look.text)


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
    return Look(text, signs)


def has_prose(data: bytes) -> bool:
    size = 0
    for found in re.finditer(_PROSE, data):
        if (size := size + len(found[2] or b"")) > _MOST_BYTES:
            return True
    return False
