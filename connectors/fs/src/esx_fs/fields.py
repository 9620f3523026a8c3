"""Make a file's document, with FSCrawler's fields."""

import base64
import functools
import hashlib
import os
import re
import time
import unicodedata
from datetime import datetime, timedelta
from stat import S_IMODE
from typing import Any
from urllib.parse import quote

from msgspec.structs import replace

import esx
from esx import Content, Document, ItemError, Job, Parsed, Resource, Size, Skipped
from esx.folders import as_folder
from esx.formats import MAX_CHARS, is_credential_file, iso_time
from esx.paths import native_path, to_url
from esx_fs.acl import readers_of
from esx_fs.attributes import FileAttributes, attributes_of
from esx_fs.mapping import RAW_NAMES
from esx_fs.passwords import passwords_for
from esx_fs.settings import FsSettings
from esx_fs.sources import is_remote, path_of, split
from esx_fs.structured import read_json, read_xml
from esx_fs.tags import merged

Fields = dict[str, Any]

_DEFAULT_TYPE = "doc"
_EPOCH = datetime(1970, 1, 1)
# In Base64 this still fits the 100 MB that a server takes in one request.
_LARGEST_WHOLE = Size("64mb")
# A file that is sent whole is in a worker's memory several times over.
_COPIES = 16
# A server refuses a document with one of these at its top. Exports of databases often have them.
_RESERVED = frozenset(
    {
        *("_id", "_index", "_type", "_source", "_routing", "_version", "_seq_no", "_ignored"),
        *("_field_names", "_nested_path", "_doc_count", "_tier", "_tsid", "_feature"),
        *("_primary_term", "_index_mode", "_ignored_source", "_data_stream_timestamp"),
    }
)


def document_for(content: Content, job: Job) -> Document | Skipped:
    settings: FsSettings = job.settings
    attributes = attributes_of(content, with_owner=settings.writes_attributes)
    size = content.size if attributes.size is None else attributes.size
    tags = content.resource.meta.get("tags", {})
    tags = merged(job.prepared, tags) if job.prepared else tags
    # The file's text must then not reach the index by another way either.
    hides_text = "content" in tags
    # The bytes are not to be read if the file was too large to download, or keeps failing.
    readable = content.parsed is None or "limited" not in content.parsed.traits
    if readable and (settings.is_structured or settings.store_source):
        readable = not is_credential_file(content, job)
    structure = None
    if settings.is_structured and readable and not hides_text:
        structure = _structure(content, job)
    if settings.filters:
        if structure is None:
            text = _parse(content, job, MAX_CHARS).text
        else:
            text = esx.decode_text(content.read(), default=job.extract.encoding)
        if missed := [pattern for pattern in settings.filters if not pattern.is_in(text)]:
            return Skipped(f"its text does not match {missed[0]} (fs.filters)")
    if structure is not None and not settings.add_as_inner_object:
        fields, volatile = _as_document(structure, content, job), []
    else:
        volatile = ["file.indexing_date"]
        fields = _file_fields(content, job, attributes, size, has_text=structure is None)
        if structure is not None:
            fields["object"] = structure
        if settings.checksum and readable:
            fields["file"]["checksum"] = _checksum(content, settings.checksum)
    # An archive's bytes would bring back a key that was left out of its text.
    has_credentials = content.parsed is not None and "credentials" in content.parsed.traits
    if hides_text:
        parsed = content.parsed or Parsed()
        traits = parsed.traits | {"hidden"}
        content.parsed = replace(parsed, text="", sections=[], truncated=False, traits=traits)
    elif settings.store_source and readable and not has_credentials:
        _attach(fields, content, job)
    if tags:
        fields = merged(fields, tags)
    key = content.name if settings.filename_as_id else content.resource.uri
    return Document(key, fields, verbatim_id=settings.filename_as_id, volatile=tuple(volatile))


def folder_document(resource: Resource, job: Job) -> Document:
    origin, path = split(resource.uri.removesuffix("/"))
    file = {
        "filename": path.rpartition("/")[2],
        "content_type": "text/directory",
        "url": _url(origin, path),
    }
    fields = {"file": file, "path": _path_fields(path, resource.source, job, is_folder=True)}
    return Document(resource.uri, fields, index=folder_index(job))


def folder_index(job: Job) -> str:
    name: str = (
        job.settings.folder_index
        or re.sub(r"[^\w.-]+", "-", job.name.lower()).lstrip("-_") + "_folder"
    )
    return name


def _parse(content: Content, job: Job, limit: int | None) -> Parsed:
    return esx.parse(content, job, max_chars=limit, passwords=passwords_for(content.resource, job))


def _file_fields(
    content: Content, job: Job, attributes: FileAttributes, size: int, *, has_text: bool
) -> Fields:
    settings: FsSettings = job.settings
    has_text = has_text and settings.index_content
    if not has_text and content.parsed is None:
        content.parsed = Parsed()
    limit = settings.indexed_chars.of(size)
    parsed = _parse(content, job, limit)
    name = content.name
    origin, path = split(content.resource.uri)
    file = {
        "filename": name,
        "extension": os.path.splitext(name)[1][1:].lower() or None,
        "content_type": parsed.media_type,
        "created": _moment(attributes.created or attributes.modified),
        "last_modified": _moment(attributes.modified),
        "indexing_date": _moment(time.time()),
        "filesize": size if settings.add_filesize else None,
        "indexed_chars": limit if has_text else None,
        "url": _url(origin, path),
    }
    fields: Fields = {
        "type": job.elasticsearch.type or _DEFAULT_TYPE,
        "file": _present(file),
        "path": _path_fields(path, content.resource.source, job),
    }
    if has_text:
        meta: Fields = {
            "title": parsed.title,
            "author": parsed.author,
            "date": parsed.date,
            "created": parsed.created,
            "description": parsed.description,
            "keywords": parsed.keywords or None,
            "language": parsed.language,
        }
        if settings.raw_metadata:
            raw = {RAW_NAMES[key]: value for key, value in meta.items()}
            meta["raw"] = _present(raw | {"Content-Type": parsed.media_type, "resourceName": name})
        fields |= {"meta": _present(meta), "content": parsed.text}
    if settings.writes_attributes:
        stored: Fields = _present({"owner": attributes.owner, "group": attributes.group})
        if attributes.mode is not None:
            mode = f"{S_IMODE(attributes.mode):04o}"
            stored |= {"mode": mode, "permissions": int(mode[1:])}
        if settings.acl_support:
            stored["acl"] = readers_of(attributes, None if origin else path)
        fields["attributes"] = stored
    return fields


def _url(origin: str, path: str) -> str:
    return origin + quote(os.fsencode(path)) if origin else to_url(path)


def _path_fields(path: str, source: str, job: Job, *, is_folder: bool = False) -> Fields:
    folder, root = path.rpartition("/")[0] or "/", path_of(source)
    if path == root and not is_folder:
        root = folder
    start = len(as_folder(root))
    if job.settings.virtual_path == "file":
        virtual = f"/{path[start:]}"
    else:
        virtual = (path if is_folder else folder)[start:]
    # It is searched, and a Mac stores an accent apart from its letter.
    virtual = unicodedata.normalize("NFC", virtual)
    if not is_remote(source):
        path, root, folder = map(native_path, (path, root, folder))
    return {"real": path, "virtual": virtual, "root": _md5(root or "/"), "encoded": _md5(folder)}


def _structure(content: Content, job: Job) -> Fields:
    settings: FsSettings = job.settings
    is_xml = settings.xml_support and (
        not settings.json_support or content.name.lower().endswith(".xml")
    )
    if content.size > (largest := _largest_whole(job)):
        key = "xml_support" if is_xml else "json_support"
        raise ItemError(f"larger than {largest!s}, the most that fs.{key} sends")
    return read_xml(content) if is_xml else read_json(content, job.extract.encoding)


def _as_document(fields: Fields, content: Content, job: Job) -> Fields:
    for name in sorted(_RESERVED & fields.keys()):
        renamed = _add(fields, f"esx{name}", fields.pop(name))
        content.warn(f"{name} is indexed as {renamed}, since servers reserve that name")
    kind = job.elasticsearch.type
    if kind or "type" not in fields:
        _add(fields, "type", kind or _DEFAULT_TYPE)
    return fields


def _checksum(content: Content, algorithm: str) -> str:
    digest = hashlib.new(algorithm, usedforsecurity=False)
    with content.open() as stream:
        while chunk := stream.read(2**16):
            digest.update(chunk)
    return digest.hexdigest()


def _attach(fields: Fields, content: Content, job: Job) -> None:
    if content.size <= (largest := _largest_whole(job)):
        _add(fields, "attachment", base64.b64encode(content.read()).decode())
        return
    content.warn(f"no attachment: fs.store_source takes files of up to {largest!s}")
    content.parsed = content.parsed or Parsed()
    content.parsed.traits |= {"limited"}


def _add(fields: Fields, name: str, value: object) -> str:
    """Set a field and return its name. Where a JSON file has that name already, ours makes way."""
    while fields.setdefault(name, value) != value:
        name = f"esx_{name}"
    return name


def _largest_whole(job: Job) -> Size:
    return Size(min(_LARGEST_WHOLE, job.limits.memory // _COPIES))


def _present(fields: Fields) -> Fields:
    return {name: value for name, value in fields.items() if value is not None}


# A file is often created and modified at once.
@functools.lru_cache(maxsize=4)
def _moment(seconds: float | None) -> str | None:
    if seconds is None:
        return None
    try:
        return iso_time(_EPOCH + timedelta(0, seconds), "milliseconds")
    except OverflowError:
        return None


@functools.lru_cache(maxsize=64)
def _md5(path: str) -> str:
    return hashlib.md5(os.fsencode(path), usedforsecurity=False).hexdigest()
