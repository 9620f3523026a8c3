"""Tell a file's type from its first bytes. Its name and HTTP header only break ties."""

import re

from esx.formats import types
from esx.formats.file import File
from esx.formats.text import decode_text, is_text, with_plain_line_ends

# Only what esx reads, or meets all the time. chardet names the rest, but is slow to load.
_SIGNATURES = {
    b"%PDF-1.": types.PDF,
    b"%PDF-2.": types.PDF,
    b"PK\x03\x04": types.ZIP,
    b"PK\x05\x06": types.ZIP,
    b"\xd0\xcf\x11\xe0\xa1\xb1\x1a\xe1": types.OLE,
    b"\x1f\x8b\x08": types.GZIP,
    b"\xfd7zXZ\0": types.XZ,
    b"\x89PNG": "image/png",
    b"\xff\xd8\xff": "image/jpeg",
    b"II*\0": "image/tiff",
    b"MM\0*": "image/tiff",
    b"\x78\x9f\x3e\x22": types.TNEF,
    b"7z\xbc\xaf\x27\x1c": types.SEVEN_ZIP,
    b"Rar!\x1a\x07": types.RAR,
    b"!BDN": types.PST,
    b"\xd7\xcd\xc6\x9a": "image/wmf",
    b"\1\0\x09\0\0\3": "image/wmf",
    b"%!PS": "application/postscript",
    # These begin as a TrueType font does.
    b"\0\1\0\0Standard Jet DB": "application/x-msaccess",
    b"\0\1\0\0Standard ACE DB": "application/x-msaccess",
}
_PREFIXES = tuple(_SIGNATURES)
# Signatures that have variable bytes before or among them.
_PATTERNS = {
    rb"AC10[0-3]\d\0": "image/vnd.dwg",
    rb"\x01\0\0\0.{36} EMF": "image/emf",
    rb"....ftyp(?:hei[cxms]|mif1)": "image/heic",
    rb"....ftypavif": "image/avif",
    rb"0.{1,5}\x06\x09\x2a\x86\x48\x86\xf7\x0d\x01\x07[\x02\x03]": types.PKCS7,
}
_ANY_PATTERN = b"(?s)(" + b")|(".join(_PATTERNS) + b")"
_OLE_STREAMS = {
    "worddocument": types.DOC,
    "workbook": types.XLS,
    "book": types.XLS,
    "powerpoint document": types.PPT,
    "__properties_version1.0": types.MSG,
}
_ODF_TYPE = r":mimetype\s*=\s*[\"'](application/vnd\.oasis\.opendocument\.[^\"']+)"
_PROLOG = (
    r"(?is)(?:\s+|<\?(?!php\b).*?\?>|<!--.*?-->|<!doctype\s+(?!html)[^\[>]*(?:\[.*?\]\s*)?>)*+"
)
_TEXTUAL = ("text", "html", "xml", "rtf", "mail", "notebook")
_ZIPPED = ("ooxml", "odf", "epub", "visio", "xps")
_LONGEST_TYPE = 255
_HTML_ROOTS = frozenset({"!doctype", "html", "head", "body", "meta", "frameset"})
# Programs that are written in elements. As a page, one would lose its scripts and attributes.
_TEMPLATES = (
    ".vue", ".svelte", ".astro", ".jsx", ".tsx", ".razor", ".cshtml", ".erb", ".ejs", ".hbs",
    ".handlebars", ".mustache", ".jinja", ".jinja2", ".j2", ".njk", ".twig", ".liquid",
)  # fmt: skip
# A paragraph outside any element, as after the logo of a README.
_PROSE = r">[ \t]*+\n\s*\n[^<\s]"
_NOTEBOOK = r'\{\s*"cells":\s*\[\s*\{\s*"(?:cell_type|attachments)"'
_HEADER_BLOCK = r"(?:[!-9;-~]+:.*\n(?:[ \t].*\n)*+)++"
_MULTIPART = r"(?im)^content-type:\s*multipart/"
# What servers put before the sender's own headers may be longer than all that is looked at.
_MAIL_HEADERS = (
    r"(?im)^(from|to|subject|date|received|message-id|mime-version|return-path|delivered-to"
    r"|authentication-results|arc-seal|dkim-signature):"
)


def detect(file: File) -> str:
    head = file.head
    if head.startswith(_PREFIXES):
        found = next(value for key, value in _SIGNATURES.items() if head.startswith(key))
        return _container(file, found) if found in (types.ZIP, types.OLE) else found
    if head[257:263] in (b"ustar\0", b"ustar "):
        return types.TAR
    if head.startswith(b"BZh") and head[4:10] == b"1AY&SY":
        return types.BZIP2
    if match := re.match(_ANY_PATTERN, head):
        return list(_PATTERNS.values())[(match.lastindex or 1) - 1]
    named = types.by_name(file.label)
    if not head:
        return types.TEXT if named == types.UNKNOWN else named
    if b"%PDF-" in head[:1024] and re.match(rb"(?s).{0,1024}%PDF-\d\.\d\s.{0,64}\d obj", head):
        return types.PDF
    if is_text(head):
        return _text(file, named)
    import chardet

    found = chardet.detect(head)["mime_type"] or types.UNKNOWN
    if found.startswith("text/") or found == types.XML:
        return _text(file, named)
    if found != types.UNKNOWN:
        # A few bytes can match a font's or an icon's short signature by chance.
        return named if named in types.FOR_TIKA and types.is_media(found) else found
    if types.family(named) == "text" and (file.charset or file.collector.job.extract.encoding):
        # In UTF-16, the letters of many scripts look like control characters.
        wide = decode_text(head, file.charset, file.collector.job.extract.encoding)
        if is_text(wide.encode(errors="replace")):
            return _text(file, named)
    # A crash often leaves NULs in a log.
    if types.family(named) == "text" and (rest := head.replace(b"\0", b"")) and is_text(rest):
        return _text(file, named)
    # Unknown bytes that are named like a document go to its reader, which warns of the damage.
    claimed = file.claimed_type if named == types.UNKNOWN and file.claimed_type else named
    return types.UNKNOWN if types.family(claimed) in _TEXTUAL else claimed


def _container(file: File, generic: str) -> str:
    named = types.by_name(file.label)
    try:
        found = _zip(file) if generic == types.ZIP else _ole(file)
    except ImportError:
        found = None
    except Exception as error:
        if not file.stream.seekable() or isinstance(error, MemoryError):
            raise
        # Its reader meets the same fault, and reports it.
        found = None
    if found:
        return found
    plausible = named in types.FOR_TIKA or named == "application/java-archive"
    if generic == types.OLE:
        return named if plausible or types.family(named) in ("ooxml", "ole", "outlook") else generic
    damaged = "zip" not in vars(file) and types.family(named) in _ZIPPED
    return named if plausible or damaged else generic


def _zip(file: File) -> str | None:
    names = file.zip.NameToInfo
    if "mimetype" in names:
        with file.zip.open("mimetype") as part:
            declared = part.read(100).decode("ascii", "ignore").strip()
        if declared in types.FAMILIES:
            return declared
    if "[Content_Types].xml" in names:
        with file.zip.open("[Content_Types].xml") as part:
            # The types are ASCII, so dropping the NULs is all that a wide encoding needs.
            listed = part.read(2**20).replace(b"\0", b"").decode("latin-1").lower()
        if "&#" in listed:
            from html import unescape

            listed = unescape(listed).lower()
        for ending in re.finditer(r"\.main(?:\+xml)?[\"']", listed):
            before = listed[max(ending.start() - _LONGEST_TYPE, 0) : ending.start()]
            stem = before[before.rfind("application/") :]
            stem = stem.replace("macroenabledtemplate", "macroenabled")
            for candidate in (stem, f"{stem}.12"):
                if candidate in types.FAMILIES or candidate in types.FOR_TIKA:
                    return str(candidate)
        if "xps-fixeddocumentsequence" in listed:
            return types.XPS
    if "META-INF/container.xml" in names:
        return types.EPUB
    if "content.xml" in names and "META-INF/manifest.xml" in names:
        return types.ODF + "text"
    return None


def _ole(file: File) -> str | None:
    names = {entry.name.lower() for entry in file.ole.root.kids}
    return next((value for key, value in _OLE_STREAMS.items() if key in names), None)


def _text(file: File, named: str) -> str:
    # Markup and headers are ASCII, so only wide encodings matter here.
    start = file.head[:4096].replace(b"\0", b"").lstrip(b"\xef\xbb\xbf\xff\xfe \t\r\n")
    text = with_plain_line_ends(start.decode("latin-1"))
    claimed = file.claimed_type if types.family(file.claimed_type) else named
    if text.startswith("{\\rtf"):
        return types.RTF
    is_source = claimed == named and file.label.lower().endswith(_TEMPLATES)
    if text.startswith("<") and not is_source and (found := _markup(text, claimed)):
        return found
    if text.startswith("From ") and _is_mail(text.partition("\n")[2], claimed):
        return types.MBOX
    if ":" in text[:80] and _is_mail(text, claimed):
        return types.MAIL
    if (size := re.match(r"\d+ *\n", text)) and _is_mail(text[size.end() :], claimed):
        return types.EMLX
    if text.startswith("{") and (named == types.NOTEBOOK or re.match(_NOTEBOOK, text)):
        return types.NOTEBOOK
    if types.family(claimed) in ("text", "html"):
        return claimed
    return types.TEXT


def _markup(text: str, claimed: str) -> str | None:
    match = re.match(_PROLOG + r"<(!?[a-z_][\w:.-]*)", text)
    root = match[1].lower() if match else ""
    declared = text.startswith("<?xml")
    if claimed == types.MARKDOWN and root not in ("!doctype", "html"):
        return None  # Markdown may hold any element.
    if root in _HTML_ROOTS and (not declared or root in ("html", "!doctype")):
        return types.XHTML if declared or claimed == types.XHTML else types.HTML
    if root == "svg":
        return types.SVG
    if root.rpartition(":")[2] == "document":
        flat = re.search(_ODF_TYPE, text)
        if flat or root == "office:document":
            return flat[1] if flat and flat[1] in types.FAMILIES else types.ODF + "text"
    if declared or (root and "xmlns" in text[:500] and types.family(claimed) != "html"):
        return types.XML
    if types.family(claimed) == "xml":
        return claimed
    if root and types.family(claimed) in ("ole", "ooxml"):
        return types.HTML  # Sites export any piece of a page under the name of an Office file.
    if root in ("table", "div", "title", "p", "h1") and types.family(claimed) != "text":
        return None if claimed == types.UNKNOWN and re.search(_PROSE, text) else types.HTML
    return None


def _is_mail(text: str, claimed: str) -> bool:
    block = re.match(_HEADER_BLOCK, text)
    names = {name.lower() for name in re.findall(_MAIL_HEADERS, block[0])} if block else set()
    if claimed in (types.MAIL, types.MBOX, types.EMLX):
        return block is not None
    if block and "mime-version" in names and re.search(_MULTIPART, block[0]):
        return True  # A page with its pictures, which many sites export under the name of a doc.
    # A memo or the head of a blog post also has From, To, Subject or Date.
    return len(names) >= 2 and not names <= {"from", "to", "subject", "date"}
