"""What travels beside a dump: how to recreate its indices, and how to tell that it is whole."""

import codecs
import hashlib

import msgspec
from msgspec import Struct

from esx import UsageError
from esx.cluster import Index, Json
from esx_reindex.dumps.location import DumpFile
from esx_reindex.templates import Templates

FORMAT = 1


class Checksum:
    """Of a file as it is stored, so that `sha256sum` gives the same."""

    def __init__(self) -> None:
        self.size = 0
        self._hash = hashlib.sha256()

    def add(self, data: bytes | memoryview) -> None:
        self.size += len(data)
        self._hash.update(data)

    @property
    def sha256(self) -> str:
        return self._hash.hexdigest()


class Definition(Struct, omit_defaults=True):
    settings: Json
    mappings: Json
    aliases: Json = {}
    data_stream: bool = False


class Manifest(Struct):
    format: int
    documents: int
    bytes: int
    sha256: str
    indices: dict[str, Definition] = {}
    templates: Templates = {}

    def originals(self) -> list[Index]:
        # With no uuid, none is taken for an index on the target, so that it can be restored into.
        return [
            Index(
                name,
                each.mappings,
                each.settings | {"index.uuid": ""},
                each.aliases,
                name if each.data_stream else None,
            )
            for name, each in self.indices.items()
        ]

    def mismatch(self, found: Checksum) -> str | None:
        if found.size != self.bytes:
            return f"it has {found.size:,} bytes, where its manifest says {self.bytes:,}"
        return None if found.sha256 == self.sha256 else "its checksum is not that in its manifest"


class _Format(Struct):
    format: int


def read_manifest(dump: DumpFile) -> Manifest | None:
    if not (place := dump.manifest):
        return None
    with place.reporting("read"):
        try:
            with place.open() as file:
                text = file.read().removeprefix(codecs.BOM_UTF8)
        except FileNotFoundError:
            if dump.manifest_named:
                raise
            return None
    try:
        if msgspec.json.decode(text, type=_Format).format > FORMAT:
            raise UsageError(f"{place.label} was written by a newer esx. Upgrade to restore it.")
        return msgspec.json.decode(text, type=Manifest)
    except ValueError as error:
        raise UsageError(f"{place.label} is damaged, or not a dump's manifest: {error}.") from None
