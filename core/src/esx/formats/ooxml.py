"""Office Open XML: every part that holds text, found by following relationships."""

import posixpath
import re
from typing import NamedTuple

from esx.formats import types
from esx.formats.file import File, Unreadable
from esx.formats.package import Package, describe
from esx.formats.reading import Reading
from esx.formats.sheets import Workbook
from esx.formats.xml import Element, batches, local_name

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
    "p": "\n", "br": "\n", "cr": "\n", "comment": "\n", "tab": "\t", "ptab": "\t",
    "noBreakHyphen": "-", "rt": " ", "rubyBase": " ",
}  # fmt: skip
# A chart's values, and old-style comments and their authors.
_VALUES = frozenset({"v", "text", "author"})
_ATTRIBUTES = {
    "docPr": "descr", "cNvPr": "descr", "comment": "author", "cmAuthor": "name", "author": "name",
    "textpath": "string", "listEntry": "val",
}  # fmt: skip
_NAMES = frozenset({"t", "Choice", "Fallback", *_SEPARATORS, *_VALUES, *_ATTRIBUTES})


class _Link(NamedTuple):
    kind: str
    part: str


def read(file: File, out: Reading) -> None:
    if file.head.startswith(b"\xd0\xcf\x11\xe0"):
        raise Unreadable("it is encrypted")
    _Document(file, out).read()


class _Document(Package):
    def __init__(self, file: File, out: Reading) -> None:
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
            from esx.formats.ole import read_binary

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
            self._read_text(main)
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
            self._read_text(link.part)
            self._follow_all(self._links(link.part))
        elif link.kind in _TEMPLATES:
            self._read_template(link.part)
            for further in self._links(link.part).values():
                if further.kind in ("slideMaster", "image"):
                    self._follow(further)

    def _read_template(self, part: str) -> None:
        """What a layout adds to its slides, without prompts such as "Click to edit"."""
        for shape in self.tree(part).iter("{*}sp"):
            placeholder = shape.find("{*}nvSpPr/{*}nvPr/{*}ph")
            if placeholder is None or placeholder.get("type") in ("hdr", "ftr"):
                for paragraph in shape.iter("{*}p"):
                    self.out.write("".join(paragraph.itertext("{*}t", with_tail=False)))

    def _read_text(self, part: str) -> None:
        pieces: list[str] = []
        # Text boxes are stored twice: as a Choice, and as a Fallback for older programs.
        choices: dict[Element, int] = {}
        with self.open(part) as stream:
            for batch in batches(stream, _NAMES):
                for node in batch:
                    name = node.tag.rpartition("}")[2]
                    if name == "t":
                        pieces.append(node.text or "")
                    elif name == "Choice":
                        choices[node.getparent()] = len(pieces)
                    elif name == "Fallback":
                        del pieces[choices.pop(node.getparent(), len(pieces)) :]
                    else:
                        pieces.append(_other_text(node, name))
                if not choices or len(pieces) > 10_000:
                    choices.clear()
                    lines, _, rest = "".join(pieces).rpartition("\n")
                    self.out.write(_tidy(lines))
                    pieces = [rest]
                    if self.out.room is not None and len(rest) > self.out.room:
                        self.out.write(pieces.pop())
        self.out.write(_tidy("".join(pieces)))


def _other_text(node: Element, name: str) -> str:
    if name in _VALUES and node.text:
        return f"{node.text}\n"
    if name in _ATTRIBUTES:
        values = (value for key, value in node.items() if key.endswith(_ATTRIBUTES[name]))
        if value := next(values, None):
            return f"\n{value}\n"
    if name == "tab" and local_name(node.getparent()) != "r":
        return ""  # The definition of a tab stop.
    return _SEPARATORS.get(name, "")


def _tidy(text: str) -> str:
    return re.sub(r"\n\s+", "\n", text).strip()


def _link_id(node: Element) -> str:
    return next((value for key, value in node.items() if key.endswith("}id")), "")
