"""What travels beside a dump: how to recreate its indices, and how to tell that it is whole."""

import codecs
import hashlib

import msgspec
from msgspec import Struct

from esx import UsageError
from esx.cluster import Index, Json, modern_mappings
from esx_reindex.dumps.location import DumpFile, Place
from esx_reindex.templates import Templates

FORMAT = 1


class Checksum:
    """The same as `sha256sum` gives."""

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
    """`sha256` is of the file as it was stored, and `lines_sha256` of it uncompressed."""

    format: int
    documents: int
    bytes: int
    sha256: str
    lines_sha256: str = ""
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

    def mismatch(self, found: Checksum, lines: Checksum | None) -> str | None:
        if lines and lines.sha256 == self.lines_sha256:
            return None
        if found.size != self.bytes:
            return f"it has {found.size:,} bytes, where its manifest says {self.bytes:,}"
        return None if found.sha256 == self.sha256 else "its checksum is not that in its manifest"


class _Format(Struct):
    format: int


def read_manifest(dump: DumpFile) -> tuple[Manifest, Place] | tuple[None, None]:
    for place in dump.manifests():
        with place.reporting("read"):
            try:
                with place.open() as file:
                    return _decode(file.read().removeprefix(codecs.BOM_UTF8), place), place
            except FileNotFoundError:
                if dump.manifest_named:
                    raise
    return None, None


def _decode(text: bytes, place: Place) -> Manifest:
    try:
        if msgspec.json.decode(text, type=_Format).format > FORMAT:
            raise UsageError(f"{place.label} was written by a newer esx. Upgrade to restore it.")
        manifest = msgspec.json.decode(text, type=Manifest)
        for definition in manifest.indices.values():
            definition.mappings = modern_mappings(definition.mappings)
        return manifest
    except (AttributeError, TypeError):
        raise UsageError(
            f'In {place.label}, map each field with an object, such as {{"type": "text"}}.'
        ) from None
    except ValueError as error:
        raise UsageError(f"{place.label} is damaged, or not a dump's manifest: {error}.") from None
