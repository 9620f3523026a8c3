"""OpenDocument, zipped or flat."""

import re
from collections.abc import Iterable

from esx import Parsed, hookimpl
from esx.formats import File, Unreadable
from esx_formats import tags
from esx_formats.cells import NO_RESULT
from esx_formats.lines import Lines, writing
from esx_formats.odf_lists import Numbering
from esx_formats.odf_styles import Look, Styles
from esx_formats.package import Package, describe, describe_by_names

_SPACES = {"s": " ", "tab": "\t", "line-break": "\n", "frame": " "}
# Besides paragraphs: comments' authors, pictures' descriptions, formulas' tokens, ruby's readings.
_BLOCKS = frozenset(
    {"p", "h", "creator", "title", "desc", "note-citation", "mi", "mn", "mtext", "ruby-text"}
)
_ASIDES = frozenset({"annotation", "note", "shapes"})
_CELLS = ("table-cell", "covered-table-cell")
# Deleted text is kept in the list of changes.
_UNSEEN = ("tracked-changes", "binary-data", "meta")
# Until they are printed, these fields hold a sample.
_SAMPLES = {
    "sheet-name": "???", "title": "???", "file-name": "???", "date": "00/00/0000",
    "time": "00:00:00", "page-number": "&lt;number&gt;", "date-time": "&lt;date/time&gt;",
}  # fmt: skip
# On a master page these frames say "Click to edit".
_PROMPTS = ("title", "subtitle", "outline", "notes", "text", "object")
# Of a form. Their words are attributes.
_CONTROLS = frozenset(
    """button checkbox combobox date fixed-text formatted-text number option radio text
    textarea""".split()  # noqa: SIM905
)
_DURATION = r"PT(?:(\d+)H)?(?:(\d+)M)?(?:(\d+)(?:\.\d+)?S)?"
_BOOKMARKS = ("bookmark", "bookmark-start")
_PLAIN = Look(shown=True)
_OWN_STYLES = "office:automatic-styles"
_EQUATIONS = re.compile("<draw:equation [^<>]*+(?<=/)>(?:<draw:equation [^<>]*+(?<=/)>)*+")
_STYLE_NAME = re.compile(r"""style-name\s*=\s*["']([^"']*)""")
_TAG = re.compile(tags.ANY_TAG)
_MAYBE_UNSEEN = frozenset(
    {"section", "page-number", "page-count", "hidden-text", "frame", "number", *_UNSEEN}
)


@hookimpl(trylast=True)
def parse(content: File) -> Parsed:
    if content.head.startswith(b"PK"):
        _read_package(Package(content, content.collector))
    else:
        _read_xml(tags.stretches(content.stream), content, Styles(), main=True)
    return Parsed()


def _read_package(package: Package) -> None:
    manifest = package.tree("meta-inf/manifest.xml")
    if next(manifest.iter("{*}encryption-data"), None) is not None:
        from esx_formats.encryption import decrypted_odf

        package = Package(decrypted_odf(package, manifest), package.out)
    if "content.xml" not in package.entries:
        raise Unreadable("it is damaged")
    describe(package.file, package.tree("meta.xml"))
    styles, shared = Styles(), package.markup("styles.xml")
    # Styles hold the headers and footers. The names of their own styles may recur in the text.
    definitions, found, pages = shared.partition("master-styles")
    styles.learn(definitions)
    with package.open("content.xml") as stream:
        linked = _read_xml(tags.stretches(stream), package.file, styles.copy(), main=True)
    object_pages = {link.removeprefix("./").strip("/").lower(): at for link, at in linked.items()}
    package.out.section()
    if found:
        _read_xml([pages], package.file, styles)
    # Each chart or embedded document has a folder.
    for name, entry in package.entries.items():
        package.out.section(page=object_pages.get(name.partition("/")[0]))
        if name.endswith("/content.xml") and entry.file_size:
            with package.open(name) as stream:
                _read_xml(tags.stretches(stream), package.file, Styles())
        elif name.startswith("pictures/"):
            package.picture(name)
        elif name.startswith("object") and "/" not in name:
            package.embedded(name)


def _read_xml(
    stretches: Iterable[str], file: File, styles: Styles, main: bool = False
) -> dict[str, int]:
    """Gives the pages of the objects that it links to."""
    with writing(file.collector) as lines:
        reader = _Reader(file, lines, styles, main)
        for stretch in stretches:
            styles.learn(stretch)
            reader.read(_without_layout(stretch))
            lines.write_some()
    return reader.object_pages


def _without_layout(markup: str) -> str:
    """Styles and the outlines of shapes hold no text, and are most tags of a short document."""
    if "draw:equation" in markup:
        markup = _EQUATIONS.sub("", markup)
    start, end = markup.find(f"<{_OWN_STYLES}>"), markup.find(f"</{_OWN_STYLES}>")
    return f"{markup[:start]}<{_OWN_STYLES}>{markup[end:]}" if 0 <= start < end else markup


def _is_hidden(source: str) -> bool:
    """Whether the condition of a field that hides text held when the file was saved."""
    return tags.attributes(source).get("is-hidden") == "true"


def _stored_value(cell: dict[str, str]) -> str:
    """Programs that write spreadsheets may store a value without its text."""
    if time := re.fullmatch(_DURATION, cell.get("time-value", "")):
        return ":".join((part or "").zfill(2) for part in time.groups())
    kinds = ("string-value", "value", "date-value", "time-value", "boolean-value")
    return next((cell[kind] for kind in kinds if kind in cell), "")


class _Reader:
    def __init__(self, file: File, lines: Lines, styles: Styles, main: bool) -> None:
        self._file, self._lines, self._main = file, lines, main
        kind = file.media_type.rpartition(".")[2].partition("-")[0] if main else ""
        self._page_tag = {"spreadsheet": "table", "presentation": "page", "graphics": "page"}.get(
            kind
        )
        self._styles, self._numbering = styles, Numbering(styles)
        self._is_numbered = False
        self._pages = 0
        #: The slide or sheet that shows each chart or embedded document, by the link to it.
        self.object_pages: dict[str, int] = {}
        self._entries: list[str] = []
        # Each open element: its name, its attributes and the look of the text around it.
        self._open: list[tuple[str, str, Look]] = []
        self._look = Look()
        self._unseen = 0
        self._paragraphs = 0
        self._ended = 0
        self._ended_before_cell = 0
        self._anchor: str | None = None
        self._is_title = False
        self._metadata: list[tuple[str, str]] | None = None

    def read(self, stretch: str) -> None:
        for closing, name, source, empty, text in _TAG.findall(stretch):
            if self._unseen:
                self._pass_over(closing, name, empty, text)
            elif closing:
                self._end()
            elif name in _MAYBE_UNSEEN and not empty and self._is_unseen(name, source):
                self._unseen = 1
                self._metadata = [] if name == "meta" and self._main else None
            else:
                self._start(name, source)
                if empty:
                    self._end()
            if text and self._look.shown and not self._unseen:
                if name in _SAMPLES and text == _SAMPLES[name] and not closing:
                    continue
                text = tags.unescape(re.sub(r"\s*\n\s*", " ", text) if "\n" in text else text)
                _, position, font, _ = self._look
                self._lines.add(text.translate(font) if font else text, position)

    def _is_unseen(self, name: str, source: str) -> bool:
        if name == "section":
            return tags.attributes(source).get("display") == "none"
        if name in ("page-number", "page-count"):
            return self._is_on_master_page()
        if name == "hidden-text":
            return _is_hidden(source)
        if name == "frame":
            return self._is_on_master_page() and tags.attributes(source).get("class") in _PROMPTS
        if name == "number":
            # Some programs also store the number that an item shows.
            return self._is_numbered
        return not (name == "meta" and self._paragraphs)

    def _is_on_master_page(self) -> bool:
        return not self._main or any(each[0] == "master-styles" for each in self._open[:2])

    def _pass_over(self, closing: str, name: str, empty: str, text: str) -> None:
        self._unseen += -1 if closing else not empty
        if self._metadata is not None:
            if not closing and not empty:
                self._metadata.append((name, tags.unescape(text)))
            elif not self._unseen:
                describe_by_names(self._file, self._metadata)

    def _start(self, name: str, source: str) -> None:
        lines = self._lines
        self._open.append((name, source, self._look))
        if name in _BLOCKS:
            if self._paragraphs:
                lines.start_aside()
            self._paragraphs += 1
            self._look = self._styled("paragraph", source, _PLAIN)
            if label := self._numbering.label(self._outline_level(source) if name == "h" else 0):
                lines.add(f"{label} ")
            self._is_numbered = bool(label)
        elif name == "span":
            look = self._styled("text", source, self._look)
            if self._look.shown or look.revealed:
                self._look = look
        elif name in _CELLS:
            self._ended_before_cell = self._ended
        elif name == "table-row":
            self._start_row()
        elif name == "list":
            self._numbering.start_list(source)
        elif name == "list-item":
            self._numbering.start_item(source)
        elif name in _SPACES:
            # A frame that floats may be anchored inside a word.
            if self._look.shown and (name != "frame" or "as-char" in source):
                lines.add(_SPACES[name])
            if name == "frame" and "title" in source:
                self._is_title = tags.attributes(source).get("class") == "title"
        elif name in _ASIDES:
            lines.start_aside()
            self._look = Look()
        elif name in _BOOKMARKS:
            self._anchor = self._anchor or tags.attributes(source).get("name")
        elif name in _CONTROLS:
            found = tags.attributes(source)
            if name != "option" or found.get("current-selected") == "true":
                lines.add_line(found.get("label") or found.get("current-value", ""))
        elif name == "hidden-paragraph" and _is_hidden(source):
            lines.take()
            self._open[-1] = name, source, Look()
        elif name == "param":
            self._read_choice(tags.attributes(source))
        elif name in ("object", "object-ole") and self._pages:
            self.object_pages[tags.attributes(source).get("href", "")] = self._pages
        elif name == self._page_tag and len(self._open) <= 4:
            self._pages += 1
            heading = tags.attributes(source).get("name") if name == "table" else None
            lines.start_section(self._pages, heading)
            lines.add_line(heading or "")

    def _read_choice(self, found: dict[str, str]) -> None:
        """A drop-down list of Word's gives its entries, and then the number of the chosen one."""
        if found.get("name") == "Dropdown_ListEntry":
            self._entries.append(found.get("value", ""))
        elif found.get("name") == "Dropdown_Selected":
            index = tags.number(found.get("value", ""))
            self._lines.add("".join(self._entries[index : index + 1]))

    def _outline_level(self, source: str) -> int:
        found = tags.attributes(source)
        apart = self._styles.style("paragraph", found.get("style-name", "")).has_own_list
        apart |= found.get("is-list-header") == "true"
        return 0 if apart else tags.number(found.get("outline-level", "1"))

    def _start_row(self) -> None:
        # A table in a frame, which stands in a paragraph: its cells' paragraphs are no asides.
        self._open[-1] = ("table-row", str(self._paragraphs), self._look)
        if self._paragraphs:
            self._lines.start_aside()
        self._paragraphs = 0
        self._lines.start_row()

    def _styled(self, family: str, source: str, around: Look) -> Look:
        name = _STYLE_NAME.search(source)
        return (name and self._styles.style(family, tags.unescape(name[1])).look) or around

    def _end(self) -> None:
        if not self._open:
            return
        lines = self._lines
        name, source, self._look = self._open.pop()
        if name in _BLOCKS:
            is_heading = name == "h" and self._main and not self._page_tag
            text = lines.end_paragraph(heading=is_heading, anchor=self._anchor)
            self._paragraphs -= 1
            self._ended += 1
            self._anchor = None
            if self._is_title:
                lines.name_section(text)
            if self._paragraphs:
                lines.end_aside()
        elif name in _CELLS:
            self._end_cell(source)
        elif name == "table-row":
            lines.end_row()
            self._paragraphs = int(source)
            if self._paragraphs:
                lines.end_aside()
        elif name in _ASIDES:
            lines.end_aside()
        elif name == "list":
            self._numbering.end_list()
        elif name == "frame":
            self._is_title = False
        elif name == "fieldmark":
            self._entries.clear()

    def _end_cell(self, source: str) -> None:
        bare = self._ended == self._ended_before_cell and ("value" in source or "formula" in source)
        cell = tags.attributes(source) if bare or "repeated" in source else {}
        if bare:
            self._lines.add(_stored_value(cell))
            if "formula" in cell and "value-type" not in cell and not self._lines.pieces:
                self._file.warn(NO_RESULT)
        self._lines.end_cell(repeated=tags.number(cell.get("number-columns-repeated", "1")))
