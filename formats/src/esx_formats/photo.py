"""What a photo says of itself: date, place, camera, caption and keywords (Exif, IPTC and XMP)."""

import io
import logging
import re
from collections.abc import Iterator
from contextlib import suppress
from errno import EINVAL
from typing import IO, Any

import esx
from esx import hookimpl
from esx.formats import File

# Metadata comes before the pixels, or in the newer formats and TIFF perhaps after them.
_SEARCHED = 256 * 1024
_TIFF = rb"II\*\0\x08\0\0\0|MM\0\*\0\0\0\x08"
_XMP = {
    "title": "title", "description": "description", "creator": "author", "subject": "keywords",
    "DateTimeOriginal": "date", "DateCreated": "date", "CreateDate": "date", "Headline": "title",
    "Location": "place", "City": "place", "State": "place", "Country": "place",
    "PersonInImage": "keywords",
}  # fmt: skip
_IPTC = {
    5: "title", 25: "keywords", 80: "author", 90: "place", 92: "place", 95: "place",
    101: "place", 105: "title", 120: "description",
}  # fmt: skip
_EXIF = {
    "Image XPTitle": "title", "Image XPKeywords": "keywords", "Image XPComment": "description",
    "Image XPAuthor": "author", "Image Artist": "author", "Image ImageDescription": "description",
}  # fmt: skip
_TAKEN = ("EXIF DateTimeOriginal", "EXIF DateTimeDigitized", "Image DateTime")
_LABELS = {"title": "", "description": "", "keywords": "Keywords: ", "place": "Place: "}
_LABELS |= {"position": "Position: ", "camera": "Camera: "}

_Facts = Iterator[tuple[str, str]]


@hookimpl
def parse(content: File) -> None:
    """Passes the file on afterwards, since OCR or a plugin may read the picture itself."""
    # Inside an archive only the start is at hand, and unpacking the rest would cost too much.
    stream = content.rewound() if content.stream.seekable() else io.BytesIO(content.head)
    data = stream.read(_SEARCHED)
    if content.media_type not in ("image/jpeg", "image/png") and len(data) == _SEARCHED:
        stream.seek(max(stream.seek(0, io.SEEK_END) - _SEARCHED, _SEARCHED))
        data += stream.read()
    found: dict[str, dict[str, None]] = {}
    for key, value in (*_xmp(data), *_iptc(data), *_exif(data, stream)):
        if value := value.strip("\0 \t\r\n"):
            found.setdefault(key, {})[value] = None
    stream.seek(0)
    first = {key: next(iter(found[key])) for key in ("title", "author") if key in found}
    dates = [*found.get("taken", ()), *found.get("date", ()), None]
    content.describe(**first, date=dates[0], keywords=", ".join(found.get("keywords", ())))
    for key, label in _LABELS.items():
        if key in found:
            content.collector.write(label + ", ".join(found[key]))


def _xmp(data: bytes) -> _Facts:
    packet = b"".join(data.partition(b"<rdf:RDF")[1:]).partition(b"</rdf:RDF>")[0]
    if not packet or (root := esx.parse_xml(packet + b"</rdf:RDF>", recover=True)) is None:
        return
    for node in root.iterfind("{*}Description"):
        for name, value in node.items():
            if key := _XMP.get(name.rpartition("}")[2]):
                yield key, value
        for child in node.iterchildren("{*}*"):
            if key := _XMP.get(child.tag.rpartition("}")[2]):
                yield from ((key, text) for text in child.itertext())


def _iptc(data: bytes) -> _Facts:
    block = re.search(rb"(?s)8BIM\x04\x04.{2,258}?(?=\x1c[\x01\x02])", data)
    at = block.end() if block else len(data)
    while len(header := data[at : at + 5]) == 5 and header[0] == 0x1C:
        at += 5 + (size := int.from_bytes(header[3:]))
        if header[1] == 2 and header[2] in _IPTC:
            yield _IPTC[header[2]], esx.decode_text(data[at - size : at])


def _exif(data: bytes, stream: IO[bytes]) -> _Facts:
    # Exif is a small TIFF file. exifread finds it in some containers, but not in every HEIC.
    is_tiff = data.startswith((b"II", b"MM"))
    if not is_tiff and (found := re.search(_TIFF, data)):
        stream = io.BytesIO(data[found.start() :])
    elif not is_tiff and not re.search(b"Exif|EXIF|eXIf", data):
        return
    import exifread

    logging.getLogger("exifread").setLevel(logging.CRITICAL)
    try:
        tags = exifread.process_file(stream, details=False, extract_thumbnail=False)  # type: ignore[arg-type]
    except Exception as error:
        if isinstance(error, MemoryError) or getattr(error, "errno", None) not in (None, EINVAL):
            raise
        return  # Editors often damage it, and the picture is none the worse.
    for name, key in _EXIF.items():
        text = _text(tags.get(name))
        yield from ((key, each) for each in (text.split(";") if key == "keywords" else [text]))
    make, model = _text(tags.get("Image Make")), _text(tags.get("Image Model"))
    yield "camera", model if make.partition(" ")[0].lower() in model.lower() else f"{make} {model}"
    for name in _TAKEN:
        if taken := re.match(r"([12]\d{3}):(\d\d):(\d\d) ([\d:]{8})", _text(tags.get(name))):
            zone = _text(tags.get("EXIF OffsetTimeOriginal"))
            zone = zone if re.fullmatch(r"[+-]\d\d:\d\d", zone) else ""
            yield "taken", "{}-{}-{}T{}".format(*taken.groups()) + zone
    with suppress(KeyError, ValueError, TypeError, ZeroDivisionError):
        position = _degrees(tags, "Latitude"), _degrees(tags, "Longitude")
        # A camera that has found no satellite writes zeros.
        yield "position", "{:.5f}, {:.5f}".format(*position) if any(position) else ""


def _text(tag: Any) -> str:
    value = getattr(tag, "values", "")
    if isinstance(value, list):
        # Windows stores its fields as a list of bytes.
        is_bytes = all(isinstance(each, int) and 0 <= each < 256 for each in value)
        value = bytes(value).decode("utf-16-le", "replace") if is_bytes else ""
    return (esx.decode_text(value) if isinstance(value, bytes) else str(value)).strip("\0 ")


def _degrees(tags: dict[str, Any], axis: str) -> float:
    degrees, minutes, seconds = map(float, tags[f"GPS GPS{axis}"].values)
    sign = -1 if _text(tags.get(f"GPS GPS{axis}Ref")) in ("S", "W") else 1
    return sign * (degrees + minutes / 60 + seconds / 3600)
