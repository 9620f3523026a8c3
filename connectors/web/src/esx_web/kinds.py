"""Which URLs and media types are pages, which are documents, and which are neither."""

import re

from esx import origin_of

HTML = ("text/html", "application/xhtml+xml")

_DOCUMENT_EXTENSIONS = (
    "pdf rtf epub doc docx docm dot dotx xls xlsx xlsm xlsb ppt pptx pptm pps ppsx odt ods odp odg"
)
# Not js: /tags/node.js is a page.
_ASSET_EXTENSIONS = (
    "css mjs wasm webmanifest woff woff2 ttf otf eot ico png jpg jpeg gif webp avif svg bmp tif"
    " tiff heic mp3 m4a wav ogg flac mp4 m4v mov avi mkv webm wmv mpg mpeg zip gz tgz bz2 xz zst"
    " 7z rar tar iso exe msi dmg deb rpm apk jar whl"
)
_NAMES_A_DOCUMENT = rf"(?i)\.(?:{_DOCUMENT_EXTENSIONS.replace(' ', '|')})(?:[/?&;]|$)"
# A script that hands out files, and something that says which: /download alone is a page.
_HANDS_OUT_A_FILE = (
    r"(?i)[/_=-](?:(?:download|attachment|get[-_]?(?:file|doc)|show[-_]?(?:file|doc)|bitstream)"
    r"[\w.]*|dl|pdf|files?|(?:file|doc|document)\.\w+)(?:/?[?&]|/[\w-]*\d)"
    r"|/(?:\d+/download|pdf)/?$|[?&](?:download=|\w+=(?:pdf|download)(?:&|$))"
)
_ASSETS = frozenset(_ASSET_EXTENSIONS.split())
_MEDIA = ("image/", "audio/", "video/", "font/", "multipart/")
_FOR_MACHINES = ("/css", "script", "json", "/xml", "+xml", "/event-stream", "/wasm")


def may_be_document(url: str) -> bool:
    """By the URL alone, since asking the server about every link would leave the scope."""
    rest = url[len(origin_of(url)) :]
    return bool(re.search(_NAMES_A_DOCUMENT, rest) or re.search(_HANDS_OUT_A_FILE, rest))


def is_asset(path: str) -> bool:
    # A wiki's File:Photo.jpg is a page about the photo.
    return path.rpartition(".")[2].lower() in _ASSETS and ":" not in path.rpartition("/")[2]


def is_page(data: bytes, content_type: str) -> bool:
    """Scripts send PDFs as text/html, so the header alone is not believed."""
    claimed = content_type.partition(";")[0].strip().lower()
    return claimed in HTML and data[:1024].lstrip(b"\xef\xbb\xbf \t\r\n")[:1] == b"<"


def is_readable(media_type: str) -> bool:
    """Vague types pass, since servers give them to documents all the time."""
    return media_type in HTML or not (
        media_type.startswith(_MEDIA) or media_type.endswith(_FOR_MACHINES)
    )


def unwanted(media_type: str) -> str:
    return f"{media_type} is neither a page nor a document"
