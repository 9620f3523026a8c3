"""Rich Text Format, through striprtf.

anydoc is quicker, but it leaves out headers, footers and comments.
"""

import re
from contextlib import suppress
from functools import lru_cache

from striprtf.striprtf import destinations, rtf_to_text, specialchars

from esx import Parsed, hookimpl
from esx.formats import (
    File,
    TextCollector,
)
from esx_formats.embedded import read_wrapped

# striprtf drops these groups, so they are turned into ordinary ones first.
_ASIDES = (
    r"\{(?:\\\*)?\\(?:header[lrf]?|footer[lrf]?|footnote|annotation|atnauthor|shptxt|dptxbxtext)"
    r"(?![a-z]) ?"
)
_WRAPPERS = r"\{(?:\\\*)?\\(?:shp|shpinst|shpgrp|object|result)(?![a-z]) ?"
# It would spend most of its time on pictures, tables of styles and formatting.
_BULK = r"(?:[0-9a-fA-F]{64,}+[\r\n]*+){2,}+"
_GROUP = r"\{(?:[^{}\\]++|\\.|%s)*+\}"
_TABLES = (
    r"(?s)\{(?:\\\*)?\\(?:stylesheet|listtable|listoverridetable|latentstyles|rsidtbl|shprslt|sp)"
    r"(?![a-z])(?:[^{}\\]++|\\.|" + _GROUP % (_GROUP % (_GROUP % "(?!)")) + r")*+\}"
)
_WORD = r"\\([a-zA-Z]++)(?:-?\d++|) ?[\r\n]*+"
_WORDS = r"\\(?<!\\\\)[a-zA-Z]++(?:-?\d++|) ?[\r\n]*+(?>(?:\\[a-zA-Z]++(?:-?\d++|) ?[\r\n]*+){2,})"
_DECODING = ("u", "uc", "f", "deff", "fcharset", "ansicpg", "fonttbl", "colortbl", "bin")
_PROPERTY = r"\{\\(title|author|keywords)(?![a-z]) ?((?:[^{}\\]|\\.)*+)\}"
_TIME = r"\\%s\s*\\yr(\d+)\s*\\mo(\d+)\s*\\dy(\d+)(?:\s*\\hr(\d+))?(?:\s*\\min(\d+))?"
_OBJECT = rb"\\objdata\s([0-9a-fA-F\s]+)"
_OBJECTS_WITHIN = 64 * 2**20
_CHUNK = 2**17


@hookimpl(trylast=True)
def parse(content: File) -> Parsed:
    _read(content, content.collector)
    return Parsed()


def _read(file: File, out: TextCollector) -> None:
    stream = file.rewound()
    # Under a cap, ever longer prefixes are tried until one holds enough text.
    chunks, size, wanted = [], 0, out.remaining or 0
    while True:
        chunk = stream.read(_CHUNK).decode("latin-1")
        chunks.append(re.sub(_BULK, "", chunk))
        size += len(chunks[-1])
        if not chunk or (out.remaining is not None and size > wanted):
            source = "".join(chunks)
            text, wanted = rtf_text(source), size * 4
            if not chunk or len(text) > (out.remaining or 0):
                break
    _describe(file, source)
    out.write(text)
    if "\\objdata" in source:
        for digits in re.finditer(_OBJECT, file.rewound().read(_OBJECTS_WITHIN)):
            with suppress(ValueError):
                read_wrapped(bytes.fromhex("".join(digits[1].decode().split())), out)


def rtf_text(source: str) -> str:
    """`source` is the file's bytes, as Latin-1."""
    source = re.sub(_TABLES, "", source)
    source = re.sub(_WRAPPERS, "{", re.sub(_ASIDES, r"{\\par ", source))
    # "Skip this group" means nothing once the group has begun.
    source = re.sub(r"\\\*(?<![{\\\s]\\\*)", "", source)
    source = re.sub(r"\\(?:nest)?cell(?![a-z])", r"\\tab", source)
    # Raw bytes are in the current code page, just as escaped ones are.
    source = re.sub("[\x80-\xff]", lambda match: f"\\'{ord(match[0]):x}", source)
    # Its pattern for links takes quadratic time.
    source = re.sub("(?i)HYPERLINK", lambda match: f"{match[0][0]}{{}}{match[0][1:]}", source)
    shorten = lru_cache(4096)(_without_formatting)
    source = re.sub(_WORDS, lambda match: shorten(match[0]), source)
    text: str = rtf_to_text(source, errors="replace")  # type: ignore[no-untyped-call]
    return text.replace("\xad", "")


def _without_formatting(words: str) -> str:
    kept, last = "", ""
    for word in re.finditer(_WORD, words):
        if word[1] in _DECODING or word[1] in destinations or word[1] in specialchars:
            kept, last = kept + word[0], ""
        else:
            # The last control word stays, or the kept ones would run into the text after them.
            last = word[0]
    return kept + last


def _describe(file: File, source: str) -> None:
    start = source.find("{\\info")
    if start < 0:
        return
    info = source[start : start + 20_000]
    page = re.search(r"\\ansicpg\d+", source[:500])
    # A value in Unicode follows its copy for older programs.
    for key, value in reversed(re.findall(_PROPERTY, info)):
        file.describe(**{key: rtf_text(f"{{{page[0] if page else ''}{{}}{value}}}")})
    if time := re.search(_TIME % "revtim", info) or re.search(_TIME % "creatim", info):
        file.describe(date="{:04}-{:02}-{:02}T{:02}:{:02}".format(*map(int, time.groups("0"))))
