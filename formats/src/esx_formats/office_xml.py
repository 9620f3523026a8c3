"""Office documents saved as one XML file: those of 2003, and the later flat package."""

import io
import re
import zipfile
from binascii import a2b_base64
from collections.abc import Iterator

from esx import Parsed, hookimpl
from esx.formats import File, read_attachment
from esx_formats import tags
from esx_formats.lines import writing

_ROOT = rb"<(?:\w+:)?(wordDocument|Workbook|package)\s[^<>]*schemas.microsoft.com.office"
_PROPERTIES = {
    "Title": "title", "Author": "author", "Keywords": "keywords", "LastSaved": "date",
}  # fmt: skip
# Notes and comments stand inside the paragraph, as text boxes do in a docx file.
_NOTE = r"(?<=[</]w:)(?:foot|end)note(?=[\s/>])"
_COMMENT = r'(?<="Word\.Comment")[^<>]*+(?<!/)>'
_DRAWING = r'<w:binData w:name="[^"]*\.[ew]m[fz]"[^<>]*+>([^<]*+)'


@hookimpl
def parse(content: File) -> Parsed | None:
    """Any other XML is passed on."""
    if not (root := re.search(_ROOT, content.head)):
        return None
    read = {b"wordDocument": _read_word, b"Workbook": _read_workbook, b"package": _read_package}
    read[root[1]](content)
    return Parsed()


def _described(file: File) -> Iterator[str]:
    """The file's markup, of which the metadata is noted on the way."""
    for number, stretch in enumerate(tags.stretches(file.stream)):
        if not number:
            for _, name, _, _, text in tags.pattern("|".join(_PROPERTIES)).findall(stretch):
                file.describe(**{_PROPERTIES[name]: tags.unescape(text)})
        yield stretch


def _read_word(file: File) -> None:
    from esx_formats.paragraphs import read_part
    from esx_formats.word_styles import Styles

    drawings: list[str] = []

    def as_in_docx(stretch: str) -> str:
        drawings.extend(re.findall(_DRAWING, stretch))
        return re.sub(_COMMENT, r"\g<0><w:br/>", re.sub(_NOTE, "txbxContent", stretch))

    with writing(file.collector) as lines:
        read_part(map(as_in_docx, _described(file)), lines, Styles(None), headings=True)
    file.collector.section()
    for data in drawings:
        read_attachment(file.collector, "", a2b_base64(data))


def _read_workbook(file: File) -> None:
    # `span` is the width of the cell that is open, if any.
    page = column = span = 0
    with writing(file.collector) as lines:
        for stretch in _described(file):
            for closing, name, source, empty, text in re.findall(tags.ANY_TAG, stretch):
                if name == "Worksheet" and not closing:
                    heading = tags.attributes(source).get("Name", "")
                    lines.start_section(page := page + 1, heading)
                    lines.add_line(heading)
                elif name == "Row" and not empty:
                    (lines.end_row if closing else lines.start_row)()
                    column = 0
                elif name == "Comment" and not empty:
                    (lines.end_aside if closing else lines.start_aside)()
                elif name == "Cell" and not closing:
                    cell = tags.attributes(source)
                    skipped = max(tags.number(cell.get("Index", "")) - 1 - column, 0)
                    lines.end_cell(repeated=skipped)
                    span = 1 + tags.number(cell.get("MergeAcross", ""))
                    column += skipped + span
                if name == "Cell" and (closing or empty):
                    lines.end_cell(span)
                    span = 0
                elif span:
                    lines.add(tags.unescape(text).removesuffix("T00:00:00.000"))
            lines.write_some()


def _read_package(file: File) -> None:
    """It holds the parts of a docx or a pptx file, so make that file."""
    from esx_formats import ooxml

    markup = "".join(tags.stretches(file.stream))
    starts = list(tags.pattern("part").finditer(markup))
    with zipfile.ZipFile(packed := io.BytesIO(), "w") as archive:
        for start, end in zip(starts, [*(each.start() for each in starts[1:]), None], strict=True):
            said, part = tags.attributes(start[3]), markup[start.end() : end]
            tag, _, rest = part.partition(">")
            inner = rest.rpartition(f"</{tag[1:].partition(' ')[0]}")[0]
            data = a2b_base64(inner) if "binaryData" in tag else inner.strip()
            archive.writestr(said.get("name", "").lstrip("/") or "unnamed", data)
    document = File.nested(file.label, io.BytesIO(packed.getvalue()), "", file.collector)
    document.metadata = file.metadata
    ooxml.parse(document)
