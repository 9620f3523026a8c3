"""The index that file documents need, and the documents of FSCrawler that they would double."""

import hashlib
import os
from collections.abc import Iterator
from itertools import islice
from typing import Any

from esx import Clash, IndexPlan, Job, Layout, full_path
from esx.folders import as_folder
from esx.paths import native_path, to_uri
from esx_fs.settings import FsSettings
from esx_fs.sources import is_remote, path_of

_TEXT = {"type": "text"}
_KEYWORD = {"type": "keyword", "ignore_above": 8191}
_PHRASE = _TEXT | {"fields": {"keyword": {"type": "keyword", "ignore_above": 256}}}
_DATE = {"type": "date"}
_LONG = {"type": "long"}
_ATTACHMENT = {"type": "binary", "store": True}
# A term query for a folder, on `tree`, finds all that is below it.
_TREE = _TEXT | {"analyzer": "esx_path", "search_analyzer": "keyword", "fielddata": True}
_PATH = _KEYWORD | {"fields": {"tree": _TREE, "fulltext": _TEXT}}
_PATH_ANALYSIS = {"analysis": {"analyzer": {"esx_path": {"tokenizer": "path_hierarchy"}}}}
#: The names that Tika gives to what is in `meta`.
RAW_NAMES = {
    "title": "dc:title",
    "author": "dc:creator",
    "date": "dcterms:modified",
    "created": "dcterms:created",
    "description": "dc:description",
    "keywords": "dc:subject",
    "language": "dc:language",
}
# A server limits the clauses of a query.
_ROOTS_CHECKED = 100
_FILES_CHECKED = 50


def index_plan(job: Job, sources: list[str]) -> IndexPlan:
    settings: FsSettings = job.settings
    if _is_bare(settings):
        # The files decide the mapping, and one's own `type` may well be an object.
        templates = [
            {
                f"type_{kind}": {
                    "path_match": "type",
                    "match_mapping_type": kind,
                    "mapping": _KEYWORD,
                }
            }
            for kind in ("string", "long", "double", "boolean", "date")
        ]
        mappings: dict[str, Any] = {"dynamic_templates": templates, "properties": {}}
    else:
        mappings = {"properties": _file_properties(settings)}
    if settings.store_source:
        mappings["properties"]["attachment"] = _ATTACHMENT
        mappings["_source"] = {"excludes": ["attachment"]}
    return IndexPlan(
        mappings, {} if _is_bare(settings) else _PATH_ANALYSIS, clash=_clash(job, sources)
    )


def layout(job: Job, sources: list[str]) -> Layout:
    if _is_bare(job.settings):
        return Layout(title=("title", "name", "file.filename"), link="file.url")
    link = "file.url" if any(map(is_remote, sources)) else "path.real"
    return Layout(
        title=("meta.title", "file.filename"),
        text=("content", "meta.author", "meta.keywords", "meta.description"),
        link=link,
        date=("meta.date", "file.last_modified"),
        type=("file.extension", "file.content_type"),
        folder="path.virtual" if job.settings.virtual_path == "folder" else None,
    )


def _is_bare(settings: FsSettings) -> bool:
    """Whether the files' own structure is all that the documents hold."""
    return settings.is_structured and not settings.add_as_inner_object


def _file_properties(settings: FsSettings) -> dict[str, Any]:
    raw = dict.fromkeys((*RAW_NAMES.values(), "Content-Type", "resourceName"), _PHRASE)
    acl = dict.fromkeys(("principal", "kind", "type", "permissions"), _KEYWORD)
    return {
        "content": _TEXT,
        "type": _KEYWORD,
        "meta": _object(
            title=_PHRASE,
            author=_PHRASE,
            keywords=_PHRASE,
            language=_KEYWORD,
            date=_DATE | {"ignore_malformed": True},
            created=_DATE | {"ignore_malformed": True},
            description=_PHRASE,
            **({"raw": _object(**raw)} if settings.raw_metadata else {}),
        ),
        "file": _object(
            filename=_KEYWORD | {"fields": {"text": _TEXT}},
            extension=_KEYWORD,
            content_type=_KEYWORD,
            url=_KEYWORD,
            checksum=_KEYWORD,
            created=_DATE,
            last_modified=_DATE,
            indexing_date=_DATE,
            filesize=_LONG,
            indexed_chars=_LONG,
        ),
        "path": _object(real=_PATH, virtual=_PATH, root=_KEYWORD, encoded=_KEYWORD),
        "attributes": _object(
            owner=_KEYWORD,
            group=_KEYWORD,
            mode=_KEYWORD,
            permissions=_LONG,
            **({"acl": _object(**acl)} if settings.acl_support else {}),
        ),
    }


def _object(**properties: object) -> dict[str, Any]:
    return {"properties": properties}


def _clash(job: Job, sources: list[str]) -> Clash:
    roots = {path_of(source) for source in sources[:_ROOTS_CHECKED]}
    if (url := job.settings.url) and not job.sources and not is_remote(sources[0]):
        # FSCrawler keeps the path as it was typed, links and all.
        roots.add(to_uri(full_path(url, job.folder)))
    within = [
        clause
        for field in ("path.real", "path.real.keyword")
        for root in sorted(roots)
        for clause in (
            {"term": {field: native_path(root)}},
            {"prefix": {field: native_path(as_folder(root))}},
        )
    ]
    query: dict[str, Any] = {
        "bool": {"filter": [{"exists": {"field": "file.filename"}}, {"bool": {"should": within}}]}
    }
    if _is_bare(job.settings):
        # These documents have no path, but their ids are made from it.
        ids = (
            [key for root in sorted(roots) for key in _fscrawler_ids(root)]
            if not is_remote(sources[0])
            else []
        )
        query = {"bool": {"should": [query, {"ids": {"values": ids}}]}}
    advice = (
        "They are FSCrawler's, for the same files. To move over, stop FSCrawler, set"
        " elasticsearch.index to a new name, run this job, then point your searches there"
        " and delete the old index."
    )
    return Clash(query, advice)


def _fscrawler_ids(root: str) -> Iterator[str]:
    """The ids that FSCrawler may have given to the first few files of a local folder."""
    walk = islice(os.walk(native_path(root)), _FILES_CHECKED)
    paths = (os.path.join(folder, name) for folder, _, names in walk for name in names)
    for path in islice(paths, _FILES_CHECKED):
        yield hashlib.sha256(os.fsencode(path)).hexdigest()
        # Its MD5 drops the leading zero of each byte.
        md5 = hashlib.md5(os.fsencode(path), usedforsecurity=False)
        yield "".join(f"{byte:x}" for byte in md5.digest())
