"""The zipped XML parts of an Office, OpenDocument or EPUB file."""

import posixpath
from collections.abc import Iterable
from contextlib import suppress
from typing import IO, Any
from urllib.parse import unquote

import esx
from esx.formats import (
    File,
    StopReading,
    TextCollector,
    Unreadable,
    types,
)
from esx_formats.archive import open_entry, read_entry
from esx_formats.metafiles import read_metafile
from esx_formats.tags import stretches

Element = Any

# For the parts that are parsed whole: metadata, styles and lists of other parts.
_LARGEST_TREE = 32 * 2**20
_SMALL = 2**19
_PLAUSIBLE_RATIO = 100
_PROPERTIES = {
    "title": ("title",),
    "author": ("initial-creator", "creator"),
    "date": ("modified", "date", "created", "creation-date"),
    "created": ("created", "creation-date"),
    "description": ("description",),
    "keywords": ("keywords", "keyword"),
    "language": ("language",),
}


class Package:
    """Finds and opens parts by name, and counts what they unpack to against the limits."""

    def __init__(self, file: File, out: TextCollector) -> None:
        self.file = file
        self.out = out
        # Part names are not case-sensitive, and some writers use backslashes.
        self.entries = {
            entry.filename.replace("\\", "/").lower(): entry for entry in file.zip.infolist()
        }

    def resolve(self, source: str, target: str) -> str | None:
        """The name of the part that a link in `source` leads to, if there is one."""
        path = target.replace("\\", "/")
        if not path.startswith("/"):
            path = f"/{source.rpartition('/')[0]}/{path}"
        name = posixpath.normpath(path).lstrip("/").lower()
        if name not in self.entries:
            name = unquote(name).lower()
        return name if name in self.entries else None

    def open(self, name: str) -> IO[bytes]:
        entry = self.entries[name]
        # A huge sheet is simply read up to the cap. A part that is compressed this well is
        # probably an archive bomb, so its declared size is checked before it is opened.
        suspect = entry.file_size > _PLAUSIBLE_RATIO * entry.compress_size
        if suspect and not self.out.limits.allows(size=entry.file_size):
            raise StopReading
        if entry.file_size > _SMALL:
            return self.out.limits.metered(open_entry(self.file, entry))
        # No more than the declared size is unpacked.
        self.out.limits.count_bytes(entry.file_size)
        return open_entry(self.file, entry, _SMALL)

    def tree(self, name: str | None) -> Element:
        """A small part's root, or an empty element if it is missing or broken."""
        root = None
        if name in self.entries and (size := self.entries[name].file_size):
            with self.open(name) as part:
                root = esx.parse_xml(part.read(min(size, _LARGEST_TREE)), recover=True)
        return esx.parse_xml(b"<missing/>") if root is None else root

    def whole_tree(self, name: str) -> Element:
        """The root of a part that holds text, whose loss must not go unnoticed."""
        if self.entries[name].file_size > _LARGEST_TREE:
            raise Unreadable(f"one of its pages is larger than {_LARGEST_TREE >> 20} MB")
        with self.open(name) as part:
            return esx.parse_xml(part.read(self.entries[name].file_size))

    def markup(self, name: str | None) -> str:
        """A small part's XML, as far as it goes, for `tags` to search."""
        pieces, size = [], 0
        if name in self.entries:
            with self.open(name) as part, suppress(Unreadable):
                for stretch in stretches(part):
                    pieces.append(stretch)
                    if (size := size + len(stretch)) > _LARGEST_TREE:
                        break
        return "".join(pieces)

    def embedded(self, name: str) -> None:
        self._name(name)
        entry = self.entries[name]
        read_entry(self.file, entry, self.out, posixpath.basename(entry.filename))

    def _name(self, name: str) -> None:
        # As for attachments and the members of archives, and as FSCrawler's users are used to.
        self.out.write(posixpath.basename(self.entries[name].filename))

    def picture(self, name: str) -> None:
        if types.by_name(name) in types.OCR_IMAGES:
            self.out.traits.add("scan")
            if self.out.job.extract.ocr is True:
                return self.embedded(name)
        self._name(name)
        if name.endswith((".emf", ".wmf")):
            with self.open(name) as stream:
                read_metafile(stream.read(self.entries[name].file_size), self.out)
        return None


def local_name(element: Element) -> str:
    return str(element.tag).rpartition("}")[2]


def describe(file: File, metadata: Element, keywords: str | None = None) -> None:
    """Take Dublin Core properties, and their kin, from the children of an element."""
    children = metadata.iterdescendants("{*}*")
    describe_by_names(file, ((local_name(child), child.text) for child in children), keywords)


def describe_by_names(
    file: File, properties: Iterable[tuple[str, str | None]], keywords: str | None = None
) -> None:
    found: dict[str, list[str]] = {}
    for name, text in properties:
        if text and text.strip():
            found.setdefault(name, []).append(text)
    for key, names in _PROPERTIES.items():
        if key == "keywords" and keywords:
            names = (keywords,)
        if values := next(filter(None, map(found.get, names)), None):
            file.describe(
                **{key: ", ".join(values if key in ("author", "keywords") else values[:1])}
            )
