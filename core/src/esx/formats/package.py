"""The zipped XML parts of an Office, OpenDocument or EPUB file."""

import posixpath
from collections.abc import Iterator
from contextlib import contextmanager
from typing import IO
from urllib.parse import unquote

from esx.formats import types
from esx.formats.archive import read_entry
from esx.formats.file import File
from esx.formats.reading import Reading, Stop
from esx.formats.xml import Element, local_name, parse_xml

# For the parts that are parsed whole: metadata, styles and lists of other parts.
_LARGEST_TREE = 32 * 2**20
_HONEST_RATIO = 100
_PROPERTIES = {
    "title": ("title",),
    "author": ("initial-creator", "creator"),
    "date": ("modified", "date", "created", "creation-date"),
    "keywords": ("keywords", "keyword"),
    "language": ("language",),
}


class Package:
    def __init__(self, file: File, out: Reading) -> None:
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
        # A huge sheet is read up to the cap, but no honest part shrinks this much.
        suspect = entry.file_size > _HONEST_RATIO * entry.compress_size
        if suspect and not self.out.expect(size=entry.file_size):
            raise Stop
        with self.file.zip.open(entry) as part:
            yield self.out.metered(part)

    def tree(self, name: str | None) -> Element:
        """A small part's root, or an empty element if it is missing or broken."""
        root = None
        if name in self.entries and (size := self.entries[name].file_size):
            with self.open(name) as part:
                root = parse_xml(part.read(min(size, _LARGEST_TREE)), recover=True)
        return parse_xml(b"<missing/>") if root is None else root

    def embedded(self, name: str) -> None:
        self._name(name)
        read_entry(self.file, self.entries[name], self.out)

    def _name(self, name: str) -> None:
        # As for attachments and the members of archives, and as FSCrawler's users are used to.
        self.out.write(posixpath.basename(self.entries[name].filename))

    def picture(self, name: str) -> None:
        if types.by_name(name) in types.OCR_IMAGES:
            self.out.traits.add("scan")
            if self.out.job.extract.ocr:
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
