"""Rich Text Format, through striprtf."""

import re

from striprtf.striprtf import rtf_to_text

from esx.formats.file import File
from esx.formats.reading import Reading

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
_PROPERTY = r"\{\\(title|author|keywords)(?![a-z]) ?((?:[^{}\\]|\\.)*+)\}"
_TIME = r"\\%s\s*\\yr(\d+)\s*\\mo(\d+)\s*\\dy(\d+)(?:\s*\\hr(\d+))?(?:\s*\\min(\d+))?"
_CHUNK = 2**20
# Bytes of markup that may come with one character of text, pictures aside.
_MARKUP = 12


def read(file: File, out: Reading) -> None:
    source, wanted = "", (out.room or 0) * _MARKUP + 1
    while True:
        chunks = [source]
        while (chunk := file.stream.read(_CHUNK)) and _append(chunks, chunk, out, wanted):
            pass
        source = "".join(chunks)
        text = rtf_text(source)
        if not chunk or len(text) > (out.room or 0):
            break
        wanted = len(source) * 4
    _describe(file, source)
    out.write(text)


def _append(chunks: list[str], chunk: bytes, out: Reading, wanted: int) -> bool:
    chunks.append(re.sub(_BULK, "", chunk.decode("latin-1")))
    return out.room is None or sum(map(len, chunks)) < wanted


def rtf_text(source: str) -> str:
    """`source` is the file's bytes, as Latin-1."""
    source = re.sub(_TABLES, "", source)
    source = re.sub(_WRAPPERS, "{", re.sub(_ASIDES, r"{\\par ", source))
    source = re.sub(r"\\(?:nest)?cell(?![a-z])", r"\\tab", source)
    # Raw bytes are in the current code page, just as escaped ones are.
    source = re.sub("[\x80-\xff]", lambda match: f"\\'{ord(match[0]):x}", source)
    # Its pattern for links takes quadratic time.
    source = re.sub("(?i)HYPERLINK", lambda match: f"{match[0][0]}{{}}{match[0][1:]}", source)
    return str(rtf_to_text(source, errors="replace")).replace("\xad", "")


def _describe(file: File, source: str) -> None:
    start = source.find("{\\info")
    if start < 0:
        return
    info = source[start : start + 20_000]
    page = re.search(r"\\ansicpg\d+", source[:500])
    for key, value in re.findall(_PROPERTY, info):
        file.describe(**{key: rtf_text(f"{{{page[0] if page else ''}{{}}{value}}}")})
    if time := re.search(_TIME % "revtim", info) or re.search(_TIME % "creatim", info):
        file.describe(date="{:04}-{:02}-{:02}T{:02}:{:02}".format(*map(int, time.groups("0"))))
