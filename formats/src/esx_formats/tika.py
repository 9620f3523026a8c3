"""Text from a Tika server. The `tika` package is only ever a client here."""

import logging
import os
import time
from typing import Any
from urllib.parse import quote

import msgspec

from esx import ItemError, Job, Parsed, hookimpl
from esx.formats import (
    File,
    TextCollector,
    Unreadable,
    types,
)

_PROPERTIES = {
    "title": ("dc:title",),
    "author": ("dc:creator",),
    "date": ("dcterms:modified", "dcterms:created"),
    "created": ("dcterms:created",),
    "description": ("dc:description",),
    "keywords": ("meta:keyword", "dc:subject"),
    "language": ("dc:language",),
}
# Tika's ways of saying that the file is at fault.
_UNSUPPORTED, _UNPROCESSABLE = 415, 422
_BUSY = 429
_FAILED = "tk:exception:container-exception"
# Seconds to wait, each time that the server says it is busy.
_WAITS = (0.25, 0.5, 1, 2, 4, 8)
_CONNECT_SECONDS = 10
# The server counts its white space towards the cap, and we do not.
_SLACK = 1000


@hookimpl(trylast=True)
def parse(content: File) -> Parsed:
    _read(content, content.collector)
    return Parsed()


def _read(file: File, out: TextCollector) -> None:
    top, *inner = _ask(file, out)
    texts = [_joined(part.get("tk:content") or "").strip() for part in (top, *inner)]
    if _FAILED in top and not any(texts):
        raise Unreadable("Tika cannot read it")
    if not any(texts) and "EmptyParser" in str(top.get("tk:parsed-by")):
        raise Unreadable(f"no reader for {file.media_type}")
    if file.media_type in (types.UNKNOWN, types.OLE):
        file.media_type = _joined(top.get("Content-Type", file.media_type)).partition(";")[0]
    for key, names in _PROPERTIES.items():
        if value := next(filter(None, map(top.get, names)), None):
            file.describe(**{key: _joined(value)})
    for text in texts:
        out.write(text)
    if any("tk:exception:write-limit-reached" in part for part in (top, *inner)):
        out.truncate()
    if _FAILED in top or "tk:exception:task-deadline-reached" in top:
        out.warn("partly read: Tika stopped before the end")


def _ask(file: File, out: TextCollector) -> list[dict[str, Any]]:
    job = out.job
    client = job.shared(_client)
    shown = job.secrets.hide(job.extract.tika or "")
    name = quote(file.label, errors="replace")
    headers = {"Content-Disposition": f'attachment; filename="{name}"'}
    if out.remaining is not None:
        headers["writeLimit"] = str(out.remaining + _SLACK)
    is_scan = job.extract.ocr and file.media_type in (types.PDF, "image/tiff")
    if job.extract.ocr is True or is_scan:
        headers["X-Tika-OCRLanguage"] = "+".join(job.extract.ocr_languages)
    else:
        headers["X-Tika-OCRskipOcr"] = "true"
    login = job.secrets.login(shown)
    options = {
        "verify": True,
        "timeout": (_CONNECT_SECONDS, float(job.limits.time)),
        "auth": login and (login[0], login[1] or ""),
        "allow_redirects": False,
    }
    url = job.secrets.reveal(shown).rstrip("/")
    for wait in (*_WAITS, None):
        try:
            status, reply = client.from_buffer(
                file.rewound(), url, headers=headers, requestOptions=options, raw_response=True
            )
        except OSError as error:
            cause = type(error).__name__
            raise ItemError(f"the Tika server at {shown} did not answer ({cause})") from None
        if status != _BUSY:
            break
        if wait is None:
            raise ItemError(f"the Tika server at {shown} stayed too busy to answer (429)")
        time.sleep(wait)
    if status in (_UNSUPPORTED, _UNPROCESSABLE):
        raise Unreadable("Tika cannot read it")
    if status != 200:
        raise ItemError(f"the Tika server at {shown} answered {status}: check extract.tika")
    try:
        parts = msgspec.json.decode(reply, type=list[dict[str, Any]])
    except msgspec.DecodeError:
        raise ItemError(f"{shown} is not a Tika server: check extract.tika") from None
    parts = [{_new_spelling(key): value for key, value in part.items()} for part in parts]
    # Taken for an empty file, a reply in a spelling yet to come would erase the text.
    if not parts or not {"tk:content", "tk:parsed-by", _FAILED} & parts[0].keys():
        raise ItemError(f"the reply of the Tika server at {shown} is of an unknown kind")
    return parts


def _new_spelling(key: str) -> str:
    """Tika 4 says "tk:parsed-by" for "X-TIKA:Parsed-By"."""
    old = key.startswith("X-TIKA:")
    return key.replace("X-TIKA:", "tk:").lower().replace("_", "-") if old else key


def _client(job: Job) -> Any:
    # On import it would open a log in the shared temporary folder, and print to the terminal.
    os.environ["TIKA_LOG_FILE"] = ""
    from tika import parser, tika

    # Otherwise it downloads and starts a server of its own when ours is away.
    tika.TikaClientOnly = True
    tika.log.setLevel(logging.CRITICAL)
    return parser


def _joined(value: str | list[str]) -> str:
    return value if isinstance(value, str) else ", ".join(value)
