"""Media types: their usual extensions, and the family of formats that each belongs to."""

UNKNOWN = "application/octet-stream"
TEXT = "text/plain"
HTML = "text/html"
XHTML = "application/xhtml+xml"
XML = "application/xml"
SVG = "image/svg+xml"
PDF = "application/pdf"
RTF = "application/rtf"
EPUB = "application/epub+zip"
MAIL = "message/rfc822"
MBOX = "application/mbox"
MSG = "application/vnd.ms-outlook"
DOC = "application/msword"
XLS = "application/vnd.ms-excel"
PPT = "application/vnd.ms-powerpoint"
OLE = "application/x-ole-storage"
ZIP = "application/zip"
TAR = "application/x-tar"
GZIP = "application/gzip"
BZIP2 = "application/x-bzip2"
XZ = "application/x-xz"
OOXML = "application/vnd.openxmlformats-officedocument."
ODF = "application/vnd.oasis.opendocument."
SEVEN_ZIP = "application/x-7z-compressed"
RAR = "application/vnd.rar"
EMLX = "message/x-emlx"
PST = "application/vnd.ms-outlook-pst"
TNEF = "application/vnd.ms-tnef"
PKCS7 = "application/pkcs7-mime"
XPS = "application/vnd.ms-xpsdocument"
MARKDOWN = "text/markdown"
NOTEBOOK = "application/x-ipynb+json"
VISIO = "application/vnd.ms-visio."
XLSB = XLS + ".sheet.binary.macroenabled.12"

# Media type -> its family, and its extensions.
_READABLE = {
    TEXT: ("text", "txt text log"),
    "text/csv": ("text", "csv"),
    "text/tab-separated-values": ("text", "tsv"),
    MARKDOWN: ("text", "md markdown mdx rmd qmd"),
    "text/calendar": ("text", "ics"),
    "application/json": ("text", "json"),
    "application/yaml": ("text", "yaml yml"),
    HTML: ("html", "html htm shtml"),
    XHTML: ("html", "xhtml"),
    XML: ("xml", "xml xsd xsl xslt rss atom kml gpx"),
    SVG: ("xml", "svg"),
    PDF: ("pdf", "pdf"),
    RTF: ("rtf", "rtf"),
    EPUB: ("epub", "epub"),
    MAIL: ("mail", "eml mht mhtml"),
    MBOX: ("mail", "mbox"),
    MSG: ("outlook", "msg oft"),
    EMLX: ("mail", "emlx"),
    PST: ("pst", "pst ost"),
    TNEF: ("tnef", "tnef"),
    PKCS7: ("signed", "p7m"),
    XPS: ("xps", "xps oxps"),
    NOTEBOOK: ("notebook", "ipynb"),
    VISIO + "drawing": ("visio", "vsdx"),
    VISIO + "drawing.macroenabled.12": ("visio", "vsdm"),
    VISIO + "template": ("visio", "vstx"),
    VISIO + "template.macroenabled.12": ("visio", "vstm"),
    DOC: ("ole", "doc dot"),
    XLS: ("ole", "xls xlt xla"),
    PPT: ("ole", "ppt pps pot"),
    OLE: ("embedded", ""),
    XLSB: ("ooxml", "xlsb"),
    OOXML + "wordprocessingml.document": ("ooxml", "docx"),
    OOXML + "wordprocessingml.template": ("ooxml", "dotx"),
    "application/vnd.ms-word.document.macroenabled.12": ("ooxml", "docm"),
    "application/vnd.ms-word.template.macroenabled.12": ("ooxml", "dotm"),
    OOXML + "spreadsheetml.sheet": ("ooxml", "xlsx"),
    OOXML + "spreadsheetml.template": ("ooxml", "xltx"),
    XLS + ".sheet.macroenabled.12": ("ooxml", "xlsm"),
    XLS + ".template.macroenabled.12": ("ooxml", "xltm"),
    XLS + ".addin.macroenabled.12": ("ooxml", "xlam"),
    OOXML + "presentationml.presentation": ("ooxml", "pptx"),
    OOXML + "presentationml.slideshow": ("ooxml", "ppsx"),
    OOXML + "presentationml.template": ("ooxml", "potx"),
    OOXML + "presentationml.slide": ("ooxml", "sldx"),
    PPT + ".presentation.macroenabled.12": ("ooxml", "pptm"),
    PPT + ".slideshow.macroenabled.12": ("ooxml", "ppsm"),
    PPT + ".template.macroenabled.12": ("ooxml", "potm"),
    ODF + "text": ("odf", "odt fodt"),
    ODF + "text-template": ("odf", "ott"),
    ODF + "text-master": ("odf", "odm"),
    ODF + "text-web": ("odf", "oth"),
    ODF + "spreadsheet": ("odf", "ods fods"),
    ODF + "spreadsheet-template": ("odf", "ots"),
    ODF + "presentation": ("odf", "odp fodp"),
    ODF + "presentation-template": ("odf", "otp"),
    ODF + "graphics": ("odf", "odg fodg"),
    ODF + "graphics-template": ("odf", "otg"),
    ODF + "chart": ("odf", "odc"),
    ODF + "formula": ("odf", "odf"),
    ZIP: ("archive", "zip"),
    SEVEN_ZIP: ("system_archive", "7z"),
    RAR: ("system_archive", "rar"),
    TAR: ("archive", "tar"),
    GZIP: ("archive", "gz tgz"),
    BZIP2: ("archive", "bz2 tbz2"),
    XZ: ("archive", "xz txz"),
}
# These hold text that only Tika can read, so leaving it out deserves a warning.
_FOR_TIKA = {
    "application/vnd.visio": "vsd",
    "application/x-mspublisher": "pub",
    "application/vnd.ms-project": "mpp",
    "application/vnd.ms-works": "wps",
    "application/onenote": "one",
    "application/vnd.ms-htmlhelp": "chm",
    "application/x-msaccess": "mdb accdb",
    "application/x-dbf": "dbf",
    "image/vnd.dwg": "dwg",
    "application/vnd.wordperfect": "wpd",
    "application/x-quattro-pro": "qpw",
    "application/vnd.apple.pages": "pages",
    "application/vnd.apple.numbers": "numbers",
    "application/vnd.apple.keynote": "key",
    "application/x-hwp": "hwp",
    "application/zstd": "zst",
    "application/x-compress": "z",
    "application/x-cpio": "cpio",
}
_WITHOUT_TEXT = {
    "application/java-archive": "jar war ear",
    "image/webp": "webp",
    "image/heic": "heic heif",
    "image/avif": "avif",
    "image/emf": "emf",
    "image/wmf": "wmf",
}

FAMILIES = {media_type: name for media_type, (name, _) in _READABLE.items()}
FOR_TIKA = frozenset(_FOR_TIKA)
OCR_IMAGES = frozenset(f"image/{name}" for name in ("png", "jpeg", "tiff", "gif", "bmp", "webp"))
EXTENSIONS = {
    extension: media_type
    for table in ({key: row[1] for key, row in _READABLE.items()}, _FOR_TIKA, _WITHOUT_TEXT)
    for media_type, extensions in table.items()
    for extension in extensions.split()
}


def by_name(name: str) -> str:
    _, dot, extension = name.lower().rpartition(".")
    if not dot:
        return UNKNOWN
    if extension in EXTENSIONS:
        return EXTENSIONS[extension]
    import mimetypes

    # `guess_type` would also read this machine's tables, which differ from the next one's.
    return mimetypes.types_map.get(f".{extension}", UNKNOWN)


def wildcard(media_type: str) -> str:
    return media_type.partition("/")[0] + "/*"


def family(media_type: str) -> str | None:
    """Such as "text", "mail" or "archive", for a type that the core or esx-formats reads."""
    return FAMILIES.get(media_type) or ("text" if media_type.startswith("text/") else None)


def is_media(media_type: str) -> bool:
    holds_text = media_type == SVG or media_type in FOR_TIKA
    return media_type.startswith(("image/", "audio/", "video/", "font/")) and not holds_text
