"""PDF, through PDFium: pages, annotations, form fields, links, bookmarks and attachments."""

import ctypes
import logging
import os
import re
import threading
import zlib
from collections.abc import Callable, Iterator
from contextlib import ExitStack, closing, suppress
from functools import partial
from itertools import islice
from typing import Any

import pypdfium2
from pypdfium2 import raw

import esx
from esx import Parsed, hookimpl
from esx.formats import (
    File,
    TextCollector,
    Unreadable,
    is_placeholder_title,
    read_attachment,
    reads_scans,
)
from esx_formats.pdf_text import PageText, page_text, upright_text_page

# PDFium must never be entered by two threads, even for different documents.
_PDFIUM = threading.RLock()
# A scanned page often carries a typed page number or a scanner's stamp.
_STAMP_CHARS = 80
# Along its edges, a court or a library may have typed a longer one.
_MARGIN_CHARS, _MARGIN = 400, 0.08
# Text that was turned into outlines takes a path for each letter or word.
_OUTLINED_PATHS = 30
_BYTES_PER_OPENING = 32 * 2**20
_IN_MEMORY = 16 * 2**20
_USUAL_BUFFER = ctypes.c_ushort * 128
_OCR_DPI = 300
_XMP_VALUE = rb"<dc:(?:%s)\b[^<>]*>(?:\s*<rdf:[^<>]*>)*\s*([^<\s][^<]*)"
_XMP_STREAM = rb"/Metadata\s*[/>][^<]{0,200}?stream"
# Each picture may have XMP of its own, and a thumbnail may come before the title.
_XMP_STREAMS = 1000
_XMP_BYTES = 2**17
_XFA_TEXT = (
    "//*[local-name()='data']//text()",
    "//*[local-name()='template']//*[local-name()='text' or local-name()='exData']",
)


@hookimpl(trylast=True)
def parse(content: File) -> Parsed:
    _read(content, content.collector)
    return Parsed()


def _read(file: File, out: TextCollector) -> None:
    size = file.rewound().seek(0, os.SEEK_END)
    # From memory, PDFium need not call back into Python for each block.
    data = file.rewound().read() if size <= _IN_MEMORY else None
    with _PDFIUM, ExitStack() as opened:
        pdf, password = _open(file, data, opened)
        _describe(file, pdf, data, password)
        pages, damaged, taken = len(pdf), 0, None
        for number in range(pages):
            # PDFium keeps every picture that it has met until the document is closed.
            if number and number % (pages * _BYTES_PER_OPENING // size + 1) == 0:
                opened.close()
                pdf, _ = _open(file, data, opened)
            out.section(page=number + 1)
            try:
                with closing(pdf[number]) as page:
                    textpage, text = upright_text_page(page)
                    with closing(textpage):
                        with ExitStack() as ahead:
                            following = partial(_text_page, pdf, number + 1, ahead)
                            found = page_text(textpage, text, following, taken)
                        _read_page(pdf, page, textpage, found, out)
                    taken = found.taken
            except pypdfium2.PdfiumError:
                damaged, taken = damaged + 1, None
        out.section()
        _read_xfa(pdf, out)
        out.write("\n".join(_bookmarks(pdf.raw)))
        for index in range(pdf.count_attachments()):
            _read_attachment(raw.FPDFDoc_GetAttachment(pdf, index), out)
        if damaged:
            raise Unreadable(f"{damaged} of its {pages} pages are damaged")


def _open(file: File, data: bytes | None, opened: ExitStack) -> tuple[Any, str | None]:
    """The document, and the password that opened it."""

    def passwords() -> Iterator[str | None]:
        yield None
        yield from file.collector.passwords

    for password in passwords():
        try:
            pdf = pypdfium2.PdfDocument(data or file.rewound(), password)
        except pypdfium2.PdfiumError as error:
            if error.err_code not in (raw.FPDF_ERR_PASSWORD, raw.FPDF_ERR_SECURITY):
                raise Unreadable("it is damaged") from error
        else:
            opened.enter_context(closing(pdf))
            if pdf.get_formtype() == raw.FORMTYPE_ACRO_FORM:
                with suppress(pypdfium2.PdfiumError):
                    pdf.init_forms()
            return pdf, password
    raise Unreadable("it is encrypted")


def _describe(file: File, pdf: Any, data: bytes | None, password: str | None) -> None:
    info = pdf.get_metadata_value
    title, created = info("Title"), info("CreationDate")
    file.describe(title=title, author=info("Author"), keywords=info("Keywords"))
    file.describe(date=info("ModDate") or created, created=created, description=info("Subject"))
    file.describe(language=_string(raw.FPDFCatalog_GetLanguage, pdf))
    if not title.strip() and (data is None or password or _may_have_xmp(data, file)):
        _describe_from_xmp(file, password)


def _may_have_xmp(data: bytes, file: File) -> bool:
    """PDFium cannot give XMP, and pypdf is too slow to ask about every file."""
    wanted = _XMP_VALUE % (b"title" if "author" in file.metadata else b"title|creator")
    for found in islice(re.finditer(_XMP_STREAM, data), _XMP_STREAMS):
        start = data[found.end() : found.end() + _XMP_BYTES].partition(b"endstream")[0]
        if not start.lstrip().startswith(b"<"):
            try:
                start = zlib.decompressobj().decompress(start.lstrip(), _XMP_BYTES)
            except zlib.error:
                return True
        values = (value.decode(errors="replace") for value in re.findall(wanted, start))
        if not all(map(is_placeholder_title, values)):
            return True
    return False


def _describe_from_xmp(file: File, password: str | None) -> None:
    import pypdf

    logging.getLogger("pypdf").setLevel(logging.CRITICAL)
    # The text matters more than metadata that cannot be read.
    with suppress(Exception):
        if xmp := pypdf.PdfReader(file.rewound(), password=password).xmp_metadata:
            file.describe(title=next(iter((xmp.dc_title or {}).values()), None))
            file.describe(description=next(iter((xmp.dc_description or {}).values()), None))
            file.describe(author=", ".join(xmp.dc_creator or ()))
            file.describe(keywords=xmp.pdf_keywords or ", ".join(xmp.dc_subject or ()))
            # pypdf gives them in UTC, without saying so.
            dates = xmp.xmp_create_date, xmp.xmp_modify_date
            created, changed = (f"{date.isoformat()}Z" if date else None for date in dates)
            file.describe(date=changed or created, created=created)


def _text_page(pdf: Any, number: int, opened: ExitStack) -> Any:
    """None if the page is damaged, or past the last."""
    try:
        page = opened.enter_context(closing(pdf[number]))
        return opened.enter_context(closing(upright_text_page(page)[0]))
    except pypdfium2.PdfiumError:
        return None


def _read_page(pdf: Any, page: Any, textpage: Any, found: PageText, out: TextCollector) -> None:
    text, garbled, _ = found
    characters = len(text.strip())
    if _STAMP_CHARS <= characters < _MARGIN_CHARS:
        characters = _away_from_edges(page, textpage) or 1
    policy = out.job.extract.ocr_pdf
    if garbled or policy == "always" or _is_scan(page, characters):
        out.traits.add("scan")
        if policy != "never" and reads_scans(out.job):
            seen = _recognise(page, out)
            # What was typed is exact, so it stays where OCR read something else.
            typed = (line for line in text.splitlines() if line.strip() not in seen)
            text = "\n".join([seen, *(line for line in typed if re.search(r"\w", line))])
        elif garbled:
            out.warn_scanned("pages in a font that does not name its letters")
        elif policy != "always" or not text.strip():
            out.warn_scanned()
    out.write(text)
    for index in range(raw.FPDFPage_GetAnnotCount(page)):
        annotation = raw.FPDFPage_GetAnnot(page, index)
        try:
            out.write(" ".join(dict.fromkeys(filter(None, _annotation(pdf, annotation, out)))))
        finally:
            raw.FPDFPage_CloseAnnot(annotation)


def _away_from_edges(page: Any, textpage: Any) -> int:
    left, bottom, right, top = page.get_bbox()
    across, down = (right - left) * _MARGIN, (top - bottom) * _MARGIN
    return len(textpage.get_text_bounded(left + across, bottom + down, right - across, top - down))


def _is_scan(page: Any, characters: int) -> bool:
    if characters >= _STAMP_CHARS:
        return False
    images = page.get_objects([raw.FPDF_PAGEOBJ_IMAGE])
    if not characters:
        return next(images, None) is not None or raw.FPDFPage_CountObjects(page) > _OUTLINED_PATHS
    width, height = page.get_size()
    # Some scanners store a page in strips.
    boxes = (image.get_bounds() for image in images)
    return bool(sum((x1 - x0) * (y1 - y0) for x0, y0, x1, y1 in boxes) > 0.7 * width * height)


def _recognise(page: Any, out: TextCollector) -> str:
    from esx_formats.ocr import MOST_PIXELS, recognise

    width, height = page.get_size()
    scale = min(_OCR_DPI / 72, (MOST_PIXELS / max(width * height, 1)) ** 0.5)
    with closing(page.render(scale, grayscale=True)) as bitmap:
        return recognise(bitmap.to_pil(), out)


def _annotation(pdf: Any, annotation: Any, out: TextCollector) -> Iterator[str]:
    kind = raw.FPDFAnnot_GetSubtype(annotation)
    if kind == raw.FPDF_ANNOT_LINK:
        if action := raw.FPDFLink_GetAction(raw.FPDFAnnot_GetLink(annotation)):
            yield _fetch(raw.FPDFAction_GetURIPath, pdf, action).decode(errors="replace")
        return
    if kind == raw.FPDF_ANNOT_FILEATTACHMENT:
        _read_attachment(raw.FPDFAnnot_GetFileAttachment(annotation), out)
    if kind == raw.FPDF_ANNOT_WIDGET and _is_concealed(pdf, annotation):
        return
    if kind != raw.FPDF_ANNOT_POPUP:
        # Its author or field name, a field's label and value, a comment's subject and text.
        for key in (b"T", b"TU", b"V", b"Subj", b"Contents"):
            yield _string(raw.FPDFAnnot_GetStringValue, annotation, key)
    if kind == raw.FPDF_ANNOT_WIDGET:
        yield from _inherited(pdf, annotation)


def _is_concealed(pdf: Any, widget: Any) -> bool:
    """A reader sees nothing of a hidden field, and only dots for a password."""
    if raw.FPDFAnnot_GetFlags(widget) & raw.FPDF_ANNOT_FLAG_HIDDEN:
        return True
    flags = raw.FPDFAnnot_GetFormFieldFlags(pdf.formenv, widget) if pdf.formenv else 0
    return bool(flags > 0 and flags & raw.FPDF_FORMFLAG_TEXT_PASSWORD)


def _inherited(pdf: Any, widget: Any) -> Iterator[str]:
    """A field that is shown in several places keeps its label and value in their parent."""
    if pdf.formenv:
        yield _string(raw.FPDFAnnot_GetFormFieldAlternateName, pdf.formenv, widget)
        if (value := _string(raw.FPDFAnnot_GetFormFieldValue, pdf.formenv, widget)) != "Off":
            yield value
        # A list's value may be a code for the label that it shows.
        for index in range(raw.FPDFAnnot_GetOptionCount(pdf.formenv, widget)):
            if raw.FPDFAnnot_IsOptionSelected(pdf.formenv, widget, index):
                yield _string(raw.FPDFAnnot_GetOptionLabel, pdf.formenv, widget, index)
    elif parent := raw.FPDFAnnot_GetLinkedAnnot(widget, b"Parent"):
        try:
            yield from (_string(raw.FPDFAnnot_GetStringValue, parent, k) for k in (b"TU", b"V"))
        finally:
            raw.FPDFPage_CloseAnnot(parent)


def _bookmarks(pdf: Any) -> Iterator[str]:
    """Their titles. In a damaged file a bookmark can follow itself."""
    waiting, seen = [raw.FPDFBookmark_GetFirstChild(pdf, None)], set()
    while waiting:
        if (bookmark := waiting.pop()) and (key := ctypes.addressof(bookmark.contents)) not in seen:
            seen.add(key)
            yield _string(raw.FPDFBookmark_GetTitle, bookmark)
            waiting.append(raw.FPDFBookmark_GetNextSibling(pdf, bookmark))
            waiting.append(raw.FPDFBookmark_GetFirstChild(pdf, bookmark))


def _read_xfa(pdf: Any, out: TextCollector) -> None:
    """An XFA form keeps its answers in XML, and may keep its questions there too."""
    source, size = bytearray(), ctypes.c_ulong()
    for index in range(raw.FPDF_GetXFAPacketCount(pdf)):
        raw.FPDF_GetXFAPacketContent(pdf, index, None, 0, size)
        out.limits.count_bytes(size.value)
        buffer = ctypes.create_string_buffer(size.value)
        raw.FPDF_GetXFAPacketContent(pdf, index, buffer, size.value, size)
        source += buffer.raw
    if not source:
        return
    form = esx.parse_xml(bytes(source).strip(), recover=True)
    if form is None:
        raise Unreadable("its XFA form is damaged")
    answers, questions = _XFA_TEXT
    # Otherwise the pages show the questions already.
    if pdf.get_formtype() == raw.FORMTYPE_XFA_FULL:
        for element in form.xpath(questions):
            out.write(" ".join(" ".join(element.itertext()).split()))
    for answer in form.xpath(answers):
        # A picture or a signature is held as Base64.
        if not re.match(r"\s*[\w+/]{60}", answer, re.ASCII):
            out.write(answer.strip())


def _read_attachment(attachment: Any, out: TextCollector) -> None:
    size = ctypes.c_ulong()
    if attachment and raw.FPDFAttachment_GetFile(attachment, None, 0, size):
        out.limits.count_bytes(size.value)
        buffer = ctypes.create_string_buffer(size.value)
        raw.FPDFAttachment_GetFile(attachment, buffer, size.value, size)
        name = _string(raw.FPDFAttachment_GetName, attachment)
        out.write(name)
        read_attachment(out, name, buffer.raw)


def _fetch(function: Callable[..., int], *arguments: object) -> bytes:
    """Call one of PDFium's getters, which gives the length, and the bytes if they fit."""
    buffer = _USUAL_BUFFER()
    if (size := function(*arguments, buffer, ctypes.sizeof(buffer))) > ctypes.sizeof(buffer):
        buffer = (ctypes.c_ushort * (size // 2 + 1))()
        function(*arguments, buffer, size)
    return bytes(buffer)[:size]


def _string(function: Callable[..., int], *arguments: object) -> str:
    return _fetch(function, *arguments).decode("utf-16-le", "replace").rstrip("\0")
