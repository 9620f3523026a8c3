"""Make small documents, and read them."""

import gzip
import io
import re
import tarfile
import zipfile
import zlib
from pathlib import Path
from xml.sax.saxutils import escape

from esx import Content, Job, Resource, parse
from esx.settings.builtin import ExtractSettings, Limits

OFFICE = "http://schemas.openxmlformats.org/officeDocument/2006/relationships"
OFFICE_TYPE = "application/vnd.openxmlformats-officedocument."
WORD = 'xmlns:w="http://schemas.openxmlformats.org/wordprocessingml/2006/main"'
SHEET = 'xmlns="http://schemas.openxmlformats.org/spreadsheetml/2006/main"'


def job(limits=None, **extract):
    return Job(extract=ExtractSettings(**extract), limits=Limits(**(limits or {})))


def read(data, name="file", *, job=None, header=None, max_chars=100_000):
    headers = {"content-type": header} if header else {}
    content = Content(Resource(name), data=data, headers=headers)
    return parse(content, job or Job(), max_chars=max_chars)


def sample(name):
    data = (Path(__file__).with_name("samples") / name).read_bytes()
    return gzip.decompress(data) if name.endswith(".gz") else data


def zipped(members):
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w", zipfile.ZIP_DEFLATED, compresslevel=1) as archive:
        for name, data in members.items():
            archive.writestr(name, data)
    return buffer.getvalue()


def tarred(members, compression=""):
    buffer = io.BytesIO()
    with tarfile.open(fileobj=buffer, mode=f"w:{compression}") as archive:
        for name, data in members.items():
            entry = tarfile.TarInfo(name)
            entry.size = len(data)
            archive.addfile(entry, io.BytesIO(data))
    return buffer.getvalue()


def stream(data, entries=""):
    packed = zlib.compress(data)
    head = f"<<{entries}/Filter/FlateDecode/Length {len(packed)}>>stream\n"
    return head.encode() + packed + b"\nendstream"


def pdf(*pages, catalog="", page="", trailer="", objects=(), size=10):
    """A page is its text, or its drawing commands as bytes. `objects` are numbered from 4."""
    first = 4 + len(objects)
    kids = " ".join(f"{first + 2 * number} 0 R" for number in range(len(pages)))
    bodies = [
        f"<</Type/Catalog/Pages 2 0 R{catalog}>>",
        f"<</Type/Pages/Count {len(pages)}/Kids[{kids}]>>",
        "<</Type/Font/Subtype/Type1/BaseFont/Helvetica>>",
        *objects,
    ]
    for drawing in pages:
        if isinstance(drawing, str):
            lines = "".join(f"({line})' " for line in drawing.splitlines())
            drawing = f"BT/F {size} Tf {size * 1.2} TL 40 760 Td{lines}ET".encode()
        bodies.append(
            f"<</Type/Page/Parent 2 0 R/MediaBox[0 0 612 792]/Contents {len(bodies) + 2} 0 R"
            f"/Resources<</Font<</F 3 0 R>>/XObject<</I 4 0 R>>>>{page}>>"
        )
        bodies.append(stream(drawing))
    data, table = bytearray(b"%PDF-1.7\n"), "0000000000 65535 f \n"
    for number, body in enumerate(bodies, 1):
        table += f"{len(data):010} 00000 n \n"
        data += b"%d 0 obj\n%s\nendobj\n" % (number, body.encode() if type(body) is str else body)
    count = len(bodies) + 1
    end = f"xref\n0 {count}\n{table}trailer<</Size {count}/Root 1 0 R{trailer}>>\nstartxref\n"
    return bytes(data) + f"{end}{len(data)}\n%%EOF".encode()


def links(*targets):
    items = "".join(
        f'<Relationship Id="r{number}" Type="{OFFICE}/{kind}" Target="{target}"/>'
        for number, (kind, target) in enumerate(targets)
    )
    space = "http://schemas.openxmlformats.org/package/2006/relationships"
    return f'<Relationships xmlns="{space}">{items}</Relationships>'


def office(main, main_type, parts, **part_types):
    overrides = {main: main_type, **part_types}.items()
    types = (
        '<Types xmlns="http://schemas.openxmlformats.org/package/2006/content-types">'
        '<Default Extension="xml" ContentType="application/xml"/><Default Extension="rels" '
        'ContentType="application/vnd.openxmlformats-package.relationships+xml"/>'
        + "".join(f'<Override PartName="/{name}" ContentType="{of}"/>' for name, of in overrides)
        + "</Types>"
    )
    top = {"[Content_Types].xml": types, "_rels/.rels": links(("officeDocument", main))}
    return zipped(top | parts)


def paragraph(*runs):
    return "<w:p>" + "".join(f"<w:r><w:t>{run}</w:t></w:r>" for run in runs) + "</w:p>"


def docx(body, related=(), kind=OFFICE_TYPE + "wordprocessingml.document"):
    """`related` lists the kind, name and bytes of further parts."""
    parts = {f"word/{name}": data for _, name, data in related}
    parts["word/document.xml"] = f"<w:document {WORD}><w:body>{body}</w:body></w:document>"
    parts["word/_rels/document.xml.rels"] = links(*(part[:2] for part in related))
    return office("word/document.xml", f"{kind}.main+xml", parts)


def worksheet(rows):
    """A workbook whose one sheet has this markup for its rows."""
    with zipfile.ZipFile(io.BytesIO(xlsx([]))) as archive:
        parts = {name: archive.read(name).decode() for name in archive.namelist()}
    return zipped({name: re.sub("(?<=<sheetData>)", rows, xml) for name, xml in parts.items()})


def xlsx(rows, number_format="General"):
    strings = {}

    def cell(value):
        if isinstance(value, str):
            return f'<c t="s"><v>{strings.setdefault(value, len(strings))}</v></c>'
        return f'<c s="1"><v>{value}</v></c>'

    data = "".join(f"<row>{''.join(map(cell, row))}</row>" for row in rows)
    shared = "".join(f"<si><t>{escape(text)}</t></si>" for text in strings)
    kinds = ("worksheet", "sharedStrings", "styles")
    parts = {
        "xl/workbook.xml": f'<workbook {SHEET} xmlns:r="{OFFICE}"><sheets>'
        '<sheet name="Data" sheetId="1" r:id="r0"/></sheets></workbook>',
        "xl/_rels/workbook.xml.rels": links(*((kind, f"{kind}.xml") for kind in kinds)),
        "xl/worksheet.xml": f"<worksheet {SHEET}><sheetData>{data}</sheetData></worksheet>",
        "xl/sharedStrings.xml": f"<sst {SHEET}>{shared}</sst>",
        "xl/styles.xml": f"<styleSheet {SHEET}><numFmts><numFmt numFmtId='164' "
        f"formatCode='{number_format}'/></numFmts><cellXfs><xf numFmtId='0'/>"
        "<xf numFmtId='164'/></cellXfs></styleSheet>",
    }
    types = {f"xl/{kind}.xml": f"{OFFICE_TYPE}spreadsheetml.{kind}+xml" for kind in kinds}
    return office("xl/workbook.xml", f"{OFFICE_TYPE}spreadsheetml.sheet.main+xml", parts, **types)
