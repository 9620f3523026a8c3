"""A file's document and its mapping."""

import os
from datetime import UTC, datetime

import esx
from esx import Content, Document, Job

MAPPINGS = {"properties": {"content": {"type": "text"}}}


def document_for(content: Content, job: Job) -> Document:
    parsed = esx.parse(content, job, max_chars=job.settings.indexed_chars)
    path = content.resource.uri
    fields = {
        "content": parsed.text,
        "meta": {"title": parsed.title},
        "file": {
            "filename": content.name,
            "content_type": parsed.media_type,
            "filesize": os.path.getsize(path),
            "indexing_date": datetime.now(UTC),
        },
        "path": {"real": path},
    }
    return Document(path, fields)
