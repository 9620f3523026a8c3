"""Office Open XML: every part that holds text, found by following relationships."""

import posixpath
import re
from collections.abc import Callable, Iterator
from contextlib import suppress
from typing import NamedTuple

from esx import Parsed, hookimpl
from esx.formats import (
    File,
    TextCollector,
    Unreadable,
    types,
)
from esx_formats import tags
from esx_formats.elements import Element
from esx_formats.package import Package, describe
from esx_formats.sheets import Workbook

_TEXT_PARTS = frozenset(
    """header footer footnotes endnotes comments glossaryDocument slide notesSlide commentAuthors
    authors drawing chart chartEx chartUserShapes diagramData threadedComment""".split()  # noqa: SIM905
)
_TEMPLATES = frozenset({"slideLayout", "slideMaster", "notesMaster", "handoutMaster"})
_SHEETS = frozenset({"worksheet", "chartsheet", "dialogsheet", "xlMacrosheet"})
_EMBEDDED = frozenset({"oleObject", "package", "aFChunk"})
_MEDIA = frozenset({"image", "media", "audio", "video", "hdphoto"})
_LISTED = frozenset({"slide", *_SHEETS})

_SEPARATORS = {
    "br": "\n", "cr": "\n", "tab": "\t", "ptab": "\t", "noBreakHyphen": "-",
}  # fmt: skip
_ENDINGS = {"p": "\n", "comment": "\n", "rt": " ", "rubyBase": " ", "Fallback": ""}
# A chart's values, and old-style comments and their authors.
_VALUES = frozenset({"v", "text", "author"})
_ATTRIBUTES = {
    "docPr": "descr", "cNvPr": "descr", "comment": "author", "cmAuthor": "name", "author": "name",
    "textpath": "string", "listEntry": "val",
}  # fmt: skip
_OPENINGS = "|".join(sorted({"t", "Fallback", *_SEPARATORS, *_VALUES, *_ATTRIBUTES}))


class _Link(NamedTuple):
    kind: str
    part: str


@hookimpl(trylast=True)
def parse(content: File) -> Parsed:
    _read(content, content.collector)
    return Parsed()


def _read(file: File, out: TextCollector) -> None:
    if file.head.startswith(b"\xd0\xcf\x11\xe0"):
        raise Unreadable("it is encrypted")
    _Document(file, out).read()


class _Document(Package):
    """Reads the main part, then each part that it links to, and so on, each only once."""

    def __init__(self, file: File, out: TextCollector) -> None:
        super().__init__(file, out)
        self._seen: set[str] = set()

    def read(self) -> None:
        top = {link.kind: link.part for link in self._links("").values()}
        describe(self.file, self.tree(top.get("core-properties", "docprops/core.xml")))
        if not (main := top.get("officeDocument")):
            raise Unreadable("it is damaged")
        self._seen.add(main)
        links = self._links(main)
        if self.file.media_type == types.XLSB:
            from esx_formats.ole import read_binary

            read_binary(self.file, "xlsx", self.out)
            for link in links.values():
                if link.kind in _SHEETS:
                    self._follow_all(self._links(link.part, addresses=True))
        elif "sheet" in self.file.media_type or "excel" in self.file.media_type:
            self._read_workbook(main, links)
        elif any(link.kind == "slide" for link in links.values()):
            for slide in self.tree(main).iter("{*}sldId"):
                if (key := _link_id(slide)) in links:
                    self._follow(links[key])
        else:
            self._read_text(main, _body_text)
        self._follow_all(links)

    def _read_workbook(self, main: str, links: dict[str, _Link]) -> None:
        root = self.tree(main)
        parts = {link.kind: link.part for link in links.values()}
        workbook = Workbook(self, root, parts.get("sharedStrings"), parts.get("styles"))
        for sheet in root.iter("{*}sheet"):
            self.out.write(sheet.get("name"))
            if link := links.get(_link_id(sheet)):
                workbook.read_sheet(link.part)
                self._follow_all(self._links(link.part, addresses=True))

    def _links(self, source: str, *, addresses: bool = False) -> dict[str, _Link]:
        folder, name = posixpath.split(source)
        listing = posixpath.join(folder, "_rels", f"{name}.rels")
        links = {}
        for node in self.tree(listing) if listing in self.entries else ():
            kind, target = node.get("Type", "").rpartition("/")[2], node.get("Target", "")
            if node.get("TargetMode") != "External":
                if part := self.resolve(source, target):
                    links[node.get("Id")] = _Link(kind, part)
            elif addresses and kind == "hyperlink":
                self.out.write(target)
        return links

    def _follow_all(self, links: dict[str, _Link]) -> None:
        for link in links.values():
            if link.kind not in _LISTED and link.kind != "slideMaster":
                self._follow(link)

    def _follow(self, link: _Link) -> None:
        if link.part in self._seen:
            return
        self._seen.add(link.part)
        if link.kind in _MEDIA:
            self.picture(link.part)
        elif link.kind in _EMBEDDED:
            self.embedded(link.part)
        elif link.kind == "vmlDrawing":
            self._follow_all(self._links(link.part))
        elif link.kind in _TEXT_PARTS and not link.part.endswith(".bin"):
            self._read_text(link.part, _body_text)
            self._follow_all(self._links(link.part))
        elif link.kind in _TEMPLATES:
            with suppress(Unreadable):
                self._read_text(link.part, _template_text)
            for further in self._links(link.part).values():
                if further.kind in ("slideMaster", "image"):
                    self._follow(further)

    def _read_text(
        self, part: str, text_of: Callable[[Iterator[str]], Iterator[list[str]]]
    ) -> None:
        rest = ""
        with self.open(part) as stream:
            for pieces in text_of(tags.stretches(stream)):
                lines, _, rest = (rest + tags.unescape("".join(pieces))).rpartition("\n")
                self.out.write(_tidy(lines))
                if self.out.remaining is not None and len(rest) > self.out.remaining:
                    self.out.write(rest)
                    rest = ""
        self.out.write(_tidy(rest))


def _body_text(stretches: Iterator[str]) -> Iterator[list[str]]:
    pattern = tags.pattern(_OPENINGS, "|".join(_ENDINGS))
    # Text boxes are stored twice: as a Choice, and as a Fallback for older programs.
    fallbacks = 0
    for stretch in stretches:
        pieces = []
        for closed, name, attributes, empty, text in pattern.findall(stretch):
            if name == "t" and not (fallbacks or empty):
                pieces.append(text)
            elif name == "Fallback" or closed == "Fallback":
                fallbacks += -1 if closed else not empty
            elif not fallbacks:
                pieces.append(_ENDINGS[closed] if closed else _other_text(name, attributes, text))
        yield pieces


def _template_text(stretches: Iterator[str]) -> Iterator[list[str]]:
    """What a layout adds to its slides, without prompts such as "Click to edit"."""
    pattern, shown = tags.pattern("t|sp|ph", "p|sp"), False
    for stretch in stretches:
        pieces = []
        for closed, name, attributes, _, text in pattern.findall(stretch):
            if name == "ph":
                shown = tags.attributes(attributes).get("type") in ("hdr", "ftr")
            elif name == "sp" or closed == "sp":
                shown = not closed
            elif shown:
                pieces.append("\n" if closed else text)
        yield pieces


def _other_text(name: str, attributes: str, text: str) -> str:
    """What an opening tag adds, still escaped."""
    if name in _VALUES and text.strip():
        return f"{text}\n"
    if (key := _ATTRIBUTES.get(name)) and key in attributes:
        value = tags.attributes(attributes).get(key, "")
        return value and f"\n{value.replace('&', '&amp;')}\n"
    if name == "tab" and "pos" in attributes:
        return ""  # The definition of a tab stop.
    return _SEPARATORS.get(name, "")


def _tidy(text: str) -> str:
    return re.sub(r"\n\s+", "\n", text).strip()


def _link_id(node: Element) -> str:
    return next((value for key, value in node.items() if key.endswith("}id")), "")
