"""PDF, through PDFium: pages, annotations, form fields, links, bookmarks and attachments."""

import ctypes
import os
import re
import threading
from collections.abc import Callable, Iterator
from contextlib import ExitStack, closing
from typing import Any

import pypdfium2
from pypdfium2 import raw

from esx import Parsed, hookimpl
from esx.formats import (
    File,
    TextCollector,
    Unreadable,
    read_attachment,
)

# PDFium must never be entered by two threads, even for different documents.
_PDFIUM = threading.RLock()
# A scanned page often carries a typed page number or a scanner's stamp.
_STAMP_CHARS = 40
_BYTES_PER_OPENING = 32 * 2**20
_IN_MEMORY = 16 * 2**20
_OCR_DPI = 300
_OCR_PIXELS = 40e6


@hookimpl(trylast=True)
def parse(content: File) -> Parsed:
    _read(content, content.collector)
    return Parsed()


def _read(file: File, out: TextCollector) -> None:
    size = file.rewound().seek(0, os.SEEK_END)
    with _PDFIUM, ExitStack() as opened:
        pdf = opened.enter_context(closing(_open(file, size)))
        info = pdf.get_metadata_value
        file.describe(title=info("Title"), author=info("Author"), keywords=info("Keywords"))
        file.describe(date=info("ModDate") or info("CreationDate"))
        pages, damaged = len(pdf), 0
        for number in range(pages):
            # PDFium keeps every picture that it has met until the document is closed.
            if number and number % (pages * _BYTES_PER_OPENING // size + 1) == 0:
                opened.close()
                pdf = opened.enter_context(closing(_open(file, size)))
            out.section(page=number + 1)
            try:
                with closing(pdf[number]) as page:
                    _read_page(pdf, page, out)
            except pypdfium2.PdfiumError:
                damaged += 1
        out.section()
        out.write("\n".join(bookmark.get_title() for bookmark in pdf.get_toc()))
        for index in range(pdf.count_attachments()):
            _read_attachment(raw.FPDFDoc_GetAttachment(pdf, index), out)
        if damaged:
            raise Unreadable(f"{damaged} of its {pages} pages are damaged")


def _open(file: File, size: int) -> Any:
    try:
        # From memory, PDFium need not call back into Python for each block.
        data = file.rewound().read() if size <= _IN_MEMORY else file.rewound()
        return pypdfium2.PdfDocument(data)
    except pypdfium2.PdfiumError as error:
        locked = error.err_code in (raw.FPDF_ERR_PASSWORD, raw.FPDF_ERR_SECURITY)
        raise Unreadable("it is encrypted" if locked else "it is damaged") from error


def _read_page(pdf: Any, page: Any, out: TextCollector) -> None:
    with closing(page.get_textpage()) as textpage:
        # U+FFFE stands for a hyphen at the end of a line.
        text = textpage.get_text_range().replace("\ufffe", "")
    if len(text.strip()) < _STAMP_CHARS and _is_scan(page, stamped=bool(text.strip())):
        out.traits.add("scan")
        if out.job.extract.ocr:
            text = _recognise(page, out) or text
        else:
            out.warn_scanned()
    # PDFium swaps the two letters of the Arabic lam-alef ligature. After the article, the swapped
    # order occurs in no real word, so there it is safe to swap them back.
    out.write(re.sub("\u0627([\u0622\u0623\u0625\u0627])\u0644", "\u0627\u0644\\1", text))
    for index in range(raw.FPDFPage_GetAnnotCount(page)):
        annotation = raw.FPDFPage_GetAnnot(page, index)
        try:
            out.write(" ".join(filter(None, _annotation(pdf, annotation, out))))
        finally:
            raw.FPDFPage_CloseAnnot(annotation)


def _is_scan(page: Any, stamped: bool) -> bool:
    images = page.get_objects([raw.FPDF_PAGEOBJ_IMAGE])
    if not stamped:
        return next(images, None) is not None
    width, height = page.get_size()
    boxes = (image.get_bounds() for image in images)
    return any((x1 - x0) * (y1 - y0) > 0.8 * width * height for x0, y0, x1, y1 in boxes)


def _recognise(page: Any, out: TextCollector) -> str:
    from esx_formats.ocr import recognise

    width, height = page.get_size()
    scale = min(_OCR_DPI / 72, (_OCR_PIXELS / max(width * height, 1)) ** 0.5)
    with closing(page.render(scale, grayscale=True)) as bitmap:
        pixels, stride = memoryview(bitmap.buffer).cast("B"), bitmap.stride
        rows = (pixels[y * stride : y * stride + bitmap.width] for y in range(bitmap.height))
        image = b"P5 %d %d 255\n" % (bitmap.width, bitmap.height) + b"".join(rows)
    return recognise(image, out.job, dpi=round(scale * 72))


def _annotation(pdf: Any, annotation: Any, out: TextCollector) -> Iterator[str]:
    kind = raw.FPDFAnnot_GetSubtype(annotation)
    if kind == raw.FPDF_ANNOT_LINK:
        if action := raw.FPDFLink_GetAction(raw.FPDFAnnot_GetLink(annotation)):
            yield _fetch(raw.FPDFAction_GetURIPath, pdf, action).decode(errors="replace")
        return
    if kind == raw.FPDF_ANNOT_FILEATTACHMENT:
        _read_attachment(raw.FPDFAnnot_GetFileAttachment(annotation), out)
    if kind != raw.FPDF_ANNOT_POPUP:
        # Its author or field name, a field's label and value, a comment's subject and text.
        for key in (b"T", b"TU", b"V", b"Subj", b"Contents"):
            yield _string(raw.FPDFAnnot_GetStringValue, annotation, key)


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
    """Call one of PDFium's getters: first for the length, then for the bytes."""
    size = function(*arguments, None, 0)
    buffer = (ctypes.c_ushort * (size // 2 + 1))()
    if size > 2:
        function(*arguments, buffer, size)
    return bytes(buffer)[:size]


def _string(function: Callable[..., int], *arguments: object) -> str:
    return _fetch(function, *arguments).decode("utf-16-le", "replace").rstrip("\0")
