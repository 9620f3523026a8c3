"""The zipped XML parts of an Office, OpenDocument or EPUB file."""

import posixpath
from collections.abc import Iterator
from contextlib import contextmanager
from typing import IO
from urllib.parse import unquote

import esx
from esx.formats import (
    File,
    StopReading,
    TextCollector,
    types,
)
from esx_formats.archive import read_entry
from esx_formats.elements import Element, local_name

# For the parts that are parsed whole: metadata, styles and lists of other parts.
_LARGEST_TREE = 32 * 2**20
_PLAUSIBLE_RATIO = 100
_PROPERTIES = {
    "title": ("title",),
    "author": ("initial-creator", "creator"),
    "date": ("modified", "date", "created", "creation-date"),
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

    @contextmanager
    def open(self, name: str) -> Iterator[IO[bytes]]:
        entry = self.entries[name]
        # A huge sheet is simply read up to the cap. A part that is compressed this well is
        # probably an archive bomb, so its declared size is checked before it is opened.
        suspect = entry.file_size > _PLAUSIBLE_RATIO * entry.compress_size
        if suspect and not self.out.limits.allows(size=entry.file_size):
            raise StopReading
        with self.file.zip.open(entry) as part:
            yield self.out.limits.metered(part)

    def tree(self, name: str | None) -> Element:
        """A small part's root, or an empty element if it is missing or broken."""
        root = None
        if name in self.entries and (size := self.entries[name].file_size):
            with self.open(name) as part:
                root = esx.parse_xml(part.read(min(size, _LARGEST_TREE)), recover=True)
        return esx.parse_xml(b"<missing/>") if root is None else root

    def embedded(self, name: str) -> None:
        self._name(name)
        read_entry(self.file, self.entries[name], self.out)

    def _name(self, name: str) -> None:
        # As for attachments and the members of archives, and as FSCrawler's users are used to.
        self.out.write(posixpath.basename(self.entries[name].filename))

    def picture(self, name: str) -> None:
        if types.by_name(name) in types.OCR_IMAGES:
            self.out.traits.add("scan")
            if self.out.job.extract.ocr is True:
                return self.embedded(name)
        return self._name(name)


def describe(file: File, metadata: Element, keywords: str | None = None) -> None:
    """Take Dublin Core properties, and their kin, from the children of an element."""
    found: dict[str, list[str]] = {}
    for child in metadata.iterdescendants("{*}*"):
        if child.text and child.text.strip():
            found.setdefault(local_name(child), []).append(child.text)
    for key, names in _PROPERTIES.items():
        if key == "keywords" and keywords:
            names = (keywords,)
        if values := next(filter(None, map(found.get, names)), None):
            file.describe(
                **{key: ", ".join(values if key in ("author", "keywords") else values[:1])}
            )
