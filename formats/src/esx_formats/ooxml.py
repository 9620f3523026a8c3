"""Office Open XML: every part that holds text, found by following relationships."""

import re
from contextlib import suppress

import esx
from esx import Parsed, hookimpl
from esx.formats import File, TextCollector, Unreadable, types
from esx_formats import tags
from esx_formats.lines import writing
from esx_formats.paragraphs import read_part, read_template
from esx_formats.relationships import Link, LinkedPackage, link_id, parts_by_kind
from esx_formats.sheets import Workbook
from esx_formats.slide_lists import Placeholders, numbered_placeholders, with_numbers
from esx_formats.word_margins import Margins
from esx_formats.word_styles import Styles
from esx_formats.xlsb import BinaryWorkbook, read_comments

_TEXT_PARTS = frozenset(
    """header footer footnotes endnotes comments glossaryDocument commentAuthors authors
    drawing chart chartEx chartUserShapes diagramData threadedComment""".split()  # noqa: SIM905
)
_TEMPLATES = frozenset({"slideLayout", "slideMaster", "notesMaster", "handoutMaster"})
_EMBEDDED = frozenset({"oleObject", "package", "aFChunk"})
_MEDIA = frozenset({"image", "media", "audio", "video", "hdphoto"})
_LABEL = r"<v:textbox\b(?:[^<]++|<(?!/?v:))*+"


@hookimpl(trylast=True)
def parse(content: File) -> Parsed:
    if content.head.startswith(b"\xd0\xcf\x11\xe0"):
        from esx_formats.encryption import decrypted_office

        content = decrypted_office(content)
    _Document(content, content.collector).read()
    return Parsed()


class _Document(LinkedPackage):
    """Reads the main part, then each part that it links to, and so on, each only once."""

    def __init__(self, file: File, out: TextCollector) -> None:
        super().__init__(file, out)
        if not (main := self.top.get("officeDocument")):
            raise Unreadable("it is damaged")
        self._main, self._seen = main, {main}
        self._links = self.links(main)
        self._parts = parts_by_kind(self._links)
        self._styles = Styles(self, self._parts.get("styles"), self._parts.get("numbering"))
        # The name and markup of the last new layout, whose text follows that of its slide.
        self._layout: tuple[str | None, str] = None, ""

    def read(self) -> None:
        if "sheet" in self.file.media_type or "excel" in self.file.media_type:
            self._read_workbook()
        elif "slide" in self._parts:
            self._read_slides()
        else:
            self._read_body()
        self.out.section()
        self._follow_all(self._links)

    def _read_body(self) -> None:
        margins = Margins()
        with self.open(self._main) as stream, writing(self.out) as lines:
            markup = tags.stretches(stream)
            if "header" in self._parts or "footer" in self._parts:
                markup = margins.noted(markup)
            read_part(markup, lines, self._styles, headings=True)
        for key in margins.unused(lambda: self.markup(self._parts.get("settings"))):
            self._links.pop(key, None)

    def _read_workbook(self) -> None:
        shared = self._parts.get("sharedStrings"), self._parts.get("styles")
        workbook: Workbook | BinaryWorkbook
        if self.file.media_type == types.XLSB:
            workbook = BinaryWorkbook(self, self._main, *shared)
            sheets = workbook.sheets
        else:
            root = self.tree(self._main)
            workbook = Workbook(self, root, *shared)
            sheets = [(sheet.get("name"), link_id(sheet)) for sheet in root.iter("{*}sheet")]
        for page, (name, key) in enumerate(sheets, 1):
            self.out.section(page=page, heading=name)
            self.out.write(name)
            if (link := self._links.get(key)) and self._is_new(link):
                workbook.read_sheet(link.part)
                self._follow_all(self.links(link.part, addresses=True))

    def _read_slides(self) -> None:
        layouts: dict[str | None, Placeholders] = {}
        for page, slide in enumerate(self.tree(self._main).iter("{*}sldId"), 1):
            # The lists of a deck's own sections use this tag too, with no link.
            if (link := self._links.get(link_id(slide))) and self._is_new(link):
                links = self.links(link.part)
                if (layout := parts_by_kind(links).get("slideLayout")) not in layouts:
                    self._layout = layout, self.markup(layout)
                    layouts[layout] = numbered_placeholders(self._layout[1])
                self._read_slide(link.part, layouts[layout], page)
                self._follow_all(links)

    def _is_new(self, link: Link) -> bool:
        new = link.part not in self._seen
        self._seen.add(link.part)
        return new

    def _follow_all(self, links: dict[str, Link]) -> None:
        for link in links.values():
            # A slide or a sheet is read in its turn, whatever links to it.
            if link.kind not in ("slide", "slideMaster") and "sheet" not in link.kind:
                self._follow(link)

    def _follow(self, link: Link) -> None:
        if not self._is_new(link):
            return
        if link.kind in _MEDIA:
            self.picture(link.part)
        elif link.kind in _EMBEDDED:
            self.embedded(link.part)
        elif link.kind == "vmlDrawing":
            # The labels of a sheet's buttons and check boxes.
            for label in re.findall(_LABEL, self.markup(link.part)):
                if re.search(r">\s*[^<\s]", label):
                    self.out.write(esx.html_text(label))
            self._follow_all(self.links(link.part))
        elif link.part.endswith(".bin"):
            if link.kind == "comments":
                read_comments(self, link.part)
        elif link.kind == "notesSlide":
            self._read_slide(link.part, {})
            self._follow_all(self.links(link.part))
        elif link.kind in _TEXT_PARTS:
            self._read_text(link.part)
            self._follow_all(self.links(link.part, addresses=link.kind == "drawing"))
        elif link.kind in _TEMPLATES:
            self._read_template(link)
            for further in self.links(link.part).values():
                if further.kind in ("slideMaster", "image"):
                    self._follow(further)

    def _read_template(self, link: Link) -> None:
        with suppress(Unreadable), writing(self.out) as lines:
            if link.part == self._layout[0]:
                read_template([self._layout[1]], lines, margins=False)
                return
            with self.open(link.part) as stream:
                read_template(tags.stretches(stream), lines, margins=link.kind == "handoutMaster")

    def _read_slide(self, part: str, layout: Placeholders, page: int | None = None) -> None:
        with self.open(part) as stream, writing(self.out) as lines:
            if page:
                lines.start_section(page)
            markup = with_numbers(tags.stretches(stream, whole="pPr"), layout)
            read_part(markup, lines, self._styles, headings=False)

    def _read_text(self, part: str) -> None:
        with self.open(part) as stream, writing(self.out) as lines:
            read_part(tags.stretches(stream), lines, self._styles, headings=False)
