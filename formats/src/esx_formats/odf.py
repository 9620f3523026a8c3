"""OpenDocument, zipped or flat."""

from typing import IO

from esx import Parsed, hookimpl
from esx.formats import (
    File,
    TextCollector,
    Unreadable,
)
from esx_formats.elements import Element, batches, local_name
from esx_formats.package import Package, describe

_PARAGRAPHS = ("p", "h")
_SPACES = {"s": " ", "tab": "\t", "line-break": "\n"}
# The authors of comments, pictures' descriptions and the tokens of formulas.
_LABELS = ("creator", "title", "desc", "note-citation", "mi", "mn", "mtext")
_NAMES = (*_PARAGRAPHS, *_SPACES, *_LABELS, "meta", "binary-data", "table-column", "date")
_COMMENT_DATE = "{http://purl.org/dc/elements/1.1/}date"
_TABLE_NAME = "{urn:oasis:names:tc:opendocument:xmlns:table:1.0}name"


@hookimpl(trylast=True)
def parse(content: File) -> Parsed:
    _read(content, content.collector)
    return Parsed()


def _read(file: File, out: TextCollector) -> None:
    if not file.head.startswith(b"PK"):
        _read_xml(file.stream, file, out)
        return
    package = Package(file, out)
    manifest = package.tree("meta-inf/manifest.xml")
    if next(manifest.iter("{*}encryption-data"), None) is not None:
        raise Unreadable("it is encrypted")
    if "content.xml" not in package.entries:
        raise Unreadable("it is damaged")
    describe(file, package.tree("meta.xml"))
    # Styles hold the headers and footers, and each chart or embedded document has a folder.
    objects = [name for name in package.entries if name.endswith("/content.xml")]
    for name in ("content.xml", "styles.xml", *objects):
        if name in package.entries and package.entries[name].file_size:
            with package.open(name) as stream:
                _read_xml(stream, file, out)
    for name in package.entries:
        if name.startswith("pictures/"):
            package.picture(name)
        elif name.startswith("object") and "/" not in name:
            package.embedded(name)


def _read_xml(stream: IO[bytes], file: File, out: TextCollector) -> None:
    table = None
    for batch in batches(stream, _NAMES, whole=(*_PARAGRAPHS, "meta")):
        lines = []
        for node in batch:
            name = local_name(node)
            if name in _SPACES:
                node.text = _SPACES[name]
            elif name == "table-column":
                if (parent := node.getparent()) is not table:
                    table = parent
                    if "spreadsheet" in file.media_type:
                        lines.append(parent.get(_TABLE_NAME, ""))
            elif name == "binary-data" or node.tag == _COMMENT_DATE:
                if local_name(node.getparent()) != "meta":
                    node.text = None
            elif name == "meta":
                if "office" in node.tag:
                    describe(file, node)
            elif name == "date":
                continue
            elif name in _PARAGRAPHS or local_name(node.getparent()) != "meta":
                lines.append(_take(node))
        out.write("\n".join(filter(None, lines)))


def _take(node: Element) -> str:
    """Remove an element's text, so that the paragraph around a note does not repeat it."""
    text = "".join(node.itertext()) if len(node) else node.text or ""
    node.clear(keep_tail=True)
    node.text = " "
    return text.strip()
