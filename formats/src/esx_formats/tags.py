"""The few tags that matter in an Office part, found by pattern and in bounded memory.

Nearly all of such a part is formatting, and an XML parser spends its time building that:
on the 23 MB of XML in 280 parts of docx and pptx files, lxml took 3.3 times the CPU time.
No entity is expanded but XML's own.
"""

import codecs
import re
from collections.abc import Iterator
from functools import cache, lru_cache
from itertools import groupby
from typing import IO

from esx.formats import (
    Unreadable,
    declared_xml_encoding,
)

# The usual prefix of one letter is tried first, since that is quicker.
PREFIX = r"(?>[a-z]:|[^\x00- /:<>]++:|)"
ATTRIBUTES = r"""(?:\s(?:[^<>"'/]++|"[^<"]*+"|'[^<']*+')*+|)"""
#: The groups: "/" if it closes, its local name and attributes, "/" if empty, and the text after it.
ANY_TAG = rf"(?a)<(/?){PREFIX}([\w.-]++)({ATTRIBUTES})(/?)>([^<]*+)"

_CHUNK = 64 * 1024
_DECLARATION = re.compile(r".?<\?xml[^<>]*>")
_ROOT = re.compile(r"<([^!\s<>/]++)(?=[\s/>])")
_NAME = r"[^\0- :=]++"
# The last choice takes what is no attribute, so that time stays linear.
_ATTRIBUTE = re.compile(rf""" ?+(?:{_NAME}:|)({_NAME})\s*+=\s*+(?:"([^"]*+)"|'([^']*+)')|{_NAME}""")
_VALUE = re.compile(r"""[\s:]val\s*+=\s*+(?:"([^"]*+)"|'([^']*+)')""")
_WIDE = {b"\xff\xfe": "utf-16", b"\xfe\xff": "utf-16", b"<\0": "utf-16-le", b"\0<": "utf-16-be"}
_USUAL_STARTS = b'<?xml version="1.0" encoding="UTF-8"', b"<?xml version='1.0' encoding='UTF-8'"
_ASIDE = r"(?s)<(?:!--.*?-->|\?.*?\?>|!\[CDATA\[(.*?)]]>|(!--|\?|!\[CDATA\[).*)"
_REFERENCE = r"&(?:#0*(\d{1,7})|#x0*([0-9a-fA-F]{1,6})|(\w+));"
_ENTITIES = {"amp": "&", "lt": "<", "gt": ">", "quot": '"', "apos": "'"}


@cache
def pattern(
    opening: str, closing: str = "(?!)", *, or_else: tuple[str, str] | None = None
) -> re.Pattern[str]:
    """Match tags by local name, given as `a|b`. A name may end in an assertion.

    The groups: a closing tag's name; an opening tag's name, attributes, "/" if empty, and text.
    `or_else` adds a group for other opening tags: how they start, as `a|b`, and a pattern for the
    rest of what is to be taken.
    """
    start = rf"({_factored(opening)})({ATTRIBUTES})(/?)>([^<]*+)"
    wanted = [rf"{name}[\s/>]" for name in _split(opening)]
    if or_else:
        others, rest = or_else
        start = f"(?:{start}|((?:{_factored(others)}){rest}))"
        wanted.append(others)
    end = _factored(closing)
    # Most tags have the usual prefix and another name. Without groups, that is seen far sooner.
    gate = rf"(?=[^/]:(?:{_factored('|'.join(wanted))})|/.:(?:{end})\b|/.[^:]|[^/][^:])"
    return re.compile(rf"(?a)<{gate}(?:/{PREFIX}({end})\s*>|{PREFIX}{start})")


def _factored(names: str) -> str:
    """`tab|tc|br` as `t(?:ab|c)|br`, so that most other tags are ruled out by one letter."""
    choices = []
    for first, group in groupby(sorted(set(_split(names))), key=lambda name: name[:1]):
        same = list(group)
        rests = "|".join(name[1:] for name in same)
        choices.append(f"{first}(?:{_factored(rests)})" if len(same) > 1 else same[0])
    return "|".join(choices)


def _split(names: str) -> list[str]:
    """A name may end in a pattern with a choice of its own, such as `(?:b|c)`."""
    return re.split(r"\|(?![^()]*\))", names)


def stretches(stream: IO[bytes], whole: str | None = None) -> Iterator[str]:
    """A part's markup, never cut inside a tag, the text after it, or an element named `whole`."""
    data = stream.read(_CHUNK)
    decode = codecs.getincrementaldecoder(_encoding(data))("replace").decode
    text, root = decode(data), None
    if declaration := _DECLARATION.match(text):
        text = text[declaration.end() :]
    while data:
        text, unfinished = _without_asides(text)
        text = re.sub(_REFERENCE, _spelt_out, text) if "#" in text and "&#" in text else text
        root = root or _ROOT.search(text)
        if data := stream.read(_CHUNK):
            end = _boundary(text, whole)
            yield text[:end]
            text = text[end:] + unfinished
            # Double what is read while one huge element lasts, so that time stays linear.
            data += stream.read(len(text)) if len(text) > _CHUNK else b""
            text += decode(data)
    yield text
    if not root or not (text.rfind(f"</{root[1]}") >= 0 or _is_empty(root)):
        raise Unreadable("it is damaged")


def _is_empty(root: re.Match[str]) -> bool:
    return root.string[root.end() :].partition(">")[0].endswith("/")


def attributes(source: str) -> dict[str, str]:
    """A tag's attributes, by local name."""
    found = {key: one or other for key, one, other in _ATTRIBUTE.findall(source) if key}
    return {key: unescape(each) for key, each in found.items()} if "&" in source else found


# A document has few styles and lists, which its paragraphs name again and again.
@lru_cache(512)
def value(source: str) -> str:
    """The `val` among a tag's attributes. A switch that has none is on."""
    found = _VALUE.search(source)
    return unescape(found[1] or found[2] or "") if found else "on"


def number(text: str, base: int = 10) -> int:
    """An attribute as a count: 0 if it is none."""
    try:
        return max(int(text[:9], base), 0)
    except ValueError:
        return 0


def unescape(text: str) -> str:
    return re.sub(_REFERENCE, _character, text) if "&" in text else text


def _character(match: re.Match[str]) -> str:
    if match[3]:
        return _ENTITIES.get(match[3], "")
    code = int(match[1]) if match[1] else int(match[2], 16)
    return chr(code) if code <= 0x10FFFF else "\ufffd"


def _spelt_out(match: re.Match[str]) -> str:
    """Readers seek values such as `Symbol` or `B7` in the markup itself, as plain letters."""
    character = _character(match)
    return character if character.isalnum() or character == " " else match[0]


def _encoding(start: bytes) -> str:
    if start.startswith(_USUAL_STARTS):
        return "utf-8"
    return _WIDE.get(start[:2]) or declared_xml_encoding(start) or "utf-8"


def _without_asides(text: str) -> tuple[str, str]:
    """Drop comments and instructions and escape CDATA. One that has not ended comes back apart."""
    unfinished = ""

    def replace(match: re.Match[str]) -> str:
        nonlocal unfinished
        unfinished = match[0] if match[2] else ""
        return (match[1] or "").replace("&", "&amp;").replace("<", "&lt;")

    # The search for one character comes first because it is many times faster.
    if ("!" in text and "<!" in text) or ("?" in text and "<?" in text):
        text = re.sub(_ASIDE, replace, text)
    return text, unfinished


def _boundary(text: str, whole: str | None) -> int:
    end = max(text.rfind("<"), 0)
    # The last tag may prove to be a comment or CDATA, within the text of the one before it.
    end = max(text.rfind("<", 0, end), 0)
    if whole and (named := text.rfind(whole, 0, end)) >= 0:
        # The pattern would be slow to get back here from the end of a long element.
        stop = text.find("<", named, end + 1)
        last = re.compile(rf"(?s).*<(/?){PREFIX}{whole}{ATTRIBUTES}>").match(text, 0, stop)
        if last and not last[1]:
            return last.start(1) - 1
    return end
