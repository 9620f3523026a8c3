"""Turn what was fetched into a document and links. This is the half that runs in workers."""

import hashlib
from collections.abc import Iterator
from datetime import UTC
from email.message import Message
from email.utils import parsedate_to_datetime
from functools import lru_cache
from typing import Any

import esx
from esx import Content, Document, Job, Memo, Parsed, Resource
from esx_web import directives, kinds, logins, page, traps, urls
from esx_web.links import Links
from esx_web.settings import WebSettings
from esx_web.versions import PageVersion

_LOGIN_FORM_CHARS = 500


def read(content: Content, job: Job) -> Iterator[Document | Resource | Memo]:
    resource, settings, links = content.resource, job.settings, job.shared(Links)
    url, version = content.url or resource.uri, PageVersion.decode(content.version)
    scope = links.scope(resource.source, version.landing, version.folder)
    if url != resource.uri and not scope.contains(url):
        reason = f"moved to {url}, outside the crawl's scope"
        yield _left_out(resource, reason, likeness=url.partition("?")[0])
        return
    found, parsed = _parse(content, url, job)
    if not (parsed.text or parsed.warning or _is_indexed_without_text(parsed.media_type)):
        reason = kinds.unwanted(parsed.media_type)
        yield _left_out(resource, reason, likeness=reason)
        return
    if parsed.media_type in kinds.HTML and not scope.contains(url, documents=False):
        reason = "a page, not a document, and outside the seed's folder"
        yield _left_out(resource, reason, likeness=reason)
        return
    rules = found.rules
    if header := content.headers.get("x-robots-tag"):
        rules = rules | directives.in_header(header, settings.robot_name)
    # A redirect's key may differ each time, and a masked link leads nowhere.
    link = resource.uri if scope.keys.has_found_key(url) else url
    document = _document(content, link, found, parsed)
    if "noindex" in rules:
        document.drop("marked noindex")
    elif version.canonical_version:
        document.drop(f"its canonical URL is {version.canonical}")
        yield Resource(version.canonical)
    yield document
    if found.links and "nofollow" not in rules:
        targets = links.resolve(found.links, found.base, scope)
        targets.pop(url, None)
        if any(map(scope.keys.has_found_key, targets)):
            # Keys are never stored, so the next run must get them from this page again.
            content.version = version._replace(page="").encode()
        if resource.uri == resource.source and version.folder:
            yield Memo({urls.path(url): version.folder})
        yield from traps.follow(content, url, targets, document.fields["checksum"])


def _left_out(resource: Resource, reason: str, likeness: str) -> Document:
    """Unlike `Skipped`, this lets the engine notice many known pages going the same way."""
    return Document(resource.uri, {}, likeness=likeness, dropped=reason)


def _parse(content: Content, url: str, job: Job) -> tuple[page.HtmlPage, Parsed]:
    settings: WebSettings = job.settings
    limit = None if settings.indexed_chars < 0 else settings.indexed_chars
    found = page.HtmlPage(url)
    if content.parsed is None and (media_type := _media_type(content)) in kinds.HTML:
        found = page.read(content.read(), content.headers.get("content-type", ""), url, settings)
        text = str(found.fields["body"])
        is_cut = limit is not None and len(text) > limit
        content.parsed = Parsed(text[:limit], media_type, truncated=is_cut)
        return found, content.parsed
    return found, esx.parse(content, job, max_chars=limit)


def _media_type(content: Content) -> str:
    claimed = content.headers.get("content-type", "").partition(";")[0].strip().lower()
    start = (content.data or b"")[:64].lstrip()
    # Scripts send PDFs as text/html, so the header alone is not believed.
    return claimed if claimed in kinds.HTML and start[:1] == b"<" else esx.media_type(content)


def _is_indexed_without_text(media_type: str) -> bool:
    """Whether a file of this type is indexed even without text."""
    return kinds.is_readable(media_type) and media_type != "application/octet-stream"


def _document(content: Content, url: str, found: page.HtmlPage, parsed: Parsed) -> Document:
    headings = found.fields.get("headings")
    own_title = str(found.fields.get("title") or parsed.title or (headings[0] if headings else ""))
    title, body = own_title or _file_name(content) or url, parsed.text
    optional = {
        "language": parsed.language or content.headers.get("content-language"),
        "last_modified": _iso_date(content.headers.get("last-modified")),
    }
    checksum = _sha256(title + body)
    fields: dict[str, Any] = {"url": url, "title": title, "body": body, "checksum": checksum}
    fields["content_type"] = parsed.media_type
    fields |= {k: v for k, v in (optional | found.fields).items() if v and k not in fields}
    # A redeploy changes the date of pages whose text stays the same.
    document = Document(url, fields, volatile=("last_modified",))
    if body.strip() and not parsed.truncated:
        # A title that is only the file's name must not keep copies apart.
        document.duplicate_key = checksum if own_title else _sha256(body)
        if len(body) < _LOGIN_FORM_CHARS and logins.asks_for_password(content.data or b""):
            # A login form may repeat the URL that was asked for, or the time.
            document.likeness = f"login {own_title}"
    else:
        # The text says too little to tell what is the same: think of two scans.
        data = content.read()
        document.likeness = hashlib.sha256(data).hexdigest()
        is_file = bool(data) and parsed.media_type not in kinds.HTML
        document.duplicate_key = document.likeness if is_file else _sha256(url)
    return document


def _file_name(content: Content) -> str:
    headers = Message()
    headers["Content-Disposition"] = content.headers.get("content-disposition", "")
    return headers.get_filename() or content.name


def _sha256(text: str) -> str:
    return hashlib.sha256(text.encode(errors="replace")).hexdigest()


@lru_cache(maxsize=256)
def _iso_date(header: str | None) -> str | None:
    try:
        moment = parsedate_to_datetime(header or "")
        moment = moment.astimezone(UTC) if moment.tzinfo else moment
        return f"{moment.replace(tzinfo=None).isoformat()}Z"
    except (ValueError, OverflowError):
        return None
